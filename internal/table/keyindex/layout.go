package keyindex

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// item is an entry with its hash.
type item struct {
	hash Hash
	Entry
}

// span is the least and the greatest of some numbers. It is empty if Min is above Max.
type span struct {
	Min int64 `json:"min"`
	Max int64 `json:"max"`
}

func (s *span) add(n int64) { *s = span{min(s.Min, n), max(s.Max, n)} }

func (s span) union(other span) span { return span{min(s.Min, other.Min), max(s.Max, other.Max)} }

// width returns how many bits hold any of the numbers, as its distance from Min.
func (s span) width() uint {
	if s.Min > s.Max {
		return 0
	}
	return uint(bits.Len64(uint64(s.Max - s.Min)))
}

// spans has a span for each number in some entries.
type spans struct {
	Seq       span `json:"seq"`
	Millis    span `json:"ms"`
	Partition span `json:"partition"`
	Order     span `json:"order"`
}

func emptySpans() spans {
	empty := span{math.MaxInt64, math.MinInt64}
	return spans{empty, empty, empty, empty}
}

func (s *spans) add(e *Entry) {
	s.Seq.add(int64(e.Seq))
	s.Millis.add(e.Millis)
	s.Partition.add(int64(e.Partition))
	if e.Ordered {
		s.Order.add(e.Order)
	}
}

func (s spans) union(other spans) spans {
	return spans{
		s.Seq.union(other.Seq), s.Millis.union(other.Millis),
		s.Partition.union(other.Partition), s.Order.union(other.Order),
	}
}

const (
	// keysPerBucket gives each key 16 bits of its bucket's bloom filter, which then passes 1 absent key in 500.
	keysPerBucket   = 14
	bucketsPerBlock = 1024

	lowBits        = 32
	storedFlagBits = 2
)

// layout says how the entries of one file are packed. The hashes are cut into buckets of equal
// width, and an entry stores only where in its bucket its hash lies.
type layout struct {
	// bucketWidth is how many values of a hash's first 32 bits share a bucket.
	bucketWidth uint32
	spans       spans

	// These are in bits. partition includes the flags.
	rest, seq, millis, partition, order, entry uint
}

func bucketWidthFor(keys int64) uint32 { return uint32(max((1<<32)/max(keys/keysPerBucket, 2), 1)) }

func newLayout(bucketWidth uint32, s spans) layout {
	l := layout{
		bucketWidth: bucketWidth, spans: s, rest: 32 + uint(bits.Len32(bucketWidth-1)),
		seq: s.Seq.width(), millis: s.Millis.width(), partition: s.Partition.width() + storedFlagBits,
		order: s.Order.width(),
	}
	l.entry = lowBits + l.rest + l.seq + l.millis + l.partition + l.order
	return l
}

func (l *layout) buckets() int { return int(math.MaxUint32/l.bucketWidth) + 1 }

func (l *layout) blocks() int { return (l.buckets() + bucketsPerBlock - 1) / bucketsPerBlock }

func (l *layout) bucketsIn(block int) int {
	return min(bucketsPerBlock, l.buckets()-block*bucketsPerBlock)
}

func (l *layout) bucketOf(h Hash) int { return int(uint32(h.high>>32) / l.bucketWidth) }

// firstHigh returns the least high part of a hash in the bucket.
func (l *layout) firstHigh(bucket int) uint64 { return uint64(bucket) * uint64(l.bucketWidth) << 32 }

func (l *layout) pack(w *bitWriter, bucket int, it *item) {
	w.put(uint64(it.hash.low), lowBits)
	w.put(it.hash.high-l.firstHigh(bucket), l.rest)
	w.put(it.Seq-uint64(l.spans.Seq.Min), l.seq)
	w.put(uint64(it.Millis-l.spans.Millis.Min), l.millis)
	w.put(uint64(int64(it.Partition)-l.spans.Partition.Min)<<storedFlagBits|flagsOf(&it.Entry), l.partition)
	if it.Ordered {
		w.put(uint64(it.Order-l.spans.Order.Min), l.order)
	} else if l.order > 0 {
		w.put(0, l.order)
	}
}

// unpack reads the entry that starts at a bit of packed.
func (l *layout) unpack(packed []byte, bit uint, bucket int, it *item) {
	it.hash.low = uint32(bitsAt(packed, bit, lowBits))
	bit += lowBits
	it.hash.high = bitsAt(packed, bit, l.rest) + l.firstHigh(bucket)
	bit += l.rest
	it.Seq = bitsAt(packed, bit, l.seq) + uint64(l.spans.Seq.Min)
	bit += l.seq
	it.Millis = int64(bitsAt(packed, bit, l.millis)) + l.spans.Millis.Min
	bit += l.millis
	partition := bitsAt(packed, bit, l.partition)
	it.Partition = int32(int64(partition>>storedFlagBits) + l.spans.Partition.Min)
	it.Deleted = partition&deletedFlag != 0
	it.Ordered = partition&orderedFlag != 0
	it.Order = 0
	if it.Ordered {
		it.Order = int64(bitsAt(packed, bit+l.partition, l.order)) + l.spans.Order.Min
	}
}

// bitWriter packs numbers, from the lowest bit of each byte up.
type bitWriter struct {
	bytes []byte
	word  uint64
	used  uint // bits of word
}

func (w *bitWriter) put(n uint64, width uint) {
	w.word |= n << (w.used & 63)
	w.used += width
	if w.used >= 64 {
		w.bytes = binary.LittleEndian.AppendUint64(w.bytes, w.word)
		w.used -= 64
		w.word = n >> (width - w.used)
	}
}

// readAheadBytes is how far bitsAt may read past the last whole byte of a number.
const readAheadBytes = 9

func bitsAt(packed []byte, bit, width uint) uint64 {
	from, shift := packed[bit/8:], bit%8
	n := uint64(from[8])<<1<<(63-shift) | binary.LittleEndian.Uint64(from)>>shift
	return n & (1<<width - 1)
}

// header is what a file has for each bucket, in half a cache line: a bloom filter in which each
// key sets a bit of each word, and then the count of its entries and their place in the block.
type header [headerBytes]byte

const (
	headerBytes      = 32
	filterBytes      = 28
	maxKeysPerBucket = 255
)

// filterMasks returns the bits that a hash sets in each 8 bytes of a header.
func filterMasks(h Hash) (a, b, c, d uint64) {
	n := h.high<<32 | uint64(h.low)
	return 1<<(n&31) | 1<<32<<(n>>5&31), 1<<(n>>10&31) | 1<<32<<(n>>15&31),
		1<<(n>>20&31) | 1<<32<<(n>>25&31), 1 << (n >> 30 & 31)
}

func (b *header) word(i int) uint64 { return binary.LittleEndian.Uint64(b[8*i:]) }

func (b *header) mayHave(h Hash) bool {
	m0, m1, m2, m3 := filterMasks(h)
	return m0&^b.word(0)|m1&^b.word(1)|m2&^b.word(2)|m3&^b.word(3) == 0
}

// entries returns the place in the block of the bucket's first entry, and how many it has.
func (b *header) entries() (first, count uint) {
	n := binary.LittleEndian.Uint32(b[filterBytes:])
	return uint(n >> 8), uint(n & maxKeysPerBucket)
}

// add counts an entry that has a place in the block. It reports false if the bucket is full.
func (b *header) add(h Hash, place uint) bool {
	_, count := b.entries()
	m0, m1, m2, m3 := filterMasks(h)
	entries := uint64(place-count)<<8 | uint64(count+1)
	binary.LittleEndian.PutUint64(b[0:], b.word(0)|m0)
	binary.LittleEndian.PutUint64(b[8:], b.word(1)|m1)
	binary.LittleEndian.PutUint64(b[16:], b.word(2)|m2)
	binary.LittleEndian.PutUint64(b[24:], entries<<32|uint64(uint32(b.word(3)|m3)))
	return count < maxKeysPerBucket
}

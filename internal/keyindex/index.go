// Package keyindex maps each key of a table to the record that wins it.
//
// The index is derived: a table rebuilds it from its current chunks. It keeps
// no keys, only 102 bits of a hash with a secret seed, so the chance that any
// two of a billion keys run together is about 1 in 10^13.
package keyindex

import (
	"iter"
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"
)

// Entry is a record's claim to its key.
type Entry struct {
	// Seq is never zero.
	Seq    uint64
	Millis int64
	// Order is the record's order_by value, if Ordered.
	Order            int64
	Partition        int32
	Ordered, Deleted bool
}

// Beats is the ordering rule. It reports whether e takes the key from winner,
// which arrived before it. A partition's records arrive in offset order.
func (e Entry) Beats(winner Entry) bool {
	switch {
	case e.Ordered && winner.Ordered && e.Order != winner.Order:
		return e.Order > winner.Order
	case e.Partition == winner.Partition:
		return true
	case e.Millis != winner.Millis:
		return e.Millis > winner.Millis
	default:
		return e.Partition > winner.Partition
	}
}

// Hash stands for a key in the index that made it.
type Hash = xxh3.Uint128

// Index is a flat hash table without pointers, which the garbage collector
// never walks. It is not safe for concurrent use.
type Index struct {
	seed    uint64
	ordered bool
	// Shards grow one at a time, so growth never holds two copies of the whole.
	shards [1 << shardBits]shard
	warmed uint64
}

const shardBits = 6

// New returns an empty index. An ordered one keeps each entry's Order too.
func New(ordered bool) *Index { return &Index{seed: rand.Uint64(), ordered: ordered} }

// Hash returns the hash of a canonical key.
func (x *Index) Hash(key []byte) Hash { return xxh3.Hash128Seed(key, x.seed) }

func (x *Index) shard(h Hash) *shard { return &x.shards[h.Hi>>(64-shardBits)] }

// Warm pulls the slots of the hashes into the processor's cache. These loads
// overlap, where those of one Claim after another would each wait for memory.
func (x *Index) Warm(hashes []Hash) {
	for _, h := range hashes {
		if s := x.shard(h); len(s.slots) > 0 {
			x.warmed += s.slots[s.home(h.Lo)].seq
		}
	}
}

// Claim gives the key to e if it beats the key's winner. It returns the seq of
// whichever lost, or zero if the key is new.
func (x *Index) Claim(h Hash, e Entry) (loser uint64) {
	s := x.shard(h)
	if (s.used+1)*5 > len(s.slots)*4 {
		s.resize(s.used+1, x.ordered, 0)
	}
	i := s.find(h.Lo, uint32(h.Hi))
	if loser = s.slots[i].seq; loser == 0 {
		s.used++
	} else if !e.Beats(s.entry(i)) {
		return e.Seq
	}
	s.set(i, h.Lo, uint32(h.Hi), e)
	return loser
}

// Get returns the key's winner.
func (x *Index) Get(h Hash) (Entry, bool) {
	s := x.shard(h)
	if s.used == 0 {
		return Entry{}, false
	}
	e := s.entry(s.find(h.Lo, uint32(h.Hi)))
	return e, e.Seq != 0
}

// All yields every winner, in no order.
func (x *Index) All() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for s := range x.shards {
			for i, slot := range x.shards[s].slots {
				if slot.seq != 0 && !yield(x.shards[s].entry(i)) {
					return
				}
			}
		}
	}
}

// ForgetDeletes removes the keys whose winners are deletes with seqs up to
// last, and gives their memory back.
func (x *Index) ForgetDeletes(last uint64) {
	for i := range x.shards {
		s, kept := &x.shards[i], 0
		for _, slot := range s.slots {
			if slot.outlives(last) {
				kept++
			}
		}
		if kept < s.used {
			s.resize(kept, x.ordered, last)
		}
	}
}

// Size returns how many keys the index holds, and in how many bytes.
func (x *Index) Size() (keys, bytes int64) {
	for i := range x.shards {
		s := &x.shards[i]
		keys += int64(s.used)
		bytes += int64(len(s.slots)*slotBytes + len(s.orders)*orderBytes)
	}
	return keys, bytes
}

// shard probes linearly, and is at most 4/5 full.
type shard struct {
	slots  []slot
	orders []int64 // beside slots, in an ordered index
	used   int
}

type slot struct {
	low    uint64
	high   uint32
	flags  uint32 // the partition, under two flag bits
	seq    uint64 // zero in an empty slot
	millis int64
}

const (
	slotBytes  = 32
	orderBytes = 8
	// bytesPerKey is what a shard takes just after it has grown, which is the most.
	bytesPerKey = 62

	deletedFlag = 1 << 31
	orderedFlag = 1 << 30
)

func (s slot) outlives(lastDelete uint64) bool {
	return s.seq != 0 && (s.flags&deletedFlag == 0 || s.seq > lastDelete)
}

func (s *shard) home(low uint64) int {
	i, _ := bits.Mul64(low, uint64(len(s.slots)))
	return int(i)
}

// find returns the slot that holds the hash, or the empty one that would.
func (s *shard) find(low uint64, high uint32) int {
	i := s.home(low)
	for s.slots[i].seq != 0 && (s.slots[i].low != low || s.slots[i].high != high) {
		if i++; i == len(s.slots) {
			i = 0
		}
	}
	return i
}

func (s *shard) entry(i int) Entry {
	slot := &s.slots[i]
	e := Entry{
		Seq: slot.seq, Millis: slot.millis, Partition: int32(slot.flags &^ (deletedFlag | orderedFlag)),
		Deleted: slot.flags&deletedFlag != 0, Ordered: slot.flags&orderedFlag != 0,
	}
	if e.Ordered {
		e.Order = s.orders[i]
	}
	return e
}

func (s *shard) set(i int, low uint64, high uint32, e Entry) {
	flags := uint32(e.Partition)
	if e.Deleted {
		flags |= deletedFlag
	}
	if e.Ordered {
		flags |= orderedFlag
		s.orders[i] = e.Order
	}
	s.slots[i] = slot{low: low, high: high, flags: flags, seq: e.Seq, millis: e.Millis}
}

// resize makes room for the keys and more, and leaves out the deletes with seqs
// up to lastDelete.
func (s *shard) resize(keys int, ordered bool, lastDelete uint64) {
	var next shard
	if ordered {
		n := keys*bytesPerKey/(slotBytes+orderBytes) + 2
		next.slots, next.orders = make([]slot, n), make([]int64, n)
	} else {
		next.slots = make([]slot, keys*bytesPerKey/slotBytes+2)
	}
	for i, slot := range s.slots {
		if slot.outlives(lastDelete) {
			next.set(next.find(slot.low, slot.high), slot.low, slot.high, s.entry(i))
			next.used++
		}
	}
	*s = next
}

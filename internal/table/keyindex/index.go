// Package keyindex maps each key of a table to the record that wins it.
//
// The key index is derived: a table rebuilds it from its current chunks. It keeps
// no keys, only 101 bits of a hash with a secret seed, so the chance that any
// two of a billion keys collide is about 1 in 5 million million.
package keyindex

import (
	"iter"
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/frazil-io/frazil/internal/system/memory"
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

// Beats is the ordering rule. It reports whether e comes after winner, which arrived before it.
// The first of these that applies decides:
//
//  1. If both have an order_by value and the two differ, the higher value comes after.
//  2. Within a partition the later arrival comes after, because its offset is higher.
//  3. The later timestamp comes after.
//  4. The higher partition comes after.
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

// Rule says which of a key's records is its row. Each record that arrives is compared with the key's winner so far.
//
// For example, these records of one key arrive in this order, and have no order_by value.
// The last three columns show the winner after each record, under each rule:
//
//	record  op      partition  timestamp  Last  First  Arrival
//	A       upsert  0          20         A     A      A
//	B       upsert  1          10         A     B      B
//	C       upsert  0          15         C     B      C
//	D       delete  1          30         D     D      D
//	E       upsert  0          25         D     D      E
//	F       upsert  1          28         F     F      F
//
// B is in another partition than A, and has the earlier timestamp, so it comes before A: it loses under Last, and
// wins under First. C is in A's partition, so it comes after A in spite of its timestamp. It comes after B too,
// by its timestamp. The delete D comes after all three. E comes before D, so the key stays deleted even
// under First. F is in D's partition, so it comes after D, and is the first upsert since that delete.
// Arrival ignores partitions and timestamps, so under it each record wins as it arrives.
type Rule uint8

// The rules.
const (
	Last    Rule = iota // the last record by the ordering rule
	First               // the first upsert by the ordering rule, since the last delete
	Arrival             // the last record to arrive, for tables that merge each record into the row before it
)

// prefers reports whether e, which has just arrived, takes the key from winner.
func (r Rule) prefers(e, winner Entry) bool {
	switch {
	case r == Arrival:
		return true
	case r == First && !e.Deleted && !winner.Deleted:
		return !e.Beats(winner)
	default:
		return e.Beats(winner)
	}
}

// Hash stands for a key in the index that made it.
type Hash = xxh3.Uint128

// Index is a flat hash table without pointers, which the garbage collector
// never walks. Only Hash and Get may run concurrently.
type Index struct {
	seed    uint64
	rule    Rule
	ordered bool
	arena   *memory.Arena
	// Shards grow one at a time, so growth never holds two copies of the whole.
	shards [1 << shardBits]shard
	// warmed takes what Warm reads, so that the compiler cannot leave those reads out.
	warmed uint64
}

const shardBits = 5

// New returns an empty index. An ordered one keeps each entry's Order too.
func New(rule Rule, ordered bool, arena *memory.Arena) *Index {
	return &Index{seed: rand.Uint64(), rule: rule, ordered: ordered, arena: arena}
}

// Clear empties the index. Its owner must call it, to give the memory back.
func (x *Index) Clear() {
	for i := range x.shards {
		x.shards[i].free()
	}
}

// Hash returns the hash of a canonical key.
func (x *Index) Hash(key []byte) Hash { return xxh3.Hash128Seed(key, x.seed) }

func (x *Index) shard(h Hash) *shard { return &x.shards[h.Hi>>(64-shardBits)] }

// Warm pulls the slots of the hashes into the processor's cache. These loads
// overlap, where those of one Claim after another would each wait for memory.
func (x *Index) Warm(hashes []Hash) {
	for _, h := range hashes {
		if s := x.shard(h); len(s.slots.Items) > 0 {
			x.warmed += s.slots.Items[s.home(h.Lo)].seq
		}
	}
}

// Claim gives the key to e if the rule prefers it to the winner. It returns the seq of
// whichever lost, or zero if the key is new.
func (x *Index) Claim(h Hash, e Entry) (loser uint64) { return x.claim(h, e, x.rule) }

// Take is Claim for an entry that wins whatever the rule says.
func (x *Index) Take(h Hash, e Entry) (loser uint64) { return x.claim(h, e, Arrival) }

func (x *Index) claim(h Hash, e Entry, rule Rule) (loser uint64) {
	s := x.shard(h)
	if (s.used+1)*5 > len(s.slots.Items)*4 {
		x.resize(s, s.used+1, 0)
	}
	i := s.find(h.Lo, uint32(h.Hi))
	loser = s.slots.Items[i].seq
	if loser == 0 {
		s.used++
	} else if !rule.prefers(e, s.entry(i)) {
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
			for i, slot := range x.shards[s].slots.Items {
				if slot.seq != 0 && !yield(x.shards[s].entry(i)) {
					return
				}
			}
		}
	}
}

// RemoveDeletes removes the keys whose winners are deletes with seqs up to
// last, and gives their memory back.
func (x *Index) RemoveDeletes(last uint64) {
	for i := range x.shards {
		s, kept := &x.shards[i], 0
		for _, slot := range s.slots.Items {
			if slot.survives(last) {
				kept++
			}
		}
		if kept < s.used {
			x.resize(s, kept, last)
		}
	}
}

// Size is how large an index is.
type Size struct {
	Keys, Bytes int64
	// FileBytes are those of the bytes that did not fit in memory.
	FileBytes int64
}

// Size returns the size of the index.
func (x *Index) Size() (size Size) {
	for i := range x.shards {
		s := &x.shards[i]
		bytes := int64(len(s.slots.Items)*slotBytes + len(s.orders.Items)*orderBytes)
		size.Keys += int64(s.used)
		size.Bytes += bytes
		if s.slots.InFile {
			size.FileBytes += bytes
		}
	}
	return size
}

// shard probes linearly, and is at most 4/5 full.
type shard struct {
	slots  memory.Array[slot]
	orders memory.Array[int64] // beside slots, in an ordered index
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

// survives reports whether the slot holds anything but a delete with a seq up to lastDelete.
func (s slot) survives(lastDelete uint64) bool {
	return s.seq != 0 && (s.flags&deletedFlag == 0 || s.seq > lastDelete)
}

func (s *shard) home(low uint64) int {
	i, _ := bits.Mul64(low, uint64(len(s.slots.Items)))
	return int(i)
}

// find returns the slot that holds the hash, or the empty one that would.
func (s *shard) find(low uint64, high uint32) int {
	i := s.home(low)
	for s.slots.Items[i].seq != 0 && (s.slots.Items[i].low != low || s.slots.Items[i].high != high) {
		i++
		if i == len(s.slots.Items) {
			i = 0
		}
	}
	return i
}

func (s *shard) entry(i int) Entry {
	slot := &s.slots.Items[i]
	e := Entry{
		Seq: slot.seq, Millis: slot.millis, Partition: int32(slot.flags &^ (deletedFlag | orderedFlag)),
		Deleted: slot.flags&deletedFlag != 0, Ordered: slot.flags&orderedFlag != 0,
	}
	if e.Ordered {
		e.Order = s.orders.Items[i]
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
		s.orders.Items[i] = e.Order
	}
	s.slots.Items[i] = slot{low: low, high: high, flags: flags, seq: e.Seq, millis: e.Millis}
}

// resize makes room for the keys and more, and leaves out the deletes with seqs
// up to lastDelete.
func (x *Index) resize(s *shard, keys int, lastDelete uint64) {
	var next shard
	n := keys*bytesPerKey/slotBytes + 2
	if x.ordered {
		n = keys*bytesPerKey/(slotBytes+orderBytes) + 2
		next.orders = memory.Make[int64](x.arena, n)
	}
	next.slots = memory.Make[slot](x.arena, n)
	for i, slot := range s.slots.Items {
		if slot.survives(lastDelete) {
			next.set(next.find(slot.low, slot.high), slot.low, slot.high, s.entry(i))
			next.used++
		}
	}
	s.free()
	*s = next
}

func (s *shard) free() {
	s.slots.Free()
	s.orders.Free()
	s.used = 0
}

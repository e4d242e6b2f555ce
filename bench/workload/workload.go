// Package workload makes the records of the benchmarks. A record depends only
// on the seed and on its number, so any part of a workload can be made alone,
// and the table that it should give is known without storing it.
package workload

import (
	"crypto/md5"
	"encoding/binary"
	"iter"
	"math/rand/v2"
)

// Workload is a stream of changes to a table of orders. Its first Keys records
// insert the keys in order, and each later one picks a key at random. Raising
// Records continues the same stream.
type Workload struct {
	Seed    uint64
	Records int
	Keys    int
	// Deletes is the chance that one of the later records deletes its key.
	Deletes float64
	// Columns is at least 1, or 12 for an envelope. Those past the twelfth take the four types in turn.
	Columns int
	Format  Format
	// KeepsNote makes each later record leave the column note as it was: JSON omits it, and Debezium sends the
	// placeholder of an unchanged TOAST value. It is for those two formats, and a workload without deletes.
	KeepsNote bool
	// Grouped makes the table of the small queries, which has 13 columns. A customer_id has about 10 rows, and a
	// shop_id about 1,000, which are scattered. A later record changes only updated_at, so answers stay comparable.
	Grouped bool
}

// New returns the standard workload: 12 columns, and 10% of all records delete.
func New(format Format, records, keys int) Workload {
	deletes := 0.1 * float64(records) / float64(max(records-keys, 1))
	return Workload{Seed: 1, Records: records, Keys: keys, Deletes: deletes, Columns: len(orderColumns), Format: format}
}

func (w Workload) seed(i int, random *rand.PCG) {
	const spread = 0x9e3779b97f4a7c15 // neighbouring states would give related numbers
	random.Seed(w.Seed+uint64(i)*spread, uint64(i)*spread)
}

// start makes r the row of record i, and reports whether the record deletes its key.
func (w Workload) start(i int, r *row) (deletes bool) {
	r.number = i
	r.id, deletes = w.change(i, &r.random)
	if w.Grouped {
		r.customers = max(w.Keys/rowsPerCustomer, 1)
		r.shops = max(w.Keys/rowsPerShop, 1)
		w.seed(r.id, &r.random)
	}
	return deletes
}

// change says what record i does. The generator goes on to give its row.
func (w Workload) change(i int, random *rand.PCG) (id int, deletes bool) {
	w.seed(i, random)
	if i < w.Keys {
		return i, false
	}
	id = int(random.Uint64() % uint64(w.Keys))
	return id, float64(random.Uint64()>>11)/(1<<53) < w.Deletes
}

// Record returns the key and the value of record i, in new memory. A delete is
// a nil value, or in Debezium's format an event with no tombstone after it.
func (w Workload) Record(i int) (key, value []byte) {
	var r row
	deletes := w.start(i, &r)
	r.keepsNote = w.KeepsNote && i >= w.Keys
	r.hasPlaceholder = w.Format == Debezium
	return w.encode(&r, deletes)
}

// All yields the numbers of all records.
func (w Workload) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < w.Records && yield(i); i++ {
		}
	}
}

// Upserts yields the numbers of the records that an append table holds.
func (w Workload) Upserts() iter.Seq[int] {
	return func(yield func(int) bool) {
		var random rand.PCG
		for i := range w.Records {
			if _, deletes := w.change(i, &random); !deletes && !yield(i) {
				return
			}
		}
	}
}

// Live yields the numbers of the records that a keyed table holds, by key.
func (w Workload) Live() iter.Seq[int] {
	return func(yield func(int) bool) {
		const deleted = -1
		var random rand.PCG
		last := make([]int, min(w.Keys, w.Records))
		for i := range w.Records {
			id, deletes := w.change(i, &random)
			last[id] = i
			if deletes {
				last[id] = deleted
			}
		}
		for _, i := range last {
			if i != deleted && !yield(i) {
				return
			}
		}
	}
}

// Digest stands for a set of rows, in a way that SQL can repeat.
type Digest struct {
	Rows int64 `json:"rows"`
	// Checksum adds up the first 32 bits of each row's MD5. A row is written as
	// its values with a "|" after each, and a double as its hundredths.
	Checksum int64 `json:"checksum"`
}

// firstNote returns the note of the record that inserted a key.
func (w Workload) firstNote(id int) (v value) {
	var r row
	w.start(id, &r)
	for c := range noteColumn + 1 {
		v = r.value(c)
	}
	return v
}

// Digest returns the digest of the rows of some upserts.
func (w Workload) Digest(records iter.Seq[int]) Digest {
	var d Digest
	var r row
	var text []byte
	for i := range records {
		w.start(i, &r)
		text = text[:0]
		for c := range w.Columns {
			v := r.value(c)
			if w.KeepsNote && c == noteColumn {
				v = w.firstNote(r.id)
			}
			text = append(v.appendText(text), '|')
		}
		sum := md5.Sum(text)
		d.Rows++
		d.Checksum += int64(binary.BigEndian.Uint32(sum[:]))
	}
	return d
}

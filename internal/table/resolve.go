package table

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

// claims is a batch of rows as the key index sees them. They are read from the
// stored columns alone, so a rebuilt key index is the same as the one before it.
type claims struct {
	keys    *array.String
	hashes  []keyindex.Hash
	entries []keyindex.Entry
}

func (c *claims) read(rows column.Rows, op schema.Op, index *keyindex.Index, orderBy string) {
	c.hashes = c.hashes[:0]
	c.entries = AppendEntries(c.entries[:0], rows, op, orderBy)
	if rows.Len == 0 {
		return
	}
	c.keys = rows.System(schema.KeyID).(*array.String)
	for i := range rows.Len {
		c.hashes = append(c.hashes, index.Hash(column.StringBytes(c.keys, i)))
	}
}

// AppendEntries appends what the ordering rule needs to know of each row. A delete
// has no order_by value, because a source may fill that column of it with anything.
func AppendEntries(dst []keyindex.Entry, rows column.Rows, op schema.Op, orderBy string) []keyindex.Entry {
	if rows.Len == 0 {
		return dst
	}
	partitions := rows.System(schema.PartitionID).(*array.Int32).Int32Values()
	times := rows.System(schema.TimestampID).(*array.Timestamp)
	order := -1
	if orderBy != "" && op == schema.Upsert {
		order = rows.Schema.Find(orderBy)
	}
	var cell column.Value
	for i, seq := range rows.Seqs() {
		e := keyindex.Entry{Seq: uint64(seq), Millis: -1, Partition: partitions[i], Deleted: op == schema.Delete}
		if times.IsValid(i) {
			e.Millis = int64(times.Value(i)) / 1000
		}
		if order >= 0 {
			cell = column.AppendCell(cell[:0], rows.Schema.Fields[order].Type, rows.Columns[order], i)
			e.Order, e.Ordered = cell[0].Order()
		}
		dst = append(dst, e)
	}
	return dst
}

// warmSlots is how many slots are prefetched at once: few enough to stay in the processor's cache.
const warmSlots = 64

// overruler reports whether a row takes its key whatever the ordering rule says. A nil one never does.
type overruler func(key keyindex.Hash, row keyindex.Entry) bool

func (c *claims) claim(index *keyindex.Index, i int, overrules overruler) (loser uint64) {
	if i%warmSlots == 0 {
		index.Warm(c.hashes[i:min(i+warmSlots, len(c.hashes))])
	}
	e := c.entries[i]
	switch {
	case overrules != nil && c.keys.IsValid(i) && overrules(c.hashes[i], e):
		return index.Take(c.hashes[i], e)
	case c.keys.IsValid(i):
		return index.Claim(c.hashes[i], e)
	case e.Deleted:
		return e.Seq // it deletes nothing, so only the log shows it
	default:
		return 0 // a row without a key is appended
	}
}

// resolve lets the batch's rows claim their keys, in the order of arrival.
func (w *Writer) resolve(b column.Batch, overrules overruler) {
	for _, op := range []schema.Op{schema.Upsert, schema.Delete} {
		w.claims[op].read(b.Rows[op], op, w.index, w.table.options.OrderBy)
	}
	shared := &w.table.keys
	shared.mu.Lock()
	defer shared.mu.Unlock()
	var next [schema.Ops]int
	for _, op := range b.Ops {
		var loser uint64
		if op != schema.Reject {
			loser = w.claims[op].claim(w.index, next[op], overrules)
			next[op]++
		}
		shared.displaced = append(shared.displaced, loser)
		if loser != 0 {
			w.losers = append(w.losers, loser)
		}
	}
}

// fillIndex adds the current snapshot's rows that are not superseded to an empty key index.
// Those are exactly the winners, so no two have the same key.
func (w *Writer) fillIndex(ctx context.Context) error {
	lease := w.table.LeaseHead()
	defer lease.Release()
	s := lease.Snapshot
	orderBy := w.schema.SourceOf(w.table.options.OrderBy)
	if s.Decoding.Mode == schema.Append {
		return nil
	}
	pick := func(f schema.Field) bool {
		return f.ID == schema.KeyID || f.ID == schema.PartitionID || f.ID == schema.TimestampID || f.Source == orderBy
	}
	var c claims
	for _, op := range []schema.Op{schema.Upsert, schema.Delete} {
		for rows, err := range lease.Scan(ctx, s.Lists[CurrentNamespace(op)].Parts, pick) {
			if err != nil {
				return err
			}
			c.read(rows, op, w.index, orderBy)
			for i := range rows.Len {
				c.claim(w.index, i, nil)
			}
		}
	}
	return nil
}

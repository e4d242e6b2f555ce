package table

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/keyindex"
	"github.com/frazil-io/frazil/internal/schema"
)

// Cutoff is the last truncate that arrived in a partition. It is stored because
// rows older than it may still be on their way in other partitions.
type Cutoff struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	Millis    int64 `json:"ms"`
}

func (c Cutoff) beats(e keyindex.Entry) bool {
	return keyindex.Entry{Partition: c.Partition, Millis: c.Millis}.Beats(e)
}

// stageBytes bounds the memory of a truncate, whose delete rows are one commit.
const stageBytes = 32 << 20

// Truncate deletes the rows that are older than the cut-off, now and when they
// arrive. An append table keeps its rows.
func (w *Writer) Truncate(ctx context.Context, cut Cutoff) error {
	if w.choice.Mode == schema.Append {
		return nil
	}
	if err := w.Commit(); err != nil {
		return err
	}
	pick := func(f schema.Field) bool {
		return f.Key || f.ID == schema.KeyID || f.ID == schema.PartitionID || f.ID == schema.TimestampID
	}
	for rows, err := range until(ctx, w.table.Scan(w.table.Head().Lists[Live].Parts, pick)) {
		if err == nil {
			w.clear(rows, cut, cut.beats)
			if w.bufferBytes > stageBytes {
				err = w.stage()
			}
		}
		if err != nil {
			w.spent = true // half a truncate must never be committed
			return errors.Join(err, ErrWriterSpent)
		}
	}
	w.cutoffs = slices.DeleteFunc(slices.Clone(w.cutoffs), func(c Cutoff) bool { return c.Partition == cut.Partition })
	w.cutoffs = append(w.cutoffs, cut)
	return nil
}

// clearLate deletes those of the rows just accepted that a truncate in another
// partition has already overtaken.
func (w *Writer) clearLate(rows column.Rows) {
	if len(w.cutoffs) == 0 || rows.Len == 0 || w.choice.Mode == schema.Append {
		return
	}
	cleared := map[uint64]bool{}
	for _, cut := range w.cutoffs {
		w.clear(rows, cut, func(e keyindex.Entry) bool {
			late := e.Partition != cut.Partition && cut.beats(e) && !cleared[e.Seq]
			if late {
				cleared[e.Seq] = true
			}
			return late
		})
	}
}

// clear accepts a delete, in the truncate's name, for each of the rows that is
// older and still wins its key.
func (w *Writer) clear(rows column.Rows, cut Cutoff, older func(keyindex.Entry) bool) {
	var (
		keys    = rows.System(schema.KeyID).(*array.String)
		origin  = column.Record{Partition: cut.Partition, Offset: cut.Offset, TimestampMillis: cut.Millis}
		keyOnly = column.Rows{Schema: rows.Schema, Columns: slices.Clone(rows.Columns)}
		deletes *column.Builder
		row     column.Value
	)
	for i, f := range rows.Schema.Fields {
		if !f.Key {
			keyOnly.Columns[i] = nil
		}
	}
	for i, e := range AppendEntries(nil, rows, schema.Upsert, "") {
		if !older(e) {
			continue
		}
		if keys.IsNull(i) {
			w.losers = append(w.losers, e.Seq)
			continue
		}
		key := column.StringBytes(keys, i)
		if winner, _ := w.index.Get(w.index.Hash(key)); winner.Seq != e.Seq {
			continue
		}
		if deletes == nil {
			deletes = column.NewBuilder(w.schema, rows.Len-i)
		}
		row = keyOnly.AppendRow(row[:0], i)
		deletes.Set(row) // the writer's schema holds every earlier row
		deletes.End(&origin, key)
	}
	if deletes != nil {
		b := column.Batch{Schema: w.schema}
		b.Rows[schema.Delete] = deletes.Finish()
		b.Ops = slices.Repeat([]schema.Op{schema.Delete}, b.Rows[schema.Delete].Len)
		w.accept(b)
	}
}

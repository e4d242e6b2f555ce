package table

import (
	"context"
	"slices"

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

// deletes is the deleter of the rows that are older than the cut-off.
func (c Cutoff) deletes(e keyindex.Entry) (origin column.Record, ok bool) {
	origin = column.Record{Partition: c.Partition, Offset: c.Offset, TimestampMillis: c.Millis}
	return origin, keyindex.Entry{Partition: c.Partition, Millis: c.Millis}.Beats(e)
}

// Truncate deletes the rows that are older than the cut-off, now and when they
// arrive. An append table keeps its rows.
func (w *Writer) Truncate(ctx context.Context, cut Cutoff) error {
	if w.choice.Mode == schema.Append {
		return nil
	}
	if err := w.Commit(); err != nil {
		return err
	}
	if err := w.deleteStored(ctx, w.table.Head().Lists[Live].Alive(), cut.deletes); err != nil {
		return err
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
		w.deleteRows(rows, func(e keyindex.Entry) (column.Record, bool) {
			origin, older := cut.deletes(e)
			late := older && e.Partition != cut.Partition && !cleared[e.Seq]
			if late {
				cleared[e.Seq] = true
			}
			return origin, late
		})
	}
}

package table

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

// MaxCutoffs bounds a list that every commit repeats.
const MaxCutoffs = 512

// Cutoff is the last truncate of a source table that arrived in a partition. It is stored because
// rows older than it may still be on their way in other partitions.
type Cutoff struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	Millis    int64 `json:"ms"`
	// EventNanos is as in column.Batch.
	EventNanos int64 `json:"event_ns,omitzero"`
	schema.Scope
	// Tied is set once it has kept a row because it could not tell which of the two came first.
	Tied bool `json:"tied,omitzero"`
	// Overflow marks the one cut-off that stands for all that did not fit in the list. It has the
	// latest of their timestamps, and deletes nothing. Missed is set once an older row has arrived.
	Overflow bool `json:"forgotten,omitzero"`
	Missed   bool `json:"missed,omitzero"`
}

// isAfter reports whether the cut-off is later than a row that arrived before it, or in another partition.
// A source that is truncated and filled at once gives both the same timestamp. Then their events' own
// times decide, and if those do not, the row is kept.
func (c *Cutoff) isAfter(e keyindex.Entry, eventNanos int64) (isAfter, isKnown bool) {
	switch {
	case e.Partition == c.Partition, e.IsImported():
		return true, true
	case e.Millis != c.Millis:
		return c.Millis > e.Millis, true
	case eventNanos == 0 || c.EventNanos == 0 || eventNanos == c.EventNanos:
		return false, false
	default:
		return c.EventNanos > eventNanos, true
	}
}

func (c *Cutoff) record() column.Record {
	return column.Record{Partition: c.Partition, Offset: c.Offset, TimestampMillis: c.Millis}
}

// Origins tells which source table each of some rows came from.
type Origins struct {
	rows    column.Rows
	sources *schema.Sources
	origins *array.String // nil if the rows have no such column
}

// NewOrigins returns the origins of rows that were read under the decode settings.
func NewOrigins(rows column.Rows, decoding *schema.DecodeSettings) Origins {
	return Origins{rows: rows, sources: &decoding.Sources, origins: textColumn(rows, schema.OriginColumn)}
}

// In reports whether row i is in the scope of a truncate.
func (o *Origins) In(scope *schema.Scope, i int) bool {
	var routed *array.String
	if scope.RouterField != "" {
		routed = textColumn(o.rows, scope.RouterField)
	}
	return scope.Covers(o.sources, textAt(o.origins, i), textAt(routed, i))
}

func textColumn(rows column.Rows, source string) *array.String {
	at := rows.Schema.Find(source)
	if at < 0 {
		return nil
	}
	text, _ := column.Dense(rows.Schema.Fields[at].Type, rows.Columns[at]).(*array.String)
	return text
}

func textAt(text *array.String, i int) []byte {
	if text == nil || text.IsNull(i) {
		return nil
	}
	return column.StringBytes(text, i)
}

// Truncate deletes the rows in the cut-off's scope that are older than it, now and when they
// arrive. An append table keeps its rows.
func (w *Writer) Truncate(ctx context.Context, cut Cutoff) error {
	if w.decoding.Mode == schema.Append {
		return nil
	}
	if err := w.Commit(); err != nil {
		return err
	}
	older := func(rows column.Rows) deleter {
		origins := NewOrigins(rows, &w.decoding)
		return func(i int, e keyindex.Entry) (column.Record, bool) {
			if !origins.In(&cut.Scope, i) {
				return column.Record{}, false
			}
			isAfter, isKnown := cut.isAfter(e, w.eventNanos(e.Seq))
			cut.Tied = cut.Tied || !isKnown
			return cut.record(), isAfter
		}
	}
	alive := w.table.Head().Lists[Live].Alive()
	if err := w.deleteStored(ctx, alive, older, schema.OriginColumn, cut.RouterField); err != nil {
		return err
	}
	w.cutoffs = slices.DeleteFunc(slices.Clone(w.cutoffs), func(c Cutoff) bool {
		return c.Partition == cut.Partition && c.Scope == cut.Scope
	})
	w.cutoffs = append(w.cutoffs, cut)
	for len(w.cutoffs) > MaxCutoffs {
		w.cutoffs = moveOldestToOverflow(w.cutoffs)
	}
	return nil
}

// moveOldestToOverflow merges the cut-off that arrived first into the overflow cut-off, which leads the list.
func moveOldestToOverflow(cutoffs []Cutoff) []Cutoff {
	if !cutoffs[0].Overflow {
		cutoffs[0] = Cutoff{Partition: math.MaxInt32, Millis: cutoffs[0].Millis, Overflow: true}
		return cutoffs
	}
	cutoffs[0].Millis = max(cutoffs[0].Millis, cutoffs[1].Millis)
	return slices.Delete(cutoffs, 1, 2)
}

// MissedTruncate reports whether a row has arrived that a truncate in the overflow cut-off may have covered.
func (h *Header) MissedTruncate() bool { return len(h.Cutoffs) > 0 && h.Cutoffs[0].Missed }

// clearLate deletes those of the rows just accepted that are older than
// a truncate which has already arrived in another partition.
func (w *Writer) clearLate(b column.Batch) error {
	rows := b.Rows[schema.Upsert]
	if len(w.cutoffs) == 0 || rows.Len == 0 || w.decoding.Mode == schema.Append {
		return nil
	}
	oldest := slices.MinFunc(AppendEntries(nil, rows, schema.Upsert, ""), func(a, b keyindex.Entry) int {
		return cmp.Compare(a.Millis, b.Millis)
	})
	first := &w.cutoffs[0]
	if first.Overflow && first.Millis >= oldest.Millis && len(w.Progress.Positions) > 1 {
		w.cutoffs = slices.Clone(w.cutoffs)
		w.cutoffs[0].Missed = true
	}
	var later []int
	for at := range w.cutoffs {
		if cut := &w.cutoffs[at]; cut.Millis >= oldest.Millis && !cut.Overflow {
			later = append(later, at)
		}
	}
	if later == nil {
		return nil
	}
	origins := NewOrigins(rows, &w.decoding)
	return w.deleteRows(rows, func(i int, e keyindex.Entry) (column.Record, bool) {
		var nanos int64
		if b.EventNanos != nil {
			nanos = b.EventNanos[i]
		}
		for _, at := range later {
			cut := &w.cutoffs[at]
			if e.Partition == cut.Partition || !origins.In(&cut.Scope, i) {
				continue
			}
			isAfter, isKnown := cut.isAfter(e, nanos)
			if !isKnown && !cut.Tied {
				w.cutoffs = slices.Clone(w.cutoffs) // The last commit's header has them too.
				w.cutoffs[at].Tied = true
			}
			if isAfter {
				return cut.record(), true
			}
		}
		return column.Record{}, false
	})
}

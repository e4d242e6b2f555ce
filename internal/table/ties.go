package table

import (
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

// This file decides the rows that have the same timestamp as a truncate in another partition.

// maxEventTimes is how many of its latest rows a writer knows the event times of. No chunk stores those.
const maxEventTimes = 4096

type eventTime struct {
	seq   uint64
	nanos int64
}

// noteEventTimes keeps the times of the upserts just accepted, for a truncate that is still on its way.
func (w *Writer) noteEventTimes(b column.Batch) {
	if len(b.EventNanos) == 0 || len(w.Progress.Positions) < 2 {
		return
	}
	if w.eventTimes == nil {
		w.eventTimes = make([]eventTime, maxEventTimes)
	}
	for i, seq := range b.Rows[schema.Upsert].Seqs() {
		w.eventTimes[seq%maxEventTimes] = eventTime{seq: uint64(seq), nanos: b.EventNanos[i]}
	}
}

// eventNanos returns the event time of the upsert with the seq, or 0 if that is not known.
func (w *Writer) eventNanos(seq uint64) int64 {
	if w.eventTimes == nil || w.eventTimes[seq%maxEventTimes].seq != seq {
		return 0
	}
	return w.eventTimes[seq%maxEventTimes].nanos
}

// tiesWithTruncate lets an upsert take its key from the delete that a truncate made in the same
// millisecond, whichever partition is the higher. clearLate then decides whether the row stays.
func (w *Writer) tiesWithTruncate() keyindex.Overruler {
	if len(w.cutoffs) == 0 {
		return nil
	}
	latest := w.cutoffs[0].Millis
	for i := range w.cutoffs {
		latest = max(latest, w.cutoffs[i].Millis)
	}
	return func(row, winner keyindex.Entry, isPreferred bool) bool {
		if isPreferred || row.Deleted || row.Millis > latest {
			return isPreferred
		}
		return winner.Deleted && winner.Millis == row.Millis && slices.ContainsFunc(w.cutoffs, func(c Cutoff) bool {
			return c.Partition == winner.Partition && c.Millis == winner.Millis
		})
	}
}

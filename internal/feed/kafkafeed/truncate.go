package kafkafeed

import (
	"context"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/table"
)

// truncate clears the rows, and only then moves the writer to the state that follows the truncate.
func truncate(ctx context.Context, w *table.Writer, r *decode.Truncate, after decode.State) error {
	// A truncate may be what decides the table's mode.
	if err := w.Append(ctx, column.Batch{Schema: after.Schema}, r.Pending); err != nil {
		return err
	}
	cutoff := table.Cutoff{
		Partition: r.Partition, Offset: r.Offset, Millis: r.TimestampMillis, EventNanos: r.EventNanos, Scope: r.Scope,
	}
	if err := w.Truncate(ctx, cutoff); err != nil {
		return err
	}
	w.SetDecoding(after.Decoding)
	return nil
}

// truncateWarnings describes rows that a truncate may have missed, or cleared wrongly.
func truncateWarnings(head *table.Snapshot) (warnings []string) {
	if at := slices.IndexFunc(head.Cutoffs, func(c table.Cutoff) bool { return c.Tied }); at >= 0 {
		warnings = append(warnings, fmt.Sprintf("the truncate at offset %d of partition %d has the same timestamp as "+
			"rows in other partitions, and nothing tells which came first, so they were kept. "+
			"Any that the source had before the truncate are wrongly live; a topic with one partition has no such ties",
			head.Cutoffs[at].Offset, head.Cutoffs[at].Partition))
	}
	if head.MissedTruncate() {
		warnings = append(warnings, fmt.Sprintf("the table remembers %d truncates, and rows have arrived that are "+
			"older than one which it has forgotten. If they are of the truncated source table, they are wrongly live",
			table.MaxCutoffs))
	}
	return warnings
}

package ingest

import (
	"context"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/table"
)

func (f *follower) truncate(ctx context.Context, r *decode.Truncate, s decode.State) error {
	// A truncate may be what decides the table's mode.
	if err := f.writer.Append(ctx, column.Batch{Schema: s.Schema}, s.Choice); err != nil {
		return err
	}
	return f.writer.Truncate(ctx, table.Cutoff{
		Partition: r.Partition, Offset: r.Offset, Millis: r.TimestampMillis, Scope: r.Scope,
	})
}

// truncateWarnings describes rows that a truncate may have missed.
func truncateWarnings(head *table.Snapshot) []string {
	if !head.MissedTruncate() {
		return nil
	}
	return []string{fmt.Sprintf("the table remembers %d truncates, and rows have arrived that are older than one "+
		"which it has forgotten. If they are of the truncated source table, they are wrongly live", table.MaxCutoffs)}
}

package ingest

import (
	"context"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/table"
)

func (f *follower) truncate(ctx context.Context, r *decode.Truncate, s decode.State) error {
	// A truncate may be what decides the table's mode.
	if err := f.writer.Append(ctx, column.Batch{Schema: s.Schema}, s.Choice); err != nil {
		return err
	}
	return f.writer.Truncate(ctx, table.Cutoff{Partition: r.Partition, Offset: r.Offset, Millis: r.TimestampMillis})
}

package kafkafeed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

// This file finds what a table holds that its topic no longer has, and that a rebuild or a drop would lose.

func (p *plan) RowsNotInSource(ctx context.Context) (string, error) {
	if p.head == nil {
		return "", nil
	}
	live := p.head.Totals[table.Live]
	rows := live.AliveRows()
	switch {
	case rows == 0:
		return "", nil
	case !isSameTopic(p.read, p.End()):
		return fmt.Sprintf("all %d rows, from a topic", rows), nil
	case p.read.FirstSeqAfterGaps() > 0:
		return "any rows from before its gap", nil // their offsets may have been used again since
	}
	gone, err := p.countWithoutRecords(ctx, table.Live)
	switch {
	case errors.Is(err, chunk.ErrDamaged):
		// The rows cannot be counted, so only a topic that has lost nothing is safe.
		if slices.Max(p.state.Starts) > 0 || !slices.Equal(p.state.divergenceOffsets, feed.Offsets(p.read)) {
			return "any rows", nil
		}
		return "", nil
	case err != nil || gone == 0:
		return "", err
	default:
		return fmt.Sprintf("%d of its %d rows", gone, rows), nil
	}
}

func (p *plan) OtherLosses(ctx context.Context, stored *table.Header) (string, error) {
	rule, live := p.feed.settings.Table.Rule, stored.Totals[table.Live]
	hasRows := live.Rows > live.Superseded
	// Compaction keeps the last record of each key, which is enough only where that record is the key's row.
	needsEveryRecord := stored.Decoding.Mode == schema.Append || rule != keyindex.Last
	switch {
	case hasRows && needsEveryRecord && p.state.Cleanup.Compacts:
		return "what it has from any records that log compaction has removed", nil
	case hasRows && rule == keyindex.Arrival && p.state.DroppedOffsets() > stored.Progress.DroppedOffsets:
		return "what its rows have merged from earlier records, which Kafka no longer has", nil
	default:
		return p.rejectsNotInSource(ctx)
	}
}

// rejectsNotInSource leaves out those of a masked table, which keep nothing of their records.
func (p *plan) rejectsNotInSource(ctx context.Context) (_ string, err error) {
	if p.head == nil || p.head.Decoding.Mask != "" {
		return "", nil
	}
	rejected := p.head.Totals[table.Rejected]
	rejects := rejected.AliveRows()
	gone := rejects
	if isSameTopic(p.read, p.End()) {
		gone, err = p.countWithoutRecords(ctx, table.Rejected)
	}
	if err != nil || gone == 0 {
		return "", err
	}
	return fmt.Sprintf("%d of its %d rejects, whose records Kafka no longer has", gone, rejects), nil
}

// countWithoutRecords counts the rows of a namespace whose offsets are no longer in the topic.
func (p *plan) countWithoutRecords(ctx context.Context, n table.Namespace) (count int64, err error) {
	starts, ends := p.state.Starts, p.state.divergenceOffsets
	pick := func(f schema.Field) bool { return f.ID == schema.PartitionID || f.ID == schema.OffsetID }
	lease, err := p.feed.table.Reader().Lease(p.head)
	if err != nil {
		return 0, err
	}
	defer lease.Release()
	for rows, err := range lease.Scan(ctx, p.head.Lists[n].Parts, pick) {
		if err != nil {
			return 0, err
		}
		offsets := rows.System(schema.OffsetID).(*array.Int64).Int64Values()
		for i, partition := range rows.System(schema.PartitionID).(*array.Int32).Int32Values() {
			if partition == column.ImportedPartition {
				continue // Whether it can be imported again is not for this feed to say.
			}
			if int(partition) >= len(starts) || offsets[i] < starts[partition] || offsets[i] >= ends[partition] {
				count++
			}
		}
	}
	return count, nil
}

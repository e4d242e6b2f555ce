package kafkafeed

import (
	"context"
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/verify"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// verifyTable compares the table's current snapshot with its files and its topic. It runs beside ingest.
func verifyTable(ctx context.Context, b *binding, h *healer, isFresh bool) (status.Verdict, error) {
	lease := b.table.Reader().LeaseHead()
	defer lease.Release()
	head := lease.Snapshot
	state, err := b.fetchState(ctx)
	isGone := errors.Is(err, kafka.ErrNoTopic) || err == nil && !isSameTopic(head.Progress, state.end())
	if err != nil && !isGone {
		return status.Verdict{}, fmt.Errorf("verify is %w: %w", table.ErrNotReady, err)
	}
	ends := feed.Offsets(head.Progress)
	if isGone { // only the files can be checked
		state = TopicState{}
		ends = nil
	}
	for partition := range ends {
		ends[partition] = min(ends[partition], state.divergenceOffsets[partition])
	}
	decoder, err := state.newReplayDecoder(b.settings.Decode)
	if err != nil {
		return status.Verdict{}, err
	}
	offsetsAreSure := !state.Cleanup.Compacts && head.Progress.FirstSeqAfterGaps() == 0
	starts := head.Progress.Import.FirstOffsets.Raise(state.Starts) // imported rows stand for the records before
	verdict, err := verify.Run(ctx, verify.Job{
		Lease: lease, Options: b.settings.Table, Decoder: decoder,
		Records: Replay(ctx, b.topics.Kafka, state.Topic, starts, ends),
		Kept: func(p int32, offset int64) bool {
			return offsetsAreSure && p >= 0 && int(p) < len(ends) && offset >= starts[p] && offset < ends[p]
		},
	})
	lease.Release()
	mayHaveOrphans := verdict.Unchecked > 0 && mayCompact(state.Cleanup) && head.Decoding.Mode == schema.Keyed
	if err == nil && isFresh && mayHaveOrphans {
		err = verifyDeletes(ctx, b, h, &verdict)
	}
	if unfit, ok := errors.AsType[*decode.SettingsError](err); ok {
		return status.Verdict{}, failure.New(failure.Refused, DescribeSettingsError(unfit))
	}
	return verdict, err
}

// verifyDeletes adds to the verdict the rows whose deletes the table has missed. If it finds any, it marks the table.
func verifyDeletes(ctx context.Context, b *binding, h *healer, verdict *status.Verdict) error {
	catchUp := func(ctx context.Context) (*table.Snapshot, error) {
		ctx, cancel := context.WithTimeout(ctx, b.settings.MaxWait)
		defer cancel()
		return b.table.CatchUp(ctx)
	}
	orphans, err := findOrphans(ctx, b, catchUp)
	if err != nil {
		return fmt.Errorf("verify is %w: %w", table.ErrNotReady, err)
	}
	t, before := b.table.Reader(), verdict.Differences
	err = verify.Report(ctx, verdict, t, orphans.Deleted, "has been deleted: Kafka has no record with its key")
	switch {
	case err != nil:
		return err
	case t.Head().Progress.MissedDeletes != "":
		return verify.Report(ctx, verdict, t, orphans.Unsure, "may have been deleted: Kafka no longer has its record")
	case verdict.Differences == before:
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, b.settings.MaxWait)
	defer cancel()
	why := fmt.Sprintf("verify found %d rows whose deletes were missed, which happens to a table that falls "+
		"further behind than its topic's delete.retention.ms", verdict.Differences-before)
	if h.mark(ctx, why) != nil {
		// The differences are the answer, and must not be lost to this error.
		verdict.Examples = append(verdict.Examples,
			"the table could not be marked incomplete, so verify it again once it is live")
	}
	return nil
}

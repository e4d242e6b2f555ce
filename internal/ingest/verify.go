package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/feed/verify"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// Verify compares a table's current snapshot with its files and its topic.
// It runs beside ingest.
func (s *Service) Verify(ctx context.Context, name string) (status.Verdict, error) {
	f, err := s.find(ctx, name)
	if err != nil {
		return status.Verdict{}, err
	}
	_, stale := f.barrier(ctx)
	head := f.head()
	if head == nil {
		return status.Verdict{}, fmt.Errorf("table %s is %w: %w", f.name, table.ErrNotReady, stale)
	}
	topic, err := f.ask(ctx)
	gone := errors.Is(err, kafka.ErrNoTopic) || err == nil && !sameTopic(head.Progress, topic.topic)
	if err != nil && !gone {
		return status.Verdict{}, fmt.Errorf("verify is %w: %w", table.ErrNotReady, err)
	}
	ends := offsets(head.Progress)
	if gone {
		topic, ends = survey{}, nil
	}
	for p := range ends {
		ends[p] = min(ends[p], topic.agreed[p])
	}

	decoder, err := f.replayDecoder(topic)
	if err != nil {
		return status.Verdict{}, err
	}
	verdict, err := verify.Run(ctx, verify.Job{
		Table: f.table.Load(), Snapshot: head, Options: f.settings.TableOptions(), Decoder: decoder,
		Records: s.records(ctx, topic.topic, topic.starts, ends),
		Kept: func(p int32, offset int64) bool {
			return int(p) < len(ends) && offset >= topic.starts[p] && offset < ends[p] &&
				!topic.cleanup.Compacts && head.Progress.FirstSeqAfterGaps() == 0
		},
	})
	if err == nil && stale == nil && verdict.Unchecked > 0 && mayCompact(topic.cleanup) && head.Decoding.Mode == schema.Keyed {
		err = f.verifyDeletes(ctx, &verdict)
	}
	if uncarried, ok := errors.AsType[*decode.SettingsError](err); ok {
		return status.Verdict{}, failure.New(failure.Refused, describeUncarried(uncarried))
	}
	// A table that cannot follow its topic differs from it by what it has not read.
	if why, ok := errors.AsType[*fault](stale); ok && why.state() == status.Paused && why.cause != status.Damaged {
		verdict.Differences++
		verdict.Examples = append(verdict.Examples, "the table is paused: "+why.message)
	}
	return verdict, err
}

// replayDecoder returns a decoder for records that the table has read before.
func (f *follower) replayDecoder(s survey) (*decode.Decoder, error) {
	options := f.settings.DecodeOptions()
	options.Replay = true
	options.PauseOnError = false // a bad record is just one more to compare
	return f.service.newDecoder(options, s)
}

// verifyDeletes adds the rows whose deletes the table has missed. If it finds
// any, it marks the table, which then heals if it can.
func (f *follower) verifyDeletes(ctx context.Context, verdict *status.Verdict) error {
	orphans, err := f.findOrphans(ctx, f.barrier)
	if err != nil {
		return fmt.Errorf("verify is %w: %w", table.ErrNotReady, err)
	}
	t, before := f.table.Load(), verdict.Differences
	if err := verify.Report(verdict, t, orphans.Deleted, "has been deleted: Kafka has no record with its key"); err != nil {
		return err
	}
	switch {
	case t.Head().Progress.MissedDeletes != "":
		return verify.Report(verdict, t, orphans.Unsure, "may have been deleted: Kafka no longer has its record")
	case verdict.Differences == before:
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(f.settings.MaxWait))
	defer cancel()
	err = f.withWriter(ctx, func() error {
		f.riskyPasses.Add(1)
		f.writer.Progress.MissedDeletes = fmt.Sprintf("verify found %d rows whose deletes were missed, "+
			"which happens to a table that falls further behind than its topic's delete.retention.ms", verdict.Differences-before)
		f.log.Warn("table is incomplete: " + f.writer.Progress.MissedDeletes)
		return f.save()
	})
	if err != nil {
		// The differences are the answer, and must not be lost to this.
		verdict.Examples = append(verdict.Examples, "the table could not be marked incomplete, so verify it again once it is live")
	}
	return nil
}

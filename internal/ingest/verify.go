package ingest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/verify"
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

	settings := f.settings
	settings.OnError = "reject" // a bad record is just one more to compare
	decoder, err := s.newDecoder(settings, topic.cleanup)
	if err != nil {
		return status.Verdict{}, err
	}
	verdict, err := verify.Run(ctx, verify.Job{
		Table: f.table.Load(), Snapshot: head, Options: settings.Storing(), Decoder: decoder,
		Records: s.records(ctx, topic, ends),
		Kept: func(p int32, offset int64) bool {
			return int(p) < len(ends) && offset >= topic.starts[p] && offset < ends[p] &&
				!topic.cleanup.Compacts && len(head.Progress.Gaps) == 0
		},
	})
	// A table that cannot follow its topic differs from it by what it has not read.
	if why, ok := errors.AsType[*fault](stale); ok && why.state() == status.Paused && why.cause != status.Damaged {
		verdict.Differences++
		verdict.Examples = append(verdict.Examples, "the table is paused: "+why.message)
	}
	return verdict, err
}

// records yields a topic's records from its start up to ends.
func (s *Service) records(ctx context.Context, topic survey, ends []int64) iter.Seq2[[]column.Record, error] {
	return func(yield func([]column.Record, error) bool) {
		stream := s.Kafka.Stream(topic.topic, topic.starts)
		defer stream.Close()
		read := make([]table.Position, len(topic.starts))
		for p, start := range topic.starts {
			read[p].Offset = start
		}
		for !covers(table.Progress{Positions: read}, ends) {
			select {
			case <-stream.Ready():
			case <-ctx.Done():
			}
			run, err := stream.Next()
			if err = errors.Join(err, ctx.Err()); err != nil {
				yield(nil, fmt.Errorf("the topic is %w: %w", table.ErrNotReady, err))
				return
			}
			if run == nil {
				continue
			}
			for _, r := range run.Reached {
				read[r.Partition].Offset = r.Position.Offset
			}
			later := func(r column.Record) bool { return int(r.Partition) >= len(ends) || r.Offset >= ends[r.Partition] }
			if !yield(slices.DeleteFunc(run.Records, later), nil) {
				return
			}
		}
	}
}

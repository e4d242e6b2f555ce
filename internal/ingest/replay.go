package ingest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/table"
)

// records yields a topic's records between two offsets in each partition. A run
// of them is good until the next is asked for.
func (s *Service) records(ctx context.Context, topic kafka.Topic, from, ends []int64) iter.Seq2[[]column.Record, error] {
	return func(yield func([]column.Record, error) bool) {
		stream := s.Kafka.Stream(topic, from)
		defer stream.Close()
		later := func(r column.Record) bool { return int(r.Partition) >= len(ends) || r.Offset >= ends[r.Partition] }
		for read := slices.Clone(from); !reaches(read, ends); {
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
				read[r.Partition] = r.Position.Offset
			}
			more := yield(slices.DeleteFunc(run.Records, later), nil)
			if run.Release(); !more {
				return
			}
		}
	}
}

var errTopicChanged = errors.New("the topic has changed")

// recordsToEnd yields the surveyed topic from its start, and then what was written
// meanwhile. Compaction may remove a record ahead of the reader in favour of such a one.
func (f *follower) recordsToEnd(ctx context.Context, read table.Progress, first survey) iter.Seq2[[]column.Record, error] {
	// Each round is far shorter than the last. What is written during the final one
	// is in the newest segment, which Kafka does not compact.
	const maxRounds = 4
	return func(yield func([]column.Record, error) bool) {
		from := first.starts
		for range maxRounds {
			s, err := f.ask(ctx)
			// A log that has lost its end would make the rows from there look deleted.
			if err == nil && (!sameTopic(read, s.topic) || len(s.ends) != len(from) || !reaches(s.agreed, offsets(read))) {
				err = errTopicChanged
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if reaches(from, s.ends) {
				return
			}
			for records, err := range f.service.records(ctx, s.topic, from, s.ends) {
				if !yield(records, err) || err != nil {
					return
				}
			}
			from = s.ends
		}
	}
}

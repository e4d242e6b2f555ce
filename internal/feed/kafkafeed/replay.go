package kafkafeed

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/table"
)

// Records yields runs of records. A run is valid only until the next is asked for.
type Records = iter.Seq2[[]column.Record, error]

// Replay yields a topic's records between two offsets in each partition.
func Replay(ctx context.Context, client *kafka.Client, topic kafka.Topic, from, ends []int64) Records {
	return func(yield func([]column.Record, error) bool) {
		stream := client.Stream(topic, from)
		defer stream.Close()
		isPastEnd := func(r column.Record) bool { return int(r.Partition) >= len(ends) || r.Offset >= ends[r.Partition] }
		read := slices.Clone(from)
		for !feed.Reaches(read, ends) {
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
			for _, reached := range run.Reached {
				read[reached.Partition] = reached.Position.Offset
			}
			wantsMore := yield(slices.DeleteFunc(run.Records, isPastEnd), nil)
			run.Release()
			if !wantsMore {
				return
			}
		}
	}
}

var errTopicChanged = errors.New("the topic has changed")

// replayToEnd yields the topic from its start, and then what was written meanwhile, because log
// compaction may remove a record ahead of the reader in favour of such a newer one.
func (b *binding) replayToEnd(ctx context.Context, read table.Progress, starts []int64) Records {
	// Each round is far shorter than the last. What is written during the final one
	// is in the newest segment, which Kafka does not compact.
	const maxRounds = 4
	return func(yield func([]column.Record, error) bool) {
		from := starts
		for range maxRounds {
			s, err := b.fetchState(ctx)
			// A log that has lost its end would make the rows from there look deleted.
			isIntact := isSameTopic(read, s.end()) && len(s.Ends) == len(from) &&
				feed.Reaches(s.divergenceOffsets, feed.Offsets(read))
			if err == nil && !isIntact {
				err = errTopicChanged
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if feed.Reaches(from, s.Ends) {
				return
			}
			for records, err := range Replay(ctx, b.topics.Kafka, s.Topic, from, s.Ends) {
				if !yield(records, err) || err != nil {
					return
				}
			}
			from = s.Ends
		}
	}
}

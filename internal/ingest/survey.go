package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// survey is what Kafka says about a table's topic. The offsets are by partition.
type survey struct {
	asked   time.Time
	topic   kafka.Topic
	cleanup kafka.Cleanup
	starts  []int64
	ends    []int64
	// agreed is how far the topic still is what the table has read.
	agreed []int64
}

// droppedOffsets counts the offsets that retention has taken. Compaction alone
// keeps the last record of every key, wherever it moves the start.
func (s survey) droppedOffsets() (count int64) {
	for _, start := range s.starts {
		if s.cleanup.Deletes {
			count += start
		}
	}
	return count
}

// survey looks at the topic, and creates the table if it is new.
func (f *follower) survey(ctx context.Context) (s survey, err error) {
	var unsure error
	if f.table.Load() == nil {
		if unsure, err = f.obtain(ctx); err != nil {
			return s, err
		}
	}
	if s, err = f.ask(ctx); errors.Is(err, kafka.ErrNoTopic) && f.head() != nil {
		return s, f.missingTopic(ctx)
	} else if err != nil {
		return s, kafkaFault(err)
	}
	if f.table.Load() == nil {
		if err := f.create(ctx, s, unsure); err != nil {
			return s, err
		}
		s.agreed = s.starts
	}
	f.saw(s)
	return s, f.checkLandmarks(ctx, s)
}

// missingTopic returns the fault of a table whose topic Kafka does not have.
func (f *follower) missingTopic(ctx context.Context) error {
	read := f.head().Progress
	cluster, err := f.service.Kafka.ClusterID(ctx)
	switch {
	case err != nil:
		return kafkaFault(err)
	case differ(read.SourceCluster, cluster):
		return faultf(status.OtherCluster, "the table was read from Kafka cluster %s, but --brokers names cluster %s, "+
			"which has no topic %s. The table keeps its rows. Correct --brokers or, once there is such a topic, %s",
			read.SourceCluster, cluster, f.topic, f.waysOut())
	default:
		return faultf(status.TopicDeleted, "topic %s was deleted. The table keeps its rows, up to offsets %v. "+
			"Once the topic is back, %s", f.topic, offsets(read), f.waysOut())
	}
}

func (f *follower) ask(ctx context.Context) (s survey, err error) {
	client := f.service.Kafka
	s.asked = time.Now()
	if s.topic, err = client.Topic(ctx, f.topic); err != nil {
		return s, err
	}
	if s.cleanup, err = client.Cleanup(ctx, f.topic); err != nil {
		return s, err
	}
	if s.starts, err = client.Offsets(ctx, s.topic, kafka.Start); err != nil {
		return s, err
	}
	if s.ends, err = client.Offsets(ctx, s.topic, kafka.StableEnd); err != nil {
		return s, err
	}
	read := slices.Repeat([]kafka.Position{{LeaderEpoch: -1}}, len(s.starts))
	if head := f.head(); head != nil && sameTopic(head.Progress, s.topic) {
		for p, at := range head.Progress.Positions[:min(len(read), len(head.Progress.Positions))] {
			read[p] = kafka.Position{Offset: at.Offset - at.Lost, LeaderEpoch: at.LeaderEpoch}
		}
	}
	s.agreed, err = client.Agreed(ctx, s.topic, read)
	return s, err
}

// sameTopic reports whether t is the topic that was read, and not another one
// with its name.
func sameTopic(read table.Progress, t kafka.Topic) bool {
	if read.SourceID == replacedTopicID || read.SourceID != "" && t.ID() != "" {
		return read.SourceID == t.ID()
	}
	// Partitions are never taken away.
	return !differ(read.SourceCluster, t.ClusterID) && len(t.Leaders) >= len(read.Positions)
}

// differ reports whether two ids are both known, and not the same.
func differ(a, b string) bool { return a != "" && b != "" && a != b }

func offsets(p table.Progress) []int64 {
	out := make([]int64, len(p.Positions))
	for i, at := range p.Positions {
		out[i] = at.Offset
	}
	return out
}

// covers reports whether the progress has reached the offsets.
func covers(p table.Progress, ends []int64) bool { return reaches(offsets(p), ends) }

// beginning returns the progress of a table that has read nothing.
func (f *follower) beginning(s survey) table.Progress {
	p := table.Progress{
		Source: f.topic, SourceID: s.topic.ID(), SourceCluster: s.topic.ClusterID,
		CaughtUpMillis: s.asked.UnixMilli(), DroppedOffsets: s.droppedOffsets(),
	}
	for _, start := range s.starts {
		p.Positions = append(p.Positions, table.Position{Offset: start, LeaderEpoch: -1})
	}
	p.CaughtUp = covers(p, s.ends)
	return p
}

// loss is records that the table can no longer be sure to have.
type loss struct {
	cause status.Cause
	what  []string
}

func (l *loss) String() string { return strings.Join(l.what, "; ") }

func (f *follower) waysOut() string {
	return fmt.Sprintf("run `frazil accept-gap %s` to go on with the table marked incomplete, "+
		"or `frazil rebuild %s` to start over from what Kafka has", f.name, f.name)
}

// reconcile returns where the table goes on from. If that means passing over a
// loss, only its user may choose to.
func (f *follower) reconcile(s survey) (table.Progress, *loss) {
	head := f.head()
	p, fresh := head.Progress.Clone(), f.beginning(s)
	if !sameTopic(p, s.topic) {
		cause, what := status.TopicRecreated, fmt.Sprintf("topic %s was deleted and made again", f.topic)
		if differ(p.SourceCluster, fresh.SourceCluster) {
			cause, what = status.OtherCluster, fmt.Sprintf("topic %s was read from Kafka cluster %s, but --brokers names cluster %s",
				f.topic, p.SourceCluster, fresh.SourceCluster)
		}
		what += fmt.Sprintf(". The table read the old topic up to offsets %v, and the new one runs from %v to %v",
			offsets(p), s.starts, s.ends)
		p.SourceID, p.SourceCluster, p.Positions = fresh.SourceID, fresh.SourceCluster, fresh.Positions
		return p, &loss{cause, []string{what}}
	}
	p.SourceID, p.SourceCluster = cmp.Or(fresh.SourceID, p.SourceID), cmp.Or(fresh.SourceCluster, p.SourceCluster)

	// A table that has nothing yet only begins later, and one whose topic only
	// compaction shortens loses nothing.
	empty := !p.CaughtUp && head.Totals[table.Log].Rows+head.Totals[table.Live].Rows+head.Totals[table.Rejected].Rows == 0
	if empty {
		p.DroppedOffsets = fresh.DroppedOffsets
	}
	var l loss
	for i, start := range s.starts {
		if i == len(p.Positions) {
			p.Positions = append(p.Positions, table.Position{LeaderEpoch: -1})
		}
		switch at := p.Positions[i].Offset; {
		case s.agreed[i] < at:
			l.cause = status.Truncated
			l.what = append(l.what, fmt.Sprintf("partition %d was truncated: Kafka lost offsets %d to %d after they were read", i, s.agreed[i], at-1))
			p.Positions[i] = table.Position{Offset: max(s.agreed[i], start), LeaderEpoch: -1}
		case start > at:
			if s.cleanup.Deletes && !empty {
				l.cause = cmp.Or(l.cause, status.Gap)
				l.what = append(l.what, fmt.Sprintf("Kafka deleted offsets %d to %d of partition %d before they were read", at, start-1, i))
			}
			p.Positions[i] = fresh.Positions[i]
		}
	}
	if l.cause == "" {
		return p, nil
	}
	return p, &l
}

// remember returns the fault that a loss is. It stores a truncation first,
// because a log that grows back would hide it.
func (f *follower) remember(ctx context.Context, s survey, l *loss) error {
	paused := faultf(l.cause, "%s. The table keeps its rows: %s", l, f.waysOut())
	if l.cause != status.Truncated {
		return paused
	}
	f.fail(paused)
	if err := f.openWriter(ctx); err != nil {
		return err
	}
	for i, agreed := range s.agreed[:min(len(s.agreed), len(f.writer.Progress.Positions))] {
		at := &f.writer.Progress.Positions[i]
		at.Lost = at.Offset - agreed
	}
	return paused
}

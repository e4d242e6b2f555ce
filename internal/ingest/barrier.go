package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// lookAgain is how often a waiting load looks at what it is not told about:
// whether a partition has a leader again, and whether Kafka went down.
const lookAgain = 50 * time.Millisecond

// stableEnd is how far a read_committed consumer could read a topic.
type stableEnd struct {
	topic   kafka.Topic
	offsets []int64
	// shrunk is set if the table had read further than that already.
	shrunk bool
}

func (f *follower) askStableEnd() (end stableEnd, err error) {
	before, s, last, asked := f.head(), f.service, f.lastTopic, time.Now()
	// The topic may have gained a partition, but seldom has. So ask both at once.
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	guess := make(chan []int64, 1)
	go func() {
		offsets, _ := s.Kafka.Offsets(ctx, last, kafka.StableEnd) // after an error it is asked again
		guess <- offsets
	}()
	end.topic, err = s.Kafka.Topic(ctx, f.topic)
	if s.noteReach(err); err != nil {
		return end, err
	}
	if f.lastTopic = end.topic; last.Equal(end.topic) {
		end.offsets = <-guess
	}
	if end.offsets == nil {
		end.offsets, err = s.Kafka.Offsets(ctx, end.topic, kafka.StableEnd)
	}
	if err != nil || before == nil {
		return end, err
	}
	f.sawEnds(asked, end.topic, end.offsets)
	for p, at := range before.Progress.Positions {
		end.shrunk = end.shrunk || p >= len(end.offsets) || end.offsets[p] < at.Offset
	}
	return end, nil
}

// findServable is find for a reader of rows.
func (s *Service) findServable(ctx context.Context, name string) (*follower, error) {
	f, err := s.find(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := f.checkMask(); err != nil {
		return nil, fmt.Errorf("table %s is %w: %w. Undo that change, or run `frazil rebuild %s`", f.name, table.ErrNotReady, err, f.name)
	}
	return f, nil
}

// Load implements table.Source.
func (s *Service) Load(ctx context.Context, name string) (table.Loaded, error) {
	f, err := s.findServable(ctx, name)
	if err != nil {
		return table.Loaded{}, err
	}
	start := time.Now()
	snapshot, stale := f.barrier(ctx)
	s.OnBarrier(f.name, time.Since(start))
	if stale == nil {
		return table.Loaded{Table: f.table.Load(), Snapshot: snapshot, AsOf: start}, nil
	}
	switch snapshot = f.head(); {
	case errors.Is(stale, table.ErrNotOwner):
		return table.Loaded{}, fmt.Errorf("table %s is %w", f.name, stale)
	case snapshot == nil || !snapshot.Progress.CaughtUp:
		return table.Loaded{}, fmt.Errorf("table %s is %w, because it has not yet read all of its topic: %w", f.name, table.ErrNotReady, stale)
	case f.settings.OnStale == "fail":
		return table.Loaded{}, fmt.Errorf("table %s is %w, because it is stale and on_stale is fail: %w", f.name, table.ErrNotReady, stale)
	default:
		return table.Loaded{Table: f.table.Load(), Snapshot: snapshot, Stale: stale.Error(), AsOf: f.staleSince(time.Time{})}, nil
	}
}

// barrier returns a snapshot with every record that could be read when it was
// called, or the reason why there is none.
func (f *follower) barrier(ctx context.Context) (*table.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(f.settings.MaxWait))
	defer cancel()
	return f.catchUp(ctx)
}

// catchUp is barrier without max_wait.
func (f *follower) catchUp(ctx context.Context) (*table.Snapshot, error) {
	end, err := f.findStableEnd(ctx)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waiting[&end] = true
	defer delete(f.waiting, &end)
	signal(f.wake)
	if f.fault != nil && f.fault.cause == status.Kafka {
		signal(f.retry)
	}

	for doubted := false; ; {
		if t := f.passed; t != nil && !doubted && (end.shrunk || t.ID() != end.topic.ID() || len(t.Leaders) < len(end.topic.Leaders)) {
			doubted = true
			f.doubtLocked()
		}
		head, paused := f.head(), f.pausedLocked()
		// A full disk stops the follower before it compares, but harms no commit.
		agrees := f.passed != nil || paused && f.fault.cause == status.DiskFull && !end.shrunk
		switch {
		case agrees && head != nil && head.Progress.CaughtUp && sameTopic(head.Progress, end.topic) && covers(head.Progress, end.offsets):
			return head, nil
		case f.leaving.Load():
			return nil, table.ErrNotOwner
		case paused:
			return nil, f.fault
		case f.service.down.Load():
			return nil, kafka.ErrUnreachable
		case ctx.Err() != nil:
			return nil, f.behindLocked(end)
		}
		changed := f.changed
		f.mu.Unlock()
		sleep(ctx, lookAgain, changed)
		f.mu.Lock()
	}
}

// findStableEnd asks Kafka until it answers, or it is no use.
func (f *follower) findStableEnd(ctx context.Context) (stableEnd, error) {
	for {
		asking, cancel := f.service.patience(ctx)
		end, err := f.stableEnd.get(asking)
		cancel()
		if err == nil || errors.Is(err, kafka.ErrUnreachable) {
			return end, err
		}
		f.mu.Lock()
		if errors.Is(err, kafka.ErrNoTopic) || errors.Is(err, kafka.ErrDenied) {
			f.doubtLocked()
		}
		paused, why := f.pausedLocked(), f.fault
		f.mu.Unlock()
		if paused {
			return end, why
		}
		if !sleep(ctx, lookAgain, nil) {
			return end, fmt.Errorf("no end offsets from Kafka within max_wait: %w", err)
		}
	}
}

func (f *follower) pausedLocked() bool { return f.fault != nil && f.fault.state() == status.Paused }

// behindLocked describes the progress of a table that did not reach the end in time.
func (f *follower) behindLocked(end stableEnd) error {
	var reached, total int64
	for p, offset := range end.offsets {
		if total += offset; p < len(f.backlog.accepted) {
			reached += min(f.backlog.accepted[p], offset)
		}
	}
	behind := fmt.Errorf("it has reached %d of %d offsets (%d%%) after max_wait", reached, total, 100*reached/max(total, 1))
	if f.fault != nil {
		return fmt.Errorf("%w: %w", behind, f.fault)
	}
	return behind
}

// Peek implements table.Source.
func (s *Service) Peek(ctx context.Context, name string, at table.Moment) (table.Loaded, error) {
	f, err := s.find(ctx, name)
	if err != nil {
		return table.Loaded{}, err
	}
	t, ok := s.Table(f.name)
	if !ok {
		return table.Loaded{}, fmt.Errorf("table %s is %w: see `frazil status %[1]s`", f.name, table.ErrNotReady)
	}
	snapshot, err := t.AtMoment(at)
	if err != nil {
		return table.Loaded{}, fmt.Errorf("table %s has %w: it is older than the table or its history, was lost with its node, or never was", f.name, err)
	}
	loaded := table.Loaded{Table: t, Snapshot: snapshot}
	if !snapshot.Progress.CaughtUp {
		loaded.Stale = "it had not yet read all of its topic"
	}
	return loaded, nil
}

package ingest

import (
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/keyindex"
	"github.com/frazil-io/frazil/internal/status"
)

// standing is what a follower shares with loads and the status, under its lock.
type standing struct {
	// passed is the topic as it was when the table last agreed with it. It is nil
	// from when that is in doubt until the follower has compared them again.
	passed    *kafka.Topic
	following bool
	fault     *fault
	failedAt  time.Time
	logged    status.Cause // the last that the log told of
	upkeepErr error

	ends     []int64 // the furthest stable ends that are known
	accepted []int64
	starts   []int64
	cleanup  kafka.Cleanup
	// behindSince is when the table last had all of its topic, or zero if it has now.
	behindSince time.Time
	index       keyindex.Size

	waiting map[*stableEnd]bool // what loads wait for
	changed chan struct{}       // is closed and replaced to make them look again
}

func (f *follower) announce() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.announceLocked()
}

func (f *follower) announceLocked() {
	close(f.changed)
	f.changed = make(chan struct{})
}

// begin records that the follower is about to compare the table with its topic.
func (f *follower) begin() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.passed = nil
}

// pass records that they agree.
func (f *follower) pass(s survey) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.passed = &s.topic
	f.announceLocked()
}

// doubtLocked makes the follower compare them again.
func (f *follower) doubtLocked() {
	f.passed = nil
	signal(f.wake)
}

func (f *follower) outdated() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.passed == nil
}

// described tells the follower how its topic looks now.
func (f *follower) described(t kafka.Topic) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.passed != nil && !f.passed.Equal(t) {
		f.doubtLocked()
	}
}

// routineWait is how long a table may wait for Kafka before that is logged.
const routineWait = 10 * time.Second

// fail records why the follower stopped, and reports whether it was well before.
func (f *follower) fail(why *fault) (first bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if first = f.fault == nil; first {
		f.failedAt = time.Now()
	}
	if f.behindSince.IsZero() {
		f.behindSince = time.Now()
	}
	// Leaders move every day, and an outage is logged once for all tables.
	routine := why.cause == status.Kafka && (f.service.down.Load() || time.Since(f.failedAt) < routineWait)
	if f.fault = why; !routine && f.logged != why.cause {
		f.logged = why.cause
		f.log.Warn("table is "+string(why.state()), "cause", why.cause, "error", why.message)
	}
	f.announceLocked()
	return first
}

func (f *follower) saw(s survey) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ends, f.accepted = slices.Clone(s.ends), offsets(f.head().Progress)
	f.starts, f.cleanup = s.starts, s.cleanup
}

func (f *follower) sawRun(run *kafka.Run) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range run.Reached {
		f.ends[r.Partition] = r.StableEnd
	}
}

// stand records how far the writer is, and reports whether that is far enough
// for a waiting load. A fault is over only once the table moves or has nothing
// to read, so one that strikes again at the same record never seems to lift.
func (f *follower) stand(moved bool) (wanted bool) {
	progress := f.writer.Progress
	index := f.writer.IndexSize()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.following, f.accepted, f.index = true, offsets(progress), index

	level := covers(progress, f.ends)
	if level {
		f.behindSince = time.Time{}
	} else if f.behindSince.IsZero() {
		f.behindSince = time.Now()
	}
	if f.fault != nil && (moved || level) {
		if f.logged != "" {
			f.log.Info("table goes on")
		}
		f.fault, f.logged = nil, ""
	}
	committed := f.head().Progress
	for end := range f.waiting {
		if covers(progress, end.offsets) && (!committed.CaughtUp || !covers(committed, end.offsets)) {
			return true
		}
	}
	return false
}

// levelAt returns when the table last had all of its topic.
func (f *follower) levelAt() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.behindSince.IsZero() {
		return time.Now()
	}
	return f.behindSince
}

// lagLocked counts the offsets that are known to be unread.
func (f *follower) lagLocked() (lag int64) {
	for p, end := range f.ends {
		if p < len(f.accepted) {
			end -= f.accepted[p]
		}
		lag += max(end, 0)
	}
	return lag
}

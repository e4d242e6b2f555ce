package ingest

import (
	"time"

	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table/keyindex"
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

	// described is the topic as Kafka last listed it, or nil.
	described *kafka.Topic
	backlog   backlog
	starts    []int64
	index     keyindex.Size
	// cleanup is written only by the writer's owner, which may read it without the lock.
	cleanup        kafka.Cleanup
	cleanupAskedAt time.Time

	// movedAt is when ingest last accepted records, or had none to accept.
	movedAt time.Time
	// committingSince is zero unless a commit is under way.
	committingSince time.Time
	// rewriting says why the table is being rewritten, while it is.
	rewriting string
	// healing says how the search for missed deletes stands.
	healing string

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

// describe tells the follower how its topic looks now.
func (f *follower) describe(t kafka.Topic) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.described = &t
	if f.passed != nil && !f.passed.Equal(t) {
		f.doubtLocked()
	}
}

func (f *follower) describedTopic() (kafka.Topic, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.described == nil {
		return kafka.Topic{}, false
	}
	return *f.described, true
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
	// Leaders move every day, and an outage is logged once for all tables.
	routine := why.cause == status.Kafka && (f.service.down.Load() || time.Since(f.failedAt) < routineWait)
	if f.fault = why; !routine && f.logged != why.cause {
		f.logged = why.cause
		f.log.Warn("table is "+string(why.state()), "cause", why.cause, "error", why.message)
	}
	f.announceLocked()
	return first
}

// saw records a survey.
func (f *follower) saw(s survey) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.backlog.accepted = offsets(f.head().Progress)
	f.backlog.see(s.asked, s.ends)
	f.described, f.starts = &s.topic, s.starts
	f.cleanup, f.cleanupAskedAt = s.cleanup, s.asked
}

// sawEnds records where a topic ended when a load or the poll asked.
func (f *follower) sawEnds(asked time.Time, t kafka.Topic, ends []int64) {
	head := f.head()
	if head == nil || !sameTopic(head.Progress, t) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.backlog.accepted == nil {
		f.backlog.accepted = offsets(head.Progress)
	}
	f.backlog.see(asked, ends)
	if f.passed != nil && f.fault == nil {
		f.backlog.settle()
	}
}

func (f *follower) sawRun(run *kafka.Run) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range run.Reached {
		f.backlog.seeFetched(r.Partition, r.StableEnd)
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
	f.backlog.accepted, f.index = offsets(progress), index
	f.backlog.settle()

	well := moved || f.backlog.lag() == 0
	if well || !f.following {
		f.following, f.movedAt = true, time.Now()
	}
	if well {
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

// note changes what the follower shares, under its lock.
func (f *follower) note(change func(*standing)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.standing)
}

// caughtUpAt returns the last time at which ingest is known to have accepted all of the topic.
func (f *follower) caughtUpAt() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.backlog.caughtUpAt
}

// stalenessLocked returns for how long the table has lacked records that Kafka has, or may have.
func (f *follower) stalenessLocked(now time.Time) time.Duration {
	unsure := now.Sub(f.backlog.caughtUpAt)
	if f.fault != nil || !f.following || f.service.down.Load() {
		return unsure
	}
	behind := f.backlog.oldestUnread(now)
	if behind > 0 {
		behind = max(behind, unsure-pollEvery) // the process may have been away
	}
	if !f.committingSince.IsZero() {
		behind = max(behind, now.Sub(f.committingSince))
	}
	return behind
}

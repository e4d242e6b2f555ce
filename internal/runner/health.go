package runner

import (
	"cmp"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

const (
	// routineWait is how long a table may wait for its source before that is logged.
	routineWait = 10 * time.Second
	// shortestBlock is the least time that ingest must stand still to count as blocked, however short max_wait is.
	shortestBlock = 5 * time.Second
)

// health collects what a runner's parts learn about the table, for the reads that wait
// and for the status. It is safe for concurrent use, and never waits for I/O.
type health struct {
	*handle
	// wakeFeed makes the running feed call the committer.
	wakeFeed tasks.Signal
	// hasWork is sent whenever the table is seen to have records to read, or rows to commit.
	hasWork tasks.Signal
	// hasCaughtUp is sent whenever the feed is seen to have nothing left to read.
	hasCaughtUp tasks.Signal

	mu sync.Mutex
	condition
	// isDoubted is set if a revalidation has been requested since the last comparison began.
	isDoubted   bool
	faultSince  time.Time
	loggedCause status.Cause // of the last fault that was logged, until it ends
	// hasStarted is set once the feed has run, since the runner began or a command repaired the table.
	hasStarted bool
	// isRefilling is set from a restore, or from a rebuild from stored rows, until the table has caught up.
	isRefilling bool
	backlog     backlog
	emptyAt     time.Time
	// movedAt is when the feed last accepted records, or had none to accept.
	movedAt time.Time
	// advancedAt is when it last accepted records, or its task was seen to change from lastTask.
	advancedAt time.Time
	lastTask   status.Task
	// committingSince is zero unless a commit is under way.
	committingSince time.Time
	// activity is what the feed has said that it is busy with, or empty.
	activity string
	index    keyindex.Size
}

// condition is what a waiting read looks at.
type condition struct {
	// validated is where the source ended when the table was last found to agree with it. It is nil
	// from when that is in doubt until they have been compared again.
	validated *feed.End
	fault     *feed.Fault
	// isLeaving is set while the table is being handed over, and once the runner stops.
	isLeaving bool
	// changed is closed when any of these has changed, or a commit has ended.
	changed chan struct{}
}

func newHealth(h *handle) *health {
	return &health{
		handle: h, wakeFeed: tasks.NewSignal(), hasWork: tasks.NewSignal(), hasCaughtUp: tasks.NewSignal(),
		condition: condition{changed: make(chan struct{})}, backlog: backlog{caughtUpAt: h.now()},
	}
}

func (h *health) currentCondition() condition {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.condition
}

// set makes a change that no waiting read needs to hear of.
func (h *health) set(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

// announce makes a change, and wakes the waiting reads.
func (h *health) announce(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	close(h.changed)
	h.changed = make(chan struct{})
}

// invalidate records that the table is not known to agree with its source.
func (h *health) invalidate() { h.set(func() { h.validated = nil }) }

// beginCheck records that they are about to be compared. A full disk has them
// compared again and again, though it is no reason to doubt the last commit.
func (h *health) beginCheck() {
	h.set(func() {
		h.isDoubted = false
		if h.fault == nil || h.fault.Cause != status.DiskFull {
			h.validated = nil
		}
	})
}

// markValidated records that they agree. It reports false instead if a revalidation was requested
// during the comparison, which may have seen the source as it was before the change.
func (h *health) markValidated(end feed.End) (ok bool) {
	h.announce(func() {
		ok = !h.isDoubted
		if ok {
			h.validated = &end
		}
	})
	return ok
}

// requestRevalidation makes the runner compare them again.
func (h *health) requestRevalidation() {
	h.set(func() { h.validated, h.isDoubted = nil, true })
	h.wakeFeed.Send()
}

func (h *health) setLeaving(isLeaving bool) { h.announce(func() { h.isLeaving = isLeaving }) }

func (h *health) setActivity(activity string) { h.set(func() { h.activity = activity }) }

// recordCommitting notes that a commit is under way until done is called.
func (h *health) recordCommitting() (done func()) {
	h.set(func() { h.committingSince = h.now() })
	return func() { h.announce(func() { h.committingSince = time.Time{} }) }
}

// recordFault records why the table has stopped, and reports whether it had no fault before.
func (h *health) recordFault(fault *feed.Fault) (wasWell bool) {
	isOutage := h.feed.Outage() != nil
	h.announce(func() {
		wasWell = h.fault == nil
		if wasWell {
			h.faultSince = h.now()
		}
		h.fault = fault
		h.isRefilling = h.isRefilling || isRebuilding(fault)
		// Partition leaders move every day, and an outage is logged once for all tables.
		isRoutine := fault.IsSourceUnavailable() && (isOutage || h.since(h.faultSince) < routineWait)
		if !isRoutine && h.loggedCause != fault.Cause {
			h.logFaultLocked(fault)
		}
	})
	return wasWell
}

func (h *health) logFaultLocked(fault *feed.Fault) {
	h.loggedCause = fault.Cause
	h.log.Warn("table is "+string(fault.State()), "cause", fault.Cause, "error", fault.Message)
}

// clearFault is for a command that has repaired the table, which then starts again.
func (h *health) clearFault() {
	h.set(func() { h.fault, h.loggedCause, h.hasStarted = nil, "", false })
}

// recordProgress records the offsets that the writer has accepted. A fault is over only once the table
// moves or has nothing to read, so one that strikes again at the same record never seems to lift.
func (h *health) recordProgress(accepted []int64, index keyindex.Size, moved bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.index = index
	h.backlog.accepted = accepted
	h.backlog.dropReached()
	isCaughtUp := h.backlog.lag() == 0
	if isCaughtUp {
		h.isRefilling = false
		h.hasCaughtUp.Send()
	}
	if moved {
		h.advancedAt = h.now()
	}
	isWell := moved || isCaughtUp
	if isWell || !h.hasStarted {
		h.hasStarted = true
		h.movedAt = h.now()
	}
	if isWell {
		if h.loggedCause != "" {
			h.log.Info("table goes on")
		}
		h.fault, h.loggedCause = nil, ""
	}
}

// recordRestore notes that the table has just come from the lake.
func (h *health) recordRestore() { h.set(func() { h.isRefilling = true }) }

// isBeingRefilled reports whether the table has yet to build its key index, or to
// catch up after a restore or a rebuild from stored rows.
func (h *health) isBeingRefilled() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.isRefilling || h.isIndexing()
}

// recordGivingWay notes that the feed stands still only so that another table goes first, which is no fault.
func (h *health) recordGivingWay() { h.set(func() { h.movedAt = h.now() }) }

// lastAdvance returns when the table's offsets last moved, or its task last changed. It is zero if neither has.
func (h *health) lastAdvance() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lookAtTaskLocked()
	return h.advancedAt
}

func (h *health) lookAtTaskLocked() {
	if task := h.task.Load(); task != nil && *task != h.lastTask {
		h.lastTask, h.advancedAt = *task, h.now()
	}
}

// recordCheck records where the source ended when it was compared with the last commit.
func (h *health) recordCheck(end feed.End) {
	h.set(func() {
		h.backlog.accepted = feed.Offsets(h.head().Progress)
		h.backlog.recordEnds(end.AskedAt, end.Offsets)
	})
}

// recordEnd records where the table's source ended. It needs nothing of the feed's goroutine, which
// may be stuck, and so it is also what logs that.
func (h *health) recordEnd(end feed.End) {
	isOutage := h.feed.Outage() != nil
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.backlog.accepted == nil {
		h.backlog.accepted = feed.Offsets(h.head().Progress)
	}
	h.backlog.recordEnds(end.AskedAt, end.Offsets)
	if h.fault != nil || h.backlog.lag() > 0 {
		h.hasWork.Send()
	}
	if h.fault != nil {
		return
	}
	if h.validated != nil {
		h.backlog.dropReached()
	}
	if h.loggedCause == "" && !isOutage {
		if blocked := h.blockedFaultLocked(h.stalenessLocked(isOutage)); blocked != nil {
			h.logFaultLocked(blocked)
		}
	}
}

func (h *health) recordEndOffset(partition int, offset int64) {
	h.set(func() { h.backlog.recordFetchedEnd(partition, offset) })
}

// recordEmpty notes that the table has no rows, and has fetched none.
func (h *health) recordEmpty() { h.set(func() { h.emptyAt = h.now() }) }

func (h *health) setCaughtUpAt(at time.Time) { h.set(func() { h.backlog.caughtUpAt = at }) }

// resetBacklog forgets how far behind the table was.
func (h *health) resetBacklog() { h.set(func() { h.backlog = backlog{caughtUpAt: h.now()} }) }

func (h *health) backlogInTime() feed.Backlog {
	h.mu.Lock()
	defer h.mu.Unlock()
	return feed.Backlog{
		CaughtUpAt: h.backlog.caughtUpAt, EmptyAt: h.emptyAt, OldestUnread: h.backlog.oldestUnread(h.now()),
	}
}

// durableCaughtUpAt returns when a snapshot had all of its source. Unlike the
// backlog's time, it does not count the records that a crash would lose.
func (h *health) durableCaughtUpAt(head *table.Snapshot) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	if feed.Covers(head.Progress, h.backlog.accepted) {
		return h.backlog.caughtUpAt
	}
	return head.CaughtUpAt()
}

// isFarBehind reports whether the table is reading, and has more than so many offsets left to read.
func (h *health) isFarBehind(lag int64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.fault == nil && h.backlog.lag() > lag
}

// countAccepted returns how many of the offsets up to the ends the writer has accepted, and how many there are.
func (h *health) countAccepted(ends []int64) (accepted, total int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for partition, end := range ends {
		total += end
		if partition < len(h.backlog.accepted) {
			accepted += min(h.backlog.accepted[partition], end)
		}
	}
	return accepted, total
}

// stalenessLocked returns for how long the table has lacked records that its source has, or may have.
func (h *health) stalenessLocked(isOutage bool) time.Duration {
	sinceCaughtUp := h.since(h.backlog.caughtUpAt)
	if h.fault != nil || !h.hasStarted || isOutage {
		return sinceCaughtUp
	}
	behind := h.backlog.oldestUnread(h.now())
	if behind > 0 {
		behind = max(behind, sinceCaughtUp-h.settings.PollEvery) // the process may have been suspended
	}
	if !h.committingSince.IsZero() {
		behind = max(behind, h.since(h.committingSince))
	}
	return behind
}

// blockedFaultLocked returns the fault of a table whose feed has work to do, and
// neither moves nor fails. It returns nil for any other table.
func (h *health) blockedFaultLocked(staleness time.Duration) *feed.Fault {
	h.lookAtTaskLocked()
	still := min(staleness, h.since(h.movedAt), h.since(h.advancedAt))
	switch {
	case !h.hasStarted || still <= max(h.settings.MaxWait, shortestBlock):
		return nil
	case h.activity != "":
		return feed.Faultf(status.Blocked, "ingest waits while %s", h.activity)
	case !h.committingSince.IsZero():
		return feed.Faultf(status.Blocked, "a commit has been waiting for the disk for %s", still.Round(time.Second))
	default:
		return feed.Faultf(status.Blocked, "ingest has not moved for %s, though records are waiting. Something that "+
			"it needs is slow to answer: the disk, the lake, the registry or a broker", still.Round(time.Second))
	}
}

// describe sets a status's state, cause, lag and staleness. head is nil if there is no table yet.
func (h *health) describe(out *status.Table, head *table.Snapshot) (staleness time.Duration, index keyindex.Size) {
	outage := h.feed.Outage()
	h.mu.Lock()
	defer h.mu.Unlock()
	staleness = h.stalenessLocked(outage != nil)
	fault := cmp.Or(h.fault, outage, h.blockedFaultLocked(staleness))
	switch {
	case fault != nil:
		out.State, out.Cause, out.Message = fault.State(), fault.Cause, fault.Message
	case !h.hasStarted:
		out.State = status.Starting
	case head == nil || !head.Progress.CaughtUp:
		out.State = status.Backfilling
	default:
		out.State = status.Live
	}
	out.Lag = h.backlog.lag()
	if fault != nil && head != nil { // what it has accepted is not about to be committed
		out.Lag = max(out.Lag, h.backlog.lagOf(feed.Offsets(head.Progress)))
	}
	isBehind := out.Lag > 0 || !h.committingSince.IsZero()
	out.Stale = fault != nil || isBehind && staleness > h.settings.MaxWait
	out.StaleSeconds = staleness.Round(time.Millisecond).Seconds()
	return staleness, h.index
}

package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	// reportEvery is how often a patient read says how far its table has come.
	reportEvery = time.Second
	// patientLookAgain takes the place of lookAgain for patient reads, of which there may be many for hours.
	patientLookAgain = 250 * time.Millisecond
	// claimAfter is how long a read waits for a live table before that table goes first in ingest.
	claimAfter = time.Second
)

// readWait is one read's wait at the barrier. The read has max_wait from its arrival. With on_backfill: wait it
// becomes patient once it finds the table being filled, and then has max_wait from the table's last advance.
// It belongs to the read's goroutine.
type readWait struct {
	*handle
	health  *health
	barrier *barrier

	arrivedAt time.Time
	// hasSeenFilling keeps the read patient until the table has every record that the read needs.
	// The table itself counts as filled once it has those that its source had when the filling began.
	hasSeenFilling bool
	// wait is nil unless the read is patient. isRefused is set if it would be, but too many are.
	wait       *table.Wait
	isRefused  bool
	claim      claim
	reportedAt time.Time
	estimate   estimate
}

// catchUp returns a snapshot with every record that the source had when the read arrived, or why there is none.
func (w *readWait) catchUp(ctx context.Context) (*table.Snapshot, error) {
	w.barrier.pacer.readers.Add(1)
	defer w.end()
	t, err := w.findTarget(ctx)
	if err != nil {
		return nil, err
	}
	head, err := w.barrier.reach(ctx, t, w)
	return head, w.explain(err)
}

// awaitKeyIndex returns once the table's key index is not being built, or at once without on_backfill: wait.
func (w *readWait) awaitKeyIndex(ctx context.Context) error {
	w.barrier.pacer.readers.Add(1)
	defer w.end()
	w.hasSeenFilling = true
	for w.settings.WaitsForBackfill && w.isIndexing() {
		w.update(ctx, target{})
		if w.timeLeft() <= 0 || !clock.Wait(ctx, w.env.Clock, w.lookAgainIn(), nil) {
			why := w.explain(w.barrier.describeLag(target{}, nil, w.isPatient()))
			return fmt.Errorf("table %s is %w for lookups: %w", w.name, table.ErrNotReady, why)
		}
	}
	return nil
}

// explain adds to an error, which may be nil, why the read was not patient.
func (w *readWait) explain(err error) error {
	if err == nil || !w.isRefused {
		return err
	}
	return fmt.Errorf("%w. Too many reads are already waiting for tables to be filled: try again later", err)
}

// findTarget asks where the source ends. A patient read asks again, since an import goes on without the source.
func (w *readWait) findTarget(ctx context.Context) (target, error) {
	w.update(ctx, target{})
	for {
		if fault := w.health.currentCondition().fault; isRebuilding(fault) && !w.isPatient() {
			return target{}, fault
		}
		asking, cancel := w.env.Clock.WithTimeout(ctx, w.timeLeft(), nil)
		t, err := w.barrier.findTarget(asking)
		cancel()
		if err == nil {
			return t, nil
		}
		w.update(ctx, target{})
		isFinal := errors.Is(err, table.ErrNotOwner) || isPaused(w.health.currentCondition().fault)
		if isFinal || !w.isPatient() || !clock.Wait(ctx, w.env.Clock, w.lookAgainIn(), nil) || w.timeLeft() <= 0 {
			return t, err
		}
	}
}

func (w *readWait) isPatient() bool { return w.wait != nil }

// timeLeft returns how much longer the read waits, if the table does not advance.
func (w *readWait) timeLeft() time.Duration {
	if w.isPatient() {
		return w.settings.MaxWait - w.stillFor()
	}
	return w.settings.MaxWait - w.since(w.arrivedAt)
}

func (w *readWait) lookAgainIn() time.Duration {
	if w.isPatient() {
		return min(patientLookAgain, w.timeLeft())
	}
	return min(lookAgain, w.timeLeft())
}

// stillFor returns for how long the read has not seen the table advance.
func (w *readWait) stillFor() time.Duration {
	return min(w.since(w.arrivedAt), w.since(w.health.lastAdvance()))
}

// update looks at the table, and brings the read's patience, its claim and its reports up to date.
// The target is zero if the source has not said where it ends.
func (w *readWait) update(ctx context.Context, t target) {
	head := w.head()
	w.hasSeenFilling = w.hasSeenFilling || head != nil && w.isBeingFilled(head)
	isFilling := w.hasSeenFilling || head == nil
	if isFilling || w.since(w.arrivedAt) >= claimAfter {
		w.claim.renew(w.barrier.pacer, w.progressTo(t))
	} else {
		w.claim.end(w.barrier.pacer)
	}

	switch {
	case !isFilling || !w.settings.WaitsForBackfill:
		w.wait.End()
		w.wait, w.isRefused = nil, false
	case w.wait == nil:
		w.wait = table.BeginWait(ctx)
		w.isRefused = w.wait == nil
	}
	if w.isPatient() && min(w.since(w.arrivedAt), w.since(w.reportedAt)) >= reportEvery {
		w.reportedAt = w.now()
		w.wait.Report("waiting for table " + w.name + ": " + w.describeProgress(t))
	}
}

// isBeingFilled reports whether the table has nothing to serve, or is on its way from a restore or a rebuild.
func (w *readWait) isBeingFilled(head *table.Snapshot) bool {
	switch {
	case !head.Progress.CaughtUp || w.checkMask() != nil:
		return true
	case w.settings.FailsWhenStale:
		return w.task.Load() != nil || w.health.isBeingRefilled()
	default: // while anything holds the table up, a stale answer is what on_stale asks for
		return w.health.isBeingRefilled() && w.health.currentCondition().fault == nil && w.feed.Outage() == nil
	}
}

func (w *readWait) progressTo(t target) (p readProgress) {
	p.accepted, p.total = w.health.countAccepted(t.Offsets)
	if task := w.task.Load(); task != nil {
		p.task = *task
	}
	return p
}

func (w *readWait) describeProgress(t target) string {
	if task := w.task.Load(); task != nil {
		return task.String() + w.estimate.describe(string(task.Kind), task.TotalRows-task.DoneRows, w.now())
	}
	accepted, total := w.health.countAccepted(t.Offsets)
	if accepted == total {
		return "it is getting ready"
	}
	return describeOffsetsLeft(total-accepted) + w.estimate.describe("offsets", total-accepted, w.now())
}

func (w *readWait) end() {
	w.wait.End()
	w.claim.end(w.barrier.pacer)
	w.barrier.pacer.readers.Add(-1)
}

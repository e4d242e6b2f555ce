package runner

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

// state is what a runner is doing.
//
//	opening ──► correcting ──► checking ──► following
//	   ▲            ▲             ▲─────────────┘ the source has changed
//	   └────────────┴── retrying ◄── any of the four fails
//
// A command interrupts any of those five. After obeying it, the runner begins again with opening,
// or with correcting if the table is open. It ends in stopped after a handover, or when its set stops it.
//
// So every failure is handled in one way: commit what was accepted, say why the table has stopped,
// wait, and compare the table with its source again. A table is paused for exactly as long as that fails.
type state uint8

const (
	opening    state = iota // looking for the table on disk, and then in the lake
	correcting              // applying changed settings to the stored rows, if a user has asked for that
	checking                // comparing the table with its source, or creating it
	following               // the feed writes to the table
	retrying                // waiting after a fault
	obeying                 // running a command, with everything else at rest
	stopped
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = 2 * time.Second
	// foreignLakeRetry spares the lake's bill. It takes a restart to end that pause anyway.
	foreignLakeRetry = 5 * time.Minute
	// commitEvery is the age at which rows are committed although no reader has asked for them.
	commitEvery = 5 * time.Second
)

// Runner is one table's life on this gateway.
type Runner struct {
	*handle
	opener     *opener
	committer  *committer
	health     *health
	barrier    *barrier
	refresher  *refresher
	maintainer *maintainer
	roller     *roller // nil without a lake
	corrector  *corrector
	reads      reads
	reporter   reporter

	// group has everything that works on the table for a caller. The runner stops when its context ends.
	group    *tasks.Group
	commands chan command
	// retryNow cuts the wait after a fault short.
	retryNow tasks.Signal
	// done is closed once the runner has stopped, and its set has noted that.
	done chan struct{}
	// isReplaced is set before the runner stops for one with other settings, or because
	// its table has been dropped or renamed. Its requests then look for the table again.
	isReplaced atomic.Bool

	// The rest belongs to the state machine: to its goroutine, or to the job that it is waiting for.

	// background has the maintainer, the roller and the feed's healing. It is nil while they do not run.
	background *tasks.Group
	// isMonitored is set once the feed's monitor has been started. It runs until the runner stops.
	isMonitored bool
	// hasBegun is set once the table has waited for its turn to start.
	hasBegun bool
	// plan is the outcome of checking, for following.
	plan feed.Plan
	// command is the one to obey.
	command command
	// retryAfter is how long retrying waits.
	retryAfter time.Duration
	// isHandedOver is set if the runner has stopped for another node to go on.
	isHandedOver bool
}

// newRunner returns a runner that does nothing until run is called. It stops with the context.
// known is what the set knows of the table's files, or nil.
func newRunner(ctx context.Context, env *environment, name, source string, known *storedTable) *Runner {
	h := &handle{
		env: env, name: name, source: source,
		settings: env.Sources.Settings(name, source), log: env.Log.With("table", name),
	}
	r := &Runner{
		handle: h, group: tasks.NewGroup(ctx), commands: make(chan command), retryNow: tasks.NewSignal(),
		done: make(chan struct{}),
	}
	h.feed = env.Sources.NewFeed(source, feedTable{r})
	r.health = newHealth(h)
	r.opener = newOpener(h, r.health, known)
	r.barrier = newBarrier(h, r.health, r.group, r.retryNow)
	r.refresher = newRefresher(h, r.barrier, r.group, r.retryNow)
	r.maintainer = newMaintainer(h, r.health)
	r.committer = newCommitter(h, r.health, r.barrier, r.maintainer.committed)
	if env.Lake != nil {
		h.backup = env.NewLakeOwner(name, source)
		r.roller = newRoller(h, r.onFenced)
	}
	r.corrector = newCorrector(r)
	r.reads = reads{h, r.health, r.barrier, r.refresher}
	r.reporter = reporter{h, r.health, r.maintainer, r.roller}
	return r
}

// run is the state machine. It returns once the runner has stopped, and none of its parts
// uses the table any more. The caller then closes the table, or gives it to the next runner.
func (r *Runner) run() {
	next := r.firstState()
	for next != stopped {
		switch next {
		case opening:
			next = r.await(r.opener.openOrRestore, correcting, nil)
		case correcting:
			next = r.await(r.corrector.run, checking, nil)
		case checking:
			next = r.await(r.check, following, nil)
		case following:
			next = r.await(r.follow, checking, r.committer.requestCommit)
		case retrying:
			next = r.waitToRetry()
		case obeying:
			next = r.obey()
		}
	}
	r.shutDown()
}

// firstState is where the runner begins, and begins again.
func (r *Runner) firstState() state {
	switch {
	case r.group.Context().Err() != nil || r.isHandedOver:
		return stopped
	case r.table() == nil:
		return opening
	default:
		return correcting
	}
}

// await runs a state's job in a goroutine of its own, so that a command can interrupt it, and returns the
// next state. onTick, if it is not nil, is called meanwhile: commitEvery after the table gets something to
// read or to commit, and otherwise seldom, so that thousands of quiet tables cost little.
func (r *Runner) await(job func(context.Context) error, onSuccess state, onTick func()) state {
	r.startBackground()
	ctx, interrupt := context.WithCancel(r.group.Context())
	defer interrupt()
	done := make(chan error, 1)
	go func() { done <- feed.Recover(r.log, func() error { return job(ctx) }) }()
	isQuiet := false
	for {
		var tick <-chan time.Time
		var hasWork <-chan struct{}
		if isQuiet {
			tick = r.env.Clock.After(max(commitEvery, r.settings.Table.MaintainEvery()))
			hasWork = r.health.hasWork
		} else if onTick != nil {
			tick = r.env.Clock.After(commitEvery)
		}
		select {
		case <-tick:
			onTick()
			isQuiet = true
		case <-hasWork:
			isQuiet = false
		case r.command = <-r.commands:
			interrupt()
			_ = r.committer.finishJob(<-done) // the next check meets any fault again
			return obeying
		case err := <-done:
			return r.stateAfter(r.committer.finishJob(err), onSuccess)
		}
	}
}

// stateAfter returns the state that follows a job which has ended with the error.
func (r *Runner) stateAfter(err error, onSuccess state) state {
	switch {
	case r.group.Context().Err() != nil:
		return stopped
	case err == nil:
		return onSuccess
	case errors.Is(err, errNeedsRevalidation):
		return checking
	}
	fault := classify(err)
	wasWell := r.health.recordFault(fault)
	switch {
	case fault.Cause == status.OtherCluster && r.table() == nil:
		r.retryAfter = foreignLakeRetry
	case wasWell:
		r.retryAfter = firstRetry
	default:
		r.retryAfter = min(max(2*r.retryAfter, firstRetry), lastRetry)
	}
	return retrying
}

func (r *Runner) waitToRetry() state {
	r.startBackground()
	select {
	case r.command = <-r.commands:
		return obeying
	case <-r.env.Clock.After(r.retryAfter):
	case <-r.retryNow:
	case <-r.group.Context().Done():
	}
	return r.firstState()
}

// check is the job of checking. It succeeds if the table may go on from where it is.
func (r *Runner) check(ctx context.Context) error {
	if !r.hasBegun {
		r.hasBegun = true
		r.env.starts.wait(ctx, r.group, r.health.wakeFeed, r.health.hasCaughtUp)
	}
	r.health.beginCheck()
	// The last commit is compared even if another cannot be made, so that it is still served as fresh while it is.
	commitErr := r.committer.flush()
	if r.table() != nil && r.refresher.isRunning() {
		// Lookups need the writer's key index, also while the table is paused.
		if err := r.committer.open(ctx); err != nil {
			return err
		}
	}
	plan, err := r.compare(ctx)
	if err != nil {
		return err
	}
	if _, loss := plan.Resume(); loss != nil {
		r.health.invalidate()
		if commitErr != nil {
			return commitErr // the writer's progress is that of rows which it still holds, so it cannot take evidence
		}
		return r.pauseForLoss(ctx, loss)
	}
	if err := r.checkSettings(plan); err != nil {
		return err
	}
	r.plan = plan
	if !r.health.markValidated(plan.End()) {
		return errNeedsRevalidation
	}
	return commitErr
}

// compare has the feed compare the table with its source. It creates the table if there is none.
func (r *Runner) compare(ctx context.Context) (feed.Plan, error) {
	plan, err := r.feed.Check(ctx)
	if err != nil {
		return nil, err
	}
	if r.table() == nil {
		if err := r.opener.create(ctx, plan.Start()); err != nil {
			return nil, err
		}
	}
	r.health.recordCheck(plan.End())
	if r.roller != nil {
		r.roller.recordRetention(plan.Retention())
	}
	return plan, nil
}

// pauseForLoss returns the fault that a loss is, once the writer has any evidence of it. The evidence is
// committed as the job ends, before anyone is told of the fault, so a crash cannot undo a pause that was seen.
func (r *Runner) pauseForLoss(ctx context.Context, loss *feed.Loss) error {
	fault := feed.Faultf(loss.Cause, "%s. The table keeps its rows: %s", loss, feed.WaysOut(r.name, r.settings.Terms))
	if loss.Evidence == nil {
		return fault
	}
	if err := r.committer.open(ctx); err != nil {
		return err
	}
	r.committer.Writer().Progress = *loss.Evidence
	return fault
}

func (r *Runner) checkSettings(plan feed.Plan) error {
	err := plan.CheckSettings()
	if _, isFault := errors.AsType[*feed.Fault](err); isFault {
		return err
	}
	if r.settings.isView() { // it starts over by itself once its inputs have their new masks
		return err
	}
	if err = cmp.Or(r.checkMask(), err); err == nil {
		return nil
	}
	fromStored := ""
	if r.corrector.isPossible() {
		fromStored = "`frazil rebuild " + r.name + " --from stored`, or "
	}
	return feed.Faultf(status.Settings, "%v. Undo that change, or run %s`frazil rebuild %s` to read the %s again",
		err, fromStored, r.name, r.settings.Terms.Kind)
}

// follow is the job of following. It succeeds if the table should be checked again.
func (r *Runner) follow(ctx context.Context) error {
	if err := r.committer.open(ctx); err != nil {
		return err
	}
	if r.head().Totals[table.Live].Rows == 0 {
		r.health.recordEmpty()
	}
	err := r.plan.Run(ctx, r.committer)
	if request, ok := errors.AsType[*feed.StartOver](err); ok {
		r.stopBackground()
		return r.startOver(ctx, r.plan, request.Mask)
	}
	return err
}

// startBackground starts what runs beside every state but obeying, once there is a table. Expiry
// is what frees a full disk, so it must also run while the table is paused.
func (r *Runner) startBackground() {
	if r.background != nil || r.table() == nil {
		return
	}
	if !r.isMonitored { // this one runs beside obeying too, because the table falls behind during a long command
		r.isMonitored = r.group.Go(r.feed.Monitor)
	}
	r.background = tasks.NewGroup(r.group.Context())
	r.background.Go(r.maintainer.run)
	r.background.Go(r.feed.Heal)
	if r.roller != nil {
		r.background.Go(r.roller.run)
	}
}

func (r *Runner) stopBackground() {
	if r.background != nil {
		r.background.Stop()
		r.background = nil
	}
}

// onFenced is called when another gateway has taken the table in the lake. In a cluster the runner stops,
// and if the table is still assigned here, the next runner takes it back. A lone gateway goes on serving its own.
func (r *Runner) onFenced() {
	r.env.doubtName(r.name) // the other may have dropped or renamed it
	if r.env.isClustered() {
		r.stop()
	}
}

// stop makes the runner stop soon. It commits what it has accepted first.
func (r *Runner) stop() { r.group.Cancel() }

func (r *Runner) shutDown() {
	r.health.setLeaving(true)
	r.group.Stop()
	r.stopBackground()
	r.committer.close()
}

// feedTable implements feed.Table.
type feedTable struct{ runner *Runner }

func (t feedTable) Name() string           { return t.runner.name }
func (t feedTable) Reader() *table.Reader  { return t.runner.table().Reader }
func (t feedTable) Head() *table.Snapshot  { return t.runner.head() }
func (t feedTable) Backlog() feed.Backlog  { return t.runner.health.backlogInTime() }
func (t feedTable) RecordEnd(end feed.End) { t.runner.health.recordEnd(end) }
func (t feedTable) RequestRevalidation()   { t.runner.health.requestRevalidation() }

func (t feedTable) CatchUp(ctx context.Context) (*table.Snapshot, error) {
	return t.runner.barrier.catchUp(ctx)
}

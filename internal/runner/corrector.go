package runner

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// offloadRetry is how long a rewrite goes on without the lake, after that has failed to take its copies.
const offloadRetry = 10 * time.Second

// corrector applies changed settings to a table's stored rows, for `rebuild --from stored`. The request is stored with
// the table, so that any interruption only delays it. Apart from plan, it belongs to the state machine.
type corrector struct {
	*handle
	health    *health
	committer *committer
	roller    *roller // nil without a lake

	// planned is kept for the next attempt, since working it out reads every row. It is nil until then.
	planned *table.Correction
	report  status.Correction
	// waiting are the callers who have yet to hear the outcome.
	waiting []chan<- correctionOutcome
}

type correctionOutcome struct {
	report status.Correction
	err    error
}

func newCorrector(r *Runner) *corrector {
	return &corrector{handle: r.handle, health: r.health, committer: r.committer, roller: r.roller}
}

// isPossible reports whether today's settings can be applied to the stored rows.
func (c *corrector) isPossible() bool {
	if c.table() == nil {
		return false
	}
	_, err := c.feed.CheckCorrection(c.head())
	return err == nil
}

// request stores a request for the state correcting. The channel receives the outcome of its next attempt.
// It gives the request its id. One that has an id comes from the runner before a reload, and must still fit.
func (c *corrector) request(request *table.CorrectionRequest) (<-chan correctionOutcome, error) {
	id, err := c.feed.CheckCorrection(c.head())
	if err != nil {
		return nil, err
	}
	if request.ID != "" && request.ID != id {
		return nil, c.errSettingsChanged()
	}
	request.ID = id
	if earlier := c.table().CorrectionRequest(); earlier != nil && earlier.ID == id {
		request.Force = request.Force || earlier.Force
	}
	if err := c.table().RequestCorrection(*request); err != nil {
		return nil, err
	}
	outcome := make(chan correctionOutcome, 1)
	c.waiting = append(c.waiting, outcome)
	return outcome, nil
}

func (c *corrector) errSettingsChanged() error {
	return failure.Errorf(failure.Refused, "the settings of %s have changed since its rebuild was asked for", c.name)
}

func (c *corrector) answer(err error) {
	for _, outcome := range c.waiting {
		outcome <- correctionOutcome{c.report, err}
	}
	c.waiting = nil
}

// run is the job of correcting. It succeeds once the table has no request, whether that was carried out or refused.
func (c *corrector) run(ctx context.Context) error {
	if c.table() == nil || c.table().CorrectionRequest() == nil {
		c.planned = nil
		c.answer(failure.Errorf(failure.Refused, "the rebuild of %s was given up for another command", c.name))
		return nil
	}
	defer c.task.Store(nil)
	err := c.correct(ctx, *c.table().CorrectionRequest())
	isRefused := failure.KindOf(err) == failure.Refused
	switch {
	case err != nil && ctx.Err() != nil, errors.Is(err, table.ErrCorrectionOutdated):
		return err
	case err != nil && !isRefused:
		c.answer(failure.Errorf(failure.Unavailable, "the rebuild of %s has stopped, and goes on by itself once it can: %v",
			c.name, classify(err)))
		return err
	case isRefused:
		c.log.Warn("the rebuild from stored rows is given up", "error", err)
	}
	c.planned = nil
	if err := c.table().EndCorrection(); err != nil {
		c.answer(err)
		return err
	}
	c.health.clearFault()
	c.answer(cmp.Or(err, c.rollCorrected(ctx)))
	return nil
}

func (c *corrector) correct(ctx context.Context, request table.CorrectionRequest) error {
	c.report.Applied = false
	id, err := c.feed.CheckCorrection(c.head())
	if err != nil {
		return err
	}
	if id != request.ID {
		return c.errSettingsChanged()
	}
	if c.planned == nil || c.planned.ID != id {
		if c.planned, c.report, err = c.plan(ctx, c.show); err != nil || c.planned == nil {
			return err
		}
	}
	if len(c.report.Losses) > 0 && !request.Force {
		return failure.Errorf(failure.Refused, "in a rebuild of %s from its stored rows, %s. "+
			"Run `frazil rebuild %[1]s --from stored --force` to go ahead", c.name, strings.Join(c.report.Losses, ", and "))
	}
	if c.checkMask() == nil { // lookups in the old table need the writer's key index
		if err := c.committer.open(ctx); err != nil {
			return err
		}
	}
	return c.apply(ctx)
}

// plan works out the correction of the current snapshot. It is safe for concurrent use.
func (c *corrector) plan(ctx context.Context, show func(status.Task)) (*table.Correction, status.Correction, error) {
	lease := c.table().LeaseHead()
	defer lease.Release()
	return c.feed.PlanCorrection(ctx, lease, show)
}

// show tells the status how far the correction is. Its fault marks the old table stale for readers.
func (c *corrector) show(task status.Task) {
	if c.task.Swap(&task) == nil {
		c.health.invalidate()
		c.health.recordFault(feed.Faultf(status.Rebuild, "the table is being rebuilt from its stored rows"))
	}
}

func (c *corrector) apply(ctx context.Context) error {
	watchRewrites(c.handle, c.show)
	defer watchRewrites(c.handle, c.committer.showRewrite)
	before := c.head().Progress.Corrected.Commit
	err := c.table().Correct(ctx, c.planned, c.committer.close)
	if c.head().Progress.Corrected.Commit != before {
		c.planned, c.report.Applied = nil, true
		c.log.Info("rebuilt from stored rows", "rows", c.report.RowsAfter, "rejected", c.report.Rejected,
			"merged_away", c.report.MergedAway)
		if err != nil { // maintenance removes what is left of the earlier snapshots
			c.log.Warn("cannot remove the files from before the rebuild yet", "error", err)
		}
		return nil
	}
	if errors.Is(err, table.ErrCorrectionOutdated) {
		c.planned = nil
	}
	if _, hasNoRoom := errors.AsType[*table.NoRoomError](err); hasNoRoom {
		return failure.Errorf(failure.Refused, "there is no room to rebuild %s: %v. Its old files stay for history (%s). "+
			"Make room, or give the gateway a lake", c.name, err, c.settings.Table.History)
	}
	return err
}

// rollCorrected brings the lake up to the corrected table at once, since it may hold what a new mask hides.
func (c *corrector) rollCorrected(ctx context.Context) error {
	if c.roller == nil || !c.report.Applied {
		return nil
	}
	if err := c.roller.attempt(ctx, c.backup.Roll); err != nil {
		return failure.Errorf(failure.Unavailable, "table %s is rebuilt, but the lake has its old rows until "+
			"a roll succeeds, which is tried again: %v", c.name, err)
	}
	return nil
}

// watchRewrites has each rewrite of the table show its progress, and move its copies to the lake as they pile up.
// A lake that fails holds nothing up: the copies then stay on the disk.
func watchRewrites(h *handle, show func(status.Task)) {
	var failedAt time.Time
	showStep := func(step table.RewriteStep) {
		show(status.Task{Kind: status.Rewriting, DoneRows: step.DoneRows, TotalRows: step.TotalRows})
	}
	h.table().OnRewrittenRows(showStep)
	h.table().OnRewriteStep(func(ctx context.Context, step table.RewriteStep) {
		showStep(step)
		if h.backup == nil || h.since(failedAt) < offloadRetry {
			return
		}
		if err := h.backup.OffloadDraft(ctx, h.table()); err != nil && ctx.Err() == nil {
			failedAt = h.now()
			h.log.Warn("cannot move a rewrite's copies to the lake, so they take more disk than cache_size", "error", err)
		}
	})
}

package runner

import (
	"context"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// This file has the requests that correct a table from what it has stored.

// RebuildFromStored applies a table's changed settings to its stored rows, and returns when that is done. Unless it
// is forced, it refuses to lose rows or their values. If the context ends first, the rebuild goes on.
func (t Tables) RebuildFromStored(ctx context.Context, name string, force bool) (report status.Correction, err error) {
	request := &table.CorrectionRequest{Force: force}
	err = t.withRunner(ctx, name, func(r *Runner) (err error) {
		report, err = r.rebuildFromStored(ctx, request)
		return err
	})
	return report, err
}

func (r *Runner) rebuildFromStored(ctx context.Context, request *table.CorrectionRequest) (status.Correction, error) {
	var outcomes <-chan correctionOutcome
	err := r.send(ctx, func(ctx context.Context) (err error) {
		if err := r.openStored(ctx); err != nil {
			return err
		}
		if err := r.committer.flush(); err != nil {
			return err
		}
		outcomes, err = r.corrector.request(request)
		return err
	})
	if err != nil {
		return status.Correction{}, err
	}
	select {
	case outcome := <-outcomes:
		return outcome.report, outcome.err
	case <-r.group.Context().Done():
		return status.Correction{}, r.errNotOwner()
	case <-ctx.Done():
		return status.Correction{}, ctx.Err()
	}
}

// openStored is for a command that needs the table, and not its source.
func (r *Runner) openStored(ctx context.Context) error {
	if r.table() != nil {
		return nil
	}
	if err := r.opener.openOrRestore(ctx); err != nil {
		return failure.New(failure.Refused, err.Error())
	}
	if r.table() == nil {
		return failure.Errorf(failure.Refused, "table %s has stored nothing yet: see `frazil status %[1]s`", r.name)
	}
	return nil
}

// PreviewRebuildFromStored says what RebuildFromStored would do, and changes nothing.
func (t Tables) PreviewRebuildFromStored(ctx context.Context, name string) (report status.Correction, err error) {
	err = t.withRunner(ctx, name, func(r *Runner) error {
		if r.table() == nil {
			if err := r.send(ctx, r.openStored); err != nil {
				return err
			}
		}
		return r.do(ctx, func(ctx context.Context) (err error) {
			_, report, err = r.corrector.plan(ctx, func(status.Task) {})
			return err
		})
	})
	return report, err
}

// Retry decodes a table's rejects again under today's settings, and returns when that is done.
func (t Tables) Retry(ctx context.Context, name string) (report status.Retry, err error) {
	err = t.withRunner(ctx, name, func(r *Runner) error {
		return r.send(ctx, func(ctx context.Context) (err error) {
			report, err = r.retry(ctx)
			return err
		})
	})
	return report, err
}

func (r *Runner) retry(ctx context.Context) (status.Retry, error) {
	if err := r.openStored(ctx); err != nil {
		return status.Retry{}, err
	}
	switch head := r.head(); {
	case r.settings.MaskID != "" || head.Decoding.Mask != "":
		return status.Retry{}, failure.Errorf(failure.Refused, "table %s is masked, and so keeps nothing of a rejected "+
			"record to decode again. `frazil rebuild %[1]s` reads again what %s still has", r.name, r.settings.Terms.System)
	case r.table().CorrectionRequest() != nil || head.Progress.Import.IsUnderWay():
		return status.Retry{}, failure.Errorf(failure.Refused,
			"table %s is being rebuilt or imported: retry its rejects once that is done", r.name)
	}
	if err := r.committer.open(ctx); err != nil {
		return status.Retry{}, err
	}
	report, err := r.feed.Retry(ctx, r.committer)
	if err = r.committer.finishJob(err); err == nil {
		r.log.Info("retried the rejects", "accepted", report.Accepted, "rejected", report.Rejected)
	}
	return report, err
}

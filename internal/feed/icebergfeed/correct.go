package icebergfeed

import (
	"context"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// CheckCorrection implements feed.Corrector.
func (f *Feed) CheckCorrection(head *table.Snapshot) (id string, err error) {
	if err := f.checkImportIsStored(head); err != nil {
		return "", err
	}
	return f.Feed.CheckCorrection(head)
}

// PlanCorrection implements feed.Corrector.
func (f *Feed) PlanCorrection(
	ctx context.Context, at *table.Lease, show func(status.Task),
) (*table.Correction, status.Correction, error) {
	if err := f.checkImportIsStored(at.Snapshot); err != nil {
		return nil, status.Correction{}, err
	}
	return f.Feed.PlanCorrection(ctx, at, show)
}

// checkImportIsStored refuses a start_from other than the table's, whose rows it does not have.
func (f *Feed) checkImportIsStored(head *table.Snapshot) error {
	if from := f.settings.StartFrom; from == nil || from.String() == head.Progress.Import.From {
		return nil
	}
	return failure.Errorf(failure.Refused, "table %s cannot be rebuilt from its stored rows, because start_from is new "+
		"or has changed. Undo that, or run `frazil rebuild %[1]s` to import what it names", f.table.Name())
}

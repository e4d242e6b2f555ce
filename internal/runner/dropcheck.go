package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// dropCheck refuses a drop that could lose rows for good.
type dropCheck struct{ *handle }

// ofCopy refuses to drop rows of this gateway's copy that the source does not have, or may not have.
func (c dropCheck) ofCopy(ctx context.Context) error {
	head := c.head()
	if head == nil {
		stored, err := c.env.Store.Open(c.name, func(string) table.Options { return c.settings.Table })
		switch {
		case errors.Is(err, table.ErrNoTable):
			return nil // dropInLake looks at what the lake has
		case err != nil:
			return c.refuse("may lose rows for good, since the table cannot be read (%v)", err)
		}
		defer stored.Close()
		return c.ofUnopened(ctx, stored.Head().Header)
	}
	if !hasRows(head.Header) {
		return nil
	}
	system := c.settings.Terms.System
	plan, err := c.feed.Check(ctx)
	if fault, isFault := errors.AsType[*feed.Fault](err); isFault && fault.Cause == status.TopicDeleted {
		return c.refuse("would lose all of its rows for good, since %s no longer has %s %s",
			system, c.settings.Terms.Kind, c.source)
	}
	rows := ""
	if err == nil {
		rows, err = plan.RowsNotInSource(ctx)
	}
	switch {
	case err != nil:
		return c.refuseUncertain(err)
	case rows != "":
		return c.refuse("would lose for good %s that %s no longer has", rows, system)
	default:
		return c.ofOtherLosses(ctx, plan, head.Header)
	}
}

// ofOtherLosses is for a table whose source still has the last record of every live row.
func (c dropCheck) ofOtherLosses(ctx context.Context, plan feed.Plan, stored *table.Header) error {
	lost, err := plan.OtherLosses(ctx, stored)
	switch {
	case err != nil:
		return c.refuseUncertain(err)
	case lost != "":
		return c.refuse("would lose for good %s", lost)
	default:
		return nil
	}
}

// ofUnopened is ofCopy for a table that is only in the lake, or is an outdated copy. Its rows
// are not counted, which would take a restore. So only a source that has lost nothing is safe.
func (c dropCheck) ofUnopened(ctx context.Context, rolled *table.Header) error {
	if !hasRows(rolled) {
		return nil
	}
	errPartial := c.refuse("may lose rows for good, since %s does not have all that the table was made of",
		c.settings.Terms.System)
	read := rolled.Progress
	retention, err := c.feed.Retention(ctx, read)
	if err != nil {
		return c.refuseUncertain(err)
	}
	if retention.IsGone || read.FirstSeqAfterGaps() != 0 || read.Import != (table.Import{}) {
		return errPartial
	}
	plan, err := c.feed.Check(ctx)
	if err != nil {
		return c.refuseUncertain(err)
	}
	hasDropped := slices.ContainsFunc(feed.Offsets(plan.Start()), func(offset int64) bool { return offset > 0 })
	if hasDropped || !feed.Reaches(plan.End().Offsets, feed.Offsets(read)) {
		return errPartial
	}
	return c.ofOtherLosses(ctx, plan, rolled)
}

func hasRows(h *table.Header) bool {
	return slices.ContainsFunc(h.Totals[:], func(t table.Totals) bool { return t.Rows > t.Superseded })
}

func (c dropCheck) refuse(format string, args ...any) error {
	return failure.Errorf(failure.Refused, "dropping %s %s. Run `frazil drop %[1]s --force` to drop it anyway",
		c.name, fmt.Sprintf(format, args...))
}

func (c dropCheck) refuseUncertain(why error) error {
	return c.refuse("may lose rows for good, since %s cannot say whether it still has them (%v)",
		c.settings.Terms.System, why)
}

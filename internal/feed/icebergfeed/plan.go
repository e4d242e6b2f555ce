package icebergfeed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// plan implements feed.Plan for a table that has the setting start_from, or had it. It embeds the topic's plan.
type plan struct {
	feed.Plan
	feed *Feed
	// isNew is set if the table did not exist at the check. Otherwise stored is its import.
	isNew  bool
	stored table.Import
}

func (p *plan) Start() table.Progress {
	start := p.Plan.Start()
	if from := p.feed.settings.StartFrom; from != nil {
		// What the topic has lost matters only once it is known what the imported rows stand for.
		start.CaughtUp, start.DroppedOffsets, start.Gaps, start.GapSeq = false, 0, nil, 0
		start.Import = table.Import{From: from.String(), Stage: table.ImportPending}
		if p.stored.From == from.String() {
			p.keepForRebuild(&start.Import)
		}
	}
	return start
}

// keepForRebuild gives the next import of the same start_from what the stored one knows of its position.
func (p *plan) keepForRebuild(next *table.Import) {
	next.FirstOffsets, next.OffsetsOf = p.stored.FirstOffsets, p.stored.OffsetsOf
	// The position is where the stored snapshot ended, and the catalog's current one may have later records.
	options := &p.feed.settings.Decode
	isSureToBeKeyed := options.Mode == schema.Keyed || len(options.Key) > 0
	if !p.feed.settings.StartFrom.Position.IsZero() && (!isSureToBeKeyed || !options.MayReadTwice()) {
		next.SnapshotID, next.SchemaID = p.stored.SnapshotID, p.stored.SchemaID
	}
}

// startsOver reports whether the table has stored nothing yet that today's settings would have to keep to.
func (p *plan) startsOver() bool {
	isUntouched := p.stored.Stage == table.ImportCopying && p.stored.DoneRows == 0
	hasChanged := p.stored.From != p.feed.settings.StartFrom.String()
	return p.isNew || p.stored.Stage == table.ImportPending || isUntouched && hasChanged
}

func (p *plan) Resume() (table.Progress, *feed.Loss) {
	if p.startsOver() {
		return p.Start(), nil
	}
	progress, loss := p.Plan.Resume()
	if loss != nil && loss.Cause == status.Gap && p.awaitsFirstOffsets() {
		return progress, nil
	}
	return progress, loss
}

// awaitsFirstOffsets reports whether the table will read whatever its topic has once the rows are
// copied. Retention goes on meanwhile, and copier.finish finds out whether that has cost the table anything.
func (p *plan) awaitsFirstOffsets() bool {
	from := p.feed.settings.StartFrom
	return p.stored.Stage == table.ImportCopying && p.stored.From == from.String() && from.Position.IsZero()
}

func (p *plan) CheckSettings() error {
	switch from := p.feed.settings.StartFrom; {
	case p.startsOver(), from == nil && p.stored.Stage == table.ImportDone:
	case from == nil:
		return errors.New("start_from: it was removed before the import had ended")
	default:
		if err := schema.CheckSetting("start_from", from.String(), p.stored.From); err != nil {
			return err
		}
	}
	return p.Plan.CheckSettings()
}

func (p *plan) Run(ctx context.Context, sink feed.Sink) error {
	switch {
	case p.startsOver() && p.feed.settings.StartFrom == nil:
		sink.Writer().Progress = p.Start()
		return sink.Commit()
	case p.startsOver():
		return p.feed.backoff.try(p.feed.table, func() error { return p.feed.begin(ctx, sink, p.Start()) })
	case p.stored.Stage == table.ImportCopying:
		return p.feed.backoff.try(p.feed.table, func() error { return p.feed.copyRows(ctx, sink) })
	default:
		return p.Plan.Run(ctx, sink)
	}
}

// RowsNotInSource counts the imported rows as lost unless a rebuild would import them again.
func (p *plan) RowsNotInSource(ctx context.Context) (string, error) {
	if p.stored.IsUnderWay() {
		return "", nil // No reader has seen these rows, and none is from a record.
	}
	ofRecords, err := p.Plan.RowsNotInSource(ctx)
	if err != nil || p.stored.Stage != table.ImportDone {
		return ofRecords, err
	}
	imported := p.importedRowsAtRisk(ctx)
	switch oldest := p.Retention().Oldest; {
	case imported != "" && ofRecords != "":
		return imported + ", and " + ofRecords, nil
	case imported != "":
		return imported, nil
	case ofRecords == "" && hasPassed(oldest, p.stored.FirstOffsets):
		return "what it has from any records since its import", nil
	default:
		return ofRecords, nil
	}
}

// hasPassed reports whether a topic now starts after the offsets in any partition.
func hasPassed(starts []int64, offsets table.OffsetList) bool {
	own := offsets.Raise(make([]int64, len(starts)))
	return !slices.Equal(offsets.Raise(starts), own)
}

// importedRowsAtRisk describes the imported rows, if a rebuild could not read them again. Otherwise it returns "".
func (p *plan) importedRowsAtRisk(ctx context.Context) string {
	from := p.feed.settings.StartFrom
	switch {
	case p.stored.CopiedRows == 0:
		return ""
	case from.String() != p.stored.From:
		return fmt.Sprintf("the imported rows (start_from is no longer %s)", p.stored.From)
	}
	if _, err := p.feed.openSnapshot(ctx, p.Start().Import, func(_, _ int64) {}); err != nil {
		return fmt.Sprintf("the imported rows (%s cannot be read: %v)", from.Address, err)
	}
	return ""
}

package icebergfeed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/icebergfeed/source"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// plan implements feed.Plan for a table that has the setting start_from, or had it. It embeds the topic's plan.
type plan struct {
	feed.Plan
	feed *Feed
	// isNew is set if the table did not exist at the check. Otherwise stored is its import.
	isNew  bool
	stored table.Import
	// rereadsSafely is set if the table is known to take no harm from a record that its imported rows have too.
	rereadsSafely bool
}

func (p *plan) Start() table.Progress {
	start := p.Plan.Start()
	if from := p.feed.settings.StartFrom; from != nil {
		// What the topic has lost matters only once it is known what the imported rows stand for.
		start.CaughtUp, start.DroppedOffsets, start.Gaps, start.GapSeq = false, 0, nil, 0
		start.Import = table.Import{From: from.String(), Stage: table.ImportPending}
		if p.keepsVersion() {
			start.Import.SnapshotID, start.Import.SchemaID = p.stored.SnapshotID, p.stored.SchemaID
		}
	}
	return start
}

// keepsVersion reports whether a rebuild must import the same snapshot as before. The position is
// where that one ended, and the catalog's current snapshot may have later records.
func (p *plan) keepsVersion() bool {
	from := p.feed.settings.StartFrom
	return p.stored.From == from.String() && p.stored.SnapshotID != 0 && !from.Position.IsZero() && !p.rereadsSafely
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
	return p.Plan.Resume()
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
	other, err := source.Open(ctx, from.Address)
	if err == nil {
		_, err = other.Snapshot(ctx, versionToCopy(other, p.Start().Import))
	}
	if err != nil {
		return fmt.Sprintf("the imported rows (%s cannot be read: %v)", from.Address, err)
	}
	return ""
}

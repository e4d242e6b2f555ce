package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view"
)

// Drop removes a table from the disks, the lake and the catalog, whether or not it is served, and returns when that
// is done. Unless it is forced, it refuses if rows could be lost for good. The table stays dropped until
// Rebuild. Dropping it again finishes what an error has left undone, which also happens by itself.
func (t Tables) Drop(ctx context.Context, name string, force bool) (status.Table, error) {
	name = strings.ToLower(name)
	if err := t.endByDrop(ctx, name, force); err != nil {
		return status.Table{}, err
	}
	return t.finishDrop(ctx, name)
}

// finishDrop removes the files of a table that has been dropped, and tells the other nodes.
func (t Tables) finishDrop(ctx context.Context, name string) (status.Table, error) {
	diskErr := t.endings.tidyDisk(ctx)
	warnings := t.announce(ctx, name)
	_ = t.discovery.refreshForUser(ctx) // so that Dropped lists it from now on
	lakeErr := t.endings.clearLake(ctx, name)
	if e, isLeft := t.roster.entry(name); !isLeft || e.ending == nil {
		diskErr = nil // it was another table's
	}
	if err := errors.Join(diskErr, lakeErr); err != nil {
		return status.Table{}, failure.Errorf(failure.Unavailable, "table %s is dropped, but not all of it has been "+
			"removed yet: %v. That goes on by itself. To wait for it, run `frazil drop %[1]s` again", name, err)
	}
	dropped, _ := t.droppedStatus(name)
	dropped.Warnings = append(dropped.Warnings, warnings...)
	return dropped, nil
}

// endByDrop takes the atomic step of a drop, unless the table has been dropped already.
func (t Tables) endByDrop(ctx context.Context, name string, force bool) error {
	e, isKnown := t.roster.entry(name)
	if !isKnown {
		if err := t.discovery.lookEverywhere(ctx, name); err != nil {
			return err
		}
		e, isKnown = t.roster.entry(name)
	}
	if isKnown && !e.isServed && e.ending == nil {
		return t.dropUnserved(ctx, e, force)
	}
	err := t.awaitOpen(ctx, name, func(r *Runner) error {
		return r.send(ctx, func(ctx context.Context) error { return r.drop(ctx, t.endings, force) })
	})
	ending, hasEnded := t.roster.standingEnding(name)
	if errors.Is(err, table.ErrNoTable) && hasEnded && ending.IsDrop() {
		return nil
	}
	return err
}

// dropUnserved gives the table a runner that never runs, and so reads no record of its source.
func (t Tables) dropUnserved(ctx context.Context, e entry, force bool) error {
	release, err := t.roster.hold(e.name)
	if err != nil {
		return fmt.Errorf("table %s is %w", e.name, err)
	}
	defer release()
	r := newRunner(ctx, t.endings.env, e.name, e.source, e.stored)
	defer r.group.Stop()
	if opened := r.opener.openIfCurrent(ctx); opened != nil {
		defer opened.Close()
	}
	return r.drop(ctx, t.endings, force)
}

// drop is the command that ends the runner's table.
func (r *Runner) drop(ctx context.Context, keeper *endingKeeper, force bool) error {
	ending := lake.Ending{Topic: r.source, UUID: r.opener.uuid(), Millis: r.now().UnixMilli(), IsForced: force}
	if !force {
		if err := (dropCheck{r.handle}).ofCopy(ctx); err != nil {
			return err
		}
	}
	err := keeper.record(ctx, func() (map[string]lake.Endings, error) {
		if r.backup == nil {
			return map[string]lake.Endings{r.name: keeper.roster.allEndings()[r.name].With(ending)}, nil
		}
		endings, err := r.dropInLake(ctx, ending)
		if err != nil {
			keeper.doubt(r.name) // the write may have taken effect
			return nil, err
		}
		keeper.noteClearing(r.name, true, nil)
		return map[string]lake.Endings{r.name: endings}, nil
	})
	if err != nil {
		return err
	}
	r.log.Warn("table is dropped", r.settings.Terms.Kind, r.source, "forced", force)
	return nil
}

func (r *Runner) dropInLake(ctx context.Context, ending lake.Ending) (endings lake.Endings, err error) {
	if t := r.table(); t != nil {
		endings, err = r.backup.Drop(ctx, t, ending)
	} else {
		endings, err = r.backup.DropUnopened(ctx, ending, func(ctx context.Context, rolled *table.Header) error {
			if err := r.opener.checkEntitled(ctx, rolled.Progress); err != nil || ending.IsForced {
				return err
			}
			return dropCheck{r.handle}.ofUnopened(ctx, rolled)
		})
	}
	fault, isFault := errors.AsType[*feed.Fault](err)
	switch {
	case err == nil || errors.Is(err, failure.Refused):
		return endings, err
	case errors.Is(err, lake.ErrTaken) || errors.Is(err, lake.ErrEnded) || isFault && isPaused(fault):
		return nil, failure.Errorf(failure.Refused, "table %s is not dropped, because %v", r.name, err)
	default:
		return nil, failure.Errorf(failure.Unavailable, "the drop of table %s cannot be confirmed in the lake: %v. "+
			"Run it again", r.name, err)
	}
}

// revive gives a dropped table's source a new table of that name. It reports false if the name has no such table.
func (t Tables) revive(ctx context.Context, name string) (wasDropped bool, err error) {
	env := t.endings.env
	ending, wasDropped := t.roster.standingDrop(name)
	if e, isKnown := t.roster.entry(name); !wasDropped || isKnown && e.ending == nil {
		return false, nil
	}
	refuse := func(format string, args ...any) (bool, error) {
		return true, failure.Errorf(failure.Refused, "table %s was dropped, and cannot come back: %s",
			name, fmt.Sprintf(format, args...))
	}
	if _, isView := view.NameOf(ending.Topic); isView {
		return refuse("it was a view. Define it again, in the config file or with CREATE MATERIALIZED VIEW")
	}
	terms := env.Sources.Settings(name, ending.Topic).Terms
	if !env.Sources.Serves(ending.Topic) {
		return refuse("the setting topics leaves out %s %s", terms.Kind, ending.Topic)
	}
	sources, err := env.Sources.List(ctx)
	switch {
	case err != nil:
		return refuse("%v", err)
	case !slices.Contains(sources, ending.Topic):
		return refuse("%s has no %s %s", terms.System, terms.Kind, ending.Topic)
	}
	if err := t.undoDrop(ctx, name, ending.Topic); err != nil {
		return refuse("%v", err)
	}
	return true, t.awaitOpen(ctx, name, func(*Runner) error { return nil })
}

// undoDrop lets a source have a table again under the name that its last one was dropped under.
func (t Tables) undoDrop(ctx context.Context, name, source string) error {
	env := t.endings.env
	_ = t.endings.tidyDisk(ctx) // the check below fails if that was needed
	if t.roster.hasSource(source) {
		return fmt.Errorf("%s %s still has a table in the data directory",
			env.Sources.Settings(name, source).Terms.Kind, source)
	}
	if err := t.endings.clearLake(ctx, name); err != nil {
		return fmt.Errorf("its files must first be removed from the lake: %w", err)
	}
	err := t.endings.record(ctx, func() (_ map[string]lake.Endings, err error) {
		var endings lake.Endings
		if env.Lake != nil {
			if endings, err = env.Lake.Revive(ctx, name, source); err != nil {
				t.endings.doubt(name) // the write may have taken effect
				return nil, err
			}
		}
		if len(endings) == 0 {
			endings = t.roster.allEndings()[name].Undo(source)
		}
		return map[string]lake.Endings{name: endings}, nil
	})
	if err != nil {
		return err
	}
	env.Log.Info("a dropped table comes back", "table", name)
	t.announce(ctx, name)
	return nil
}

// droppedStatus describes the table that was dropped under a name, and reports whether there is one.
func (t Tables) droppedStatus(name string) (status.Table, bool) {
	ending, isDropped := t.roster.standingDrop(name)
	dropped := status.Table{
		Name: name, Topic: ending.Topic, State: status.Paused, Cause: status.Dropped,
		Message: fmt.Sprintf("the table was dropped at %s. To make it again from %s, run `frazil rebuild %s`",
			time.UnixMilli(ending.Millis).UTC().Format(time.RFC3339), ending.Topic, name),
	}
	if _, isView := view.NameOf(ending.Topic); isView {
		dropped.Message = "the view was dropped at " + time.UnixMilli(ending.Millis).UTC().Format(time.RFC3339)
	}
	if err := t.endings.unclearedNames()[name]; err != nil {
		dropped.Warnings = []string{"not all of it has been removed from the lake and the catalog yet: " + err.Error()}
	}
	return dropped, isDropped
}

// Dropped describes each dropped table whose name is free, and whose source would otherwise be served or
// whose removal is failing. It sends no request. They are not among Statuses, and so raise no alert.
func (t Tables) Dropped() (dropped []status.Table) {
	for _, name := range slices.Sorted(maps.Keys(t.roster.allEndings())) {
		described, isDropped := t.droppedStatus(name)
		isOfInterest := t.discovery.isLeftOut(described.Topic) || len(described.Warnings) > 0
		if isDropped && isOfInterest && t.SourceOf(name) == "" {
			dropped = append(dropped, described)
		}
	}
	return dropped
}

// HasEnded reports whether the table with the UUID was dropped, or has left the name.
func (t Tables) HasEnded(name, uuid string) bool {
	_, hasEnded := t.roster.allEndings()[name].OfCopy("", uuid)
	return hasEnded
}

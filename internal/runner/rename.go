package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/table"
)

// openPoll is how often a command looks whether the table that it has named has been opened.
const openPoll = 20 * time.Millisecond

// Peers are the other nodes of a cluster, as a drop or a rename needs them.
type Peers interface {
	// AnnounceEndings has every other node call Set.LearnEndings. Its error names those that did not.
	AnnounceEndings(ctx context.Context, names []string) error
	// FinishRename calls Tables.FinishRename on the node that has the table, which may be this one.
	FinishRename(ctx context.Context, name string) (status.Table, error)
}

// announce tells the other nodes, if there are any, and returns a warning if some could not be told.
func (t Tables) announce(ctx context.Context, names ...string) (warnings []string) {
	if peers := t.endings.env.peers.Load(); peers != nil {
		if err := (*peers).AnnounceEndings(ctx, names); err != nil {
			return []string{"not every node has followed yet, and those will once they reach the lake: " + err.Error()}
		}
	}
	return nil
}

// Rename gives a table another name, and returns once its files in the lake have moved. The table keeps its rows,
// its offsets and its UUID. Renaming it again in the same way waits for what an error has left undone.
func (t Tables) Rename(ctx context.Context, oldName, newName string) (renamed status.Table, err error) {
	oldName, newName = strings.ToLower(oldName), strings.ToLower(strings.TrimSpace(newName))
	if !table.IsValidName(newName) {
		return renamed, failure.Errorf(failure.Invalid, "the new name %.249q must be 1 to %d of a-z, 0-9 and _, "+
			"with no namespace before it", newName, table.MaxNameLength)
	}
	if err := t.endByRename(ctx, oldName, newName); err != nil {
		return renamed, err
	}
	diskErr := t.endings.tidyDisk(ctx)
	warnings := t.announce(ctx, oldName, newName)
	peers := t.endings.env.peers.Load()
	switch e, isLeft := t.roster.entry(oldName); {
	case diskErr != nil && isLeft && e.ending != nil:
		err = diskErr
	case peers != nil:
		renamed, err = (*peers).FinishRename(ctx, newName)
	default:
		renamed, err = t.FinishRename(ctx, newName)
	}
	if err != nil {
		return renamed, failure.Errorf(failure.Unavailable, "table %s is now called %s, but not all of its files have "+
			"moved yet: %v. That goes on by itself. To wait for it, run `frazil rename %[1]s %[2]s` again",
			oldName, newName, err)
	}
	renamed.Warnings = append(renamed.Warnings, warnings...)
	return renamed, nil
}

// endByRename takes the atomic step of a rename, unless that has been taken already.
func (t Tables) endByRename(ctx context.Context, oldName, newName string) error {
	if e, isKnown := t.roster.entry(oldName); isKnown && !e.isServed && e.ending == nil {
		return failure.Errorf(failure.Refused, "table %s cannot be renamed while the setting topics leaves out %s",
			oldName, e.source)
	}
	err := t.awaitOpen(ctx, oldName, func(r *Runner) error {
		if err := r.checkNewName(newName); err != nil {
			return err
		}
		release, err := t.roster.promise(newName)
		if err != nil {
			return err
		}
		defer release()
		if r.roller != nil { // the first roll does most of the work while the table is still fed
			if err := r.do(ctx, func(ctx context.Context) error { return r.rollForRename(ctx, r.backup.Roll) }); err != nil {
				return err
			}
		}
		return r.send(ctx, func(ctx context.Context) error { return r.rename(ctx, t.endings, newName) })
	})
	ending, _ := t.roster.standingEnding(oldName)
	_, hasEndedAgain := t.roster.allEndings()[newName].Of(ending.Topic)
	if errors.Is(err, table.ErrNoTable) && ending.RenamedTo == newName && !hasEndedAgain {
		return nil
	}
	return err
}

// checkNewName refuses a name that the config file is against, or under which the table would have other settings.
func (r *Runner) checkNewName(newName string) error {
	named, kind := r.env.Sources.Settings(newName, r.source), r.settings.Terms.Kind
	switch {
	case newName == r.name:
		return failure.Errorf(failure.Refused, "table %s has that name already", r.name)
	case r.table() == nil:
		return failure.Errorf(failure.Refused, "table %s cannot be renamed until it has been opened: "+
			"see `frazil status %[1]s`", r.name)
	case r.table().CorrectionRequest() != nil: // which would be lost if the new name were another node's
		return failure.Errorf(failure.Refused, "table %s is being rebuilt from its stored rows: "+
			"rename it once that is done", r.name)
	case named.hasOwnName(r.source) && named.Name != newName:
		return failure.Errorf(failure.Refused, "the config file has name: %s for %s %s. "+
			"Change that to name: %s or remove it, run `frazil reload`, and then rename the table",
			named.Name, kind, r.source, newName)
	case named.Revision != r.settings.Revision:
		return failure.Errorf(failure.Refused, "table %s would have other settings as %s, because an entry under tables "+
			"matches only one of the two names. Put this table's settings under its %s's name, as in tables: {%q: {...}}, "+
			"let no other entry tell the two names apart, run `frazil reload`, and then rename the table",
			r.name, newName, kind, r.source)
	default:
		return nil
	}
}

func (r *Runner) rollForRename(ctx context.Context, roll lakeStep) error {
	if err := r.roller.attempt(ctx, roll); err != nil {
		return failure.Errorf(failure.Refused, "table %s must be rolled to the lake before it is renamed, and cannot: %v",
			r.name, err)
	}
	return nil
}

// rename is the command that ends the table under the runner's name.
func (r *Runner) rename(ctx context.Context, keeper *endingKeeper, newName string) error {
	ending := lake.Ending{Topic: r.source, UUID: r.table().UUID(), Millis: r.now().UnixMilli(), RenamedTo: newName}
	var err error
	if r.backup != nil {
		err = r.renameInLake(ctx, keeper, ending)
	} else {
		err = keeper.record(ctx, func() (map[string]lake.Endings, error) {
			before := keeper.roster.allEndings()
			changed := map[string]lake.Endings{r.name: before[r.name].With(ending)}
			if len(before[newName]) > 0 {
				changed[newName] = before[newName].Undo(r.source)
			}
			return changed, nil
		})
	}
	if err == nil {
		r.log.Info("table is renamed", "to", newName)
	}
	return err
}

func (r *Runner) renameInLake(ctx context.Context, keeper *endingKeeper, ending lake.Ending) error {
	if err := r.rollForRename(ctx, r.backup.RollLast); err != nil {
		return err
	}
	err := r.backup.Rename(ctx, r.table(), ending)
	if err == nil {
		err = keeper.readLake(ctx, r.name)
	}
	if _, hasEnded := keeper.roster.allEndings()[r.name].Of(r.source); err == nil && !hasEnded {
		err = fmt.Errorf("%w: another table has just been given it", lake.ErrNameTaken)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, lake.ErrNameTaken) || errors.Is(err, lake.ErrTaken):
		return failure.Errorf(failure.Refused, "table %s cannot be renamed to %s: %v", r.name, ending.RenamedTo, err)
	default:
		keeper.doubt(r.name) // the write may have taken effect
		return failure.Errorf(failure.Unavailable, "the rename of table %s cannot be confirmed in the lake: %v. "+
			"Run it again", r.name, err)
	}
}

// FinishRename waits until a table that has just been given its name is open, and
// until its files in the lake have moved to that name. It then describes the table.
func (t Tables) FinishRename(ctx context.Context, name string) (renamed status.Table, err error) {
	err = t.awaitOpen(ctx, name, func(r *Runner) error {
		if r.table() == nil {
			return errors.New(r.reporter.status().Message)
		}
		if r.roller != nil {
			if err := r.do(ctx, func(ctx context.Context) error { return r.roller.attempt(ctx, r.backup.Roll) }); err != nil {
				return err
			}
		}
		renamed = r.reporter.status()
		return nil
	})
	return renamed, err
}

// awaitOpen is withRunner, but first waits until the runner has its table, or can say why not.
func (t Tables) awaitOpen(ctx context.Context, name string, do func(*Runner) error) error {
	return t.withRunner(ctx, name, func(r *Runner) error {
		for !r.canAnswer() {
			if r.group.Context().Err() != nil {
				return r.errNotOwner()
			}
			r.health.wakeFeed.Send() // it may be waiting for its turn to start
			if !clock.Wait(ctx, r.env.Clock, openPoll, nil) {
				return ctx.Err()
			}
		}
		return do(r)
	})
}

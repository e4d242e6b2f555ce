package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	// endingsFile in the data directory has the endings by name. With a lake it is a copy of what the lake says.
	endingsFile = "endings.json"
	// settleEvery is how often unfinished work is tried again, and how often a node looks at the lake's stamp.
	settleEvery = 10 * time.Second
	// rereadEvery is how often a node reads all of the lake's endings, whatever the stamp says.
	rereadEvery = 10 * time.Minute
	readsAtOnce = 16
)

// endingKeeper makes this gateway follow the record of which tables were dropped or renamed.
//
// A drop or a rename is one atomic write: of a state in the lake, or without a lake of endingsFile. All the rest
// follows from that record, and can be repeated. So a command, a start after a crash, and a node that
// hears of it later all do the same: they tell the roster, and then remove or rename the table's directory.
type endingKeeper struct {
	env    *environment
	roster *roster
	wake   tasks.Signal

	// turn is held from reading or writing a record until the roster has it, and while directories change.
	turn tasks.Turns
	// isUnsaved is set while endingsFile lacks something that the lake has said. turn guards it.
	isUnsaved bool

	mu sync.Mutex
	// doubted has the names to ask the lake about.
	doubted map[string]bool
	// uncleared has the names of the dropped tables that still have files in the lake, with the last error, if any.
	uncleared map[string]error
}

func newEndingKeeper(env *environment, ro *roster) *endingKeeper {
	return &endingKeeper{
		env: env, roster: ro, wake: tasks.NewSignal(), turn: tasks.NewTurns(1),
		doubted: map[string]bool{}, uncleared: map[string]error{},
	}
}

// readEndingsFile fails if the file is damaged, since dropped tables would come back without it.
func readEndingsFile(store *table.Store) (map[string]lake.Endings, error) {
	byName := map[string]lake.Endings{}
	text, err := store.ReadFile(endingsFile)
	if err == nil {
		err = json.Unmarshal(text, &byName)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read %s in the data directory: %w. It says which tables were dropped or renamed: "+
			"restore it from a backup, or remove it if the lake has that record too", endingsFile, err)
	}
	return byName, nil
}

func (k *endingKeeper) withTurn(ctx context.Context, do func() error) error {
	if !k.turn.Take(ctx) {
		return ctx.Err()
	}
	defer k.turn.Release()
	return do()
}

// record calls change, which returns some names' new endings, and puts those into force.
func (k *endingKeeper) record(ctx context.Context, change func() (map[string]lake.Endings, error)) error {
	return k.withTurn(ctx, func() error {
		changed, err := change()
		if err != nil {
			return err
		}
		before := k.roster.allEndings()
		after := make(map[string]lake.Endings, len(before)+len(changed))
		maps.Copy(after, before)
		maps.Copy(after, changed)
		if !maps.EqualFunc(before, after, slices.Equal) {
			err = k.save(after)
			if err != nil && k.env.Lake == nil {
				k.isUnsaved = true // the file may have been replaced all the same
				return err
			}
			k.isUnsaved = err != nil
		}
		k.roster.setEndings(after)
		k.wake.Send()
		return nil
	})
}

func (k *endingKeeper) save(byName map[string]lake.Endings) error {
	text, err := json.Marshal(byName)
	if err != nil {
		return err
	}
	return k.env.Store.WriteFile(endingsFile, text)
}

// readLake puts into force what the lake says of the names.
func (k *endingKeeper) readLake(ctx context.Context, names ...string) error {
	return k.record(ctx, func() (map[string]lake.Endings, error) {
		found := map[string]lake.Endings{}
		asked, isFollowed := map[string]bool{}, map[string]bool{}
		for len(names) > 0 {
			pasts, err := k.fetchPasts(ctx, names)
			if err != nil {
				return nil, err
			}
			for _, name := range names {
				asked[name] = true
			}
			// A rename changes the endings of the new name too. If it was
			// under way, that may have happened after the new name was read.
			next := map[string]bool{}
			for i, past := range pasts {
				k.noteClearing(names[i], past.NeedsClearing, nil)
				if len(past.Endings) > 0 {
					found[names[i]] = past.Endings
				}
				for _, e := range past.Endings {
					if !e.IsDrop() && !e.IsUndone && !asked[e.RenamedTo] {
						next[e.RenamedTo] = true
					}
				}
				if past.MovingTo != "" && !isFollowed[names[i]] {
					next[past.MovingTo], isFollowed[names[i]] = true, true
				}
			}
			names = slices.Sorted(maps.Keys(next))
		}
		return found, nil
	})
}

func (k *endingKeeper) fetchPasts(ctx context.Context, names []string) ([]lake.Past, error) {
	pasts := make([]lake.Past, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i, name := range names {
		group.Go(func() (err error) {
			pasts[i], err = k.env.Lake.Past(ctx, name)
			return err
		})
	}
	return pasts, group.Wait()
}

// readWholeLake puts all of the lake's endings into force.
func (k *endingKeeper) readWholeLake(ctx context.Context) error {
	names, err := k.env.Lake.NamesWithEndings(ctx)
	if err != nil || len(names) == 0 {
		return err
	}
	return k.readLake(ctx, names...)
}

// doubt has the lake asked about a name soon, and again until it answers.
func (k *endingKeeper) doubt(name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.doubted[name] = true
	k.wake.Send()
}

func (k *endingKeeper) readDoubted(ctx context.Context) {
	k.mu.Lock()
	names := slices.Sorted(maps.Keys(k.doubted))
	clear(k.doubted)
	k.mu.Unlock()
	if len(names) == 0 || k.readLake(ctx, names...) == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, name := range names {
		k.doubted[name] = true
	}
}

// tidyDisk removes or renames the directory of each table that has ended, once its runner has stopped.
func (k *endingKeeper) tidyDisk(ctx context.Context) error {
	// A runner may be in a command that waits for the turn, so it is not waited for with the turn held.
	for _, e := range k.roster.entries() {
		if e.ending == nil || e.runner == nil {
			continue
		}
		select {
		case <-e.runner.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return k.withTurn(ctx, func() (err error) {
		// A new name may be free only once another table has left it, and a table may have been renamed
		// several times. Endings that were read at different times could form a circle, hence the limit.
		const maxRounds = 16
		isProgress := true
		for round := 0; isProgress && round < maxRounds; round++ {
			isProgress, err = k.tidyOnce()
		}
		if k.isUnsaved {
			k.isUnsaved = k.save(k.roster.allEndings()) != nil // the lake has it, or the command has failed
		}
		return err
	})
}

func (k *endingKeeper) tidyOnce() (isProgress bool, err error) {
	for _, e := range k.roster.entries() {
		if e.ending == nil || e.runner != nil || e.isHeld {
			continue
		}
		if tidyErr := k.tidy(e); tidyErr != nil {
			err = errors.Join(err, tidyErr)
		} else {
			isProgress = true
		}
	}
	return isProgress, err
}

func (k *endingKeeper) tidy(e entry) error {
	store, newName := k.env.Store, e.ending.RenamedTo
	target, isTaken := k.roster.entry(newName)
	switch {
	case e.ending.IsDrop(), isTaken && target.source == e.source && target.ending == nil:
		if err := store.Remove(e.name); err != nil {
			return err
		}
		if e.ending.IsForced { // the copies that were set aside may have rows that nothing else has
			if err := store.RemoveSetAside(e.name); err != nil {
				return err
			}
		}
		k.roster.remove(e.name)
	case isTaken:
		return fmt.Errorf("table %s is now called %s, and this gateway has another table of that name", e.name, newName)
	default:
		if err := store.Rename(e.name, newName); err != nil {
			return err
		}
		k.roster.rename(e.name, newName)
	}
	return nil
}

// clearLake removes a dropped table's files from the lake, if it has any there.
func (k *endingKeeper) clearLake(ctx context.Context, name string) error {
	ending, isDropped := k.roster.allEndings()[name].Last(lake.Ending.IsDrop)
	if k.env.Lake == nil || !isDropped {
		return nil
	}
	err := k.env.NewLakeOwner(name, ending.Topic).Clear(ctx)
	k.noteClearing(name, err != nil, err)
	return err
}

func (k *endingKeeper) noteClearing(name string, isNeeded bool, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, isNoted := k.uncleared[name]
	switch {
	case !isNeeded:
		delete(k.uncleared, name)
	case err != nil || !isNoted:
		k.uncleared[name] = err
	}
}

// unclearedNames returns a copy of uncleared.
func (k *endingKeeper) unclearedNames() map[string]error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return maps.Clone(k.uncleared)
}

// run finishes what a crash or an error has left undone on the disk, until the context ends.
func (k *endingKeeper) run(ctx context.Context) {
	wasWell := true
	for {
		k.readDoubted(ctx)
		err := k.tidyDisk(ctx)
		if err != nil && wasWell && ctx.Err() == nil {
			k.env.Log.Warn("cannot finish a drop or a rename, and will try again", "error", err)
		}
		wasWell = err == nil
		if !clock.Wait(ctx, k.env.Clock, settleEvery, k.wake) {
			return
		}
	}
}

// clearAssigned goes on with the removal from the lake of each dropped table whose name is this gateway's.
func (k *endingKeeper) clearAssigned(ctx context.Context) {
	uncleared := k.unclearedNames()
	for _, name := range slices.Sorted(maps.Keys(uncleared)) {
		if !k.roster.isAssigned(name) {
			continue
		}
		if err := k.clearLake(ctx, name); err != nil && uncleared[name] == nil && ctx.Err() == nil {
			k.env.Log.Warn("cannot remove a dropped table from the lake, and will try again", "table", name, "error", err)
		}
	}
}

// followLake learns what other nodes have dropped or renamed, should their call to this one have failed.
func (k *endingKeeper) followLake(ctx context.Context) {
	lastStamp, readAt := "", k.env.Clock.Now()
	for clock.Wait(ctx, k.env.Clock, settleEvery, nil) {
		stamp, err := k.env.Lake.EndingsStamp(ctx)
		now := k.env.Clock.Now()
		isDue := stamp != lastStamp || now.Sub(readAt) > rereadEvery
		if err == nil && isDue && k.readWholeLake(ctx) == nil {
			lastStamp, readAt = stamp, now
		}
	}
}

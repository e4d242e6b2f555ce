package runner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

// roster lists every table that this gateway knows of, wherever it lives, and has a runner
// for exactly those that should run here. It is safe for concurrent use.
type roster struct {
	env   *environment
	group *tasks.Group

	mu         sync.RWMutex
	byName     map[string]*entry
	bySource   map[string]*entry
	assignment Assignment
	// endings has, by name, the tables that were dropped or renamed.
	endings map[string]lake.Endings
	// promised has the new names of the renames that are about to be recorded.
	promised map[string]bool
}

// entry is one table. Its name belongs to its source until the table is dropped or renamed.
type entry struct {
	name, source string
	// isSourceGuessed is set if the table cannot be opened, and nothing has said what its source is.
	isSourceGuessed bool
	// isServed is unset for a stored table that the settings leave out.
	isServed bool
	// revision is that of the settings which the table was last given.
	revision string
	// runner is nil unless one has been started, and has not finished stopping.
	runner *Runner
	// stored is the table's copy in the data directory while it has no runner, or nil.
	stored *storedTable
	// isHandedOver keeps the table from starting again until an assignment has left it out.
	isHandedOver bool
	// isHeld keeps the table from starting while something else works on its files.
	isHeld bool
	// ending is set once the table has been dropped or renamed. The entry goes when its files have.
	ending *lake.Ending
}

// isVisible reports whether users can find the table.
func (e *entry) isVisible() bool { return e.isServed && e.ending == nil }

// storedTable is a table in the data directory that has no runner.
type storedTable struct {
	uuid       string
	header     *table.Header
	caughtUpAt time.Time
	// open is the table itself, if its runner need not open it again.
	open *table.Table
}

func newRoster(env *environment, group *tasks.Group, endings map[string]lake.Endings) *roster {
	return &roster{
		env: env, group: group, byName: map[string]*entry{}, bySource: map[string]*entry{},
		assignment: func(string) bool { return !env.isClustered() }, endings: endings, promised: map[string]bool{},
	}
}

// add gives the name to the source's table, and reports false if
// either is taken, or if the source's table was dropped under that name or has left it.
func (ro *roster) add(name, source string) bool {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	return ro.addIfFreeLocked(name, source)
}

func (ro *roster) addIfFreeLocked(name, source string) bool {
	_, hasEnded := ro.endings[name].Of(source)
	if hasEnded || ro.byName[name] != nil || ro.bySource[source] != nil || ro.isPromisedLocked(name) {
		return false
	}
	ro.addLocked(name, source, nil)
	return true
}

// addStored adds a table of the data directory, even if another has its source, as after a copy.
// stored is nil if the table cannot be opened. If the source is then not known either, the name stands in for it.
func (ro *roster) addStored(name, source string, stored *storedTable) {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	ro.addLocked(name, cmp.Or(source, name), stored)
	ro.byName[name].isSourceGuessed = source == ""
}

// replaceGuess gives a table its source, if that was only guessed, and the source has no table.
func (ro *roster) replaceGuess(name, source string) {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	e := ro.byName[name]
	if e == nil || !e.isSourceGuessed || e.ending != nil || ro.bySource[source] != nil {
		return
	}
	ro.removeLocked(name)
	e.source, e.isSourceGuessed, e.isServed = source, false, ro.env.Sources.Serves(source)
	ro.byName[name], ro.bySource[source] = e, e
	if e.runner != nil {
		e.runner.isReplaced.Store(true)
		e.runner.stop()
	}
	ro.reconcileLocked(e)
}

func (ro *roster) addLocked(name, source string, stored *storedTable) {
	e := &entry{
		name: name, source: source, stored: stored,
		isServed: ro.env.Sources.Serves(source), revision: ro.env.Sources.Settings(name, source).Revision,
	}
	ro.noteEndingLocked(e)
	if stored != nil && !e.isVisible() {
		stored.open = nil
	}
	ro.byName[name], ro.bySource[source] = e, e
	ro.reconcileLocked(e)
}

// assign starts and stops runners to match the assignment. It does not wait for them.
func (ro *roster) assign(a Assignment) {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	ro.assignment = a
	for _, e := range ro.byName {
		e.isHandedOver = e.isHandedOver && a(e.name)
		ro.reconcileLocked(e)
	}
}

// reconfigure asks again which tables are served, and starts and stops runners to match. It returns the sorted
// names of the tables whose settings have changed, the runners that it has told to stop, and those to be replaced.
func (ro *roster) reconfigure() (changed []string, leaving, outdated []*Runner) {
	// Every read needs the lock, so the settings of thousands of tables are worked out before it is taken.
	revisions := map[[2]string]string{}
	revisionOf := func(name, source string) string {
		key := [2]string{name, source}
		if _, isKnown := revisions[key]; !isKnown {
			revisions[key] = ro.env.Sources.Settings(name, source).Revision
		}
		return revisions[key]
	}
	for _, e := range ro.entries() {
		revisionOf(e.name, e.source)
	}

	ro.mu.Lock()
	defer ro.mu.Unlock()
	for _, e := range ro.byName {
		isServed, revision := ro.env.Sources.Serves(e.source), revisionOf(e.name, e.source)
		if isServed && e.isVisible() && revision != e.revision {
			changed = append(changed, e.name)
		}
		e.isServed, e.revision = isServed, revision
		switch {
		case e.runner != nil && !isServed:
			leaving = append(leaving, e.runner)
		case e.runner != nil && e.runner.settings.Revision != revision:
			outdated = append(outdated, e.runner)
		}
		ro.reconcileLocked(e)
	}
	slices.Sort(changed)
	return changed, leaving, outdated
}

func (ro *roster) shouldRunLocked(e *entry) bool {
	return e.isVisible() && ro.assignment(e.name) && !e.isHandedOver && !e.isHeld && ro.group.Context().Err() == nil
}

// reconcileLocked starts the entry's runner if it should run, and stops it if it should not.
func (ro *roster) reconcileLocked(e *entry) {
	ro.noteEndingLocked(e)
	shouldRun := ro.shouldRunLocked(e)
	switch {
	case !shouldRun && e.runner != nil:
		e.runner.stop()
	case shouldRun && e.runner == nil:
		stored := e.stored
		r := newRunner(ro.group.Context(), ro.env, e.name, e.source, stored)
		isStarted := ro.group.Go(func(context.Context) {
			r.run()
			ro.onStopped(e, r, stored)
			close(r.done)
		})
		if isStarted {
			e.runner, e.stored = r, nil
		}
	}
}

// onStopped forgets the entry's runner, and starts another if the table should still run. Its files stay.
// before is the entry's stored table from before the runner started, or nil.
func (ro *roster) onStopped(e *entry, r *Runner, before *storedTable) {
	stored := before // the files of a table that was never opened must still be removed if it has moved
	t := r.table()
	if t != nil {
		head := t.Head()
		stored = &storedTable{uuid: t.UUID(), header: head.Header, caughtUpAt: r.health.durableCaughtUpAt(head)}
		if ro.passOn(e, r, *stored) {
			return
		}
		if ro.isDropped(e) {
			t.RevokeLeases()
		}
		t.Close()
	}
	ro.mu.Lock()
	defer ro.mu.Unlock()
	e.runner, e.stored = nil, stored
	e.isHandedOver = e.isHandedOver || r.isHandedOver
	if t != nil && e.ending == nil && ro.group.Context().Err() == nil {
		r.log.Info("table leaves this node")
	}
	ro.reconcileLocked(e)
}

func (ro *roster) isDropped(e *entry) bool {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	return e.ending != nil && e.ending.IsDrop()
}

// passOn gives a replaced runner's open table to a new runner, and reports false if there is to be none.
func (ro *roster) passOn(e *entry, r *Runner, stored storedTable) bool {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	if !r.isReplaced.Load() || r.isHandedOver || !ro.shouldRunLocked(e) {
		return false
	}
	stored.open = r.table()
	e.runner, e.stored = nil, &stored
	ro.reconcileLocked(e)
	return e.runner != nil
}

// runnerToHandOver returns the table's runner. If it has none, it keeps one from starting, and returns nil.
func (ro *roster) runnerToHandOver(name string) *Runner {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	e := ro.byName[name]
	if e == nil {
		return nil
	}
	e.isHandedOver = e.isHandedOver || e.runner == nil
	return e.runner
}

// discard removes a stored table's files, unless the table has run here since stored was read.
func (ro *roster) discard(name string, stored *storedTable) error {
	ro.mu.Lock()
	e := ro.byName[name]
	isUnchanged := e != nil && e.stored == stored && !e.isHeld
	if isUnchanged {
		e.stored, e.isHeld = nil, true
	}
	ro.mu.Unlock()
	if !isUnchanged {
		return nil
	}
	err := ro.env.Store.Discard(name)
	ro.mu.Lock()
	defer ro.mu.Unlock()
	e.isHeld = false
	ro.reconcileLocked(e)
	return err
}

// lookUp returns a table's source and its runner. The source is "" if no such table is
// served, and the runner is nil if it does not run here.
func (ro *roster) lookUp(name string) (source string, r *Runner) {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	if e := ro.byName[name]; e != nil && e.isVisible() {
		return e.source, e.runner
	}
	return "", nil
}

func (ro *roster) hasSource(source string) bool {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	return ro.bySource[source] != nil
}

func (ro *roster) len() int {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	return len(ro.byName)
}

// entries returns a copy of every entry, sorted by name.
func (ro *roster) entries() []entry {
	ro.mu.RLock()
	all := make([]entry, 0, len(ro.byName))
	for e := range maps.Values(ro.byName) {
		all = append(all, *e)
	}
	ro.mu.RUnlock()
	slices.SortFunc(all, func(a, b entry) int { return cmp.Compare(a.name, b.name) })
	return all
}

// names returns the sorted names of the entries that match.
func (ro *roster) names(matches func(entry) bool) (names []string) {
	for _, e := range ro.entries() {
		if matches(e) {
			names = append(names, e.name)
		}
	}
	return names
}

// runners returns the runner of every table that has not ended, sorted by name.
func (ro *roster) runners() (runners []*Runner) {
	for _, e := range ro.entries() {
		if e.runner != nil && e.ending == nil {
			runners = append(runners, e.runner)
		}
	}
	return runners
}

// allTablesAre reports whether every table is known to have the mode. One node of a cluster cannot tell.
func (ro *roster) allTablesAre(mode schema.Mode) bool {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	for _, e := range ro.byName {
		if e.runner == nil {
			continue
		}
		if head := e.runner.head(); head == nil || head.Decoding.Mode != mode {
			return false
		}
	}
	return !ro.env.isClustered()
}

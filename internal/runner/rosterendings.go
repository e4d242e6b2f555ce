package runner

import (
	"maps"
	"slices"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/table"
)

// This file has the roster's part in drops and renames. endingKeeper is its caller.

// allEndings returns the endings by name. The map is never changed, but replaced.
func (ro *roster) allEndings() map[string]lake.Endings {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	return ro.endings
}

// setEndings stops serving each table that has ended, and adds the tables that have come back or have a new name.
func (ro *roster) setEndings(byName map[string]lake.Endings) {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	ro.endings = byName
	for name := range byName {
		if e := ro.byName[name]; e != nil {
			ro.reconcileLocked(e)
		}
	}
	ro.addNamedByEndingsLocked()
}

// noteEndingLocked sets the entry's ending, if the record has one for its table.
func (ro *roster) noteEndingLocked(e *entry) {
	endings := ro.endings[e.name]
	if e.ending != nil || len(endings) == 0 {
		return
	}
	uuid := ""
	switch {
	case e.stored != nil:
		uuid = e.stored.uuid
	case e.runner != nil:
		uuid = e.runner.opener.uuid()
	}
	if ending, hasEnded := endings.OfCopy(e.source, uuid); hasEnded {
		e.ending = &ending
		if e.runner != nil {
			e.runner.isReplaced.Store(true) // so that its requests look for the table again, and learn why it has gone
		}
	}
}

// addNamedByEndingsLocked adds the tables whose names come from a command, and not from the settings.
func (ro *roster) addNamedByEndingsLocked() {
	for _, name := range slices.Sorted(maps.Keys(ro.endings)) {
		endings := ro.endings[name]
		for i, e := range endings {
			switch {
			case e.IsUndone && i == len(endings)-1:
				ro.addIfFreeLocked(name, e.Topic)
			case !e.IsUndone && !e.IsDrop():
				ro.addIfFreeLocked(e.RenamedTo, e.Topic)
			}
		}
	}
}

// remove forgets a table that has ended, and has no files here any more.
func (ro *roster) remove(name string) {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	ro.removeLocked(name)
	ro.addNamedByEndingsLocked()
}

// rename gives the new name to a table whose directory now has it.
func (ro *roster) rename(oldName, newName string) {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	e := ro.removeLocked(oldName)
	ro.addLocked(newName, e.source, e.stored)
	ro.addNamedByEndingsLocked()
}

func (ro *roster) removeLocked(name string) *entry {
	e := ro.byName[name]
	delete(ro.byName, name)
	delete(ro.bySource, e.source)
	for _, other := range ro.byName {
		if other.source == e.source {
			ro.bySource[e.source] = other
		}
	}
	return e
}

// isPromisedLocked reports whether a table that is being renamed is about to get the name.
func (ro *roster) isPromisedLocked(name string) bool {
	if ro.promised[name] {
		return true
	}
	for oldName := range ro.endings {
		if e := ro.byName[oldName]; e != nil && e.ending != nil && e.ending.RenamedTo == name {
			return true
		}
	}
	return false
}

// promise keeps a free name for a rename, until release is called.
func (ro *roster) promise(name string) (release func(), err error) {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	if e := ro.byName[name]; e != nil {
		return nil, failure.Errorf(failure.Refused, "the name %s is taken by the table of %s. Drop or rename that first",
			name, e.source)
	}
	if ro.isPromisedLocked(name) {
		return nil, failure.Errorf(failure.Refused, "the name %s is taken by a table that is being renamed", name)
	}
	ro.promised[name] = true
	return func() {
		ro.mu.Lock()
		defer ro.mu.Unlock()
		delete(ro.promised, name)
	}, nil
}

// hold keeps a table that is not served from being started, until release is called. Its error is table.ErrNotOwner
// if the table is served or held, is another node's, or is still stopping.
func (ro *roster) hold(name string) (release func(), err error) {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	e := ro.byName[name]
	if e == nil || e.isServed || e.runner != nil || e.isHeld || !ro.assignment(name) {
		return nil, table.ErrNotOwner
	}
	e.isHeld = true
	return func() {
		ro.mu.Lock()
		defer ro.mu.Unlock()
		e.isHeld = false
		ro.reconcileLocked(e)
	}, nil
}

// entry returns a copy of a name's entry, and whether there is one.
func (ro *roster) entry(name string) (entry, bool) {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	if e := ro.byName[name]; e != nil {
		return *e, true
	}
	return entry{}, false
}

func (ro *roster) isAssigned(name string) bool {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	return ro.assignment(name)
}

// standingEnding returns the latest ending of a name that has not been undone, and whether there is one.
func (ro *roster) standingEnding(name string) (lake.Ending, bool) {
	return ro.allEndings()[name].Last(func(e lake.Ending) bool { return !e.IsUndone })
}

// standingDrop is standingEnding for drops alone.
func (ro *roster) standingDrop(name string) (lake.Ending, bool) {
	return ro.allEndings()[name].Last(func(e lake.Ending) bool { return !e.IsUndone && e.IsDrop() })
}

package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view"
)

// discovery adds tables to the roster: from the data directory, from the lake, and for new sources.
type discovery struct {
	env     *environment
	roster  *roster
	endings *endingKeeper
	// listings lets callers share one request for the list of sources.
	listings *tasks.Coalescer[struct{}]
	// clashes has a message for each source that has no table, because another source's table has its name.
	clashes atomic.Pointer[map[string]string]
	// leftOut has the sorted sources that are served, and have no table because it was dropped or is being renamed.
	leftOut atomic.Pointer[[]string]
}

func newDiscovery(env *environment, ro *roster, endings *endingKeeper, group *tasks.Group) *discovery {
	d := &discovery{env: env, roster: ro, endings: endings}
	d.leftOut.Store(&[]string{})
	d.clashes.Store(&map[string]string{})
	d.listings = tasks.NewCoalescer(group, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, d.addNewSources(ctx)
	})
	return d
}

// addStored adds the tables of the data directory.
func (d *discovery) addStored() error {
	names, err := d.env.Store.Names()
	if err != nil {
		return err
	}
	noted := readCaughtUpFile(d.env.Store)
	for _, name := range names {
		if name != table.PlainName(name) {
			continue // not a table: .DS_Store, or a copy that someone has set aside
		}
		options := func(source string) table.Options { return d.env.Sources.Settings(name, source).Table }
		t, err := d.env.Store.Open(name, options)
		switch {
		case errors.Is(err, table.ErrNoTable):
			if err := d.env.Store.RemoveIfDiscarded(name); err != nil {
				d.env.Log.Warn("cannot remove what is left of a table", "table", name, "error", err)
			}
		case err != nil:
			// Its runner fails in the same way, and says so until that is fixed.
			d.roster.addStored(name, noted[name].Source, nil)
		default:
			head := t.Head()
			stored := &storedTable{uuid: t.UUID(), header: head.Header, caughtUpAt: noted[name].caughtUpAt(head)}
			if d.env.isClustered() { // a node must first ask the lake whether its copy is still current
				t.Close()
			} else {
				stored.open = t
			}
			d.roster.addStored(name, head.Progress.Source, stored)
		}
	}
	return nil
}

// addFromLake adds the lake's tables, also those whose source has gone. It asks until the lake has answered once.
func (d *discovery) addFromLake(ctx context.Context) {
	if d.env.Lake == nil || d.env.inLake.Load() != nil {
		return
	}
	_ = d.readLake(ctx) // each table reports a failure
}

// readLake adds the lake's tables, once it has learned which were dropped or renamed.
func (d *discovery) readLake(ctx context.Context) error {
	if err := d.endings.readWholeLake(ctx); err != nil {
		return err
	}
	known := map[string]string{}
	for _, e := range d.roster.entries() {
		if e.ending == nil && !e.isSourceGuessed {
			known[e.name] = e.source
		}
	}
	sources, err := d.env.Lake.Topics(ctx, known)
	if err != nil {
		return err
	}
	d.env.inLake.Store(&sources)
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if name == table.PlainName(name) {
			d.roster.replaceGuess(name, sources[name])
			d.roster.add(name, sources[name])
		}
	}
	return nil
}

// lookEverywhere adds a table that is not known yet, if there is one: for a new source, or from the lake.
func (d *discovery) lookEverywhere(ctx context.Context, name string) error {
	_ = d.refreshForUser(ctx) // find says so if the table is missing because of this
	if d.env.Lake == nil {
		return nil
	}
	if err := d.readLake(ctx); err != nil {
		return failure.Errorf(failure.Unavailable, "cannot look for table %.249s in the lake: %v", name, err)
	}
	return nil
}

func (d *discovery) isLeftOut(source string) bool {
	_, found := slices.BinarySearch(*d.leftOut.Load(), source)
	return found && !d.roster.hasSource(source)
}

// withoutEnded returns the sources apart from those whose table was dropped or renamed, and notes those.
func (d *discovery) withoutEnded(sources []string) []string {
	hasEnded := map[string]bool{}
	for _, endings := range d.roster.allEndings() {
		for _, e := range endings {
			hasEnded[e.Topic] = hasEnded[e.Topic] || !e.IsUndone
		}
	}
	leftOut := slices.DeleteFunc(slices.Clone(sources), func(source string) bool { return !hasEnded[source] })
	slices.Sort(leftOut)
	d.leftOut.Store(&leftOut)
	return slices.DeleteFunc(sources, func(source string) bool { return hasEnded[source] })
}

// refresh adds the sources that were created before the call.
func (d *discovery) refresh(ctx context.Context) error {
	_, err := d.listings.Get(ctx)
	return err
}

// refreshForUser is refresh for a request, which does not wait long during an outage.
func (d *discovery) refreshForUser(ctx context.Context) error {
	ctx, cancel := withSourceDeadline(ctx, d.env.Clock, d.env.Sources.Outage())
	defer cancel()
	return d.refresh(ctx)
}

// addNewSources gives each source that the settings serve a table, unless its name is taken.
func (d *discovery) addNewSources(ctx context.Context) error {
	sources, err := d.env.Sources.List(ctx)
	if err != nil {
		return err
	}
	listed := slices.Clone(sources)
	sources = slices.DeleteFunc(sources, func(s string) bool { return d.roster.hasSource(s) || !d.env.Sources.Serves(s) })
	sources = d.withoutEnded(sources)
	// Of two that clash, a source whose own name is a table's name comes first.
	rank := func(source string) int {
		if source == table.PlainName(source) {
			return 0
		}
		return 1
	}
	slices.SortFunc(sources, func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })

	earlier, clashes := *d.clashes.Load(), map[string]string{}
	for _, source := range sources {
		settings := d.env.Sources.Settings("", source)
		if e, _ := d.roster.entry(settings.Name); e.isSourceGuessed && !slices.Contains(listed, e.source) {
			d.roster.replaceGuess(settings.Name, source)
		}
		if d.roster.add(settings.Name, source) || d.roster.hasSource(source) {
			continue
		}
		clashes[source] = d.describeClash(source, settings)
		if earlier[source] == "" {
			d.env.Log.Warn(clashes[source], settings.Terms.Kind, source)
		}
	}
	d.clashes.Store(&clashes)
	return nil
}

// describeClash says why a source has no table, and what to do about it.
func (d *discovery) describeClash(source string, settings Settings) string {
	holder, _ := d.roster.entry(settings.Name)
	if name, isView := view.NameOf(source); isView {
		return fmt.Sprintf("view %s is not served, because the table of topic %s has that name. "+
			"Give the view another name, or rename the table", name, holder.source)
	}
	other := "another " + settings.Terms.Kind + "'s table"
	if _, isView := view.NameOf(holder.source); isView {
		other = "a view"
	}
	return fmt.Sprintf("%s %s is not served, because %s is called %s. "+
		"Give it a name in the config file: tables: {%[2]q: {name: ...}}", settings.Terms.Kind, source, other, settings.Name)
}

// clashStatuses describes each source that has no table because its name is taken.
func (d *discovery) clashStatuses() (statuses []status.Table) {
	clashes := *d.clashes.Load()
	for _, source := range slices.Sorted(maps.Keys(clashes)) {
		statuses = append(statuses, status.Table{
			Name: source, Topic: source, State: status.Paused, Stale: true,
			Cause: status.NameClash, Message: clashes[source],
		})
	}
	return statuses
}

// find returns a table's runner, even if its source was created a moment ago.
// Its error wraps table.ErrNoTable, or is table.ErrNotOwner.
func (d *discovery) find(ctx context.Context, name string) (*Runner, error) {
	lowercase := strings.ToLower(name)
	source, r := d.roster.lookUp(lowercase)
	var err error
	if source == "" {
		err = d.refreshForUser(ctx)
		source, r = d.roster.lookUp(lowercase)
	}
	ending, hasEnded := d.roster.standingEnding(lowercase)
	switch {
	case r != nil:
		return r, nil
	case source != "":
		return nil, table.ErrNotOwner
	case hasEnded && ending.IsDrop():
		return nil, fmt.Errorf("%w: %s. It was dropped", table.ErrNoTable, name)
	case hasEnded:
		return nil, fmt.Errorf("%w: %s. It was renamed to %s", table.ErrNoTable, name, ending.RenamedTo)
	case err == nil && d.env.Sources.Serves(name):
		err = d.env.Sources.CheckAccess(ctx, name)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %s. If it has a topic, that cannot be seen: %w", table.ErrNoTable, name, err)
	case lowercase != table.PlainName(name):
		return nil, fmt.Errorf("%w: %s. A table's name has no namespace before it, and only a-z, 0-9 and _: "+
			"topic shop.Orders is shop_orders", table.ErrNoTable, name)
	default:
		return nil, fmt.Errorf("%w: %s", table.ErrNoTable, name)
	}
}

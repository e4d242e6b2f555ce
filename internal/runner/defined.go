package runner

import (
	"context"
	"fmt"

	"github.com/frazil-io/frazil/internal/table"
)

// This file is for tables that exist for as long as they are defined, as views do. Their
// sources need not be listed, and their files can be removed without asking, since they are derived.

// HolderOf returns the source of the table that has the name, even if that is not served, or "" if the name is free.
func (t Tables) HolderOf(name string) string {
	if e, isKnown := t.roster.entry(name); isKnown && e.ending == nil {
		return e.source
	}
	return ""
}

// Unserved returns the source of each table that the settings leave out, by the table's name. Outside
// a cluster it skips the tables that are only in the lake, since those may be another gateway's.
func (t Tables) Unserved() map[string]string {
	sources := map[string]string{}
	for _, e := range t.roster.entries() {
		if !e.isServed && e.ending == nil && (e.stored != nil || t.endings.env.isClustered()) {
			sources[e.name] = e.source
		}
	}
	return sources
}

// Provide gives a served source a table of the name, unless that is taken. If the source's last table was
// dropped, only the node that the name is assigned to brings it back, and tells the others.
func (t Tables) Provide(ctx context.Context, name, source string) error {
	if t.HolderOf(name) != "" {
		return nil
	}
	if _, wasDropped := t.roster.allEndings()[name].Of(source); !wasDropped {
		t.roster.add(name, source)
		return nil
	}
	if !t.roster.isAssigned(name) {
		return nil
	}
	return t.undoDrop(ctx, name, source)
}

// RemoveUnserved drops the source's table of that name, as a forced Drop does. It does
// nothing if the table is served, or if the name is another source's or is assigned to another node.
func (t Tables) RemoveUnserved(ctx context.Context, name, source string) error {
	e, isKnown := t.roster.entry(name)
	if !isKnown || e.source != source || e.isServed || e.ending != nil || !t.roster.isAssigned(name) {
		return nil
	}
	if e.runner != nil {
		return fmt.Errorf("table %s is %w: it is still stopping", name, table.ErrNotReady)
	}
	if err := t.dropUnserved(ctx, e, true); err != nil {
		return err
	}
	_, err := t.finishDrop(ctx, name)
	return err
}

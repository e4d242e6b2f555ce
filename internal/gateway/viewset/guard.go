package viewset

import (
	"context"
	"strings"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/runner"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/view"
	"github.com/frazil-io/frazil/internal/view/registry"
)

// GuardedTables is the tables as the API's commands get them. It refuses what
// would take an input away from a view, and what has no meaning for a view.
type GuardedTables struct {
	runner.Tables
	set *Set
}

// Guard returns the tables behind those checks.
func (s *Set) Guard(tables *runner.Set) GuardedTables { return GuardedTables{tables.Tables, s} }

func (g GuardedTables) isView(name string) bool { return g.HolderOf(name) == view.Source(name) }

// definitions returns the latest that can be had. If the lake is down, so that they
// may be out of date, a drop or a rename fails anyway.
func (g GuardedTables) definitions(ctx context.Context) registry.Views {
	if g.set.options.IsClustered {
		_ = g.set.options.Registry.Refresh(ctx)
	}
	return g.set.currentFile().over(g.set.options.Registry.Views())
}

// Drop is DROP MATERIALIZED VIEW for a view. force does not let it drop a table that a view reads.
func (g GuardedTables) Drop(ctx context.Context, caller auth.Caller, name string, force bool) (status.Table, error) {
	name = strings.ToLower(name)
	if !g.isView(name) {
		if g.HolderOf(name) != "" {
			if err := checkUnread(g.definitions(ctx), caller, name, "dropped"); err != nil {
				return status.Table{}, err
			}
		}
		return g.Tables.Drop(ctx, name, force)
	}
	if g.set.isInFile(name) {
		return status.Table{}, errInFile(name)
	}
	warnings, err := g.set.drop(ctx, caller, name)
	if err != nil {
		return status.Table{}, err
	}
	dropped, err := g.Status(ctx, name)
	dropped.Warnings = append(dropped.Warnings, warnings...)
	return dropped, err
}

// Rename refuses a view, a table that a view reads, and a view's name.
func (g GuardedTables) Rename(ctx context.Context, caller auth.Caller, oldName, newName string) (status.Table, error) {
	name, all := strings.ToLower(oldName), g.definitions(ctx)
	if g.isView(name) {
		return status.Table{}, failure.Errorf(failure.Refused,
			"%s is a view, which cannot be renamed: define one with the new name, and then drop this one", name)
	}
	if taken, isDefined := all[strings.ToLower(strings.TrimSpace(newName))]; isDefined {
		return status.Table{}, failure.Errorf(failure.Refused, "the name %s is taken by a view", taken.Name)
	}
	if g.HolderOf(name) != "" {
		if err := checkUnread(all, caller, name, "renamed"); err != nil {
			return status.Table{}, err
		}
	}
	return g.Tables.Rename(ctx, oldName, newName)
}

// AcceptGap refuses a view.
func (g GuardedTables) AcceptGap(ctx context.Context, name string) error {
	if err := g.checkNotView(name, "accept-gap"); err != nil {
		return err
	}
	return g.Tables.AcceptGap(ctx, name)
}

// MarkComplete refuses a view.
func (g GuardedTables) MarkComplete(ctx context.Context, name string) error {
	if err := g.checkNotView(name, "mark-complete"); err != nil {
		return err
	}
	return g.Tables.MarkComplete(ctx, name)
}

func (g GuardedTables) checkNotView(name, command string) error {
	v := g.set.current.Load().served(strings.ToLower(name))
	if v == nil {
		return nil
	}
	return failure.Errorf(failure.Refused, "%s is a view, which is complete when its inputs are: "+
		"run `frazil %s` on the one that has the gap. It reads %s", v.Name, command, strings.Join(v.Inputs, ", "))
}

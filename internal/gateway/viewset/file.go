package viewset

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/view/registry"
)

// File is the views of a config file, which have been checked.
type File struct {
	config *config.Config
	views  registry.Views
}

// over returns the file's views together with those that SQL has made. Of two with one name, the file's counts.
func (f File) over(made registry.Views) registry.Views {
	all := registry.Views{}
	maps.Copy(all, made)
	maps.Copy(all, f.views)
	return all
}

// readFile parses the queries of a config file. It needs no table.
func (s *Set) readFile(ctx context.Context, c *config.Config) (File, error) {
	f := File{config: c, views: registry.Views{}}
	for _, d := range c.FileViews() {
		if s.options.SQL == nil {
			return f, fmt.Errorf("views.%s: %w", d.Name, query.ErrNoEngine)
		}
		if token.First(d.SQL).Value() == "create" {
			return f, fmt.Errorf("views.%s: give only the query in sql, without CREATE MATERIALIZED VIEW ... AS", d.Name)
		}
		inputs, err := s.feeds.Inputs(ctx, d)
		if err != nil {
			return f, fmt.Errorf("views.%s: %w", d.Name, err)
		}
		f.views[d.Name] = registry.View{Definition: d, Inputs: inputs}
	}
	all := f.over(s.options.Registry.Views())
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if err := c.CheckView(name); err != nil {
			return f, err
		}
		if _, isInFile := f.views[name]; !isInFile {
			continue
		}
		if err := checkNoCycle(all, auth.Anyone(), name); err != nil {
			return f, fmt.Errorf("views.%s: %w", name, err)
		}
	}
	return f, nil
}

// PrepareReload checks the views of a new config file, and changes nothing.
func (s *Set) PrepareReload(ctx context.Context, c *config.Config) (File, error) {
	f, err := s.readFile(ctx, c)
	if err != nil {
		return f, err
	}
	before, all := s.current.Load(), f.over(s.options.Registry.Views())
	for _, name := range slices.Sorted(maps.Keys(f.views)) {
		if before.views[name] != nil {
			continue
		}
		if err := s.checkNameIsFree(name); err != nil {
			return f, fmt.Errorf("views.%s: %w", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before.views)) {
		if _, stays := all[name]; stays || before.served(name) == nil {
			continue
		}
		if err := checkUnread(all, auth.Anyone(), name, "taken out of the config file"); err != nil {
			return f, err
		}
	}
	return f, nil
}

// Reload puts a file's views into force, and with them all other changes to the tables' settings.
// It returns when runner.Set.Reconfigure does.
func (s *Set) Reload(ctx context.Context, f File) status.ReloadChanges {
	s.deriving.Lock()
	before, last := s.file, s.current.Load()
	s.file = f
	s.deriving.Unlock()
	s.warnOfHidden()
	current := s.derive()
	tables := s.tables.Reconfigure(ctx)
	changes := status.ReloadChanges{Added: tables.Added, Removed: tables.Removed, Changed: tables.Changed}
	for _, name := range slices.Sorted(maps.Keys(f.over(before.views))) {
		_, wasInFile := before.views[name]
		// In a cluster the other nodes' files may still have the view, so its table is left to the keeper.
		if current.views[name] == nil && (s.options.IsClustered || s.options.Registry.IsInDoubt()) {
			continue
		}
		hadTable := s.tables.SourceOf(name) != ""
		_ = s.settle(ctx, name) // the keeper tries again, and logs a failure
		if !wasInFile && !hadTable && current.served(name) != nil {
			changes.Added = append(changes.Added, name)
		}
	}
	slices.Sort(changes.Added)
	for _, name := range slices.Concat(changes.Added, changes.Removed, changes.Changed) {
		if last.served(name) != nil || current.served(name) != nil {
			changes.Views = append(changes.Views, name)
		}
	}
	slices.Sort(changes.Views)
	return changes
}

// warnOfHidden logs the views that SQL has made and the file defines too.
func (s *Set) warnOfHidden() {
	for name := range s.options.Registry.Views() {
		if s.isInFile(name) {
			s.options.Log.Warn("the config file's view takes the place of one that SQL has made. "+
				"To forget that one, run DROP MATERIALIZED VIEW", "view", name)
		}
	}
}

func (s *Set) currentFile() File {
	s.deriving.Lock()
	defer s.deriving.Unlock()
	return s.file
}

func (s *Set) isInFile(name string) bool {
	_, isInFile := s.currentFile().views[name]
	return isInFile
}

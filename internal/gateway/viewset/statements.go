package viewset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view"
	"github.com/frazil-io/frazil/internal/view/registry"
)

const (
	// spreadTime bounds how long a statement waits for the tables to follow it.
	spreadTime = 40 * time.Second
	// spreadRetry is how soon it asks again while the view's name has no owner in the cluster.
	spreadRetry = 250 * time.Millisecond
)

// errExists ends a CREATE with IF NOT EXISTS.
var errExists = errors.New("the view exists")

// Create implements query.Views.
func (s *Set) Create(
	ctx context.Context, caller auth.Caller, d view.Definition, ifExists query.IfExists,
) (notices []string, err error) {
	made, err := s.admit(ctx, caller, d)
	if err != nil {
		return nil, err
	}
	file := s.currentFile()
	check := func(views registry.Views) error {
		_, exists := file.over(views)[d.Name]
		switch _, isInFile := file.views[d.Name]; {
		case exists && ifExists == query.KeepExisting:
			return errExists
		case isInFile && ifExists == query.RefuseExisting:
			return query.WithCode(query.DuplicateTable, errInFile(d.Name))
		case isInFile:
			return errInFile(d.Name)
		case exists && ifExists == query.RefuseExisting:
			return query.WithCode(query.DuplicateTable, failure.Errorf(failure.Refused,
				"view %s exists already: to change it, use CREATE OR REPLACE MATERIALIZED VIEW", d.Name))
		}
		all := file.over(views)
		all[d.Name] = made
		return cmp.Or(s.checkNameIsFree(d.Name), checkNoCycle(all, caller, d.Name))
	}
	described, err := s.prepare(ctx, d, check)
	if err == nil {
		err = s.options.Registry.Change(ctx, func(views registry.Views) error {
			err := check(views)
			views[d.Name] = made
			return err
		})
	}
	switch {
	case errors.Is(err, errExists):
		return []string{fmt.Sprintf("view %s exists already, and is left as it is", d.Name)}, nil
	case err != nil:
		return nil, err
	}
	s.options.Log.Info("view is defined", "view", d.Name, "method", described.Method)
	warnings, err := s.spread(ctx, d.Name)
	if err != nil {
		return nil, failure.Errorf(failure.Unavailable, "view %s is defined, but is not served yet: %v. "+
			"That goes on by itself", d.Name, err)
	}
	if readers := listReaders(s.current.Load().definitions, caller, d.Name); readers != "" {
		warnings = append(warnings, fmt.Sprintf("these views read %s, and pause if it lacks a column that they need: %s",
			d.Name, readers))
	}
	return append(query.DescribeView(d.Name, described), warnings...), nil
}

// admit checks a definition's text, and that the caller may give that name to a view of those inputs.
func (s *Set) admit(ctx context.Context, caller auth.Caller, d view.Definition) (registry.View, error) {
	if err := cmp.Or(d.Check(), caller.Check(auth.Admin, d.Name)); err != nil {
		return registry.View{}, err
	}
	inputs, err := s.readableInputs(ctx, caller, d)
	return registry.View{Definition: d, Inputs: inputs}, err
}

func (s *Set) readableInputs(ctx context.Context, caller auth.Caller, d view.Definition) ([]string, error) {
	inputs, err := s.feeds.Inputs(ctx, d)
	for _, input := range inputs {
		err = cmp.Or(err, caller.Check(auth.Read, input))
	}
	return inputs, err
}

// prepare does all that comes before a definition is stored: it checks it against the latest definitions and
// the inputs, and removes what an earlier view of that name has left, whose history is not the new view's to show.
func (s *Set) prepare(
	ctx context.Context, d view.Definition, check func(registry.Views) error,
) (described status.View, err error) {
	s.tables.Names(ctx) // which finds a topic that was created a moment ago
	if err := s.options.Registry.Change(ctx, check); err != nil {
		return described, err
	}
	if err := s.options.Config().CheckView(d.Name); err != nil {
		return described, failure.Errorf(failure.Refused, "%v", err)
	}
	if err := s.follow(ctx); err != nil {
		return described, err
	}
	if described, err = s.feeds.Explain(ctx, d); err != nil {
		return described, err
	}
	if s.tables.HolderOf(d.Name) != "" && s.tables.SourceOf(d.Name) == "" {
		if _, err := s.spread(ctx, d.Name); err != nil {
			return described, failure.Errorf(failure.Unavailable,
				"the table of an earlier view called %s cannot be removed yet: %v", d.Name, err)
		}
	}
	return described, nil
}

func (s *Set) checkNameIsFree(name string) error {
	if topic := s.topicOf(name); topic != "" {
		return query.WithCode(query.DuplicateTable, failure.Errorf(failure.Refused,
			"the name %s is taken by the table of topic %s: give the view another", name, topic))
	}
	return nil
}

func errInFile(name string) error {
	return failure.Errorf(failure.Refused, "view %s is defined in the config file: "+
		"change or remove it there, and run `frazil reload`", name)
}

// Drop implements query.Views.
func (s *Set) Drop(ctx context.Context, caller auth.Caller, name string, mayBeMissing bool) ([]string, error) {
	if err := caller.Check(auth.Admin, name); err != nil {
		return nil, err
	}
	notices, err := s.drop(ctx, caller, name)
	if mayBeMissing && errors.Is(err, table.ErrNoTable) {
		return []string{fmt.Sprintf("there is no view %.249s, so nothing is dropped", name)}, nil
	}
	return notices, err
}

// drop removes a view's definition from the registry, and then its table. It also removes
// the table of a view that is no longer defined. Its error wraps table.ErrNoTable if there is neither.
func (s *Set) drop(ctx context.Context, caller auth.Caller, name string) (notices []string, err error) {
	file := s.currentFile()
	_, isInFile := file.views[name]
	err = s.options.Registry.Change(ctx, func(views registry.Views) error {
		_, wasMade := views[name]
		delete(views, name)
		switch isTopics := s.topicOf(name) != ""; {
		case wasMade && (isInFile || isTopics): // the definition is hidden, so no table depends on it
			return nil
		case wasMade:
			return checkUnread(file.over(views), caller, name, "dropped")
		case isInFile:
			return errInFile(name)
		case isTopics:
			return failure.Errorf(failure.Refused, "%s is a table, and not a view: use `frazil drop %[1]s`", name)
		case s.tables.HolderOf(name) == "":
			return fmt.Errorf("%w: there is no view %.249s", table.ErrNoTable, name)
		default:
			return nil
		}
	})
	if err != nil {
		return nil, err
	}
	if notices, err = s.spread(ctx, name); err != nil {
		return nil, failure.Errorf(failure.Unavailable, "view %s is dropped, but not all of it has been removed yet: %v. "+
			"That goes on by itself", name, err)
	}
	if isInFile {
		notices = append(notices, fmt.Sprintf("the config file's view %s stays. "+
			"Only the definition that SQL had made is dropped", name))
	}
	return notices, nil
}

// spread makes every node follow the definitions, and returns once the name has a table if and only if it is
// defined. The definition is stored by then, so a client that goes away does not stop it.
func (s *Set) spread(ctx context.Context, name string) (warnings []string, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), spreadTime)
	defer cancel()
	err = s.work.Do(ctx, func(ctx context.Context) error {
		for {
			if err := s.follow(ctx); err != nil {
				return err
			}
			if err := s.settle(ctx, name); err != nil {
				return err
			}
			var untold error
			if announce := s.announce.Load(); announce != nil {
				untold = (*announce)(ctx, name)
			}
			if s.isSettled(name) {
				if untold != nil {
					warnings = []string{"not every node has followed yet, and those will once they reach the lake: " +
						untold.Error()}
				}
				return nil
			}
			if !clock.Sleep(ctx, spreadRetry) {
				return cmp.Or(untold, errors.New("no node has taken it up"))
			}
		}
	})
	return warnings, err
}

func (s *Set) isSettled(name string) bool {
	holder := s.tables.HolderOf(name)
	if s.current.Load().views[name] != nil {
		return holder != ""
	}
	return holder != view.Source(name)
}

// ExplainNew implements query.Views.
func (s *Set) ExplainNew(ctx context.Context, caller auth.Caller, d view.Definition) (status.View, error) {
	if err := d.Check(); err != nil {
		return status.View{}, err
	}
	if _, err := s.readableInputs(ctx, caller, d); err != nil {
		return status.View{}, err
	}
	return s.feeds.Explain(ctx, d)
}

// Explain implements query.Views.
func (s *Set) Explain(ctx context.Context, caller auth.Caller, name string) (status.View, error) {
	if err := caller.Check(auth.Read, name); err != nil {
		return status.View{}, err
	}
	d, isDefined := s.Definition(name)
	if !isDefined {
		return status.View{}, fmt.Errorf("%w: there is no view %.249s", table.ErrNoTable, name)
	}
	return s.feeds.Explain(ctx, d)
}

package viewset

import (
	"context"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/viewfeed"
	"github.com/frazil-io/frazil/internal/runner"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view"
)

// sources implements runner.Sources for the views, and leaves every other source to the topics.
type sources struct {
	runner.Sources
	set *Set
}

// Beside returns the sources of the topics together with those of the views.
func (s *Set) Beside(topics runner.Sources) runner.Sources { return sources{topics, s} }

// List fails while Kafka is down. The keeper then gives the views their tables.
func (s sources) List(ctx context.Context) ([]string, error) {
	listed, err := s.Sources.List(ctx)
	if err != nil {
		return nil, err
	}
	for name := range s.set.current.Load().views {
		listed = append(listed, view.Source(name))
	}
	return listed, nil
}

func (s sources) Serves(source string) bool {
	if name, isView := view.NameOf(source); isView {
		return s.set.current.Load().views[name] != nil
	}
	return s.Sources.Serves(source)
}

func (s sources) Settings(tableName, source string) runner.Settings {
	name, isView := view.NameOf(source)
	if !isView {
		return s.Sources.Settings(tableName, source)
	}
	v := s.viewOf(name)
	t := &v.settings
	return runner.Settings{
		Name: name, Terms: viewfeed.Terms, Table: t.TableOptions(), Revision: v.revision,
		MaxWait: time.Duration(t.MaxWait), FailsWhenStale: t.OnStale == "fail", WaitsForBackfill: t.OnBackfill == "wait",
		EraseWithin: time.Duration(t.EraseWithin), RollEvery: t.RollInterval(), PollEvery: v.pollEvery(),
		CheckInputMasks: func(inputs []table.Input) error {
			if v.settingsErr != nil {
				return v.settingsErr
			}
			return s.set.masks.check(inputs)
		},
		UnusedFields: t.UnusedFields,
		UnusedInMode: func(schema.Mode, func(schema.Mode) bool) []string { return nil },
	}
}

func (s sources) NewFeed(source string, into feed.Table) feed.Feed {
	name, isView := view.NameOf(source)
	if !isView {
		return s.Sources.NewFeed(source, into)
	}
	v := s.viewOf(name)
	return s.set.feeds.NewFeed(v.Definition, into, v.pollEvery())
}

// viewOf also answers for a view that is no longer defined, whose table is opened only to be dropped.
func (s sources) viewOf(name string) *definedView {
	if v := s.set.current.Load().views[name]; v != nil {
		return v
	}
	v := &definedView{settings: s.set.Settings(name)}
	v.Name = name
	return v
}

// pollEvery returns how often a view that nobody reads is brought up to date.
func (v *definedView) pollEvery() time.Duration {
	if within := time.Duration(v.settings.EraseWithin); within > 0 {
		return min(viewfeed.PollEvery, within/16)
	}
	return viewfeed.PollEvery
}

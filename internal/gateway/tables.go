package gateway

import (
	"context"
	"time"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/registries"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/kafkafeed"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/runner"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/view"
)

// startTables starts the set of runners, with a Kafka feed for each table that is not a view.
func (g *Gateway) startTables(ctx context.Context) (err error) {
	topics := kafkafeed.NewTopics(kafkafeed.Options{
		Kafka: g.kafka, Memory: g.memory, MovedFromCluster: g.config.MovedFromCluster, Log: g.log,
	})
	options := runner.Options{
		Store: g.store, Sources: g.views.Beside(topicSources{topics, g}), Node: g.nodeAddress, Memory: g.memory,
		Lake: g.lake, NewLakeOwner: func(name, source string) *lake.Owner {
			if viewName, isView := view.NameOf(source); isView {
				return g.newLakeOwner(name, g.views.Settings(viewName).Table)
			}
			return g.newLakeOwner(name, g.current.Load().ForTable(name).Table(source))
		},
		Clock: clock.System{}, Log: g.log, OnFreshnessWait: g.metrics.ObserveBarrier,
	}
	if g.tables, err = runner.Start(ctx, options); err != nil {
		return err
	}
	g.onClose(g.tables.Close)
	g.views.Start(ctx, g.tables)
	g.onClose(g.views.Stop)
	polling := tasks.NewGroup(context.WithoutCancel(ctx))
	polling.Go(topics.Poll)
	g.onClose(polling.Stop)
	g.warnOfUnusedPatterns()
	return nil
}

func (g *Gateway) warnOfUnusedPatterns() {
	c := g.current.Load()
	var topics []string
	for _, name := range g.tables.Known() {
		topics = append(topics, g.tables.SourceOf(name), name) // a pattern may match a name that a rename gave
	}
	if len(topics) == 0 && c.Topics != "" {
		g.log.Warn("topics matches no topic yet. It is one regular expression, such as 'orders|users'",
			"topics", c.Topics)
	}
	for _, pattern := range c.UnusedPatterns(topics) {
		g.log.Warn("an entry under tables matches no topic yet, and so does nothing", "pattern", pattern)
	}
}

// topicSources implements runner.Sources: it joins Kafka's topics with their current settings.
type topicSources struct {
	*kafkafeed.Topics
	gateway *Gateway
}

func (s topicSources) Serves(topic string) bool { return s.gateway.current.Load().Serves(topic) }

func (s topicSources) Settings(name, topic string) runner.Settings {
	c := s.gateway.current.Load().ForTable(name)
	t := c.Table(topic)
	return runner.Settings{
		Name: t.Name, Terms: kafkafeed.Terms, Table: t.TableOptions(), MaskID: t.MaskID(),
		MaxWait: time.Duration(t.MaxWait), FailsWhenStale: t.OnStale == "fail", WaitsForBackfill: t.OnBackfill == "wait",
		EraseWithin: time.Duration(t.EraseWithin), RollEvery: t.RollInterval(), PollEvery: kafkafeed.PollEvery,
		UnusedFields: t.UnusedFields, UnusedInMode: t.UnusedInMode, Revision: c.Revision(topic),
	}
}

func (s topicSources) NewFeed(topic string, into feed.Table) feed.Feed {
	g := s.gateway
	c := g.current.Load().ForTable(into.Name())
	t := c.Table(topic)
	return newFeed(s.Topics, topic, into, c, kafkafeed.Settings{
		Decode: DecodeOptions(t, g.registries, g.memory), Table: t.TableOptions(), MaxWait: time.Duration(t.MaxWait),
	})
}

// DecodeOptions returns a table's options for decoding, with the clients and the memory that they need.
func DecodeOptions(t config.Table, clients registries.Clients, budgets memory.Budgets) decode.Options {
	options := t.DecodeOptions()
	clients.Supply(&options)
	options.Memory = budgets.LargeRecords
	return options
}

// Package icebergfeed starts a table from the rows of an Iceberg table, and then leaves it to its topic's feed.
//
// An import goes through the stages of table.ImportStage, which is committed with the rows. While it is pending,
// begin.go chooses a snapshot, compares it with the topic's first records (trial*.go), and sets the offsets to go on
// from (position.go). Nothing is stored until then, so a change of the settings needs no rebuild. copy.go then copies
// the rows. Once that is done, the other table is not opened again unless a user asks for a rebuild.
package icebergfeed

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/icebergfeed/source"
	"github.com/frazil-io/frazil/internal/feed/kafkafeed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

// StartFrom is the setting start_from.
type StartFrom struct {
	Address  source.Address
	Position Position
}

// String describes the setting, as table.Import.From stores it. It is empty for nil.
func (s *StartFrom) String() string {
	if s == nil {
		return ""
	}
	return s.Address.String() + s.Position.describe()
}

// Settings are those of one table.
type Settings struct {
	kafkafeed.Settings
	// StartFrom is nil if it is not set.
	StartFrom *StartFrom
	// Turns bounds how many data files all tables read at once.
	Turns tasks.Turns
}

// Feed implements feed.Feed. For a table that has nothing to do with an import, it is just the topic's feed.
type Feed struct {
	*kafkafeed.Feed
	topics   *kafkafeed.Topics
	topic    string
	table    feed.Table
	settings Settings
	log      *slog.Logger
	// backoff belongs to Plan.Run.
	backoff backoff
}

// New returns the feed of a topic into a table. It sends no request.
func New(topics *kafkafeed.Topics, topic string, into feed.Table, settings Settings) *Feed {
	return &Feed{
		Feed: topics.NewFeed(topic, into, settings.Settings), topics: topics, topic: topic, table: into,
		settings: settings, log: topics.Log.With("table", into.Name()),
	}
}

// Check implements feed.Feed. It does not look at the other table.
func (f *Feed) Check(ctx context.Context) (feed.Plan, error) {
	head := f.table.Head()
	ofTopic, err := f.Feed.Check(ctx)
	if err != nil {
		return nil, err
	}
	p := &plan{Plan: ofTopic, feed: f, isNew: head == nil}
	if head != nil {
		p.stored = head.Progress.Import
	}
	if f.settings.StartFrom == nil && p.stored == (table.Import{}) {
		return ofTopic, nil
	}
	return p, nil
}

// Reached implements feed.Feed. No read is fresh before the import is whole.
func (f *Feed) Reached(p table.Progress, end feed.End) bool {
	return !p.Import.IsUnderWay() && f.Feed.Reached(p, end)
}

// faultf returns the fault of an import that cannot go on for now.
func (f *Feed) faultf(format string, args ...any) *feed.Fault {
	return feed.Faultf(status.Import, "cannot import %s: %s", f.settings.StartFrom.Address, fmt.Sprintf(format, args...))
}

package runner

import (
	"context"
	"log/slog"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

// Options are the parts that a Set works with. It closes none of them.
type Options struct {
	Store   *table.Store
	Sources Sources
	// Lake is nil if there is none. NewLakeOwner returns a new owner of a table in it, and sends no request.
	Lake         *lake.Lake
	NewLakeOwner func(name, source string) *lake.Owner
	// Node is this gateway's address in a cluster, which needs a lake. Without one it is empty,
	// and every table is assigned to the set.
	Node   string
	Memory memory.Budgets
	Clock  clock.Clock
	Log    *slog.Logger
	// OnFreshnessWait is told how long each read waited for its table to catch up.
	OnFreshnessWait func(table string, waited time.Duration)
}

func (o *Options) isClustered() bool { return o.Node != "" }

// Sources knows what there is to make tables of, by name: for Kafka, the topics.
type Sources interface {
	// List returns the sources that exist now.
	List(ctx context.Context) ([]string, error)
	// CheckAccess returns an error if List may leave the source out for lack of a right.
	CheckAccess(ctx context.Context, source string) error
	// Outage is as in feed.Inspector.
	Outage() *feed.Fault
	// Serves reports whether the settings make a table of the source.
	Serves(source string) bool
	// Settings returns those of the source's table under a name, which is empty if there is no table yet.
	Settings(name, source string) Settings
	// NewFeed must not block, or call the set. A feed that reads other tables does so once it is used.
	NewFeed(source string, into feed.Table) feed.Feed
}

// Settings are those of one table.
type Settings struct {
	// Name is the name that the table should have. One that exists keeps its own, until it is renamed.
	Name  string
	Terms feed.Terms
	Table table.Options
	// MaskID identifies the table's masks.
	MaskID string
	// CheckInputMasks is set for a view, and takes the place of MaskID. It returns an error if any of the
	// inputs was stored under other masks than the settings now give it. Every read calls it.
	CheckInputMasks func([]table.Input) error
	// MaxWait, FailsWhenStale, EraseWithin and RollEvery are the settings max_wait, on_stale,
	// erase_within and roll_every.
	MaxWait        time.Duration
	FailsWhenStale bool
	EraseWithin    time.Duration
	RollEvery      time.Duration
	// WaitsForBackfill is set by on_backfill: wait.
	WaitsForBackfill bool
	// Revision is equal for two versions of the config file only if they give the table the same settings.
	Revision string
	// PollEvery is how often the feed tells the table where its source ends.
	PollEvery time.Duration

	// UnusedFields and UnusedInMode describe the settings that do nothing for the table as it is.
	UnusedFields func(*schema.Schema, *schema.DecodeSettings) []string
	UnusedInMode func(mode schema.Mode, allTablesAre func(schema.Mode) bool) []string
}

func (s Settings) isView() bool { return s.CheckInputMasks != nil }

// hasOwnName reports whether the settings name the table, so that its name does not come from its source's.
func (s Settings) hasOwnName(source string) bool { return s.Name != table.PlainName(source) }

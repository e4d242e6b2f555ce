package viewset

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/runner"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view"
	"github.com/frazil-io/frazil/internal/view/registry"
)

// noTopics serves no topic.
type noTopics struct{ runner.Sources }

func (noTopics) List(context.Context) ([]string, error) { return nil, nil }
func (noTopics) Outage() *feed.Fault                    { return nil }
func (noTopics) Serves(string) bool                     { return false }

func (noTopics) Settings(_, topic string) runner.Settings { return runner.Settings{Name: topic} }

func TestOnlyALeftoverViewIsRemovedAndOnlyAfterItsTime(t *testing.T) {
	ctx, log := t.Context(), slog.New(slog.DiscardHandler)
	store, err := table.OpenStore(disk.OS{}, t.TempDir(), time.Now)
	require.NoError(t, err)
	defer store.Close()
	for name, source := range map[string]string{"leftover": view.Source("leftover"), "unserved": "unserved"} {
		created, err := store.Create(name, table.Options{}, table.Progress{Source: source})
		require.NoError(t, err)
		created.Close()
	}
	definitions, err := registry.Open(store, nil)
	require.NoError(t, err)
	c := stateOf(t, "", nil).config
	s, err := Open(ctx, Options{Config: func() *config.Config { return c }, Registry: definitions, Log: log})
	require.NoError(t, err)
	tables, err := runner.Start(ctx, runner.Options{
		Store: store, Sources: s.Beside(noTopics{}), Clock: clock.System{}, Log: log,
	})
	require.NoError(t, err)
	defer tables.Close()
	s.Start(ctx, tables) // which starts no keeper, since there is no DuckDB
	defer s.Stop()

	k, start := newKeeper(s), time.Now()
	storedAfter := func(passed time.Duration) []string {
		k.keep(ctx, start.Add(passed))
		names, err := store.Names()
		require.NoError(t, err)
		return names
	}
	require.ElementsMatch(t, []string{"leftover", "unserved"}, storedAfter(0))
	require.ElementsMatch(t, []string{"leftover", "unserved"}, storedAfter(leftoverTime-time.Second))
	require.Equal(t, []string{"unserved"}, storedAfter(leftoverTime))
}

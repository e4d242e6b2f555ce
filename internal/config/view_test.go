package config

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/table/keyindex"
	"github.com/frazil-io/frazil/internal/view"
)

func TestAViewTakesOnlyTheSettingsThatSuitIt(t *testing.T) {
	c := checked(t, `
sql_dialect: postgres
retention: 1d
mask_key: 0123456789abcdef
max_wait: 7s
tables:
  "*": {key: [id], order_by: at, mask: {email: drop}, history: 2h, index: [a]}
  made: {index: [b], on_stale: fail}
  orders: {name: raw_orders, mask: {note: drop}, index: [c]}
views:
  paid:
    sql: |
      select 1
    incremental: required
    history: 3h
  orders: {sql: from raw_orders}
`)
	require.Equal(t, []view.Definition{
		{Name: "orders", SQL: "from raw_orders", Dialect: dialect.Postgres},
		{Name: "paid", SQL: "select 1", Dialect: dialect.Postgres, RequiresIncremental: true},
	}, c.FileViews())

	paid := c.View("paid")
	options := paid.TableOptions()
	require.Equal(t, keyindex.Arrival, options.Rule)
	require.Empty(t, options.Key)
	require.Empty(t, options.OrderBy)
	require.Zero(t, options.Retention)
	require.Empty(t, paid.MaskID())
	require.Equal(t, 3*time.Hour, options.History)
	require.Equal(t, []string{"a"}, options.Index)
	require.Equal(t, Duration(7*time.Second), paid.MaxWait)

	made := c.View("made")
	require.Equal(t, List{"b"}, made.Index)
	require.Equal(t, Word("fail"), made.OnStale)
	require.Equal(t, Duration(2*time.Hour), made.History)
	require.Equal(t, List{"a"}, c.View("orders").Index, "the entry orders is the topic's")
}

func TestBadViewsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"views: [a]":                                               "views must map names",
		"views: {Paid: {sql: a}}":                                  "a-z, 0-9 and _",
		"views: {v: select 1}":                                     "give the query under sql",
		"views: {v: {index: [a]}}":                                 "needs a query",
		"views: {v: {sql: a, query: b}}":                           `unknown field "query"`,
		"views: {v: {sql: a, incremental: always}}":                "auto, required",
		"views: {v: {sql: a, history: 0s}}":                        "must be more than 0",
		"views: {v: {sql: a, key: [id]}}":                          "cannot have the setting key",
		"views: {v: {sql: a, retention: 1d}}":                      "cannot have the setting retention",
		"views: {v: {sql: a, mask: {email: drop}}}":                "mask the field in the table that the view reads",
		"views: {v: {sql: a}}\ntables: {v: {mask: {email: drop}}}": "mask the field in the table that the view reads",
		"views: {v: {sql: " + strings.Repeat("a", 64<<10+1) + "}}": "at most 65536 bytes",
	} {
		c := &Config{}
		require.NoError(t, kong.ApplyDefaults(c))
		require.NoError(t, c.Read(writeFile(t, filepath.Join(t.TempDir(), "frazil.yaml"), "brokers: [a:9092]\nmask_key: 0123456789abcdef\n"+text)))
		require.ErrorContains(t, c.Check(), want, "%.80s", text)
	}
}

package query

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/view"
)

func TestStatementsAboutViewsAreRead(t *testing.T) {
	named, defined := view.Definition{Name: "v"}, view.Definition{Name: "v", SQL: "from t"}
	for text, want := range map[string]*viewStatement{
		"select 1":       nil,
		"explain from t": nil,
		"drop table t":   nil,
		"/* a */ Create Materialized View V as from t;":                 {Definition: defined},
		`create or replace materialized view frazil.live."v" as from t`: {Definition: defined, ifExists: ReplaceExisting},
		"create materialized view if not exists v as from t with data":  {Definition: defined, ifExists: KeepExisting},
		"explain create materialized view v with (incremental = 'required') as from t": {
			action: explainNewView, Definition: view.Definition{Name: "v", SQL: "from t", RequiresIncremental: true},
		},
		"explain materialized view live.v":   {action: explainView, Definition: named},
		"drop materialized view if exists v": {action: dropView, Definition: named, mayBeMissing: true},
	} {
		got, err := viewStatementOf(&Request{SQL: text})
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for text, want := range map[string]string{
		"create materialized view":                                      "the view's name",
		"create or replace materialized":                                "write CREATE",
		"create materialized view v as":                                 "write CREATE",
		"create materialized view v with (":                             "write CREATE",
		"create materialized view log.v as from t":                      "namespace live",
		`create materialized view "a b" as from t`:                      "a-z, 0-9 and _",
		"create materialized view v (a) as from t":                      "no list of columns",
		"create materialized view v with (index = 'a') as from t":       "the only option",
		"create materialized view v as from t with no data":             "always filled",
		"create materialized view v as from t where a = $1":             "parameters",
		"create or replace materialized view if not exists v as from t": "not both",
		"drop materialized view v cascade":                              "no CASCADE",
		"drop materialized view v, w":                                   "one name",
		"refresh materialized view v":                                   "needs no REFRESH",
		"show materialized views":                                       "pg_matviews",
		"explain analyze create materialized view v as from t":          "leave out ANALYZE",
		"create view v as from t":                                       "write CREATE MATERIALIZED VIEW",
	} {
		_, err := viewStatementOf(&Request{SQL: text})
		require.ErrorContains(t, err, want, text)
	}
}

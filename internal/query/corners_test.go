//go:build cgo

package query

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
)

func newCornerRig(t *testing.T) *rig {
	r := newRig(t, 0, Options{})
	r.columns = randomColumns
	r.create("t", randomIndexes...)
	r.commit("t",
		`{"id":1} {"customer":1,"word":"A","note":"a","rough":16384.1,"ratio":0.1,"price":0.35,"items":[{"id":7}]}`,
		`{"id":4} {"live":{"t":{"id":9}}}`,
		`{"id":2} {"customer":1,"word":"b","note":"B","rough":1.3,"ratio":0.7,"price":1,"items":[{"id":1}]}`,
		`{"id":3} {"customer":2,"word":"c","note":"x","rough":0.35,"ratio":0.3,"price":0}`)
	return r
}

// The random queries of ways_test.go have none of these forms.
func TestOddQueriesGiveWhatAScanDoes(t *testing.T) {
	t.Parallel()
	r := newCornerRig(t)
	one, two := NumberParam("1"), NumberParam("2")
	queries := []Request{
		// A result's names may have the text of its query, or a parameter's value.
		request("SELECT EXISTS (SELECT 1 FROM t WHERE id = 1)"),
		request("SELECT EXISTS (SELECT 1 FROM t WHERE id = 2)"),
		request("SELECT s FROM (SELECT (SELECT word FROM t WHERE id = 1)) s"),
		request("SELECT s FROM (SELECT id + $2 FROM t WHERE id = $1) s", one, two),
		request("SELECT COLUMNS($1) AS '\\0' FROM t WHERE id = 1", Param{Text: "word"}),
		request("SELECT COLUMNS($1) AS '\\0' FROM t WHERE id = 1", Param{Text: "note"}),
		request("PIVOT (SELECT word, id FROM t WHERE id = 1) ON word IN ('A') USING sum(id + $1), count(*)", two),
		request(`SELECT "O", O.ID + 1 FROM t "O" WHERE id = 1`),
		// The table and its WHERE are not where they seem to be.
		request("FROM t SELECT t WHERE id = 1"),
		request("SELECT id + 1 FROM t WHERE customer = 1 \u00a0LIMIT 1"),
		request("SELECT id + 1 FROM t WHERE customer = 1\u3000ORDER\u2003BY id DESC"),
		// One constant changes what another means.
		request("SELECT id FROM t WHERE word BETWEEN 'a' AND 'B' COLLATE nocase"),
		request("SELECT id FROM t WHERE price = ANY(['0.35', 1]) ORDER BY 1"),
		request("SELECT id FROM t WHERE list_contains(['0.35', 1], price) ORDER BY 1"),
		// A table's name hides a column's, and a lambda's parameter.
		request("SELECT live.t.id FROM t WHERE id = 4"),
		request("SELECT id FROM t WHERE list_contains([t.id FOR t IN items], 1) AND customer = 1"),
		// An error suggests names from all of the table's columns.
		request("SELECT nte FROM t WHERE id = 1"),
	}
	// DuckDB rounds twice when it makes a fraction of a decimal with many digits.
	for _, c := range []struct {
		column, value string
		scale         uint8
	}{{"rough", "16384.1", 3}, {"rough", "1.3", 12}, {"rough", "0.35", 11}, {"ratio", "0.7", 23}, {"ratio", "0.1", 25}} {
		for _, op := range []string{" < $1", " > $1"} {
			value := Param{Type: pgcatalog.DecimalOf(38, c.scale), Text: c.value}
			queries = append(queries, request("SELECT id FROM t WHERE "+c.column+op, value))
		}
	}
	for _, q := range queries {
		for _, q.Dialect = range []dialect.Dialect{dialect.DuckDB, dialect.Postgres} {
			want, wantErr := r.outcome(scanning(q))
			got, err := r.outcome(q)
			about := fmt.Sprint(q.SQL, q.Params, q.Dialect)
			assert.Equal(t, wantErr, err, about)
			assert.Equal(t, want, got, about)
			if q.Dialect == dialect.DuckDB && !strings.Contains(q.SQL, "nte") {
				assert.NoError(t, wantErr, about)
			}
		}
	}
	assert.Equal(t, "2", r.query("SELECT id FROM t WHERE word = note.lower()"), "that is no constant")
}

func TestQueriesOfLongIDsShareATemplate(t *testing.T) {
	t.Parallel()
	r := newShop(t, 1, Options{})
	r.commit("t", `{"id":9223372036854775807} {"note": "last"}`)
	require.Equal(t, `"n0"`, r.query("SELECT note FROM t WHERE id = 0"))
	require.Equal(t, `"last"`, r.query("SELECT note FROM t WHERE id = 9223372036854775807"))
	require.Empty(t, r.query("SELECT note FROM t WHERE id = 9223372036854775808"))
	require.Equal(t, 1, r.engine.templates.entries.Len())
}

func TestTheCachesCountTheColumnsOfAWideTable(t *testing.T) {
	t.Parallel()
	const columns = 500
	r := newRig(t, 0, Options{})
	r.create("t")
	var members []string
	for i := range columns {
		members = append(members, fmt.Sprintf(`"c%d": 1`, i))
	}
	r.commit("t", `{"id":1} {`+strings.Join(members, ",")+"}")
	q := request("SELECT * FROM t WHERE id = $1", NumberParam("1"))
	_, _, err := r.engine.Describe(t.Context(), q)
	require.NoError(t, err)
	require.Greater(t, r.engine.parsed.bytes, int64(64*columns))
	_, err = r.try(q)
	require.NoError(t, err)
	require.Greater(t, r.engine.templates.bytes, int64(256*columns))
}

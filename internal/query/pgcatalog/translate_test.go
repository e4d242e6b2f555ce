package pgcatalog

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/query/token"
)

// words returns the tokens with one space between them.
func words(l token.List) string {
	var texts []string
	for _, t := range l {
		texts = append(texts, t.Text)
	}
	return strings.Join(texts, " ")
}

func tokens(text string) token.List {
	statements, _ := token.Split(text)
	return statements[0]
}

func TestAnIndexCanServeWhatTranslateGives(t *testing.T) {
	for condition, want := range map[string]string{
		`x = ANY ('{1,-2}'::bigint[])`:                                               `x IN (1, -2)`,
		`x = any('{a,"it''s"}'::pg_catalog.text[])`:                                  `x IN ('a', 'it''s')`,
		`x = any(E'{"a\\\\b"}'::text[])`:                                             `x IN ('a\b')`,
		`x <> all('{2026-01-31,NULL}'::date[])`:                                      `x NOT IN ('2026-01-31'::date, NULL)`,
		`x = any('{1.5}'::numeric(9,2)[])`:                                           `x IN ('1.5'::numeric(9,2))`,
		`x < TO_DATE('2026-01-31', 'YYYY-MM-DD')`:                                    `x < CAST('2026-01-31' AS DATE)`,
		`x < to_date('2026-01-02', 'YYYY-DD-MM')`:                                    `x < to_date('2026-01-02', 'YYYY-DD-MM')`,
		`x < to_timestamp('2026-01-31 12:00:00.500000', 'YYYY-MM-DD HH24:MI:SS.US')`: `x < CAST('2026-01-31 12:00:00.500000' AS TIMESTAMPTZ)`,
		`x = any(array[$1, 'b'])`:                                                    `x IN ($1, 'b')`,
		`y in (select y from u where a or not (u.x <> all(array[1])))`:               `y in (select y from u where a or not (u.x NOT IN (1)))`,
		`y between 1 and 2 and x = any(array[1])`:                                    `y between 1 and 2 and x IN (1)`,
		`x = '{0a1b-2c3d}' and (y = '{"id":1}')`:                                     `x = '{0a1b-2c3d}' and (y = '{"id":1}')`,
	} {
		const query = "select 1 from t where "
		require.Equal(t, words(tokens(query+want)), words(Translate(tokens(query+condition))))
	}
}

// DuckDB can run these as they are. An edit would break them, or change the name of a column.
func TestTranslateLeavesWhatDuckDBReads(t *testing.T) {
	for _, text := range []string{
		`select 1 from t where x == any(array[1])`,
		`select 1 from t where s like 'a%' = any(array[true])`,
		`select 1 from t where x between 1 and y = any(array[true])`,
		`select x = any(array[1]) from t group by x = any(array[1])`,
		`from t select x = any(array[1])`,
		`with u as (select * from t where true) select x = any(array[1]) from u`,
		`select 1 from t where true union select x = any(array[1]) from t`,
		`select count(*) filter (where x = any(array[1])), (select 1 from t where (s = '{}')) from t`,
		`select count_if(s = '{}') from t group by (s = '{}')`,
	} {
		require.Equal(t, text, Translate(tokens(text)).String())
	}
}

func TestTranslateTakesAnyTokens(t *testing.T) {
	pieces := strings.Fields(`( ( ) ) [ ] [] , . :: = <> @> ~ $1 1 x '{1}' '^pg_' E'{}' "" select from as cast any all array
		pg_catalog pg_catalog. operator collate regclass ::regclass regproc int[] pg_type typsend unnest unnest(x)
		where and between array[ current_setting( to_regclass( any( cast( information_schema pg_index attnum=any( indkey)`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var text string
		for range 1 + random.IntN(9) {
			text += " " + pieces[random.IntN(len(pieces))]
		}
		require.NotPanics(t, func() { Translate(tokens(text)) }, text)
	}
}

func TestParseArrayReadsWhatPgxWrites(t *testing.T) {
	pieces := []string{"a", " ", "{", "}", ",", `"`, `\`, "null", "é", "\n"}
	random, types := rand.New(rand.NewPCG(3, 4)), pgtype.NewMap()
	for range 2000 {
		want := make([]*string, 1+random.IntN(3))
		for i := range len(want) - random.IntN(2) {
			want[i] = new("")
			for range random.IntN(4) {
				*want[i] += pieces[random.IntN(len(pieces))]
			}
		}
		text, err := types.Encode(pgtype.TextArrayOID, pgtype.TextFormatCode, want, nil)
		require.NoError(t, err)
		got, _, ok := ParseArray(string(text))
		require.True(t, ok, "%q", text)
		require.Equal(t, want, got, "%q", text)
	}

	got, dimensions, ok := ParseArray(` [1:2][1:2]={ { a b , "c" }, {\ d\ , Null} } `)
	require.True(t, ok)
	require.Equal(t, 2, dimensions)
	require.Equal(t, []*string{new("a b"), new("c"), new(" d "), nil}, got)
	for _, text := range []string{"", "a", "[1]", "{", "{a", "{a,}", "{,a}", `{"a"b}`, `{a"b"}`, "{a}b", "{a}{b}", `{"a}`} {
		_, _, ok := ParseArray(text)
		require.False(t, ok, text)
	}
}

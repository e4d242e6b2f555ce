package dialect

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/query/token"
)

// What translated queries answer is compared with PostgreSQL in test/conformance/test_dialect.py.

func tokens(t *testing.T, sql string) token.List {
	t.Helper()
	statements, ok := token.Split(sql)
	require.True(t, ok)
	require.Len(t, statements, 1)
	return statements[0]
}

func TestConditionsStayPlainForThePlanner(t *testing.T) {
	for condition, want := range map[string]string{
		"id = $1 AND buyer.email IN ('a', 'b')": `(("id" = $1) AND ("buyer"."email" IN ('a', 'b')))`,
		"n BETWEEN -1 AND $1::int":              `("n" BETWEEN (-1) AND CAST($1 AS INTEGER))`,
		"a IS NULL AND 'x' = ANY(tags)":         `(("a" IS NULL) AND ('x' = ANY ("tags")))`,
		"a = 1 AND doc->>'k' = 'x'":             `(("a" = 1) AND (("doc" ->> 'k') = 'x'))`,
		"tags @> $1::text[]":                    `("tags" @> CAST($1 AS VARCHAR[]))`,
		"day >= DATE '2026-01-31'":              `("day" >= CAST('2026-01-31' AS DATE))`,
		"at > now() - interval '1 day'":         `("at" > (now() - CAST('1 day' AS INTERVAL)))`,
	} {
		sql, err := Translate(tokens(t, "select *, ID from t where "+condition+" limit 3"))
		require.NoError(t, err)
		assert.Equal(t, `SELECT *, "id" FROM "t" WHERE `+want+" LIMIT 3", sql)
	}
}

func TestTextStaysText(t *testing.T) {
	sql, err := Translate(tokens(t, `select E'\'; --{1}' as "a"" --", $x$'$x$ || '{2}' as b -- /`))
	require.NoError(t, err)
	assert.Equal(t, `SELECT '''; --{1}' AS "a"" --", ('''' || '{2}') AS "b"`, sql)
}

func TestOtherStatementsAreLeftAlone(t *testing.T) {
	for _, statement := range []string{"delete from t where a / 2 = 1", "describe t"} {
		sql, err := Translate(tokens(t, statement))
		require.NoError(t, err)
		assert.Equal(t, statement, sql)
	}
}

func TestOrdinaryQueriesGetNoNotice(t *testing.T) {
	for _, sql := range []string{
		"select * from orders where id = 7 and email like 'a%' order by placed limit 10",
		"select status, count(*) as n, sum(total) as total, avg(total) as mean from orders group by 1 order by n desc",
		"select a + b * 2 as c, total / 100.0 as d, first || ' ' || last as name, lower(trim(s)) as s from t",
		"select date_trunc('day', at) as day, extract(year from at) as y, coalesce(a, 0) as a from t order by 1 desc nulls last",
		"select o.id from orders o join customers c on c.id = o.customer where 'x' = any(tags) and (doc->>'k') = 'v'",
		"select id from (select id, count(*) from t group by id) u where s ~ '^abc$'",
		"select relname, 1 + 1 from pg_class where relname ~ '^a' order by 1 desc",
		"select count(*) from pg_information.tables",
		"from t select 7 / 2",
	} {
		assert.Empty(t, Notices(tokens(t, sql)), sql)
	}
}

func TestANoticeNamesEachConstructOnce(t *testing.T) {
	notices := Notices(tokens(t, "select a / b as x, c / d as y, format('') as z from pg_shop where s ~ 'a' order by x desc"))
	require.Len(t, notices, 4)
	for i, construct := range []string{"/ gives", "format", "~ needs", "DESC"} {
		assert.Contains(t, notices[i], construct)
		assert.Contains(t, notices[i], "sql_dialect")
	}
}

func TestHugeQueriesAreRefusedOrTranslated(t *testing.T) {
	longName := strings.Repeat("a", 400_000)
	for sql, code := range map[string]string{
		"select " + strings.Repeat("(", 40_000):                                                       overLimit,
		"select 1" + strings.Repeat(" + a", 40_000):                                                   overLimit,
		"select a" + strings.Repeat("::text", 40_000):                                                 overLimit,
		"select * from " + strings.Repeat("(", 40_000):                                                overLimit,
		"select " + strings.Repeat("sum(", 50) + "a" + strings.Repeat(")", 50):                        overLimit,
		"select " + strings.Repeat("(", 50) + "a" + strings.Repeat(" between symmetric 1 and 2)", 50): overLimit,
		"select 1" + strings.Repeat(", sum(sum(sum(sum(sum(sum(sum(sum(sum(a)))))))))", 1500):         overLimit,
		"select regexp_match(s, '" + strings.Repeat("(a)", 3000) + "')":                               overLimit,
		"select substring(s from '" + strings.Repeat(`\w`, 20_000) + "')":                             overLimit,
		"select sum(a) over (" + strings.Repeat("'a long text' ", 40_000) + ")":                       overLimit,
		"select *" + strings.Repeat(", *", 1000) + " from a join b using (" + longName + ")":          overLimit,
		strings.Repeat("select * from (", 400) + "table " + longName + strings.Repeat(")", 400):       overLimit,
		"select * from " + longName + strings.Repeat(" cross join a", 400):                            overLimit,
		"select '{" + strings.Repeat("a,", 100_000) + "a}'::text[]":                                   "",
		"select 1 = any('[1:2000000000]={1}')":                                                        unsupported,
		"select 1 where a in (0" + strings.Repeat(",1", 40_000) + ")":                                 "",
		"select 1 where a" + strings.Repeat(" or a = 1", 20_000):                                      "",
	} {
		_, err := Translate(tokens(t, sql))
		if code == "" {
			assert.NoError(t, err, sql[:30])
			continue
		}
		var refusal *Error
		require.ErrorAs(t, err, &refusal, sql[:30])
		assert.Equal(t, code, refusal.Code, sql[:30])
	}
}

// Every query of either dialect passes through the parser, so no text may make it panic.
func TestBrokenQueriesGiveErrors(t *testing.T) {
	words := strings.Fields(`select from where as ( ( ) ) ) , , [ ] { } : :: . * + - / % ^ || ~ = < @> -> #>> a b 1 0 -1 1.5 1e99 $1
		'' 'a' '{}' '{1}' '{1,{2}}' '{1,}' '\x00' 'YYYY' '9,9' '(' '\' E'\u' E'\ ' " $$ null case when then else end in not is like similar to escape
		between and any all array interval numeric text char timestamp with time zone at join using on group order by desc over
		within filter distinct values union limit lambda cast extract trim substring position`)
	var names []string
	for name := range functionNames {
		names = append(names, name)
	}
	names = append(names, "generate_series", "unnest")
	slices.Sort(names)
	chance := rand.New(rand.NewPCG(1, 2))
	pick := func(from []string) string { return from[chance.IntN(len(from))] }
	operands := strings.Fields(`a * 1 -1 1.5 $1 null '' 'a' '{}' '(' '\' '9,' '.' 'FM' array[] (1,2) x=>1 1::text`)
	translated := 0
	for i := range 20_000 {
		var parts []string
		for range chance.IntN(8) {
			parts = append(parts, pick(words))
		}
		sql := "select " + strings.Join(parts, " ")
		if i%2 == 0 {
			parts = parts[:len(parts)/2]
			for j := range parts {
				parts[j] = pick(operands)
			}
			sql = "select " + pick([]string{"", "* from "}) + pick(names) + "(" + strings.Join(parts, ", ") + ")"
		}
		require.NotPanics(t, func() {
			if _, err := Translate(tokens(t, sql)); err == nil {
				translated++
			}
		}, sql)
	}
	assert.Greater(t, translated, 1000)
}

func TestRaised(t *testing.T) {
	assert.Equal(t, &Error{"22012", "division by zero"},
		Raised("Conversion Error: Could not convert string 'SQLSTATE 22012: division by zero' to BOOL"))
	assert.Nil(t, Raised("Conversion Error: Could not convert string 'maybe' to BOOL"))
}

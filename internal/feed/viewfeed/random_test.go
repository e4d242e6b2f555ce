//go:build cgo

package viewfeed_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/system/memory"
)

var (
	seeds     = flag.Int("seeds", 2, "how many seeds the test of random queries takes")
	firstSeed = flag.Int("first-seed", 0, "the first of those")
)

// queryMaker makes random queries. Each gives the integer columns a, b and c, so that any can be built on any other.
type queryMaker struct {
	*rand.Rand
	// views may be read as tables are.
	views   []string
	aliases int
}

func (m *queryMaker) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

func (m *queryMaker) column(alias string) string { return alias + "." + m.pick("a", "b", "c") }

func (m *queryMaker) alias() string {
	m.aliases++
	return fmt.Sprint("t", m.aliases)
}

func (m *queryMaker) table() string {
	if len(m.views) > 0 && m.IntN(4) == 0 {
		return "select a, b, c from " + m.pick(m.views...)
	}
	return m.pick(
		"select id as a, customer as b, quantity as c from orders",
		"select customer as a, ship.region as b, quantity as c from orders",
		"select id as a, region as b, referrer as c from customers",
		"select id as a, id % 2 as b, length(name) as c from regions",
		"select customer as a, id as b, millis // 3000 as c from clicks")
}

func (m *queryMaker) condition(alias string) string {
	return m.column(alias) + m.pick(" > 1", " < 9", " is not null", " % 2 = 0", " is distinct from 3")
}

func (m *queryMaker) query(depth int) string {
	if depth == 0 {
		return m.table()
	}
	x, y := m.alias(), m.alias()
	from := "(" + m.query(depth-1) + ") " + x
	other := func() string { return "(" + m.query(m.IntN(depth)) + ") " + y }
	equality := m.column(x) + " = " + m.column(y)
	if m.IntN(4) == 0 {
		equality += " and " + m.pick(m.condition(x), m.condition(y), m.column(x)+" = "+m.column(y))
	}
	all := fmt.Sprintf("select %s.a, %[1]s.b, %[1]s.c from %s", x, from)
	aggregate := func(of string) string {
		function := m.pick("count(*)", "count(%s)", "sum(%s)", "sum(%s)", "min(%s)", "max(%s)", "count(distinct %s)",
			"floor(avg(%s) + 0.001)", "sum(%s) filter (where "+m.condition(of)+")")
		return strings.Replace(function, "%s", m.column(of), 1) + "::bigint"
	}
	switch m.IntN(14) {
	case 0:
		return fmt.Sprintf("select %s as a, %s as b, %s as c from %s where %s",
			m.column(x), m.column(x)+m.pick(" + 1", " // 2", " // 3"), m.column(x), from, m.condition(x))
	case 1, 2:
		return fmt.Sprintf("select %s as a, %s as b, %s as c from %s %s join %s on %s",
			m.column(x), m.column(y), m.column(m.pick(x, y)), from, m.pick("", "", "left", "left", "right"), other(), equality)
	case 3:
		z := m.alias()
		return fmt.Sprintf("select %s as a, %s as b, %s as c from %s %s join %s on %s %s join (%s) %s on %s = %s",
			m.column(x), m.column(y), m.column(z), from, m.pick("", "left"), other(), equality, m.pick("", "left"),
			m.table(), z, m.column(z), m.column(m.pick(x, y)))
	case 4:
		return fmt.Sprintf("%s where %s exists (select 1 from %s where %s)", all, m.pick("", "not"), other(), equality)
	case 5:
		return fmt.Sprintf("%s where %s %s in (select %s from %s)", all, m.column(x), m.pick("", "", "not"), m.column(y), other())
	case 6:
		return fmt.Sprintf("select %s.a, %[1]s.b, (select %s from %s where %s) as c from %s", x, aggregate(y), other(), equality, from)
	case 7, 8:
		return fmt.Sprintf("select %s as a, %s as b, %s as c from %s group by %s %s", m.column(x)+m.pick("", "", " // 2"),
			aggregate(x), aggregate(x), from, m.pick("1", "1", "1, "+m.column(x)), m.pick("", "", "having "+aggregate(x)+" > 1"))
	case 9:
		return fmt.Sprintf("select distinct %s as a, %s as b, 1::bigint as c from %s", m.column(x), m.column(x), from)
	case 10:
		window := m.pick("row_number()", "rank()", "sum("+m.column(x)+")", "lag("+m.column(x)+")")
		return fmt.Sprintf("select %s.a, %[1]s.b, %s over (partition by %s order by %[1]s.c, %[1]s.a, %[1]s.b)::bigint as c from %[4]s %s",
			x, window, m.column(x), from, "")
	case 11:
		return fmt.Sprintf("%s %s select %s as a, %s as b, %s as c from %s", all,
			m.pick("union all", "union all", "union", "except", "intersect", "except all"), m.column(y), m.column(y), m.column(y), other())
	case 12:
		top := fmt.Sprintf("select %s.a, %[1]s.b from %s where %s order by %s desc, 1, 2 limit 2", y, other(), equality, m.column(y))
		return fmt.Sprintf("select %s as a, l.a as b, l.b as c from %s %s join lateral (%s) l on true",
			m.column(x), from, m.pick("", "left"), top)
	default:
		return fmt.Sprintf("select %s.a, unnest([%s, %s]) as b, %[1]s.c from %[4]s", x, m.column(x), m.column(x), from)
	}
}

// Each view is compared with its query, in which the views that it reads are replaced by theirs.
func TestRandomQueriesStayEqualToTheirViews(t *testing.T) {
	t.Parallel()
	const viewsPerSeed = 16
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newShop(t, uint64(seed), 4+seed%3*8, func(b *memory.Budgets) {
				if seed%2 == 1 { // so little that most rows are scanned, and not read
					b.Refreshes = 32 << 10
				}
			})
			maker := &queryMaker{Rand: s.random}
			var with, plain []string
			for i := range viewsPerSeed {
				depth := 1 + maker.IntN(3)
				name, sql := fmt.Sprint("v", i), maker.query(depth)
				s.define(name, sql)
				if strings.Contains(sql, " from v") {
					plain = append(plain, "with "+strings.Join(with, ", ")+" "+sql)
				} else {
					plain = append(plain, sql)
				}
				if depth == 1 && len(maker.views) < 4 {
					maker.views, with = append(maker.views, name), append(with, fmt.Sprintf("%s as (%s)", name, sql))
				}
			}
			for round := range *rounds {
				for i := 0; i < viewsPerSeed && !t.Failed(); i++ {
					if round == 0 || s.random.IntN(5) > 0 { // or else the next refresh spans more commits
						s.check(fmt.Sprint("v", i), plain[i])
					}
				}
				s.churn()
				if round%4 == 2 {
					s.restart()
				}
			}
			var partialRuns int64
			for i := range viewsPerSeed {
				s.check(fmt.Sprint("v", i), plain[i])
				upkeep := s.status(fmt.Sprint("v", i)).View
				require.NotContains(t, upkeep.LastFullRun, "was not stored", plain[i])
				require.NotContains(t, upkeep.Reason, "DuckDB does not take", plain[i])
				partialRuns += upkeep.Refreshes - upkeep.FullRuns
			}
			require.Positive(t, partialRuns)
		})
	}
}

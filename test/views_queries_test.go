//go:build cgo

package test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// relation is a table, a view or a subquery. All have the columns id, k, s and n, so that any can stand in any place.
type relation struct {
	// name is empty for a subquery, and sql for a table.
	name, sql string
	// rows is about how many it has, which keeps joins of joins small.
	rows int
}

func (r relation) String() string {
	if r.name == "" {
		return "(" + r.sql + ")"
	}
	return r.name
}

// queryMaker makes random queries. None has a result that depends on how a tie is broken, or on the order of a sum.
type queryMaker struct {
	random        *rand.Rand
	tables, views []relation
}

// mostJoinedRows bounds the estimate of a join's result.
const mostJoinedRows = 600

func (q *queryMaker) pick(choices ...string) string { return choices[q.random.IntN(len(choices))] }

// addView makes a view that may read the earlier ones. Each shape comes in turn, with random ones within it.
func (q *queryMaker) addView(shape int) {
	shapes := q.shapes()
	made := shapes[shape%len(shapes)](q.random.IntN(2))
	made.name = fmt.Sprint("v", len(q.views))
	q.views = append(q.views, made)
}

func (q *queryMaker) shapes() []func(depth int) relation {
	return []func(int) relation{
		q.filter, q.group, q.join, q.window, q.union, q.exists, q.joinedGroup, q.unnest, q.distinct, q.wholeTable, q.diamond,
	}
}

func (q *queryMaker) table() relation { return q.tables[q.random.IntN(len(q.tables))] }

// source returns something to read, with at most so many levels of subqueries.
func (q *queryMaker) source(depth int) relation {
	shapes := q.shapes()
	switch {
	case depth > 0 && q.random.IntN(3) > 0:
		return shapes[q.random.IntN(len(shapes))](depth - 1)
	case len(q.views) > 0 && q.random.IntN(4) == 0:
		return q.views[q.random.IntN(len(q.views))]
	default:
		return q.table()
	}
}

func selecting(rows int, format string, args ...any) relation {
	return relation{sql: fmt.Sprintf(format, args...), rows: rows}
}

func (q *queryMaker) condition(alias string) string {
	return strings.ReplaceAll(q.pick(
		"@.n > 2", "@.n % 2 = 0", "@.s <> 'x'", "@.k is not null", "(@.s is null or @.n < 7)", "@.k in (0, 1, 3)", "@.id % 3 > 0",
	), "@", alias)
}

func (q *queryMaker) where(alias string) string { return q.pick("", " where "+q.condition(alias)) }

func (q *queryMaker) filter(depth int) relation {
	x := q.source(depth)
	return selecting(x.rows, "select %s as id, %s as k, %s as s, %s as n from %v x where %s",
		q.pick("id", "id", "id // 2"), q.pick("k", "k", "coalesce(k, 0)"), q.pick("s", "upper(s)"),
		q.pick("n", "n + k", "case when n > 4 then n end"), x, q.condition("x"))
}

func (q *queryMaker) unnest(depth int) relation {
	if q.random.IntN(2) == 0 {
		x := q.table()
		return selecting(2*x.rows, q.pick(
			"select id, k, s, unnest(tags) as n from %v", "select x.id, u.tag as k, x.s, x.n from %v x, unnest(x.tags) u(tag)"), x)
	}
	x := q.source(depth)
	return selecting(2*x.rows, "select id, k, s, unnest([k, n]) as n from %v x", x)
}

func (q *queryMaker) union(depth int) relation {
	x, y := q.source(depth), q.source(0)
	return selecting(x.rows+y.rows, "select id, k, s, n from %v x%s %s select id, k, s, n from %v y",
		x, q.where("x"), q.pick("union all", "union all", "union all", "union", "except", "except all"), y)
}

func (q *queryMaker) distinct(depth int) relation {
	x := q.source(depth)
	return selecting(x.rows, q.pick(
		"select distinct k as id, k, s, n %% 2 as n from %v x",
		"select distinct id %% 2 as id, k, s, 1 as n from %v x",
		"select distinct on (k) id, k, s, n from %v x order by k, n desc, id, s"), x)
}

// aggregate returns one whose type is BIGINT. The floats are quarters, whose sums are exact.
func (q *queryMaker) aggregate(alias string) string {
	return strings.ReplaceAll(q.pick(
		"count(*)", "count(@.n)", "sum(@.n)::bigint", "sum(@.n)::bigint", "round(avg(@.n) * 10 + 0.0137)::bigint",
		"count(*) filter (where @.n > 3)", "min(@.n)", "max(@.n)", "count(distinct @.n)", "(sum(@.n / 4) * 4)::bigint",
	), "@", alias)
}

func (q *queryMaker) having(alias string) string {
	return q.pick("", "", " having count(*) > 1", " having "+q.aggregate(alias)+" > 3")
}

func (q *queryMaker) group(depth int) relation {
	x := q.source(depth)
	return selecting(min(x.rows, 20), q.pick(
		"select %s as id, k, 'x' as s, %s as n from %v x%s group by k%s",
		"select %s as id, k, s, %s as n from %v x%s group by k, s%s",
		"select %s as id, 1 as k, s, %s as n from %v x%s group by s%s",
		"select %s as id, id // 4 as k, max(s) as s, %s as n from %v x%s group by 2%s",
		"select %s as id, 1 as k, 'x' as s, %s as n from %v x%s group by n %% 3%s",
		"select %s as id, 1 as k, 'x' as s, %s as n from %v x%s%s",
	), q.aggregate("x"), q.aggregate("x"), x, q.where("x"), q.having("x"))
}

// joined returns a FROM with the aliases x and y.
func (q *queryMaker) joined(x, y relation) (from string, rows int) {
	for x.rows*y.rows/viewModelGroups > max(mostJoinedRows, 4*q.tables[0].rows) {
		x, y = q.table(), q.table()
	}
	from = fmt.Sprintf("%v x %s %v y on %s%s", x, q.pick("join", "join", "left join", "left join", "right join"), y,
		q.pick("x.k = y.id", "x.k = y.id", "x.k = y.k", "x.id = y.id", "x.k = y.k and x.s = y.s"),
		q.pick("", "", " and x.n <= y.n", " and "+q.condition("y")))
	if q.random.IntN(4) == 0 {
		from += fmt.Sprintf(" %s %v z on z.id = y.k", q.pick("join", "left join"), q.tables[0])
	}
	return from, max(x.rows, y.rows, x.rows*y.rows/viewModelGroups)
}

func (q *queryMaker) joinOf(x, y relation) relation {
	from, rows := q.joined(x, y)
	return selecting(rows, "select x.id, %s as k, y.s, %s as n from %s%s",
		q.pick("x.k", "y.k"), q.pick("x.n", "x.n + coalesce(y.n, 0)"), from, q.where(q.pick("x", "y")))
}

func (q *queryMaker) join(depth int) relation { return q.joinOf(q.source(depth), q.source(depth)) }

// diamond joins the last view to a table or a view, which is often one that has a table in common with it.
func (q *queryMaker) diamond(depth int) relation {
	if len(q.views) == 0 {
		return q.join(depth)
	}
	all := slices.Concat(q.tables, q.views)
	return q.joinOf(q.views[len(q.views)-1], all[q.random.IntN(len(all))])
}

func (q *queryMaker) joinedGroup(depth int) relation {
	from, _ := q.joined(q.source(depth), q.source(0))
	return selecting(20, "select %s as id, %s as k, y.s, %s as n from %s group by 2, 3%s",
		q.aggregate("y"), q.pick("x.k", "y.k"), q.aggregate("x"), from, q.having("x"))
}

func (q *queryMaker) exists(depth int) relation {
	x, y := q.source(depth), q.source(0)
	return selecting(x.rows, "select id, k, s, n from %v x where "+q.pick(
		"exists (select 1 from %v y where y.k = x.k and %s)",
		"not exists (select * from %v y where y.k = x.id and %s)",
		"x.k in (select y.id from %v y where %s)",
		"x.id not in (select y.k from %v y where %s)",
		"x.n >= (select max(y.n) from %v y where y.k = x.k and %s)",
	), x, y, q.condition("y"))
}

func (q *queryMaker) window(depth int) relation {
	x := q.source(depth)
	const order = "order by x.n desc, x.id, x.k, x.s"
	return selecting(x.rows, q.pick(
		"select id, k, s, n from %v x qualify row_number() over (partition by %s "+order+") = 1",
		"select id, k, s, n from (select id, k, s, n, row_number() over (partition by %[2]s "+order+") as r from %[1]v x) where r <= 2",
		"select id, k, s, rank() over (partition by %[2]s order by x.n) as n from %[1]v x",
		"select id, k, s, lag(x.n) over (partition by %[2]s "+order+") as n from %[1]v x",
		"select id, k, s, (sum(x.n) over (partition by %[2]s order by x.id))::bigint as n from %[1]v x",
		"select id, k, s, max(x.n) over (partition by %[2]s "+order+" rows 1 preceding) as n from %[1]v x",
	), x, q.pick("x.k", "x.s", "x.k, x.s"))
}

// wholeTable returns a query that takes a full run.
func (q *queryMaker) wholeTable(depth int) relation {
	x := q.source(depth)
	return selecting(x.rows, q.pick(
		"select id, k, s, n from %v x order by n desc, id, k, s limit 5",
		"select id, k, s, dense_rank() over (order by x.n) as n from %v x",
		"select count(*) as id, k, s, sum(n)::bigint as n from %v x group by rollup (k, s)",
		"select id, k, s, n from %v x where n > (select avg(n) from t0)",
		"select x.id, y.k, y.s, x.n from %v x full join t1 y on x.k = y.id",
	), x)
}

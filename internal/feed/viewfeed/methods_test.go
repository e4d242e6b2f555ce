//go:build cgo

package viewfeed_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/memory"
)

var rounds = flag.Int("rounds", 5, "how many times the tests of many queries change their tables")

const (
	changed  = status.ChangedRows
	matching = status.MatchingRows
	touched  = status.TouchedGroups
	full     = status.FullRun
)

var methodCases = []struct {
	method   status.Method
	key, sql string
}{
	{changed, "id", "select id, total * 2 as twice, 1e3 as big from live.orders where live.orders.quantity > 1"},
	{changed, "id", "select * from orders"},
	{changed, "", "select status, quantity from orders order by 1"},
	{changed, "", "select id, unnest(tags) as tag from orders"},
	{changed, "", "select o.id, t.tag from orders o, unnest(o.tags) t(tag)"},
	{changed, "", "select customer, status from orders union all select customer, page from clicks union all select 1, 'x'"},
	{changed, "", "select _op as op, id from log.orders"},
	{changed, "id", "select id, {'a': tags, 'b': map {'k': total}} as nested, placed::time as clock, placed - timestamp '2026-01-01' as age, md5(status)::uuid as u, id::tinyint as tiny from orders"},
	{changed, "status quantity", "select distinct status, quantity from orders"},
	{changed, "", "select count(*), sum(total) as total from orders where quantity = 2"},
	{changed, "status", "select status, count(*) as n, count(quantity), sum(quantity) q, avg(total) a from orders group by 1"},
	{changed, "_group1", "select sum(total) filter (where quantity > 2) as big from orders group by status"},
	{changed, "customer", "select customer, sum(total) / count(*) as mean, mean + 1 as more from orders group by all having mean > 9"},
	{changed, "hour", "select time_bucket(interval '2 hours', placed) as hour, count(*) from orders group by hour"},
	{changed, "page", "select page, max(millis) as last, count(*) from clicks group by page"},
	{changed, "customer", "/* postgres */ select customer, sum(total), avg(quantity), 10 / sum(quantity) as part from orders group by 1 having sum(quantity) > 5"},
	{changed, "tag", "with t as (select unnest(tags) as tag, total from orders) select tag, sum(total) from t group by tag"},
	{changed, "x", "select status as x, count(*) n from orders where len(list_filter(tags, x -> x[2] = status[2])) > 0 group by 1"},
	{changed, "s", "select status.upper() s, count(*) n from orders group by all"},
	{changed, "u", "select upper(tag) u, count(*) from (select unnest(tags) tag from orders) group by u"},
	{changed, "id", "select id, quantity // 2. a, typeof(007.50) b, weight * 1e3 from orders"},
	{changed, "id", "/* postgres */ select id, quantity / 1e3 a, 100. / (quantity + 1) b from orders"},
	{changed, "id", "select * exclude (_kafka_headers) from regions"},
	{changed, "id", `select "order".* from (select id, total from orders) "order"`},
	{changed, "quantity", "select quantity * 2 as quantity, count(*) n from orders group by 1 having quantity * 2 > 5"},

	{matching, "segment", "select c.segment, sum(o.total) as total from orders o join customers c on c.id = o.customer group by 1"},
	{matching, "id", "select o.id, segment, r.name from orders o, customers c, regions r where c.id = customer and r.id = c.region"},
	{matching, "id", "select o.id, segment, name from orders o left join customers c on c.id = customer and quantity > 1 left join regions r on r.id = c.region"},
	{matching, "", "select c.id, o.total from orders o right join customers c on c.id = o.customer"},
	{matching, "", "select customer, page, status from orders join clicks using (customer)"},
	{matching, "id", "select o.id, name from orders o join regions r on r.id = o.ship.region"},
	{matching, "id", "select a.id, b.segment from customers a join customers b on b.id = a.referrer"},
	{matching, "id", "select id from customers c where exists (select * from orders o where o.customer = c.id and quantity > 3)"},
	{matching, "id", "select id from customers c where not exists (select 1 from orders where customer = c.id and quantity > 2)"},
	{matching, "id", "select id from customers where id in (select customer from orders where status = 's1') or region = 1"},
	{matching, "id", "select c.id from customers c anti join orders o on o.customer = c.id and o.quantity = 1"},
	{matching, "id", "select c.id, count(o.id) as n from customers c left join orders o on o.customer = c.id group by c.id"},
	{matching, "", "select c.id, name from customers c cross join regions r left join orders o on o.id = c.id where o.status = 's1'"},
	{matching, "id", "select o.id, segment from orders o left join customers c on c.id = customer and c.region in (select id from regions where name <> 'r1')"},

	{touched, "customer", "select customer, min(total), max(placed), count(distinct status), sum(weight) from orders group by 1"},
	{touched, "customer", "select customer, max(total) as top from orders group by 1 having count(*) > 3"},
	{touched, "segment", "select segment, median(total) from orders o join customers c on c.id = o.customer group by 1"},
	{touched, "hour", "select date_trunc('hour', placed) as hour, max(total) from orders group by 1"},
	{touched, "hour", "with t as (select date_trunc('hour', placed) as hour, total from orders) select hour, max(total) from t group by 1"},
	{touched, "day", "select placed::date as day, count(distinct customer) from orders group by 1"},
	{touched, "second", "select millis // 1000 as second, count(distinct page) from clicks group by 1"},
	{touched, "id", "select id, rank() over (partition by customer order by total), sum(total) over (partition by customer order by placed) from orders"},
	{touched, "id", "select id, total from (select *, row_number() over (partition by customer order by total desc, id) as n from orders) where n <= 2"},
	{touched, "customer", "select customer, total from orders qualify row_number() over (partition by customer order by total desc) = 1"},
	{touched, "customer", "select distinct on (customer) customer, id from orders order by customer, placed desc, id"},
	{touched, "n", "select n, count(*) from (select customer, count(*) as n from orders group by 1) group by n"},
	{touched, "id", "select c.id, spent from customers c left join (select customer, sum(total) as spent from orders group by 1) s on s.customer = c.id"},
	{touched, "id", "select id from orders o where total > (select avg(total) from orders i where i.customer = o.customer)"},
	{touched, "", "select customer from orders union select customer from clicks"},
	{touched, "", "select id from customers except select customer from orders where quantity = 0"},
	{touched, "hour", "/* postgres */ select date_trunc('hour', placed) as hour, max(total) from orders group by 1"},
	{touched, "bin", "/* postgres */ select date_bin('2 hours', placed, '2026-01-01') as bin, max(total) from orders group by 1"},
	{touched, "customer", "select customer, max(page::enum('p3','p2','p1','p0')) as top, max(millis::uhugeint) as last from clicks group by 1"},
	{touched, "", "select c.id, l.total from customers c, lateral (select total from orders where customer = c.id order by total desc limit 2) l"},
	{touched, "id", "select id, (select o.id from orders o where customer = c.id order by placed, o.id limit 1) as first from customers c"},
	{touched, "id", "select id from customers c where exists (select 1 from orders where customer = c.id and quantity = 1 limit 1)"},

	{full, "id", "select id, total from orders order by total desc, id limit 5"},
	{full, "", "select max(total) from orders"},
	{full, "id", "select id, sum(total) over (order by id) from orders"},
	{full, "id", "select id from customers where id not in (select customer from orders where quantity = 0)"},
	{full, "", "select c.id, o.total from customers c full join orders o on o.customer = c.id"},
	{full, "", "select status, quantity, count(*) from orders group by rollup (status, quantity)"},
	{full, "", "with recursive r(n) as (select id from regions union select n + 1 from r where n < 5) select * from r"},
	{full, "odd", "select id % 2 as odd, max(total) from orders group by 1"},
	{full, "", "select id, (select max(id) from regions) from customers union all select 0, 0"},
	{full, "customer", "select distinct on (customer) customer, total, id from orders order by all"},
	{full, "", "select customer % 3 as customer, count(*) n from orders group by all having customer > 1"},
	{full, "", "select customer % 3 as k, count(*) n from orders group by all having k > 1"},
	{full, "", "select 'x' as k from orders group by all"},
	{full, "id", "select id from customers c where exists (with t as (select 1 from orders where customer = c.id and quantity = 1) select 1 from regions c, t)"},
	{full, "customer", "select * from (select customer, first(id) l from (select * from orders order by total desc, id) group by 1)"},
	{full, "user", "select upper(tag) as user, count(*) n from (select unnest(tags || tags) tag from orders) where user = 'T1' group by 1"},
}

// A view whose method is not a full run must need none after its first fill.
func TestEachKindOfQueryGetsItsMethodAndStaysExact(t *testing.T) {
	t.Parallel()
	s := newShop(t, 1, 8)
	for i, c := range methodCases {
		s.define(fmt.Sprint("v", i), c.sql)
	}
	for range *rounds {
		for i, c := range methodCases {
			s.check(fmt.Sprint("v", i), c.sql)
		}
		s.churn()
	}
	for i, c := range methodCases {
		described := s.status(fmt.Sprint("v", i))
		assert.Equal(t, c.method, described.View.Method, "%s: %s", c.sql, described.View.Reason)
		assert.Equal(t, c.key, strings.Join(described.Key, " "), c.sql)
		if c.method != full && !strings.Contains(c.sql, "cross join") {
			assert.EqualValues(t, 1, described.View.FullRuns, "%s: %s", c.sql, described.View.LastFullRun)
		}
	}
}

// With little memory, DuckDB scans for the rows that an index would find. Chunks that cannot have any are left out.
func TestFilteredScansGiveTheSameRows(t *testing.T) {
	t.Parallel()
	s := newShop(t, 2, 8, func(b *memory.Budgets) { b.Refreshes = 24 << 10 })
	var queries []string
	for _, c := range methodCases {
		if c.method == matching || c.method == touched {
			queries = append(queries, c.sql)
		}
	}
	check := s.defineAll(queries...)
	for range *rounds / 2 {
		s.churn()
		check()
	}
}

-- The names of columns.
select count(*) from things
select count(*), count(i), max(i), min(s) from things
select 1, 'a', null, true, 1 + 1, -id, not flag, id in (1), id is null from things
select id::text, 1::int, '1'::bigint, 1.5::float, 'a'::varchar, (id + 1)::numeric, lower(s)::text from things
select date '2026-01-01', interval '1 day', timestamp '2026-01-01', cast(1 as double precision), 't'::boolean
select case when flag then 1 end, case when flag then 1 else id end, case when flag then 1 end::text from things
select coalesce(i, 0), nullif(i, 0), greatest(i, 0), array[1], tags[1], (id), things.id from things
select trim(s), trim(leading from s), substring(s from 1), position('a' in s), extract(year from ts), tz at time zone 'UTC' from things
select (select max(id) from owners), (select 1), exists(select 1), array(select 1)
select current_date > date '2020-01-01', row_number() over (order by id) from things
select current_date, localtimestamp::date, current_timestamp::date, localtime is null from things limit 0
select current_user, user, session_user, current_role, current_catalog, current_schema limit 0
select ID, Id as Mixed, id "Quoted", id Bare, id as "with ""quote""", id as from from THINGS
select * from (select count(*), max(id) AS Top from things) t
select count, t.max from (select count(*), max(id) from things) t
select * from (select 1, 2) t (A, "B")
with c as (select sum(i) from things) select sum from c
select id, id from things
select 1 as "a", 2 as "A"
refused: select "A" from (select 1 as "a", 2 as "A") t
values (1, 'a'), (2, null)
select * from (values (1, 'a'), (2, 'b')) v
select column2, x from (values (1, 'a'), (2, 'b')) v (x)
select 1 union all select 2
select t.at, t.by, show from (select 1 as at, 2 as by, 3 as show) t
differs: select * from (select 1 as a, 2 as a) t
-- The order of rows.
select id from things order by i, id
select id from things order by i desc, id
select id from things order by i desc nulls last, id
select id from things order by i nulls first, id
select id, s from things order by 2 desc
select id, kind as k from things order by k desc, id desc limit 3
select s from things order by lower(s) desc
select id from things order by ts desc limit 2 offset 1
select id from things order by id offset 2 rows fetch first 3 rows only
select id from things order by id fetch first row only
select id from things order by id limit all offset 6
select id from things order by id limit null
select id from things limit -1
select i / 2 as i from things order by i desc
select -id as id from things order by id + 0
select id::text from things order by id desc
select kind, count(*) from things group by 1 order by count desc, kind desc
select kind from things union select kind from owners order by 1 desc
(select id from things order by i desc limit 1) union all (select id from owners order by name desc limit 1)
select distinct kind from things order by kind desc
select distinct on (kind) kind, id from things order by kind desc, price desc
select distinct on (i / 2) i / 2, id from things order by i / 2, id desc
refused: select id from things order by s collate "C.utf8"
refused: select id from things for update
refused: select id from things tablesample system (100)
-- Aggregates.
select sum(i), sum(big), sum(price), sum(d), sum(id::smallint) from things
close: select sum(r) from things
select avg(i), avg(big), avg(price), avg(d), avg(id) from things
close: select avg(r) from things
select sum(i) / count(*), sum(big) / count(*), sum(price) / count(price), sum(i) / sum(n) from things
select sum(i), avg(i), max(i), count(i) from things where false
select kind, round(avg(price), 2), round(avg(i)), avg(n)::float, avg(n)::int from things group by kind
select sum(distinct i), avg(distinct i), count(distinct kind), count(distinct (i, n)) from things
select sum(i) filter (where flag), avg(price) filter (where id < 3), count(*) filter (where i > 0) from things
select sum(case when flag then 1 else 0 end) * 100 / count(*) as share from things
select 100.0 * count(i) / nullif(count(*), 0) as share from things
select sum(tz - ts), avg(tz - ts), max(tz - ts) from things where id < 3
select sum(ts::date - day) / count(*) as v from things
select coalesce(sum(price), 0), coalesce(avg(price), 0), coalesce(sum(big), 0.5) from things where id > 100
select greatest(avg(n), sum(price) - 1234580) as v from things
close: select avg(i) * avg(n) as v from things
close: select a * b as v from (select avg(i) as a, avg(n) as b from things) t
select min(day), max(ts), min(tz), max(price), max(tags), bool_and(flag), bool_or(flag), every(flag) from things
select bit_and(id), bit_or(id), bit_xor(id) from things
close: select stddev(i), stddev_pop(price), stddev_samp(d), variance(n), var_pop(r), var_samp(price) from things
select stddev(i), var_pop(i), corr(i, n) from things where id = 1
close: select corr(i, n), covar_pop(i, n), covar_samp(i, n), regr_slope(i, n), regr_intercept(i, n), regr_r2(i, n) from things
close: select regr_count(i, n), regr_avgx(i, n), regr_avgy(i, n), regr_sxx(i, n), regr_sxy(i, n), regr_syy(i, n) from things
select string_agg(kind, ',' order by id desc), string_agg(distinct kind, '' order by kind) from things
select array_agg(i order by i desc), array_agg(distinct kind order by kind) from things
select array_agg(id order by price desc) filter (where id > 4) from things
select array_agg(distinct i), string_agg(distinct kind, ','), string_agg(kind, null order by id) from things
select json_object_agg(id, price order by id) from things
select case when true then 0.125 else sum(price) end from things
select sum(price) from things union all select avg(price) from things
select count(t.*) from things t
refused: select count(o.*) from things t left join owners o on o.id = t.id
select json_agg(price order by id), jsonb_agg(ts order by id) from things
select json_agg(o order by id) from (select name, kind, id from owners) o
select row_to_json(o) from (select name, kind, id from owners) o
refused: select row_to_json(t) from (select ts from things) t
select percentile_cont(0.5) within group (order by i), percentile_cont(0.25) within group (order by price) from things
close: select percentile_cont(array[0.1, 0.9]) within group (order by d desc) from things
select percentile_disc(0.5) within group (order by price), percentile_disc(0.5) within group (order by id desc) from things
select percentile_disc(0.3) within group (order by s), percentile_disc(0.25) within group (order by id) from things
select mode() within group (order by n), mode() within group (order by id desc), mode() within group (order by price) from things
refused: select rank(2) within group (order by i) from things
select i / 2, count(*) from things group by i / 2
select i / n + 1 as v, count(*) from things group by i / n having count(*) > 0 order by i / n desc
select i + n + id as v from things group by i + n, id
select i * n as v from things group by i, n
select i::text || 'x' as v from things t group by t.i::text
select kind, sum(price) from things group by kind having sum(price) / count(*) > 1 order by sum(price) desc
select kind, flag, sum(i), grouping(kind, flag) from things group by rollup (kind, flag)
select kind, flag, count(*) from things group by cube (kind, flag)
select kind, flag, avg(n) from things group by grouping sets ((kind, flag), (kind), ())
-- Windows.
select id, row_number() over (order by i desc, id), rank() over (order by i desc), dense_rank() over (partition by flag order by n desc) from things
select id, ntile(3) over (order by id), percent_rank() over (order by i), cume_dist() over (order by i desc) from things
select id, lag(i) over w, lead(price, 2) over w, lag(i, 1, 0) over w, first_value(s) over w, last_value(s) over w, nth_value(i, 2) over w from things window w as (order by ts desc)
select id, lag(i, 1, 0.5) over (order by id) from things
select id, sum(i) over (order by id), avg(price) over (order by id rows between 1 preceding and current row) from things
select id, sum(big) over (partition by kind) / count(*) over (partition by kind) as v from things
select kind, 100.0 * count(*) / sum(count(*)) over () as share, sum(sum(i)) over (order by kind) from things group by kind
select id, count(*) over (order by ts range between interval '1 year' preceding and current row) from things
select id, count(*) over (order by ts range between '1 year' preceding and '1 day' following) from things
select id, (i - lag(i) over (order by id)) / n as v from things
-- Joins, subqueries and functions in FROM.
with o as (select name, kind, id from owners) table o
select t.id, o.name from things t join owners o on o.kind = t.kind left join owners p on p.id = t.id / 2
select * from (select name, kind, id from owners) o full join (select 1 as one, 3 as id) t using (id)
select * from (select name, kind, id from owners) a join (select name, kind, id from owners) b using (id, kind, name) join (select 2 as x, 'b' as kind) c using (kind)
refused: select * from owners natural join (select 1 as id) t
select name from owners natural join (select 1 as id) t
select o.*, t.i from (select name, kind, id from owners) o cross join things t where t.id = 1
select a.id from (owners a join owners b on a.id = b.id) join owners c on c.id = a.id
select a.id from owners a left join owners b join owners c on c.id = b.id on a.id = b.id + 1
select id, (select count(*) from owners o where o.id < t.i / t.n) from things t
select id, (select sum(o.id / t.n) from owners o) as v from things t
select id from things t where exists (select 1 from owners o where o.id * t.r > 3)
select (select id from owners)
select id from things where (i, n) in (select i, n from things)
refused: select id from things where (i, n) not in (select 2, 2)
select ((select 7) / 2) as a, ((select 7)) as b, ((select 7) union (select 7)) as c
select t.id, x.v from things t, lateral (select t.i / 2 as v) x
select id from things intersect select id from owners except select 1
select i from things except all select 2
with recursive r (n) as (select 100 union all select n / 3 from r where n > 0) select * from r
with a as materialized (select id / 2 as h from things), b as (select * from a) select h, count(*) from b group by h
select * from generate_series(1, 3)
select * from generate_series(1, 3) g
select g / 2, g.g from generate_series(10, 1, -3) as g
select x from generate_series(1, 3000000000, 1000000000) t (x)
select * from generate_series(1, 3) with ordinality
select d::date from generate_series(date '2026-01-30', date '2026-02-02', interval '1 day') d
select * from generate_series('2026-01-01'::timestamp, '2026-03-01', '1 month') m
select * from generate_series('2026-01-01'::date, '2026-01-02'::date, '12 hours'::interval)
select id, g from things, generate_series(1, n) g
select * from unnest(array[3, 1]) u
select id, tag from things, unnest(tags) tag
select id, t.* from things cross join lateral unnest(tags) with ordinality as t (tag, place)
select id, tag from things left join lateral unnest(tags) as tag on true
select id, e.value from things, json_array_elements_text(doc::json -> 'l') e
select * from string_to_table('a,b', ',') part
-- Parameters.
select id from things where s ~ $1 -- with ["^u1"]
select id from things where s ~* $1 and s like $2 -- with ["\\d+@", "%.%"]
select id from things where s like $1 -- with ["%\\_%"]
refused: select id from things where s ~ $1 -- with ["\\yorg"]
select id, i / $1 as a, $1 / n as b, price / $1 as c, i % $1 as d, d / $1 as e from things -- with [2]
select id, i / $1 as a, price * $1 as b from things -- with [2.5]
select id, i / $1 as a from things -- with [0]
select id, i / $1 as a from things -- with ["2"]
select id, price * $1 as a, $1 - d as b, price ^ $1 > 1 as c from things where price > 0 -- with ["0.125"]
select id, sum(i * $1) over () as a, nums[$1], round(price, $2) from things -- with ["2", "1"]
close: select avg(price) * $1 as a, sum(price * $1) / $1 as b, sum(price % $1) as c from things -- with ["0.125"]
quiet: select id from things where price + 0 > $1 -- with ["1.005"]
quiet: select id from things where price > $1 and d < $2 and s <> $3 -- with ["1.005", "100.5", "1.5"]
quiet: select id from things where price = $1 -- with ["1.005"]
quiet: select id from things where price in ($1, $2) or price between $3 and $4 -- with ["1.005", "10.50", "0.051", "35e-1"]
quiet: select id from things group by id having sum(price) > $1 -- with ["1.005"]
quiet: select id from things where id = $1 -- with ["1.5"]
select id, round(price / 3, $1) as a from things -- with [2]
select $1::numeric as a, $2::text || 'x' as b -- with [1.23456, "a"]
select id, date_trunc($1, ts), date_part($1, ts) from things -- with ["month"]
select id, date_part($1, ts) from things -- with ["second"]
select id, to_char(ts, $1) from things -- with ["YYYY-MM-DD\"T\"HH24 Mon"]
refused: select id, to_char(ts, $1) from things -- with ["DDth"]
select id, tz at time zone $1 from things -- with ["Europe/Paris"]
select id, substr(s, $1, $2), split_part(s, $3, $2) from things -- with [0, 2, ","]
select id, regexp_replace(s, $1, $2) from things -- with ["[0-9]+", "#"]
select id from things where id = any($1) order by id desc limit $2 -- with [[1, 2, 3], 2]
select id, doc::json ->> $1 as v, nums[$2] from things -- with ["a", 1]
-- A volatile operand is computed once.
select bool_and(width_bucket(random(), 0.4, 0.6, 2) between 0 and 3) as v from generate_series(1, 300)
select count(*) from generate_series(1, 300) where nullif(floor(random() * 2), 0) = 0
select count(*) from generate_series(1, 300) where floor(random() * 2)::text like any (array['0', '1'])
select count(*) from generate_series(1, 300) where length(overlay('abc' placing 'x' from 1 + floor(random() * 3)::int)) = 3
select avg(case when random() < 0.5 then 4 end), avg(4) filter (where random() < 0.5) from generate_series(1, 999)
refused: select (floor(random() * 2), 1) < (2, 2) as v
-- More of what people write.
tz::time
select current_timestamp(0) > '2020-01-01' as a, localtimestamp(3) > '2020-01-01' as b
regexp_replace(s, '[^0-9]*', '', 'g')
nullif(price, '1.005')
price is distinct from '1.005'
case price when '1.005' then 1 when '10.50' then 2 end
select max(day) - min(day), (max(day) - min(day)) / 7, max(r) - min(r), max(ts) - min(ts) from things
select id, day - lag(day) over (order by id), price / max(price) over () > 0.5 from things
select id from things t where exists (select from owners o where o.id = t.id)
select count(case floor(random() * 2) when 0 then 'a' when 1 then 'b' end) from generate_series(1, 300)
quiet: select id, $2 as tag from things where price > $1 -- with ["1.005", "a"]
quiet: select id, upper($2) as tag from things where s || $2 <> '' and price > $1 limit $3 -- with ["1.005", "a", "9"]
select id, i / $2 as v from things where price > $1 -- with ["1.005", "2"]

-- Queries in the manner of each tool. The tools themselves run in other tests.
-- SQLAlchemy.
SELECT things.id, things.i / CAST(things.n AS NUMERIC) AS anon_1 FROM things ORDER BY things.id
SELECT things.id, things.i / things.n AS anon_1, FLOOR(things.price / things.n) AS anon_2 FROM things
SELECT count(*) AS count_1 FROM (SELECT things.id AS things_id FROM things WHERE things.kind IN ($1::VARCHAR, $2::VARCHAR)) AS anon_1 -- with ["a", "b"]
SELECT things.id FROM things WHERE (things.s LIKE '%' || $1::VARCHAR || '%' ESCAPE '/') ORDER BY things.ts DESC LIMIT $2::INTEGER OFFSET $3::INTEGER -- with ["/%", 5, 0]
SELECT things.id FROM things WHERE (things.s ILIKE $1::VARCHAR || '%') AND things.flag IS true -- with ["U"]
SELECT EXISTS (SELECT 1 FROM things WHERE things.price > $1::INTEGER) AS anon_1 -- with [5]
SELECT things.id FROM things WHERE things.id IN (NULL) AND (1 != 1)
SELECT EXTRACT(year FROM things.ts) AS y, sum(things.price) AS sum_1 FROM things GROUP BY EXTRACT(year FROM things.ts)
SELECT CAST('test plain returns' AS VARCHAR(60)) AS anon_1
SELECT things.id, CAST((CAST(things.doc AS JSON) ->> $1::TEXT) AS VARCHAR) AS anon_1 FROM things -- with ["a"]
-- Superset.
SELECT DATE_TRUNC('second', ts) AS ts, COUNT(*) AS count FROM things GROUP BY DATE_TRUNC('second', ts) ORDER BY count DESC, 1 LIMIT 10000
SELECT DATE_TRUNC('minute', ts) + INTERVAL '5 seconds' * FLOOR(EXTRACT(SECOND FROM ts) / 5) AS ts, COUNT(*) AS count FROM things GROUP BY DATE_TRUNC('minute', ts) + INTERVAL '5 seconds' * FLOOR(EXTRACT(SECOND FROM ts) / 5)
SELECT DATE_TRUNC('hour', tz) + INTERVAL '15 minutes' * FLOOR(EXTRACT(MINUTE FROM tz) / 15) AS tz, sum(price) AS "SUM(price)" FROM things GROUP BY DATE_TRUNC('hour', tz) + INTERVAL '15 minutes' * FLOOR(EXTRACT(MINUTE FROM tz) / 15) ORDER BY "SUM(price)" DESC
SELECT DATE_TRUNC('week', day) AS day, AVG(i) AS "AVG(i)" FROM things WHERE day >= TO_DATE('2020-01-01', 'YYYY-MM-DD') GROUP BY DATE_TRUNC('week', day)
SELECT DATE_TRUNC('quarter', ts) AS ts, COUNT(DISTINCT kind) AS "COUNT_DISTINCT(kind)" FROM things WHERE ts < TO_TIMESTAMP('2026-02-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US') GROUP BY DATE_TRUNC('quarter', ts)
SELECT DATE_TRUNC('year', (timestamp 'epoch' + i * interval '1 second')) AS i, COUNT(*) AS count FROM things GROUP BY 1
SELECT kind AS kind, max(d) AS "MAX(d)" FROM things JOIN (SELECT kind AS kind__, COUNT(*) AS mme_inner__ FROM things GROUP BY kind ORDER BY mme_inner__ DESC LIMIT 1) AS series_limit ON kind = kind__ GROUP BY kind
-- Metabase.
SELECT CAST("things"."ts" AS date) AS "ts", COUNT(*) AS "count" FROM "things" GROUP BY CAST("things"."ts" AS date) ORDER BY CAST("things"."ts" AS date) ASC
SELECT (CAST(DATE_TRUNC('week', CAST(("things"."ts" + INTERVAL '1 day') AS timestamp)) AS timestamp) + INTERVAL '-1 day') AS "ts", SUM("things"."price") AS "sum" FROM "things" GROUP BY 1 ORDER BY 1 ASC
SELECT CAST(extract(hour from "things"."tz") AS integer) AS "tz", AVG("things"."d") AS "avg" FROM "things" GROUP BY CAST(extract(hour from "things"."tz") AS integer)
SELECT COALESCE(NULLIF((CAST(extract(isodow from "things"."day") AS integer) + 1) % 7, 0), 7) AS "day" FROM "things"
SELECT FLOOR((("things"."price" - -10.0) / 2.5)) * 2.5 + -10.0 AS "price", COUNT(*) AS "count" FROM "things" GROUP BY FLOOR((("things"."price" - -10.0) / 2.5)) * 2.5 + -10.0
SELECT CAST("things"."i" AS float) / NULLIF(CAST("things"."n" AS float), 0.0) AS "ratio" FROM "things"
SELECT CAST(SUM(CASE WHEN "things"."flag" = TRUE THEN 1 ELSE 0.0 END) AS float) / CASE WHEN COUNT(*) = 0 THEN NULL ELSE COUNT(*) END AS "share" FROM "things"
SELECT SUBSTRING("things"."s", 1, 1234) AS "substring1" FROM "things" WHERE LOWER("things"."s") LIKE '%@%' OR "things"."s" IS NULL LIMIT 10000
SELECT "things"."id" FROM "things" WHERE "things"."tz" >= DATE_TRUNC('month', (NOW() + INTERVAL '-1200 month')) AND "things"."tz" < DATE_TRUNC('month', NOW() + INTERVAL '99 year')
SELECT PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY "things"."n") AS "median" FROM "things"
SELECT ("things"."doc"::json #>> array['b', 'c']::text[])::text AS "doc → b → c" FROM "things"
-- Grafana.
SELECT floor(extract(epoch from tz)/300)*300 AS "time", avg(d) AS "value" FROM things WHERE tz BETWEEN '2000-01-01T00:00:00Z' AND '2026-12-01T00:00:00.5Z' GROUP BY 1 ORDER BY 1
SELECT extract(epoch from ts) as "time", kind AS metric, i FROM things ORDER BY 1
SELECT floor((big)/60)*60 AS "time", count(*) FROM things WHERE big >= 0 AND big <= 1700000000 GROUP BY 1 ORDER BY 1
SELECT tz AS "time", (CASE WHEN i >= lag(i) OVER (ORDER BY tz) THEN i - lag(i) OVER (ORDER BY tz) ELSE i END)/extract(epoch from tz - lag(tz) OVER (ORDER BY tz)) > 0 AS rate FROM things ORDER BY 1
SELECT DISTINCT kind FROM things WHERE kind ~ '^(a|b)$' OR kind IN ('B')
-- Tableau.
SELECT CAST(TRUNC(EXTRACT(YEAR FROM "things"."ts")) AS INTEGER) AS "yr:ts:ok", SUM("things"."price") AS "sum:price:ok" FROM "things" "things" GROUP BY 1
SELECT DATE_TRUNC( 'MONTH', CAST("things"."day" AS TIMESTAMP) ) AS "tmn:day:ok", AVG(CAST("things"."i" AS DOUBLE PRECISION)) AS "avg:i:ok" FROM "things" GROUP BY 1
SELECT (CASE WHEN SUM("things"."n") = 0 THEN NULL ELSE CAST(SUM("things"."i") AS DOUBLE PRECISION) / SUM("things"."n") END) AS "usr:ratio:ok" FROM "things" HAVING (COUNT(1) > 0)
SELECT (1 + CAST(EXTRACT(DOW FROM "things"."day") AS INTEGER)) AS "wd", CAST("things"."kind" AS TEXT) AS "kind" FROM "things" WHERE (STRPOS(CAST(LOWER(CAST("things"."s" AS TEXT)) AS TEXT),CAST('o' AS TEXT)) > 0)
SELECT (CAST(DATE_TRUNC( 'DAY', CAST("things"."ts" AS DATE) ) AS DATE) + (-EXTRACT(DOW FROM "things"."ts") * INTERVAL '1 DAY')) AS "twk" FROM "things"
SELECT SUM(1) AS "cnt", COUNT(DISTINCT "things"."kind") AS "ctd" FROM "things" WHERE ("things"."ts" >= (TIMESTAMP '2021-01-01 00:00:00.000'))
-- Power BI.
select "_"."kind" as "kind", "_"."a0" from (select "rows"."kind" as "kind", sum(cast("rows"."i" as decimal)) as "a0" from "things" "rows" group by "kind") "_" where not "_"."a0" is null limit 1000001
select "$Table"."id" as "id", "$Table"."s" as "s" from "things" "$Table" order by "$Table"."id" limit 4096
select count(distinct("rows"."kind")) + max(case when "rows"."kind" is null then 1 else 0 end) as "a0" from "things" "rows"
select "_"."id" from "things" "_" where "_"."price" > cast(1 as decimal) and "_"."ts" < timestamp '2026-01-01 00:00:00' and character_length("_"."s") > 0
-- dbt.
select max(tz) as max_loaded_at, now() > min(tz) as snapshotted from things
select count(*) as failures, count(*) != 0 as should_warn from (select i as unique_field, count(*) as n_records from things where i is not null group by i having count(*) > 1) dbt_internal_test
select md5(cast(coalesce(cast(id as TEXT), '_null_') || '-' || coalesce(cast(ts as TEXT), '_null_') || '-' || coalesce(cast(price as TEXT), '_null_') as TEXT)) as sk from things
select ((tz)::date - (ts)::date) * 24 + date_part('hour', (tz)::timestamp) - date_part('hour', (ts)::timestamp) as hours from things
select ((tz)::date - (day)::date)/7 + case when date_part('dow', (day)::timestamp) <= date_part('dow', (tz)::timestamp) then 0 else 1 end as weeks from things
select cast(date_trunc('month', day) + ((interval '1 month') * (1)) + ((interval '1 day') * (-1)) as date) as last_day from things
select (i / 100)::numeric(16, 2) as dollars, cast(price as numeric(28,6)) as p, ( i ) / nullif( ( n ), 0) as safe from things
select * from (select id, price, tags from things) as __dbt_sbq where false limit 0
-- knex.
select count(*) from "things" where "kind" = $1 -- with ["a"]
select sum("i"), avg("price"), min("day"), count(distinct "kind") from "things"
select "id" from "things" where "s" ilike $1 and "i" between $2 and $3 order by "price" desc limit $4 -- with ["u%", "0", "10", "5"]
select distinct on ("kind") "kind", "id" from "things" order by "kind" asc, "id" desc
-- postgres_fdw.
SELECT id, s FROM things WHERE ((id = ANY ('{1,2}'::integer[]))) AND ((s ~~ 'u%'::text))
SELECT kind, sum(i), avg(price), count(*) FROM things WHERE ((price > 1.5)) AND (((i / 2) >= (-1))) GROUP BY 1 ORDER BY kind DESC NULLS FIRST
SELECT r1.id, r2.name FROM (things r1 INNER JOIN owners r2 ON (((r1.kind = r2.kind)) AND ((r1.big::numeric > 1::numeric)))) LIMIT 5::bigint
SELECT NULL FROM things WHERE ((s ~ '^u1'::text)) AND ((ts > '2020-01-01 00:00:00'::timestamp without time zone)) AND ((bytes = E'\\x00ff'::bytea))
SELECT id FROM things WHERE ((kind <> ALL ('{a,B}'::text[]))) AND (("substring"(s, 1, 1) = 'Z'::text)) AND ((d < 1.5::double precision))

-- Division.
7 / 2
-7 / 2
7.0 / 2
1 / 3.0
1 / 0
1.0 / 0
1::float8 / 0
null::int / 0
i / n
i / 2
n / i
big / n
big / 3.0
price / n
price / 3
i / 7.0
100.0 * i / n
price / nullif(price - 1.01, 0)
i / nullif(n, 0.0)
d / n
d / 3
r / 3
differs: r / nullif(r, 0)
n / d
i::float / n
i::numeric / n
i::decimal / n * 100
cast(i as numeric) / cast(n as numeric)
round(price / 3, 2)
round(i * 1.0 / n, 3)
round(2.01 / 2, 2)
price / 3 / 7
1e17 / 7
(d / 10)::numeric / 3
close: (price / 3) * (i / 7.0)
case when i = 0 then null else n / i end
case when flag then price / 3 else price end
coalesce(price / n, 0)
i / '2'
i % n
i % 3
n % i
price % 2
price % 0.3
1 % 0
mod(i, n)
mod(big, 0)
div(price, 3)
select id from things where i <> 0 and n / i > 0
select id, 100 / n as v from things
-- Other arithmetic.
i + n * 2 - 1
2147483647 + id
big * big
quiet: r * 2
r + r
quiet: r * price
quiet: r + i
r * d
price * n * 1.075
refused: price * price * 1.075
-i
- - i
+i
i<-1
1::smallint + 32767
2 ^ 3
2 ^ 3 ^ 2
-2 ^ 2
i ^ 2
close: price ^ 2
close: 2 ^ 0.5
0 ^ -1
(-8)::float8 ^ 0.5
power(n, 2)
close: power(d, 3)
i & 3
i | 8
i # 5
~ i
@ i
id << 2
1e3
1.5e-3
.5
5.
1e3 / 7
3000000000
12345678901234567890
-2147483648
-- Comparisons.
i = n
i <> n
i != n
i between -7 and 7
i not between 0 and n
i between symmetric 7 and 0
i in (2, 7, null)
i not in (2, 7)
i is distinct from n
i is not distinct from null
i isnull
i notnull
flag is true
flag is not false
flag is unknown
not flag and i > 0 or n = 2
not i = 2
i = 2 is null
(i, n) = (2, 2)
(i, n) <> (7, 2)
(i, n) > (2, -4)
(i, n) <= (2, 9)
(i, kind) in ((2, 'B'), (7, 'a'), (2, 'a'))
row(i, n) is null
(i, n) is not null
i = any(array[2, 7])
i = any('{2,7}')
i = any('{2,7}'::int[])
i <> all(array[2, 7])
i > all('{1,2}')
i = any(array[]::int[])
'a' = any(tags)
2 = any(nums)
2 <> all(nums)
select id from things where 'a' = any(tags) or id = 2
select id from things where not 'a' = any(tags)
i = any(select id from owners)
i > all(select id from owners where id < 5)
i in (select id from owners)
kind not in (select kind from owners)
s < 'a'
s collate "C" < 'a'
price = 10.5
d > 1.5
day = '2026-01-31'
day < ts
ts >= '2026-01-01'
tz < '2026-03-01T02:02:03+01:00'
tz > ts
differs: r = 0.1
-- LIKE.
s like 'u%'
s like '50\%%'
s like '%\_%'
s like '%\\'
s not like '%\_off%'
s like '%/%%' escape '/'
s like '%\' escape ''
s like '___ %'
s like 'two_lines'
s ilike 'u1%'
s ilike '%ÉMILE'
s not ilike '%\_OFF%'
s like kind || '%'
s ~~ 'u%'::text
s !~~ '%\%%'::text
s ~~* 'U%'
s like any (array['u%', '%e'])
s not like all (array['u%', '%e'])
s ilike any ('{u%,z%}')
-- Regular expressions.
s ~ '^u1'
s ~ 'x'
s ~ '^u1.*$'
s ~* '^u1'
s ~* 'é'
s !~ '@'
s !~* 'ZO'
s ~ 'two.lines'
s ~ '^lines'
s ~ '\d+@'
s ~ '^\w+ \w+$'
s ~ '[[:upper:]][[:alpha:]]{2} '
s ~ '\W'
s ~ '[\w.]+@'
s ~ '\.(org|com)$'
s ~ '\yorg\y'
s ~ '\borg'
s ~ '\\$'
s ~ '(?i)ZO'
s ~ ''
s ~ kind
s ~ '('
s || 'x' ~ 'mx$'
refused: s ~ '(.)\1'
refused: s ~ 'u(?=1)'
refused: s ~ '\mx'
s similar to 'u%'
s similar to '(u|U)[0-9]+@_.(org|com)'
s not similar to '%@%'
s similar to 'u1@x.or'
s similar to '50#%#_%' escape '#'
s similar to '50\%%'
s similar to 'two_lines'
refused: s similar to kind
-- Concatenation.
s || kind
s || i
i || s
'x' || price
quiet: 'x' || d
quiet: 'x' || r
'x' || flag
'x' || day
'x' || ts
'x' || tz
'x' || (ts - day)
'x' || null
'x' || i + 1
bytes || bytes
tags || array['z']
tags || tags
tags || '{y,z}'::text[]
refused: tags || '{y,z}'
refused: nums || 5::bigint
array[0::bigint] || nums
-- Casts.
price::int
2.5::int
d::bigint
2.5::float8::int
r::int
code::int
code::bigint + 1
'2.5'::int
price::text::int
s::int
big::int
flag::int
i::bool
'yes'::bool
'off'::boolean
'maybe'::bool
flag::text
i::text
price::text
0.5::text
d::text
r::text
(d / 3)::text
(d * 1e10)::text
(d / 1e10)::text
'NaN'::float8::text
'-Infinity'::float8::text
day::text
ts::text
tz::text
(ts - tz::timestamp)::text
interval '1 year 2 months -3 days 04:05'::text
bytes::text
tags::text
nums::text
round(price / 3, 2)::text
refused: (price / 3)::text
s::varchar
s::varchar(3)
cast(s as character varying(4))
i::varchar(2)
kind::char
refused: s::char(5)
1.23456::numeric
'1.23456'::numeric
'1e-3'::numeric
price::numeric
big::numeric
d::numeric
r::numeric
(d / 3)::numeric
code::numeric
s::numeric
d::numeric(20, 2)
price::numeric(12, 1)
price::numeric(10)
price::numeric(4, 2)
price::decimal(28, 6)
round(d::numeric, 2)
price::float
price::float8
price::real
price::double precision
(price / 3)::float
0.1::float
0.1::float(10)
code::float8
ts::date
tz::date
ts::time
day::timestamp
day::timestamptz
ts::timestamp with time zone
tz::timestamp without time zone
ts::timestamp(0)
tz::timestamptz(3)
'2026-02-30'::date
date '2026-01-31'
timestamp '2026-01-31 12:00'
timestamp with time zone '2026-01-31 12:00:00+02'
'2026-01-31 12:00:00+02'::timestamp
time '12:30'
'\x00ff'::bytea
E'\\x00ff'::bytea
'abc'::bytea
bytes = '\x00ff'::bytea
bytes = '\x00ff'
bytes not in ('\x616263', '\x61', 'x')
'\x00ff' = s
'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid
'{1,2,NULL}'::int[]
'{"a b",c}'::text[]
nums::text[]
null::numeric
null::text
E'a\tb\n\'c\' \u00e9 \101'
$$it's$$
'back\slash'
-- String literals that take the type of what they are beside.
tags = '{a,b}'
nums <> '{1,2,3}'
doc = '{}'
coalesce(tags, '{}')
coalesce(nums, '{1}')
coalesce(bytes, '\x0102')
i = '2'
i = '2.5'
price = '10.504'
price in ('1.005', '10.5')
price between '1.005' and '1.006'
d = '0.1'
s = '1.50'
coalesce(price, '1.005')
price + '0.001'
'20260102'::date
'2026-01-02 03:04+01'::timestamptz
'2026-01-02 03:04:05 Europe/Paris'::timestamptz
refused: '2026-07-02 03:04:05 PST'::timestamptz
refused: '01/02/2026'::date
refused: interval '1.25 months'
select id from things where price > '1.005' and id in (1, 8)
select id from things where id = '2.5'
select id from things where kind = 'a' and doc::json ->> 'a' = '1' order by i desc
select id from things where tags @> array['a'] and day >= date '2026-01-01'
select count(*), sum(i) / 2, avg(price) from things where kind in ('a', 'b')
-- The differences that are left.
differs: coalesce(price, 0)::text
differs: 0.00001 / 3
differs: 1e-25::float8::numeric > 0
differs: d * 1e300 * 1e300
differs: upper('ß')
differs: s ~ 'Zo\y'
differs: '2026-01-02 03:04:05.1234567'::timestamp
differs: extract(year from date '0001-01-01' - 1)
differs: '{"a": 1.50}'::json ->> 'a'
differs: '{"a":1,"a":2}'::json ->> 'a'
differs: '1_000'::float8
differs: select '1' union select 2
differs: select count(o) from things t left join owners o on o.id = t.id
differs: select price / 3 from things union all select sum(big) from things

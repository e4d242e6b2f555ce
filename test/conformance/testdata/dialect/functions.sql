-- Conditionals.
coalesce(s, 'none')
coalesce(i, n, 0)
coalesce(price, i)
coalesce(d, price)
nullif(i, 2)
nullif(s, '')
greatest(i, n)
least(i, n, price)
greatest(s, kind)
greatest(ts, day)
case when i > 0 then 'up' when i < 0 then 'down' end
case kind when 'a' then 1 when 'b' then 2.5 else 0 end
-- Numbers.
abs(i)
abs(price)
abs(r)
round(i)
round(price)
round(d)
round(r)
round(price, 1)
round(price, 4)
round(price, -1)
round(price / 3, id % 7)
round(i, 2)
round(i, -1)
trunc(price)
trunc(price, 1)
trunc(d)
trunc(i)
floor(price)
floor(d)
floor(r)
floor(i)
floor(i / 2)
ceil(price)
ceiling(d)
sign(i)
sign(price)
sign(d)
sqrt(abs(i))
sqrt(i)
close: sqrt(abs(price))
close: cbrt(d)
close: exp(n)
exp(d)
close: ln(id)
ln(i)
close: ln(id + 0.5)
close: log(id)
close: log(100.0)
close: log10(id)
close: log(2, id * 8)
pi()
close: degrees(n)
close: radians(n)
close: sin(n) + cos(n) + tan(n) + cot(n) + atan(n) + atan2(i, n)
close: asin(1.0 / id) + acos(1.0 / id) + sinh(n) + cosh(n) + tanh(n)
asin(n)
gcd(i, n)
lcm(i, n)
width_bucket(price, 0, 10, 4)
random() < 1
gen_random_uuid() is null
refused: factorial(id)
-- Text.
lower(s)
upper(s)
initcap(s)
length(s)
char_length(s)
character_length(s)
length(bytes)
octet_length(s)
octet_length(bytes)
bit_length(s)
left(s, 2)
left(s, -2)
right(s, n)
substring(s from 2 for 3)
substring(s from 0 for 3)
substring(s from -1)
substring(s for 2)
substring(s for 2 from 3)
substring(s, n, 2)
substring(s, 2, n)
substr(s, 3)
substr(s, n)
substr(s, -2, 5)
substring(s from '[0-9]+')
substring(s from '@(.*)\.')
substring(s, '(x)?@')
refused: substring(s from '%#"o_#"%' for '#')
overlay(s placing 'XY' from 2)
overlay(s placing 'XY' from 2 for 4)
position('o' in s)
position('' in s)
strpos(s, 'É')
starts_with(s, 'u')
s ^@ 'U'
trim(s)
trim(both ' c' from s)
trim(leading from s)
trim(trailing 'gm' from s)
trim(s, 'uU')
btrim(s)
btrim(s, ' a')
ltrim(s)
ltrim(s, 'uU1')
rtrim(s)
rtrim(s, 'se')
quiet: trim(chr(160) || s)
lpad(s, 12)
lpad(code, 3, '0')
rpad(s, 12, 'xy')
rpad(s, 3)
repeat(kind, n)
replace(s, ',', ';')
replace(s, '', 'x')
translate(s, 'aoë', 'AO')
reverse(s)
split_part(s, ',', 2)
split_part(s, '@', -1)
split_part(s, ',', 9)
split_part(s, '', 1)
split_part(s, ',', 0)
split_part(s, kind, n)
concat(s, kind, i)
quiet: concat(flag, d, price, day, ts)
concat(null, null)
concat_ws('-', s, kind, i)
concat_ws(null, s)
ascii(s)
chr(id + 230)
quiet: chr(0)
md5(s)
sha256(bytes)
pg_size_pretty(big)
pg_size_pretty(i * 1000::bigint + id * 3500)
to_hex(i)
to_hex(big)
encode(bytes, 'hex')
encode(bytes, 'base64')
encode(repeat('ab', id * 15)::bytea, 'base64')
refused: format('%s and %s', s, i)
refused: decode('00ff', 'hex')
refused: pg_typeof(i)::text
regexp_replace(s, '[0-9]', '#')
regexp_replace(s, '[0-9]', '#', 'g')
regexp_replace(s, 'U', '_', 'gi')
regexp_replace(s, '(\w+)@(\w+)', '\2 at \1')
regexp_replace(s, '\d+', '<\&>')
regexp_replace(s, '^\s+|\s+$', '', 'g')
regexp_replace(s, 'o.*', '')
regexp_replace(s, 'org|com', 'net')
regexp_replace(s, ',', kind)
refused: regexp_replace(s, 'o|or', '')
refused: regexp_replace(s, 'x*', '-', 'g')
regexp_match(s, '(\d+)@(\w)')
regexp_match(s, 'z.', 'i')
(regexp_match(s, '@(.*)'))[1]
regexp_like(s, '^u', 'i')
regexp_count(s, '[a-z]')
regexp_split_to_array(s, '[,@]')
regexp_split_to_table(s, ',')
refused: regexp_matches(s, '\d')
-- Times.
extract(year from ts)
extract(quarter from day)
extract(month from tz)
extract(week from ts)
extract(day from ts)
extract(dow from day)
extract(isodow from ts)
extract(doy from ts)
extract(isoyear from ts)
extract(hour from tz)
extract(minute from ts)
extract(second from ts)
extract(milliseconds from ts)
extract(microseconds from ts)
extract(decade from ts)
extract(century from tz)
extract(millennium from tz)
extract(epoch from ts)
extract(epoch from tz)
extract(epoch from day)
(extract(epoch from tz) * 1000)::bigint
round(extract(epoch from tz - ts) / 86400, 1)
extract(epoch from tz - ts)
extract(epoch from interval '1 year 1 month 1.5 seconds')
extract(day from tz - ts)
extract(hour from tz - ts)
extract('year' from ts)::text
extract(YEAR from ts) / 10
extract(hour from ts::time)
refused: extract(julian from day)
date_part('year', ts)
date_part('second', ts)
date_part('epoch', tz)
date_part('dow', day)
date_trunc('second', ts)
date_trunc('milliseconds', ts)
date_trunc('hour', tz)
date_trunc('day', ts)
date_trunc('week', day)
date_trunc('MONTH', day)
date_trunc('quarter', tz)
date_trunc('year', ts)
date_trunc('decade', ts)
date_trunc('day', tz, 'Europe/Paris')
date_trunc('hour', tz - ts)
refused: date_trunc('century', ts)
date_bin('15 minutes', ts, timestamp '2001-01-01')
date_bin(interval '1 day', tz, '2020-01-01 06:00:00Z')
date(ts)
day + 1
day - n
day - date '2026-01-01'
day - day
day - '2026-01-01'
ts::date - day
(ts::date - day) / 2
day + interval '1 month'
day + time '10:00'
ts + interval '1 month 1 day'
ts - interval '1.5 hours'
ts + '1 day'
tz - interval '1' day
tz + interval '3' month
ts - day
tz - ts
ts + n * interval '1 day'
ts + interval '1 day' * 0.5
ts + (n || ' days')::interval
(tz - ts) / 2
interval '1 day' / n
interval '1 month' / 3
interval '1 day' / 0
- interval '1 day 2 hours'
tz - ts > interval '30 days'
age(tz, ts)::text
age(ts, day)::text
age(day, date '2000-03-31')::text
extract(year from age(tz, ts))
age(ts) > interval '10 years'
make_date(2026, id, 28)
make_date(2026, 2, 30)
make_time(id, 2, 3.5)
make_timestamp(2026, id, 1, 2, 3, 4.5)
make_interval(days => n, mins => id)
make_interval(0, 1, 2)::text
isfinite(ts)
to_timestamp(i)
to_timestamp(1700000000.25)
tz at time zone 'UTC'
tz at time zone 'America/New_York'
ts at time zone 'Europe/Paris'
ts at time zone 'UTC' at time zone 'Asia/Kolkata'
quiet: day at time zone 'Asia/Tokyo'
tz at time zone '+02'
tz at time zone 'UTC+2'
ts at time zone '-03:30'
tz at time zone interval '2 hours'
timezone('Asia/Tokyo', tz)
refused: tz at time zone 'CET'
now() > ts - interval '100 years'
current_date - current_date
current_timestamp = now()
localtimestamp::date = current_date
to_char(ts, 'YYYY-MM-DD HH24:MI:SS')
to_char(ts, 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')
to_char(tz, 'yyyy-mm-dd hh24:mi:ss.US OF')
to_char(day, 'YYYYMMDD')
to_char(day, 'YYYY-MM')
to_char(day, 'Mon YY')
to_char(day, 'Month Day')
to_char(day, 'FMMonth FMDD, YYYY')
to_char(day, 'MON mon MONTH Dy DY day FMDay')
to_char(ts, 'HH12:MI AM')
to_char(ts, 'FMHH12 pm')
to_char(day, 'IYYY-IW ID')
to_char(day, 'YYYY "Q"Q')
to_char(day, 'D DDD WW W')
to_char(ts, 'SSSS 100%')
to_char(ts, '')
refused: to_char(day, 'DDth')
refused: to_char(day, 'RM')
refused: to_char(tz - ts, 'HH24:MI')
to_char(price, '9999999.99')
to_char(price, 'FM9,999,990.00')
to_char(price, '9,999,999.9')
to_char(price, 'FM9999990.099')
to_char(id, '000')
to_char(price / 1000000, 'FM999.99')
to_char(id, 'FM00')
to_char(i, '999999')
to_char(n / 3.0, 'FM990.0%')
to_char(d / 1e9, '9999990.000')
refused: to_char(r, '9999990.0')
refused: to_char(price, 'L9999999.99')
refused: to_char(i, '99')
to_date('2026-01-31', 'YYYY-MM-DD')
to_date('31/1/2026', 'DD/MM/YYYY')
to_date('20260131', 'YYYYMMDD')
to_date('05 Dec 2000', 'DD Mon YYYY')
to_date('2026-02', 'YYYY-MM')
to_date('2026-02-30', 'YYYY-MM-DD')
to_timestamp('2026-01-31 01:02:03.5', 'YYYY-MM-DD HH24:MI:SS.MS')
to_timestamp('2026-01-31 01:02 PM', 'YYYY-MM-DD HH12:MI AM')
to_timestamp(to_char(ts, 'YYYY-MM-DD HH24:MI:SS.US'), 'YYYY-MM-DD HH24:MI:SS.US')
refused: to_timestamp('2026-01-05 12', 'YYYY-MM-DD HH')
refused: to_date('26-01-31', 'YY-MM-DD')
-- Arrays.
tags[1]
tags[0]
tags[-1]
nums[n]
nums[2:3]
nums[:1]
nums[2:]
nums[-1:2]
nums[0:0]
(array[1, 2, 3])[id]
array[i, n]
array['a', kind]
array(select id from owners order by id desc)
array_length(tags, 1)
array_upper(nums, 1)
array_lower(nums, 1)
cardinality(tags)
array_append(tags, 'z')
array_prepend('z', tags)
array_cat(nums, nums)
array_position(tags, 'a')
array_remove(tags, 'a')
array_remove(tags, null)
array_to_string(tags, ',')
array_to_string(tags, null)
array_to_string(nums, ',', '?')
array_to_string(array[flag, true], '')
string_to_array(s, ',')
string_to_array(s, '')
string_to_array(kind, null)
string_to_table(s, ',')
tags @> array['a']
tags @> '{a,b}'
nums @> '{2}'
tags <@ array['a', 'b']
tags @> tags
tags && array['b', 'c']
tags = array['a']
unnest(tags)
generate_subscripts(tags, 1)
generate_series(1, n)
refused: unnest(array[[1, 2], [3, 4]])
-- JSON.
doc::json -> 'a'
doc::json ->> 'a'
doc::jsonb -> 'b' ->> 'c'
doc::json -> 'l' -> 1
doc::json -> 'l' ->> -1
doc::json ->> 'a.b'
doc::json ->> '$k'
doc::json ->> '$.a'
doc::json #> '{b,c}'
doc::json #>> '{l,1}'
doc::json #>> array['b', 'c']
id = 1 and doc::json ->> 'a' = '1'
doc::json ->> 'a' is null
doc::json ->> 'a' || '!'
(doc::json -> 'l' ->> 0) = '1'
json_extract_path_text(doc::json, 'b', 'c')
jsonb_extract_path(doc::jsonb, 'l', '0')
json_typeof(doc::json -> 'a')
jsonb_array_length(doc::jsonb -> 'l')
json_array_length(doc::json)
json_object_keys(doc::json)
jsonb_array_elements(doc::jsonb -> 'l')
json_array_elements_text(doc::json -> 'l')
s::json
to_json(s)
to_jsonb(ts)
to_json(tz)
to_json(tags)
array_to_json(nums)
json_build_object('id', id, 'price', price, 'day', day, 'd', d, 'b', bytes, 'none', null)
jsonb_build_array(i, s, flag)
doc::jsonb -> 'b' -> 'c' = '"x"'
refused: doc::jsonb = '{"a": 1}'
refused: doc::jsonb @> '{"a":1}'
refused: doc::jsonb || '{"z":1}'
refused: select * from json_each('{"a":1}')
differs: doc::jsonb::text

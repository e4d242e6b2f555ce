-- The macros that give DuckDB's operators and functions PostgreSQL's meaning.
--
-- A macro whose name ends in _as has an overload for each type of its first parameter, which is there only for its
-- type. DuckDB finds no type for an argument that has an aggregate or an outer column in it, but it does for the
-- parameter of a lambda. So most are called within list_transform, which also computes each argument only once. An
-- overload takes every type that DuckDB casts to it implicitly, unless another is closer: BIGINT takes all integers,
-- and VARCHAR takes JSON.
CREATE SCHEMA frazil.pg_dialect;

-- checked fails with the message where the condition holds. DuckDB's error() is volatile, which would keep it from
-- folding constants, so this is a cast that fails. Raised reads the message.
CREATE MACRO pg_dialect.checked(is_bad, message, v) AS
  CASE WHEN CAST(CASE WHEN is_bad THEN 'SQLSTATE ' || message END AS BOOLEAN) THEN NULL ELSE v END;

-- Numbers. A numeric whose scale PostgreSQL chooses for each value is a DECIMAL(38,20), which is called long.

CREATE MACRO pg_dialect.digits_as
  (t DOUBLE, v) AS printf('%.15g', v), (t FLOAT, v) AS printf('%.6g', v),
  (t BIGINT, v) AS v, (t DECIMAL(38,10), v) AS v, (t, v) AS v;
CREATE MACRO pg_dialect.digits(x) AS list_transform([x], lambda _v: pg_dialect.digits_as(_v, _v))[1];
CREATE MACRO pg_dialect.exact_as
  (t BIGINT, v) AS CAST(v AS DECIMAL(19,0)), (t HUGEINT, v) AS CAST(v AS DECIMAL(38,0)), (t DECIMAL(38,10), v) AS v,
  (t DOUBLE, v) AS CAST(printf('%.15g', v) AS DECIMAL(38,20)),
  (t FLOAT, v) AS CAST(printf('%.6g', v) AS DECIMAL(38,20)),
  (t, v) AS CAST(v AS DECIMAL(38,20));
CREATE MACRO pg_dialect.exact(x) AS list_transform([x], lambda _v: pg_dialect.exact_as(_v, _v))[1];
CREATE MACRO pg_dialect.lengthen_as
  (t BIGINT, v) AS v, (t DECIMAL(38,10), v) AS CAST(v AS DECIMAL(38,20)), (t DOUBLE, v) AS v, (t, v) AS v;
CREATE MACRO pg_dialect.lengthen(x) AS list_transform([x], lambda _v: pg_dialect.lengthen_as(_v, _v))[1];
CREATE MACRO pg_dialect.whole_as
  (t VARCHAR, v) AS pg_dialect.checked(
    NOT regexp_matches(v, '^\s*[+-]?\d+\s*$'), '22P02: invalid input syntax for an integer', v),
  (t, v) AS v;
CREATE MACRO pg_dialect.whole(x) AS list_transform([x], lambda _v: pg_dialect.whole_as(_v, _v))[1];
-- fraction reads a string literal that spells the number n, beside x.
CREATE MACRO pg_dialect.fraction_as(t DECIMAL(38,10), v, n) AS n, (t BIGINT, v, n) AS v, (t, v, n) AS v;
CREATE MACRO pg_dialect.fraction(x, literal, n) AS cast_to_type(
  pg_dialect.checked(typeof(x) IN ('SMALLINT', 'INTEGER', 'BIGINT'), '22P02: invalid input syntax for an integer',
    literal),
  list_transform([x], lambda _v: pg_dialect.fraction_as(_v, _v, n))[1]);
-- sample is a null of the type that a parameter gets beside x. Its decimal is long, to hold the parameter's places.
CREATE MACRO pg_dialect.sample_as
  (t DECIMAL(38,10), v) AS CAST(1 AS DECIMAL(38,20)), (t BIGINT, v) AS v, (t DOUBLE, v) AS 1e0,
  (t INTERVAL, v) AS 1e0, (t, v) AS v;
CREATE MACRO pg_dialect.sample(x) AS
  cast_to_type(NULL, list_transform([x], lambda _v: pg_dialect.sample_as(_v, _v))[1]);
CREATE MACRO pg_dialect.fractional(x) AS replace_type(replace_type(replace_type(replace_type(
  x, NULL::SMALLINT, NULL::DOUBLE), NULL::INTEGER, NULL::DOUBLE), NULL::BIGINT, NULL::DOUBLE),
  NULL::FLOAT, NULL::DOUBLE);

-- narrow gives the result of an operator on two columns its type: real for two reals, and integer for two dates.
CREATE MACRO pg_dialect.real_as
  (t FLOAT, v) AS CAST(v AS FLOAT), (t BIGINT, v) AS v, (t DECIMAL(38,10), v) AS v, (t, v) AS v;
CREATE MACRO pg_dialect.narrow_as
  (t FLOAT, b, v) AS list_transform(list_zip([b], [v]), lambda _w: pg_dialect.real_as(_w[1], _w[2]))[1],
  (t DATE, b, v) AS replace_type(v, NULL::BIGINT, NULL::INTEGER),
  (t BIGINT, b, v) AS v, (t DECIMAL(38,10), b, v) AS v, (t, b, v) AS v;
CREATE MACRO pg_dialect.narrow(x, y, z) AS
  cast_to_type(z, list_transform(list_zip([x], [y], [z]), lambda _v: pg_dialect.narrow_as(_v[1], _v[2], _v[3]))[1]);

CREATE MACRO pg_dialect.scale(x) AS coalesce(TRY_CAST(regexp_extract(typeof(x), ',(\d+)', 1) AS INTEGER), 0);
-- A long numeric has lost its own scale, for which its digits stand.
CREATE MACRO pg_dialect.own_scale(x) AS CASE WHEN pg_dialect.scale(x) < 20 THEN pg_dialect.scale(x)
  ELSE length(rtrim(split_part(CAST(x AS VARCHAR), '.', 2), '0')) END;
-- PostgreSQL gives a quotient at least 16 digits, by an estimate from the first digit of each operand in base 10000.
CREATE MACRO pg_dialect.weight(x) AS floor(log10(greatest(abs(x), 1e-99)) / 4);
CREATE MACRO pg_dialect.first_digit(x, weight) AS floor(abs(x) / pow(1e4, weight) + 1e-11);
CREATE MACRO pg_dialect.places(x, y) AS list_transform([[pg_dialect.weight(x), pg_dialect.weight(y)]], lambda _w:
  16 - 4 * (_w[1] - _w[2] - CAST(pg_dialect.first_digit(x, _w[1]) <= pg_dialect.first_digit(y, _w[2]) AS INTEGER)))[1];
-- DuckDB divides decimals as doubles. corrected adds to that estimate what the exact remainder gives, to n places.
-- It rounds the correction as a double, since rounding a long numeric is several times as slow as all the rest.
CREATE MACRO pg_dialect.corrected(estimate, a, b, n) AS list_transform([CAST(estimate AS DECIMAL(26,8))], lambda _q:
  CAST(_q AS DECIMAL(38,20)) + 0.00000000000000000001 * CAST(pow(10, 20 - n) AS BIGINT) *
    CAST(round((a - _q * b) / b * pow(10, n) + sign(estimate) * 1e-6) AS DECIMAL(38,0)))[1];
-- If the correction overflows, as it can for a large number over a long numeric, the estimate stands.
CREATE MACRO pg_dialect.quotient_to(estimate, a, b, n) AS list_transform(
  [coalesce(TRY(pg_dialect.corrected(estimate, a, b, greatest(n, 8))),
    CAST(CAST(estimate AS VARCHAR) AS DECIMAL(38,20)))],
  lambda _r: CASE WHEN n > 4 THEN _r WHEN n > 0 THEN CAST(round(_r, 4) AS DECIMAL(38,20))
    ELSE CAST(round(_r) AS DECIMAL(38,20)) END)[1];
CREATE MACRO pg_dialect.quotient(a, b) AS list_transform([[CAST(a AS DOUBLE), CAST(b AS DOUBLE)]], lambda _d:
  list_transform(
    [least(greatest(pg_dialect.places(_d[1], _d[2]), pg_dialect.own_scale(a), pg_dialect.own_scale(b)), 20)],
    lambda _n: pg_dialect.quotient_to(_d[1] / _d[2], a, b, _n))[1])[1];
CREATE MACRO pg_dialect.divide_as
  (t BIGINT, a, b) AS a // b, (t HUGEINT, a, b) AS a // b, (t DECIMAL(38,10), a, b) AS pg_dialect.quotient(a, b),
  (t DOUBLE, a, b) AS a / b, (t INTERVAL, a, b) AS a * (1 / CAST(b AS DOUBLE)), (t, a, b) AS a / b;
-- short_as gives a small value of the same family of types. The product of two has the family of an operator's result.
CREATE MACRO pg_dialect.short_as
  (t DECIMAL(38,10)) AS 1.0, (t BIGINT) AS 1, (t DOUBLE) AS 1e0, (t INTERVAL) AS to_days(1), (t) AS 1e0;
CREATE MACRO pg_dialect.divide(x, y) AS list_transform(list_zip([x], [y]), lambda _v: pg_dialect.checked(
  _v[2] = 0 AND _v[1] IS NOT NULL, '22012: division by zero',
  pg_dialect.divide_as(pg_dialect.short_as(_v[1]) * pg_dialect.short_as(_v[2]), _v[1], _v[2])))[1];
CREATE MACRO pg_dialect.remainder(x, y) AS list_transform(list_zip([x], [y]), lambda _v: pg_dialect.checked(
  _v[2] = 0 AND _v[1] IS NOT NULL, '22012: division by zero', _v[1] % _v[2]))[1];
CREATE MACRO pg_dialect.multiply_as
  (t DECIMAL(38,10), a, b) AS CAST(printf('%.15g', CAST(a AS DOUBLE) * CAST(b AS DOUBLE)) AS DECIMAL(38,20)),
  (t BIGINT, a, b) AS a * b, (t DOUBLE, a, b) AS a * b, (t, a, b) AS a * b;
CREATE MACRO pg_dialect.multiply(x, y) AS list_transform(list_zip([x], [y]), lambda _v:
  pg_dialect.multiply_as(pg_dialect.short_as(_v[1]) * pg_dialect.short_as(_v[2]), _v[1], _v[2]))[1];

-- inexact gives a double that was computed from x as a numeric if x is one.
CREATE MACRO pg_dialect.inexact_as
  (t DECIMAL(38,10), v) AS CAST(printf('%.15g', v) AS DECIMAL(38,20)), (t BIGINT, v) AS v, (t DOUBLE, v) AS v,
  (t, v) AS v;
CREATE MACRO pg_dialect.inexact(x, y) AS list_transform(list_zip([cast_to_type(NULL, x)], [y]), lambda _v:
  pg_dialect.inexact_as(_v[1], _v[2]))[1];
CREATE MACRO pg_dialect.finite(x) AS list_transform([x], lambda _f:
  pg_dialect.checked(NOT isfinite(_f), '22003: the result is undefined or out of range', _f))[1];
CREATE MACRO pg_dialect.power(x, y) AS list_transform(list_zip([x], [y]), lambda _v: pg_dialect.inexact_as(
  pg_dialect.short_as(_v[1]) * pg_dialect.short_as(_v[2]), pg_dialect.finite(pow(_v[1], _v[2]))))[1];
CREATE MACRO pg_dialect.round_as
  (t DECIMAL(38,10), v) AS round(v), (t BIGINT, v) AS CAST(v AS DOUBLE),
  (t DOUBLE, v) AS round_even(CAST(v AS DOUBLE), 0),
  (t, v) AS round_even(CAST(v AS DOUBLE), 0);
CREATE MACRO pg_dialect.round(x) AS list_transform([x], lambda _v: pg_dialect.round_as(_v, _v))[1];
-- DuckDB rounds a decimal only to a constant number of places.
CREATE MACRO pg_dialect.round_to(x, y) AS list_transform(list_zip([x], [CAST(y AS INTEGER)]), lambda _v:
  pg_dialect.checked(_v[2] NOT BETWEEN 0 AND 6,
    '0A000: under sql_dialect postgres, round takes from 0 to 6 places unless they are a literal', CASE _v[2]
  WHEN 0 THEN CAST(system.main.round(_v[1], 0) AS DECIMAL(38,20))
  WHEN 1 THEN CAST(system.main.round(_v[1], 1) AS DECIMAL(38,20))
  WHEN 2 THEN CAST(system.main.round(_v[1], 2) AS DECIMAL(38,20))
  WHEN 3 THEN CAST(system.main.round(_v[1], 3) AS DECIMAL(38,20))
  WHEN 4 THEN CAST(system.main.round(_v[1], 4) AS DECIMAL(38,20))
  WHEN 5 THEN CAST(system.main.round(_v[1], 5) AS DECIMAL(38,20))
  WHEN 6 THEN CAST(system.main.round(_v[1], 6) AS DECIMAL(38,20)) END))[1];
CREATE MACRO pg_dialect.sign_as
  (t DECIMAL(38,10), v) AS CAST(sign(v) AS DECIMAL(2,0)), (t BIGINT, v) AS CAST(sign(v) AS DOUBLE),
  (t, v) AS CAST(sign(v) AS DOUBLE);
CREATE MACRO pg_dialect.sign(x) AS list_transform([x], lambda _v: pg_dialect.sign_as(_v, _v))[1];
CREATE MACRO pg_dialect.width_bucket(x, low, high, n) AS pg_dialect.checked(
  n <= 0 OR low >= high, '2201G: width_bucket needs a count above zero, and a lower bound below its upper bound',
  CAST(CASE WHEN x < low THEN 0 WHEN x >= high THEN n + 1 ELSE floor(n * (x - low) / (high - low)) + 1 END AS INTEGER));

-- Aggregates. Each takes a null of the type of the aggregate's argument.

-- summand packs the months, days and microseconds of an interval into one integer, whose sum unpacked reads.
-- For any other type DuckDB reduces it to its argument.
CREATE MACRO pg_dialect.summand(x) AS CASE WHEN typeof(x) = 'INTERVAL' THEN cast_to_type(
  list_transform([CAST(x AS INTERVAL)], lambda _i:
    (CAST(year(_i) * 12 + month(_i) AS HUGEINT) * 4294967296 + day(_i)) * 18446744073709551616 +
    (hour(_i) * 60 + minute(_i)) * 60000000 + microsecond(_i))[1],
  replace_type(x, NULL::INTERVAL, NULL::HUGEINT)) ELSE replace_type(x, NULL::INTERVAL, NULL::HUGEINT) END;
CREATE MACRO pg_dialect.low_part(v, size) AS ((v + size // 2) % size + size) % size - size // 2;
CREATE MACRO pg_dialect.unpacked(v) AS list_transform([pg_dialect.low_part(v, 18446744073709551616)], lambda _us:
  list_transform([(v - _us) // 18446744073709551616], lambda _d: to_microseconds(CAST(_us AS BIGINT)) +
    to_days(CAST(pg_dialect.low_part(_d, 4294967296) AS INTEGER)) +
    to_months(CAST((_d - pg_dialect.low_part(_d, 4294967296)) // 4294967296 AS INTEGER)))[1])[1];
-- A sum gets fewer than 38 digits where it can: beside another decimal, DuckDB cuts that one's places to fit 38.
CREATE MACRO pg_dialect.total_as
  (t SMALLINT, x, v) AS CAST(v AS BIGINT), (t INTEGER, x, v) AS CAST(v AS BIGINT),
  (t BIGINT, x, v) AS CAST(v AS DECIMAL(28,0)),
  (t DECIMAL(38,10), x, v) AS cast_to_type(v, x + CAST(0 AS DECIMAL(21,0))), (t FLOAT, x, v) AS CAST(v AS FLOAT),
  (t INTERVAL, x, v) AS pg_dialect.unpacked(v), (t, x, v) AS v;
CREATE MACRO pg_dialect.total(x, y) AS list_transform(list_zip([x], [y]), lambda _v:
  pg_dialect.total_as(_v[1], _v[1], _v[2]))[1];
CREATE MACRO pg_dialect.mean_as
  (t BIGINT, v, n) AS pg_dialect.quotient(CAST(v AS DECIMAL(38,0)), n),
  (t DECIMAL(38,10), v, n) AS pg_dialect.quotient(v, n),
  (t DOUBLE, v, n) AS v / n, (t INTERVAL, v, n) AS pg_dialect.unpacked(v) * (1 / n), (t, v, n) AS v / n;
CREATE MACRO pg_dialect.mean(x, y, z) AS
  list_transform(list_zip([x], [y], [nullif(z, 0)]), lambda _v: pg_dialect.mean_as(_v[1], _v[2], _v[3]))[1];
CREATE MACRO pg_dialect.spread(x, y) AS list_transform(list_zip([x], [y]), lambda _v:
  pg_dialect.inexact_as(1.0 * pg_dialect.short_as(_v[1]), _v[2]))[1];

-- Text.

CREATE MACRO pg_dialect.joined(parts) AS list_transform([parts], lambda _l:
  CASE WHEN _l IS NOT NULL THEN coalesce(list_aggregate(_l, 'string_agg', ''), '') END)[1];
CREATE MACRO pg_dialect.initcap(x) AS pg_dialect.joined(
  list_transform(regexp_extract_all(x, '[\pL\pN]+|[^\pL\pN]+'), lambda _w: upper(_w[1]) || lower(_w[2:])));
-- float_text rewrites DuckDB's text of a float, which has an exponent only from 1e16, and not from the limit.
CREATE MACRO pg_dialect.float_text(v, bound) AS
  list_transform([regexp_replace(CAST(v AS VARCHAR), '\.0$', '')], lambda _s: CASE
  WHEN isnan(v) THEN 'NaN' WHEN isinf(v) THEN replace(_s, 'inf', 'Infinity')
  WHEN abs(v) < bound OR contains(_s, 'e') THEN _s
  ELSE regexp_replace(regexp_replace(replace(_s, '.', ''), '^(-?\d)(\d*?)0*$', '\1.\2'), '\.$', '') ||
    printf('e+%02d', length(split_part(ltrim(_s, '-'), '.', 1)) - 1) END)[1];
CREATE MACRO pg_dialect.decimal_text(v) AS regexp_replace(CAST(v AS VARCHAR), '^(-?)\.', '\10.');
-- After a negative part of an interval, PostgreSQL gives the next part its sign, and only 1 is singular.
CREATE MACRO pg_dialect.interval_text(v) AS regexp_replace(regexp_replace(
  replace(CAST(v AS VARCHAR), 'month', 'mon'), '-1 (year|mon|day)\b', '-1 \1s', 'g'), '(-\d+ [a-z]+) (\d)', '\1 +\2',
    'g');
CREATE MACRO pg_dialect.list_text(parts) AS '{' || list_transform([parts], lambda _l:
  CASE WHEN _l IS NOT NULL THEN coalesce(
  list_aggregate(list_transform(_l, lambda _e: CASE WHEN _e IS NULL THEN 'NULL'
    WHEN regexp_matches(_e, '^$|^(?i:null)$|[{},"\\\s]') THEN '"' || regexp_replace(_e, '["\\]', '\\\0', 'g') || '"'
    ELSE _e END),
  'string_agg', ','), '') END)[1] || '}';
CREATE MACRO pg_dialect.text_as
  (t VARCHAR, v) AS CAST(v AS VARCHAR), (t BIGINT, v) AS CAST(v AS VARCHAR), (t HUGEINT, v) AS CAST(v AS VARCHAR),
  (t DOUBLE, v) AS pg_dialect.float_text(v, 1e15), (t FLOAT, v) AS pg_dialect.float_text(v, 1e6),
  (t DECIMAL(38,10), v) AS pg_dialect.checked(pg_dialect.scale(v) >= 20 AND v IS NOT NULL,
    '0A000: the text of a numeric with no fixed scale is not supported under sql_dialect postgres: round it first',
    pg_dialect.decimal_text(v)),
  (t INTERVAL, v) AS pg_dialect.interval_text(v), (t BLOB, v) AS '\x' || lower(hex(v)),
  (t VARCHAR[], v) AS pg_dialect.list_text(CAST(v AS VARCHAR[])),
  (t BIGINT[], v) AS pg_dialect.list_text(CAST(v AS VARCHAR[])),
  (t, v) AS pg_dialect.checked(regexp_matches(typeof(v), '[])]$') AND v IS NOT NULL,
    '0A000: the text of this nested type is not supported under sql_dialect postgres: use to_json', CAST(v AS VARCHAR));
CREATE MACRO pg_dialect.text(x) AS list_transform([x], lambda _v: pg_dialect.text_as(_v, _v))[1];
-- output is the text that a type's output function gives, which is that of a cast for all but booleans.
CREATE MACRO pg_dialect.output_as(t BOOLEAN, v) AS CAST(v AS VARCHAR)[1], (t, v) AS pg_dialect.text(v);
CREATE MACRO pg_dialect.output(x) AS list_transform([x], lambda _v: pg_dialect.output_as(_v, _v))[1];
-- piece prepares an operand of ||, which also joins arrays and bytea.
CREATE MACRO pg_dialect.piece_as
  (t DOUBLE, v) AS pg_dialect.text(v), (t DECIMAL(38,10), v) AS pg_dialect.text(v),
  (t INTERVAL, v) AS pg_dialect.interval_text(v), (t BIGINT, v) AS v, (t, v) AS v;
CREATE MACRO pg_dialect.piece(x) AS list_transform([x], lambda _v: pg_dialect.piece_as(_v, _v))[1];
CREATE MACRO pg_dialect.length_as(t BLOB, v) AS octet_length(v), (t, v) AS length(v);
CREATE MACRO pg_dialect.length(x) AS CAST(list_transform([x], lambda _v: pg_dialect.length_as(_v, _v))[1] AS INTEGER);
CREATE MACRO pg_dialect.bytes_as(t BLOB, v) AS octet_length(v), (t, v) AS strlen(v);
CREATE MACRO pg_dialect.bytes(x) AS CAST(list_transform([x], lambda _v: pg_dialect.bytes_as(_v, _v))[1] AS INTEGER);
CREATE MACRO pg_dialect.hex(x) AS list_transform([x], lambda _v:
  lower(right(to_hex(CAST(_v AS BIGINT)), if(typeof(_v) = 'INTEGER', 8, 16))))[1];
CREATE MACRO pg_dialect.part(x, y, z) AS list_transform([(x, CAST(y AS INTEGER), CAST(z AS INTEGER))], lambda _v:
  pg_dialect.checked(
  _v[3] < 0 AND _v[1] IS NOT NULL AND _v[2] IS NOT NULL, '22011: negative substring length not allowed',
  CASE WHEN _v[2] >= 1 THEN substr(_v[1], _v[2], _v[3]) WHEN _v[2] + _v[3] > 0 THEN left(_v[1], _v[2] + _v[3] - 1)
    WHEN _v[2] + _v[3] <= 0 THEN left(_v[1], 0) END))[1];
CREATE MACRO pg_dialect.split_part(x, y, z) AS list_transform([(x, CAST(y AS VARCHAR), CAST(z AS INTEGER))], lambda _v:
  pg_dialect.checked(
  _v[3] = 0 AND _v[1] || _v[2] IS NOT NULL, '22023: field position must not be zero',
  CASE WHEN _v[2] <> '' THEN system.main.split_part(_v[1], _v[2], _v[3]) WHEN abs(_v[3]) = 1 THEN _v[1] || _v[2]
    WHEN abs(_v[3]) > 1 THEN left(_v[1] || _v[2], 0) END))[1];
CREATE MACRO pg_dialect.size_text(x) AS list_transform([CAST(x AS BIGINT)], lambda _n: CASE
  WHEN abs(_n) < 10240 THEN _n || ' bytes'
  WHEN abs(_n) < 10239.5 * 2 ** 10 THEN CAST(round(_n / 2 ** 10) AS BIGINT) || ' kB'
  WHEN abs(_n) < 10239.5 * 2 ** 20 THEN CAST(round(_n / 2 ** 20) AS BIGINT) || ' MB'
  WHEN abs(_n) < 10239.5 * 2 ** 30 THEN CAST(round(_n / 2 ** 30) AS BIGINT) || ' GB'
  WHEN abs(_n) < 10239.5 * 2 ** 40 THEN CAST(round(_n / 2 ** 40) AS BIGINT) || ' TB'
  ELSE CAST(round(_n / 2 ** 50) AS BIGINT) || ' PB' END)[1];

-- These check what is known only as the query runs.

CREATE MACRO pg_dialect.pattern(p) AS pg_dialect.checked(
  regexp_matches(replace(p, '\\', ''), '\\[^dDsSnrt[:punct:] ]|\[[:.=]|\(\?[^:i]'),
  '0A000: this regular expression is supported under sql_dialect postgres only as a literal', p);
CREATE MACRO pg_dialect.extracting(p) AS pg_dialect.checked(regexp_matches(p, '[|?*]'),
  '0A000: this regular expression is supported under sql_dialect postgres only as a literal', p);
CREATE MACRO pg_dialect.replacement(r) AS pg_dialect.checked(regexp_matches(r, '\\([^1-9]|$)'),
  '0A000: this replacement is supported under sql_dialect postgres only as a literal', r);
CREATE MACRO pg_dialect.zone(z) AS pg_dialect.checked(NOT regexp_matches(z, '^(?i:UTC|GMT)$|/'),
  '0A000: this time zone is not supported under sql_dialect postgres: give its full name, such as Europe/Paris', z);
CREATE MACRO pg_dialect.unit(u, units) AS pg_dialect.checked(NOT list_contains(units, rtrim(lower(u), 's')),
  '0A000: this unit of time is not supported under sql_dialect postgres', u);

-- Times.

CREATE MACRO pg_dialect.epoch_as
  (t INTERVAL, v) AS CAST(system.main.epoch(v) AS DECIMAL(24,6)),
  (t DATE, v) AS CAST(system.main.epoch(v) AS DECIMAL(18,0)),
  (t, v) AS CAST(epoch_us(v) AS DECIMAL(19,0)) * 0.000001;
CREATE MACRO pg_dialect.epoch(x) AS list_transform([x], lambda _v: pg_dialect.epoch_as(_v, _v))[1];
CREATE MACRO pg_dialect.date_part(u, v, units) AS CASE rtrim(lower(u), 's')
  WHEN 'epoch' THEN system.main.epoch(v) WHEN 'second' THEN microsecond(v) / 1e6
  WHEN 'millisecond' THEN microsecond(v) / 1e3
  ELSE system.main.date_part(pg_dialect.unit(u, units || ['epoch', 'second', 'millisecond']), v) END;
CREATE MACRO pg_dialect.shift_as
  (t TIMESTAMP, v, east) AS timezone('UTC', v - east), (t, v, east) AS timezone('UTC', v) + east;
CREATE MACRO pg_dialect.shift(x, y) AS list_transform(list_zip([x], [y]), lambda _v:
  pg_dialect.shift_as(_v[1], _v[1], _v[2]))[1];
CREATE MACRO pg_dialect.bin(stride, v, origin) AS pg_dialect.checked(
  year(stride) <> 0 OR month(stride) <> 0,
    '0A000: timestamps cannot be binned into intervals containing months or years',
  time_bucket(stride, v, cast_to_type(origin, v)));
CREATE MACRO pg_dialect.to_char(x, y) AS list_transform([(CAST(x AS TIMESTAMP), CAST(y AS VARCHAR))], lambda _v:
  list_transform([_v[1]], lambda _t: CASE WHEN isfinite(_t) THEN list_aggregate(
    list_transform(regexp_extract_all(_v[2], {{time piece}}), lambda _p: CASE {{to_char cases}} ELSE pg_dialect.checked(
      NOT regexp_matches(_p, {{plain piece}}) OR regexp_matches(_p, '^[DQWdqw]$'),
      '0A000: this format of to_char is supported under sql_dialect postgres only as a literal, if at all',
        trim(_p, '"')) END),
    'string_agg', '') END)[1])[1];

-- fixed is the text of a number with so many decimal places, and number_text lays that out for to_char.
CREATE MACRO pg_dialect.fixed_as
  (t DOUBLE, v, n) AS printf('%.' || n || 'f', v),
  (t DECIMAL(38,10), v, n) AS pg_dialect.decimal_text(system.main.round(v, n)),
  (t FLOAT, v, n) AS pg_dialect.checked(
    v IS NOT NULL, '0A000: to_char of a real is not supported under sql_dialect postgres: cast it to numeric',
      NULL::VARCHAR),
  (t BIGINT, v, n) AS CAST(v AS VARCHAR), (t, v, n) AS CAST(v + 0 AS VARCHAR);
CREATE MACRO pg_dialect.fixed(x, n) AS list_transform([x], lambda _v:
  list_transform([pg_dialect.fixed_as(_v, _v, n)], lambda _s:
  split_part(_s, '.', 1) || if(n = 0, '', '.' || rpad(split_part(_s, '.', 2), n, '0')))[1])[1];
CREATE MACRO pg_dialect.number_text(x, fewest, most, has_groups, optional_places, width) AS
  list_transform([x], lambda _s:
  list_transform([ltrim(split_part(_s, '.', 1), '-0')], lambda _w: pg_dialect.checked(
    length(_w) > most OR contains(_s, 'n'), '22003: the number does not fit the format of to_char',
    list_transform([if(starts_with(_s, '-'), '-', '') ||
      reverse(rtrim(regexp_replace(reverse(lpad(_w, CAST(greatest(length(_w), fewest) AS INTEGER), '0')), '(\d{3})',
        if(has_groups, '\1,', '\1'), 'g'), ',')) ||
      regexp_replace(regexp_extract(_s, '\..*'), '0{0,' || optional_places || '}$', '')],
      lambda _t: if(_t = '.', '0.', lpad(_t, CAST(greatest(length(_t), width) AS INTEGER), ' ')))[1]))[1])[1];

-- Arrays and JSON.

CREATE MACRO pg_dialect.subscript_as(t BIGINT, v) AS CASE WHEN v < 0 THEN 0 ELSE v END, (t, v) AS v;
CREATE MACRO pg_dialect.subscript(x) AS list_transform([x], lambda _v: pg_dialect.subscript_as(_v, _v))[1];
CREATE MACRO pg_dialect.flat(v) AS pg_dialect.checked(ends_with(typeof(v), '[][]'),
  '0A000: this function of an array of several dimensions is not supported under sql_dialect postgres: use flatten', v);
CREATE MACRO pg_dialect.join_arrays(a, b) AS CASE WHEN a IS NOT NULL OR b IS NOT NULL THEN list_concat(a, b) END;
CREATE MACRO pg_dialect.without(x, y) AS list_transform(list_zip([x], [y]), lambda _v:
  list_filter(_v[1], lambda _e: _e IS DISTINCT FROM _v[2]))[1];
CREATE MACRO pg_dialect.array_text(x, separator, for_null) AS list_transform([x], lambda _l:
  CASE WHEN _l IS NOT NULL AND separator IS NOT NULL THEN coalesce(
  list_aggregate(list_transform(_l, lambda _m:
    coalesce(pg_dialect.output_as(_m, _m), for_null)), 'string_agg', separator),
  '') END)[1];
CREATE MACRO pg_dialect.split(x, y) AS list_transform([(CAST(x AS VARCHAR), CAST(y AS VARCHAR))], lambda _v: CASE
  WHEN _v[1] = '' THEN [] WHEN _v[2] = '' AND _v[1] IS NOT NULL THEN [_v[1]]
  ELSE string_split(_v[1], coalesce(_v[2], '')) END)[1];
CREATE MACRO pg_dialect.json_of(wanted, x) AS list_transform([CAST(x AS JSON)], lambda _v: pg_dialect.checked(
  json_type(_v) <> wanted, '22023: the function needs a JSON ' || lower(wanted), _v))[1];
CREATE MACRO pg_dialect.json_as
  (t TIMESTAMP, v) AS to_json(replace(CAST(v AS VARCHAR), ' ', 'T')), (t DATE, v) AS to_json(v),
  (t TIMESTAMPTZ, v) AS to_json(replace(CAST(v AS VARCHAR), ' ', 'T') || ':00'),
  (t DECIMAL(38,10), v) AS CAST(pg_dialect.decimal_text(v) AS JSON), (t BIGINT, v) AS to_json(v), (t DOUBLE, v) AS CAST(
    if(isfinite(v), pg_dialect.text(v), '"' || pg_dialect.text(v) || '"') AS JSON),
  (t INTERVAL, v) AS to_json(pg_dialect.interval_text(v)), (t BLOB, v) AS to_json('\x' || lower(hex(v))),
  (t, v) AS pg_dialect.checked(regexp_matches(typeof(v), 'TIMESTAMP|INTERVAL|BLOB'),
    '0A000: JSON of nested times or bytea is not supported under sql_dialect postgres: use json_build_object',
    to_json(v));
CREATE MACRO pg_dialect.json(x) AS list_transform([x], lambda _v: pg_dialect.json_as(_v, _v))[1];
CREATE MACRO pg_dialect.json_list(x) AS list_transform([x], lambda _l:
  to_json(list_transform(_l, lambda _v: pg_dialect.json_as(_v, _v))))[1]

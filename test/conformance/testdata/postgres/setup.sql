CREATE TYPE mood AS ENUM ('calm', 'cross');

CREATE TABLE kinds (
    id      bigint PRIMARY KEY,
    small   smallint,
    flag    boolean DEFAULT true,
    ratio   real,
    score   double precision,
    price   numeric(12, 2),
    huge    numeric(38, 10),
    amount  numeric,
    name    text DEFAULT 'unnamed',
    code    char(4),
    born    date,
    seen    timestamp,
    seen_ms timestamp(3),
    at      timestamptz,
    alarm   time,
    uid     uuid,
    mood    mood,
    retired text,
    body    text,
    doc     jsonb,
    blob    bytea,
    tags    text[],
    counts  integer[]
);

-- Stored out of line, so an update that leaves them alone sends Debezium's placeholder.
ALTER TABLE kinds
    ALTER body SET STORAGE EXTERNAL,
    ALTER doc SET STORAGE EXTERNAL,
    ALTER blob SET STORAGE EXTERNAL,
    ALTER tags SET STORAGE EXTERNAL,
    ALTER counts SET STORAGE EXTERNAL;

-- Adds five rows from id `first` on: plain, lowest, highest, null and large.
CREATE PROCEDURE add_kinds(first bigint) LANGUAGE sql AS $$
    INSERT INTO kinds (
        id, small, flag, ratio, score, price, huge, amount, name, code, born, seen, seen_ms, at,
        alarm, uid, mood, body, doc, blob, tags, counts
    ) VALUES (
        first, 7, true, 0.25, 0.1, 19.99, 1.5, 3.14159, 'Zoë 雪 "q"', 'ab', '1990-05-17',
        '2026-01-31 12:00:00.123456', '2026-01-31 12:00:00.123', '2026-01-31 12:00:00.654321+05:30',
        '06:30:00.000001', gen_random_uuid(), 'calm', 'short', '{"a": [1, null]}', '\x00ff',
        '{a,NULL,""}', '{1,2}'
    ), (
        first + 1, -32768, false, -1.5, -1e300, -9999999999.99,
        -9999999999999999999999999999.9999999999, -0.000000001, '', '', '0001-01-01',
        '0001-01-01 00:00:00.000001', '1969-12-31 23:59:59.999', '1901-01-01 00:00:00.000001+00',
        '00:00:00', gen_random_uuid(), 'cross', '', '[]', '', '{}', '{}'
    ), (
        first + 2, 32767, true, 16777216, 5e-324, 9999999999.99,
        9999999999999999999999999999.9999999999, 12345678901234567890, 'null', 'wxyz', '9999-12-31',
        '9999-12-31 23:59:59.999999', '9999-12-31 23:59:59.999', '9999-12-31 23:59:59.999999+00',
        '23:59:59.999999', gen_random_uuid(), 'calm', E'two\nlines', '"text"', '\x80', '{x}',
        '{2147483647}'
    );

    INSERT INTO kinds (id, flag, name) VALUES (first + 3, NULL, NULL);

    INSERT INTO kinds (id, small, body, doc, blob, tags, counts)
    SELECT first + 4, 0, string_agg(word, ' '), jsonb_agg(word), decode(string_agg(word, ''), 'hex'),
           array_agg(word), array_agg(n)
    FROM generate_series(1, 2000) AS n, md5(first || '/' || n) AS word;
$$;

CALL add_kinds(10);
CALL add_kinds(20);
UPDATE kinds SET retired = 'soon';

CREATE TABLE scratch (id integer PRIMARY KEY, note text);
INSERT INTO scratch SELECT n, 'before the truncate' FROM generate_series(1, 30) AS n;

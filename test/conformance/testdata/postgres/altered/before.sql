-- Small tables, each for one change of its definition. after.sql makes those changes.
DO $$
DECLARE name text;
BEGIN
    FOREACH name IN ARRAY ARRAY[
        'added', 'dropped', 'renamed', 'widened', 'converted', 'rekeyed', 'old_name', 'removed', 'emptied'
    ] LOOP
        EXECUTE format('CREATE TABLE %I (id integer PRIMARY KEY, label text NOT NULL, n integer)', name);
        EXECUTE format($q$INSERT INTO %I VALUES (1, 'one', 1), (2, 'two', 2)$q$, name);
    END LOOP;
END $$;

CREATE TABLE defaulted (id integer PRIMARY KEY, label text DEFAULT 'none');

CREATE TABLE toasted (id integer PRIMARY KEY, body text, n integer);
ALTER TABLE toasted ALTER body SET STORAGE EXTERNAL;
CREATE TABLE toasted_full (LIKE toasted INCLUDING ALL);
ALTER TABLE toasted_full REPLICA IDENTITY FULL;
INSERT INTO toasted VALUES (1, repeat('x', 5000), 1);
INSERT INTO toasted_full VALUES (1, repeat('x', 5000), 1);

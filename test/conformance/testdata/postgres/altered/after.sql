ALTER TABLE added ADD extra integer NOT NULL DEFAULT 7;
UPDATE added SET n = 3 WHERE id = 2;

ALTER TABLE dropped DROP label;
UPDATE dropped SET n = 3 WHERE id = 2;

ALTER TABLE renamed RENAME label TO title;
UPDATE renamed SET n = 3 WHERE id = 2;

ALTER TABLE widened ALTER n TYPE bigint;
UPDATE widened SET n = 1e12 WHERE id = 2;

ALTER TABLE converted ALTER n TYPE text USING n * 10 || ' cm';
UPDATE converted SET label = 'new' WHERE id = 2;

ALTER TABLE rekeyed DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (id, label);
UPDATE rekeyed SET n = 3 WHERE id = 2;

ALTER TABLE old_name RENAME TO new_name;
UPDATE new_name SET n = 3 WHERE id = 2;

DROP TABLE removed;

TRUNCATE emptied;
INSERT INTO defaulted VALUES (1, NULL);

ALTER TABLE toasted RENAME body TO content;
UPDATE toasted SET n = 2;
ALTER TABLE toasted_full RENAME body TO content;
UPDATE toasted_full SET n = 2;

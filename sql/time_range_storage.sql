-- Partitions: their widths and statistics, and what a swap keeps of them.
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA storing;
SET search_path = storing;
CREATE FUNCTION partitions(model text) RETURNS TABLE (name name, bounds text) LANGUAGE sql AS $$
    SELECT relname, pg_get_expr(relpartbound, oid) FROM pg_class JOIN pg_inherits ON inhrelid = oid
    WHERE inhparent = model::regclass ORDER BY 1 $$;

-- Ten years of small days, and three of hours, are built and rebuilt in one call each.
CREATE TABLE hours AS SELECT generate_series(timestamptz '2015-01-01', '2024-12-31 23:00', '1 hour') AS at, 1 AS n;
SELECT strata.create_model('daily', 'SELECT at::date AS day, sum(n) FROM hours GROUP BY 1', 'day', '1 day',
                           '2015-01-01', stop => '2025-01-01', track => false);
SELECT strata.create_model('hourly', 'TABLE hours', 'at', '1 hour', '2022-01-01', stop => '2025-01-01', publish => 'swap',
    track => false);
SELECT count(*) FROM strata.refresh('daily');
SELECT count(*) FROM strata.refresh('hourly');
SELECT (SELECT count(*) FROM partitions('daily')) AS daily, (SELECT count(*) FROM partitions('hourly')) AS hourly;
UPDATE hours SET n = 2;
SELECT strata.restate('daily'), strata.restate('hourly');
SELECT method, count(*) FROM strata.refresh('daily') GROUP BY 1;
SELECT method, count(*) FROM strata.refresh('hourly') GROUP BY 1;
SELECT (SELECT sum(sum) FROM daily) = (SELECT sum(n) FROM hours) AS daily,
       (SELECT sum(n) FROM hourly) = (SELECT sum(n) FROM hours WHERE at >= '2022-01-01') AS hourly;
DROP TABLE daily, hourly;

-- A given width is kept, in whole intervals. Intervals without rows need no partition.
DELETE FROM hours WHERE at >= '2024-02-01' AND at < '2024-03-01';
SELECT strata.create_model('daily', 'SELECT at::date AS day, sum(n) FROM hours GROUP BY 1', 'day', '1 day',
                           '2024-01-15', partition_width => '1 month', track => false);
SELECT method, count(*) FROM strata.refresh('daily', '2024-03-03') GROUP BY 1 ORDER BY 1;
SELECT * FROM partitions('daily');
DROP TABLE daily;

-- Large intervals get a partition each. The planner knows the partitions and their parent.
CREATE TABLE events AS
    SELECT n AS id, date '2025-01-01' + n / 25000 AS day, n % 5 AS kind FROM generate_series(0, 49999) n;
SELECT strata.create_model('large', 'TABLE events', 'day', '1 day', '2025-01-01', stop => '2025-01-03',
    track => false);
SELECT method, rows FROM strata.refresh('large');
SELECT * FROM partitions('large');
CREATE VIEW known AS
    SELECT relname, round(reltuples::numeric, -3) AS rows, n_distinct AS kinds
    FROM pg_class LEFT JOIN pg_stats ON (schemaname, tablename, attname) = ('storing', relname, 'kind')
    WHERE relnamespace = 'storing'::regnamespace AND relname LIKE 'large%' AND relkind IN ('r', 'p') ORDER BY 1;
TABLE known;
INSERT INTO events SELECT -n, '2025-01-02', 5 + n % 5 FROM generate_series(1, 50000) n;
SELECT strata.restate('large');
SELECT method, rows FROM strata.refresh('large');
SELECT relname, rows FROM known WHERE relname <> 'large';

-- The parent is not analyzed while a swap holds its locks, but at the next change.
DELETE FROM events WHERE id = 0;
SELECT strata.restate('large', '2025-01-01', '2025-01-02');
SELECT method, rows FROM strata.refresh('large');
SELECT * FROM known WHERE relname = 'large';
DROP TABLE large, events;

-- A swap changes files and nothing else.
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_strata_tables LOCATION '';
CREATE TABLESPACE regress_strata_indexes LOCATION '';
CREATE TABLE events AS
    SELECT n AS id, date '2025-01-01' + n / 100 AS day, 'w' || n AS word, ARRAY[n, -n] AS list,
           point(n, n) AS place, int4range(n, n + 1) AS span,
           CASE WHEN n % 100 = 0 THEN (SELECT string_agg(md5(n || ' ' || i), '') FROM generate_series(1, 300) i) END AS note
    FROM generate_series(0, 199) n;
SELECT strata.create_model('copy', 'TABLE events', 'day', '1 day', '2025-01-01', stop => '2025-01-03',
                           partition_width => '1 day', publish => 'swap', track => false);
ALTER TABLE copy SET TABLESPACE regress_strata_tables;
ALTER TABLE copy ADD PRIMARY KEY (id, day) USING INDEX TABLESPACE regress_strata_indexes,
    ADD CHECK (id < 10000), ALTER word SET NOT NULL, ALTER note SET STORAGE EXTERNAL;
CREATE INDEX ON copy (upper(word) COLLATE "C" DESC NULLS LAST) INCLUDE (id) WITH (fillfactor = 50) WHERE id % 2 = 0;
CREATE INDEX ON copy USING hash (word);
CREATE INDEX ON copy USING gin (list);
CREATE INDEX ON copy USING gist (place);
CREATE INDEX ON copy USING spgist (span);
CREATE INDEX ON copy USING brin (id int4_minmax_multi_ops (values_per_range = 16));
SELECT method FROM strata.refresh('copy');
CREATE UNIQUE INDEX one_word ON copy_p20250101 (word) NULLS NOT DISTINCT;
ALTER TABLE copy_p20250101 ADD CONSTRAINT apart EXCLUDE USING gist (span WITH &&), CLUSTER ON one_word,
    REPLICA IDENTITY USING INDEX one_word, SET (fillfactor = 70, toast.autovacuum_enabled = off);
ALTER TABLE copy_p20250102 SET TABLESPACE pg_default;
CREATE STATISTICS together ON id, word FROM copy_p20250101;

CREATE VIEW parts AS
    SELECT c.oid, c.relname, s.spcname, c.reloptions, c.relreplident, c.relfilenode, t.reloptions AS toast_options,
           t.relname = 'pg_toast_' || c.oid AS toast_is_named, t.reltablespace = c.reltablespace AS toast_is_beside,
           pg_get_indexdef(c.oid), i.indisclustered, i.indisreplident, i.indisvalid,
           ARRAY(SELECT oid FROM pg_constraint WHERE conrelid = c.oid ORDER BY 1) AS constraints
    FROM pg_class c LEFT JOIN pg_tablespace s ON s.oid = c.reltablespace
    LEFT JOIN pg_class t ON t.oid = c.reltoastrelid LEFT JOIN pg_index i ON i.indexrelid = c.oid
    WHERE c.relnamespace = 'storing'::regnamespace AND c.relname ~ '^(copy_p2|one_word|apart)';
CREATE TABLE before AS TABLE parts;
UPDATE events SET id = id + 1000, word = 'v' || id, list = ARRAY[id + 1000], place = point(-id, 1),
    span = int4range(id + 1000, id + 1001), note = reverse(note);
SELECT strata.restate('copy');
SET default_tablespace = regress_strata_indexes;
SELECT method FROM strata.refresh('copy');
RESET default_tablespace;
SELECT a.relname, a.spcname, a.relfilenode <> b.relfilenode AS new_file,
       to_jsonb(a) - 'relfilenode' = to_jsonb(b) - 'relfilenode' AS otherwise_same
FROM parts a FULL JOIN before b USING (oid) ORDER BY 1;

-- Each index finds the new rows.
SET enable_seqscan = off;
CREATE FUNCTION find(condition text, OUT index text, OUT ids int[]) LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) SELECT id FROM copy_p20250102 WHERE ' || condition INTO plan;
    index := jsonb_path_query_first(plan, '$.**."Index Name"') #>> '{}';
    EXECUTE 'SELECT array_agg(id) FROM copy WHERE ' || condition INTO ids;
END $$;
SELECT f.* FROM unnest(ARRAY[$$upper(word) COLLATE "C" = 'V150' AND id % 2 = 0$$, $$word = 'v150'$$,
    $$list @> '{1150}'$$, $$place ~= '(-150,1)'$$, $$span @> 1150$$]) AS condition, find(condition) f;
BEGIN;
ALTER TABLE copy DROP CONSTRAINT copy_pkey;
SELECT * FROM find('id = 1150');
ROLLBACK;
RESET enable_seqscan;
SELECT count(*) FROM copy JOIN events USING (id, note);

-- Constraints hold in a swap and in a new partition, and the old rows stay.
CREATE FUNCTION violate(change text, OUT state text, OUT message text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE change;
    PERFORM strata.restate('copy');
    PERFORM strata.refresh('copy');
EXCEPTION WHEN OTHERS THEN
    state := SQLSTATE;
    message := SQLERRM;
END $$;
SELECT strata.alter_model('copy', stop => '2025-01-04');
SELECT v.* FROM unnest(ARRAY[
    $$UPDATE events SET id = 1001 WHERE id = 1002$$,
    $$UPDATE events SET id = 10001 WHERE id = 1002$$,
    $$UPDATE events SET word = NULL WHERE id = 1002$$,
    $$UPDATE events SET word = 'v1' WHERE id = 1002$$,
    $$UPDATE events SET span = '[1000,1010)' WHERE id = 1002$$,
    $$INSERT INTO events VALUES (1, '2025-01-03', 'a'), (1, '2025-01-03', 'b')$$,
    $$INSERT INTO events VALUES (10001, '2025-01-03', 'a')$$,
    $$INSERT INTO events VALUES (1, '2025-01-03', NULL)$$]) AS change, violate(change) v;

-- So does a foreign key.
CREATE TABLE words AS SELECT word FROM events;
ALTER TABLE words ADD PRIMARY KEY (word);
ALTER TABLE copy ADD FOREIGN KEY (word) REFERENCES words;
SELECT v.* FROM unnest(ARRAY[$$UPDATE events SET word = 'new' WHERE id = 1002$$,
    $$INSERT INTO events VALUES (1, '2025-01-03', 'new')$$]) AS change, violate(change) v;
SELECT count(*), count(*) FILTER (WHERE c::text = e::text) AS same FROM copy c JOIN events e USING (id);

DROP TABLE copy;
DROP SCHEMA storing CASCADE;
CHECKPOINT;
DROP TABLESPACE regress_strata_tables;
DROP TABLESPACE regress_strata_indexes;

-- How new rows take the place of old ones.
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA publishing;
SET search_path = publishing;
CREATE TABLE events AS
    SELECT n AS id, date '2025-01-01' + n / 3000 AS day, 0 AS amount FROM generate_series(0, 5999) n;

CREATE FUNCTION differences(model regclass, source regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    result bigint;
BEGIN
    EXECUTE format('WITH m AS (SELECT t::text FROM %s t), s AS (SELECT t::text FROM %s t)
                    SELECT count(*) FROM ((TABLE m EXCEPT ALL TABLE s) UNION ALL (TABLE s EXCEPT ALL TABLE m)) d',
                   model, source) INTO result;
    RETURN result;
END $$;

-- Rebuilds a model that copies a table, and says how.
CREATE FUNCTION rebuild(model text = 'copy', source text = 'events') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    methods text;
BEGIN
    PERFORM strata.restate(model::regclass);
    SELECT string_agg(r.method || ' ' || r.rows, ', ') INTO methods FROM strata.refresh(model::regclass) r;
    ASSERT differences(model::regclass, source::regclass) = 0;
    RETURN methods;
END $$;
\set change 'UPDATE events SET amount = amount + 1'
\pset tuples_only on
\pset format unaligned

-- auto: a swap where much is new, rows where little is, and no write where nothing is.
SELECT strata.create_model('copy', 'TABLE events', 'day', '1 day', '2025-01-01', stop => '2025-01-03',
                           partition_width => '1 day', track => false);
SELECT rebuild();
CREATE TABLE places AS SELECT id, ctid AS place, pg_relation_filenode(tableoid) AS file FROM copy;
CREATE VIEW moved AS SELECT count(*) FROM copy JOIN places USING (id)
                     WHERE (copy.ctid, pg_relation_filenode(copy.tableoid)) <> (place, file);
SELECT version AS first_version FROM strata.status \gset
SELECT rebuild();
SELECT *, (SELECT version - :first_version FROM strata.status) FROM moved;
:change WHERE id < 5;
SELECT rebuild();
TABLE moved;
:change WHERE id >= 3000;
SELECT rebuild();
TABLE moved;

-- auto does not swap in a transaction block, which would keep the locks. 'swap' does.
:change;
BEGIN;
SELECT rebuild();
SELECT strata.alter_model('copy', publish => 'swap');
:change WHERE id IN (1, 3001);
SELECT rebuild();
COMMIT;

-- 'rows' never swaps.
SELECT strata.alter_model('copy', publish => 'rows');
:change;
SELECT rebuild();
SELECT strata.alter_model('copy', publish => 'swap');

-- Nor does 'swap', for a model that is in use in this backend,
:change;
BEGIN;
DECLARE reading CURSOR FOR SELECT amount FROM copy_p20250102 WHERE id > 5997;
FETCH reading;
SELECT rebuild();
FETCH reading;
COMMIT;

-- that is read later in the same call,
SELECT strata.create_model('totals', 'SELECT day, sum(amount) FROM copy GROUP BY 1', 'day', '1 day', '2025-01-01',
                           stop => '2025-01-03', publish => 'swap', track => false);
SELECT count(*) FROM strata.refresh('totals');
:change;
SELECT strata.restate('copy');
SELECT model, method FROM strata.refresh('totals');
DROP TABLE totals;

-- that keeps history,
SELECT strata.alter_model('copy', history => '1 day');
:change;
SELECT rebuild();
SELECT strata.alter_model('copy', reset => '{history}');

-- that has a trigger, on itself or on the partition,
CREATE TABLE heard (operation text);
CREATE FUNCTION hear() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN INSERT INTO heard VALUES (TG_OP); RETURN NULL; END $$;
CREATE TRIGGER hear AFTER INSERT OR DELETE ON copy FOR EACH ROW EXECUTE FUNCTION hear();
:change WHERE id IN (1, 3001);
SELECT rebuild();
SELECT operation, count(*) FROM heard GROUP BY 1 ORDER BY 1;
DROP TRIGGER hear ON copy;
CREATE TRIGGER hear AFTER INSERT ON copy_p20250101 FOR EACH ROW EXECUTE FUNCTION hear();
:change WHERE id IN (1, 3001);
SELECT rebuild();
DROP TRIGGER hear ON copy_p20250101;

-- or that is published, where new partitions are written as rows too.
CREATE PUBLICATION publishing FOR TABLES IN SCHEMA publishing;
ALTER TABLE events REPLICA IDENTITY FULL;
:change WHERE id IN (1, 3001);
INSERT INTO events VALUES (6000, '2025-01-03', 0);
SELECT strata.alter_model('copy', stop => '2025-01-04');
SELECT rebuild();
DROP PUBLICATION publishing;

-- An interval can lose all its rows, and get some again.
DELETE FROM events WHERE day = '2025-01-03';
SELECT rebuild();
INSERT INTO events VALUES (6000, '2025-01-03', 0);
SELECT rebuild();
DROP VIEW moved;
DROP TABLE copy;

-- The statement that refreshes a model may read it.
SELECT strata.create_model('growing', 'TABLE events', 'day', '1 day', '2025-01-01', partition_width => '1 day',
    track => false);
SELECT count(*) FROM strata.refresh('growing', '2025-01-02');
SELECT reason, method FROM strata.refresh('growing', (SELECT max(day) + 2 FROM growing));
DROP TABLE growing;

-- A swap keeps the other intervals of its partition as they were.
SELECT strata.create_model('copy', 'TABLE events', 'day', '1 day', '2025-01-01', stop => '2025-01-04',
                           partition_width => '1 month', publish => 'swap', track => false);
UPDATE events SET amount = 0;
SELECT rebuild();
:change;
SELECT strata.restate('copy', '2025-01-02', '2025-01-03');
SELECT method, rows FROM strata.refresh('copy');
SELECT day, count(*), sum(amount) FROM copy GROUP BY 1 ORDER BY 1;
DROP TABLE copy;

-- Differences are found in any amount of memory, duplicates counted.
SET work_mem = '64kB';
CREATE TABLE many AS SELECT date '2025-01-01' + n % 2 AS day, md5((n / 6)::text) AS word FROM generate_series(0, 29999) n;
INSERT INTO many SELECT '2025-01-01', 'the same' FROM generate_series(1, 5000);
SELECT strata.create_model('copy', 'TABLE many', 'day', '1 day', '2025-01-01', stop => '2025-01-03', publish => 'rows',
    track => false);
SELECT rebuild('copy', 'many');
SELECT rebuild('copy', 'many');
DELETE FROM many WHERE ctid IN (SELECT ctid FROM many WHERE word = 'the same' LIMIT 7);
INSERT INTO many SELECT '2025-01-02', md5(n::text) FROM generate_series(1, 11) n;
SELECT rebuild('copy', 'many');
SELECT strata.alter_model('copy', publish => 'auto');
UPDATE many SET word = upper(word);
SELECT rebuild('copy', 'many');

-- The sample that spares such a comparison takes no interval for changed that is not, and leaves a
-- few changes to be written in place.
SELECT count(DISTINCT tableoid) AS partitions FROM copy;
UPDATE many SET word = lower(word) WHERE day = '2025-01-01';
SELECT rebuild('copy', 'many');
UPDATE many SET word = word;
SELECT rebuild('copy', 'many');
SELECT day, count(*) FROM many WHERE word ILIKE '0%' GROUP BY 1 ORDER BY 1;
UPDATE many SET word = word || '!' WHERE word ILIKE '0%';
SELECT rebuild('copy', 'many');
RESET work_mem;
DROP TABLE copy;

-- Any type will do, with or without equality. Values that are equal but not the same do differ.
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN pairs AS pair[];
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TABLE odd AS SELECT date '2025-01-01' AS day, '{"a": 1}'::json, '{"a": 1.0}'::jsonb, point(1, 2),
    box '(0,0),(1,4)', 1.0 AS numeric, 0::float8, 'NaN'::float4, interval '1 day', timetz '10:00+01',
    'x'::name, 'x'::bpchar, ARRAY[1, NULL] AS list, (1, NULL)::pair AS pair, ARRAY[(1, 'x')::pair]::pairs AS pairs,
    'low'::mood, int4range(1, 2), 'a b'::tsvector, '\x00'::bytea, '(1,1)'::tid, NULL::text AS nothing,
    repeat('z', 100000) AS compressed,
    (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n) AS toasted
FROM generate_series(1, 3);
INSERT INTO odd (day) VALUES ('2025-01-01'), ('2025-01-01');
SELECT strata.create_model('copy', 'TABLE odd', 'day', '1 day', '2025-01-01', stop => '2025-01-02', publish => 'rows',
    track => false);
SELECT rebuild('copy', 'odd');
UPDATE odd SET compressed = compressed || '', toasted = toasted || '', pair = ((pair).a, (pair).b) WHERE json IS NOT NULL;
SELECT rebuild('copy', 'odd');
CREATE FUNCTION change_one(assignment text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('UPDATE odd SET %s WHERE ctid = (SELECT max(ctid) FROM odd WHERE json IS NOT NULL)', assignment);
    RETURN rebuild('copy', 'odd');
END $$;
SELECT assignment, change_one(assignment) FROM unnest(ARRAY[$$json = '{"a":1}'$$, $$jsonb = '{"a": 1.00}'$$,
    $$box = '(0,0),(2,2)'$$, $$numeric = 1.00$$, $$float8 = '-0'$$, $$interval = '24 hours'$$, $$bpchar = 'x '$$,
    $$list = '[0:1]={1,NULL}'$$, $$pair = (1, '')$$, $$nothing = ''$$, $$toasted = toasted || '.'$$]) AS assignment;
DELETE FROM odd WHERE ctid = (SELECT max(ctid) FROM odd WHERE json IS NULL);
SELECT rebuild('copy', 'odd');

-- A swap copies values that the source has stored out of line.
SELECT strata.alter_model('copy', publish => 'swap');
SELECT change_one('numeric = 2');
TRUNCATE odd;
SELECT length(compressed), length(toasted), count(*) FROM copy GROUP BY 1, 2 ORDER BY 1, 2;
DROP TABLE copy;
DROP SCHEMA publishing CASCADE;

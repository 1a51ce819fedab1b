-- Adopting a rollup table whose raw rows are mostly gone.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';
CREATE SCHEMA adopting;
SET search_path = adopting;

-- Two years of rollup, with a dropped column, another order, and partitions of its own.
CREATE TABLE events (at timestamptz, kind int, amount int);
CREATE INDEX ON events (at);
INSERT INTO events SELECT t, k, 5 FROM generate_series(timestamptz '2024-12-01', '2024-12-31 12:00', '12 hours') t, generate_series(1, 2) k;
CREATE TABLE rollup (junk text, total int NOT NULL CHECK (total > 0), day date, kind int DEFAULT 1, PRIMARY KEY (day, kind))
    PARTITION BY RANGE (day);
ALTER TABLE rollup DROP junk;
CREATE TABLE rollup_2023 PARTITION OF rollup FOR VALUES FROM ('2023-01-01') TO ('2024-01-01');
CREATE TABLE rollup_rest PARTITION OF rollup DEFAULT;
INSERT INTO rollup SELECT 7, d, k FROM generate_series(date '2023-01-01', '2024-12-31', '1 day') d, generate_series(1, 2) k;
\set query 'SELECT at::date AS day, kind, sum(amount) AS total FROM events GROUP BY 1, 2'

-- Each refusal names its cause.
\set VERBOSITY terse
CALL strata.adopt('rollup', 'SELECT at::date AS day, kind FROM events', 'day', '1 day');
CALL strata.adopt('rollup', 'SELECT at::date AS day, kind, 1 AS total, 2 AS more FROM events', 'day', '1 day');
CALL strata.adopt('rollup', 'SELECT at::date AS day, kind, 1::smallint AS total FROM events', 'day', '1 day');
CALL strata.adopt('rollup_2023', :'query', 'day', '1 day');
CREATE FUNCTION refusal(setup text, query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE setup;
    CALL strata.adopt('rollup', query, 'day', '1 day');
    RAISE 'adopted';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END $$;
SET client_min_messages = error;
SELECT refusal(setup, :'query') FROM unnest(ARRAY[
    'CREATE TABLE notes (day date, kind int, FOREIGN KEY (day, kind) REFERENCES rollup)',
    'CREATE VIEW old_year AS TABLE rollup_2023',
    'CREATE VIEW narrow AS SELECT total FROM rollup',
    'CREATE INDEX local_index ON rollup_2023 (total)',
    'CREATE RULE ignoring AS ON DELETE TO rollup DO INSTEAD NOTHING',
    'CREATE TABLE holder (r rollup)',
    'CREATE SEQUENCE numbers OWNED BY rollup.kind',
    'ALTER TABLE rollup ADD twice int GENERATED ALWAYS AS (total * 2) STORED',
    'CREATE POLICY foreign_policy ON events USING (kind IN (SELECT kind FROM rollup))',
    'CREATE PUBLICATION by_leaf FOR TABLE rollup',
    'SELECT']) setup;
RESET client_min_messages;
\set VERBOSITY default

CREATE VIEW kinds AS SELECT DISTINCT kind FROM rollup;
CALL strata.adopt('rollup', :'query', 'day', '1 day');
SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'rollup'::regclass AND contype <> 'n' ORDER BY 1;
SELECT column_name, data_type, is_nullable, column_default FROM information_schema.columns
WHERE table_name = 'rollup' ORDER BY ordinal_position;
SELECT count(*) FROM pg_class WHERE relnamespace = 'adopting'::regnamespace AND (relname LIKE '%new%' OR relrewrite <> 0);
SELECT count(*) FROM kinds;

-- Only the newest day was built again. Restating everything changes only the month that is left.
CREATE VIEW summary AS SELECT total, min(day), max(day), count(*) FROM rollup GROUP BY 1 ORDER BY 1;
TABLE summary;
SELECT strata.restate('rollup') > 30 AS has_restated;
SELECT count(*) FROM strata.refresh('rollup') WHERE method <> 'unchanged';
TABLE summary;
SELECT strata.assert_covered('rollup', '2023-01-01', '2025-01-01');

-- A stray old row rebuilds nothing, and a recent one does.
INSERT INTO events VALUES ('2023-06-01', 1, 1), ('2024-12-05', 1, 1);
SELECT lower(period), reason FROM strata.refresh('rollup');
TABLE summary;

-- The seals survive a reshape. On another grid they cannot, and half a month is not passed off as whole.
SELECT strata.reshape('rollup', 'SELECT kind, at::date AS day, sum(amount) AS total, count(*) FROM events GROUP BY 1, 2');
TABLE summary;
\set query 'SELECT date_trunc(''year'', at)::date AS day, kind, sum(amount) AS total FROM events GROUP BY 1, 2'
SELECT strata.reshape('rollup', :'query', grain => '1 year');
SELECT strata.reshape('rollup', :'query', grain => '1 year', discard => true);
TABLE summary;

-- Without an input that is read by time, the query's own oldest row decides.
CREATE FUNCTION day_of(timestamptz) RETURNS date LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1::date; END';
CREATE TABLE counted AS SELECT d::date AS day, 0::bigint AS n FROM generate_series(date '2024-11-28', '2024-12-03', '1 day') d;
DELETE FROM events WHERE at < '2024-12-01';
SET client_min_messages = warning;
CALL strata.adopt('counted', 'SELECT day_of(at) AS day, count(*) AS n FROM events GROUP BY 1', 'day', '1 day');
SELECT strata.restate('counted') > 0 AS has_restated;
SELECT count(*) > 0 AS has_built FROM strata.refresh('counted');
SELECT * FROM counted WHERE day < '2024-12-05' ORDER BY 1;

SET client_min_messages = error;
DROP SCHEMA adopting CASCADE;

-- A ledger as 0.2.0 stored it stands until the model's next build.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA released;
SET search_path = released;

CREATE TABLE src (id integer, at timestamptz) PARTITION BY RANGE (id);
CREATE TABLE src_1 PARTITION OF src FOR VALUES FROM (0) TO (5);
CREATE TABLE src_2 PARTITION OF src FOR VALUES FROM (5) TO (MAXVALUE);
INSERT INTO src SELECT n, timestamptz '2024-01-01' + n * interval '1 hour' FROM generate_series(0, 71) n;
SELECT strata.create_model('daily', $$ SELECT date_trunc('day', at) AS day, count(*) FROM src GROUP BY 1 $$,
    'day', '1 day', '2024-01-01', stop => '2024-01-04');
SELECT count(*) FROM strata.refresh('daily');

INSERT INTO strata.catalog_intervals
    SELECT model, mark, value, first, "end", message
    FROM strata.catalog_ranges JOIN strata.catalog_holdings USING (model), LATERAL (VALUES
        ('intact', 0, 0, 0, NULL),
        ('built', 0, first_interval, end_interval, NULL),
        ('query_version', 1, first_interval, end_interval, NULL),
        ('lowest_partition', '-9223372036854775808'::bigint, 1, 0, 'released.src'),
        ('lowest_bound', 0, 1, 0, lowest_bound)) row(mark, value, first, "end", message)
    WHERE model = 'daily'::regclass;
DELETE FROM strata.catalog_ledgers WHERE model = 'daily'::regclass;
DELETE FROM strata.catalog_ranges WHERE model = 'daily'::regclass;
DELETE FROM strata.catalog_holdings WHERE model = 'daily'::regclass;
SELECT state, timeline FROM strata.status WHERE model = 'daily'::regclass;

-- The partition goes unseen, as it did before the update. Five rows of a day are too few for any
-- rule but the one that goes by the record of the lowest partition.
BEGIN;
ALTER EVENT TRIGGER strata_track_ddl_end DISABLE;
DROP TABLE src_1;
ALTER EVENT TRIGGER strata_track_ddl_end ENABLE ALWAYS;
INSERT INTO strata.catalog_changes VALUES ('daily', 1, -1000000, 1000000);
COMMIT;
\set VERBOSITY terse
SELECT count(*) FROM strata.refresh('daily');
SELECT sum(count) FROM daily;

-- The first store leaves nothing in the old form.
SELECT strata.restate('daily', discard => true);
SELECT count(*) FROM strata.catalog_intervals WHERE model = 'daily'::regclass;
SELECT count(*) FROM strata.refresh('daily');
SELECT sum(count) FROM daily;

DROP SCHEMA released CASCADE;

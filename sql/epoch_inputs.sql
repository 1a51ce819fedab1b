-- An input whose time column is an integer is tracked by interval, and has frontiers.
CREATE SCHEMA epochs;
SET search_path = epochs;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = postgres;
SET client_min_messages = warning;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION ms(at timestamptz) RETURNS bigint IMMUTABLE RETURN extract(epoch FROM at) * 1000;
CREATE FUNCTION rebuilt(model regclass) RETURNS text
RETURN (SELECT string_agg(to_char(lower(period), 'MM-DD'), ' ' ORDER BY period) FROM strata.refresh(model, '2025-01-10'));

CREATE TABLE hits (ms bigint, id int, v int DEFAULT 1) PARTITION BY RANGE (ms);
CREATE TABLE hits_1 PARTITION OF hits FOR VALUES FROM (ms('2025-01-01')) TO (ms('2025-01-04'));
CREATE TABLE hits_2 PARTITION OF hits FOR VALUES FROM (ms('2025-01-04')) TO (ms('2025-01-07'));
CREATE TABLE hits_3 PARTITION OF hits FOR VALUES FROM (ms('2025-01-07')) TO (ms('2025-01-10'));
INSERT INTO hits SELECT ms(at) FROM generate_series(timestamptz '2025-01-01', '2025-01-09 23:00', '1 hour') at;
SELECT strata.create_model('daily', 'SELECT to_timestamp(ms / 1000)::date AS day, sum(v) FROM hits GROUP BY 1',
    'day', '1 day', '2024-12-01', track => true);
SELECT input, time_column, before, after, tracked, since FROM strata.inputs WHERE model = 'daily'::regclass;
SELECT rebuilt('daily');
SELECT substring(line FROM 'on (hits_.)') FROM strata.explain('daily', '2025-01-05', '2025-01-06') line WHERE line ~ 'on hits_';

-- Rows
INSERT INTO hits VALUES (ms('2025-01-03') - 1), (ms('2025-01-05'));
SELECT rebuilt('daily');
UPDATE hits SET ms = ms('2025-01-08 00:30') WHERE ms = ms('2025-01-03') - 1;
SELECT rebuilt('daily');

-- Partitions that are emptied, and that go and come
TRUNCATE hits_2;
SELECT rebuilt('daily');
ALTER TABLE hits DETACH PARTITION hits_3;
SELECT rebuilt('daily');
ALTER TABLE hits ATTACH PARTITION hits_3 FOR VALUES FROM (ms('2025-01-07')) TO (ms('2025-01-10'));
SELECT rebuilt('daily');

-- The oldest one expires, and its days are kept.
DROP TABLE hits_1;
SELECT rebuilt('daily');
SELECT since FROM strata.inputs WHERE model = 'daily'::regclass;
SELECT * FROM daily ORDER BY 1;
SELECT count(*) FROM strata.verify('daily');

-- Old rows in a default partition are built once they are declared.
CREATE TABLE hits_rest PARTITION OF hits DEFAULT;
INSERT INTO hits VALUES (ms('2024-12-31'));
SET client_min_messages = notice;
SELECT strata.create_model('older', 'SELECT to_timestamp(ms / 1000) AS at FROM hits', 'at', '1 day', '2024-12-01',
    track => false);
SET client_min_messages = warning;
SELECT strata.set_frontier('hits', since => '2024-12-31');
SELECT rebuilt('older');
DROP TABLE older, daily, hits;

-- Seconds in an integer, and a value that no timestamp has. The unit follows the query.
CREATE TABLE beats (n int, id int);
INSERT INTO beats SELECT ms(at) / 1000 FROM generate_series(timestamptz '2025-01-01', '2025-01-09', '1 day') at;
SELECT strata.create_model('pulse', 'SELECT to_timestamp(n) AS at FROM beats', 'at', '1 day', '2025-01-01', track => true);
SELECT rebuilt('pulse');
INSERT INTO beats VALUES (ms('2025-01-02') / 1000), (-2147483648), (NULL);
SELECT rebuilt('pulse');
ALTER TABLE beats RENAME n TO count;
SELECT strata.set_input('pulse', 'beats', time_column => 'count');
SELECT strata.alter_model('pulse', 'SELECT to_timestamp(count * 3600::bigint) AS at FROM beats');
DELETE FROM beats;
SELECT strata.restate('pulse', discard => true) > 0, rebuilt('pulse') IS NOT NULL;
INSERT INTO beats VALUES (ms('2025-01-06') / 3600000);
SELECT rebuilt('pulse');
INSERT INTO beats VALUES (2147483647);
SELECT rebuilt('pulse');
DROP TABLE pulse;

-- set_input takes an integer column if the query shows its unit.
TRUNCATE beats;
INSERT INTO beats SELECT ms(at) / 1000, 1 FROM generate_series(timestamptz '2025-01-01', '2025-01-09', '1 day') at;
SELECT strata.create_model('sampled', 'SELECT to_timestamp(count) AS at, id FROM beats LIMIT 1000', 'at', '1 day', '2025-01-01', track => true);
SELECT rebuilt('sampled');
SELECT time_column IS NULL FROM strata.inputs WHERE model = 'sampled'::regclass;
SELECT strata.set_input('sampled', 'beats', time_column => 'id');
SELECT strata.set_input('sampled', 'beats', time_column => 'count', before => '1 day');
UPDATE beats SET id = 2 WHERE count = ms('2025-01-03') / 1000;
SELECT rebuilt('sampled');

-- So for a model that is read by an integer column.
SELECT strata.create_full_model('mirror', 'TABLE beats');
SELECT strata.create_model('onward', 'SELECT to_timestamp(count) AS at, id FROM mirror', 'at', '1 day', '2025-01-01',
    track => false);
SELECT rebuilt('onward');
UPDATE beats SET id = 3 WHERE count = ms('2025-01-07') / 1000;
SELECT rebuilt('onward');

DROP SCHEMA epochs CASCADE;
SELECT count(*) FROM strata.catalog_input_units;

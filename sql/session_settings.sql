-- A model's rows are those that the session which defined it saw, whichever session refreshes it.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE SCHEMA session_settings;
SET search_path = session_settings;

SET timezone = 'UTC';
SET datestyle = 'German, DMY';
SET intervalstyle = 'iso_8601';
SET bytea_output = 'escape';
CREATE TABLE typed AS SELECT 1 AS id, '01/02/2025' AS day;
CREATE VIEW formats AS SELECT id, day::date, day::date::text AS shown, (id * interval '1 day')::text AS span,
    day::bytea::text AS bytes FROM typed;
CALL strata.materialize('formatted', 'TABLE formats');
SELECT FROM strata.create_cursor_model('by_time', 'SELECT day::date::timestamptz AS at FROM typed', 'at',
    time_zone => 'Asia/Kolkata');
SELECT sum(rows) FROM strata.refresh('by_time');
INSERT INTO typed VALUES (2, '03/02/2025');
CREATE TABLE as_pasted AS TABLE formats;
SET datestyle = 'ISO, MDY';
SET intervalstyle = 'postgres';
RESET bytea_output;
SELECT sum(rows) FROM strata.refresh('formatted');
TABLE formatted ORDER BY id;
TABLE as_pasted EXCEPT TABLE formatted;

-- The floor is stored in a format that no abbreviation, such as IST, makes ambiguous.
SELECT floor FROM strata.catalog_progress WHERE model = 'by_time'::regclass;

-- A GIN index gives all its matches.
CREATE TABLE tagged AS SELECT ARRAY[1] AS tags FROM generate_series(1, 5000);
CREATE INDEX ON tagged USING gin (tags);
SET enable_seqscan = off;
SET gin_fuzzy_search_limit = 10;
SELECT count(*) < 5000 AS is_fuzzy FROM tagged WHERE tags @> '{1}';
CALL strata.materialize('matches', $$SELECT count(*) FROM tagged WHERE tags @> '{1}'$$);
TABLE matches;
RESET enable_seqscan;
RESET gin_fuzzy_search_limit;

-- Only a time-range model takes the zone of the model that it reads.
CREATE TABLE visits AS SELECT timestamptz '2025-01-02 12:00+09' AS at;
SELECT FROM strata.create_model('tokyo', $$SELECT date_trunc('day', at) AS day, count(*) FROM visits GROUP BY 1$$,
    'day', '1 day', '2025-01-01 00:00+09', stop => '2025-01-04 00:00+09', time_zone => 'Asia/Tokyo');
CALL strata.materialize('days', 'SELECT day::date FROM tokyo');
SELECT (TABLE days), (SELECT day::date FROM tokyo) AS pasted;
SELECT FROM strata.create_model('weeks', $$SELECT date_trunc('week', day) AS week FROM tokyo$$,
    'week', '7 days', '2025-01-01');
SELECT time_zone FROM strata.models WHERE model = 'weeks'::regclass;

DROP TABLE formatted, by_time, matches, days, weeks, tokyo;
DROP SCHEMA session_settings CASCADE;

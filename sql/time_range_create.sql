-- Creating a time-range model: input as people type it, and input that is refused.
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
CREATE SCHEMA making;
SET search_path = making;
CREATE TABLE orders (at timestamptz, amount int);
INSERT INTO orders VALUES ('2025-01-06 10:00', 1), ('2025-01-07 10:00', 2), ('2025-01-13 10:00', 4);

-- A model is an empty partitioned table. Notices say how start was rounded, and how late a row may be.
SELECT strata.create_model('daily', $$
    SELECT date_trunc('day', at) AS day, sum(amount)::numeric(8, 2) AS total, 'x' COLLATE "C" AS tag
    FROM orders WHERE at >= $1 AND at < $2 GROUP BY 1 $$,
  time_column => 'day', grain => '1 day', start => '2025-01-06 10:00', lookback => 2, delay => '1 hour');
SELECT pg_get_partkeydef('daily'::regclass), count(*) FROM daily;
SELECT attname, format_type(atttypid, atttypmod), attcollation::regcollation
FROM pg_attribute WHERE attrelid = 'daily'::regclass AND attnum > 0 ORDER BY attnum;
SELECT kind, time_column, grain, start, lookback, time_zone, delay, publish
FROM strata.models WHERE model = 'daily'::regclass;
DROP TABLE daily;
SELECT strata.create_model('daily', 'TABLE orders', 'at', '1 day', '2025-01-06', track => false);
DROP TABLE daily;

-- Creates a model, builds two weeks of it, and drops it.
SET client_min_messages = warning;
CREATE FUNCTION try(name text = 'm', query text = 'SELECT * FROM orders WHERE at >= $1 AND at < $2',
                    time_column name = 'at', grain interval = '1 day', time_zone text = NULL,
                    OUT model text, OUT zone text, OUT intervals bigint, OUT rows bigint)
LANGUAGE plpgsql AS $$
DECLARE
    made regclass := strata.create_model(name, query, time_column, grain, '2025-01-06 12:00',
                                         time_zone => time_zone, track => false);
BEGIN
    model := made;
    SELECT m.time_zone INTO zone FROM strata.models m WHERE m.model = made;
    SELECT count(*) INTO intervals FROM strata.refresh(made, '2025-01-20 12:00');
    PERFORM strata.restate(made);
    PERFORM strata.refresh(made, '2025-01-20 12:00');
    EXECUTE format('SELECT count(*) FROM %s', made) INTO rows;
    EXECUTE format('DROP TABLE %s', made);
END $$;

SELECT what, t.rows FROM (VALUES
    ('semicolon', 'SELECT * FROM orders WHERE at >= $1 AND at < $2;'),
    ('semicolons and space', E'\n ; SELECT * FROM orders WHERE at >= $1 AND at < $2 ; ;\n'),
    ('line comment', 'SELECT * FROM orders WHERE at >= $1 AND at < $2 -- it''s $3; done'),
    ('comment after semicolon', 'SELECT * FROM orders WHERE at >= $1 AND at < $2; /* ; */ -- x'),
    ('CRLF', E'-- orders\r\nSELECT *\r\nFROM orders\r\nWHERE at >= $1 AND at < $2;\r\n'),
    ('parentheses', '(SELECT * FROM orders WHERE at >= $1 AND at < $2 ORDER BY amount)'),
    ('CTE', 'WITH o AS MATERIALIZED (SELECT * FROM orders WHERE at >= $1 AND at < $2) TABLE o'),
    ('range', 'SELECT * FROM orders WHERE at <@ tstzrange($1, $2)'),
    ('untyped columns', 'SELECT at, NULL AS n, ''$1'' AS s FROM orders WHERE at >= $1 AND at < $2'),
    ('awkward columns', 'SELECT at, 1 AS added, 2 AS "select", 3 AS "a""b{}%s", 4 FROM orders'),
    ('no parameters', 'TABLE orders')) AS v (what, query), try(query => query) t;

CREATE SCHEMA "Other Place";
SELECT t.model, t.rows FROM unnest(ARRAY['Daily', '"Daily"', ' making . daily ', '"Other Place"."a.b"',
    '"select"', '"it''s ""{}"" %s"', 'added', 'umsätze', repeat('n', 63), repeat('n', 70),
    repeat('ä', 31) || 'n']) AS name, try(name) t;
DROP SCHEMA "Other Place";

SELECT time_column, t.rows FROM (VALUES ('Day', 'day'), ('Day', '"Day"'), ('"Day"', '"Day"'),
    ('ordered on', '"ordered on"'), ('día', 'día'), (repeat('c', 63), repeat('c', 63)))
    AS v (time_column, alias),
    try(query => format('SELECT at AS %s FROM orders', alias), time_column => time_column) t;

SELECT grain, t.intervals FROM unnest('{1 week, 7 days, P7D, P1W, 168 hours, PT12H}'::text[]) AS grain,
    try(grain => grain::interval) t;

SELECT given, t.zone FROM unnest('{utc, america/new_york, EUROPE/VIENNA}'::text[]) AS given,
    try(time_zone => given) t;

-- The zone defaults to the connection's, however that is written.
SET timezone = 'Asia/Tokyo';
SELECT zone, rows FROM try();
SET TIME ZONE -7;
SELECT zone, rows FROM try();
SET timezone = '+05:30';
SELECT zone, rows FROM try();
SET timezone = 'UTC';

-- A model that reads another takes its zone.
SELECT strata.create_model('upstream', 'TABLE orders', 'at', '1 day', '2025-01-01', time_zone => 'Asia/Tokyo',
    track => false);
SELECT zone, rows FROM try(query => 'TABLE upstream');
DROP TABLE upstream;

-- What is refused.
CREATE TEMP TABLE scratch (at timestamptz);
CREATE FUNCTION pg_temp.one() RETURNS int RETURN 1;
CREATE FUNCTION refusal(arguments text, OUT state text, OUT message text, OUT hint text)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT strata.create_model(%s)', arguments);
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS state = RETURNED_SQLSTATE, message = MESSAGE_TEXT, hint = PG_EXCEPTION_HINT;
END $$;
\pset format unaligned
\pset tuples_only on
\pset fieldsep '\n    '

SELECT name, r.* FROM unnest(ARRAY['', 'two words', 'a.b.c.d', 'nowhere.m', 'pg_temp.m', 'orders', NULL]) AS name,
    refusal(format($$%L, 'TABLE orders', 'at', '1 day', '2025-01-06'$$, name)) r;

SELECT query, r.* FROM unnest(ARRAY['', '-- nothing', 'TABLE orders; TABLE orders',
    'DELETE FROM orders RETURNING *', 'WITH d AS (DELETE FROM orders RETURNING *) TABLE d',
    'SELECT * INTO copy FROM orders', 'SELECT * FROM (TABLE orders FOR UPDATE) o', 'TABLE scratch',
    'SELECT at, NULL::scratch FROM orders', 'SELECT at, pg_temp.one() FROM orders',
    'TABLE nothing', 'SELECT FROM orders',
    'SELECT at, at FROM orders', 'SELECT at, ctid FROM orders', 'SELECT at, ROW(1, 2) FROM orders',
    'SELECT at AS day, amount FROM orders', 'SELECT at::text FROM orders',
    'SELECT at FROM orders WHERE at < $3',
    'SELECT date_trunc(''week'', at) AS at FROM orders WHERE at >= $1 AND at < $2 GROUP BY 1',
    'SELECT date_trunc(''month'', at)::date AS at FROM orders GROUP BY 1']) AS query,
    refusal(format($$'m', %L, 'at', '1 day', '2025-01-06'$$, query)) r;

SELECT grain, r.* FROM unnest('{0, -1 day, 1 month 1 day, 1 day 1 hour, 0.5 seconds, 2000 years}'::text[]) AS grain,
    refusal(format($$'m', 'TABLE orders', 'at', %L, '2025-01-06'$$, grain)) r;

SELECT start, r.* FROM unnest(ARRAY['-infinity', '4714-11-24 BC', NULL]) AS start,
    refusal(format($$'m', 'TABLE orders', 'at', '1 year', %L$$, start)) r;

SELECT option, r.* FROM unnest(ARRAY[$$lookback => -1$$, $$lookback => NULL$$,
    $$time_zone => 'Mars/Olympus'$$, $$time_zone => '+02'$$, $$origin => 'infinity'$$,
    $$stop => '2025-01-06'$$, $$delay => '-1 hour'$$, $$batch_size => 0$$,
    $$partition_width => '36 hours'$$, $$partition_width => '0'$$, $$publish => 'merge'$$]) AS option,
    refusal($$'m', 'TABLE orders', 'at', '1 day', '2025-01-06', $$ || option) r;

-- The column must be able to tell the intervals apart.
SELECT refusal($$'m', 'SELECT at::date FROM orders', 'at', '1 hour', '2025-01-06'$$);
SELECT refusal($$'m', 'SELECT at::date FROM orders', 'at', '1 day', '2025-01-06', origin => '2025-01-01 06:00'$$);
SELECT refusal($$'m', 'SELECT at::timestamptz(0) FROM orders', 'at', '1 day', '2025-01-06', origin => '2025-01-01 06:00:00.3'$$);
SELECT refusal($$'m', 'SELECT at::timestamp FROM orders', 'at', '1 hour', '2025-01-06', time_zone => 'Europe/Vienna'$$);
\pset format aligned
\pset tuples_only off

-- A mistake in the query is shown where it is.
SELECT strata.create_model('m', 'SELECT at, amout FROM orders', 'at', '1 day', '2025-01-06',
    track => false);
SELECT strata.create_model('m', 'SELECT at FROM orders WHER at > $1', 'at', '1 day', '2025-01-06',
    track => false);

-- A migration can be run again.
SELECT strata.create_model('m', 'TABLE orders', 'at', '1 week', '2025-01-06 10:00', track => false);
SELECT count(*) FROM strata.refresh('m', '2025-01-20');
SELECT strata.create_model('m', 'TABLE orders', 'at', '1 week', '2025-01-06 10:00', track => false);
SELECT strata.create_model('m', 'select * from orders;', 'AT', 'P7D', '2025-01-06 10:00', or_replace => true,
    track => false);
SELECT count(*) FROM strata.plan('m', '2025-01-20');
SELECT strata.create_model('m', 'TABLE orders', 'at', '1 day', '2025-01-06', or_replace => true,
    track => false);
SELECT strata.create_model('m', 'TABLE orders', 'at', '0', '2025-01-06', or_replace => true,
    track => false);
SELECT strata.create_model('m', 'SELECT amount, at FROM orders', 'at', '1 week', '2025-01-06', or_replace => true,
    track => false);
SELECT strata.create_model('orders', 'TABLE orders', 'at', '1 day', '2025-01-06', or_replace => true,
    track => false);
DROP TABLE m;

-- Creating and refreshing are transactional.
BEGIN;
SELECT strata.create_model('m', 'TABLE orders', 'at', '1 day', '2025-01-06', track => false);
SELECT sum(rows) FROM strata.refresh('m', '2025-01-20');
SELECT * FROM m ORDER BY at;
ROLLBACK;

-- None of this has left anything behind.
SELECT relname FROM pg_class WHERE relnamespace = 'making'::regnamespace;
SELECT count(*) FROM strata.catalog_models;
DROP SCHEMA making CASCADE;

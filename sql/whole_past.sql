-- Models that depend on the whole past of an input keep what they have built when it expires.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE SCHEMA whole_past;
SET search_path = whole_past;

CREATE VIEW forty_days AS
    SELECT date '2025-01-01' + n AS day, n % 20 AS who, 1 AS v, 1735689600::bigint + n * 86400 AS epoch
    FROM generate_series(0, 39) n;
\set total 'SELECT day, sum(sum(v)) OVER (ORDER BY day) AS total FROM raw GROUP BY day'

--
-- Which queries are such. Each is built for January, and its source then loses 15 days.
--
CREATE FUNCTION opaque(date) RETURNS date IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE FUNCTION after_expiry(query text) RETURNS text LANGUAGE plpgsql
SET client_min_messages = error AS $$
DECLARE
    result text := 'goes on';
BEGIN
    CREATE TABLE raw AS TABLE forty_days;
    PERFORM strata.create_model('m', query, 'day', '1 day', '2025-01-01', track => false);
    PERFORM strata.refresh('m'::text::regclass, '2025-02-01');
    PERFORM strata.set_frontier('raw'::text::regclass, since => '2025-01-16');
    DELETE FROM raw WHERE day < '2025-01-16';
    BEGIN
        PERFORM strata.refresh('m'::text::regclass, '2025-02-05');
    EXCEPTION WHEN object_not_in_prerequisite_state THEN
        result := 'stops';
    END;
    DROP TABLE m;
    DROP TABLE raw;
    RETURN result;
END $$;
SELECT shape, after_expiry(query) FROM (VALUES
    ('running total', :'total'),
    ('lag', 'SELECT day, lag(v) OVER (PARTITION BY who ORDER BY day) FROM raw'),
    ('same weekday', 'SELECT day, avg(v) OVER (PARTITION BY extract(dow FROM day) ORDER BY day) FROM raw'),
    ('rank of all', 'SELECT day, rank() OVER (ORDER BY v) FROM raw'),
    ('lead, newest first', 'SELECT day, lead(v) OVER (ORDER BY day DESC) FROM raw'),
    ('first seen', 'SELECT min(day) AS day, who FROM raw GROUP BY who'),
    ('first row', 'SELECT DISTINCT ON (who) day, who FROM raw ORDER BY who, day'),
    ('no earlier row', 'SELECT day FROM raw a WHERE NOT EXISTS (SELECT FROM raw b WHERE b.who = a.who AND b.day < a.day)'),
    ('cohort', 'SELECT day, first FROM raw JOIN (SELECT who, min(day) AS first FROM raw GROUP BY 1) f USING (who)'),
    ('share of all', 'SELECT day, v * 1.0 / (SELECT sum(v) FROM raw) AS share FROM raw'),
    ('upper bound', 'SELECT $1::date AS day, sum(v) FROM raw WHERE day < $2'),
    ('upper bound in seconds', 'SELECT $1::date AS day, sum(v) FROM raw WHERE epoch < extract(epoch FROM $2)'),
    ('cut after the window', 'SELECT * FROM (' || :'total' || ') t WHERE day >= $1 AND day < $2'),
    ('CTE joined to itself', 'WITH d AS (TABLE raw) SELECT a.day, sum(b.v) FROM d a JOIN d b ON b.day <= a.day GROUP BY 1'),
    ('over a calendar', $$SELECT d::date AS day, sum(v) OVER (ORDER BY d)
        FROM generate_series(timestamp '2025-01-01', '2025-03-01', '1 day') d LEFT JOIN raw ON day = d$$)
) q(shape, query);
SELECT shape, after_expiry(query) FROM (VALUES
    ('bounded frame', $$SELECT day, sum(v) OVER (ORDER BY day RANGE '6 days' PRECEDING) FROM raw$$),
    ('unproved bucket', 'SELECT opaque(day) AS day, sum(v) FROM raw GROUP BY 1'),
    ('unproved partition', 'SELECT day, rank() OVER (PARTITION BY opaque(day) ORDER BY v) FROM raw'),
    ('unproved lower bound', 'SELECT $1::date AS day, sum(v) FROM raw WHERE day >= opaque($1) AND day < $2'),
    ('unproved subquery', 'SELECT day, (SELECT sum(v) FROM raw b WHERE opaque(b.day) = a.day) FROM raw a'),
    ('lead', 'SELECT day, lead(v) OVER (ORDER BY day) FROM raw'),
    ('last seen', 'SELECT max(day) AS day, who FROM raw GROUP BY who'),
    ('last row', 'SELECT DISTINCT ON (who) day, who FROM raw ORDER BY who, day DESC')
) q(shape, query);

--
-- A declared purge
--
CREATE TABLE raw AS TABLE forty_days;
SET client_min_messages = notice;
SELECT strata.create_model('running', :'total', 'day', '1 day', '2025-01-01', track => true);
SET client_min_messages = warning;
CALL strata.run('running', '2025-02-01');

-- A frontier that cuts nothing off does no harm.
SELECT strata.set_frontier('raw', since => '2025-01-01');
SELECT count(*) FROM strata.refresh('running', '2025-02-02');

SELECT strata.set_frontier('raw', since => '2025-01-16');
DELETE FROM raw WHERE day < '2025-01-16';
SELECT state, last_error FROM strata.status WHERE model = 'running'::regclass;
CALL strata.run('running', '2025-02-02');
SELECT * FROM strata.verify('running');
SELECT total FROM running WHERE day = '2025-01-31';

-- One remedy brings the rows back.
INSERT INTO raw SELECT * FROM forty_days WHERE day < '2025-01-16';
SELECT strata.set_frontier('raw', since => '-infinity');
CALL strata.run('running', '2025-02-10');
SELECT max(total) FROM running;

-- An undeclared purge gets the same error. The other remedy takes all of the model, not a part.
DELETE FROM raw WHERE day < '2025-01-16';
SELECT count(*) FROM strata.refresh('running', '2025-02-10');
SELECT strata.restate('running', '2025-01-01', '2025-01-16', discard => true);
SELECT count(*) FROM strata.refresh('running', '2025-02-10');
SELECT strata.restate('running', discard => true);
CALL strata.run('running', '2025-02-10');
SELECT min(day), max(total) FROM running;
DROP TABLE running;

-- A ledger as 0.1.0 left it has no record of the input's past.
SELECT strata.create_model('updated', :'total', 'day', '1 day', '2025-01-01', track => false);
SELECT count(*) FROM strata.refresh('updated', '2025-02-03');
BEGIN;
DELETE FROM strata.catalog_holdings;
SET LOCAL client_min_messages = error;
SELECT strata.set_frontier('raw', since => '2025-01-20');
SELECT count(*) FROM strata.refresh('updated', '2025-02-04');
ROLLBACK;
DROP TABLE updated;

-- The rows that go may be older than the model's start, so that no interval is emptied or sealed.
SELECT strata.create_model('late', :'total', 'day', '1 day', '2025-02-01', track => false);
SELECT count(*) FROM strata.refresh('late', '2025-02-03');
DELETE FROM raw WHERE day < '2025-01-20';
SELECT count(*) FROM strata.refresh('late', '2025-02-04');
DROP TABLE late;
DROP TABLE raw;

-- Partitions by epoch seconds give neither a frontier nor a time for the oldest row.
CREATE TABLE raw (LIKE forty_days) PARTITION BY RANGE (epoch);
CREATE TABLE raw_1 PARTITION OF raw FOR VALUES FROM (0) TO (1736553600);
CREATE TABLE raw_2 PARTITION OF raw FOR VALUES FROM (1736553600) TO (MAXVALUE);
INSERT INTO raw TABLE forty_days;
SELECT strata.create_model('so_far',
    'SELECT $1::timestamptz AS day, sum(v) FROM raw WHERE epoch < extract(epoch FROM $2)', 'day', '1 day', '2025-01-01',
    track => false);
SELECT count(*) FROM strata.refresh('so_far', '2025-02-01');
DROP TABLE raw_1;
SELECT count(*) FROM strata.refresh('so_far', '2025-02-02');
DROP TABLE so_far;
DROP TABLE raw;

--
-- Retention waits for such a reader, also through a full model.
--
CREATE TABLE raw AS TABLE forty_days;
SELECT strata.create_model('daily', 'SELECT day, sum(v) AS v FROM raw GROUP BY 1', 'day', '1 day', '2025-01-01',
    retention => '10 days', track => false);
SELECT strata.create_model('running', replace(:'total', 'raw', 'daily'), 'day', '1 day', '2025-01-01',
    track => false);
CALL strata.run('running', '2025-02-09');
CALL strata.run('running', '2025-02-10');
SELECT max(total), (SELECT count(*) FROM daily) AS days FROM running;
SELECT message FROM strata.log WHERE model = 'daily'::regclass AND message IS NOT NULL;
DROP TABLE running;

SET client_min_messages = notice;
SELECT strata.create_full_model('mirror', 'TABLE daily');
SET client_min_messages = warning;
SELECT strata.create_model('on_mirror', replace(:'total', 'raw', 'mirror'), 'day', '1 day', '2025-01-01',
    track => false);
CALL strata.run('daily', '2025-02-10');
SELECT count(*) FROM daily;

-- A full model alone follows, and says so.
DROP TABLE on_mirror;
CALL strata.run('mirror', '2025-02-10');
SET client_min_messages = notice;
SELECT count(*) FROM strata.refresh('mirror', '2025-02-10');
SELECT count(*) FROM mirror;
SET client_min_messages = warning;

-- An input that is merely unproved is taken at its frontier's word.
SELECT strata.create_model('unproved', 'SELECT opaque(day) AS day, sum(v) FROM raw GROUP BY 1', 'day', '1 day', '2025-01-01',
    track => false);
SELECT strata.set_frontier('raw', since => '2025-01-16');

DROP SCHEMA whole_past CASCADE;

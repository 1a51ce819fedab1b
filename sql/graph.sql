-- Models that read models: order, waiting, and which intervals a change reaches.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE SCHEMA graph;
SET search_path = graph;

-- A refresh, with a row for each stretch of intervals that went the same way.
CREATE FUNCTION work(target regclass, until timestamptz, upstream boolean DEFAULT true)
RETURNS TABLE (model regclass, reason text, differs boolean, intervals bigint, periods tstzmultirange)
LANGUAGE sql AS $$
    SELECT model, reason, method <> 'unchanged', count(*), range_agg(period)
    FROM strata.refresh(target, until, upstream) WITH ORDINALITY
    GROUP BY 1, 2, 3 ORDER BY min(ordinality)
$$;

CREATE TABLE raw (at timestamptz, n int);
INSERT INTO raw SELECT t, 1 FROM generate_series(timestamptz '2025-01-01', '2025-03-05', '1 hour') t;

--
-- Hours feed days, through a view, and days feed months.
--
SELECT strata.create_model('hourly', $$
    SELECT date_trunc('hour', at) AS hour, sum(n) AS n FROM raw GROUP BY 1 $$,
    'hour', '1 hour', '2025-01-01', track => false);
CREATE VIEW hours AS SELECT * FROM hourly;
SELECT strata.create_model('daily', $$
    SELECT hour::date AS day, sum(n) AS n FROM hours GROUP BY 1 $$, 'day', '1 day', '2025-01-01',
    track => false);
SELECT strata.create_model('monthly', $$
    SELECT date_trunc('month', day)::date AS month, sum(n) AS n FROM daily GROUP BY 1 $$,
    'month', '1 month', '2025-01-01', track => false);
SELECT * FROM strata.inputs ORDER BY model;

-- No level builds from an unfinished one.
SELECT * FROM work('hourly', '2025-01-31 23:00');
SELECT * FROM work('daily', '2025-02-01', upstream => false);
SELECT * FROM work('monthly', '2025-02-01', upstream => false);
SELECT model, state, blocked_by, upper FROM strata.status ORDER BY model;
SELECT model, count(*) FROM strata.plan('monthly', '2025-03-01') GROUP BY 1 ORDER BY 1;
SELECT * FROM work('monthly', '2025-03-01');

-- One corrected hour reaches every level in one call.
UPDATE raw SET n = 101 WHERE at = '2025-01-10 07:00';
SELECT strata.restate('hourly', '2025-01-10 07:15', '2025-01-10 07:20');
SELECT * FROM work('monthly', '2025-03-01');
SELECT (SELECT sum(n) FROM raw WHERE at < '2025-03-01') AS raw, (SELECT sum(n) FROM hourly) AS hourly,
    (SELECT sum(n) FROM daily) AS daily, (SELECT sum(n) FROM monthly) AS monthly;

-- A rebuild that changes nothing goes no further, at whichever level that happens.
SELECT strata.restate('hourly', '2025-02-01', '2025-02-02');
SELECT * FROM work('monthly', '2025-03-01');
UPDATE raw SET at = at + '1 hour' WHERE at = '2025-02-03 07:00';
SELECT strata.restate('hourly', '2025-02-03', '2025-02-04');
SELECT * FROM work('monthly', '2025-03-01');

-- The mark is made in the upstream model's transaction, and goes if that does.
UPDATE raw SET n = 2 WHERE at = '2025-02-20 07:00';
SELECT strata.restate('hourly', '2025-02-20 07:00', '2025-02-20 08:00');
BEGIN;
SELECT * FROM work('hourly', '2025-03-01');
SELECT period, reason FROM strata.intervals WHERE model = 'daily'::regclass AND reason = 'changed';
ROLLBACK;
SELECT period, reason FROM strata.intervals WHERE model = 'daily'::regclass AND reason = 'changed';

-- An interval waits for an upstream one that is built but not current.
SELECT strata.restate('daily', '2025-02-19', '2025-02-21');
SELECT * FROM work('daily', '2025-03-01', upstream => false);
SELECT * FROM work('monthly', '2025-03-01');

--
-- Margins
--
SELECT strata.create_model('rolling', $$
    SELECT day, sum(n) OVER (ORDER BY day RANGE '6 days' PRECEDING) AS n FROM daily $$,
    'day', '1 day', '2025-01-01', track => false);
SELECT strata.create_model('ahead', $$
    SELECT a.day, sum(b.n) AS n FROM daily a JOIN daily b ON b.day BETWEEN a.day AND a.day + 2
    GROUP BY 1 $$, 'day', '1 day', '2025-01-01', track => false);
SELECT model, before, after FROM strata.inputs WHERE input = 'daily'::regclass ORDER BY 1;

-- The first six sums would be short of days, and the last two of "ahead" too.
SELECT * FROM work('rolling', '2025-03-01');
SELECT * FROM work('ahead', '2025-03-01');
SELECT strata.restate('hourly', '2025-01-10', '2025-01-11');
UPDATE raw SET n = 1 WHERE at = '2025-01-10 07:00';
SELECT * FROM work('rolling', '2025-03-01');
SELECT * FROM work('ahead', '2025-03-01');
SELECT DISTINCT n FROM rolling WHERE day < '2025-02-01';
DROP TABLE rolling, ahead;

-- Another zone: a New York day reads two days of UTC hours, and waits for the second.
SELECT strata.create_model('new_york', $$
    SELECT hour::date AS day, sum(n) AS n FROM hourly GROUP BY 1 $$,
    'day', '1 day', '2024-12-30 00:00-05', time_zone => 'America/New_York', track => false);
SELECT * FROM work('new_york', '2025-03-01');
UPDATE raw SET n = 5 WHERE at = '2025-01-20 04:00';
SELECT strata.restate('hourly', '2025-01-20', '2025-01-21');
SELECT * FROM work('new_york', '2025-03-01');
SELECT * FROM new_york WHERE day BETWEEN '2025-01-19' AND '2025-01-20' ORDER BY 1;
DROP TABLE new_york;

--
-- What is not proved touches everything, until it is set.
--
CREATE FUNCTION same(date) RETURNS date LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1; END';
SET client_min_messages = notice;
SELECT strata.create_model('opaque', $$
    SELECT same(day) AS day, n FROM daily WHERE same(day) >= $1 AND same(day) < $2 $$,
    'day', '1 day', '2025-01-01', track => false);
SET client_min_messages = warning;
SELECT count(*) FROM work('opaque', '2025-03-01');
CREATE PROCEDURE bump(t timestamptz) LANGUAGE sql AS $$
    UPDATE raw SET n = n + 1 WHERE at = t;
    SELECT strata.restate('hourly', t, t + '1 hour');
$$;
CALL bump('2025-01-05');
SELECT * FROM work('opaque', '2025-03-01') WHERE model = 'opaque'::regclass;
SELECT strata.set_input('opaque', 'daily', time_column => 'day');
SELECT strata.set_input('opaque', 'daily', before => '1 day');
CALL bump('2025-01-05');
SELECT * FROM work('opaque', '2025-03-01') WHERE model = 'opaque'::regclass;
SELECT strata.set_input('opaque', 'daily', track => false);
CALL bump('2025-01-05');
SELECT * FROM work('opaque', '2025-03-01') WHERE model = 'opaque'::regclass;

-- What was set outlives a new query, and what is refused changes nothing.
SELECT strata.alter_model('opaque', 'SELECT same(day) AS day, n + 0 AS n FROM daily');
SELECT strata.set_input('opaque', 'raw');
SELECT strata.set_input('daily', 'hours');
SELECT strata.set_input('raw', 'daily');
SELECT strata.set_input('opaque', NULL);
SELECT strata.set_input('opaque', 'daily', time_column => 'n');
SELECT strata.set_input('opaque', 'daily', time_column => 'night');
SELECT strata.set_input('opaque', 'daily', before => '-1 day');
SELECT strata.set_input('opaque', 'daily', after => '1 month -1 day');
SELECT time_column, before, after, tracked FROM strata.inputs WHERE model = 'opaque'::regclass;
DROP TABLE opaque;

--
-- A diamond builds each interval once, and a failure holds back only what reads it.
--
CREATE TABLE broken (day date);
CREATE FUNCTION works_on(d date) RETURNS boolean LANGUAGE sql
    RETURN 1 / (SELECT 1 - count(*) FROM broken WHERE day = d) = 1;
SELECT strata.create_model('west', 'SELECT day, n FROM daily WHERE works_on(day)',
    'day', '1 day', '2025-02-20', track => false);
SELECT strata.create_model('east', 'SELECT day, 2 * n AS n FROM daily', 'day', '1 day', '2025-02-20',
    track => false);
SELECT strata.create_model('south', 'SELECT day, w.n + e.n AS n FROM west w JOIN east e USING (day)',
    'day', '1 day', '2025-02-20', track => false);
SELECT * FROM work('south', '2025-03-02');
INSERT INTO broken VALUES ('2025-03-03');
CALL strata.run('south', '2025-03-05');
SELECT model, array_agg(lower(period)::date ORDER BY period) AS built FROM strata.intervals
WHERE model = ANY ('{west,east,south}'::regclass[]) AND state = 'built' AND period && '[2025-03-02,)'
GROUP BY 1 ORDER BY 1;
SELECT * FROM strata.gaps('south');
DELETE FROM broken;
SELECT * FROM work('south', '2025-03-05');

--
-- Cycles
--
SELECT strata.alter_model('east', 'SELECT day, n FROM east');
SELECT strata.alter_model('east', 'SELECT day, n FROM south');
CREATE OR REPLACE VIEW hours AS SELECT day::timestamptz AS hour, n::bigint FROM east;
SELECT model, input FROM strata.inputs WHERE model = ANY ('{daily,east}'::regclass[]) ORDER BY 1;
DROP TABLE south;
DROP TABLE west, east;

-- A view that is replaced is a change to what it shows.
CREATE OR REPLACE VIEW hours AS SELECT hour, 2 * n AS n FROM hourly;
SELECT * FROM work('daily', '2025-03-05');

--
-- A cursor model feeds days, which feed a full model, which feeds days again.
--
CREATE TABLE orders (id int, placed date, amount int, revision serial);
INSERT INTO orders VALUES (1, '2025-01-01', 1), (2, '2025-01-02', 10), (3, '2025-01-02', 100),
    (4, '2025-01-03', 1000);
SELECT strata.create_cursor_model('latest', 'TABLE orders', 'revision', unique_key => '{id}');
SELECT strata.create_model('sales', $$
    SELECT placed AS day, sum(amount) AS amount FROM latest GROUP BY 1 $$, 'day', '1 day', '2025-01-01',
    track => false);
SELECT strata.create_full_model('large', 'SELECT * FROM sales WHERE amount >= 100');
SELECT strata.create_model('large_days', 'TABLE large', 'day', '1 day', '2025-01-01',
    track => false);
SELECT * FROM work('large_days', '2025-01-06');
UPDATE orders SET placed = '2025-01-05', revision = DEFAULT WHERE id = 2;
SELECT model, reason, period FROM strata.refresh('large_days', '2025-01-06')
WHERE model <> 'latest'::regclass;
SELECT * FROM sales LEFT JOIN large_days USING (day) ORDER BY 1;
SELECT strata.set_input('large', 'sales', before => '1 day');

-- A time-range model that is read by another column than its own.
SELECT strata.create_model('invoices', $$
    SELECT placed, date '2025-01-01' + amount % 7 AS due, amount FROM latest $$,
    'placed', '1 day', '2025-01-01', track => false);
SELECT strata.create_model('dues', 'SELECT due, sum(amount) AS amount FROM invoices GROUP BY 1',
    'due', '1 day', '2025-01-01', track => false);
SELECT count(*) FROM strata.refresh('dues', '2025-01-10') WHERE model = 'dues'::regclass;
UPDATE orders SET amount = 12, revision = DEFAULT WHERE id = 2;
SELECT * FROM work('dues', '2025-01-10') WHERE model = 'dues'::regclass;

--
-- The graph is at most 100 models deep.
--
CREATE TABLE link_0 AS SELECT date '2025-01-01' AS day, 0 AS n;
SELECT count(strata.create_model('link_' || i, 'SELECT day, n + 1 AS n FROM link_' || i - 1,
    'day', '1 day', '2025-01-01', track => false)) FROM generate_series(1, 100) i;
SELECT count(*) FROM strata.refresh('link_100', '2025-01-02');
TABLE link_100;
SELECT strata.create_full_model('link_101', 'TABLE link_100');
SELECT strata.alter_model('link_1', 'SELECT day, amount::int AS n FROM sales');
SELECT to_regclass('link_101'), input FROM strata.inputs WHERE model = 'link_1'::regclass;

DROP SCHEMA graph CASCADE;

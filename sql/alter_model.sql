-- alter_model: a new query, and each option for each kind of model.
\set SHOW_CONTEXT never
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
SET client_min_messages = warning;
CREATE SCHEMA altering;
SET search_path = altering;

-- Twelve months of rollup, one month of raw rows, and the query gains a column.
CREATE TABLE sales (id int, at timestamptz, amount int);
INSERT INTO sales SELECT n, make_date(2020, n, 15), n FROM generate_series(1, 12) n;
SELECT strata.create_model('monthly', $$
    SELECT date_trunc('month', at) AS month, sum(amount) AS total FROM sales GROUP BY 1 $$,
    'month', '1 month', '2020-01-01', stop => '2021-01-01', track => false);
SELECT strata.create_live_view('monthly', 'monthly_live');
SELECT count(*) FROM strata.refresh('monthly');
DELETE FROM sales WHERE at < '2020-12-01';
SELECT strata.set_frontier('sales', since => '2020-12-01');
SELECT strata.alter_model('monthly', $$
    SELECT date_trunc('month', at) AS month, sum(amount) AS total, count(*) AS sales
    FROM sales GROUP BY 1 $$);
SELECT * FROM monthly_live WHERE month >= '2020-11-01' ORDER BY 1;
SELECT * FROM strata.refresh('monthly');
SELECT * FROM monthly ORDER BY 1;
SELECT state, query_version, count(*) FROM strata.intervals WHERE model = 'monthly'::regclass
    GROUP BY 1, 2 ORDER BY 2;

-- What would spoil the stored rows is refused, and changes nothing.
SELECT strata.alter_model('monthly', 'SELECT at AS month, 1::bigint AS total FROM sales');
SELECT strata.alter_model('monthly', 'SELECT at AS month, 1::bigint AS sales, 1::bigint AS total FROM sales');
SELECT strata.alter_model('monthly', 'SELECT at AS month, 1.5 AS total, 1::bigint AS sales FROM sales');
SELECT strata.alter_model('monthly', 'SELECT at::date AS month, 1::bigint AS total, 1::bigint AS sales FROM sales');
SELECT strata.alter_model('monthly', $$
    SELECT date_trunc('year', at) AS month, sum(amount) AS total, count(*) AS sales, 1 AS more
    FROM sales GROUP BY 1 $$);
SELECT strata.alter_model('monthly', 'SELECT * FROM monthly');
SELECT strata.alter_model('monthly', 'SELECT * FROM monthly_strata_query');
SELECT strata.alter_model('monthly', 'SELECT nothing FROM sales');
SELECT strata.alter_model('monthly', forward_only => true);
SELECT strata.alter_model('sales', paused => true);
SELECT query_version, (SELECT count(*) FROM strata.plan(model)) AS owed
    FROM strata.models WHERE model = 'monthly'::regclass;

-- Another spelling of the same query is no new query.
SELECT strata.alter_model('monthly', $$ select DATE_TRUNC('month', sales.at) as month,
    sum(amount) total, count(*) sales from altering.sales group by 1; -- again $$);
SELECT query_version FROM strata.models WHERE model = 'monthly'::regclass;

-- A renamed column may go by either name, even if two have traded theirs.
ALTER TABLE monthly RENAME total TO spare;
ALTER TABLE monthly RENAME sales TO total;
ALTER TABLE monthly RENAME spare TO sales;
SELECT strata.alter_model('monthly', $$
    SELECT date_trunc('month', at) AS month, sum(amount + 1) AS total, count(*) AS sales
    FROM sales GROUP BY 1 $$);
SELECT strata.alter_model('monthly', $$
    SELECT date_trunc('month', at) AS month, sum(amount + 2) AS sales, count(*) AS total
    FROM sales GROUP BY 1 $$);
SELECT * FROM strata.refresh('monthly');
SELECT * FROM monthly WHERE month = '2020-12-01';
DROP VIEW monthly_live;
DROP TABLE monthly;

-- The options of a time-range model. There is a row of 1 at noon of each day of January.
CREATE TABLE events (at timestamptz, n int);
INSERT INTO events SELECT make_date(2020, 1, d) + time '12:00', 1 FROM generate_series(1, 31) d;
SELECT strata.create_model('daily', $$
    SELECT date_trunc('day', at) AS day, sum(n) AS n FROM events GROUP BY 1 $$,
    'day', '1 day', '2020-01-05', stop => '2020-01-10', track => false);
CREATE FUNCTION owed(until timestamptz) RETURNS TABLE (reason text, days int[]) LANGUAGE sql AS $$
    SELECT reason, array_agg(extract(day FROM lower(period))::int ORDER BY period)
    FROM strata.plan('daily', until) GROUP BY 1 ORDER BY 2 $$;
SELECT count(*) FROM strata.refresh('daily');

-- forward_only leaves what is built to the old query; raising stop brings the new one in.
SELECT strata.alter_model('daily', forward_only => true, stop => '2020-01-11 08:00', query => $$
    SELECT date_trunc('day', at) AS day, sum(2 * n) AS n FROM events GROUP BY 1 $$);
SELECT * FROM owed('2020-02-01');
SELECT count(*) FROM strata.refresh('daily');
SELECT day, n, query_version FROM daily JOIN strata.intervals
    ON model = 'daily'::regclass AND period @> day ORDER BY 1;

-- An earlier start is owed. A later start, or an earlier stop, seals what is built.
SET client_min_messages = notice;
SELECT strata.alter_model('daily', start => '2020-01-03 10:00');
SET client_min_messages = warning;
SELECT * FROM owed('2020-02-01');
SELECT count(*) FROM strata.refresh('daily');
SELECT strata.alter_model('daily', start => '2020-01-04', stop => '2020-01-11');
SELECT timeline, (SELECT count(*) FROM daily) FROM strata.status WHERE model = 'daily'::regclass;

-- Raising lookback does not make settled history owed; it applies to what is built from then on.
SELECT strata.alter_model('daily', lookback => 3, reset => '{stop}');
SELECT * FROM owed('2020-01-14');
SELECT count(*) FROM strata.refresh('daily', '2020-01-14');
SELECT * FROM owed('2020-01-15');
SELECT strata.alter_model('daily', lookback => 1);
SELECT * FROM owed('2020-01-15');
SELECT strata.alter_model('daily', reset => '{lookback}', delay => '1 day');
SELECT * FROM owed('2020-01-16');
SELECT strata.alter_model('daily', reset => '{DELAY}', allow_partial => true);
SELECT * FROM owed('2020-01-15 18:00');

-- batch_size, publish and partition_width show in how the next intervals are built.
SELECT strata.alter_model('daily', allow_partial => false, batch_size => 2, publish => 'SWAP');
SELECT strata.add_audit('daily', 'size', 'SELECT count(*) FROM new_rows HAVING count(*) > 2');
SELECT method, count(*) FROM strata.refresh('daily', '2020-01-20') GROUP BY 1;
SELECT strata.alter_model('daily', publish => 'rows', partition_width => '1 day');
SELECT method, count(*) FROM strata.refresh('daily', '2020-01-24') GROUP BY 1;
SELECT strata.alter_model('daily', start => '2019-12-29');
INSERT INTO events VALUES ('2019-12-29', 1), ('2019-12-30', 1);
SELECT count(*) FROM strata.refresh('daily', '2020-01-24');
SELECT tableoid::regclass, day FROM daily WHERE day < '2020-01-01' ORDER BY 2;

-- track
SELECT strata.alter_model('daily', track => true, forward_only => true);
INSERT INTO events VALUES ('2020-01-07', 1);
SELECT * FROM owed('2020-01-24');
SELECT count(*) FROM strata.refresh('daily', '2020-01-24');
SELECT strata.alter_model('daily', track => false);
INSERT INTO events VALUES ('2020-01-07', 1);
SELECT * FROM owed('2020-01-24');
SELECT count(*) AS triggers FROM pg_trigger WHERE tgrelid = 'events'::regclass;

-- paused and retention are for run().
SELECT strata.alter_model('daily', paused => true, retention => '5 days');
CALL strata.run(until => '2020-01-26');
SELECT state, min(day), max(day) FROM daily, strata.status WHERE model = 'daily'::regclass GROUP BY 1;
SELECT strata.alter_model('daily', paused => false);
CALL strata.run(until => '2020-01-26');
SELECT min(day), max(day) FROM daily;

-- Without retention, what it cut comes back only if an earlier start asks for it.
SELECT strata.alter_model('daily', reset => '{retention}', start => '2020-01-20');
SELECT * FROM owed('2020-01-26');
SELECT strata.alter_model('daily', start => '2020-01-18');
SELECT * FROM owed('2020-01-26');

-- Bad values.
SELECT strata.alter_model('daily', reset => '{grain}');
SELECT strata.alter_model('daily', reset => '{NULL}');
SELECT strata.alter_model('daily', lookback => 1, reset => '{Lookback}');
CREATE FUNCTION outcome(model regclass, arguments text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    before jsonb := (SELECT to_jsonb(m) FROM strata.models m WHERE m.model = outcome.model);
BEGIN
    EXECUTE format('SELECT strata.alter_model(%L, %s)', model, arguments);
    RAISE EXCEPTION '%', (
        SELECT coalesce(string_agg(key || ' = ' || value, ', ' ORDER BY key), 'no change')
        FROM strata.models m, jsonb_each(to_jsonb(m))
        WHERE m.model = outcome.model AND value <> before -> key);
EXCEPTION WHEN raise_exception THEN RETURN SQLERRM;
          WHEN OTHERS THEN RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
SELECT arguments, outcome('daily', arguments) FROM unnest(ARRAY[
    'lookback => -1', 'stop => ''2020-01-01''', 'stop => ''-infinity''', 'start => ''infinity''',
    'delay => ''-1 hour''', 'batch_size => 0', 'publish => ''fast''', 'retention => ''0''',
    'history => ''0''', 'history => ''2000 years''', 'partition_width => ''36 hours''',
    'forward_only => NULL']) arguments;

-- Each option for each kind.
SELECT strata.create_model('ranged', 'TABLE events', 'at', '1 day', '2020-01-01', track => false);
SELECT strata.create_cursor_model('cursored', 'TABLE events', 'at');
SELECT strata.create_full_model('whole', 'TABLE events');
CREATE TABLE settings AS SELECT * FROM unnest(ARRAY[
    'lookback => 2', 'stop => ''2020-02-01''', 'delay => ''1 hour''', 'allow_partial => true',
    'batch_size => 7', 'publish => ''rows''', 'retention => ''1 year''', 'track => true',
    'history => ''1 day''', 'start => ''2019-01-01''', 'overlap => ''5 minutes''',
    'paused => true', 'partition_width => ''7 days''', 'reset => ''{}''']) WITH ORDINALITY s(option, n);
SELECT model, option, outcome(model, option)
    FROM unnest('{ranged,cursored,whole}'::regclass[]) model, settings ORDER BY model, n;

-- Resetting all that was set gives the model as it was created.
CREATE TABLE created AS SELECT * FROM strata.models WHERE model::text IN ('ranged', 'cursored');
SELECT strata.alter_model('ranged', lookback => 2, stop => '2020-02-01', delay => '1 hour',
    allow_partial => true, batch_size => 7, publish => 'rows', retention => '1 year', track => true,
    history => '1 day', paused => true, partition_width => '7 days');
SELECT strata.alter_model('cursored', overlap => '5 minutes');
SELECT count(*) AS differing FROM (TABLE created EXCEPT TABLE strata.models) d;
SELECT strata.alter_model(model, reset => '{lookback, stop, delay, allow_partial, batch_size, publish,
    retention, track, history, paused, partition_width, overlap}') FROM created;
SELECT count(*) AS differing FROM (TABLE created EXCEPT TABLE strata.models) d;

-- A model that begins to track its input may have missed a change to it already.
SELECT count(*) FROM unnest('{cursored,whole}'::regclass[]) model, strata.refresh(model);
INSERT INTO events VALUES ('2020-02-01', 1);
SELECT strata.alter_model('whole', track => true), strata.set_input('cursored', 'events', track => true);
SELECT r.* FROM unnest('{cursored,whole}'::regclass[]) m, strata.refresh(m) r;

-- A full model's new query replaces it, unless it is forward_only: then the next change does.
SELECT strata.alter_model('whole', 'SELECT at, n + 1 AS n FROM events', forward_only => true);
SELECT * FROM strata.plan('whole');
SELECT strata.alter_model('whole', 'SELECT at, n + 2 AS n, 7 AS extra FROM events');
SELECT reason FROM strata.refresh('whole');
SELECT DISTINCT n, extra FROM whole;

-- A cursor model's applies from the floor on, also to rows that are there already.
CREATE TABLE more_events AS SELECT timestamptz '2020-03-01' AS at, 5 AS n;
SELECT strata.alter_model('cursored', track => true, query => $$
    SELECT *, 'old' AS source FROM events UNION ALL SELECT *, 'new' FROM more_events $$);
SELECT count(*) FROM strata.refresh('cursored');
SELECT * FROM cursored WHERE at >= '2020-01-31' ORDER BY 1;
SELECT strata.alter_model('cursored', 'SELECT at, n, now()::text AS source FROM events');

-- Only the owner changes a model.
CREATE ROLE regress_alter_other;
GRANT USAGE ON SCHEMA altering TO regress_alter_other;
GRANT ALL ON whole TO regress_alter_other;
SET ROLE regress_alter_other;
SELECT strata.alter_model('whole', paused => true);
RESET ROLE;

DROP TABLE daily, ranged, cursored, whole;
DROP SCHEMA altering CASCADE;
DROP ROLE regress_alter_other;

-- What the views say about models in every state.
CREATE SCHEMA status;
SET search_path = status;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
SET client_min_messages = warning;
\set SHOW_CONTEXT never

-- Every function and view has a comment.
SELECT count(*) > 40 AS found,
       array_agg(pg_describe_object(classid, objid, 0))
           FILTER (WHERE obj_description(objid, classid::regclass::text) IS NULL) AS uncommented
FROM pg_depend
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_strata') AND deptype = 'e'
  AND (classid = 'pg_proc'::regclass
       OR classid = 'pg_class'::regclass AND objid IN (SELECT oid FROM pg_class WHERE relkind = 'v'));

CREATE TABLE orders (at timestamptz, amount text);
INSERT INTO orders SELECT generate_series('2025-01-01'::timestamptz, '2025-01-14', '1 day'), '10';
SELECT strata.create_model('daily', $$
    SELECT date_trunc('day', at) AS day, sum(amount::int) AS total
    FROM orders WHERE at >= $1 AND at < $2 GROUP BY 1 $$,
    'day', '1 day', '2025-01-01', stop => '2025-01-15', track => false);
SELECT strata.create_model('weekly', $$
    SELECT strata.bucket('7 days', day, 'UTC', '2025-01-01') AS week, sum(total) AS total
    FROM daily WHERE day >= $1 AND day < $2 GROUP BY 1 $$,
    'week', '7 days', '2025-01-01', origin => '2025-01-01', stop => '2025-01-15', track => false);
SELECT strata.create_full_model('overall', 'SELECT sum(total) FROM weekly');
CREATE VIEW glance AS
    SELECT model, state, blocked_by, since::date, upper::date, owed, version, timeline, holds_up
    FROM strata.status ORDER BY model::text;

-- Empty, behind, current.
TABLE glance;
CALL strata.run(until => '2025-01-09');
TABLE glance;
CALL strata.run();
TABLE glance;

-- Failing. One query says what, since when, why, and what it holds up.
UPDATE orders SET amount = 'ten' WHERE at = '2025-01-10';
SELECT strata.restate('daily', '2025-01-09', '2025-01-12'), strata.restate('weekly'),
       strata.restate('overall');
SELECT clock_timestamp() AS before \gset
CALL strata.run();
SELECT model, failing_since BETWEEN :'before' AND now() AS since_that_run, last_error, holds_up
FROM strata.status WHERE state = 'failing';
TABLE glance;

-- Sealed, built, failed and owed stretches.
SELECT strata.set_frontier('orders', since => '2025-01-04'),
       strata.restate('daily', '2025-01-13', '2025-01-15');
SELECT timeline FROM strata.status WHERE model = 'daily'::regclass;
SELECT lower(period)::date AS day, state, reason, query_version, attempts, last_error
FROM strata.intervals WHERE model = 'daily'::regclass ORDER BY period;
SELECT * FROM strata.inputs ORDER BY model::text;
SELECT period, method, rows, sqlstate, message FROM strata.log
WHERE model = 'daily'::regclass AND started_at > :'before' ORDER BY started_at, period;

-- Paused comes before failing, and failing_since still tells.
SELECT strata.alter_model('daily', paused => true);
SELECT state, failing_since IS NOT NULL AS has_failed, retry_at
FROM strata.status WHERE model = 'daily'::regclass;
SELECT strata.alter_model('daily', paused => false);

-- A reader sees the state of the models that it may read, but no error text.
CREATE ROLE regress_status_reader;
GRANT USAGE ON SCHEMA status TO regress_status_reader;
GRANT SELECT ON daily, overall TO regress_status_reader;
SET ROLE regress_status_reader;
SELECT model, state, last_error, holds_up FROM strata.status ORDER BY model::text;
SELECT DISTINCT sqlstate, message FROM strata.log WHERE sqlstate IS NOT NULL;
RESET ROLE;

-- Mended.
UPDATE orders SET amount = '10';
CALL strata.run();
TABLE glance;

-- A model holds up only those that wait for the very intervals that it owes.
CREATE TABLE rates (day timestamptz);
SELECT strata.create_model('daily_rates', 'SELECT day FROM rates WHERE day >= $1 AND day < $2',
    'day', '1 day', '2025-01-04', stop => '2025-01-15', track => false);
SELECT strata.create_model('joined', $$
    SELECT d.day FROM daily d, daily_rates r
    WHERE d.day >= $1 AND d.day < $2 AND r.day >= $1 AND r.day < $2 AND d.day = r.day $$,
    'day', '1 day', '2025-01-04', stop => '2025-01-15', track => false);
CALL strata.run('joined', until => '2025-01-14');
SELECT strata.restate('daily', '2025-01-05', '2025-01-06');
SELECT model, owed, blocked_by, holds_up FROM glance WHERE owed > 0;
DROP TABLE joined;
DROP TABLE daily_rates;

-- A model that cannot look at its untracked input, because it waits for another, is behind.
SELECT strata.create_full_model('mixed', 'SELECT count(*) FROM daily, rates');
CALL strata.run('mixed');
SELECT strata.restate('daily', '2025-01-05', '2025-01-06');
SELECT model, state, owed, blocked_by FROM glance WHERE model = 'mixed'::regclass;

-- A model whose query has been dropped is failing before any run has tried it.
DROP TABLE rates CASCADE;
SELECT state, last_error FROM strata.status WHERE model = 'mixed'::regclass;
DROP TABLE mixed, overall;
DROP TABLE weekly;

-- A long error is folded in the status, and cut in the log.
CALL strata.run();
UPDATE orders SET amount = repeat('ten ', 100000) WHERE at = '2025-01-10';
SELECT strata.restate('daily', '2025-01-10', '2025-01-11');
\set VERBOSITY sqlstate
CALL strata.run();
\set VERBOSITY default
SELECT last_error FROM strata.status;
SELECT max(length(message)) FROM strata.log;
UPDATE orders SET amount = '10';
CALL strata.run('daily');

-- The log keeps the newest entries of each model.
SELECT strata.create_full_model('quiet', 'SELECT 1 AS one');
CALL strata.run('quiet');
SET strata.log_entries = 3;
SELECT strata.alter_model('daily', batch_size => 1), strata.restate('daily', '2025-01-04');
CALL strata.run('daily');
SELECT model, lower(period)::date AS day, method FROM strata.log ORDER BY model::text, period;
RESET strata.log_entries;

-- Trouble outside a refresh is raised and logged as well.
SELECT strata.create_model('brief', 'SELECT at FROM orders WHERE at >= $1 AND at < $2', 'at', '1 day',
    '2025-01-04', stop => '2025-01-06', partition_width => '1 month', retention => '1 day',
    track => false);
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'rows stay'; END $$;
CREATE TRIGGER keep BEFORE DELETE ON brief FOR EACH ROW EXECUTE FUNCTION refuse();
CALL strata.run(until => '2025-01-06');
SELECT period, sqlstate, message FROM strata.log WHERE sqlstate IS NOT NULL;
DROP TABLE brief;

-- A run names its first ten failures, and counts the rest.
SELECT count(strata.create_full_model('bad_' || n, 'SELECT sum(amount::int / 0) FROM orders'))
FROM generate_series(1, 12) n;
CALL strata.run();
SELECT count(*) FROM strata.status WHERE state = 'failing';

DROP SCHEMA status CASCADE;
DROP ROLE regress_status_reader;

-- Schedules, back-off and pausing. "until" stands in for the clock.
CREATE SCHEMA schedules;
SET search_path = schedules;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
SET client_min_messages = warning;
\set SHOW_CONTEXT never

-- A counter is a model that always has work, and counts its attempts in a sequence.
CREATE TABLE broken (name text);
CREATE FUNCTION attempt(name text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    n bigint := nextval(name || '_attempts');
BEGIN
    IF EXISTS (SELECT FROM broken b WHERE b.name = attempt.name) THEN
        RAISE '% is broken', name;
    END IF;
    RETURN n;
END $$;
CREATE PROCEDURE counter(name text, zone text DEFAULT 'UTC') LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE SEQUENCE %I', name || '_attempts');
    PERFORM strata.create_full_model(name, format('SELECT attempt(%L) AS n', name), zone);
END $$;
CREATE VIEW attempts AS
    SELECT replace(sequencename, '_attempts', '') AS model, coalesce(last_value, 0) AS n
    FROM pg_sequences WHERE schemaname = 'schedules';

-- Ticks from one time to another, and notes which counter ran at which tick.
CREATE TABLE fired (model text, n bigint, tick timestamptz, PRIMARY KEY (model, n));
CREATE PROCEDURE tick(first timestamptz, last timestamptz, step interval) LANGUAGE plpgsql AS $$
BEGIN
    WHILE first <= last LOOP
        CALL strata.run(until => first);
        INSERT INTO fired SELECT model, n, first FROM attempts WHERE n > 0 ON CONFLICT DO NOTHING;
        first := first + step;
    END LOOP;
END $$;

--
-- Bad arguments change nothing.
--
CALL counter('m');
SELECT strata.add_schedule('m');
SELECT strata.add_schedule('m', every => '1 day', at => '2025-01-01');
SELECT strata.add_schedule('m', aligned_to => '2025-01-01');
SELECT strata.add_schedule('m', aligned_to => '2025-01-01', at => '2025-01-01');
SELECT strata.add_schedule('m', every => '0');
SELECT strata.add_schedule('m', every => '-1 hour');
SELECT strata.add_schedule('m', every => '1 month -1 day');
SELECT strata.add_schedule('m', every => '1 millisecond');
SELECT strata.add_schedule('m', every => '178000000 years');
SELECT strata.add_schedule('m', every => '2147483647 days 2562047788 hours');
SELECT strata.add_schedule('m', at => 'infinity');
SELECT strata.add_schedule('m', at => '-infinity');
SELECT strata.add_schedule('m', every => '1 day', aligned_to => 'infinity');
\echo :LAST_ERROR_SQLSTATE
SELECT strata.add_schedule(NULL, every => '1 day');
SELECT strata.add_schedule('broken', every => '1 day');
SELECT strata.next_refresh('broken');
SELECT strata.next_refresh('m', NULL);
SELECT count(*), strata.next_refresh('m') FROM strata.schedules;

--
-- A schedule is the union of its entries, and the last single time ends no other.
--
SELECT strata.add_schedule('m', every => '1 day', aligned_to => '2025-01-01 06:00'),
       strata.add_schedule('m', every => '16 hours', aligned_to => '2125-01-01 00:00'),
       strata.add_schedule('m', at => '2025-01-01 12:30'),
       strata.add_schedule('m', at => '2025-01-02 03:00');
WITH RECURSIVE times (t) AS (
    SELECT strata.next_refresh('m', '2025-01-01')
    UNION ALL
    SELECT strata.next_refresh('m', t + '1 microsecond') FROM times WHERE t < '2025-01-04')
SELECT t, strata.next_refresh('m', t) = t AS maps_to_itself,
       t = date_bin('16 hours', t, '2125-01-01') AS by_future_phase
FROM times;

-- run() keeps to those times, after a first tick that catches up.
CALL tick('2024-12-31 23:30', '2025-01-04', '30 minutes');
SELECT tick FROM fired ORDER BY n;

-- Adding an entry again changes nothing, in whatever words.
SELECT strata.add_schedule('m', every => '1 day', aligned_to => '2030-06-01 06:00'),
       strata.add_schedule('m', every => '1 day'),
       strata.add_schedule('m', at => '2025-01-01 12:30');
SELECT * FROM strata.schedules;
CALL strata.run(until => '2025-01-04');
SELECT max(n) = (SELECT n FROM m) AS not_run_again FROM fired;

-- The ends of time.
SELECT after, strata.next_refresh('m', after)
FROM unnest('{infinity, 294276-12-31 23:00, 4713-01-01 BC}'::timestamptz[]) AS after;

-- The phase defaults to the moment of the call.
BEGIN;
SELECT strata.clear_schedules('m'), strata.add_schedule('m', every => '7 minutes');
SELECT strata.next_refresh('m') - now() AS first,
       strata.next_refresh('m', now() + '1 second') - now() AS second,
       next_refresh - now() AS in_status
FROM strata.status;
COMMIT;
DROP TABLE m;
DROP SEQUENCE m_attempts;
SELECT count(*) FROM strata.catalog_schedules;

--
-- Days follow the model's zone through both clock changes. 01:30 in London and 02:30 in New York
-- are skipped in spring; 01:30 is repeated in both in autumn.
--
CREATE TABLE daily (model text, zone text, time time);
INSERT INTO daily VALUES
    ('london_0900', 'Europe/London', '09:00'), ('london_0130', 'Europe/London', '01:30'),
    ('new_york_0900', 'America/New_York', '09:00'), ('new_york_0130', 'America/New_York', '01:30'),
    ('new_york_0230', 'America/New_York', '02:30');
DO $$
DECLARE
    d daily;
BEGIN
    FOR d IN TABLE daily LOOP
        CALL counter(d.model, d.zone);
        PERFORM strata.add_schedule(d.model, '1 day', ('2025-01-01'::date + d.time) AT TIME ZONE d.zone);
    END LOOP;
END $$;
TRUNCATE fired;
CALL tick('2025-03-08', '2025-03-11', '30 minutes');
CALL tick('2025-03-29', '2025-04-01', '30 minutes');
CALL tick('2025-10-25', '2025-10-28', '30 minutes');
CALL tick('2025-11-01', '2025-11-04', '30 minutes');

-- The first tick after each outage catches up, once.
SELECT tick, count(*) FROM fired WHERE tick::time = '00:00' GROUP BY 1 ORDER BY 1;
DELETE FROM fired WHERE tick::time = '00:00';
SELECT model, count(*) AS runs, count(DISTINCT (tick AT TIME ZONE zone)::date) AS days,
       array_agg(tick AT TIME ZONE zone) FILTER (WHERE (tick AT TIME ZONE zone)::time <> time) AS moved
FROM fired JOIN daily USING (model) GROUP BY 1 ORDER BY 1;
DROP TABLE london_0900, london_0130, new_york_0900, new_york_0130, new_york_0230;
DROP SEQUENCE london_0900_attempts, london_0130_attempts, new_york_0900_attempts,
    new_york_0130_attempts, new_york_0230_attempts;

--
-- The 31st clamps without drifting.
--
CALL counter('m');
SELECT strata.add_schedule('m', every => '1 month', aligned_to => '2024-01-31');
TRUNCATE fired;
CALL tick('2023-12-31', '2024-06-01', '1 day');
SELECT tick FROM fired ORDER BY n;
DROP TABLE m;
DROP SEQUENCE m_attempts;

--
-- The next time does not depend on when a refresh ends: this one ends long after its tick.
--
CALL counter('m');
SELECT strata.add_schedule('m', every => '1 day', aligned_to => '2025-01-01 01:00');
CALL strata.run(until => '2025-01-01 01:00');
SELECT last_success > '2025-01-01 05:00' AS ended_late,
       strata.next_refresh('m', '2025-01-01 05:00')
FROM strata.status;
TRUNCATE fired;
CALL tick('2025-01-01 01:00', '2025-01-02 06:00', '1 hour');
SELECT tick FROM fired ORDER BY n;

-- run(model) and refresh ignore the schedule.
CALL strata.run('m', until => '2025-01-02 07:00');
SELECT reason FROM strata.refresh('m', until => '2025-01-02 07:00');
TABLE m;

--
-- A past single time is due at once, even one before the last success. Then the model is frozen.
--
SELECT strata.clear_schedules('m'), strata.add_schedule('m', at => '2020-01-01');
CALL strata.run();
CALL strata.run();
SELECT n, strata.next_refresh('m') FROM m;
SELECT strata.add_schedule('m', at => now());
CALL strata.run();
CALL strata.run();
TABLE m;

-- A frozen model is not retried.
INSERT INTO broken VALUES ('m');
CALL strata.run('m', until => '2025-01-03');
CALL strata.run();
SELECT state, retry_at, (SELECT n FROM attempts) AS attempts FROM strata.status;
DELETE FROM broken;

-- Without a schedule, a model is refreshed whenever it has work.
SELECT strata.clear_schedules('m');
CALL strata.run();
CALL strata.run();
TABLE m;
DROP TABLE m;
DROP SEQUENCE m_attempts;

--
-- A failing model rests for longer each time, up to an hour.
--
CALL counter('m');
INSERT INTO broken VALUES ('m');
\set VERBOSITY terse
CALL strata.run(until => '2025-01-01');
SELECT failing_since AS first_failure FROM strata.status \gset
\set retry 'SELECT retry_at AS t FROM strata.status \\gset \\\\ CALL strata.run(until => :''t''::timestamptz - interval ''1 microsecond''); CALL strata.run(until => :''t''); SELECT retry_at - :''t'' AS pause FROM strata.status;'
\pset tuples_only on
:retry
:retry
:retry
:retry
:retry
:retry
:retry
:retry
\pset tuples_only off
SELECT state, failing_since = :'first_failure' AS since_the_first, (SELECT n FROM attempts) AS attempts
FROM strata.status;

-- run(model) does not wait for the pause to end, and a success clears everything.
DELETE FROM broken;
CALL strata.run('m', until => :'t');
SELECT state, failing_since, retry_at, last_error FROM strata.status;

-- The next failure starts from the shortest pause. It is retried between scheduled times too.
SELECT strata.add_schedule('m', every => '1 month', aligned_to => '2025-01-01');
INSERT INTO broken VALUES ('m');
CALL strata.run('m', until => '2025-01-10');
DELETE FROM broken;
CALL strata.run(until => '2025-01-10 00:00:29');
SELECT state, retry_at FROM strata.status;
CALL strata.run(until => '2025-01-10 00:00:30');
SELECT state, retry_at FROM strata.status;
\set VERBOSITY default
DROP TABLE m;
DROP SEQUENCE m_attempts;

--
-- A model stays due while it waits for an input.
--
CREATE TABLE events (at timestamptz);
INSERT INTO events SELECT generate_series('2025-01-01'::timestamptz, '2025-01-09', '6 hours');
SELECT strata.create_model('days', $$
    SELECT date_trunc('day', at) AS day, count(*) FROM events WHERE at >= $1 AND at < $2 GROUP BY 1 $$,
    'day', '1 day', '2025-01-01', stop => '2025-01-09', track => false);
SELECT strata.create_model('copied', 'SELECT * FROM days WHERE day >= $1 AND day < $2',
    'day', '1 day', '2025-01-01', stop => '2025-01-09', track => false);
CREATE VIEW built AS SELECT (SELECT count(*) FROM days) AS days, (SELECT count(*) FROM copied) AS copied;
SELECT strata.add_schedule('days', '1 day', '2025-01-01 02:00'),
       strata.add_schedule('copied', '1 day', '2025-01-01 01:00');
CALL strata.run(until => '2025-01-02 02:00');
TABLE built;

-- At 01:00 it waits for the model that it reads, and at 02:00 that one waits for its source.
SELECT strata.set_frontier('events', upper => '2025-01-02 23:00');
CALL strata.run(until => '2025-01-03 01:00');
CALL strata.run(until => '2025-01-03 02:00');
TABLE built;
SELECT strata.set_frontier('events', upper => 'infinity');
CALL strata.run(until => '2025-01-03 09:00');
TABLE built;

-- Then it is no longer due.
SELECT strata.restate('copied');
CALL strata.run(until => '2025-01-04 00:59');
SELECT count(*) FROM strata.intervals WHERE reason = 'restated';

-- run(model) brings an upstream model along, though that is not due.
CALL strata.run('copied', until => '2025-01-04 00:59');
TABLE built;

--
-- A paused model is left alone, unless it is the one asked for.
--
SELECT strata.alter_model('days', paused => true);
CALL strata.run(until => '2025-01-05 03:00');
CALL strata.run('copied', until => '2025-01-05 03:00');
SELECT count(*) FROM strata.refresh('copied', until => '2025-01-05 03:00');
TABLE built;
SELECT model, state, blocked_by, holds_up, next_refresh IS NOT NULL AS has_next
FROM strata.status ORDER BY model::text;
CALL strata.run('days', until => '2025-01-05 03:00');
TABLE built;
SELECT strata.alter_model('days', paused => false);
CALL strata.run(until => '2025-01-07 03:00');
TABLE built;

--
-- A frozen reader holds back nobody's retention.
--
SELECT strata.clear_schedules('copied'), strata.add_schedule('copied', at => '2025-01-07 04:00'),
       strata.add_schedule('copied', at => '2025-03-01');
SELECT strata.alter_model('days', retention => '2 days');
CALL strata.run(until => '2025-01-07 04:00');
CALL strata.run(until => '2025-02-01');
TABLE built;
SELECT strata.clear_schedules('copied'), strata.add_schedule('copied', at => '2025-01-07 04:00');
CALL strata.run(until => '2025-01-07 04:00');
CALL strata.run(until => '2025-02-01');
TABLE built;

--
-- Only the owner sets a schedule, and run() passes over what its caller may not refresh.
--
CALL counter('m');
CREATE ROLE regress_schedules_reader;
GRANT USAGE ON SCHEMA schedules TO regress_schedules_reader;
GRANT SELECT ON m TO regress_schedules_reader;
SET ROLE regress_schedules_reader;
SELECT strata.add_schedule('m', every => '1 day');
SELECT strata.clear_schedules('m');
SELECT strata.next_refresh('m');
SELECT strata.next_refresh('days');
CALL strata.run();
SELECT count(*) FROM m;
RESET ROLE;

-- Without pg_cron.
\set VERBOSITY sqlstate
SELECT strata.enable_cron();
SELECT strata.enable_cron(NULL);
SELECT strata.disable_cron();

DROP SCHEMA schedules CASCADE;
DROP ROLE regress_schedules_reader;

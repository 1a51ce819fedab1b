-- Times that are stored or grouped as numbers, as text, or as a year and a month.
CREATE SCHEMA spellings;
SET search_path = spellings;
SET timezone = 'America/New_York';
SET datestyle = 'ISO';
SET intervalstyle = postgres;
SET client_min_messages = warning;
SET max_parallel_workers_per_gather = 0;
\set SHOW_CONTEXT never

-- Rows lie on every third hour, and a millisecond before it. Clocks go forward on March 10.
CREATE TABLE events AS
SELECT at, at::timestamp AS local, floor(extract(epoch FROM at))::int AS s,
       (extract(epoch FROM at) * 1000)::bigint AS ms, extract(epoch FROM at)::float8 AS fractional, n % 7 AS v
FROM generate_series(timestamptz '2023-12-01', '2024-06-01', '3 hours') WITH ORDINALITY g(t, n),
     LATERAL (VALUES (t), (t - interval '1 ms'), (date_trunc('day', t) - interval '1 ms')) x(at);
INSERT INTO events (v) VALUES (1);
CREATE INDEX ON events (at);
CREATE INDEX ON events (local);
CREATE INDEX ON events (s);
CREATE INDEX ON events (ms);
ANALYZE events;

-- Builds the query as a model an interval at a time, then every other interval again in one go, and
-- compares with what it gives as written. Says what was proved, and if an index served.
CREATE FUNCTION shape(query text, grain interval = '1 day', zone text = 'America/New_York',
                      start text = '2024-03-07', stop text = '2024-03-14', plain text = NULL)
RETURNS text LANGUAGE plpgsql SET timezone = 'UTC' SET enable_seqscan = off SET jit = off AS $$
DECLARE
    wrong bigint;
    verdict text;
BEGIN
    PERFORM set_config('timezone', zone, true);
    EXECUTE format('CREATE TABLE expected AS WITH q(t) AS MATERIALIZED (%s) SELECT * FROM q WHERE t >= %L AND t < %L',
                   coalesce(plain, query), start, stop);
    PERFORM strata.create_model('m', format('SELECT * FROM (%s) q(t)', query), 't', grain,
                                start::timestamptz, stop => stop::timestamptz, batch_size => 1,
                                track => false);
    PERFORM strata.refresh('m');
    PERFORM strata.restate('m', at, at + grain)
    FROM generate_series(start::timestamptz, stop::timestamptz - grain, 2 * grain) at;
    PERFORM strata.refresh('m');
    EXECUTE 'SELECT count(*) FROM ((TABLE m EXCEPT ALL TABLE expected) UNION ALL (TABLE expected EXCEPT ALL TABLE m)) d'
        INTO wrong;
    SELECT string_agg(input::text || coalesce('.' || time_column, ' whole')
               || CASE WHEN before <> '0' THEN ' before ' || before ELSE '' END
               || CASE WHEN after <> '0' THEN ' after ' || after ELSE '' END, ', ' ORDER BY input::text)
    INTO verdict FROM strata.inputs WHERE model = to_regclass('m');
    IF EXISTS (SELECT FROM strata.explain('m') line WHERE line ~ 'Index Cond: .*>=.*<') THEN
        verdict := verdict || ', by index';
    END IF;
    IF wrong > 0 OR NOT EXISTS (TABLE expected) THEN
        verdict := verdict || format('; WRONG in %s rows', wrong);
    END IF;
    DROP TABLE m, expected;
    RETURN verdict;
END $$;
CREATE FUNCTION monthly(query text) RETURNS text
RETURN shape(query, '1 month', start => '2024-01-01', stop => '2024-05-01');
\pset format unaligned
\pset tuples_only on

--
-- Epoch seconds and milliseconds
--
SELECT shape($$ SELECT to_timestamp(s), v FROM events $$);
SELECT shape($$ SELECT to_timestamp(s)::date, sum(v) FROM events GROUP BY 1 $$);
SELECT shape($$ SELECT date_trunc('day', to_timestamp(ms / 1000)), sum(v) FROM events GROUP BY 1 $$);
SELECT shape($$ SELECT to_timestamp(ms / 1000.0), v FROM events $$);
SELECT shape($$ SELECT to_timestamp(ms::float8 / 1e3), v FROM events $$);
SELECT shape($$ SELECT to_timestamp(0.001 * ms), v FROM events $$);
SELECT shape($$ SELECT timestamptz 'epoch' + ms * interval '1 millisecond', v FROM events $$);
SELECT shape($$ SELECT (timestamp 'epoch' + interval '1 second' * s)::date, sum(v) FROM events GROUP BY 1 $$, zone => 'UTC');
SELECT shape($$ SELECT to_timestamp(s / 3600 * 3600), sum(v) FROM events GROUP BY 1 $$);
SELECT shape($$ SELECT to_timestamp(s - s % 86400), sum(v) FROM events GROUP BY 1 $$, zone => 'UTC');
SELECT shape($$ SELECT to_timestamp(ms / 86400000 * 86400), sum(v) FROM events GROUP BY ms / 86400000 $$, zone => 'UTC');
SELECT shape($$ SELECT to_timestamp(floor(extract(epoch FROM at) / 300) * 300), sum(v) FROM events GROUP BY 1 $$);
SELECT shape($$ SELECT to_timestamp(d * 86400), total, rank() OVER (PARTITION BY d ORDER BY total)
                FROM (SELECT s / 86400 AS d, v, sum(v) AS total FROM events GROUP BY 1, 2) x $$, zone => 'UTC');
SELECT shape($$ SELECT to_timestamp(n), count(*) FROM (SELECT s AS n FROM events UNION ALL SELECT s + 0 FROM events) x GROUP BY 1 $$);
SELECT shape($$ SELECT to_timestamp(a.s), count(*) FROM events a JOIN events b ON b.s BETWEEN a.s - 3600 AND a.s GROUP BY 1 $$);
-- With margins
SELECT shape($$ SELECT to_timestamp(s / 86400 * 86400), sum(v) FROM events GROUP BY 1 $$);
SELECT shape($$ SELECT to_timestamp(s + 7200)::date, sum(v) FROM events GROUP BY 1 $$, zone => 'UTC');
SELECT shape($$ SELECT to_timestamp((ms / 1000.0)::bigint), v FROM events $$);
-- With parameters
SELECT shape($$ SELECT date_trunc('day', to_timestamp(ms / 1000)), sum(v) FROM events
                WHERE ms >= (extract(epoch FROM $1) * 1000)::bigint AND ms < extract(epoch FROM $2)::bigint * 1000 GROUP BY 1 $$,
             plain => $$ SELECT date_trunc('day', at), sum(v) FROM events GROUP BY 1 $$);
-- Not proved
SELECT shape($$ SELECT to_timestamp(fractional), v FROM events $$);
SELECT shape($$ SELECT to_timestamp(s::real), v FROM events $$);
SELECT shape($$ SELECT to_timestamp(s + v), v FROM events $$);
SELECT shape($$ SELECT to_timestamp(2 * 1710000000::bigint - s), v FROM events $$);
SELECT shape($$ SELECT to_timestamp(s), count(*) OVER (PARTITION BY s % 86400) FROM events $$);
SELECT shape($$ SELECT to_timestamp(ms / 1000) FROM events UNION ALL SELECT to_timestamp(ms / 1001) FROM events $$);

-- Integer division rounds up before 1970.
CREATE TABLE early AS SELECT n * 43200000 + d AS ms FROM generate_series(-10, 10) n, unnest('{-999, -1, 0, 1}'::int[]) d;
SELECT shape($$ SELECT to_timestamp(ms / 1000)::date, count(*) FROM early GROUP BY 1 $$,
             zone => 'UTC', start => '1969-12-29', stop => '1970-01-04');

--
-- Text
--
SELECT shape($$ SELECT to_char(at, 'YYYY-MM-DD')::date, sum(v) FROM events GROUP BY to_char(at, 'YYYY-MM-DD') $$);
SELECT shape($$ SELECT to_date(to_char(local, 'dd/mm/yyyy'), 'DD/MM/YYYY'), sum(v) FROM events GROUP BY 1 $$);
SELECT shape($$ SELECT to_timestamp(to_char(at, 'YYYY-MM-DD HH24'), 'YYYY-MM-DD HH24'), sum(v) FROM events GROUP BY 1 $$);
SELECT shape($$ SELECT to_char(to_timestamp(s), 'YYYYMMDD')::date, sum(v) FROM events GROUP BY 1 $$);
SELECT monthly($$ SELECT to_date(to_char(at, 'YYYY-MM'), 'YYYY-MM'), sum(v) FROM events GROUP BY 1 $$);
SELECT monthly($$ SELECT to_char(at, 'YYYY-MM-01')::timestamptz, sum(v) FROM events GROUP BY 1 $$);
SELECT monthly($$ SELECT (month || '-01')::date, total
                  FROM (SELECT to_char(at, 'YYYY-MM') AS month, sum(v) AS total FROM events GROUP BY 1) x $$);
SELECT monthly($$ SELECT date_trunc('month', at), to_char(at, 'YYYY-MM'), sum(v) FROM events GROUP BY 1, 2 $$);
SELECT shape($$ SELECT at, rank() OVER (PARTITION BY to_char(at, 'YYYY-MM-DD') ORDER BY v) FROM events $$);
SELECT shape($$ SELECT to_char(at, 'YYYY-MM-DD')::date, v, count(*) FROM events GROUP BY to_char(at, 'YYYY-MM-DD'), ROLLUP (v) $$);
SELECT shape($$ WITH d AS (SELECT to_char(at, 'YYYY-MM-DD') AS day, v, count(*) AS n FROM events GROUP BY 1, 2)
                SELECT day::date, a.n - b.n FROM d a LEFT JOIN d b USING (day) $$);
-- A month in a daily model is read to its end.
SELECT shape($$ SELECT to_date(to_char(at, 'YYYY-MM'), 'YYYY-MM'), sum(v) FROM events GROUP BY 1 $$, start => '2024-02-28');
-- Not proved
SELECT shape($$ SELECT to_date(to_char(at, 'YYYY-DD-MM'), 'YYYY-MM-DD'), sum(v) FROM events
                WHERE extract(day FROM at) <= 12 GROUP BY 1 $$, start => '2024-03-01');
SELECT shape($$ SELECT to_date(to_char(at, '2024-MM-DD'), 'YYYY-MM-DD'), sum(v) FROM events GROUP BY 1 $$);
SELECT shape($$ SELECT to_char(at, 'YYYY-MM-10')::date, sum(v) FROM events GROUP BY 1 $$);
SELECT shape($$ SELECT at, count(*) OVER (PARTITION BY to_char(at, 'YYYY-DD')) FROM events $$);
SELECT shape($$ SELECT at::date, sum(count(*)) OVER (PARTITION BY to_char(at, 'YYYY-MM')) FROM events
                GROUP BY 1, ROLLUP (to_char(at, 'YYYY-MM')) $$);

--
-- Year and month
--
SELECT monthly($$ SELECT make_date(extract(year FROM at)::int, extract(month FROM at)::int, 1), sum(v) FROM events
                  GROUP BY extract(year FROM at), extract(month FROM at) $$);
SELECT shape($$ SELECT make_date(date_part('year', local)::int, date_part('month', local)::int, date_part('day', local)::int),
                       sum(v) FROM events GROUP BY 1 $$);
CREATE VIEW months AS
SELECT extract(year FROM at)::int AS year, extract(month FROM at)::int AS month, v, count(*) AS n FROM events GROUP BY 1, 2, 3;
SELECT monthly($$ SELECT make_timestamptz(year, month, 1, 0, 0, 0), sum(n) FROM months GROUP BY year, month $$);
SELECT monthly($$ SELECT make_date(year, month, 1), rank() OVER (PARTITION BY month, year ORDER BY n, v) FROM months $$);
SELECT shape($$ SELECT make_date(year, 1, 1), sum(n) FROM months GROUP BY 1 $$, '1 year', start => '2023-01-01', stop => '2025-01-01');
-- Not proved
SELECT monthly($$ SELECT make_date(year, month, 1), rank() OVER (PARTITION BY month ORDER BY n, v) FROM months $$);
SELECT monthly($$ SELECT make_date(2024, month, 1), sum(n) FROM months GROUP BY 1 $$);
SELECT monthly($$ SELECT make_date(a.year, b.month, 1), count(*) FROM months a JOIN months b USING (v) GROUP BY 1 $$);
SELECT monthly($$ SELECT make_date(extract(year FROM at + interval '40 days')::int, extract(month FROM at)::int, 1), sum(v)
                  FROM events GROUP BY 1 $$);

--
-- time_bucket, here from a stand-in for TimescaleDB. A function of that name from elsewhere proves nothing.
--
BEGIN;
CREATE FUNCTION time_bucket(width interval, ts timestamptz) RETURNS timestamptz IMMUTABLE
RETURN CASE WHEN width = '1 month' THEN date_trunc('month', ts, 'UTC') ELSE date_bin(width, ts, '2000-01-03 00:00Z') END;
CREATE FUNCTION time_bucket(width interval, ts timestamptz, "offset" interval) RETURNS timestamptz IMMUTABLE
RETURN time_bucket(width, ts - "offset") + "offset";
CREATE FUNCTION time_bucket(width interval, ts timestamptz, timezone text) RETURNS timestamptz IMMUTABLE
RETURN date_bin(width, ts AT TIME ZONE timezone, '2000-01-03') AT TIME ZONE timezone;
SELECT shape($$ SELECT time_bucket('1 day', at), sum(v) FROM events GROUP BY 1 $$, zone => 'UTC');
INSERT INTO pg_extension (oid, extname, extowner, extnamespace, extrelocatable, extversion)
VALUES (4000000000, 'timescaledb', 10, 'spellings'::regnamespace, true, '0');
ALTER EXTENSION timescaledb ADD FUNCTION time_bucket(interval, timestamptz);
ALTER EXTENSION timescaledb ADD FUNCTION time_bucket(interval, timestamptz, interval);
ALTER EXTENSION timescaledb ADD FUNCTION time_bucket(interval, timestamptz, text);
SELECT shape($$ SELECT time_bucket('1 day', at), sum(v) FROM events GROUP BY 1 $$, zone => 'UTC');
SELECT shape($$ SELECT time_bucket('1 week', at), sum(v) FROM events GROUP BY 1 $$, '7 days', 'UTC', '2024-03-04', '2024-03-25');
SELECT shape($$ SELECT time_bucket('1 month', at), sum(v) FROM events GROUP BY 1 $$, '1 month', 'UTC', '2024-01-01', '2024-04-01');
SELECT shape($$ SELECT time_bucket('1 day', at, timezone => 'America/New_York'), sum(v) FROM events GROUP BY 1 $$);
SELECT shape($$ SELECT time_bucket('1 day', at, interval '6 hours'), sum(v) FROM events GROUP BY 1 $$, zone => 'UTC');
ROLLBACK;

DROP SCHEMA spellings CASCADE;

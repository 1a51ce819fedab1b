-- Limits on a query's inputs change neither its rows nor whether it fails.
CREATE SCHEMA stray;
SET search_path = stray;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = postgres;
SET client_min_messages = warning;
\set SHOW_CONTEXT never

-- Nothing is sold at weekends, or in the first half of any day.
CREATE TABLE days AS
SELECT d::date AS day, CASE WHEN extract(isodow FROM d) < 6 THEN 10 ELSE 0 END AS v
FROM generate_series(timestamp '2024-01-01', '2024-12-31', '1 day') d;
CREATE INDEX ON days (day);
CREATE TABLE hours AS
SELECT at, (extract(hour FROM at) >= 12)::int AS v, timestamptz '2024-01-01 00:00' AS a,
       timestamptz '2023-12-01 12:00' AS b, NULL::timestamptz AS nothing
FROM generate_series(timestamptz '2024-01-01 12:00', '2024-03-31 23:00', '1 hour') at;
ANALYZE days, hours;

-- Compares the query with a live view of it, with a model that is built an interval at a time, and
-- with one whose every other interval is built again. The first column is the time.
CREATE FUNCTION check_query(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    grain interval := '1 day';
    named text := format('SELECT * FROM (%s) q(t)', query);
    wrong bigint := 0;
    differs text := 'SELECT $1 + count(*) FROM ((TABLE %1$s EXCEPT ALL TABLE expected)
                     UNION ALL (TABLE expected EXCEPT ALL TABLE %1$s)) d';
    verdict text;
BEGIN
    EXECUTE format('CREATE TABLE expected AS WITH q AS MATERIALIZED (%s)
                    SELECT * FROM q WHERE t >= ''2024-02-01'' AND t < ''2024-02-15''', named);
    PERFORM strata.create_model('m', named, 't', grain, '2024-02-01', stop => '2024-02-15', batch_size => 1,
        track => false);
    PERFORM strata.create_model('n', named, 't', grain, '2024-02-01', stop => '2024-02-15',
        track => false);
    PERFORM strata.refresh('m'), strata.refresh('n'), strata.create_live_view('n', 'live');
    EXECUTE format(differs, 'm') INTO wrong USING wrong;
    PERFORM strata.restate('n', at, at + grain)
    FROM generate_series(timestamptz '2024-02-02', '2024-02-14', 2 * grain) at;
    EXECUTE format(differs, 'live') INTO wrong USING wrong;
    PERFORM strata.refresh('n');
    EXECUTE format(differs, 'n') INTO wrong USING wrong;
    SELECT format('%s of %s rows wrong; %s', wrong, (SELECT count(*) FROM expected),
                  string_agg(input::text || coalesce('.' || time_column, ' whole'), ', ' ORDER BY input::text))
    INTO verdict FROM strata.inputs WHERE model = to_regclass('m');
    DROP TABLE m, n, expected CASCADE;
    RETURN verdict;
END $$;
\pset format unaligned
\pset tuples_only on

--
-- Buckets that look alike are not taken for each other.
--
SELECT check_query($$ SELECT date_bin('1 day', at, a), count(*) OVER (PARTITION BY date_bin('1 day', at, b)) FROM hours $$);
SELECT check_query($$ SELECT DISTINCT ON (date_bin('1 day', at, b)) date_bin('1 day', at, a), at FROM hours
                      ORDER BY date_bin('1 day', at, b), at DESC $$);
SELECT check_query($$ SELECT strata.bucket('1 day', at, 'UTC', a),
                             count(*) OVER (PARTITION BY strata.bucket('1 day', at, 'UTC', b)) FROM hours $$);
-- Both origins are constants, but fall where New York's clocks change.
SELECT check_query($$ SELECT strata.bucket('1 day', at, 'America/New_York', '2024-01-01 01:30-05'),
                             sum(extract(hour FROM at)) OVER (PARTITION BY strata.bucket('1 day', at, 'America/New_York', '2024-01-01 02:30-05'))
                      FROM hours $$);
-- A key that is NULL gathers rows of all times.
SELECT check_query($$ SELECT at, count(*) OVER (PARTITION BY date_bin('1 day', at, nothing)) FROM hours $$);
SELECT check_query($$ SELECT at::date, sum(sum(v)) OVER (PARTITION BY date_trunc('week', at)) FROM hours
                      GROUP BY 1, ROLLUP (date_trunc('week', at)) $$);
SELECT check_query($$ SELECT date_trunc('day', at), sum(sum(v)) OVER (PARTITION BY date_trunc('day', at, 'UTC'))
                      FROM hours GROUP BY 1, ROLLUP (date_trunc('day', at, 'UTC')) $$);
-- These are still proved.
SELECT check_query($$ SELECT date_bin('1 day', at, b), count(*) OVER (PARTITION BY date_bin('1 day', at, b)) FROM hours $$);
SELECT check_query($$ SELECT at::date, v, sum(count(*)) OVER (PARTITION BY at::date) FROM hours GROUP BY 1, ROLLUP (v) $$);

--
-- A row in the margin of a window has a part of its frame.
--
CREATE VIEW moving AS SELECT day, v, sum(v) OVER (ORDER BY day RANGE '6 days' PRECEDING) AS week FROM days;
SELECT check_query($$ SELECT day, v::numeric / sum(v) OVER (ORDER BY day RANGE '6 days' PRECEDING) FROM days $$);
SELECT check_query($$ SELECT day, ln(week) FROM moving $$);
SELECT check_query($$ SELECT day FROM moving WHERE 100 / week > 1 $$);
SELECT check_query($$ SELECT day, 100 / coalesce(week, 0) FROM moving WHERE 100 / coalesce(week, 0) > 1 $$);
SELECT check_query($$ SELECT m.day, n FROM moving m JOIN generate_series(1, 3) n ON n = 100 / coalesce(week, 0) $$);
SELECT check_query($$ SELECT day FROM moving GROUP BY 1 HAVING sum(100 / coalesce(week, 0)) > 1 $$);
SELECT check_query($$ SELECT day, sum(100 / coalesce(week, 0)) OVER (ORDER BY day RANGE '1 day' PRECEDING) FROM moving $$);

--
-- A group is read in part, and a row loses its partners.
--
SELECT check_query($$ SELECT date_bin('1 day', at, b), 100 / sum(v) FROM hours GROUP BY 1 $$);
SELECT check_query($$ SELECT date_bin('1 day', at, b) FROM hours GROUP BY 1 HAVING 100 / sum(v) > 1 $$);
SELECT check_query($$ SELECT date_bin('1 day', at, a), (SELECT 100 / count(*) FROM days WHERE day = date_bin('1 day', at, a))
                      FROM hours $$);
SELECT check_query($$ SELECT h.at, 100 / (h.at IS NOT NULL)::int FROM days LEFT JOIN hours h ON h.at::date = day
                      WHERE day < '2024-03-01' AND 100 / (h.at IS NOT NULL)::int > 1 $$);

--
-- The margin of a window costs no second look at the source, and an error of the query's own stands.
--
SELECT strata.create_model('share', $$
    SELECT day, v::numeric / sum(v) OVER (ORDER BY day RANGE '6 days' PRECEDING) AS share FROM days $$,
    'day', '1 day', '2024-02-02', stop => '2024-02-04', track => false);
SELECT count(*), strata.restate('share') FROM strata.refresh('share');
BEGIN;
SET LOCAL enable_seqscan = off;
SELECT pg_stat_get_xact_tuples_returned('days'::regclass) + pg_stat_get_xact_tuples_returned('days_day_idx'::regclass) AS before \gset
SELECT count(*) FROM strata.refresh('share');
SELECT pg_stat_get_xact_tuples_returned('days'::regclass) + pg_stat_get_xact_tuples_returned('days_day_idx'::regclass) - :before < 20;
COMMIT;
SELECT day, round(share, 2) FROM share ORDER BY 1;
UPDATE days SET v = 0 WHERE day BETWEEN '2024-01-27' AND '2024-02-02';
SELECT strata.restate('share');
SELECT count(*) FROM strata.refresh('share');

DROP SCHEMA stray CASCADE;

-- What a refresh and a live view read when many separate intervals are stale.
CREATE SCHEMA scattered;
SET search_path = scattered;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
SET max_parallel_workers_per_gather = 0;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on

-- Each has 48 rows a day for 360 days.
CREATE TABLE heap AS
SELECT at, 1 AS v FROM generate_series(timestamptz '2023-01-01', '2023-12-26 23:30', '30 minutes') at;
CREATE TABLE indexed AS TABLE heap;
CREATE INDEX ON indexed (at);
CREATE TABLE parted (LIKE heap) PARTITION BY RANGE (at);
SELECT format('CREATE TABLE parted_%s PARTITION OF parted FOR VALUES FROM (%L) TO (%L)',
              to_char(m, 'MM'), m, m + interval '1 month') AS statement
FROM generate_series(timestamptz '2023-01-01', '2023-12-01', '1 month') m \gexec
INSERT INTO parted TABLE heap;
ANALYZE heap, indexed, parted;

-- The rows that a statement reads from a source, in days' worth.
CREATE FUNCTION days_read(source text, statement text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    so_far text := 'SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
                    WHERE relnamespace = ''scattered''::regnamespace AND starts_with(relname, $1)';
    before bigint;
    after bigint;
BEGIN
    EXECUTE so_far INTO before USING source;
    EXECUTE statement;
    EXECUTE so_far INTO after USING source;
    RETURN round((after - before) / 48.0);
END $$;

-- Changes the given days, and says what the live view and then a refresh read, and how many of
-- their rows differ from the query's.
CREATE FUNCTION change(source text, query text, days int[], plain text = NULL) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    differs text := 'SELECT count(*) FROM ((TABLE %1$s EXCEPT ALL (%2$s)) UNION ALL ((%2$s) EXCEPT ALL TABLE %1$s)) d';
    live bigint;
    refresh bigint;
    wrong_live bigint;
    wrong_stored bigint;
BEGIN
    query := format(query, source);
    plain := coalesce(format(plain, source), query);
    PERFORM strata.create_model('m', query, 'day', '1 day', '2023-01-01', stop => '2023-12-27',
        track => false);
    PERFORM strata.refresh('m'), strata.create_live_view('m', 'live');
    EXECUTE format('UPDATE %s SET v = v + 1 WHERE at = ANY ($1)', source)
        USING ARRAY(SELECT timestamptz '2023-01-01' + d * interval '1 day' FROM unnest(days) d);
    PERFORM strata.restate('m', at, at + interval '1 day' + coalesce(before, '0'))
    FROM unnest(days) d, LATERAL (SELECT timestamptz '2023-01-01' + d * interval '1 day') t(at),
         strata.inputs WHERE model = to_regclass('m');
    live := days_read(source, 'SELECT count(*) FROM live');
    EXECUTE format(differs, 'live', plain) INTO wrong_live;
    refresh := days_read(source, $s$ SELECT count(*) FROM strata.refresh('m') $s$);
    EXECUTE format(differs, 'm', plain) INTO wrong_stored;
    DROP TABLE m CASCADE;
    RETURN format('live view %s, refresh %s, wrong %s', live, refresh, wrong_live + wrong_stored);
END $$;

\set daily '$$ SELECT at::date AS day, sum(v) FROM %s GROUP BY 1 $$'
\set ranged '$$ SELECT at::date AS day, sum(v) FROM %s WHERE at >= $1 AND at < $2 GROUP BY 1 $$'
\set moving '$$ SELECT at::date AS day, sum(sum(v)) OVER (ORDER BY at::date RANGE ''2 days'' PRECEDING) FROM %s GROUP BY 1 $$'

--
-- Without an index, one scan.
--
SELECT change('heap', :daily, ARRAY(SELECT generate_series(0, 359, 2)));
SELECT change('heap', :daily, '{3, 300}');
SELECT change('heap', :ranged, ARRAY(SELECT generate_series(0, 359, 2)), :daily);
SELECT change('heap', :moving, ARRAY(SELECT generate_series(5, 355, 10)));
SELECT change('heap', $$ SELECT greatest(at, '2000-01-01')::date AS day, sum(v) FROM %s GROUP BY 1 $$, '{3, 30, 300}');

--
-- With one, only the days themselves. With partitions, each that is needed, once.
--
SELECT change('indexed', :daily, '{3, 5, 100, 200, 300}');
SELECT change('indexed', :ranged, '{3, 5, 100, 200, 300}', :daily);
SELECT change('parted', :daily, '{1, 3, 5, 7, 9, 11, 182, 184, 186, 340, 342, 344}');

--
-- Nor is the model's own partition scanned for each range. It holds 360 rows, or 7.5 days' worth.
--
SELECT strata.create_model('summed', format(:daily, 'indexed'), 'day', '1 day', '2023-01-01',
    stop => '2023-12-27', partition_width => '1 year', track => true);
CALL strata.run('summed');
UPDATE indexed SET v = v + 1 WHERE extract(doy FROM at) % 2 = 0 AND at::time = '00:00';
SELECT days_read('summed', $$ SELECT count(*) FROM strata.refresh('summed') $$) < 50;
SELECT count(*) FROM strata.verify('summed');
DROP TABLE summed;

--
-- Audits still judge each range, and an error in a day that is not owed is not raised.
--
SELECT strata.create_model('inverse', $$
    SELECT at::date AS day, 4800 / sum(v) AS share FROM heap WHERE at >= $1 AND at < $2 GROUP BY 1 $$,
    'day', '1 day', '2023-06-01', stop => '2023-06-10', track => false);
UPDATE heap SET v = 1 WHERE v <> 1;
SELECT count(*) FROM strata.refresh('inverse');
SELECT strata.add_audit('inverse', 'one day', $$
    SELECT FROM new_rows FULL JOIN old_rows USING (day) HAVING count(*) <> 1 $$);
UPDATE heap SET v = CASE at::date WHEN '2023-06-03' THEN 0 ELSE 2 END WHERE at >= '2023-06-02' AND at < '2023-06-05';
SELECT strata.restate('inverse', '2023-06-02', '2023-06-03'), strata.restate('inverse', '2023-06-04', '2023-06-05');
SELECT count(*) FROM strata.refresh('inverse');
SELECT * FROM inverse WHERE day < '2023-06-06' ORDER BY 1;

--
-- A live view computes only the intervals that a condition on its time column needs. Nothing is
-- built here, so each of them costs a day's rows.
--
SET enable_seqscan = off;
SELECT strata.create_model('dates', format(:daily, 'indexed'), 'day', '1 day', '2023-01-01',
    track => false),
       strata.create_model('instants', $$ SELECT date_trunc('day', at) AS day, sum(v) FROM indexed GROUP BY 1 $$,
                           'day', '1 day', '2023-01-01', track => false),
       strata.create_model('doubled', 'SELECT day, 2 * sum AS sum FROM dates', 'day', '1 day', '2023-01-01',
           track => false);
SELECT strata.create_live_view('dates', 'dates_live'), strata.create_live_view('instants', 'instants_live'),
       strata.create_live_view('doubled', 'doubled_live');

CREATE FUNCTION asking(condition text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    live text;
    verdict text := '';
    found bigint;
    wanted bigint;
BEGIN
    FOREACH live IN ARRAY '{dates_live, instants_live, doubled_live}'::text[] LOOP
        EXECUTE format('SELECT count(*) FROM %s WHERE %s', live, condition) INTO found;
        EXECUTE format('SELECT count(*) FROM (TABLE %s OFFSET 0) l WHERE %s', live, condition) INTO wanted;
        verdict := verdict || format('%s rows%s from %s days; ', found,
            CASE WHEN found <> wanted THEN ' (WRONG)' END,
            days_read('indexed', format('SELECT count(*) FROM %s WHERE %s', live, condition)));
    END LOOP;
    RETURN rtrim(verdict);
END $$;
SELECT asking($$ day = '2023-03-05' $$);
SELECT asking($$ day > '2023-03-05' AND '2023-03-08' >= day AND sum > 0 $$);
SELECT asking($$ day BETWEEN timestamptz '2023-03-05 00:00' AND timestamp '2023-03-07 00:00' $$);
SELECT asking($$ day IN ('2023-03-05', '2023-09-05', NULL) $$);
SELECT asking($$ day = '2023-03-05' OR day >= date '2023-12-25' $$);
SELECT asking($$ day::date = '2023-03-05' $$);
SELECT asking($$ date_trunc('month', day) = '2023-02-01' $$);
SELECT asking($$ day + interval '2 days' < '2023-01-05' $$);
SELECT asking($$ day::timestamptz <@ tstzrange('2023-03-05', '2023-03-08') $$);
SELECT asking($$ day >= now() - (now() - '2023-12-24') $$);
SELECT asking($$ day = (SELECT date '2023-03-05') $$);
SELECT asking($$ day = (SELECT NULL::date) $$);
-- These say nothing that is understood.
SELECT asking($$ day = '2023-03-05' OR sum > 0 $$);
SELECT asking($$ extract(day FROM day) = 5 $$);
SELECT asking($$ day <> '2023-03-05' AND day < 'infinity' $$);
SELECT asking($$ day > ALL ('{}'::date[]) $$);
-- Casts go by the reader's zone.
SET timezone = 'America/New_York';
SELECT asking($$ day::date = '2023-03-12' $$);
SELECT asking($$ day >= timestamptz '2023-11-04 00:00' AND day < date '2023-11-07' $$);
SET timezone = 'UTC';

-- Parameters of a generic plan, and of an outer query.
SET plan_cache_mode = force_generic_plan;
PREPARE one (date) AS SELECT * FROM dates_live WHERE day = $1;
EXECUTE one ('2023-03-05');
EXECUTE one ('2023-03-07');
SELECT days_read('indexed', $$ EXECUTE one ('2023-03-09') $$);
SELECT (SELECT day FROM dates_live WHERE day = d) FROM unnest('{2023-03-05, 2023-04-05}'::date[]) d;
SELECT min(day), max(day) FROM dates_live WHERE day BETWEEN '2023-03-05' AND '2023-03-07';
SELECT days_read('indexed', $$ EXPLAIN (VERBOSE) SELECT * FROM dates_live WHERE day > now() $$);

DROP SCHEMA scattered CASCADE;

-- What a time-range model owes, and how refresh and run work it off.
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA owing;
SET search_path = owing;
CREATE TABLE orders AS
    SELECT generate_series(timestamptz '2025-01-01', '2025-03-31', '6 hours') AS at, 1 AS amount;
CREATE FUNCTION checked(amount int) RETURNS int LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF amount < 0 THEN
        RAISE 'negative amount' USING ERRCODE = 'P0042', DETAIL = 'It is ' || amount || '.', HINT = 'Mend it.';
    END IF;
    RETURN amount;
END $$;
\set query 'SELECT at::date AS day, sum(checked(amount)) AS total FROM orders WHERE at >= $1 AND at < $2 GROUP BY 1'

-- Lookback rebuilds the days before a new one, once.
SELECT strata.create_model('daily', :'query', 'day', '1 day', '2025-01-01', lookback => 2, batch_size => 1);
SELECT * FROM strata.refresh('daily', '2025-01-05');
INSERT INTO orders VALUES ('2025-01-03 09:00', -100);
SELECT * FROM strata.plan('daily', '2025-01-06');

-- refresh is all or nothing, and raises the query's own error.
\set SHOW_CONTEXT errors
SELECT * FROM strata.refresh('daily', '2025-01-06');
\echo :SQLSTATE
SELECT max(day) FROM daily;

-- run does the rest. The failed day keeps its rows and stays owed after the window has moved on.
CALL strata.run('daily', '2025-01-06');
\echo :SQLSTATE
CALL strata.run('daily', '2025-01-13');
SELECT * FROM daily WHERE day < '2025-01-06' ORDER BY day;
SELECT period, state, reason, attempts, last_error FROM strata.intervals WHERE state = 'failed';
SELECT period, sqlstate, message, detail, hint FROM strata.log WHERE sqlstate IS NOT NULL;
UPDATE orders SET amount = 100 WHERE amount < 0;

-- What failed goes first. "restated" goes before other reasons, and is rounded outward.
SELECT strata.restate('daily', '2025-01-02 10:00', '2025-01-02 11:00');
SELECT strata.restate('daily', '2025-01-12', '2025-02-01');
SELECT * FROM strata.refresh('daily', '2025-01-14');
SELECT total FROM daily WHERE day = '2025-01-03';
SELECT * FROM strata.refresh('daily', '2025-01-14 23:59:59.999999');
SELECT * FROM strata.refresh('daily', '2025-01-10');

-- Progress is kept as ranges, however many refreshes made it.
SELECT count(*) AS before FROM strata.catalog_ranges \gset
SELECT count(*) FROM generate_series(timestamptz '2025-01-15', '2025-03-01', '1 day') AS day, strata.refresh('daily', day);
SELECT count(*) <= :before AS has_not_grown FROM strata.catalog_ranges;

-- Days without a refresh are made up for.
SELECT reason, count(*), range_agg(period) FROM strata.refresh('daily', '2025-03-08') GROUP BY 1 ORDER BY 1;
SELECT count(*), max(day) FROM daily;

-- Calls that are refused.
SELECT * FROM strata.refresh('daily', now() + '1 hour');
SELECT * FROM strata.plan('daily', '-infinity');
SELECT * FROM strata.refresh('orders');
SELECT * FROM strata.refresh(NULL);
SELECT strata.restate('daily', '2025-01-02', '2025-01-01');
BEGIN;
CALL strata.run('daily');
ROLLBACK;
SET default_transaction_isolation = 'repeatable read';
SELECT * FROM strata.refresh('daily');
CALL strata.run('daily');
RESET default_transaction_isolation;
BEGIN READ ONLY;
SELECT count(*) FROM strata.plan('daily', '2025-03-09');
SELECT * FROM strata.refresh('daily');
ROLLBACK;
DROP TABLE daily;

-- A failed batch is split until the bad days stand alone, and they are gaps.
UPDATE orders SET amount = -1 WHERE at IN ('2025-01-07', '2025-01-08', '2025-01-20', '2025-01-31');
SELECT strata.create_model('daily', :'query', 'day', '1 day', '2025-01-01', batch_size => 16,
    track => false);
SELECT * FROM strata.gaps('daily');
CALL strata.run('daily', '2025-02-01');
SELECT count(*) FROM daily;
SELECT * FROM strata.gaps('daily');
UPDATE orders SET amount = 1;
CALL strata.run('daily', '2025-02-01');
SELECT count(*), (SELECT count(*) FROM strata.gaps('daily')) AS gaps FROM daily;
DROP TABLE daily;

-- delay holds the horizon back. stop is rounded up, and lookback goes on past it.
SELECT strata.create_model('daily', :'query', 'day', '1 day', '2025-01-01', lookback => 1, delay => '2 hours',
                           stop => '2025-01-03 10:00');
SELECT until, lower(period)::date AS day, reason
FROM unnest('{2024-12-01, 2025-01-02 01:59, 2025-01-02 02:00, 2025-01-04 02:00, 2025-02-01, 2025-03-01}'::timestamptz[]) AS until
LEFT JOIN strata.refresh('daily', until) ON true;
DROP TABLE daily;

-- allow_partial builds the open interval every time, and never takes it for whole.
SELECT strata.create_model('daily', :'query', 'day', '1 day', '2025-01-01', allow_partial => true, stop => '2025-01-03',
    track => false);
SELECT until, lower(period)::date AS day, reason, method
FROM unnest('{2025-01-01 06:00, 2025-01-01 07:00, 2025-01-02 06:00, 2025-01-03 06:00, 2025-01-04}'::timestamptz[]) AS until
LEFT JOIN strata.refresh('daily', until) ON true;
DROP TABLE daily;

-- batch_size bounds a call of the query, which here draws one number a call.
CREATE SEQUENCE calls;
CREATE FUNCTION call_number() RETURNS bigint LANGUAGE plpgsql IMMUTABLE
    AS $$ BEGIN RETURN nextval('calls'); END $$;
CREATE FUNCTION build(query text, batch_size int = NULL) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM strata.create_model('m', query, 'day', '1 day', '2025-01-01', batch_size => batch_size,
        track => false);
    PERFORM strata.refresh('m', '2025-01-04');
    RETURN QUERY EXECUTE 'SELECT m::text FROM m ORDER BY m';
    DROP TABLE m;
END $$;

SELECT build('SELECT at::date AS day, (SELECT call_number()) FROM orders WHERE at >= $1 AND at < $2 GROUP BY 1', 2);

-- Results do not depend on batching: these are called a day at a time.
SELECT build('SELECT at::date AS day, count(*) OVER () FROM orders WHERE at >= $1 AND at < $2 AND at::time = ''06:00''');
SELECT build('SELECT at::date AS day, at FROM orders WHERE at >= $1 AND at < $2 ORDER BY at DESC LIMIT 1');
SELECT build('SELECT $1::date AS day, $2 AS next, count(*) FROM orders WHERE at >= $1 AND at < $2');

-- A row outside the range is an error: no filter, a closed range, another zone, a hidden week, NULL.
\set SHOW_CONTEXT never
CREATE FUNCTION week_of(at timestamptz) RETURNS date LANGUAGE plpgsql STABLE
    AS $$ BEGIN RETURN date_trunc('week', at); END $$;
SELECT build('SELECT at::date AS day FROM orders WHERE at >= $1');
SELECT build('SELECT at::date AS day FROM orders WHERE at BETWEEN $1 AND $2');
SELECT build('SELECT date_trunc(''day'', at, ''Asia/Tokyo'') AS day FROM orders WHERE at >= $1 AND at < $2');
SELECT build('SELECT week_of(at) AS day, count(*) FROM orders WHERE at >= $1 AND at < $2 GROUP BY 1');
SELECT build('SELECT max(at) AS day FROM orders WHERE at >= $1 AND at < $2 AND amount > 1');

-- The query may have a parallel plan.
CREATE FUNCTION process() RETURNS int LANGUAGE plpgsql STABLE PARALLEL SAFE
    AS $$ BEGIN RETURN pg_backend_pid(); END $$;
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL parallel_leader_participation = off;
SELECT build(format('SELECT at::date AS day, count(*) AS by_workers FROM orders
                     WHERE at >= $1 AND at < $2 AND process() + 0 * amount <> %s GROUP BY 1', pg_backend_pid()));
COMMIT;

-- explain shows the plan with the bounds as constants.
CREATE INDEX ON orders (at);
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SELECT strata.create_model('daily', 'SELECT * FROM orders WHERE at >= $1 AND at < $2', 'at', '1 day', '2025-01-01',
                           stop => '2025-01-10', track => false);
SELECT regexp_replace(line, ' +\(cost=.*', '') FROM strata.explain('daily', '2025-01-02 10:00', '2025-01-03 10:00') AS line;
SELECT regexp_replace(line, ' +\(cost=.*', '') FROM strata.explain('daily') AS line;
DROP TABLE daily;

-- Too many intervals are refused at once.
SELECT strata.create_model('ticks', 'TABLE orders', 'at', '1 second', '2000-01-01', track => false);
SELECT * FROM strata.refresh('ticks', '2025-01-01');
DROP TABLE ticks;
DROP SCHEMA owing CASCADE;

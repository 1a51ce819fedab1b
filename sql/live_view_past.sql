-- A live view does not restart a running total whose input has lost its oldest rows.
CREATE SCHEMA live_past;
SET search_path = live_past;
SET timezone = 'UTC';
SET client_min_messages = error;
\set VERBOSITY terse

CREATE TABLE raw AS SELECT date '2025-01-01' + n AS day, 1 AS v FROM generate_series(0, 9) n;
SELECT strata.create_model('total', 'SELECT day, sum(v) OVER (ORDER BY day) FROM raw', 'day', '1 day', '2025-01-01',
    track => false);
SELECT strata.create_live_view('total', 'total_live');
SELECT count(*) FROM strata.refresh('total', '2025-01-08');
SELECT max(sum) FROM total_live;

SELECT strata.set_frontier('raw', since => '2025-01-05');
DELETE FROM raw WHERE day < '2025-01-05';
SELECT max(sum) FROM total_live;

-- What was built can still be read.
SELECT max(sum) FROM total_live WHERE day < '2025-01-08';

DROP SCHEMA live_past CASCADE;

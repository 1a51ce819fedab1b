-- A batch of run() may hold many separate ranges, so scattered changes take few transactions.
SET client_min_messages = warning;
SET TimeZone = 'UTC';
\set SHOW_CONTEXT never
CREATE TABLE readings AS
SELECT timestamptz '2025-01-01' + n * interval '1 hour' AS at, n, '1' AS value
FROM generate_series(0, 399) n;
CREATE INDEX ON readings (at);
SELECT strata.create_model('hourly', $$
    SELECT at, n, value::int FROM readings WHERE at >= $1 AND at < $2 $$,
  'at', '1 hour', '2025-01-01', track => true, publish => 'rows');
CALL strata.run('hourly', '2025-01-17 16:00');

-- Rows that one batch writes share an xmin.
UPDATE readings SET value = '2' WHERE n % 2 = 0;
CALL strata.run('hourly', '2025-01-17 16:00');
SELECT count(*), count(DISTINCT xmin::text) < 20 AS in_few_batches FROM hourly WHERE value = 2;

-- A bad interval among them holds back no other.
UPDATE readings SET value = CASE n WHEN 100 THEN 'three' ELSE '3' END WHERE n % 10 = 0;
\set VERBOSITY sqlstate
CALL strata.run('hourly', '2025-01-17 16:00');
SELECT at::text, hourly.value FROM hourly JOIN readings USING (at)
WHERE hourly.value::text <> readings.value;
SELECT lower(period)::text, attempts FROM strata.intervals
WHERE model = 'hourly'::regclass AND state = 'failed';

DROP TABLE hourly;
DROP TABLE readings;

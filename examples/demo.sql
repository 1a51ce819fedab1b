-- A table that keeps itself fresh; then a failed refresh that leaves no hole, and is not forgotten.
-- scripts/demo runs this file.
--
-- The "until" arguments stand in for the clock, so that two weeks pass in a moment.

\set ON_ERROR_STOP on
\set SHOW_CONTEXT never
\pset footer off
SET timezone = 'UTC';

\echo
\echo '== 1. A table that keeps itself equal to its query'
\echo
\set ECHO queries
CREATE EXTENSION pg_strata;
CREATE TABLE payments AS
    SELECT i % 10000 AS customer, 10 AS amount FROM generate_series(1, 100000) i;
CREATE INDEX ON payments (customer);
ANALYZE payments;
CALL strata.materialize('spend',
    'SELECT customer, sum(amount) AS total FROM payments GROUP BY 1', lag => '0.5 seconds');
SELECT * FROM spend WHERE customer = 7;

\echo '== 2. A payment arrives. Nobody calls a refresh, and one customer of 10,000 is recomputed'
\echo
INSERT INTO payments VALUES (7, 900);
SELECT pg_sleep(2);
SELECT * FROM spend WHERE customer = 7;
SELECT reason, scope, rows FROM strata.builds ORDER BY started_at;

\echo '== 3. Four days of orders, and a model of daily revenue that looks back two days'
\echo
CREATE TABLE orders (ordered_at timestamptz NOT NULL, amount text NOT NULL);
INSERT INTO orders
    SELECT generate_series('2025-01-01'::timestamptz, '2025-01-04 23:00', '1 hour'), '10';
SELECT strata.create_model('daily_revenue', $$
    SELECT date_trunc('day', ordered_at) AS day, sum(amount::numeric) AS revenue
    FROM orders WHERE ordered_at >= $1 AND ordered_at < $2 GROUP BY 1 $$,
  time_column => 'day', grain => '1 day', start => '2025-01-01', lookback => 2);
SELECT period, reason, rows FROM strata.refresh('daily_revenue', until => '2025-01-05');
SELECT * FROM daily_revenue ORDER BY day;

\echo '== 4. January 5 passes. Two orders for January 3 arrive late, one with a bad amount'
\echo
INSERT INTO orders
    SELECT generate_series('2025-01-05'::timestamptz, '2025-01-05 23:00', '1 hour'), '10';
INSERT INTO orders VALUES ('2025-01-03 09:30', '500'), ('2025-01-03 17:45', '1,000');
SELECT period, reason FROM strata.plan('daily_revenue', until => '2025-01-06');

\echo '== 5. The run fails on January 3, and on that day only'
\echo
\set ON_ERROR_STOP off
CALL strata.run('daily_revenue', until => '2025-01-06');
\set ON_ERROR_STOP on

\echo
\echo '== 6. There is no hole: January 3 keeps its old row, and January 5 is built'
\echo
SELECT * FROM daily_revenue ORDER BY day;

\echo '== 7. A week later the lookback window has moved on, but January 3 is still owed'
\echo
INSERT INTO orders
    SELECT generate_series('2025-01-06'::timestamptz, '2025-01-12 23:00', '1 hour'), '10';
\set ON_ERROR_STOP off
CALL strata.run('daily_revenue', until => '2025-01-13');
\set ON_ERROR_STOP on
SELECT period, reason FROM strata.plan('daily_revenue', until => '2025-01-13');

\echo '== 8. Someone mends the order. The next refresh repairs that day, unasked'
\echo
UPDATE orders SET amount = '1000' WHERE amount = '1,000';
SELECT period, reason, rows FROM strata.refresh('daily_revenue', until => '2025-01-13');
SELECT * FROM daily_revenue WHERE day < '2025-01-06' ORDER BY day;

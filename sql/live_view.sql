-- A live view gives stored rows where they are current, and the query's rows elsewhere.
CREATE SCHEMA live_view;
SET search_path = live_view;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;

CREATE TABLE orders (at timestamptz, shop text DEFAULT 'a', amount int DEFAULT 1);

--
-- A month that is built in part, and then gains a row
--
INSERT INTO orders SELECT generate_series(timestamptz '2020-01-01', '2020-01-05', '1 day');
SELECT strata.create_model('monthly', $$
    SELECT date_trunc('month', at) AS month, count(*) FROM orders GROUP BY 1 $$,
    'month', '1 month', '2020-01-01', allow_partial => true, track => false);
SELECT strata.create_live_view('monthly', 'monthly_live');
SELECT period, reason FROM strata.refresh('monthly', '2020-01-10');
INSERT INTO orders VALUES ('2020-01-11');
TABLE monthly;
TABLE monthly_live;
SELECT period, reason FROM strata.plan('monthly', '2020-02-01') WHERE lower(period) = '2020-01-01';
DROP TABLE monthly CASCADE;

--
-- A tracked model, in a zone that is not the reader's
--
SELECT strata.create_model('daily', $$
    SELECT at::date AS day, shop, sum(amount) AS total FROM orders GROUP BY 1, 2 $$,
    'day', '1 day', '2019-12-31 12:00', time_zone => 'America/New_York', track => true);
SELECT strata.create_live_view('daily', 'daily_live');
PREPARE live AS SELECT * FROM daily_live ORDER BY 1, 2;

-- Nothing is built.
EXECUTE live;
SELECT count(*) FROM strata.refresh('daily', '2020-01-04');

-- A built day gains a row and another loses its only one; a row lies far in the future.
INSERT INTO orders VALUES ('2020-01-01 03:00', 'b', 10), ('2999-01-01 12:00', 'a', 7),
    (NULL, 'a', 1), ('infinity', 'a', 1);
DELETE FROM orders WHERE at = '2020-01-02';
SELECT * FROM daily ORDER BY 1, 2;
EXECUTE live;

-- The reader's own writes count, and reading writes nothing.
BEGIN;
UPDATE orders SET amount = 100 WHERE at = '2020-01-03';
SET TRANSACTION READ ONLY;
SELECT * FROM daily_live WHERE day = '2020-01-02';
ROLLBACK;

-- A cursor keeps the view it was opened with, whatever its transaction does next.
BEGIN;
UPDATE orders SET amount = 100 WHERE at = '2020-01-03';
DECLARE earlier CURSOR FOR SELECT * FROM daily_live WHERE day = '2020-01-02';
SELECT count(*) FROM strata.refresh('daily', '2020-01-04');
FETCH ALL earlier;
ROLLBACK;
BEGIN;
DECLARE earlier CURSOR FOR SELECT * FROM daily_live WHERE day = '2020-01-02';
FETCH NEXT earlier;
UPDATE orders SET amount = 100 WHERE at = '2020-01-03';
FETCH ALL earlier;
ROLLBACK;

-- Current days do come from the table: a forged row shows through, until its day goes stale.
SET strata.allow_writes = on;
UPDATE daily SET total = -1 WHERE day = '2020-01-02';
RESET strata.allow_writes;
SELECT * FROM daily_live WHERE day = '2020-01-02';
UPDATE orders SET amount = amount WHERE at = '2020-01-03';
SELECT * FROM daily_live WHERE day = '2020-01-02';

--
-- A model of a model reads its live rows.
--
SELECT strata.create_model('weekly', $$
    SELECT date_trunc('week', day)::date AS week, sum(total) AS total FROM daily GROUP BY 1 $$,
    'week', '7 days', '2020-01-06 12:00', track => false);
SELECT strata.create_live_view('weekly', 'weekly_live');
SELECT count(*) > 0 FROM strata.refresh('weekly', '2020-02-01');
INSERT INTO orders VALUES ('2020-01-08 12:00', 'a', 20);
SELECT * FROM weekly ORDER BY 1;
SELECT * FROM weekly_live ORDER BY 1;
DROP TABLE weekly CASCADE;

--
-- A query that must be called for each interval, on a timestamp column
--
SELECT strata.create_model('best', $$
    SELECT at::timestamp AS at, amount FROM orders WHERE at >= $1 AND at < $2
    ORDER BY amount DESC, at LIMIT 1 $$,
    'at', '7 days', '2020-01-01', stop => '2020-02-01', track => true);
SELECT strata.create_live_view('best', 'best_live');
SELECT * FROM best_live ORDER BY 1;
DROP TABLE best CASCADE;

--
-- The view follows its model.
--
SELECT strata.create_live_view('daily', 'daily_live');
ALTER TABLE daily RENAME day TO business_day;
ALTER TABLE daily RENAME TO takings;
SELECT strata.alter_model('takings', $$
    SELECT at::date AS business_day, shop, sum(amount) AS total, count(*) FROM orders GROUP BY 1, 2 $$);
SELECT * FROM daily_live ORDER BY 1, 2;

-- Sealed days are served as stored.
SELECT count(*) FROM strata.refresh('takings', '2020-02-01');
SELECT strata.set_frontier('orders', since => '2020-01-06');
DELETE FROM orders WHERE at < '2020-01-06';
SELECT count(*), sum(total) FROM daily_live WHERE day < '2020-01-05';

--
-- Readers need rights on the view and the model, none on the source, and get the model's policies.
--
CREATE ROLE regress_live_reader;
GRANT USAGE ON SCHEMA live_view TO regress_live_reader;
GRANT SELECT ON daily_live TO regress_live_reader;
INSERT INTO orders VALUES ('2020-01-20 12:00', 'a', 1), ('2020-01-20 12:00', 'b', 2);
SET ROLE regress_live_reader;
SELECT * FROM daily_live;
SELECT * FROM strata.live_rows(NULL::takings);
SELECT strata.create_live_view('takings', 'mine');
RESET ROLE;
GRANT SELECT ON takings TO regress_live_reader;
ALTER TABLE takings ENABLE ROW LEVEL SECURITY;
CREATE POLICY only_b ON takings USING (shop = 'b');
SET ROLE regress_live_reader;
SELECT * FROM daily_live ORDER BY 1;
SELECT * FROM strata.live_rows(NULL::takings);
RESET ROLE;

--
-- Refusals
--
SELECT strata.create_full_model('everything', 'SELECT count(*) FROM orders');
SELECT * FROM strata.live_rows(NULL::everything);
SELECT strata.create_live_view('orders', 'orders_live');
SELECT strata.create_live_view('takings', 'orders');
SELECT strata.create_live_view('takings', NULL);

DROP SCHEMA live_view CASCADE;
DROP ROLE regress_live_reader;

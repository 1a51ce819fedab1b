-- Corrections and housekeeping that lose no history, and that no guard may take for a purge.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA no_purge;
SET search_path = no_purge;
\pset tuples_only on
\pset format unaligned

CREATE VIEW four_days AS SELECT date '2025-01-01' + n AS day, 1 AS n, true AS is_paid FROM generate_series(0, 3) n;
CREATE FUNCTION define(name text, query text) RETURNS regclass
    RETURN strata.create_model(name, query, 'day', '1 day', '2025-01-01', stop => '2025-01-05', track => true);
CREATE FUNCTION refreshed(model text, OUT sums text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM strata.refresh(model::regclass);
    EXECUTE format('SELECT string_agg(n::text, '' '' ORDER BY day) FROM %s', model) INTO sums;
END $$;

-- A refund of the oldest day's only order passes through other models. A DELETE of it does not.
CREATE TABLE orders AS TABLE four_days;
SELECT define('daily', 'SELECT day, sum(n) AS n FROM orders WHERE is_paid GROUP BY 1'),
       define('running', 'SELECT day, sum(n) OVER (ORDER BY day) AS n FROM daily');
CALL strata.materialize('paid', 'SELECT day, sum(n) AS n FROM orders WHERE is_paid GROUP BY 1');
SELECT define('kept', 'TABLE paid'), refreshed('running'), refreshed('kept');
UPDATE orders SET is_paid = false WHERE day = '2025-01-01';
SELECT refreshed('running'), refreshed('kept');
DELETE FROM orders WHERE day < '2025-01-03';
SELECT refreshed('kept');
DROP TABLE kept, paid, running, daily, orders;

-- Under a running total, an empty partition goes, and the oldest row gets a later date.
CREATE TABLE orders (LIKE four_days) PARTITION BY RANGE (day);
CREATE TABLE unused PARTITION OF orders FOR VALUES FROM ('2024-12-01') TO ('2025-01-01');
CREATE TABLE used PARTITION OF orders FOR VALUES FROM ('2025-01-01') TO ('2025-02-01');
INSERT INTO orders TABLE four_days;
SELECT define('running', 'SELECT day, sum(sum(n)) OVER (ORDER BY day) AS n FROM orders GROUP BY 1'), refreshed('running');
DROP TABLE unused;
INSERT INTO orders VALUES ('2025-01-03', 10);
SELECT refreshed('running');
UPDATE orders SET day = '2025-01-02' WHERE day = '2025-01-01';
SELECT refreshed('running');

-- Tracking vouches for nothing that happened before it began.
SELECT strata.alter_model('running', track => false);
DELETE FROM orders WHERE day <= '2025-01-03';
SELECT strata.alter_model('running', track => true);
INSERT INTO orders VALUES ('2025-01-04', 10);
SELECT refreshed('running');
DROP TABLE running, orders;

-- Lines are joined by id, and expire with their orders. The hint's last remedy lasts.
CREATE TABLE orders (id int, day date) PARTITION BY RANGE (day);
CREATE TABLE lines (id int, day date, n int) PARTITION BY RANGE (day);
SELECT format('CREATE TABLE %s_%s PARTITION OF %1$s FOR VALUES FROM (%3$L) TO (%4$L)', name, extract(day FROM day), day, day + 1)
FROM unnest('{orders, lines}'::text[]) name, four_days \gexec
INSERT INTO orders SELECT extract(day FROM day), day FROM four_days;
INSERT INTO lines SELECT id, day, 1 FROM orders;
SELECT define('daily', 'SELECT o.day, sum(n) AS n FROM orders o JOIN lines USING (id) GROUP BY 1'), refreshed('daily');
DROP TABLE orders_1, lines_1;
INSERT INTO lines VALUES (4, '2025-01-04', 1);
SELECT refreshed('daily');
SELECT strata.set_input('daily', 'lines', time_column => 'day'), refreshed('daily');
DROP TABLE orders_2, lines_2;
INSERT INTO lines VALUES (4, '2025-01-04', 1);
SELECT refreshed('daily');
DROP TABLE daily;

-- A full model passes such a table's frontier on, even as a lookup table. That is said.
CREATE TABLE sales AS TABLE four_days;
CALL strata.materialize('known', 'SELECT DISTINCT n FROM lines');
SELECT define('daily', 'SELECT day, n FROM sales JOIN known USING (n)'), refreshed('daily');
CREATE TABLE lines_0 PARTITION OF lines FOR VALUES FROM (MINVALUE) TO ('2025-01-03');
SELECT refreshed('daily');

DROP TABLE daily, known;
DROP SCHEMA no_purge CASCADE;

-- A change reads no more of a source than it reaches.
CREATE SCHEMA rows_read;
SET search_path = rows_read;
\i sql/support/built.sql
\pset tuples_only on
\pset format unaligned

CREATE TABLE orders (id int PRIMARY KEY, product int, is_paid boolean, amount int) WITH (autovacuum_enabled = false);
INSERT INTO orders SELECT n, n % 100, n % 3 > 0, n FROM generate_series(1, 20000) n;
CREATE INDEX ON orders (product);
CREATE TABLE refunds (order_id int PRIMARY KEY) WITH (autovacuum_enabled = false);
INSERT INTO refunds SELECT generate_series(2, 20000, 2);
ANALYZE orders, refunds;

-- How many orders the refresh after a change reads, and whether it is right.
CREATE FUNCTION orders_read(model regclass, change text, OUT rows bigint, OUT is_right boolean)
    LANGUAGE plpgsql AS $$
DECLARE
    so_far constant text := $q$SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
        WHERE relid = 'orders'::regclass$q$;
    before bigint;
BEGIN
    EXECUTE change;
    EXECUTE so_far INTO before;
    PERFORM strata.refresh(model);
    EXECUTE so_far INTO rows;
    rows := rows - before;
    is_right := NOT EXISTS (SELECT FROM strata.verify(model));
END $$;

-- A row that the query filters out leads to no key. Any other reads the 200 orders of its product.
SELECT fresh('medians', 'SELECT product, percentile_disc(0.5) WITHIN GROUP (ORDER BY amount)
    FROM orders WHERE is_paid GROUP BY 1');
SELECT * FROM orders_read('medians', 'UPDATE orders SET amount = 0 WHERE id = 3');
SELECT rows BETWEEN 200 AND 210, is_right FROM orders_read('medians', 'UPDATE orders SET is_paid = true WHERE id = 3');

-- A layer holds the rows that a subquery chooses, so a refund reads one order, and not those 200.
SELECT fresh('refunded', 'SELECT product, count(*) FROM orders
    WHERE EXISTS (SELECT FROM refunds WHERE order_id = id) GROUP BY 1');
SELECT rows < 10, is_right FROM orders_read('refunded', 'INSERT INTO refunds VALUES (1)');
SELECT rows < 10, is_right FROM orders_read('refunded', 'DELETE FROM refunds WHERE order_id = 2');

SET client_min_messages = error;
DROP SCHEMA rows_read CASCADE;

-- The purge rule: a table that has lost nine tenths of its rows below some time changes no history.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = error;
CREATE SCHEMA purge_rule;
SET search_path = purge_rule;
\pset tuples_only on
\pset format unaligned

CREATE FUNCTION days(step interval) RETURNS TABLE (id int, at timestamptz, customer int) LANGUAGE sql AS $$
    SELECT n::int, at, n::int % 7 FROM generate_series(timestamptz '2025-01-01', timestamptz '2025-01-11' - step, step)
    WITH ORDINALITY s(at, n) $$;
CREATE FUNCTION define(query text, track boolean DEFAULT true) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(*) FROM strata.refresh(
        strata.create_model('m', query, 'day', '1 day', '2025-01-01', stop => '2025-01-11', track => track)) $$;
CREATE FUNCTION refreshed() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM strata.refresh('m'::text::regclass);
    RETURN (SELECT 'built ' || coalesce(sum(n), 0) FROM m);
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    RETURN (SELECT 'kept ' || sum(n) FROM m);
END $$;
-- What a refresh makes of some commands, which are then undone.
CREATE FUNCTION after(commands text, OUT outcome text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE commands;
    outcome := refreshed();
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
END $$;
\set daily 'SELECT at::date AS day, count(*) AS n FROM sales GROUP BY 1'

CREATE TABLE sales AS SELECT * FROM days('1 hour');
SELECT define(:'daily');
SELECT what, after(commands) FROM (VALUES
    ('a week but one row', $$DELETE FROM sales WHERE at < '2025-01-08' AND id <> 5$$),
    ('twelve hours', 'DELETE FROM sales WHERE id <= 12'),
    ('all but one in twenty', $$DELETE FROM sales WHERE at < '2025-01-08' AND id % 20 <> 1$$),
    ('everything', 'TRUNCATE sales'),
    ('five rows and five more', 'DELETE FROM sales WHERE id <= 5; SELECT refreshed(); DELETE FROM sales WHERE id <= 10'),
    ('renamed', 'ALTER TABLE sales RENAME at TO sold; ALTER TABLE sales RENAME TO s; DELETE FROM s WHERE id <= 12'),
    ('more than declared', $$SELECT strata.set_frontier('sales', '2025-01-03'); DELETE FROM sales WHERE id <= 72$$),
    ('nine rows', 'DELETE FROM sales WHERE id <= 9'),
    ('one customer', 'DELETE FROM sales WHERE customer = 1'),
    ('most customers', 'DELETE FROM sales WHERE customer > 1'),
    ('a day in the middle', $$DELETE FROM sales WHERE at::date = '2025-01-02'$$),
    ('moved', $$UPDATE sales SET at = at + '5 days' WHERE id <= 48; SELECT refreshed(); DELETE FROM sales WHERE id = 49$$),
    ('loaded again', $$TRUNCATE sales; INSERT INTO sales SELECT * FROM days('30 minutes')$$),
    ('declared', $$SELECT strata.set_frontier('sales', '2025-01-03'); DELETE FROM sales WHERE id <= 48 OR id = 60$$)
) c(what, commands);

-- run builds what the purge has not reached, and both remedies work.
DELETE FROM sales WHERE at < '2025-01-08' AND id <> 5;
INSERT INTO sales VALUES (0, '2025-01-08 00:30'), (0, '2025-01-10');
CALL strata.run('m');
SELECT sum(n), state FROM m, strata.status WHERE model = 'm'::regclass GROUP BY 2;
SELECT after($$SELECT strata.restate('m', '2025-01-01', '2025-01-08', discard => true)$$);
SELECT after($$SELECT strata.set_frontier('sales', since => '2025-01-04')$$);
SELECT after($$SELECT strata.set_frontier('sales', since => '2025-01-08'); DELETE FROM sales WHERE id = 170$$);
DROP TABLE m, sales;

-- A lookback goes on beside purges that it never reads, and stops at an emptied unlogged table.
CREATE UNLOGGED TABLE sales AS SELECT * FROM days('1 hour');
SELECT count(*) FROM strata.refresh(strata.create_model('m', :'daily', 'day', '1 day', '2025-01-01', lookback => 2), '2025-01-09');
DELETE FROM sales WHERE at < '2025-01-04' OR id = 190;
SELECT count(*) FROM strata.refresh('m', '2025-01-10');
TRUNCATE sales;
SELECT count(*) FROM strata.refresh('m', '2025-01-11');
SELECT sum(n) FROM m;
DROP TABLE m, sales;

-- A table is known by its identity, and its successor by its name.
CREATE TABLE sales (id int, at timestamptz, customer int) PARTITION BY RANGE (customer);
CREATE TABLE low PARTITION OF sales FOR VALUES FROM (0) TO (2);
CREATE TABLE high PARTITION OF sales FOR VALUES FROM (2) TO (7);
INSERT INTO sales SELECT * FROM days('1 hour');
SELECT define(:'daily');
SELECT after('ALTER TABLE sales RENAME TO s; DROP TABLE low');
SELECT after(format('ALTER TABLE sales RENAME TO s; CREATE TABLE sales AS SELECT * FROM s WHERE id > 12;
    DROP TABLE s CASCADE; SELECT strata.alter_model(''m'', %L)', :'daily'));
DROP TABLE m;
SELECT define('SELECT at::date AS day, sum(count(*)) OVER (ORDER BY at::date) AS n FROM sales GROUP BY 1');
SELECT after('ALTER TABLE sales RENAME TO s; DELETE FROM s WHERE id <= 12'), after('DELETE FROM sales WHERE customer = 1');
DROP TABLE m;

-- Behind a full model it is the source that is judged.
CALL strata.materialize('summed', 'SELECT at::date AS day, customer, count(*) AS n FROM sales WHERE customer = 1 OR id > 60 GROUP BY 1, 2');
SELECT define('SELECT day, sum(n) AS n FROM summed GROUP BY 1');
SELECT after('DELETE FROM sales WHERE id <= 12'), after('DELETE FROM sales WHERE customer = 1');
DROP TABLE m, summed, sales;

-- More rows than a census takes. A small correction reads few of them.
CREATE TABLE sales AS SELECT * FROM days('30 seconds');
CREATE INDEX ON sales (at);
ANALYZE sales;
SELECT define(:'daily');
SELECT after($$DELETE FROM sales WHERE at < '2025-01-08' AND id % 20 <> 1$$),
       after($$SELECT strata.set_frontier('sales', '2025-01-06'); DELETE FROM sales WHERE at < '2025-01-08'$$);
CREATE VIEW rows_read AS SELECT seq_tup_read + idx_tup_fetch AS n FROM pg_stat_xact_user_tables WHERE relid = 'sales'::regclass;
DELETE FROM sales WHERE id = 2;
SELECT refreshed();
BEGIN;
DELETE FROM sales WHERE id = 3;
SELECT n AS before FROM rows_read \gset
SELECT refreshed();
SELECT n - :before < 100 FROM rows_read;
COMMIT;
DROP TABLE m;

-- The source begins long before the model, or before its unsealed intervals.
SELECT count(*) FROM strata.refresh(strata.create_model('m', :'daily', 'day', '1 day', '2025-01-07', stop => '2025-01-11'));
SELECT after($$DELETE FROM sales WHERE at < '2025-01-07 12:00'$$), after($$DELETE FROM sales WHERE at::date = '2025-01-07'$$);
DROP TABLE m;
SELECT define(:'daily');
SELECT strata.seal_after('m', now() - '2025-01-07'), refreshed();
SELECT after($$DELETE FROM sales WHERE at < '2025-01-07' OR id = 28000$$), after($$DELETE FROM sales WHERE at < '2025-01-08'$$);
DROP TABLE m;

-- The query hides its table.
CREATE FUNCTION hidden() RETURNS SETOF sales LANGUAGE plpgsql STABLE AS 'BEGIN RETURN QUERY TABLE sales; END';
SELECT define(replace(:'daily', 'sales', 'hidden()'));
SELECT after($$DELETE FROM sales WHERE at < '2025-01-02'; SELECT strata.restate('m')$$);
DROP TABLE m;

CREATE TABLE dated AS SELECT id, date '2025-01-01' + id / 25000 AS day FROM sales;
SELECT define('SELECT day, count(*) AS n FROM dated GROUP BY 1');
SELECT after('DELETE FROM dated WHERE id < 25000 AND id % 15 <> 0');
DROP TABLE m;

-- adopt takes a few stray rows for no proof that a source still has its old ones.
CREATE TABLE m AS :daily;
DELETE FROM sales WHERE at < '2025-01-08' AND id NOT IN (1, 9000);
CALL strata.adopt('m', :'daily', 'day', '1 day');
SELECT refreshed();

DROP TABLE m, sales CASCADE;

-- Nor a few in every interval, nor the rows of a table that is joined to the purged one.
CREATE TABLE sales AS SELECT * FROM days('30 minutes');
CREATE TABLE items AS SELECT id, 2 AS quantity FROM sales;
CREATE FUNCTION adopted(query text, grain interval, purge text) RETURNS text LANGUAGE sql AS $f$
    SELECT after(format($$CREATE TABLE m AS %s; %s; CALL strata.adopt('m', %1$L, 'day', %3$L)$$, query, purge, grain)) $f$;
\set joined 'SELECT at::date AS day, count(*) AS n FROM sales JOIN items USING (id) GROUP BY 1'
\set outer 'SELECT at::date AS day, count(*) AS sales, count(quantity) AS n FROM sales LEFT JOIN items USING (id) GROUP BY 1'
SELECT what, adopted(query, grain::interval, purge) FROM (VALUES
    ('two a day', :'daily', '1 day', 'DELETE FROM sales WHERE id <= 170 AND id % 24 <> 1'),
    ('one a month', replace(:'daily', 'at::date', $$date_trunc('month', at)$$), '1 month', 'DELETE FROM sales WHERE id > 1'),
    ('items', :'joined', '1 day', 'DELETE FROM items WHERE id <= 170'),
    ('outer items', :'outer', '1 day', 'DELETE FROM items WHERE id <= 170'),
    ('stale', :'joined', '1 day', 'DELETE FROM items WHERE id % 2 = 0')
) c(what, query, grain, purge);

-- A joined table has no time column, so the model's own rows show its purge.
CREATE TABLE customers AS SELECT generate_series(0, 7) AS customer;
SELECT define(:'joined');
SELECT what, after(commands) FROM (VALUES
    ('three days and a half', 'DELETE FROM items WHERE id <= 170'),
    ('one day', 'DELETE FROM items WHERE id <= 48'),
    ('two a day', 'DELETE FROM items WHERE id <= 170 AND id % 24 <> 1'),
    ('everything', 'TRUNCATE items'),
    ('one customer', 'DELETE FROM items USING sales WHERE sales.id = items.id AND customer = 1'),
    ('a day in the middle', 'DELETE FROM items WHERE id BETWEEN 49 AND 96'),
    ('another query', format('SELECT strata.alter_model(''m'', %L)', replace(:'joined', 'GROUP', 'WHERE id > 48 GROUP')))
) c(what, commands);
DELETE FROM items WHERE id <= 170 OR id = 400;
SELECT strata.reshape('m', :'outer');
CALL strata.run('m');
SELECT sum(n), state FROM m, strata.status WHERE model = 'm'::regclass GROUP BY 2;
SELECT after($$SELECT strata.restate('m', '2025-01-01', '2025-01-05', discard => true)$$),
       after($$SELECT strata.set_frontier('items', since => '2025-01-02')$$),
       after($$SELECT strata.set_frontier('items', since => '2025-01-04 13:00')$$);
DROP TABLE m, items;

CREATE TABLE items AS SELECT id, 2 AS quantity FROM sales;
SELECT define(:'outer');
SELECT after('DELETE FROM items WHERE id <= 170');
DROP TABLE m;
SELECT count(*) FROM strata.refresh(strata.create_model('m', :'joined', 'day', '1 day', '2025-01-01', lookback => 2), '2025-01-11');
SELECT after($$TRUNCATE items$$), after($$TRUNCATE items; SELECT strata.restate('m')$$),
       after(format('DELETE FROM items WHERE id <= 170; SELECT strata.alter_model(''m'', %L)', replace(:'joined', ' FROM', ', sum(quantity) FROM')));
DROP TABLE m;

-- The first day has one customer, whose row is deleted.
UPDATE sales SET customer = 7 WHERE id <= 48;
SELECT define('SELECT at::date AS day, count(*) AS n FROM sales JOIN customers USING (customer) GROUP BY 1');
SELECT after('DELETE FROM customers WHERE customer = 7'), after('TRUNCATE customers');
DROP TABLE m;

-- The oldest days shrink while a joined table loses rows. It is purged only if they lose their partners.
CREATE TABLE prices (product int PRIMARY KEY, price numeric);
INSERT INTO prices SELECT generate_series(0, 11), 100;
CREATE TABLE orders AS SELECT id, at, true AS is_paid FROM days('1 hour');
ALTER TABLE orders ADD PRIMARY KEY (id);
CREATE TABLE lines (id int REFERENCES orders ON DELETE CASCADE, product int, quantity int);
INSERT INTO lines SELECT id, product, 1 FROM orders, generate_series(0, 11) product;
CREATE VIEW revenue AS SELECT at::date AS day, sum(quantity * price) AS n
    FROM orders JOIN lines USING (id) JOIN prices USING (product) WHERE is_paid GROUP BY 1;
CREATE FUNCTION judged(commands text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text;
BEGIN
    EXECUTE commands;
    outcome := refreshed();
    outcome := outcome || CASE WHEN NOT EXISTS ((TABLE m EXCEPT TABLE revenue) UNION (TABLE revenue EXCEPT TABLE m))
                               THEN ', equal to its query' ELSE '' END;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN outcome;
END $$;
SELECT define('TABLE revenue');
\set refund 'UPDATE orders SET is_paid = false WHERE id <= 48; '
\set reseed 'INSERT INTO prices VALUES (1, 5); INSERT INTO orders VALUES (1, ''2025-01-07'', true); INSERT INTO lines VALUES (1, 1, 1); '
SELECT what, judged(commands) FROM (VALUES
    ('a refund, and later orders', :'refund' || 'DELETE FROM orders WHERE id BETWEEN 200 AND 203'),
    ('a refund, and a reload', :'refund' || 'TRUNCATE prices; INSERT INTO prices SELECT generate_series(0, 11), 100'),
    ('two mistyped lines', 'INSERT INTO lines VALUES (1, 1, 99999), (25, 1, 99999); SELECT refreshed(); DELETE FROM lines WHERE quantity > 1'),
    ('other prices', 'DELETE FROM prices; INSERT INTO prices SELECT generate_series(0, 11), 1'),
    ('no prices', 'DELETE FROM prices'),
    ('old lines', 'DELETE FROM lines WHERE id <= 48'),
    ('old lines, as many new', 'DELETE FROM lines WHERE id <= 48; INSERT INTO lines SELECT * FROM lines WHERE id > 192'),
    ('a refund, and old lines', :'refund' || 'DELETE FROM lines WHERE id <= 96'),
    ('all but one line of old orders', 'DELETE FROM lines WHERE id <= 48 AND product > 0'),
    ('sources emptied', 'TRUNCATE prices, orders, lines; ' || :'reseed'),
    ('the model too', 'TRUNCATE prices, orders, lines, m; ' || :'reseed' || 'SELECT refreshed(); UPDATE lines SET quantity = 2'),
    ('an empty model too', 'UPDATE orders SET is_paid = false; SELECT refreshed(); TRUNCATE prices, orders, lines, m; ' || :'reseed'),
    ('the model, then a purge', 'TRUNCATE m; SELECT refreshed(); DELETE FROM orders WHERE id <= 48')
) c(what, commands);

-- The remedy ends the pause after a failure, so the next tick tries again.
DELETE FROM orders WHERE id <= 48;
CALL strata.run();
SELECT state, retry_at > now() FROM strata.status WHERE model = 'm'::regclass;
SELECT strata.set_frontier('orders', since => '2025-01-03');
CALL strata.run();
SELECT state FROM strata.status WHERE model = 'm'::regclass;
DROP TABLE m, prices, orders, lines CASCADE;

-- A model of an earlier release has no census. Its first one does not hide a purge.
SELECT count(*) FROM strata.refresh(strata.create_model('m', :'daily', 'day', '1 day', '2025-01-01'), '2025-01-10');
DELETE FROM strata.catalog_holdings WHERE model = 'm'::regclass;
SELECT after('DELETE FROM sales WHERE customer = 1');
DELETE FROM sales WHERE id <= 170 AND id % 24 <> 1;
CALL strata.run('m', '2025-01-11');
CALL strata.run('m', '2025-01-11');
SELECT sum(n), after($$SELECT strata.set_frontier('sales', since => '2025-01-05')$$) FROM m;
DROP TABLE m, sales;

-- A purge follows one that was declared within a day, and that left nothing to build.
CREATE TABLE sales AS SELECT * FROM days('10 minutes');
SELECT define(:'daily');
SELECT strata.set_frontier('sales', since => '2025-01-07 21:00');
DELETE FROM sales WHERE at < '2025-01-07 21:00';
SELECT after($$SELECT refreshed(); DELETE FROM sales WHERE at < '2025-01-08 02:00'$$),
       after($$DELETE FROM sales WHERE at < '2025-01-08 23:00'$$);
CALL strata.run('m');
SELECT after($$DELETE FROM sales WHERE at < '2025-01-08 02:00'$$), after('DELETE FROM sales WHERE customer = 1');
DROP TABLE m, sales;

-- A busy day's first rows are no purge until they add up to a tenth. Nor is a day that is loaded again.
CREATE TABLE sales AS SELECT * FROM days('3 minutes');
SELECT define(:'daily');
\set reload 'WITH gone AS (DELETE FROM sales WHERE at < ''2025-01-02'' RETURNING *) INSERT INTO sales SELECT id, at + (timestamptz ''2025-01-02'' - at) / 4 FROM gone WHERE id > 1'
SELECT after('DELETE FROM sales WHERE id <= 12'),
       after($$DELETE FROM sales WHERE id <= 30; SELECT strata.restate('m'), refreshed(); DELETE FROM sales WHERE id <= 60$$),
       after(:'reload'), after(:'reload' || '; SELECT refreshed(); DELETE FROM sales WHERE id <= 240');
DROP TABLE m;
SELECT count(*) FROM strata.refresh(strata.create_model('m', replace(:'daily', 'at::date', $$date_trunc('month', at)$$),
    'day', '1 month', '2025-01-01', stop => '2025-02-01'));
SELECT after('DELETE FROM sales WHERE id <= 240');
DROP TABLE m;
INSERT INTO sales SELECT 2, generate_series(timestamptz '2025-01-01', '2025-01-01 23:59:55', '5 seconds');
SELECT define(:'daily');
SELECT after(:'reload'), after($$DELETE FROM sales WHERE at < '2025-01-01 06:00'$$);

-- A purge of just the rows that the query reads, which are one in seven.
DROP TABLE m, sales;
CREATE TABLE sales AS SELECT * FROM days('10 minutes');
SELECT define('SELECT at::date AS day, count(*) AS n FROM sales WHERE customer = 3 GROUP BY 1');
SELECT what, after(commands) FROM (VALUES
    ('one day', $$DELETE FROM sales WHERE customer = 3 AND at < '2025-01-02'$$),
    ('three and a half', $$DELETE FROM sales WHERE customer = 3 AND at < '2025-01-04 12:00'$$),
    ('not captured', $$SET LOCAL strata.max_capture = 0; DELETE FROM sales WHERE customer = 3 AND at < '2025-01-03'$$),
    ('declared', $$SELECT strata.set_frontier('sales', '2025-01-02'); DELETE FROM sales WHERE customer = 3 AND at < '2025-01-02'$$),
    ('a day in the middle', $$DELETE FROM sales WHERE customer = 3 AND at::date = '2025-01-02'$$),
    ('the last few', $$UPDATE sales SET customer = 4 WHERE customer = 3 AND at < '2025-01-01 20:00'; SELECT refreshed();
        DELETE FROM sales WHERE customer = 3 AND at::date IN ('2025-01-01', '2025-01-05')$$),
    ('other rows', $$DELETE FROM sales WHERE customer = 4 AND at < '2025-01-04'$$)
) v (what, commands);

-- Batches, and later runs, keep all of it too. Only the days after it are built.
SELECT strata.alter_model('m', batch_size => 2);
DELETE FROM sales WHERE customer = 3 AND at < '2025-01-08';
INSERT INTO sales VALUES (0, '2025-01-10', 3);
\set VERBOSITY terse
CALL strata.run('m');
CALL strata.run('m');
SELECT count(*), sum(n) FROM m;
SELECT after($$SELECT strata.set_frontier('sales', '2025-01-04')$$),
    after($$SELECT strata.set_frontier('sales', '2025-01-08')$$),
    after($$SELECT strata.restate('m', '2025-01-01', '2025-01-09', discard => true)$$);

DROP SCHEMA purge_rule CASCADE;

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

DROP SCHEMA purge_rule CASCADE;

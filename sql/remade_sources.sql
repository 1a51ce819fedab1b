-- A source that is dropped and made again is taken up by the next refresh.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA remade_sources;
SET search_path = remade_sources;
\pset tuples_only on
\pset format unaligned
CREATE ROLE regress_remade_owner;
CREATE ROLE regress_remade_other;
GRANT USAGE, CREATE ON SCHEMA remade_sources TO PUBLIC;
SET ROLE regress_remade_owner;

CREATE FUNCTION days(first int, amount int) RETURNS TABLE (day date, amount int) LANGUAGE sql
    AS $$ SELECT date '2025-01-01' + n, amount FROM generate_series(first, 5) n $$;
CREATE TABLE orders AS SELECT * FROM days(0, 1);
CREATE VIEW paid AS SELECT * FROM orders WHERE amount > 0;
CALL strata.materialize('total', 'WITH rows AS (TABLE paid) SELECT sum(amount) FROM rows');
SELECT strata.create_model('daily', 'SELECT day, sum(amount) FROM orders GROUP BY 1', 'day', '1 day', '2025-01-01', stop => '2025-01-07');
SELECT strata.add_audit('daily', 'known', 'SELECT day FROM new_rows EXCEPT SELECT day FROM orders');
GRANT SELECT, UPDATE ON daily, total TO regress_remade_other;
CREATE FUNCTION refreshed(model text, OUT sums text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM strata.refresh(model::regclass);
    EXECUTE format('SELECT string_agg(sum::text, '' '') FROM (SELECT sum FROM %s m ORDER BY m) s', model) INTO sums;
END $$;
SELECT refreshed('daily'), refreshed('total');

-- As dbt replaces a table, and then the view on it. Anyone who may refresh the model takes it up.
CREATE TABLE orders__dbt_tmp AS SELECT * FROM days(0, 2);
ALTER TABLE orders RENAME TO orders__dbt_backup;
ALTER TABLE orders__dbt_tmp RENAME TO orders;
DROP TABLE orders__dbt_backup CASCADE;
SELECT refreshed('total');
CREATE VIEW paid AS SELECT * FROM orders WHERE amount > 0;
SET ROLE regress_remade_other;
SELECT refreshed('daily'), refreshed('total');
SET ROLE regress_remade_owner;
UPDATE orders SET amount = 3 WHERE day = '2025-01-06';
SELECT refreshed('daily'), refreshed('total');

-- A view alone, and a tick.
CREATE VIEW paid__dbt_tmp AS SELECT * FROM orders WHERE amount > 2;
ALTER TABLE paid RENAME TO paid__dbt_backup;
ALTER TABLE paid__dbt_tmp RENAME TO paid;
DROP VIEW paid__dbt_backup CASCADE;
CALL strata.run();
SELECT sum, state FROM total, strata.status WHERE model = 'total'::regclass;

-- A view that is made again alike costs no rebuild, and what changed meanwhile is not missed.
CREATE PROCEDURE remake_view(meanwhile text = '') LANGUAGE plpgsql AS $$
BEGIN
    ALTER TABLE paid RENAME TO paid__dbt_backup;
    CREATE VIEW paid AS SELECT * FROM orders WHERE amount > 2;
    DROP VIEW paid__dbt_backup CASCADE;
    EXECUTE meanwhile;
END $$;
CALL remake_view();
SELECT count(*) FROM strata.refresh('total');
CALL remake_view('UPDATE orders SET amount = 4 WHERE amount = 3');
SELECT refreshed('total');
CALL remake_view('DROP VIEW paid; ALTER TABLE orders ALTER amount TYPE int USING amount + 1; CREATE VIEW paid AS SELECT * FROM orders WHERE amount > 2');
SELECT refreshed('total'), sum(amount) FROM paid;
DROP TABLE total;
DROP VIEW paid;

-- The purge rule judges the new table as the old one.
DROP TABLE orders CASCADE;
CREATE TABLE orders AS SELECT * FROM days(3, 4);
SELECT refreshed('daily');
SELECT strata.set_frontier('orders', since => '2025-01-04'), refreshed('daily');

-- A table that was renamed for good is looked for under its new name.
ALTER TABLE orders RENAME TO sales;
SELECT strata.drop_audit('daily', 'known');
DROP TABLE sales CASCADE;
CREATE TABLE sales AS SELECT * FROM days(3, 5);
SELECT refreshed('daily');

-- One that lacks a column is reported.
DROP TABLE sales CASCADE;
CREATE TABLE sales (day date);
DO $$
DECLARE
    hint text;
BEGIN
    PERFORM refreshed('daily');
EXCEPTION WHEN OTHERS THEN
    -- Before version 16 the column is named with its table.
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RAISE WARNING '%', replace(SQLERRM, 'sales.amount', '"amount"') USING HINT = hint;
END $$;
ALTER TABLE sales ADD amount int;
INSERT INTO sales SELECT * FROM days(3, 5);
SELECT refreshed('daily');

-- Another role's relation under the name is not read.
DROP TABLE sales CASCADE;
SET ROLE regress_remade_other;
CREATE VIEW sales AS SELECT * FROM days(3, 6);
GRANT ALL ON sales TO PUBLIC;
SELECT refreshed('daily');
SET ROLE regress_remade_owner;
SELECT refreshed('daily');
SELECT state FROM strata.status WHERE model = 'daily'::regclass;

RESET ROLE;
DROP TABLE daily;
DROP SCHEMA remade_sources CASCADE;
DROP ROLE regress_remade_owner, regress_remade_other;

-- A model is an ordinary table, except for what would break it.
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE ROLE regress_strata_maker;
CREATE ROLE regress_strata_heir;
CREATE ROLE regress_strata_viewer;
CREATE SCHEMA shop AUTHORIZATION regress_strata_maker;
CREATE SCHEMA moved AUTHORIZATION regress_strata_maker;
GRANT ALL ON SCHEMA shop, moved TO regress_strata_heir, regress_strata_viewer;
SET search_path = shop, moved;
SET ROLE regress_strata_maker;
CREATE TABLE orders AS
    SELECT date '2025-01-01' + n / 2 AS placed, n % 2 AS region, 1 AS amount, '' AS unused FROM generate_series(0, 19) n;
SELECT strata.create_model('sales', $$
    SELECT placed AS day, region, sum(amount) AS total, current_user::text AS built_by
    FROM orders WHERE placed >= $1 AND placed < $2 GROUP BY 1, 2 $$, 'day', '1 day', '2025-01-01',
    lookback => 1, partition_width => '1 day', publish => 'swap');
SELECT count(*) FROM strata.refresh('sales', '2025-01-02');
CREATE VIEW parts AS
    SELECT relnamespace::regnamespace AS schema, relname, relowner::regrole AS owner FROM pg_class
    WHERE relnamespace IN ('shop'::regnamespace, 'moved'::regnamespace) AND relname ~ '^(sales|revenue)' ORDER BY 2;

-- Grants, row security and views last through a swap and reach new partitions.
GRANT SELECT ON sales TO regress_strata_viewer;
ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
CREATE POLICY one_region ON sales USING (region = 1);
CREATE VIEW grand_total AS SELECT sum(total) FROM sales;
UPDATE orders SET amount = 2;
RESET ROLE;
SELECT reason, method FROM strata.refresh('sales', '2025-01-03');
TABLE grand_total;
SET ROLE regress_strata_viewer;
SELECT * FROM sales ORDER BY day;
TABLE sales_p20250102;
SET ROLE regress_strata_maker;

-- Names were bound at creation, and follow renames.
ALTER TABLE sales RENAME day TO sold_on;
ALTER TABLE sales RENAME total TO revenue;
ALTER TABLE sales RENAME TO revenue;
ALTER TABLE sales_p20250102 RENAME TO revenue_second;
ALTER TABLE orders RENAME placed TO placed_on;
ALTER TABLE orders RENAME amount TO price;
ALTER TABLE orders DROP unused;
ALTER TABLE orders ADD extra int;
ALTER TABLE orders RENAME TO purchases;
CREATE TABLE orders (placed date, region int, amount int);
ALTER TABLE revenue SET SCHEMA moved;
UPDATE purchases SET price = 3;
SELECT reason, method FROM strata.refresh('revenue', '2025-01-04');
SELECT input, time_column FROM strata.inputs;
GRANT SELECT ON purchases TO regress_strata_heir;
RESET ROLE;
ALTER TABLE revenue OWNER TO regress_strata_heir;
ALTER SCHEMA moved RENAME TO renamed;
SELECT reason, method FROM strata.refresh('renamed.revenue', '2025-01-05');
ALTER SCHEMA renamed RENAME TO moved;
SELECT * FROM revenue WHERE region = 0 ORDER BY 1;
TABLE parts;

-- Direct writes, and DDL that would break the model, are refused.
CREATE FUNCTION refusal(command text, OUT state text, OUT message text, OUT hint text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE command;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS state = RETURNED_SQLSTATE, message = MESSAGE_TEXT, hint = PG_EXCEPTION_HINT;
END $$;
CREATE TABLE alike (LIKE revenue);
CREATE TABLE whole (LIKE revenue) PARTITION BY LIST (region);
ALTER TABLE revenue ADD UNIQUE (sold_on, region);
\pset format unaligned
\pset tuples_only on
SELECT command, r.state, r.message FROM unnest(ARRAY[
    $$INSERT INTO revenue VALUES ('2025-01-01')$$,
    $$UPDATE revenue SET revenue = 0$$,
    $$DELETE FROM revenue_second$$,
    $$MERGE INTO revenue USING orders ON false WHEN MATCHED THEN DELETE$$]) AS command, refusal(command) r;
COPY revenue_second FROM '/dev/null';
\pset fieldsep '\n    '
SELECT command, r.state || ': ' || r.message, r.hint FROM unnest(ARRAY[
    $$ALTER TABLE revenue ADD x int$$,
    $$ALTER TABLE revenue DROP region$$,
    $$ALTER TABLE revenue ALTER revenue TYPE text$$,
    $$ALTER TABLE revenue DETACH PARTITION revenue_second$$,
    $$ALTER TABLE revenue ATTACH PARTITION alike DEFAULT$$,
    $$ALTER TABLE whole ATTACH PARTITION revenue DEFAULT$$,
    $$CREATE TABLE rest PARTITION OF revenue DEFAULT$$,
    $$CREATE SCHEMA other CREATE TABLE rest PARTITION OF revenue DEFAULT$$,
    $$DROP TABLE revenue_second$$,
    $$ALTER TABLE revenue_second SET UNLOGGED$$,
    $$ALTER TABLE revenue_second SET SCHEMA shop$$,
    $$ALTER TABLE revenue_second OWNER TO regress_strata_maker$$,
    $$GRANT SELECT ON revenue_second TO PUBLIC$$,
    $$DROP TRIGGER strata_guard ON revenue_second$$,
    $$CREATE OR REPLACE TRIGGER strata_guard BEFORE UPDATE ON revenue EXECUTE FUNCTION suppress_redundant_updates_trigger()$$,
    $$CREATE RULE r AS ON INSERT TO revenue DO INSTEAD NOTHING$$,
    $$ALTER TABLE alike ADD FOREIGN KEY (sold_on, region) REFERENCES revenue (sold_on, region)$$,
    $$DROP VIEW sales_strata_query$$,
    $$ALTER VIEW sales_strata_query OWNER TO regress_strata_maker$$,
    $$ALTER VIEW sales_strata_query RESET (security_invoker)$$,
    $$CREATE OR REPLACE VIEW moved.sales_strata_query AS SELECT placed AS day, region, 0::bigint AS total, current_user::text AS built_by FROM orders$$
    ]) AS command, refusal(command) r;
SELECT command, r.state FROM unnest(ARRAY[$$ALTER TABLE purchases DROP price$$,
    $$ALTER TABLE purchases ALTER price TYPE float8$$, $$DROP TABLE purchases$$]) AS command, refusal(command) r;
\pset format aligned
\pset tuples_only off

-- Maintenance is not, nor is DDL on what does not exist.
VACUUM FULL revenue;
REINDEX TABLE revenue;
COMMENT ON TABLE revenue IS 'by day and region';
DROP TABLE IF EXISTS nothing, nowhere.nothing;
DROP TRIGGER IF EXISTS strata_guard ON nothing;
ALTER TABLE IF EXISTS nothing SET SCHEMA moved;
ALTER TABLE IF EXISTS nothing OWNER TO regress_strata_maker;

-- The owner, and nobody else, may choose to write.
GRANT DELETE ON revenue TO regress_strata_viewer;
SET strata.allow_writes = on;
SET ROLE regress_strata_viewer;
DELETE FROM revenue;
SET ROLE regress_strata_heir;
DELETE FROM revenue WHERE region = 0;
RESET strata.allow_writes;
RESET ROLE;
SELECT count(*) FROM revenue;

-- Dropping the source leaves the model its rows and its progress.
DROP TABLE purchases CASCADE;
SELECT count(*) FROM revenue;
SELECT * FROM strata.refresh('revenue', '2025-01-06');
GRANT SELECT ON orders TO regress_strata_heir;
INSERT INTO orders VALUES ('2025-01-04', 1, 7), ('2025-01-05', 1, 7);
SELECT strata.alter_model('revenue', forward_only => true, query => $$
    SELECT placed AS sold_on, region, sum(amount) AS revenue, current_user::text AS built_by FROM orders GROUP BY 1, 2 $$);
SELECT period, reason FROM strata.refresh('revenue', '2025-01-06');

-- Dropping the model, in any way, takes all that belongs to it.
DROP VIEW grand_total;
DROP TABLE revenue;
TABLE parts;
CREATE TABLE returns AS TABLE orders;
SELECT strata.create_model('sales', 'TABLE returns', 'placed', '1 day', '2025-01-01',
    track => false);
SELECT strata.create_model('revenue', 'TABLE sales', 'placed', '1 day', '2025-01-01',
    track => false);
DROP TABLE sales;
DROP TABLE returns, sales, revenue;
TABLE parts;
SELECT strata.create_model('moved.sales', 'TABLE orders', 'placed', '1 day', '2025-01-01',
    track => false);
SELECT count(*) FROM strata.refresh('sales', '2025-01-06');
SET ROLE regress_strata_heir;
SELECT strata.create_model('shop.revenue', 'TABLE orders', 'placed', '1 day', '2025-01-01',
    track => false);
SELECT count(*) FROM strata.refresh('revenue', '2025-01-06');
RESET ROLE;
DROP OWNED BY regress_strata_heir;
DROP SCHEMA moved, shop CASCADE;
SELECT (SELECT count(*) FROM strata.catalog_models) AS models, (SELECT count(*) FROM strata.catalog_progress) AS progress,
       (SELECT count(*) FROM strata.catalog_ranges) AS intervals, (SELECT count(*) FROM strata.catalog_inputs) AS inputs,
       (SELECT count(*) FROM strata.catalog_log) AS log;
DROP ROLE regress_strata_maker, regress_strata_heir, regress_strata_viewer;

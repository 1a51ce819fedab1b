-- One script of or_replace calls, run after every migration, keeps its models right.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA migrations;
SET search_path = migrations;
\pset tuples_only on
\pset format unaligned

CREATE TABLE orders (id int PRIMARY KEY, at timestamptz, shop varchar(5), note text, amount numeric(6, 2));
INSERT INTO orders SELECT n, date '2025-01-01' + n % 4, 's' || n % 2, 'n' || n, n FROM generate_series(1, 8) n;
CREATE TABLE queries (position serial, model text, query text);
INSERT INTO queries (model, query) VALUES
    ('wide', 'SELECT o.*, amount * 2 AS doubled FROM orders o'),
    ('above', 'SELECT w.* FROM wide w JOIN orders USING (id)'),
    ('daily', 'SELECT at::date AS day, o.* FROM orders o');
CREATE PROCEDURE deploy() LANGUAGE plpgsql AS $$
DECLARE
    texts text[] := ARRAY(SELECT query FROM queries ORDER BY position);
BEGIN
    CALL strata.materialize('wide', texts[1], or_replace => true);
    CALL strata.materialize('above', texts[2], or_replace => true);
    PERFORM strata.create_model('daily', texts[3], 'day', '1 day', '2025-01-01', stop => '2025-01-05', or_replace => true);
    PERFORM strata.add_audit('daily', 'positive', 'SELECT * FROM new_rows WHERE amount < 0');
    PERFORM strata.create_live_view('daily', 'daily_live');
END $$;
CREATE FUNCTION columns_of(relation regclass) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = relation AND attnum > 0 $$;
-- Refreshes each model, and compares its columns and rows with those of its plain query.
CREATE FUNCTION compared() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    each record;
    wrong bigint;
    outcome text := '';
BEGIN
    FOR each IN SELECT model, model AS relation, query FROM queries UNION ALL
                SELECT model, 'daily_live', query FROM queries WHERE model = 'daily' LOOP
        PERFORM strata.refresh(each.model::regclass);
        EXECUTE format('CREATE TABLE plain AS %s', each.query);
        EXECUTE format('SELECT count(*) FROM ((TABLE %1$s EXCEPT ALL TABLE plain) UNION ALL (TABLE plain EXCEPT ALL TABLE %1$s)) d',
            each.relation) INTO wrong;
        outcome := outcome || format('%s %s; ', each.relation,
            CASE WHEN columns_of(each.relation::regclass) <> columns_of('plain'::text::regclass) THEN 'has other columns'
                 WHEN wrong > 0 THEN 'has other rows' ELSE 'ok' END);
        DROP TABLE plain;
    END LOOP;
    RETURN rtrim(outcome);
END $$;
CALL deploy();
CREATE INDEX by_shop ON wide (shop);
GRANT SELECT ON wide, daily_live TO PUBLIC;
SELECT compared();

-- A new column lands in the middle of one model, and at the end of another.
ALTER TABLE orders ADD paid boolean DEFAULT true;
CALL deploy();
SELECT compared();

-- Wider columns need no deployment, and the models stay the same tables. A longer varchar rebuilds nothing.
SELECT 'wide'::regclass::oid AS wide, 'above'::regclass::oid AS above, 'daily'::regclass::oid AS daily \gset
ALTER TABLE orders ALTER shop TYPE varchar(10);
ALTER TABLE orders ALTER shop TYPE varchar(15) USING shop::varchar(15);
SELECT count(*) FROM unnest('{above, daily}'::regclass[]) m, strata.refresh(m);
ALTER TABLE orders ALTER shop TYPE varchar(20) USING upper(shop);
SELECT compared();
ALTER TABLE orders ALTER id TYPE bigint, ALTER amount TYPE numeric(12, 3);
INSERT INTO orders VALUES (5000000000, '2025-01-02', 'a longer name', NULL, 12345678.125);
SELECT count(*), max(id) FROM daily_live;
SELECT compared();
CALL deploy();
SELECT count(*) FROM unnest('{above, daily}'::regclass[]) m, strata.plan(m);
SELECT 'wide'::regclass = :wide, 'above'::regclass = :above, 'daily'::regclass = :daily;
INSERT INTO orders VALUES (9, '2025-01-02', 'another long name', NULL, -1);
SELECT strata.refresh('daily');
DELETE FROM orders WHERE id = 9;

-- A renamed column is renamed in the models, so its index stays and nothing is rebuilt.
SELECT compared();
ALTER TABLE orders RENAME shop TO store;
CALL deploy();
SELECT count(*) FROM strata.plan('daily');
SELECT compared(), 'wide'::regclass = :wide, pg_get_indexdef('by_shop'::regclass);

-- A dropped column takes CASCADE only if a query names it.
ALTER TABLE orders DROP at;
ALTER TABLE orders ADD spare int;
ALTER TABLE orders DROP paid;
CALL deploy();
SELECT compared();
ALTER TABLE orders DROP spare CASCADE;
CALL deploy();
SELECT compared(), has_table_privilege('public', 'wide', 'SELECT'), has_table_privilege('public', 'daily_live', 'SELECT');

-- A narrower column takes a deployment.
ALTER TABLE orders ALTER note TYPE varchar(3);
CALL deploy();
SELECT compared();

-- Sealed rows are widened too, and carried through a reshape, but none of their values is given up.
SELECT strata.set_frontier('orders', since => '2025-01-03'), strata.alter_model('daily', history => '1 day');
UPDATE orders SET amount = 0.5 WHERE id = 3;
SELECT count(*) FROM strata.refresh('daily');
ALTER TABLE orders ALTER amount TYPE numeric(14, 4);
SELECT sum((data).amount * diff), count(*) FROM strata.changes(NULL::daily) WHERE (data).id = 3;
SELECT strata.alter_model('daily', reset => '{history}');
CREATE FUNCTION define(query text, grain interval = '1 day') RETURNS regclass
    RETURN strata.create_model('daily', query, 'day', grain, '2025-01-01', stop => '2025-01-05', or_replace => true);
SELECT define('SELECT at::date AS day, id, amount FROM orders');
SELECT define('SELECT at::date AS day, id, at, store, note, amount::int FROM orders');
SELECT define('SELECT at::date AS day, o.* FROM orders o', '2 days');
SELECT define('SELECT o.*, 1 AS one, at::date AS day FROM orders o');
SELECT day, sum(amount), sum(one) FROM daily GROUP BY 1 ORDER BY 1;

-- A user's view keeps its types, so the model under it cannot be widened.
CREATE VIEW stores AS SELECT store FROM above;
ALTER TABLE orders ALTER store TYPE text;
SELECT model, state FROM strata.status WHERE model::text IN ('wide', 'above') ORDER BY model::text;
DROP VIEW stores, daily_live;
DROP TABLE daily, above, wide;

-- With nothing sealed, the grid changes too.
SELECT strata.set_frontier('orders', since => '-infinity');
SELECT define('SELECT at::date AS day, id FROM orders');
SELECT count(*) FROM strata.refresh('daily');
SELECT define('SELECT at::date AS day, id FROM orders', '1 month');
SELECT count(*), (SELECT grain FROM strata.models WHERE model = 'daily'::regclass) = '1 month' FROM daily;
DROP TABLE daily;

DROP SCHEMA migrations CASCADE;

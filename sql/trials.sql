-- Under 'auto', keys that cost more than the whole query are given up, and soon not tried at all.
CREATE SCHEMA trials;
SET search_path = trials;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on

-- The statistics say that a shop has one sale, so the plan for a key scans the products once for
-- each of its sales. But shop 0 has nearly all of them. The whole query scans the products once.
CREATE TABLE products WITH (autovacuum_enabled = false) AS SELECT n AS id, n % 7 AS price FROM generate_series(1, 2000) n;
CREATE TABLE sales WITH (autovacuum_enabled = false) AS SELECT n AS shop, n % 2000 + 1 AS product FROM generate_series(1, 20000) n;
CREATE INDEX ON sales (shop);
ANALYZE products, sales;
UPDATE sales SET shop = 0 WHERE shop > 10;
VACUUM FULL sales;
SET enable_hashjoin = off;

-- Sells in a shop, and tells how the refresh went by how often it scanned the products.
CREATE FUNCTION sell(m regclass, shop int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    scans bigint;
BEGIN
    INSERT INTO sales VALUES (shop, 6);
    scans := pg_stat_get_xact_numscans('products'::regclass);
    PERFORM strata.refresh(m);
    scans := pg_stat_get_xact_numscans('products'::regclass) - scans;
    RETURN concat_ws(', ', (SELECT scope FROM strata.builds WHERE model = m ORDER BY started_at DESC LIMIT 1),
                     CASE WHEN scans > 10000 THEN 'went through with it' WHEN scans > 5 THEN 'gave up' END,
                     (SELECT 'wrong' FROM strata.verify(m) LIMIT 1),
                     (SELECT max(message) FROM strata.log WHERE model = m));
END $$;

CALL strata.materialize('medians', $$
    SELECT shop, percentile_disc(0.5) WITHIN GROUP (ORDER BY price), count(*)
    FROM sales JOIN products ON id = product GROUP BY 1 $$);

-- One loss is not held against the next change.
SELECT n, shop, sell('medians', shop) FROM unnest('{1, 0, 2, 0, 3}'::int[]) WITH ORDINALITY s(shop, n);

-- Two in a row begin a pause, which explain knows of. Keys get another chance after it.
SELECT n, sell('medians', 0) FROM generate_series(1, 9) n;
INSERT INTO sales VALUES (0, 6);
SELECT count(*) FROM strata.explain('medians') line WHERE line LIKE 'By key%';
SELECT count(*) FROM strata.refresh('medians');
INSERT INTO sales VALUES (4, 6);
SELECT count(*) FROM strata.explain('medians') line WHERE line LIKE 'By key%';
SELECT sell('medians', 4);

-- Each layer learns for itself.
CALL strata.materialize('ranks', $$
    SELECT shop, count(*), rank() OVER (ORDER BY percentile_disc(0.5) WITHIN GROUP (ORDER BY price))
    FROM sales JOIN products ON id = product GROUP BY 1 $$);
SELECT count(*) FROM strata.layers WHERE model = 'ranks'::regclass;
SELECT n, shop, sell('ranks', shop) FROM unnest('{5, 0, 0, 0}'::int[]) WITH ORDINALITY s(shop, n);

-- A large layer is not written anew for each bulk change. It comes back with the first small one.
CREATE TABLE visits AS SELECT n AS id, n % 500 AS person, n AS spent FROM generate_series(1, 12000) n;
CREATE INDEX ON visits (person);
ANALYZE visits;
CALL strata.materialize('so_far', 'SELECT id, sum(spent) OVER (PARTITION BY person ORDER BY id) FROM visits');
CREATE FUNCTION spend(up_to int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE visits SET spent = spent + 1 WHERE id <= up_to;
    PERFORM strata.refresh('so_far');
    RETURN concat_ws(', ', (SELECT scope FROM strata.builds WHERE model = 'so_far'::regclass ORDER BY started_at DESC LIMIT 1),
                     (SELECT 'has a layer' FROM strata.layers WHERE model = 'so_far'::regclass LIMIT 1),
                     (SELECT 'wrong' FROM strata.verify('so_far') LIMIT 1));
END $$;
SELECT up_to, spend(up_to) FROM unnest('{1, 3000, 3000, 3000, 1, 1}'::int[]) up_to;

DROP SCHEMA trials CASCADE;
SELECT count(*) FROM strata.catalog_experience WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = model);

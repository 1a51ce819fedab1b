-- adopt loses nothing that the old relation held, and trusts none of it.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
SET client_min_messages = warning;
CREATE SCHEMA adopt_losses;
SET search_path = adopt_losses;
\pset tuples_only on
\pset format unaligned

CREATE TABLE sales AS
    SELECT at, 1 AS v, 'a'::text AS shop FROM generate_series(timestamptz '2025-01-01', '2025-01-10 23:00', '1 hour') at;
\set daily 'SELECT at::date AS day, sum(v) AS v FROM sales GROUP BY 1'

-- A query that fails gives its own error, also after rows have spilled to a file.
CREATE TABLE rollup AS SELECT date '2024-12-01' + n AS day, 24::bigint AS v FROM generate_series(0, 40) n;
CALL strata.adopt('rollup', 'SELECT at::date AS day, sum(v / (v - 1)) AS v FROM sales GROUP BY 1', 'day', '1 day');
SET work_mem = '64kB';
CALL strata.adopt('rollup', 'SELECT at::date AS day, (v / (n - 5000))::bigint AS v
    FROM sales, LATERAL (SELECT generate_series(v, 5000) AS n) g', 'day', '1 day');
RESET work_mem;

-- Without a time column the days before the source's would go, even if as many others came.
CALL strata.adopt('rollup', :'daily');
CALL strata.adopt('rollup', 'SELECT at::date + n AS day, sum(v) AS v FROM sales, generate_series(0, 50) n GROUP BY 1');
CALL strata.adopt('rollup', 'SELECT at::date AS day, v::bigint FROM sales WHERE at::time = ''00:00''');
CREATE TABLE recent AS SELECT day, v - 1 AS v FROM rollup WHERE day >= '2025-01-01';
CALL strata.adopt('recent', :'daily');
CALL strata.adopt('rollup', :'daily', 'day', '1 day');
SELECT (SELECT count(*) FROM rollup), (SELECT sum(v) FROM recent);

-- A retention below one grain is a slip of the unit.
SELECT strata.alter_model('rollup', retention => '6m');
SELECT strata.create_model('short', :'daily', 'day', '1 day', '2025-01-01', retention => '30');
DROP TABLE rollup, recent;

-- No value is rounded, and no collation changed.
CREATE DOMAIN cents AS numeric(10, 2);
CREATE DOMAIN amount AS numeric;
CREATE TABLE rollup (day date, shop varchar(9) COMPRESSION pglz COLLATE "C", v numeric);
ALTER TABLE rollup ALTER shop SET (n_distinct = 7), REPLICA IDENTITY NOTHING;
INSERT INTO rollup VALUES ('2024-12-31', 'a', 1.23456);
CALL strata.adopt('rollup', 'SELECT at::date AS day, shop COLLATE "C", sum(v)::cents AS v FROM sales GROUP BY 1, 2', 'day', '1 day');
CALL strata.adopt('rollup', 'SELECT at::date AS day, shop::name, sum(v)::amount AS v FROM sales GROUP BY 1, 2', 'day', '1 day');
CALL strata.adopt('rollup', 'SELECT at::date AS day, shop, sum(v)::amount AS v FROM sales GROUP BY 1, 2', 'day', '1 day');
CALL strata.adopt('rollup', 'SELECT at::date AS day, shop COLLATE "C", sum(v)::amount AS v FROM sales GROUP BY 1, 2', 'day', '1 day');
SELECT v FROM rollup WHERE day = '2024-12-31';
SELECT DISTINCT attcompression, attcollation::regcollation FROM pg_partition_tree('rollup') JOIN pg_attribute ON attrelid = relid
WHERE attname = 'shop';
SELECT relreplident, attoptions @> '{n_distinct=7,n_distinct_inherited=7}' FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
WHERE attrelid = 'rollup'::regclass AND attname = 'shop';
DROP TABLE rollup;

-- A stale view. adopt leaves the comparison to the next refresh.
CREATE MATERIALIZED VIEW rollup AS :daily;
UPDATE sales SET v = 2 WHERE at = '2025-01-03';
DELETE FROM sales WHERE at::date = '2025-01-05';
INSERT INTO sales VALUES ('2024-12-30', 5);
CALL strata.adopt('rollup', time_column => 'day', grain => '1 day');
SELECT reason, count(*) FROM strata.plan('rollup') GROUP BY 1;
CALL strata.run('rollup');
SELECT day, v FROM rollup FULL JOIN (:daily) q USING (day, v) WHERE rollup.day IS NULL OR q.day IS NULL;
SELECT min(day), sum(v) FROM rollup;

-- An older row moves the start back, until the owner sets one.
INSERT INTO sales VALUES ('2024-12-20', 7);
CALL strata.run('rollup');
SELECT min(day), sum(v), (SELECT start FROM strata.models WHERE model = 'rollup'::regclass) FROM rollup;
SELECT strata.alter_model('rollup', start => '2024-12-15');
INSERT INTO sales VALUES ('2024-12-10', 7);
CALL strata.run('rollup');
SELECT min(day) FROM rollup;
DROP TABLE rollup;

-- A materialize that is cancelled has its index already. A key that is too wide goes without.
CREATE FUNCTION gate(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    PERFORM CASE WHEN current_query() LIKE '%materialize%' THEN pg_cancel_backend(pg_backend_pid()) AND pg_sleep(60) IS NULL END;
    RETURN $1;
END $$;
CALL strata.materialize('shops', 'SELECT shop, sum(gate(v)) FROM sales GROUP BY 1');
CALL strata.run('shops');
SELECT pg_get_indexdef(indexrelid), (SELECT count(*) FROM shops) FROM pg_index WHERE indrelid = 'shops'::regclass;
UPDATE sales SET shop = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 400) n) WHERE shop IS NULL;
\set VERBOSITY sqlstate
CALL strata.materialize('wide', 'SELECT shop, sum(v) FROM sales GROUP BY 1');
SELECT count(*) FROM wide;

DROP SCHEMA adopt_losses CASCADE;

-- A backend keeps how a query splits and merges, until something that it rests on changes.
CREATE SCHEMA kept_analysis;
SET search_path = kept_analysis;
SET client_min_messages = warning;
\i sql/support/scopes.sql
\pset format unaligned
\pset tuples_only on
CREATE ROLE regress_analysts;
CREATE ROLE regress_analyst IN ROLE regress_analysts;
GRANT ALL ON SCHEMA kept_analysis TO regress_analyst;

CREATE TABLE shops (id int PRIMARY KEY, town text) WITH (autovacuum_enabled = false);
INSERT INTO shops SELECT n, 't' || n % 3 FROM generate_series(1, 9) n;
CREATE TABLE sales WITH (autovacuum_enabled = false) AS SELECT 1 + n % 9 AS shop, n AS units FROM generate_series(1, 90) n;
CREATE VIEW takings AS SELECT id, town, count(*), sum(units) FROM shops JOIN sales ON shop = id GROUP BY id;
GRANT SELECT ON takings TO regress_analyst;
GRANT TRIGGER ON shops, sales TO regress_analyst;
GRANT SELECT ON shops, sales TO regress_analysts;
SET ROLE regress_analyst;
CALL strata.materialize('totals', 'TABLE takings');
RESET ROLE;
SELECT strata.set_upkeep('totals', 'finest');

-- The first sale takes up whatever is owed.
CREATE FUNCTION sell() RETURNS text LANGUAGE sql AS $$
    INSERT INTO sales VALUES (1, 1);
    SELECT outcome('totals', 'TABLE takings');
    INSERT INTO sales VALUES (1, 1);
    SELECT outcome('totals', 'TABLE takings') $$;
CREATE VIEW analyses AS SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'pg_strata annex';

-- One that is replaced lasts until its transaction ends, so a second would show here.
SELECT sell();
BEGIN;
SELECT sell();
SELECT count FROM analyses \gset
SELECT sell(), :count > 0 AND (TABLE analyses) = :count;
COMMIT;

-- The owner may no longer see the changed rows: for want of a role, of a privilege, or of a column.
REVOKE regress_analysts FROM regress_analyst;
SELECT sell();
GRANT regress_analysts TO regress_analyst;
SELECT sell();
REVOKE SELECT ON sales FROM regress_analysts;
SELECT sell();
GRANT SELECT (shop, units) ON sales TO regress_analysts;
SELECT sell();
REVOKE SELECT (units) ON sales FROM regress_analysts;
SELECT sell();
GRANT SELECT ON sales TO regress_analysts;
SELECT sell();

-- With a child, the primary key no longer decides the town.
CREATE TABLE stalls () INHERITS (shops);
SELECT sell();
DROP TABLE stalls;
ANALYZE shops;
SELECT sell();

-- DDL that is rolled back takes its analysis along.
BEGIN;
REVOKE SELECT ON sales FROM regress_analysts;
SELECT sell();
ROLLBACK;
SELECT sell();

-- The view comes to compute what cannot be merged.
CREATE OR REPLACE VIEW takings AS
    SELECT id, town, count(*), percentile_disc(0.5) WITHIN GROUP (ORDER BY units::bigint) AS sum
    FROM shops JOIN sales ON shop = id GROUP BY id;
SELECT sell();

DROP SCHEMA kept_analysis CASCADE;
DROP ROLE regress_analyst, regress_analysts;

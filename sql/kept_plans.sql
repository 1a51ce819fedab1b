-- A backend keeps a build's plans for the next, until something that they rest on changes.
CREATE SCHEMA kept_plans;
SET search_path = kept_plans;
SET client_min_messages = warning;
CREATE ROLE regress_planner;
GRANT ALL ON SCHEMA kept_plans TO regress_planner;

CREATE TABLE shops WITH (autovacuum_enabled = false) AS SELECT n AS id, n % 5 AS region, n % 2 AS kind FROM generate_series(1, 5000) n;
CREATE TABLE sales WITH (autovacuum_enabled = false) AS SELECT n AS shop, n AS amount FROM generate_series(1, 5000) n;
CREATE TABLE rates AS SELECT 2 AS rate;
CREATE VIEW places AS SELECT id, region FROM shops;
CREATE FUNCTION rate() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT rate FROM rates); END';
ANALYZE shops, sales;
GRANT ALL ON shops, sales, rates, places TO regress_planner;
SET ROLE regress_planner;
CALL strata.materialize('totals', 'SELECT region, count(*), sum(amount) FROM sales JOIN places ON id = shop GROUP BY 1');
CALL strata.materialize('converted', 'SELECT shop, count(*), sum(amount * rate()) FROM sales GROUP BY 1');
RESET ROLE;
SELECT strata.set_upkeep('totals', 'finest'), strata.set_upkeep('converted', 'finest');

-- Takes up whatever is owed, and then two sales. Says how the second went.
CREATE FUNCTION sell(m regclass DEFAULT 'totals') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    scans bigint;
BEGIN
    FOR n IN 0 .. 2 LOOP
        INSERT INTO sales SELECT 1, 1 WHERE n > 0;
        scans := pg_stat_get_xact_numscans('shops'::regclass);
        PERFORM strata.refresh(m);
    END LOOP;
    scans := pg_stat_get_xact_numscans('shops'::regclass) - scans;
    RETURN concat_ws(', ', (SELECT scope FROM strata.builds WHERE model = m ORDER BY started_at DESC LIMIT 1),
                     CASE WHEN scans > 0 THEN 'scans shops' END,
                     (SELECT 'wrong' FROM strata.verify(m) LIMIT 1),
                     (SELECT max(message) FROM strata.log WHERE model = m));
END $$;
\pset format unaligned
\pset tuples_only on

-- Like changes are not planned again.
SELECT sell();
CREATE FUNCTION kept() RETURNS bigint LANGUAGE sql AS
    $$ SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'pg_strata kept tree' $$;
SELECT sell();
SELECT kept() AS kept \gset
SELECT sell(), :kept > 0 AND kept() = :kept;

-- An index comes and goes.
CREATE UNIQUE INDEX shops_id ON shops (id);
SELECT sell();
DROP INDEX shops_id;
SELECT sell();

-- A view reads otherwise, and two columns exchange their names.
CREATE OR REPLACE VIEW places AS SELECT id, kind AS region FROM shops;
SELECT sell();
ALTER TABLE totals RENAME count TO n;
ALTER TABLE totals RENAME sum TO count;
ALTER TABLE totals RENAME n TO sum;
SELECT sell();

-- Another model takes the name.
ALTER TABLE totals RENAME TO old_totals;
SET ROLE regress_planner;
CALL strata.materialize('totals', 'SELECT region, count(*) AS sum, sum(-amount) AS count FROM sales JOIN places ON id = shop GROUP BY 1');
RESET ROLE;
SELECT strata.set_upkeep('totals', 'finest');
SELECT sell('totals'), sell('old_totals');

-- A privilege goes, and a policy comes.
REVOKE SELECT ON places FROM regress_planner;
\set VERBOSITY terse
SELECT sell('totals');
GRANT SELECT ON places TO regress_planner;
ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
CREATE POLICY large ON sales USING (amount > 1);
SELECT sell('totals');
DROP POLICY large ON sales;
ALTER TABLE sales DISABLE ROW LEVEL SECURITY;
SELECT sell('totals');

-- A column gets another type, a table is rewritten, and the schema takes another name.
ALTER TABLE sales ALTER shop TYPE bigint;
SELECT sell('totals');
VACUUM FULL sales;
ALTER SCHEMA kept_plans RENAME TO kept_elsewhere;
CREATE SCHEMA kept_plans;
CREATE TABLE kept_plans.totals (LIKE kept_elsewhere.totals);
SET search_path = kept_elsewhere;
SELECT sell('totals'), (SELECT count(*) FROM kept_plans.totals);
DROP SCHEMA kept_plans CASCADE;
ALTER SCHEMA kept_elsewhere RENAME TO kept_plans;
SET search_path = kept_plans;
SELECT sell('totals');

-- The model gets a constraint, and then another owner.
ALTER TABLE totals ADD CONSTRAINT small CHECK (sum < 0) NOT VALID;
SELECT sell('totals');
ALTER TABLE totals DROP CONSTRAINT small;
SELECT sell('totals');
ALTER TABLE totals OWNER TO CURRENT_USER;
SELECT sell('totals');

-- DDL that is rolled back takes its plans along.
BEGIN;
CREATE UNIQUE INDEX shops_id ON shops (id);
SELECT sell('totals');
ROLLBACK;
SELECT sell('totals');

-- A table gains a child, which has a partner for the sales.
CREATE TABLE new_shops () INHERITS (shops);
INSERT INTO new_shops VALUES (1, 7, 7);
SELECT sell('totals');

-- The planner evaluates rate(), so no plan with it may be kept.
SELECT sell('converted');
UPDATE rates SET rate = 3;
SELECT sell('converted');
CREATE OR REPLACE FUNCTION rate() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 4';
SELECT sell('converted');

DROP SCHEMA kept_plans CASCADE;
DROP ROLE regress_planner;

-- A new model of a source with row security takes no default privileges.
CREATE SCHEMA tenants;
SET search_path = tenants;
SET timezone = 'UTC';
\set SHOW_CONTEXT never
CREATE ROLE regress_tenant;
GRANT USAGE ON SCHEMA tenants TO regress_tenant;
ALTER DEFAULT PRIVILEGES IN SCHEMA tenants GRANT SELECT ON TABLES TO regress_tenant;
ALTER DEFAULT PRIVILEGES IN SCHEMA tenants GRANT SELECT ON TABLES TO PUBLIC;
CREATE TABLE sales (id int, day date, tenant name, amount int);
INSERT INTO sales VALUES (1, '2024-01-01', 'regress_tenant', 1), (2, '2024-01-01', 'other', 100);
ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON sales USING (tenant = current_user);
CREATE VIEW own_sales WITH (security_invoker) AS TABLE sales;
CREATE TABLE prices AS SELECT 1 AS price;

CALL strata.materialize('totals', 'SELECT tenant, sum(amount) FROM sales GROUP BY 1');

-- So too through a view or another model, and for each kind.
SET client_min_messages = warning;
CALL strata.materialize('grand', 'SELECT sum(sum) FROM totals');
SELECT strata.create_model('daily', 'SELECT day, sum(amount) FROM own_sales GROUP BY 1',
    'day', '1 day', '2024-01-01', stop => '2024-01-02', history => '1 day');
SELECT strata.create_cursor_model('copied', 'TABLE sales', 'id');
CALL strata.materialize('listed', 'TABLE prices');
CALL strata.run('daily');
SELECT strata.reshape('copied', 'SELECT id, tenant, day, amount FROM sales');
SELECT relname FROM pg_class
WHERE relnamespace = 'tenants'::regnamespace AND relkind IN ('r', 'p', 'v')
  AND has_any_column_privilege('regress_tenant', oid, 'SELECT') ORDER BY 1;

-- The hint opens it, and the same deploy script again leaves it open.
ALTER TABLE tenants.totals ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON tenants.totals USING (tenant = current_user);
GRANT SELECT ON tenants.totals TO regress_tenant;
CALL strata.materialize('totals', 'SELECT tenant, sum(amount) FROM sales GROUP BY 1',
    or_replace => true);
SET ROLE regress_tenant;
TABLE totals;
TABLE grand;
RESET ROLE;

DROP SCHEMA tenants CASCADE;
DROP ROLE regress_tenant;

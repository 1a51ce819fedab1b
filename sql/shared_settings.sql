-- A setting that a query reads has the value that the server or the database gives it.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE ROLE regress_shared_owner;
CREATE SCHEMA shared_settings AUTHORIZATION regress_shared_owner;
SET search_path = shared_settings;
SET ROLE regress_shared_owner;
CREATE TABLE src AS SELECT n % 3 AS tenant, n AS v FROM generate_series(1, 12) n;
CREATE FUNCTION tenant() RETURNS int STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN current_setting('app.tenant')::int; -- and not current_setting('app.user')
END $$;
\set query 'SELECT tenant, sum(v) FROM src GROUP BY 1'

-- If they give none, the definition is refused.
SET app.tenant = 1;
CALL strata.materialize('m', $$SELECT * FROM src WHERE tenant = current_setting('app.tenant')::int$$);
CALL strata.materialize('m', 'SELECT * FROM src WHERE tenant = tenant()');
CALL strata.materialize('m', $$SELECT current_setting('role')$$);
CREATE POLICY own_rows ON src USING (tenant = current_setting('app.tenant', true)::int);
ALTER TABLE src ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CALL strata.materialize('m', :'query');
ALTER TABLE src NO FORCE ROW LEVEL SECURITY;
CALL strata.materialize('m', :'query');

-- A model that comes to read one keeps its rows, and is failing.
ALTER TABLE src FORCE ROW LEVEL SECURITY;
SELECT state, last_error FROM strata.status;
SELECT count(*) FROM strata.refresh('m');
TABLE m ORDER BY 1;
ALTER TABLE src NO FORCE ROW LEVEL SECURITY;
SELECT count(*) FROM strata.refresh('m');
SELECT state FROM strata.status;

-- The session's value counts for nothing, even under a name that is computed.
RESET ROLE;
ALTER DATABASE :"DBNAME" SET app.tenant = 2;
SET app.secret = 'mine';
SET work_mem = '77MB';
CALL strata.materialize('chosen', $$SELECT tenant(), current_setting('work_mem') = '77MB' AS has_work_mem,
    current_setting(name, true) AS secret FROM (VALUES ('app.secret')) names(name)$$);
TABLE chosen;

-- A new value reaches the days that are built.
SELECT FROM strata.create_model('daily', $$SELECT date '2025-01-01' AS day, sum(v) FROM src WHERE tenant = tenant()$$,
    'day', '1 day', '2025-01-01', stop => '2025-01-02');
SELECT count(*) FROM strata.refresh('daily');
ALTER DATABASE :"DBNAME" SET app.tenant = 0;
SELECT count(*) FROM strata.refresh('daily');
SELECT (SELECT sum FROM daily), sum(v) AS wanted FROM src WHERE tenant = 0;

ALTER DATABASE :"DBNAME" RESET app.tenant;
DROP TABLE m, chosen, daily;
DROP SCHEMA shared_settings CASCADE;
DROP ROLE regress_shared_owner;

-- What was said of an earlier query, or built on it, meets a new one.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA redefinition;
SET search_path = redefinition;
\pset tuples_only on
\pset format unaligned

CREATE TABLE sales AS SELECT date '2025-01-01' AS ordered, date '2025-01-02' AS shipped, 1 AS n;
SELECT strata.create_model('daily', 'SELECT ordered AS day, sum(n) FROM sales GROUP BY 1', 'day', '1 day',
    '2025-01-01', stop => '2025-01-03', track => true);
SELECT strata.set_input('daily', 'sales', time_column => 'ordered');
CALL strata.materialize('mirror', 'TABLE daily_strata_query');

-- The declared time column is no longer the query's. The hint mends that.
SELECT strata.alter_model('daily', 'SELECT shipped AS day, sum(n) FROM sales GROUP BY 1');
SELECT strata.set_input('daily', 'sales', time_column => 'shipped', before => '00:00:00', after => '00:00:00');
CALL strata.run('daily');

-- A model of the view that holds the query has followed.
CALL strata.run('mirror');
TABLE mirror;
DROP TABLE mirror;

INSERT INTO sales TABLE sales;
CALL strata.run('daily');
TABLE daily;

-- The text that a model remembers still serves after one of its columns was renamed.
ALTER TABLE daily RENAME sum TO total;
CREATE TABLE copy AS TABLE sales;
DROP TABLE sales CASCADE;
ALTER TABLE copy RENAME TO sales;
SELECT strata.alter_model(model, query) FROM strata.models WHERE model = 'daily'::regclass;
CALL strata.run('daily');
SELECT total FROM daily;

-- It is read under the model's own search path, whoever passes it.
CREATE SCHEMA elsewhere CREATE TABLE sales (LIKE redefinition.sales);
SET search_path = elsewhere;
CREATE TABLE redefinition.copy AS TABLE redefinition.sales;
DROP TABLE redefinition.sales CASCADE;
ALTER TABLE redefinition.copy RENAME TO sales;
SELECT strata.alter_model(model, query) FROM strata.models WHERE model = 'redefinition.daily'::regclass;
SELECT strata.reshape(model, query) FROM strata.models WHERE model = 'redefinition.daily'::regclass;
SELECT input FROM strata.inputs WHERE model = 'redefinition.daily'::regclass;

-- While the model has its query, alter_model takes the caller's path at its word, and warns.
SELECT strata.alter_model(model, query) FROM strata.models WHERE model = 'redefinition.daily'::regclass;
SELECT input FROM strata.inputs WHERE model = 'redefinition.daily'::regclass;
SET search_path = redefinition;

DROP TABLE daily;
DROP SCHEMA redefinition, elsewhere CASCADE;

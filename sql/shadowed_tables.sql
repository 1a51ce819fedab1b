-- A relation that comes to hide the one that a function reads is a change.
SET client_min_messages = warning;
CREATE SCHEMA tenant;
CREATE SCHEMA common;
CREATE SCHEMA aside;
SET search_path = tenant, common;
CREATE TABLE common.rates AS SELECT 1 AS r;
CREATE FUNCTION common.rate() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT r FROM rates); END';
CALL strata.materialize('common.rated', 'SELECT rate()');
CREATE VIEW common.shown AS
    SELECT state, input FROM strata.status JOIN strata.inputs USING (model) WHERE model = 'rated'::regclass;
CREATE PROCEDURE common.start_over(drop_it text) LANGUAGE plpgsql
    AS $$BEGIN EXECUTE drop_it; PERFORM strata.refresh('rated'); END$$;

-- These are not on its path, or come last.
CREATE TABLE aside.rates AS SELECT 2 AS r;
CREATE TEMP TABLE rates (r int);
DROP TABLE pg_temp.rates;
SELECT state FROM shown;

CREATE TABLE tenant.rates (r int);
SELECT state, input = 'tenant.rates'::regclass AS reads_it FROM shown;
CALL strata.run('rated');
INSERT INTO tenant.rates VALUES (3);
CALL strata.run('rated');
TABLE rated;
CALL start_over('DROP TABLE tenant.rates');

SELECT 4 AS r INTO rates;
SELECT state, input = 'tenant.rates'::regclass AS reads_it FROM shown;
CALL start_over('DROP TABLE tenant.rates');

CREATE VIEW rates AS TABLE aside.rates;
TABLE shown;
CALL start_over('DROP VIEW tenant.rates');

CREATE TABLE draft AS SELECT 5 AS r;
SELECT state FROM shown;
ALTER TABLE draft RENAME TO rates;
SELECT state, input = 'tenant.rates'::regclass AS reads_it FROM shown;
CALL start_over('DROP TABLE tenant.rates');

ALTER TABLE aside.rates SET SCHEMA tenant;
SELECT state, input = 'tenant.rates'::regclass AS reads_it FROM shown;
CALL start_over('DROP TABLE tenant.rates');

-- A function's own path counts.
ALTER FUNCTION rate() SET search_path = aside, common;
CALL strata.run('rated');
CREATE TABLE aside.rates AS SELECT 6 AS r;
TABLE shown;
CALL strata.run('rated');
TABLE rated;

DROP SCHEMA tenant, common, aside CASCADE;

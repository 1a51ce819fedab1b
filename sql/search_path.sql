-- The statements that a refresh runs for itself use nothing from the model's search path.
SET client_min_messages = warning;
CREATE FUNCTION lag(integer) RETURNS integer LANGUAGE plpgsql AS 'BEGIN RAISE ''overload''; END';
CREATE FUNCTION trap(oid, regclass) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RAISE ''overload''; END';
CREATE OPERATOR = (leftarg = oid, rightarg = regclass, function = trap);

CREATE TABLE readings (n serial, sensor text);
INSERT INTO readings (sensor) VALUES ('a'), ('a'), ('b');
SELECT strata.create_cursor_model('newest', 'TABLE readings', 'n', unique_key => '{sensor}');
SELECT rows FROM strata.refresh('newest');
SELECT * FROM newest ORDER BY n;

DROP TABLE newest, readings;
DROP FUNCTION lag(integer), trap CASCADE;

-- current_schema() is what it was at the definition, and yet nothing hides what is built in.
CREATE SCHEMA first_on_path;
CREATE FUNCTION first_on_path.upper(text) RETURNS text LANGUAGE sql RETURN 'hidden';
CREATE FUNCTION in_body() RETURNS text STABLE LANGUAGE plpgsql AS 'BEGIN RETURN upper(current_schema()::text); END';
SET search_path = first_on_path;
CALL strata.materialize('public.here', 'SELECT current_schema(), public.in_body()');
RESET search_path;
SELECT count(*) FROM strata.refresh('here');
TABLE here;

-- With no schema left, it is not the temporary one.
DROP SCHEMA first_on_path CASCADE;
SELECT count(*) FROM strata.refresh('here');
TABLE here;
DROP TABLE here;
DROP FUNCTION in_body;

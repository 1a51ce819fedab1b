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

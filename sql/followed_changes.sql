-- DDL makes a model owed if it may change the result, and only then.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
SET timezone = 'UTC';
SET datestyle = 'ISO';
CREATE ROLE regress_followed_owner;
CREATE ROLE regress_followed_group ROLE regress_followed_owner;
CREATE SCHEMA followed;
GRANT ALL ON SCHEMA followed TO regress_followed_owner;
SET search_path = followed;
\set ECHO none
\i sql/support/caught_up.sql
\set ECHO all
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE src AS SELECT date '2025-01-01' + n % 2 AS day, n % 3 AS k, n AS v, 'sad'::mood
    FROM generate_series(1, 12) n;
GRANT SELECT, TRIGGER ON src TO regress_followed_owner;

-- A function's new body reaches a tracked time-range model, unless the owner keeps the old days.
CREATE FUNCTION tax(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';
CREATE FUNCTION gross(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 + tax($1); END';
CREATE VIEW sales AS SELECT day, gross(v) FROM src;
SELECT FROM strata.create_model('daily', 'SELECT day, sum(gross) FROM sales WHERE day >= $1 AND day < $2 GROUP BY 1',
    'day', '1 day', '2025-01-01', stop => '2025-01-03');
SELECT FROM strata.create_live_view('daily', 'daily_now');
SELECT * FROM caught_up();
RESET client_min_messages;
CREATE OR REPLACE FUNCTION tax(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2 * $1';
SET client_min_messages = warning;
SELECT (SELECT sum(sum) FROM daily_now) AS live, 3 * sum(v) AS wanted FROM src;
SELECT * FROM caught_up();
CREATE OR REPLACE FUNCTION tax(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 3 * $1';
SELECT FROM strata.alter_model('daily', forward_only => true);
SELECT * FROM caught_up();
SELECT FROM strata.restate('daily');
DROP VIEW daily_now;

-- A script that is run again changes nothing, even if it drops what it then makes anew.
ALTER TABLE src ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON src TO regress_followed_group USING (k = 1);
CREATE POLICY one ON src TO regress_followed_owner USING (v = 2);
SET ROLE regress_followed_owner;
CALL strata.materialize('m', 'SELECT k, count(*), sum(v) FROM src GROUP BY 1');
RESET ROLE;
SELECT * FROM caught_up();
CREATE OR REPLACE VIEW sales AS SELECT day,   gross(v) FROM src;
DROP FUNCTION tax;
CREATE FUNCTION tax(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 3 * $1';
DROP POLICY few ON src;
CREATE POLICY few ON src TO regress_followed_group USING (k = 1);
ALTER TABLE src ENABLE ROW LEVEL SECURITY;
CREATE SCHEMA followed_elsewhere;
CREATE FUNCTION followed_elsewhere.tax(int) RETURNS int RETURN 0;
SELECT * FROM caught_up();

-- Nor does a rename, after which the model's text still runs.
ALTER TABLE src RENAME v TO amount;
SELECT query AS text FROM strata.models WHERE model = 'm'::regclass \gset
:text;
ALTER VIEW sales RENAME TO sold;
ALTER FUNCTION gross RENAME TO with_tax;
SELECT query LIKE '%FROM followed.sold%day >= $1%' AS is_renamed FROM strata.models WHERE model = 'daily'::regclass;
SELECT FROM strata.models, strata.alter_model(model, query);
CREATE OR REPLACE VIEW sold AS SELECT day, with_tax(amount) AS gross FROM src;
SELECT * FROM caught_up();

-- A session with the settings of a dump's header is no restore.
SET check_function_bodies = off;
SET row_security = off;
SET search_path = '';
ALTER POLICY one ON followed.src USING (amount = 3);
RESET check_function_bodies;
RESET row_security;
SET search_path = followed;
SELECT * FROM caught_up();

-- DROP OWNED drops a policy that names only that role.
DROP OWNED BY regress_followed_group;
SELECT * FROM caught_up();
TABLE m;
DROP TABLE m, daily;

-- The attributes of a typed table, and a cast that to_jsonb() looks up.
CREATE TYPE shape AS (a int);
CREATE TABLE typed OF shape;
INSERT INTO typed VALUES (1);
CALL strata.materialize('docs', 'SELECT to_jsonb(typed) FROM typed');
CALL strata.materialize('moods', 'SELECT DISTINCT to_jsonb(mood) FROM src');
ALTER TYPE shape ADD ATTRIBUTE b int CASCADE;
SELECT * FROM caught_up();
CREATE FUNCTION smiley(mood) RETURNS json IMMUTABLE RETURN '":-("'::json;
CREATE CAST (mood AS json) WITH FUNCTION smiley;
SELECT * FROM caught_up();
SELECT * FROM docs, moods;
DROP FUNCTION smiley CASCADE;
SELECT * FROM caught_up();
DROP TABLE docs, moods;

-- A function goes on finding its helper when their schema is renamed.
CREATE SCHEMA followed_app;
CREATE FUNCTION followed.f() RETURNS text IMMUTABLE RETURN 'the other';
CREATE FUNCTION followed_app.f() RETURNS text IMMUTABLE RETURN 'the same';
SET search_path = followed_app, followed;
CREATE FUNCTION g(int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN f(); END';
CALL strata.materialize('followed.called', 'SELECT amount, g(amount) FROM src');
SET search_path = followed;
ALTER SCHEMA followed_app RENAME TO followed_renamed;
SELECT * FROM caught_up();
INSERT INTO src (amount) VALUES (100);
SELECT * FROM caught_up();
SELECT DISTINCT g FROM called;

DROP TABLE called;
DROP SCHEMA followed, followed_renamed, followed_elsewhere CASCADE;
DROP ROLE regress_followed_owner, regress_followed_group;

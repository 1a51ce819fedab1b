-- A model follows all that its functions' bodies use, however they spell it.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE ROLE regress_body_owner;
CREATE ROLE regress_body_reader;
CREATE SCHEMA bodies AUTHORIZATION regress_body_owner;
SET search_path = bodies;
CREATE TABLE src AS SELECT 1 AS tenant, 10 AS n;

CREATE FUNCTION plus(int, int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + $2';
CREATE OPERATOR ### (leftarg = int, rightarg = int, function = plus);
CREATE AGGREGATE total(int) (sfunc = plus, stype = int, initcond = 0);
CREATE TYPE boxed AS (v int);
CREATE FUNCTION to_box(int) RETURNS boxed IMMUTABLE LANGUAGE sql AS 'SELECT ROW($1)::boxed';
CREATE CAST (int AS boxed) WITH FUNCTION to_box(int) AS IMPLICIT;
CREATE FUNCTION unbox(boxed) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1.v';
CREATE FUNCTION doubled(src) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1.n * 2';
CREATE TYPE stage AS ENUM ('a');
CREATE VIEW factor AS SELECT 2 AS f;
CREATE TABLE bodies (name text, body text);
INSERT INTO bodies VALUES
    ('operator', 'RETURN x.n ### x.n'),
    ('aggregate', 'RETURN (SELECT total(y) FROM unnest(ARRAY[x.n, x.n]) y)'),
    ('cast', 'RETURN (x.n::boxed).v'),
    ('implicit_cast', 'RETURN unbox(x.n)'),
    ('column', 'RETURN (SELECT s.doubled FROM src s)'),
    ('enum', 'RETURN enum_range(NULL::stage)'),
    ('view', 'RETURN (SELECT f FROM factor)'),
    ('comment', $$RETURN plus /* it's /* nested */ */ (x.n, 1)$$),
    ('quotes', $$PERFORM E'\'', $q$'--$q$; RETURN plus(x.n, 1)$$),
    ('dynamic', $$EXECUTE 'SELECT plus /**/ (1, length(''' || x.n || '''))' INTO x.n; RETURN x.n$$),
    ('unrelated', 'RETURN x.n /* plus(1, 1) */');
DO $$
DECLARE
    b bodies;
BEGIN
    FOR b IN TABLE bodies LOOP
        EXECUTE format('CREATE FUNCTION by_%s(x src) RETURNS text IMMUTABLE LANGUAGE plpgsql AS %L',
                       b.name, 'BEGIN ' || b.body || '; END');
        CALL strata.materialize('m_' || b.name, format('SELECT by_%s(src) AS v FROM src', b.name));
    END LOOP;
END $$;
CREATE FUNCTION compared(name text, OUT model text, OUT query text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT (TABLE m_%s), by_%1$s(src) FROM src', name) INTO model, query;
END $$;
CREATE VIEW results AS
    SELECT name, state, c.* FROM bodies JOIN strata.status s ON s.model = ('m_' || name)::regclass, compared(name) c;
CALL strata.run();

-- None of this changes what they use. Each refresh runs those that it cannot see into.
CREATE EXTENSION citext;
CREATE OR REPLACE FUNCTION plus(int, int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + $2';
CREATE FUNCTION n() RETURNS int LANGUAGE sql AS $$SELECT current_setting('body.unset')::int$$;
CREATE TYPE unused AS ENUM ('a');
SELECT name, method FROM bodies, strata.refresh(('m_' || name)::regclass);

-- The DDL itself makes each stale.
CREATE OR REPLACE FUNCTION plus(int, int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + $2 * 100';
CREATE OR REPLACE FUNCTION to_box(int) RETURNS boxed IMMUTABLE LANGUAGE sql AS 'SELECT ROW($1 * 100)::boxed';
CREATE OR REPLACE FUNCTION doubled(src) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1.n * 200';
ALTER TYPE stage RENAME VALUE 'a' TO 'b';
CREATE OR REPLACE VIEW factor AS SELECT 3 AS f;
SELECT name, state FROM results ORDER BY 1;
CALL strata.run();
TABLE results ORDER BY 1;

-- A new label, and an operator that is made again with another function.
ALTER TYPE stage ADD VALUE 'c';
DROP OPERATOR ### (int, int);
CREATE OPERATOR ### (leftarg = int, rightarg = int, function = int4mul);
CALL strata.run();
SELECT * FROM results WHERE name IN ('enum', 'operator') ORDER BY 1;
SELECT 'DROP TABLE ' || string_agg('m_' || name, ', ') AS drop FROM bodies \gset
:drop;

-- A setting's name may be handed down.
CREATE FUNCTION setting(key text) RETURNS int IMMUTABLE LANGUAGE sql
    AS $$SELECT nullif(current_setting(key, true), '')::int$$;
CREATE FUNCTION own_setting(fallback int, key text) RETURNS int STABLE LANGUAGE plpgsql
    AS $$BEGIN RETURN coalesce(setting(key => 'body.' || key), fallback); END$$;
CREATE FUNCTION computed_setting(key text) RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS $$BEGIN key := 'body.' || key; RETURN setting(key); END$$;
SET body.rate = 7;
CALL strata.materialize('m', $$SELECT n * setting('body.rate') FROM src$$);
CALL strata.materialize('m', $$SELECT n * own_setting(0, 'rate') FROM src$$);
ALTER DATABASE :"DBNAME" SET body.rate = 2;
CALL strata.materialize('handed', $$SELECT n * own_setting(0, 'rate') AS v FROM src$$);
CALL strata.materialize('computed', $$SELECT n * computed_setting('rate') AS v FROM src$$);
SELECT * FROM handed, computed;
ALTER DATABASE :"DBNAME" SET body.rate = 3;
CALL strata.run();
SELECT * FROM handed, computed;
DROP TABLE handed, computed;
ALTER DATABASE :"DBNAME" RESET body.rate;

-- So it may in a policy, also of a table that only a function reads.
SET ROLE regress_body_owner;
SET body.tenant = 1;
CREATE TABLE secured AS SELECT * FROM (VALUES (1, 10), (2, 20)) v(tenant, n);
ALTER TABLE secured ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY own ON secured USING (tenant = setting('body.tenant'));
CREATE FUNCTION parsed_rows() RETURNS SETOF secured STABLE BEGIN ATOMIC SELECT * FROM secured; END;
CREATE VIEW secured_view AS TABLE secured;
CREATE FUNCTION total_of_view() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT sum(n) FROM secured_view';
CALL strata.materialize('m', 'TABLE secured');
CALL strata.materialize('m', 'SELECT * FROM parsed_rows()');
CREATE FUNCTION first_total() RETURNS bigint STABLE LANGUAGE sql SET search_path = bodies
    AS $$SELECT set_config('body.tenant', '1', true); SELECT sum(n) FROM secured$$;
CALL strata.materialize('m', 'SELECT *, first_total() FROM secured');
ALTER POLICY own ON secured USING (tenant = computed_setting('tenant'));
CALL strata.materialize('m', 'TABLE secured');
ALTER TABLE secured NO FORCE ROW LEVEL SECURITY;

-- Default privileges do not open what a function reads under row security.
CREATE TABLE one AS SELECT 1;
ALTER DEFAULT PRIVILEGES IN SCHEMA bodies GRANT SELECT ON TABLES TO regress_body_reader;
CALL strata.materialize('parsed', 'SELECT p.* FROM parsed_rows() p, one');
CALL strata.materialize('viewed', 'SELECT total_of_view() FROM one');
CALL strata.materialize('downstream', 'TABLE parsed');
CALL strata.materialize('plain', 'SELECT plus(1, 1) FROM one');
SELECT name, has_table_privilege('regress_body_reader', name, 'SELECT')
FROM unnest('{parsed,viewed,downstream,plain}'::text[]) name;
DROP TABLE downstream, parsed, viewed, plain;
RESET ROLE;

-- The session's settings for the parser, and for an extension, count for nothing.
CREATE EXTENSION pg_trgm;
CREATE TABLE words AS SELECT unnest('{hello,hello world,help}'::text[]) AS word;
CREATE FUNCTION parsed_late(word text) RETURNS text IMMUTABLE LANGUAGE plpgsql
    AS $$BEGIN RETURN concat(length('\t'), word = NULL); END$$;
CALL strata.materialize('alike', $$SELECT word, parsed_late(word) FROM words WHERE word % 'hello'$$);
\c
SET search_path = bodies;
SET pg_trgm.similarity_threshold = 0.9;
SET standard_conforming_strings = off;
SET transform_null_equals = on;
INSERT INTO words VALUES ('hellos');
SELECT count(*) FROM strata.refresh('alike');
TABLE alike ORDER BY 1;

-- Now the library is loaded.
INSERT INTO words VALUES ('other');
SELECT count(*) FROM strata.refresh('alike');
SELECT count(*), current_setting('pg_trgm.similarity_threshold') FROM alike;
ALTER DATABASE :"DBNAME" SET pg_trgm.similarity_threshold = 0.6;
SELECT count(*) FROM strata.refresh('alike');
SELECT word, similarity(word, 'hello') >= 0.6 AS wanted, word IN (SELECT word FROM alike) AS stored
FROM words ORDER BY 1;

SET client_min_messages = warning;
ALTER DATABASE :"DBNAME" RESET pg_trgm.similarity_threshold;
DROP TABLE alike;
DROP SCHEMA bodies CASCADE;
DROP ROLE regress_body_owner, regress_body_reader;

-- DDL that changes what a query gives, and writes no row.
\set SHOW_CONTEXT never
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA outside;
SET search_path = outside;

CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN feeling AS mood;
CREATE TYPE pair AS (a int, b mood);
CREATE TABLE t (day date, n int, spare int, m feeling, p pair[]) PARTITION BY RANGE (day);
CREATE TABLE t1 PARTITION OF t DEFAULT;
INSERT INTO t VALUES ('2020-01-01', 1, 5, 'sad', '{"(1,glad)"}'), ('2020-01-02', 2, 6, 'glad', '{"(2,sad)"}');

-- Makes a tracked model of two days, and builds it.
CREATE PROCEDURE daily(name text, query text, track bool = true) LANGUAGE sql AS $$
    SELECT strata.create_model(name, query, 'day', '1 day', '2020-01-01', stop => '2020-01-03', track => track);
    SELECT strata.refresh(name::regclass) $$;
CREATE PROCEDURE whole(name text, query text) LANGUAGE sql AS $$
    SELECT strata.alter_model(strata.create_full_model(name, query), track => true);
    SELECT strata.refresh(name::regclass) $$;

-- Lists the models that are not current, refreshes them, and adds those that differ from their query.
CREATE FUNCTION caught_up(OUT behind text, OUT wrong text) LANGUAGE plpgsql AS $$
DECLARE
    m record;
    differs bool;
BEGIN
    SELECT string_agg(model::text, ', ' ORDER BY model::text) INTO behind FROM strata.status
        WHERE state <> 'current' AND model::text NOT LIKE '%.%';
    FOR m IN SELECT model FROM strata.models WHERE model::text NOT LIKE '%.%' ORDER BY model::text LOOP
        PERFORM strata.refresh(m.model);
        IF EXISTS (SELECT FROM strata.verify(m.model)) THEN
            wrong := concat_ws(', ', wrong, m.model);
        END IF;
    END LOOP;
END $$;

-- A view that reads no table, under another view.
CREATE VIEW rate AS SELECT 1 AS r;
CREATE VIEW doubled AS SELECT 2 * r AS r FROM rate;
CALL daily('plain', 'SELECT day, n FROM t');
CALL daily('rated', 'SELECT day, n * r AS n FROM t, doubled');
CREATE OR REPLACE VIEW rate AS SELECT 1 AS r;
SELECT * FROM caught_up();
CREATE OR REPLACE VIEW rate AS SELECT 2 AS r;
SELECT * FROM caught_up();
SELECT sum(n) FROM rated;

-- It comes to read a table, which is then tracked.
CREATE TABLE rates AS SELECT 3 AS r;
CREATE OR REPLACE VIEW rate AS TABLE rates;
SELECT * FROM caught_up();
UPDATE rates SET r = 4;
SELECT * FROM caught_up();
SELECT sum(n) FROM rated;

-- A view of NULLs is a view like any other, and so is a view that a rule replaces.
CREATE OR REPLACE VIEW rate AS SELECT NULL::int AS r;
SELECT * FROM caught_up();
CREATE OR REPLACE RULE "_RETURN" AS ON SELECT TO rate DO INSTEAD SELECT 5 AS r;
SELECT * FROM caught_up();
SELECT sum(n) FROM rated;

-- An untracked model is told, and the hint mends it.
CALL daily('untracked', 'SELECT day, n * r AS n FROM t, rate', false);
CREATE OR REPLACE VIEW rate AS SELECT 6 AS r;
SELECT strata.restate('untracked');
SELECT * FROM caught_up();
DROP TABLE untracked, rated;

-- Labels, through a domain, and through an array of a composite type.
CALL daily('labels', 'SELECT day, m::text FROM t');
CALL daily('nested', 'SELECT day, to_jsonb(p) AS j FROM t');
CALL daily('moods', 'SELECT day, cardinality(enum_range(NULL::mood)) AS moods FROM t');
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
SELECT * FROM caught_up();
SELECT m FROM labels ORDER BY day;
ALTER TYPE mood ADD VALUE 'calm';
SELECT * FROM caught_up();
ALTER TYPE pair RENAME ATTRIBUTE a TO first;
SELECT * FROM caught_up();
ALTER TYPE pair ADD ATTRIBUTE c int;
SELECT * FROM caught_up();
SELECT j FROM nested ORDER BY day;
DROP TABLE labels, nested, moods;

-- Columns under a reference to the whole row, of the table or of a partition.
CREATE VIEW documents AS SELECT day, to_jsonb(t) - 'p' - 'm' AS j FROM t;
CALL daily('docs', 'TABLE documents');
CALL whole('part_docs', 'SELECT to_jsonb(t1) AS j FROM t1');
ALTER TABLE t ALTER spare TYPE int USING spare * 10;
SELECT * FROM caught_up();
ALTER TABLE t RENAME spare TO extra;
SELECT * FROM caught_up();
CREATE DOMAIN small AS int;
ALTER TABLE t ADD more small DEFAULT 7;
SELECT * FROM caught_up();
SELECT j FROM docs ORDER BY day;
ALTER TABLE t ADD IF NOT EXISTS more int;
SELECT * FROM caught_up();
ALTER TABLE t DROP extra;
SELECT * FROM caught_up();
DROP DOMAIN small CASCADE;
SELECT * FROM caught_up();
SELECT j FROM docs ORDER BY day;
DROP TABLE docs, part_docs;

-- A generated column gets another expression, which PostgreSQL allows from version 17 on.
CREATE TABLE derived (day date, n int, m int GENERATED ALWAYS AS (n + 1) STORED);
INSERT INTO derived VALUES ('2020-01-01', 1);
CALL daily('generated', 'SELECT day, m FROM derived');
DO $$ BEGIN
    IF current_setting('server_version_num')::int >= 170000 THEN
        EXECUTE 'ALTER TABLE derived ALTER m SET EXPRESSION AS (n + 2)';
    END IF;
END $$;
SELECT wrong FROM caught_up();
DROP TABLE generated;

-- A model gains a column, and none of its rows is written.
CALL daily('narrow', 'SELECT day FROM t');
CALL daily('narrow_docs', 'SELECT day, to_jsonb(narrow) AS j FROM narrow');
SELECT strata.alter_model('narrow', 'SELECT day, NULL::int AS n FROM t', forward_only => true);
SELECT * FROM caught_up();
DROP TABLE narrow_docs, narrow;

-- A function's new body rebuilds a model, at any depth.
CREATE FUNCTION tax(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';
CREATE FUNCTION gross(int, int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + tax($2)';
CREATE OPERATOR +% (leftarg = int, rightarg = int, function = gross);
CREATE AGGREGATE gross_sum(int) (sfunc = gross, stype = int, initcond = 0);
CALL whole('by_operator', 'SELECT sum(n +% n) FROM t');
CALL whole('by_aggregate', 'SELECT gross_sum(n) FROM t');
CALL daily('taxed', 'SELECT day, tax(n) FROM t');
CREATE OR REPLACE FUNCTION tax(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';
ALTER FUNCTION tax COST 5;
SELECT * FROM caught_up();
CREATE OR REPLACE FUNCTION tax(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 10 * $1';
SELECT * FROM caught_up();
SELECT * FROM by_operator, by_aggregate;
CREATE OR REPLACE AGGREGATE gross_sum(int) (sfunc = gross, stype = int, initcond = 100);
SELECT * FROM caught_up();
DROP TABLE by_operator, by_aggregate, taxed;

-- A text search configuration counts as a function does.
CREATE TEXT SEARCH CONFIGURATION words (COPY = english);
CALL whole('stems', $$SELECT to_tsvector('words', 'cats ' || n) FROM t WHERE n = 1$$);
ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH simple;
SELECT * FROM caught_up();
TABLE stems;
DROP TABLE stems;

-- Row security and owners count where they change what the model's owner sees.
CREATE ROLE regress_outside_owner;
GRANT USAGE, CREATE ON SCHEMA outside TO regress_outside_owner;
GRANT SELECT, TRIGGER ON t, rates TO regress_outside_owner;
CALL daily('seen', 'SELECT day, n FROM t');
ALTER TABLE seen OWNER TO regress_outside_owner;
CREATE POLICY some_rows ON t USING (n = 1 OR day = '2020-01-01');
INSERT INTO t VALUES ('2020-01-01', 4);
SELECT * FROM caught_up();
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
SELECT * FROM caught_up();
SELECT sum(n) FROM seen;
ALTER POLICY some_rows ON t USING (n <= 2 OR n IN (TABLE rates));
SELECT * FROM caught_up();
UPDATE rates SET r = 0;
SELECT * FROM caught_up();
SELECT sum(n) FROM seen;
CREATE POLICY every_row ON t USING (tax(n) > 0);
SELECT * FROM caught_up();
DROP FUNCTION tax CASCADE;
SELECT * FROM caught_up();
ALTER TABLE plain OWNER TO regress_outside_owner;
SELECT * FROM caught_up();
SELECT sum(n) FROM plain;
ALTER TABLE t OWNER TO regress_outside_owner;
SELECT * FROM caught_up();
ALTER TABLE t FORCE ROW LEVEL SECURITY;
SELECT * FROM caught_up();

-- A policy that makes the query fail is the refresh's to report.
CREATE POLICY endless ON t USING (EXISTS (TABLE t));
SELECT strata.refresh('seen');
DROP POLICY endless ON t;
SELECT * FROM caught_up();
ALTER TABLE t DISABLE ROW LEVEL SECURITY;
DROP TABLE plain, seen;

-- A table that is read by dynamic SQL is not tracked, and a tracked model says so.
CREATE FUNCTION rows_of_t() RETURNS TABLE (day date, n int) STABLE LANGUAGE plpgsql
    AS $$BEGIN RETURN QUERY EXECUTE 'SELECT day, n FROM t'; END$$;
CALL daily('hidden', 'SELECT * FROM rows_of_t()');
CALL daily('half_hidden', 'SELECT day, n * r AS n FROM rows_of_t(), rates');

ALTER SCHEMA strata RENAME TO layers;

DROP TABLE hidden, half_hidden;
DROP SCHEMA outside CASCADE;
DROP ROLE regress_outside_owner;

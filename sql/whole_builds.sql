-- An interval is built whole whenever its other keys' rows might be wrong, and by key again after.
CREATE SCHEMA whole_builds;
SET search_path = whole_builds;
\i sql/support/built.sql

CREATE TABLE kinds (id int PRIMARY KEY, name text);
INSERT INTO kinds VALUES (1, 'one'), (2, 'two');
CREATE TABLE sales (day date, kind int, amount int);
INSERT INTO sales SELECT date '2020-01-01' + d, k, 1 FROM generate_series(0, 3) d, generate_series(1, 2) k;
CREATE FUNCTION sell() RETURNS void LANGUAGE sql AS $$INSERT INTO sales VALUES ('2020-01-02', 1, 1)$$;

-- An untracked input: by key, the late row would leave its group under both names. The days that
-- nothing makes owed stay stale.
SELECT fresh('named', 'SELECT day, name, sum(amount) FROM sales JOIN kinds ON id = kind GROUP BY 1, 2', '1 day');
SELECT sell(), built('named');
SELECT strata.set_input('named', 'kinds', track => false);
UPDATE kinds SET name = 'uno' WHERE id = 1;
SELECT sell(), built('named');
SELECT * FROM named WHERE day = '2020-01-02' ORDER BY name;

-- Tracking resumes. What changed meanwhile left no mark.
UPDATE kinds SET name = 'eins' WHERE id = 1;
SELECT strata.set_input('named', 'kinds', track => true);
SELECT sell(), built('named');
SELECT sell(), built('named');
SELECT * FROM named WHERE day = '2020-01-02' ORDER BY name;

-- Tracking stops and resumes with no build in between.
SELECT strata.set_input('named', 'kinds', track => false);
UPDATE kinds SET name = 'un' WHERE id = 1;
SELECT strata.set_input('named', 'kinds', track => true);
SELECT sell(), built('named');
SELECT * FROM named WHERE day = '2020-01-02' ORDER BY name;
DROP TABLE named;

-- Tracking begins.
SELECT strata.create_full_model('total', 'SELECT kind, sum(amount) FROM sales GROUP BY 1');
SELECT count(*) FROM strata.refresh('total');
UPDATE sales SET amount = 2 WHERE kind = 2;
SELECT strata.alter_model('total', track => true), strata.set_upkeep('total', 'finest');
SELECT sell(), built('total');
SELECT sell(), built('total');

-- The triggers are disabled for a while.
SET strata.allow_writes = on;
ALTER TABLE sales DISABLE TRIGGER ALL;
UPDATE sales SET amount = 3 WHERE kind = 2;
ALTER TABLE sales ENABLE TRIGGER ALL;
RESET strata.allow_writes;
SELECT sell(), built('total');
SELECT sell(), built('total');

-- A build while they are disabled restores them.
SET strata.allow_writes = on;
SELECT sell();
ALTER TABLE sales DISABLE TRIGGER ALL;
SELECT built('total');
UPDATE sales SET amount = 4 WHERE kind = 2;
ALTER TABLE sales ENABLE TRIGGER ALL;
RESET strata.allow_writes;
SELECT sell(), built('total');
SELECT sell(), built('total');

-- The same for a trigger that is dropped, and a build that another input causes.
SELECT fresh('named', 'SELECT name, sum(amount) FROM sales JOIN kinds ON id = kind GROUP BY 1');
SET strata.allow_writes = on;
DROP TRIGGER strata_track_rows ON kinds;
RESET strata.allow_writes;
UPDATE kinds SET name = 'ett' WHERE id = 1;
SELECT obstacle, remedy FROM strata.advise('named') WHERE obstacle LIKE '%trigger%' GROUP BY 1, 2;
SELECT sell(), built('named');
UPDATE kinds SET name = 'yksi' WHERE id = 1;
SELECT sell(), built('named');
DROP TABLE named;

-- The clock, and a function that cannot be seen into.
CREATE FUNCTION rate() RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN EXECUTE ''SELECT''; RETURN 1; END';
SELECT fresh('timed', 'SELECT day, kind, sum(amount) FROM sales WHERE day < now() GROUP BY 1, 2', '1 day'),
    fresh('rated', 'SELECT day, kind, sum(amount * rate()) FROM sales GROUP BY 1, 2', '1 day');
SELECT sell(), built('timed'), built('rated');
DROP TABLE timed, rated;

-- An older query.
SELECT fresh('daily', 'SELECT day, kind, sum(amount) FROM sales GROUP BY 1, 2', '1 day');
SELECT strata.alter_model('daily', 'SELECT day, kind, 10 * sum(amount) AS sum FROM sales GROUP BY 1, 2',
    forward_only => true);
SELECT sell(), built('daily');
SELECT * FROM daily WHERE day = '2020-01-02' ORDER BY kind;
DROP TABLE daily;

-- An older function: one that the query calls, or an operator, an aggregate or another function.
CREATE FUNCTION plus(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT a + b';
CREATE OPERATOR @+@ (FUNCTION = plus, LEFTARG = int, RIGHTARG = int);
CREATE AGGREGATE added(int) (SFUNC = plus, STYPE = int, INITCOND = 0);
CREATE FUNCTION parsed(n int) RETURNS int IMMUTABLE RETURN plus(n, 1);
CREATE FUNCTION quoted(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN PLUS(n, 1); END';
CREATE FUNCTION defaulted(n int, m int = plus(1, 1)) RETURNS int IMMUTABLE RETURN n + m;
CREATE TABLE calls (name, call) AS VALUES ('by_call', 'max(plus(amount, 1))'),
    ('by_operator', 'max(amount @+@ 1)'), ('by_aggregate', 'added(amount)'),
    ('by_parsed', 'max(parsed(amount))'), ('by_quoted', 'max(quoted(amount))'),
    ('by_default', 'max(defaulted(amount))');
SELECT DISTINCT fresh(name, format('SELECT kind, %s AS n FROM sales GROUP BY 1', call)) FROM calls;
SELECT sell();
SELECT DISTINCT built(name) FROM calls;
CREATE OR REPLACE FUNCTION plus(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT a + 2 * b';
SELECT sell();
SELECT name, built(name) FROM calls;
SELECT sell();
SELECT DISTINCT built(name) FROM calls;

-- Its body need not be what changes.
CREATE FUNCTION known(n int) RETURNS int IMMUTABLE RETURN coalesce(n, 0);
SELECT fresh('by_strict', 'SELECT kind, max(known(nullif(kind, 2))) FROM sales GROUP BY 1');
ALTER FUNCTION known STRICT;
SELECT sell(), built('by_strict');

-- Another owner.
CREATE ROLE regress_whole_owner;
GRANT ALL ON SCHEMA whole_builds TO regress_whole_owner;
GRANT SELECT, TRIGGER ON sales TO regress_whole_owner;
SELECT sell(), built('total');
ALTER TABLE total OWNER TO regress_whole_owner;
SELECT sell(), built('total');
SELECT sell(), built('total');
ALTER TABLE total OWNER TO CURRENT_USER;

-- A change to an interval while it is sealed.
SELECT fresh('daily', 'SELECT day, kind, sum(amount) FROM sales GROUP BY 1, 2', '1 day');
SELECT strata.set_frontier('sales', since => '2020-01-03');
DELETE FROM sales WHERE day = '2020-01-02' AND kind = 2;
INSERT INTO sales VALUES ('2020-01-04', 1, 1);
SELECT built('daily');
SELECT count(*) FROM daily WHERE day = '2020-01-02';
SELECT strata.set_frontier('sales', since => '-infinity');
SELECT sell(), built('daily');
SELECT sell(), built('daily');

-- The model, or an input model, was written by hand.
SELECT fresh('doubled', 'SELECT day, kind, 2 * max(sum) AS sum FROM daily GROUP BY 1, 2', '1 day');
SELECT sell(), built('daily'), built('doubled');
SET strata.allow_writes = on;
UPDATE doubled SET sum = 0 WHERE day = '2020-01-02' AND kind = 1;
INSERT INTO doubled VALUES ('2020-01-02', 9, 9);
RESET strata.allow_writes;
SELECT sell(), built('daily'), built('doubled');
SET strata.allow_writes = on;
INSERT INTO daily VALUES ('2020-01-02', 9, 9);
RESET strata.allow_writes;
SELECT sell(), built('daily'), built('doubled');
SELECT sell(), built('daily'), built('doubled');

-- A build in the middle of the writing does not clear the doubt about what comes after it.
BEGIN;
SET LOCAL strata.allow_writes = on;
INSERT INTO doubled VALUES ('2020-01-02', 8, 8);
SELECT sell(), built('daily'), built('doubled');
INSERT INTO doubled VALUES ('2020-01-02', 9, 9);
COMMIT;
SELECT sell(), built('daily'), built('doubled');
DROP TABLE doubled;

-- A BEFORE row trigger, which here moves rows to another key.
CREATE FUNCTION shift() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.kind := NEW.kind + 100; RETURN NEW; END';
CREATE TRIGGER shift BEFORE INSERT ON daily FOR EACH ROW EXECUTE FUNCTION shift();
SELECT sell(), built('daily');
SELECT sell(), built('daily');
SELECT kind FROM daily WHERE day = '2020-01-02';
DROP TRIGGER shift ON daily;
SELECT sell(), built('daily');
SELECT sell(), built('daily');

-- A user's trigger refreshes after the statement has written rows, and before they are all reported.
SELECT built('total'), sell();
CREATE FUNCTION refresh_total() RETURNS trigger LANGUAGE plpgsql
    AS $$BEGIN RAISE WARNING '%', built('total'); RETURN NULL; END$$;
CREATE TRIGGER "!first" AFTER INSERT ON sales FOR EACH ROW EXECUTE FUNCTION refresh_total();
INSERT INTO sales VALUES ('2020-01-03', 3, 1), ('2020-01-03', 4, 1);
DROP TRIGGER "!first" ON sales;
SELECT built('total');
SELECT sell(), built('total');

-- A statement that refreshes between its own rows.
CREATE FUNCTION rebuild(n int) RETURNS int LANGUAGE sql
    AS $$SELECT strata.restate('total'); SELECT count(*) FROM strata.refresh('total'); SELECT n$$;
INSERT INTO sales SELECT '2020-01-03', rebuild(n), 1 FROM generate_series(5, 7) n;
SELECT built('total');

-- A restatement and TRUNCATE.
SELECT built('daily');
SELECT strata.restate('daily', '2020-01-02', '2020-01-03');
SELECT sell(), built('daily');
DROP TABLE daily;
SELECT built('total');
TRUNCATE sales;
SELECT sell(), built('total');

DROP SCHEMA whole_builds CASCADE;
DROP ROLE regress_whole_owner;

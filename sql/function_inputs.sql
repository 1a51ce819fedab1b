-- A function is judged by its body, not by its label, and a materialized view's REFRESH is a change.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE SCHEMA judged;
SET search_path = judged;
CREATE TABLE sales AS SELECT n AS id, n % 4 AS shop, 'EUR' AS currency, n::numeric AS amount FROM generate_series(1, 40) n;
CREATE INDEX ON sales (shop);
CREATE TABLE rates AS SELECT 'EUR' AS currency, 2::numeric AS rate, 0::numeric AS fee, '' AS note;
CREATE VIEW rates_view AS TABLE rates;
CREATE FUNCTION lookup(c text) RETURNS numeric IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN (SELECT rate FROM rates WHERE currency = c); END';
CREATE FUNCTION either(a anyelement, b anyelement) RETURNS anyelement LANGUAGE sql AS 'SELECT greatest(a, b)';
CREATE AGGREGATE largest(anyelement) (sfunc = either, stype = anyelement);
CREATE FUNCTION times_rate(numeric, text) RETURNS numeric IMMUTABLE LANGUAGE sql AS 'SELECT $1 * lookup($2)';
CREATE OPERATOR *** (leftarg = numeric, rightarg = text, function = times_rate);
CREATE FUNCTION year_of(at timestamptz DEFAULT now()) RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN extract(year FROM at); END';

-- What each body makes of a model: its inputs, and what else its result depends on.
CREATE TABLE cases (name text, label text, body text);
INSERT INTO cases VALUES
    ('pure', 'VOLATILE', 'BEGIN RETURN round(x / 1.2, 2); END'),
    ('control', 'VOLATILE', $$DECLARE t numeric := 0; e int; BEGIN
        FOR i IN 1..2 LOOP CONTINUE WHEN i = 1; t := t + x; END LOOP;
        FOREACH e IN ARRAY ARRAY[1] LOOP WHILE t > 50 LOOP t := t - e; END LOOP; END LOOP;
        CASE x::text WHEN '1' THEN t := 0; ELSE ASSERT x > 0; END CASE;
        RETURN t; EXCEPTION WHEN division_by_zero THEN RAISE 'no %', x; END$$),
    ('recursive', 'VOLATILE', 'BEGIN RETURN CASE WHEN x < 30 THEN x ELSE f_recursive(x - 7) END; END'),
    ('polymorphic', 'VOLATILE', 'BEGIN RETURN (SELECT largest(v) FROM unnest(ARRAY[x, 7]) v); END'),
    ('zone', 'STABLE', $$BEGIN RETURN x + length(current_setting('TIMEZONE')); END$$),
    ('nested', 'IMMUTABLE', $$BEGIN RETURN x * lookup('EUR'); END$$),
    ('operator', 'IMMUTABLE', $$BEGIN RETURN x *** 'EUR'; END$$),
    ('view', 'IMMUTABLE', 'DECLARE r numeric := (SELECT rate FROM rates_view); BEGIN RETURN x * r; END'),
    ('record', 'IMMUTABLE', 'DECLARE r record; BEGIN FOR r IN TABLE rates LOOP x := x * r.rate; END LOOP; RETURN x; END'),
    ('rowtype', 'IMMUTABLE', 'DECLARE r rates%ROWTYPE; BEGIN SELECT * INTO r FROM rates; RETURN x * r.rate; END'),
    ('handler', 'IMMUTABLE', $$BEGIN RETURN x / 0; EXCEPTION WHEN OTHERS THEN RETURN lookup('EUR'); END$$),
    ('own_table', 'STABLE', 'BEGIN RETURN x + (SELECT count(*) FROM sales); END'),
    ('clock', 'IMMUTABLE', $$BEGIN RETURN CASE WHEN now() > '2000-01-01' THEN x END; END$$),
    ('default', 'IMMUTABLE', 'BEGIN RETURN x * sign(year_of()); END'),
    ('literal', 'IMMUTABLE', $$BEGIN RETURN CASE WHEN date 'Today' > '2000-01-01' THEN x END; END$$),
    ('random', 'IMMUTABLE', 'BEGIN RETURN x + floor(random()); END'),
    ('dynamic', 'IMMUTABLE', $$BEGIN EXECUTE 'SELECT $1 * rate FROM rates' INTO x USING x; RETURN x; END$$),
    ('cursor', 'STABLE', 'DECLARE c CURSOR FOR SELECT x * rate FROM rates; BEGIN OPEN c; FETCH c INTO x; CLOSE c; RETURN x; END'),
    ('writes', 'VOLATILE', 'BEGIN IF x < 0 THEN DELETE FROM rates; END IF; RETURN x; END'),
    ('broken', 'IMMUTABLE', 'BEGIN IF x < 0 THEN RETURN (TABLE missing); END IF; RETURN x; END');
CREATE FUNCTION query_of(name text) RETURNS text RETURN format('SELECT shop, sum(f_%s(amount)) AS total FROM sales GROUP BY 1', name);
DO $$
DECLARE
    c cases;
BEGIN
    FOR c IN TABLE cases LOOP
        EXECUTE format('CREATE FUNCTION f_%s(x numeric) RETURNS numeric %s LANGUAGE plpgsql AS %L', c.name, c.label, c.body);
        CALL strata.materialize('m_' || c.name, query_of(c.name));
        PERFORM strata.set_upkeep(('m_' || c.name)::regclass, 'finest');
    END LOOP;
END $$;
CREATE FUNCTION is_right(name text, OUT answer boolean) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT NOT EXISTS (SELECT FROM m_%s m FULL JOIN (%s) q USING (shop) WHERE m.total IS DISTINCT FROM q.total)',
                   name, query_of(name)) INTO answer;
END $$;
CREATE VIEW models AS SELECT name, state, model FROM cases JOIN strata.status ON model = ('m_' || name)::regclass;
SELECT name, a.input, a.scope, a.obstacle FROM models, strata.advise(model) a
WHERE name NOT IN ('clock', 'default') AND (a.obstacle IS NULL OR a.obstacle NOT LIKE 'no index%') ORDER BY 1, a.input::text;

-- A column that no body reads makes nothing stale. One that is read does.
UPDATE rates SET note = 'unread';
SELECT array_agg(name ORDER BY name) AS stale FROM models WHERE state <> 'current' AND name NOT IN ('clock', 'default');
UPDATE rates SET rate = 3;
SELECT array_agg(name ORDER BY name) AS stale FROM models WHERE state <> 'current' AND name NOT IN ('clock', 'default');
CALL strata.run();
INSERT INTO sales VALUES (41, 1, 'EUR', 41);
CALL strata.run();
SELECT name, is_right(name),
       (SELECT scope FROM strata.builds b WHERE b.model = m.model ORDER BY started_at DESC LIMIT 1)
FROM models m WHERE name NOT IN ('clock', 'default') ORDER BY 1;
SELECT 'DROP TABLE ' || string_agg(model::text, ', ') AS drop FROM models WHERE name <> 'nested' \gset
:drop;
DELETE FROM cases WHERE name <> 'nested';

-- DDL on a table that only a body names.
ALTER TABLE rates ADD COLUMN extra int;
SELECT state FROM models;
DROP VIEW rates_view;
ALTER TABLE rates ALTER rate TYPE numeric USING rate + 1;
SELECT state FROM models;
CALL strata.run();
SELECT is_right('nested');
BEGIN;
ALTER TABLE rates RENAME rate TO was;
ALTER TABLE rates RENAME fee TO rate;
ALTER TABLE rates RENAME was TO fee;
COMMIT;
SELECT state FROM models;
CALL strata.run();
SELECT is_right('nested');
CREATE TABLE new_rates AS SELECT 'EUR' AS currency, 5::numeric AS rate;
ALTER TABLE rates RENAME TO old_rates;
ALTER TABLE new_rates RENAME TO rates;
SELECT state, (SELECT array_agg(input::text ORDER BY input::text) FROM strata.inputs i WHERE i.model = m.model AND tracked) FROM models m;
CALL strata.run();
DROP TABLE rates;
SELECT state FROM models;
CREATE TABLE rates AS SELECT 'EUR' AS currency, 6::numeric AS rate;
CALL strata.run();
UPDATE rates SET rate = 7;
SELECT state FROM models;
CALL strata.run();
SELECT is_right('nested');

-- An overload that no body calls changes nothing, whatever it reads.
CALL strata.materialize('m_dynamic', query_of('dynamic'));
CREATE OR REPLACE FUNCTION f_dynamic(x numeric) RETURNS numeric IMMUTABLE LANGUAGE plpgsql
    AS $$BEGIN EXECUTE 'SELECT $1 * lookup(''EUR'')' INTO x USING x; RETURN x; END$$;
CALL strata.run();
CREATE FUNCTION lookup(c text, day date) RETURNS numeric LANGUAGE sql AS $$SELECT current_setting('judged.unset')::numeric$$;
SELECT state FROM strata.status WHERE model IN ('m_nested'::regclass, 'm_dynamic');
DROP TABLE m_dynamic;
CREATE FUNCTION lookup(c int) RETURNS numeric LANGUAGE sql AS $$SELECT current_setting('judged.unset')::numeric$$;
SELECT state FROM models;

-- A function's own search path counts.
CREATE SCHEMA judged_elsewhere;
CREATE TABLE judged_elsewhere.rates AS TABLE rates;
ALTER FUNCTION lookup(text) SET search_path = judged_elsewhere;
SELECT input FROM strata.inputs WHERE model = 'm_nested'::regclass ORDER BY input::text;
ALTER FUNCTION lookup(text) RESET search_path;

-- A time-range model follows the table too, in every interval.
CREATE TABLE events AS SELECT timestamptz '2025-01-01' + n * interval '1 day' AS at, 1 AS amount FROM generate_series(0, 1) n;
SELECT strata.create_model('daily', $$SELECT date_trunc('day', at) AS day, sum(amount * lookup('EUR')) FROM events GROUP BY 1$$,
    time_column => 'day', grain => '1 day', start => '2025-01-01', stop => '2025-01-03', track => true);
CALL strata.run();
UPDATE rates SET rate = 8;
CALL strata.run();
TABLE daily ORDER BY 1;
DROP TABLE daily;

-- A body that reads its own model makes no cycle.
CREATE OR REPLACE FUNCTION f_nested(x numeric) RETURNS numeric LANGUAGE plpgsql
    AS 'BEGIN RETURN x + 0 * (SELECT count(*) FROM m_nested); END';
CALL strata.run();
SELECT is_right('nested'), (SELECT reason FROM strata.plan('m_nested'));
DROP TABLE m_nested;

-- What the owner may not track, or may not read at all, is read again by each refresh.
CREATE ROLE regress_judged;
GRANT ALL ON SCHEMA judged TO regress_judged;
GRANT SELECT, TRIGGER ON sales TO regress_judged;
CREATE MATERIALIZED VIEW snapshot AS TABLE rates;
CREATE UNIQUE INDEX ON snapshot (currency);
GRANT SELECT ON snapshot TO regress_judged;
ALTER FUNCTION lookup(text) SECURITY DEFINER;
SET ROLE regress_judged;
CALL strata.materialize('hidden', $$SELECT id, lookup(currency) FROM sales$$);
SELECT input, obstacle FROM strata.advise('hidden');
RESET ROLE;
GRANT SELECT ON rates TO regress_judged;
SET ROLE regress_judged;
CALL strata.materialize('untracked', $$SELECT id, lookup(currency) FROM sales$$);
SELECT input, obstacle FROM strata.advise('untracked') WHERE input = 'rates'::regclass;

-- A materialized view takes no trigger, and so no privilege.
CALL strata.materialize('converted', 'SELECT shop, sum(amount * rate) AS total FROM sales JOIN snapshot USING (currency) GROUP BY 1');
RESET ROLE;
SELECT input, scope, obstacle FROM strata.advise('converted') WHERE obstacle IS NULL OR obstacle NOT LIKE 'no index%';
SELECT count(*) FROM strata.plan('converted');
UPDATE rates SET rate = 10;
REFRESH MATERIALIZED VIEW snapshot;
SELECT reason FROM strata.plan('converted');
CALL strata.run('converted');
UPDATE rates SET rate = 100;
REFRESH MATERIALIZED VIEW CONCURRENTLY snapshot;
SELECT reason FROM strata.plan('converted');
CALL strata.run('converted');
SELECT sum(total) = (SELECT 100 * sum(amount) FROM sales) AS is_right FROM converted;

DROP TABLE hidden, untracked, converted;
DROP SCHEMA judged, judged_elsewhere CASCADE;
DROP ROLE regress_judged;

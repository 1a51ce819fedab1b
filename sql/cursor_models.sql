-- Cursor models, as one connection sees them. Each source feeds one model that appends and one
-- with a key.
CREATE SCHEMA cursor_models;
SET search_path = cursor_models;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\set SHOW_CONTEXT never

CREATE FUNCTION take(VARIADIC models regclass[])
    RETURNS TABLE (model regclass, reason text, method text, rows bigint)
    LANGUAGE sql AS 'SELECT r.model, r.reason, r.method, r.rows FROM unnest(models) m, strata.refresh(m) r';

-- Rows that share the cursor's value are taken once each, even if one of them was deleted.
CREATE TABLE events (name text, at timestamptz);
SELECT strata.create_cursor_model('appended', 'TABLE events', 'at'),
       strata.create_cursor_model('keyed', 'TABLE events', 'at', unique_key => '{name}');
SELECT * FROM strata.plan('appended');
INSERT INTO events VALUES ('A', '2020-01-01 10:00');
SELECT * FROM take('appended', 'keyed');
INSERT INTO events VALUES ('B', '2020-01-01 10:00');
SELECT * FROM take('appended', 'keyed', 'appended', 'keyed');
DELETE FROM events WHERE name = 'A';
INSERT INTO events VALUES ('C', '2020-01-01 10:00');
SELECT * FROM take('appended', 'keyed');
SELECT * FROM appended FULL JOIN keyed USING (name) ORDER BY 1;
SELECT model, state, owed, version FROM strata.status WHERE model IN ('appended', 'keyed') ORDER BY 1;

-- The cursor keeps its full precision.
INSERT INTO events VALUES ('D', '2020-01-01 10:00:00.600001');
SELECT * FROM take('appended', 'keyed');
INSERT INTO events VALUES ('E', '2020-01-01 10:00:00.600002');
SELECT * FROM take('appended', 'keyed', 'appended', 'keyed');

-- A row dated far ahead is taken once, and hides none that follow.
INSERT INTO events VALUES ('far', '2099-01-01'), ('never', 'infinity');
SELECT * FROM take('appended', 'keyed', 'appended', 'keyed');
INSERT INTO events VALUES ('F', '2020-01-02');
SELECT * FROM take('appended', 'keyed');

-- An update appends a version. With a key it replaces the row, at an equal or lower cursor too.
UPDATE events SET at = '2020-01-03' WHERE name IN ('B', 'far');
SELECT * FROM take('appended', 'keyed');
SELECT * FROM appended WHERE name IN ('B', 'far') ORDER BY 1, 2;
SELECT * FROM keyed WHERE name IN ('B', 'far') ORDER BY 1;

-- Identical rows count one by one; with a key they are one row.
INSERT INTO events VALUES ('twin', '2020-01-04'), ('twin', '2020-01-04');
SELECT * FROM take('appended', 'keyed');
INSERT INTO events VALUES ('twin', '2020-01-04');
SELECT * FROM take('appended', 'keyed', 'appended');

-- A reload loses what the source has lost, so it must be asked for.
SELECT strata.restate('appended');
SELECT strata.restate('appended', '2020-01-01', discard => true);
SELECT strata.restate('appended', discard => true), strata.restate('keyed', discard => true);
SELECT * FROM take('appended', 'keyed', 'appended', 'keyed');
(TABLE appended EXCEPT ALL TABLE events) UNION ALL (TABLE events EXCEPT ALL TABLE appended);
(TABLE keyed EXCEPT ALL TABLE events) UNION ALL (TABLE events EXCEPT TABLE keyed);
DROP TABLE appended, keyed;

-- A NULL cursor fails the refresh, and loses nothing.
CREATE TABLE users (id int, name text, created_at timestamp, updated_at timestamp);
SELECT strata.create_cursor_model('appended', 'SELECT id, name, updated_at AS at FROM users', 'at'),
       strata.create_cursor_model('keyed', 'SELECT id, name, updated_at AS at FROM users', 'at', '{id}');
INSERT INTO users VALUES (1, 'old', '2020-01-01', '2020-01-02');
SELECT * FROM take('appended', 'keyed');
INSERT INTO users VALUES (2, 'inserted', '2020-01-03', NULL);
SELECT * FROM take('appended');
SELECT * FROM take('keyed');
SELECT strata.alter_model(m, 'SELECT id, name, coalesce(updated_at, created_at) AS at FROM users')
FROM unnest('{appended, keyed}'::regclass[]) m;
SELECT * FROM take('appended', 'keyed');
UPDATE users SET name = 'updated', updated_at = '2020-01-04' WHERE id = 2;
SELECT * FROM take('appended', 'keyed');
SELECT * FROM appended ORDER BY at;
SELECT * FROM keyed ORDER BY at;
DROP TABLE appended, keyed;

-- Types without equality, values stored out of line, and NULLs in a key.
CREATE TABLE shapes (a int, b varchar(5), n int, doc json, place point, big text);
SELECT strata.create_cursor_model('appended', 'TABLE shapes', 'n'),
       strata.create_cursor_model('keyed', 'TABLE shapes', 'n', '{a, b}');
INSERT INTO shapes
SELECT a, b, 1, '{"v": 1}', '(1,2)', (SELECT string_agg(md5(i::text) || repeat('x', 99), '') FROM generate_series(1, 999) i)
FROM unnest('{1, NULL}'::int[]) a, unnest('{x, NULL}'::text[]) b;
SELECT * FROM take('appended', 'keyed', 'appended', 'keyed');
UPDATE shapes SET doc = '{"v": 2}' WHERE a IS NULL;
UPDATE shapes SET place = '(3,4)', n = 2 WHERE b IS NULL;
SELECT * FROM take('appended', 'keyed', 'appended', 'keyed');
SELECT a, b, n, doc, place FROM keyed ORDER BY 1, 2;

-- Of one key's rows in a read the newest wins, and two that differ at one value are an error.
INSERT INTO shapes VALUES (7, NULL, 4, '"newer"'), (7, NULL, 3, '"older"');
SELECT * FROM take('keyed');
INSERT INTO shapes VALUES (7, NULL, 4, '"rival"');
SELECT * FROM take('keyed');
SELECT n, doc FROM keyed WHERE a = 7;
DROP TABLE appended, keyed;

-- Every type of cursor, at its limits and with an overlap that reaches past them.
CREATE DOMAIN tick AS bigint CHECK (VALUE <> 0);
CREATE FUNCTION rows_taken(type text, overlap text, VARIADIC "values" text[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    value text;
    taken bigint[];
BEGIN
    EXECUTE format('CREATE TABLE source ("The Cursor" %s)', type);
    PERFORM strata.create_cursor_model('copy', 'TABLE source', 'The Cursor', overlap => overlap);
    FOREACH value IN ARRAY "values" LOOP
        EXECUTE format('INSERT INTO source VALUES (%L)', value);
        taken := taken || (SELECT sum(rows)::bigint FROM take('copy', 'copy', 'copy'));
    END LOOP;
    DROP TABLE copy;
    DROP TABLE source;
    RETURN taken;
END $$;
SELECT rows_taken('smallint', '100000', '-32768', '32767', '32767', '0');
SELECT rows_taken('integer', '1.5', '10', '9', '2147483647', '2147483647');
SELECT rows_taken('tick', '1', '-9223372036854775808', '9223372036854775807', '9223372036854775806');
SELECT rows_taken('numeric', NULL, '-Infinity', 'NaN', 'Infinity', '1e-30', '2e-30', '2.0e-30');
SELECT rows_taken('date', '36 hours', '-infinity', '2020-01-05', '2020-01-04', '5874897-12-31', '2020-01-06');
SELECT rows_taken('timestamp(0)', '1 month', '0044-03-15 BC', '2020-03-31', '2020-03-01', 'infinity');

-- An overlap takes rows that are that far behind, once, and no others.
SELECT rows_taken('timestamptz', '5 minutes', '2020-01-01 10:00', '2020-01-01 09:55', '2020-01-01 09:54:59');
SELECT rows_taken('integer', '100', '500', '400', '399', '450');

-- A new query applies from the floor on. It doubles no row, and keeps those the source has lost.
CREATE TABLE notes (n int, body text);
SELECT strata.create_cursor_model('appended', 'TABLE notes', 'n', overlap => '2'),
       strata.create_cursor_model('keyed', 'TABLE notes', 'n', '{n}', overlap => '2');
INSERT INTO notes SELECT n, 'note' FROM generate_series(1, 5) n;
SELECT * FROM take('appended', 'keyed');
DELETE FROM notes WHERE n = 4;
INSERT INTO notes VALUES (6, 'note');
SELECT strata.alter_model(m, 'SELECT n, upper(body) AS body, -n AS extra FROM notes')
FROM unnest('{appended, keyed}'::regclass[]) m;
SELECT * FROM take('appended', 'keyed', 'appended', 'keyed');
SELECT * FROM appended FULL JOIN keyed USING (n) ORDER BY 1;

-- Nor does a wider overlap double the rows that the old query made.
SELECT strata.alter_model('appended', overlap => '4');
SELECT * FROM take('appended', 'appended');
SELECT * FROM appended ORDER BY 1;
DROP TABLE appended, keyed;

-- A new query is owed a read, though no input has changed.
SET client_min_messages = warning;
SELECT strata.create_cursor_model('appended', 'SELECT * FROM notes WHERE n < 3', 'n');
SELECT strata.alter_model('appended', track => true);
SELECT * FROM take('appended', 'appended');
SELECT strata.alter_model('appended', 'TABLE notes');
SELECT * FROM take('appended', 'appended');
RESET client_min_messages;
DROP TABLE appended;

-- A model that reads another keeps its floor below the other's, less the other's overlap.
SELECT strata.create_cursor_model('first', 'TABLE notes', 'n', overlap => '3'),
       strata.create_cursor_model('second', 'SELECT n::bigint, body FROM first', 'n');
SELECT * FROM take('second');
INSERT INTO notes VALUES (4, 'late');
SELECT * FROM take('second', 'second');
SELECT * FROM strata.explain('second') line WHERE line ~ '>=' \gset
SELECT substring(:'line' FROM '>= ''(\d+)') AS reads_from;

-- By any other column of a model, no value is ever safe to pass.
SELECT strata.create_full_model('whole', 'TABLE notes');
CREATE VIEW indirect AS SELECT n + 0 AS n FROM whole;
SELECT strata.create_cursor_model('by_whole', 'TABLE indirect', 'n');
SELECT strata.create_cursor_model('by_other', 'SELECT length(body) AS n FROM first', 'n');
SELECT * FROM take('by_whole', 'by_other');
INSERT INTO notes VALUES (4, 'x');
SELECT * FROM take('by_whole', 'by_other');
DROP TABLE by_whole, by_other, second;

-- A trigger that rewrites appended rows would have them taken again and again.
SELECT strata.create_cursor_model('appended', 'TABLE notes', 'n');
CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.body := upper(NEW.body); RETURN NEW; END';
CREATE TRIGGER watch AFTER INSERT ON appended FOR EACH ROW EXECUTE FUNCTION shout();
SELECT * FROM take('appended');
CREATE TRIGGER rewrite BEFORE INSERT ON appended FOR EACH ROW EXECUTE FUNCTION shout();
INSERT INTO notes VALUES (7, 'quiet');
SELECT * FROM take('appended');
DROP TRIGGER rewrite ON appended;
SELECT * FROM take('appended');
DROP TABLE appended;

-- Renames, another connection's settings, an audit and forced row security change nothing.
CREATE TABLE days (day date, amount float8);
SELECT strata.create_cursor_model('appended', 'TABLE days', 'day'),
       strata.create_cursor_model('keyed', 'TABLE days', 'day', '{amount}');
INSERT INTO days VALUES ('2020-02-01', 0.1);
SELECT * FROM take('appended', 'keyed');
ALTER TABLE days RENAME day TO "Source Day";
ALTER TABLE appended RENAME day TO "select";
ALTER TABLE keyed RENAME amount TO fresh;
SELECT strata.add_audit('appended', 'positive', 'SELECT * FROM new_rows WHERE amount < 0');
INSERT INTO days VALUES ('2020-02-01', -1);
SET DateStyle = 'SQL, DMY';
SELECT * FROM take('appended');
UPDATE days SET amount = 1 WHERE amount < 0;
CREATE ROLE regress_cursor_owner;
GRANT USAGE, CREATE ON SCHEMA cursor_models TO regress_cursor_owner;
GRANT SELECT ON days TO regress_cursor_owner;
ALTER TABLE appended OWNER TO regress_cursor_owner, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
ALTER TABLE keyed OWNER TO regress_cursor_owner, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT * FROM take('appended', 'keyed', 'appended', 'keyed');
SET DateStyle = 'ISO, MDY';
DROP TABLE appended, keyed;
DROP OWNED BY regress_cursor_owner;
DROP ROLE regress_cursor_owner;

-- Definitions that cannot work are refused, and leave nothing.
CREATE TABLE things (id bigserial, at timestamptz, label text, doc json, weight float8, uid uuid);
SELECT strata.create_cursor_model('bad', 'TABLE things', 'doc');
SELECT strata.create_cursor_model('bad', 'TABLE things', 'uid');
SELECT strata.create_cursor_model('bad', 'TABLE things', 'weight');
SELECT strata.create_cursor_model('bad', 'TABLE things', 'absent');
SELECT strata.create_cursor_model('bad', 'TABLE things', NULL);
SELECT strata.create_cursor_model('bad', 'TABLE things', 'at', '{id, absent}');
SELECT strata.create_cursor_model('bad', 'TABLE things', 'at', '{id, NULL}');
SELECT strata.create_cursor_model('bad', 'TABLE things', 'at', '{}');
SELECT strata.create_cursor_model('bad', 'TABLE things', 'at', '{doc}');
SELECT strata.create_cursor_model('bad', 'TABLE things', 'at', overlap => 'soon');
SELECT strata.create_cursor_model('bad', 'TABLE things', 'at', overlap => '100');
SELECT strata.create_cursor_model('bad', 'TABLE things', 'at', overlap => '-5 minutes');
SELECT strata.create_cursor_model('bad', 'TABLE things', 'at', overlap => 'infinity');
SELECT strata.create_cursor_model('bad', 'TABLE things', 'id', overlap => '5 minutes');
SELECT strata.create_cursor_model('bad', 'TABLE things', 'id', overlap => '-1');
SELECT strata.create_cursor_model('bad', 'TABLE things', 'id', overlap => 'NaN');
SELECT strata.create_cursor_model('bad', 'SELECT * FROM things WHERE id > $1', 'id');
SELECT strata.create_cursor_model('bad', 'SELECT id, now() AS loaded_at FROM things', 'id');
SELECT to_regclass('bad');
SELECT strata.create_cursor_model('good', 'SELECT id, now() AS loaded_at FROM things', 'id', '{id}');
SELECT strata.alter_model('good', overlap => 'soon');
SELECT strata.alter_model('good', lookback => 1);
SELECT strata.create_cursor_model('good', 'SELECT id, now() AS loaded_at FROM things', 'id', or_replace => true);
SELECT kind, cursor_column, unique_key, overlap FROM strata.models WHERE model = 'good'::regclass;

-- A caching sequence gets a warning if the cursor comes from it, however indirectly.
ALTER SEQUENCE things_id_seq CACHE 10;
CREATE TABLE numbered (id int GENERATED ALWAYS AS IDENTITY (CACHE 5), other int);
SELECT strata.create_cursor_model('cached', 'SELECT id * 2 AS n FROM things UNION ALL SELECT id FROM numbered', 'n');
SELECT strata.create_cursor_model('uncached', 'SELECT id, other + 1 AS n FROM numbered', 'n');

SET client_min_messages = warning;
DROP SCHEMA cursor_models CASCADE;

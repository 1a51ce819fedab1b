-- What writers capture, what they leave a plain mark for, and who may see it.
CREATE SCHEMA captures;
SET search_path = captures;
\i sql/support/built.sql

CREATE TABLE notes (day date, tag text, n int);
INSERT INTO notes SELECT date '2020-01-01' + d, t, 1 FROM generate_series(0, 3) d, unnest('{a,b}'::text[]) t;
CREATE FUNCTION note(day int, tag text) RETURNS void LANGUAGE sql
    AS $$INSERT INTO notes VALUES (date '2019-12-31' + day, tag, 1)$$;
CREATE VIEW logs AS SELECT
    (SELECT count(*) > 0 FROM strata.catalog_changes WHERE model::text = 'tags' AND capture = 0) AS plain,
    (SELECT count(*) FROM strata.catalog_changes WHERE input_oid::oid = 'notes'::regclass AND capture <> 0) AS refined,
    (SELECT count(DISTINCT id) FROM strata.catalog_captures WHERE input = 'notes'::regclass) AS captures;
\set query 'SELECT day, tag, sum(n) FROM notes GROUP BY 1, 2'
SELECT fresh('tags', :'query', '1 day');

-- A build consumes the mark and its capture.
SELECT note(1, 'a');
TABLE logs;
SELECT built('tags');
TABLE logs;

-- A value that is too large, even if it compresses well, is not kept for a key.
SELECT note(1, 'a'), note(2, repeat('x', 100000)), note(3, repeat('y', 1500));
SELECT built('tags');

-- A value that is stored out of line is captured itself, since its chunks may go before the build.
ALTER TABLE notes ADD padding text, ALTER tag SET STORAGE EXTERNAL, ALTER padding SET STORAGE PLAIN;
INSERT INTO notes VALUES ('2020-01-04', repeat('z', 1500), 1, repeat('p', 3000));
SELECT built('tags');
DELETE FROM notes WHERE padding IS NOT NULL;
VACUUM FULL notes;
SELECT built('tags');

-- Too many rows: those that fit keep their interval refined.
BEGIN;
SET LOCAL strata.max_capture = '1kB';
SELECT note(1, 'first');
INSERT INTO notes SELECT '2020-01-02', 'many' || i, 1 FROM generate_series(1, 200) i;
COMMIT;
SELECT built('tags');

-- A refined mark does not stand in for a plain one, in either order, together or apart.
SELECT note(1, 'c');
SET strata.max_capture = 0;
SELECT note(1, 'd'), note(2, 'd');
RESET strata.max_capture;
SELECT note(2, 'c');
BEGIN;
SELECT note(3, 'c');
SET LOCAL strata.max_capture = 0;
SELECT note(3, 'd'), note(4, 'd');
RESET strata.max_capture;
SELECT note(4, 'c');
COMMIT;
SELECT built('tags');
TABLE logs;

-- A capture that is gone.
SELECT note(1, 'e');
DELETE FROM strata.catalog_captures WHERE input = 'notes'::regclass;
SELECT note(1, 'f'), note(2, 'f');
SELECT built('tags');

-- Rows of intervals that are not built are not captured.
SELECT strata.alter_model('tags', stop => '2020-01-06');
SELECT note(5, 'a');
TABLE logs;
SELECT built('tags');
SELECT note(5, 'b');
SELECT built('tags');

-- Nothing is captured for a paused model, or under 'whole'.
SELECT strata.alter_model('tags', paused => true);
SELECT note(1, 'g');
TABLE logs;
SELECT strata.alter_model('tags', paused => false);
SELECT note(1, 'h'), note(2, 'h');
SELECT built('tags');
SELECT strata.set_upkeep('tags', 'whole');
SELECT note(1, 'i');
TABLE logs;
SELECT strata.set_upkeep('tags', 'finest');
SELECT note(1, 'j'), note(2, 'j');
SELECT built('tags');

-- Savepoints.
BEGIN;
SELECT note(1, 'kept');
SAVEPOINT one;
SELECT note(1, 'undone'), note(2, 'undone'), note(3, repeat('x', 100000));
ROLLBACK TO one;
SELECT note(3, 'after');
SAVEPOINT two;
SELECT note(4, 'released');
RELEASE two;
COMMIT;
SELECT count(*) FROM strata.catalog_captures WHERE position('undone' IN data) > 0;
SELECT built('tags');

-- A refresh in the writer's transaction consumes what came before it, unless it is rolled back.
SELECT note(1, 'committed');
BEGIN;
SELECT note(2, 'drafted');
SAVEPOINT one;
SELECT built('tags');
SELECT note(3, 'undone');
ROLLBACK TO one;
SELECT note(2, 'later');
COMMIT;
SELECT built('tags');
BEGIN;
SELECT note(1, 'before');
SELECT built('tags');
SELECT note(1, 'between');
SELECT built('tags');
SELECT note(2, 'last');
COMMIT;
SELECT built('tags');
TABLE logs;

-- One capture serves several models, and stays until the last has no use for it.
SELECT fresh('same', :'query', '1 day'), fresh('by_n', 'SELECT n, count(*) FROM notes GROUP BY 1');
SELECT note(1, 'shared');
TABLE logs;
SELECT built('tags'), built('by_n');
TABLE logs;
DROP TABLE same;
TABLE logs;

-- A column that was captured for another model is retyped, or dropped.
DROP TABLE by_n;
ALTER TABLE notes ADD size int, ADD color text;
SELECT fresh('by_look', 'SELECT size, color, count(*) FROM notes GROUP BY 1, 2');
INSERT INTO notes (day, tag, n, size, color) VALUES ('2020-01-01', 'old', 1, 5, 'red');
DROP TABLE by_look;
ALTER TABLE notes ALTER size TYPE text, DROP color;
SELECT note(1, 'new');
SELECT built('tags');

-- Only a superuser reads captured values.
CREATE ROLE regress_captures_reader IN ROLE pg_read_all_data, pg_monitor;
CREATE ROLE regress_captures_owner;
SELECT note(1, 'secret');
ANALYZE strata.catalog_captures;
SELECT count(*) FROM strata.catalog_captures WHERE position('secret' IN data) > 0;
SELECT count(*) FROM pg_stats WHERE tablename = 'catalog_captures' AND attname = 'data';
SELECT reltoastrelid FROM pg_class WHERE oid = 'strata.catalog_captures'::regclass;
SET ROLE regress_captures_reader;
SELECT count(*) FROM strata.catalog_captures;
COPY strata.catalog_captures TO STDOUT;
SELECT count(*) FROM pg_statistic
    WHERE starelid = 'strata.catalog_captures'::regclass AND staattnum = 4;
RESET ROLE;
BEGIN;
ALTER DATABASE :"DBNAME" OWNER TO regress_captures_owner;
SET LOCAL ROLE regress_captures_owner;
SELECT count(*) FROM strata.catalog_captures;
ROLLBACK;
DROP TABLE tags;

-- An owner who may not see every row, or every column, is given none.
GRANT ALL ON SCHEMA captures TO regress_captures_owner;
GRANT SELECT, TRIGGER ON notes TO regress_captures_owner;
CREATE VIEW barred WITH (security_barrier) AS SELECT day, tag, n FROM notes WHERE tag <> 'secret';
CREATE VIEW lent AS SELECT day, upper(tag) AS tag, n FROM notes;
GRANT SELECT ON barred, lent TO regress_captures_owner;
SET ROLE regress_captures_owner;
SELECT fresh('tags', 'SELECT tag, sum(n) FROM notes GROUP BY 1');
RESET ROLE;
SELECT note(1, 'k'), built('tags');
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY open ON notes USING (padding IS NULL);
SELECT note(1, 'l');
TABLE logs;
SELECT built('tags');
SELECT scope, obstacle FROM strata.advise('tags');

-- The policy reads a column that the query does not name.
UPDATE notes SET padding = 'hidden' WHERE tag = 'l';
SELECT built('tags');
SELECT count(*) FROM tags WHERE tag = 'l';
ALTER TABLE notes DISABLE ROW LEVEL SECURITY;
SELECT note(1, 'm'), built('tags');
SELECT note(1, 'n'), built('tags');

-- Row security that applies for a while, between two builds.
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
SELECT note(1, 'o');
ALTER TABLE notes DISABLE ROW LEVEL SECURITY;
SELECT note(1, 'p'), built('tags');
DROP TABLE tags;

SET ROLE regress_captures_owner;
SELECT fresh('tags', 'SELECT tag, sum(n) FROM barred GROUP BY 1');
RESET ROLE;
SELECT note(1, 'q');
TABLE logs;
SELECT built('tags');
SELECT scope, obstacle FROM strata.advise('tags');
DROP TABLE tags;

-- The right to a column is lost after its value was captured.
SET ROLE regress_captures_owner;
SELECT fresh('tags', 'SELECT tag, sum(n) FROM lent GROUP BY 1');
RESET ROLE;
SELECT note(1, 'r'), built('tags');
SELECT note(1, 's');
REVOKE SELECT ON notes FROM regress_captures_owner;
GRANT SELECT (day, n) ON notes TO regress_captures_owner;
SELECT built('tags');
SELECT scope, obstacle, remedy FROM strata.advise('tags');
SELECT remedy FROM strata.advise('tags') \gexec
SELECT note(1, 't'), built('tags');
SELECT note(1, 'u'), built('tags');

DROP SCHEMA captures CASCADE;
DROP ROLE regress_captures_reader, regress_captures_owner;

-- Rows that reach a cursor model's source below its floor.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET client_min_messages = warning;
CREATE SCHEMA late_cursors;
SET search_path = late_cursors;
\pset tuples_only on
\pset format unaligned
CREATE FUNCTION taken(model regclass, OUT n bigint) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM strata.refresh(model);
    EXECUTE format('SELECT count(*) FROM %s', model) INTO n;
END $$;

-- A time that the application stamps has an overlap, unless it is told to have none.
CREATE TABLE clicks (sent timestamptz, stored timestamptz DEFAULT now());
INSERT INTO clicks VALUES (now() - interval '1 minute');
SELECT strata.create_cursor_model('by_sent', 'TABLE clicks', 'sent'),
       strata.create_cursor_model('by_stored', 'TABLE clicks', 'stored'),
       strata.create_cursor_model('told', 'TABLE clicks', 'sent', overlap => '0'),
       strata.create_cursor_model('by_sent', 'TABLE clicks', 'sent', or_replace => true);
SELECT model, overlap, taken(model) FROM strata.models WHERE kind = 'cursor' ORDER BY model::text;
INSERT INTO clicks SELECT sent - interval '2 seconds' FROM clicks;
SELECT taken('by_sent'), taken('by_stored'), taken('told');
DROP TABLE by_sent, by_stored, told;

-- With tracking, a row is taken however far below the floor it is, and once.
CREATE FUNCTION late(type text, cursor text, VARIADIC "values" text[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    value text;
    counts bigint[];
BEGIN
    EXECUTE format('CREATE TABLE source (c %s); CREATE VIEW seen AS TABLE source', type);
    PERFORM strata.alter_model(strata.create_cursor_model('copy', format('SELECT %s AS c FROM seen', cursor), 'c'), track => true);
    PERFORM strata.create_cursor_model('next', 'TABLE copy', 'c');
    FOREACH value IN ARRAY "values" LOOP
        EXECUTE format('INSERT INTO source VALUES (%L)', value);
        counts := counts || taken('next'::text::regclass);
    END LOOP;
    DROP TABLE next, copy;
    DROP VIEW seen;
    DROP TABLE source;
    RETURN counts;
END $$;
SELECT type, late(type, cursor, VARIADIC "values") FROM (VALUES
    ('smallint', 'c', '{100, 7, 7, -32768, 101}'::text[]),
    ('bigint', 'c', '{9223372036854775807, 9000000000000000001, 5, -9223372036854775808}'),
    ('numeric', 'c', '{1e30, 2.5, 2.25, -1e30, NaN}'),
    ('date', 'c', '{2025-01-01, 2020-01-01, -infinity, infinity}'),
    ('timestamptz', 'c', '{2025-01-01, 2020-01-01, 4000-01-01 BC, infinity}'),
    ('integer', 'c * 2', '{100, 7}')
) t(type, cursor, "values");

-- It reads down to that row and no further, and doubles no row whose joined columns have changed.
CREATE TABLE shops AS SELECT 1 AS shop, 'old' AS name;
CREATE TABLE sales (id int PRIMARY KEY, shop int);
INSERT INTO sales SELECT n * 2, 1 FROM generate_series(1, 10000) n;
ANALYZE sales, shops;
SELECT strata.alter_model(strata.create_cursor_model('named', 'SELECT id, name FROM sales JOIN shops USING (shop)', 'id'), track => true);
SELECT taken('named');
UPDATE shops SET name = 'new';
DELETE FROM sales WHERE id IN (2, 20000);
INSERT INTO sales VALUES (19901, 1);
CREATE VIEW rows_read AS SELECT seq_tup_read + idx_tup_fetch AS n FROM pg_stat_xact_user_tables WHERE relid = 'sales'::regclass;
INSERT INTO sales VALUES (20002, 1);
BEGIN;
SELECT n AS before FROM rows_read \gset
SELECT taken('named');
SELECT n - :before < 200 FROM rows_read;
COMMIT;
DROP TABLE named;

-- A source that starts again makes the model fail, even if it has passed the floor since.
CREATE TABLE jobs (id serial, name text);
INSERT INTO jobs (name) VALUES ('a'), ('b'), ('c');
SELECT taken(strata.create_cursor_model('all_jobs', 'TABLE jobs', 'id'));
DELETE FROM jobs WHERE name = 'c';
ALTER SEQUENCE jobs_id_seq CACHE 1;
SELECT taken('all_jobs');
TRUNCATE jobs RESTART IDENTITY;
INSERT INTO jobs (name) VALUES ('d'), ('e'), ('f'), ('g');
CALL strata.run('all_jobs');
SELECT state FROM strata.status WHERE model = 'all_jobs'::regclass;
UPDATE jobs SET id = DEFAULT WHERE id < 3;
CALL strata.run('all_jobs');
SELECT string_agg(name, '' ORDER BY name), state FROM all_jobs, strata.status WHERE model = 'all_jobs'::regclass GROUP BY 2;

DROP SCHEMA late_cursors CASCADE;

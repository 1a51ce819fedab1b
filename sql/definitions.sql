-- definition() makes each kind of model again, with all its options, and changes nothing if it is there.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO, DMY';
SET client_min_messages = warning;
CREATE SCHEMA definitions;
SET search_path = definitions;
\pset tuples_only on
\pset format unaligned

CREATE TABLE orders (id int, at timestamptz, shop int, amount int);
CREATE TABLE shops (shop int, name text);
INSERT INTO orders SELECT n, date '2025-01-01' + n, 1, n FROM generate_series(1, 6) n;
INSERT INTO shops VALUES (1, 'north');

SELECT strata.create_model('"Daily"', $$SELECT strata.bucket('1 day', at, 'Asia/Tokyo', '2001-01-01 06:00+09') AS day, name, sum(amount)
    FROM orders JOIN shops USING (shop) WHERE at >= $1 AND at < $2 AND name <> '$query$' GROUP BY 1, 2$$,
    'day', '1 day', '2025-01-01', lookback => 2, time_zone => 'Asia/Tokyo', origin => '2001-01-01 06:00+09',
    stop => '2025-01-09', delay => '1 hour', allow_partial => true, batch_size => 3, partition_width => '7 days',
    publish => 'rows', retention => '900 years', track => true, history => '2 days');
SELECT strata.set_input('"Daily"', 'orders', time_column => 'at', before => '1 hour', after => '5 minutes'),
       strata.set_input('"Daily"', 'shops', track => false),
       strata.set_upkeep('"Daily"', 'finest'), strata.seal_after('"Daily"', '800 years'),
       strata.add_audit('"Daily"', 'it''s positive', 'SELECT * FROM new_rows WHERE sum < 0', blocking => false),
       strata.add_schedule('"Daily"', '1 mon 2 hours', '2025-01-31'), strata.add_schedule('"Daily"', at => '2025-02-01'),
       strata.create_live_view('"Daily"', 'daily_live');
SELECT strata.create_cursor_model('latest', 'TABLE orders', 'id', '{shop, amount}', overlap => '2', history => '1 day');
SELECT strata.alter_model('latest', batch_size => 100, track => true, paused => true);
CALL strata.materialize('spend', $$SELECT shop, sum(amount) FROM orders WHERE at > '03/01/2025' GROUP BY 1 -- January$$, lag => '1 hour');
SELECT strata.create_full_model('everything', 'SELECT o.* FROM orders o', time_zone => 'Europe/Paris');
SELECT strata.alter_model('everything', publish => 'swap');

-- Its text no longer says what this one holds.
ALTER TABLE orders ADD note text;
ALTER TABLE everything RENAME amount TO total;

CREATE VIEW described AS
    SELECT concat_ws(' ', model, name, value) FROM strata.options
    UNION ALL SELECT concat_ws(' ', model, input, time_column, before, after, tracked) FROM strata.inputs
    UNION ALL SELECT indexdef FROM pg_indexes WHERE tablename IN ('latest', 'spend')
    UNION ALL SELECT a::text FROM strata.audits a
    UNION ALL SELECT s::text FROM strata.schedules s
    UNION ALL SELECT concat_ws(' ', relname, attnum, attname, atttypid) FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE relnamespace = 'definitions'::regnamespace AND relname IN ('Daily', 'daily_live', 'latest', 'spend', 'everything');
CREATE TABLE as_made AS TABLE described;
CREATE VIEW differences AS (TABLE described EXCEPT ALL TABLE as_made) UNION ALL (TABLE as_made EXCEPT ALL TABLE described);
CREATE TABLE scripts AS SELECT model::text, strata.definition(model) AS script FROM strata.models;
SELECT line FROM scripts, string_to_table(script, E'\n') line WHERE model = 'spend' AND line !~ 'old_|set_config';
CREATE PROCEDURE run_scripts() SET search_path = public SET datestyle = 'SQL, MDY' SET timezone = 'America/Lima' LANGUAGE plpgsql AS $$
DECLARE
    script text;
BEGIN
    FOR script IN SELECT s.script FROM definitions.scripts s LOOP
        EXECUTE script;
        ASSERT current_setting('search_path') = 'public' AND current_setting('datestyle') = 'SQL, MDY';
    END LOOP;
END $$;

-- Run again, from a connection with other settings, they change nothing.
SELECT count(*) > 0 FROM strata.models, strata.refresh(model);
CALL run_scripts();
TABLE differences;
SELECT max(query_version), count(*) FILTER (WHERE EXISTS (SELECT FROM strata.plan(model) WHERE reason <> 'untracked')) FROM strata.models;

-- Without the models, they make the same ones.
DROP VIEW daily_live;
DROP TABLE "Daily", latest, spend, everything;
CALL run_scripts();
TABLE differences;
SELECT count(*) > 0 FROM strata.models, strata.refresh(model);
SELECT sum, (SELECT sum(amount) FROM orders WHERE at > '2025-01-03') FROM spend;
SELECT model FROM scripts WHERE script <> strata.definition(model::regclass);

SELECT strata.definition('orders');
CREATE ROLE regress_definitions_reader;
GRANT USAGE ON SCHEMA definitions TO regress_definitions_reader;
SET ROLE regress_definitions_reader;
SELECT strata.definition('spend');
RESET ROLE;

DROP VIEW daily_live;
DROP TABLE "Daily", latest, spend, everything;
DROP SCHEMA definitions CASCADE;
DROP ROLE regress_definitions_reader;

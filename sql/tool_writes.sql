-- Tools that empty or reload every table may do that to a model too, and a refresh mends it.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
SET timezone = 'UTC';
SET datestyle = 'ISO';
CREATE SCHEMA tool_writes;
SET search_path = tool_writes;
CREATE TABLE src (id int, day date, k int, v int);
CREATE VIEW seed AS SELECT n AS id, date '2025-01-01' + n % 3 AS day, n % 2 AS k, n AS v
    FROM generate_series(1, 12) n;
INSERT INTO src TABLE seed;
CALL strata.materialize('m', 'SELECT k, count(*), sum(v) FROM src GROUP BY 1');
CALL strata.materialize('total', 'SELECT sum(sum) FROM m');
SELECT FROM strata.create_model('daily', 'SELECT day, sum(v) FROM src GROUP BY 1', 'day', '1 day',
    '2025-01-01', stop => '2025-01-04', partition_width => '1 day');
SELECT FROM strata.create_model('copy', 'TABLE daily', 'day', '1 day', '2025-01-01', stop => '2025-01-04');
SELECT strata.set_upkeep(model, 'finest') FROM strata.models \g /dev/null

-- Lists what is owed, refreshes it, and counts the rows that differ from those of the source.
CREATE FUNCTION mended(OUT owed text, OUT wrong bigint) LANGUAGE plpgsql AS $$
BEGIN
    SELECT string_agg(format('%s %s', model, s.owed), ', ' ORDER BY model::text) INTO owed
        FROM strata.status s WHERE s.owed > 0;
    PERFORM strata.refresh('total'), strata.refresh('copy');
    WITH stored AS (SELECT m::text FROM m UNION ALL SELECT total::text FROM total
                    UNION ALL SELECT daily::text FROM daily UNION ALL SELECT copy::text FROM copy),
         days AS (SELECT (day, sum(v))::text FROM src GROUP BY day),
         right_rows AS (SELECT (k, count(*), sum(v))::text FROM src GROUP BY k
                        UNION ALL SELECT ROW(sum(v))::text FROM src UNION ALL TABLE days UNION ALL TABLE days)
    SELECT count(*) INTO wrong
    FROM ((TABLE stored EXCEPT ALL TABLE right_rows) UNION ALL (TABLE right_rows EXCEPT ALL TABLE stored)) d;
END $$;
SELECT wrong FROM mended();

-- A plain write is refused.
DELETE FROM m;

-- TRUNCATE, of a model or of one partition.
TRUNCATE m;
SELECT * FROM mended();
TRUNCATE daily_p20250102;
SELECT * FROM mended();
TRUNCATE src, m, total, daily, copy;
SELECT wrong FROM mended();

-- A load of the source and the model under the replica role; and a cleaner's DELETE.
SET session_replication_role = replica;
INSERT INTO src TABLE seed;
INSERT INTO m SELECT k, count(*), sum(v) FROM seed GROUP BY 1;
RESET session_replication_role;
SELECT * FROM mended();
SET session_replication_role = replica;
DELETE FROM m;
UPDATE daily SET sum = 0;
SELECT * FROM mended();
RESET session_replication_role;

-- DISABLE TRIGGER holds until ENABLE TRIGGER, through any refresh in between.
ALTER TABLE m DISABLE TRIGGER ALL;
SELECT * FROM mended();
UPDATE m SET sum = 0;
SELECT * FROM mended();
DELETE FROM m WHERE k = 1;
ALTER TABLE m ENABLE TRIGGER ALL;
DELETE FROM m;
SELECT * FROM mended();
SET session_replication_role = replica;
DELETE FROM m;
RESET session_replication_role;
SELECT * FROM mended();

-- All that is for the owner alone.
CREATE ROLE regress_tool;
GRANT USAGE ON SCHEMA tool_writes TO regress_tool;
GRANT ALL ON m TO regress_tool;
ALTER TABLE m DISABLE TRIGGER strata_guard;
SET ROLE regress_tool;
TRUNCATE m;
DELETE FROM m;
RESET ROLE;
ALTER TABLE m ENABLE TRIGGER strata_guard;

-- A write under allow_writes stays, and reaches the models downstream.
SET strata.allow_writes = on;
UPDATE daily_p20250102 SET sum = 1000;
RESET strata.allow_writes;
SELECT owed FROM mended();
TABLE copy ORDER BY 1;

-- Rows that cannot be derived again go only under allow_writes.
SELECT FROM strata.set_frontier('src', since => '2025-01-02');
TRUNCATE daily;
TRUNCATE daily_p20250102;
SELECT FROM strata.set_frontier('src', since => '-infinity');
SELECT * FROM mended();
SELECT FROM strata.seal_after('daily', '1 day');
SELECT * FROM mended();
SET session_replication_role = replica;
DELETE FROM daily;
RESET session_replication_role;
SELECT FROM strata.alter_model('m', history => '1 day');
TRUNCATE m;
SELECT FROM strata.create_cursor_model('taken', 'SELECT id, v FROM src', 'id');
TRUNCATE taken;
SELECT sum(rows) FROM strata.refresh('taken');
TRUNCATE taken;

-- There, TRUNCATE also resets the floor and the seals.
SET strata.allow_writes = on;
TRUNCATE src, m, total, daily, copy, taken;
RESET strata.allow_writes;
INSERT INTO src SELECT id, day, k, 2 * v FROM seed WHERE id <= 6;
SELECT wrong FROM mended();
SELECT sum(rows) FROM strata.refresh('taken');

-- A tool that copies a table and relies on a trigger must keep off the catalog.
CREATE TRIGGER copier AFTER INSERT ON strata.catalog_changes
    FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();

DROP TABLE total, m, copy, daily, taken;
DROP SCHEMA tool_writes CASCADE;
DROP ROLE regress_tool;

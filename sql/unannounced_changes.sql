-- What no event announces, a refresh finds.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE ROLE regress_unannounced_owner BYPASSRLS;
CREATE ROLE regress_unannounced_group;
CREATE SCHEMA unannounced;
GRANT ALL ON SCHEMA unannounced TO regress_unannounced_owner;
SET search_path = unannounced;
\set ECHO none
\i sql/support/caught_up.sql
\set ECHO all
CREATE PROCEDURE without_events(commands text) LANGUAGE plpgsql AS $$
DECLARE
    triggers constant name[] := ARRAY(SELECT evtname FROM pg_event_trigger);
    each name;
BEGIN
    FOREACH each IN ARRAY triggers LOOP EXECUTE format('ALTER EVENT TRIGGER %I DISABLE', each); END LOOP;
    EXECUTE commands;
    FOREACH each IN ARRAY triggers LOOP EXECUTE format('ALTER EVENT TRIGGER %I ENABLE ALWAYS', each); END LOOP;
END $$;
CREATE VIEW last_scope AS SELECT scope FROM strata.builds WHERE model::text = 'm' ORDER BY started_at DESC LIMIT 1;

CREATE TABLE src AS SELECT n % 3 AS k, n AS v FROM generate_series(1, 12) n;
CREATE VIEW facts AS TABLE src;
GRANT SELECT, TRIGGER ON src, facts TO regress_unannounced_owner;
ALTER TABLE src ENABLE ROW LEVEL SECURITY;
CREATE POLICY for_all ON src USING (k = 0);
CREATE POLICY for_group ON src TO regress_unannounced_group USING (k = 1);
SET ROLE regress_unannounced_owner;
CALL strata.materialize('m', 'SELECT k, count(*), sum(v) FROM src GROUP BY 1');
RESET ROLE;

-- A role's rights, for refresh() and for a tick.
ALTER ROLE regress_unannounced_owner NOBYPASSRLS;
SELECT * FROM caught_up();
SELECT array_agg(k ORDER BY k) FROM m;
GRANT regress_unannounced_group TO regress_unannounced_owner;
CALL strata.run();
SELECT array_agg(k ORDER BY k) FROM m;
ALTER ROLE regress_unannounced_owner RENAME TO regress_unannounced_renamed;
SELECT * FROM caught_up();
DROP TABLE m;

-- A view that comes to read a model, which the same refresh then brings up to date.
CREATE TABLE other AS SELECT 7 AS k, 1 AS v;
CALL strata.materialize('upstream', 'TABLE other');
CALL strata.materialize('m', 'SELECT k, count(*), sum(v) FROM facts GROUP BY 1');
SELECT FROM strata.set_upkeep('m', 'finest');
CALL without_events('CREATE OR REPLACE VIEW facts AS TABLE upstream');
UPDATE other SET v = 5;
SELECT model, reason FROM strata.refresh('m');
TABLE m;
CREATE OR REPLACE VIEW facts AS TABLE src;
DROP TABLE upstream;
SELECT * FROM caught_up();

-- A source's triggers, and a model's guard.
CALL without_events('DROP TRIGGER strata_track_rows ON src');
UPDATE src SET v = v + 1;
SELECT input, tracked FROM strata.inputs;
SELECT * FROM caught_up();
SELECT input, tracked FROM strata.inputs;
CALL without_events('ALTER TABLE src DISABLE TRIGGER ALL');
UPDATE src SET v = v + 1;
ALTER TABLE src ENABLE TRIGGER ALL;
SELECT * FROM caught_up();
CALL without_events('DROP TRIGGER strata_guard ON m');
DELETE FROM m;
SELECT * FROM caught_up();
DELETE FROM m;

-- A child that is made as TimescaleDB makes a chunk: in the writer's transaction, with one trigger.
BEGIN;
CALL without_events('CREATE TABLE chunk () INHERITS (src);
    CREATE TRIGGER strata_track_rows AFTER INSERT OR UPDATE OR DELETE ON chunk
        FOR EACH ROW EXECUTE FUNCTION strata.track_writes()');
INSERT INTO chunk VALUES (1, 100);
COMMIT;
SELECT * FROM caught_up();
TABLE last_scope;

-- A temporary child's rows are this session's alone.
CREATE TEMP TABLE mine () INHERITS (src);
INSERT INTO mine VALUES (9, 9);
SELECT FROM strata.restate('m');
SELECT * FROM caught_up();
SELECT (SELECT count(*) FROM src WHERE k = 9) AS seen_here, (SELECT count(*) FROM m WHERE k = 9) AS stored;

DROP TABLE m;
DROP SCHEMA unannounced CASCADE;
DROP ROLE regress_unannounced_renamed, regress_unannounced_group;

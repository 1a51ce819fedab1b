-- The life of the tracking triggers: who may have them made, what keeps them, and when they go.
CREATE SCHEMA tracking_triggers;
SET search_path = tracking_triggers;
SET timezone = 'UTC';
SET datestyle = 'ISO';

CREATE TABLE "Odd ""log""" ("Seen At" timestamptz, filed date, n int);
INSERT INTO "Odd ""log""" VALUES ('2020-01-01', '2020-01-01', 1);
CREATE VIEW log AS TABLE "Odd ""log""";
CREATE VIEW triggers AS
    SELECT tgname, tgenabled
    FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid
    WHERE tgname LIKE 'strata\_track%' AND relnamespace = 'tracking_triggers'::regnamespace ORDER BY 1;
CREATE FUNCTION rebuilt(model regclass) RETURNS date[] LANGUAGE sql
    AS 'SELECT array_agg(lower(period)::date) FROM strata.refresh(model)';

-- Models share the triggers, which go with the last of them.
SELECT strata.create_model('seen', 'SELECT "Seen At" AS at, n FROM log', 'at', '1 day', '2020-01-01',
    stop => '2020-01-05', track => true);
SELECT strata.create_model('filed', 'SELECT filed, n FROM log', 'filed', '1 day', '2020-01-01',
    stop => '2020-01-05', track => true);
TABLE triggers;
SELECT rebuilt('seen'), rebuilt('filed');
INSERT INTO log VALUES ('2020-01-04', '2020-01-03');
SELECT rebuilt('seen'), rebuilt('filed');
DROP TABLE filed;
TABLE triggers;
SELECT strata.alter_model('seen', track => false);
TABLE triggers;
INSERT INTO log VALUES ('2020-01-02');
SELECT rebuilt('seen');
SELECT strata.alter_model('seen', track => true, forward_only => true);
SELECT * FROM strata.verify('seen');

-- Renames are followed.
ALTER TABLE "Odd ""log""" RENAME TO entries;
ALTER TABLE entries RENAME "Seen At" TO at;
INSERT INTO entries VALUES ('2020-01-03');
SELECT rebuilt('seen');

-- The triggers cannot be taken away by name.
DROP TRIGGER strata_track_rows ON entries;
ALTER TABLE entries DISABLE TRIGGER strata_track_rows;
ALTER TRIGGER strata_track_truncate ON entries RENAME TO mine;
CREATE OR REPLACE TRIGGER strata_track_rows BEFORE UPDATE ON entries
    FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();

-- They stay on when a loader turns all triggers off, and fire always after it turns them on again.
ALTER TABLE entries DISABLE TRIGGER ALL;
INSERT INTO entries VALUES ('2020-01-04');
ALTER TABLE entries ENABLE TRIGGER ALL;
SELECT rebuilt('seen');
ALTER TABLE entries ENABLE REPLICA TRIGGER strata_track_rows;
TABLE triggers;

-- strata.allow_writes lets changes go unseen.
SET strata.allow_writes = on;
ALTER TABLE entries DISABLE TRIGGER USER;
INSERT INTO entries VALUES ('2020-01-04');
RESET strata.allow_writes;
ALTER TABLE entries ENABLE TRIGGER USER;
TABLE triggers;
SELECT rebuilt('seen');

-- Once its time column is gone, a change touches every interval.
ALTER TABLE entries ADD noted date;
SELECT strata.set_input('seen', 'entries', time_column => 'noted');
ALTER TABLE entries DROP noted;
INSERT INTO entries VALUES ('2020-01-02');
SELECT rebuilt('seen');

-- Their function serves no other purpose.
CREATE TRIGGER mine BEFORE INSERT ON entries FOR EACH ROW EXECUTE FUNCTION strata.track_writes();
INSERT INTO entries VALUES ('2020-01-02');
DROP TRIGGER mine ON entries;

-- A transaction may write to a source and then drop its reader.
BEGIN;
INSERT INTO entries VALUES ('2020-01-02');
SELECT 'seen'::regclass::oid AS seen \gset
DROP TABLE seen;
COMMIT;
SELECT count(*) FROM strata.catalog_changes WHERE model = :seen;
TABLE triggers;

-- One input can be left out.
CREATE TABLE labels (n int, label text);
SELECT strata.create_model('labelled', 'SELECT at, label FROM entries LEFT JOIN labels USING (n)',
    'at', '1 day', '2020-01-01', stop => '2020-01-05', track => true);
SELECT strata.set_input('labelled', 'labels', track => false);
SELECT rebuilt('labelled');
INSERT INTO labels VALUES (1, 'one');
SELECT rebuilt('labelled');
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'labels'::regclass;
DROP TABLE labelled;

-- Inputs that cannot be tracked are named, and the rest are tracked.
CREATE UNLOGGED TABLE scratch (n int);
CREATE MATERIALIZED VIEW summary AS SELECT 1 AS n;
SELECT strata.create_model('mixed', $$
    SELECT at FROM entries JOIN scratch USING (n) JOIN summary USING (n) JOIN pg_am ON amname = 'heap' $$,
    'at', '1 day', '2020-01-01', track => true);
SELECT input, tracked FROM strata.inputs WHERE model = 'mixed'::regclass ORDER BY input::text;
SELECT strata.set_input('mixed', 'scratch', track => true);
DROP TABLE mixed;

-- Tracking needs the TRIGGER privilege, and letting go needs none.
CREATE ROLE regress_tracking_analyst;
GRANT USAGE, CREATE ON SCHEMA tracking_triggers TO regress_tracking_analyst;
GRANT SELECT ON entries, triggers TO regress_tracking_analyst;
PREPARE create_mine AS SELECT strata.create_model('mine', 'SELECT at FROM entries', 'at', '1 day',
    '2020-01-01', stop => '2020-01-05', track => true);
SET ROLE regress_tracking_analyst;
EXECUTE create_mine;
RESET ROLE;
GRANT TRIGGER ON entries TO regress_tracking_analyst;
SET ROLE regress_tracking_analyst;
EXECUTE create_mine;
RESET ROLE;
REVOKE TRIGGER ON entries FROM regress_tracking_analyst;
SET ROLE regress_tracking_analyst;
SELECT count(*) FROM triggers;
DROP TABLE mine;
SELECT count(*) FROM triggers;
RESET ROLE;

-- The source itself can be dropped, and the model keeps its rows.
EXECUTE create_mine;
SELECT rebuilt('mine');
SET client_min_messages = warning;
DROP TABLE entries CASCADE;
SELECT count(*) FROM mine;

DROP SCHEMA tracking_triggers CASCADE;
DROP ROLE regress_tracking_analyst;

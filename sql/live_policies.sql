-- A live view follows the policies that bear on its owner now, though no event tells of a role's change.
CREATE SCHEMA live_policies;
SET search_path = live_policies;
SET client_min_messages = warning;
\pset tuples_only on
\pset format unaligned
CREATE ROLE regress_staff;
CREATE ROLE regress_clerk IN ROLE regress_staff;
GRANT ALL ON SCHEMA live_policies TO regress_clerk;
CREATE TABLE notes AS SELECT date '2024-01-01' + n % 3 AS day, n % 2 = 0 AS is_secret FROM generate_series(1, 60) n;
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY open ON notes USING (NOT is_secret);
CREATE POLICY staff ON notes TO regress_staff USING (true);
GRANT SELECT, TRIGGER ON notes TO regress_clerk;

SET ROLE regress_clerk;
\set query 'SELECT day, count(*) FROM notes GROUP BY 1'
CALL strata.materialize('whole', :'query');
SELECT count(*) FROM strata.refresh(
    strata.create_model('daily', :'query', 'day', '1 day', '2024-01-01', stop => '2024-01-04'));
SELECT strata.create_live_view('whole', 'whole_live'), strata.create_live_view('daily', 'daily_live');
RESET ROLE;
CREATE VIEW counts AS SELECT (SELECT sum(count) FROM whole_live) AS whole, (SELECT sum(count) FROM daily_live) AS daily;

-- With nothing changed, the source is not read.
BEGIN;
SELECT pg_stat_get_xact_numscans('notes'::regclass) AS scans \gset
TABLE counts;
SELECT pg_stat_get_xact_numscans('notes'::regclass) - :scans;
COMMIT;

REVOKE regress_staff FROM regress_clerk;
TABLE counts;
SELECT count(*) FROM unnest('{whole, daily}'::regclass[]) model, strata.refresh(model);
ALTER ROLE regress_clerk BYPASSRLS;
TABLE counts;

SET client_min_messages = error;
DROP SCHEMA live_policies CASCADE;
DROP ROLE regress_clerk, regress_staff;

-- A model's versions: as_of, version_at and changes, compaction, and who may read them.
\set SHOW_CONTEXT never
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA past;
SET search_path = past;

CREATE TABLE sales (day date, region text, amount int);
INSERT INTO sales VALUES ('2020-01-01', 'north', 1), ('2020-01-01', 'south', 2),
    ('2020-01-02', 'north', 3), ('2020-01-02', 'north', 3), ('2020-01-02', NULL, NULL);
SELECT strata.create_model('copy', 'TABLE sales', 'day', '1 day', '2020-01-01', stop => '2020-01-03',
    track => true);
CREATE VIEW versions AS SELECT version, oldest_version FROM strata.status WHERE model = 'copy'::regclass;

-- Without history there are versions, but none can be read.
SELECT count(*) FROM strata.refresh('copy');
TABLE versions;
SELECT * FROM strata.as_of(NULL::copy, 1);
SELECT * FROM strata.changes(NULL::copy);
SELECT strata.version_at('copy', now());

-- History begins with the version that is current. Only a change of rows makes another.
SELECT strata.alter_model('copy', history => '1 day');
SELECT strata.restate('copy');
SELECT method FROM strata.refresh('copy');
TABLE versions;
SELECT clock_timestamp() AS during_1 \gset
UPDATE sales SET amount = 20 WHERE region = 'south';
SELECT count(*) FROM strata.refresh('copy');
SELECT clock_timestamp() AS during_2 \gset
DELETE FROM sales WHERE ctid = (SELECT min(ctid) FROM sales WHERE amount = 3) OR region IS NULL;
SELECT count(*) FROM strata.refresh('copy');
TABLE versions;
SELECT v, a.* FROM generate_series(1, 3) v, strata.as_of(NULL::copy, v) a ORDER BY 1, 2, 3;
SELECT * FROM strata.changes(NULL::copy) ORDER BY 1, 2, 3;
SELECT version, diff FROM strata.changes(NULL::copy, 1);
SELECT * FROM strata.changes(NULL::copy, 3);
SELECT strata.version_at('copy', :'during_1') AS one, strata.version_at('copy', :'during_2') AS two,
    strata.version_at('copy', 'infinity') AS three;

-- What cannot be answered in full is not answered.
SELECT * FROM strata.as_of(NULL::copy, 0);
\echo :LAST_ERROR_SQLSTATE
SELECT * FROM strata.changes(NULL::copy, 0);
SELECT * FROM strata.as_of(NULL::copy, 4);
\echo :LAST_ERROR_SQLSTATE
SELECT * FROM strata.changes(NULL::copy, 4);
SELECT * FROM strata.as_of(NULL::copy, NULL);
SELECT * FROM strata.as_of(NULL::sales, 1);
SELECT * FROM strata.changes('copy'::regclass);
SELECT * FROM strata.changes(ROW(1, 2));
\set VERBOSITY terse
SELECT strata.version_at('copy', '2020-01-01');
SELECT strata.version_at('copy', '-infinity');
\set VERBOSITY default

-- A renamed column is renamed in the past too, and an added one is NULL there.
ALTER TABLE copy RENAME amount TO total;
SELECT strata.alter_model('copy', 'SELECT *, amount * 2 AS twice FROM sales');
SELECT count(*) FROM strata.refresh('copy');
SELECT v, a.* FROM generate_series(3, 4) v, strata.as_of(NULL::copy, v) a ORDER BY 1, 2, 3;

-- Reading the past takes SELECT on the whole model, and obeys its policies.
CREATE ROLE regress_past_owner;
CREATE ROLE regress_past_reader;
GRANT USAGE, CREATE ON SCHEMA past TO regress_past_owner, regress_past_reader;
GRANT SELECT ON sales TO regress_past_owner;
ALTER TABLE copy OWNER TO regress_past_owner;
GRANT SELECT (day) ON copy TO regress_past_reader;
SET ROLE regress_past_reader;
SELECT day FROM strata.as_of(NULL::copy, 1);
SELECT version FROM strata.changes(NULL::copy);
SELECT strata.version_at('copy', 'infinity');
RESET ROLE;
GRANT SELECT ON copy TO regress_past_reader;
CREATE VIEW seen WITH (security_invoker) AS SELECT
    (SELECT array_agg(total ORDER BY total) FROM copy) AS present,
    (SELECT array_agg(total ORDER BY total) FROM strata.as_of(NULL::copy, 1)) AS at_1,
    (SELECT array_agg(diff * (data).total ORDER BY version, diff, data) FROM strata.changes(NULL::copy)) AS feed;
GRANT SELECT ON seen TO PUBLIC;
SET ROLE regress_past_reader;
TABLE seen;
TABLE copy_strata_history;
RESET ROLE;

-- No policy, no rows.
ALTER TABLE copy ENABLE ROW LEVEL SECURITY;
SET ROLE regress_past_reader;
TABLE seen;
RESET ROLE;

-- A policy that reads another table, under that table's own policy.
CREATE TABLE access (who name, region text);
INSERT INTO access VALUES ('regress_past_reader', 'south'), ('somebody else', 'north');
ALTER TABLE access ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON access USING (who = current_user);
CREATE POLICY by_region ON copy USING (EXISTS (SELECT FROM access a WHERE a.region = copy.region));
SET ROLE regress_past_reader;
SELECT * FROM strata.as_of(NULL::copy, 1);
RESET ROLE;
GRANT SELECT ON access TO PUBLIC;
SET ROLE regress_past_reader;
TABLE seen;
SET row_security = off;
SELECT * FROM strata.as_of(NULL::copy, 1);
RESET row_security;
RESET ROLE;

-- A restrictive policy on the whole row, and one on where the row is stored.
CREATE POLICY small ON copy AS RESTRICTIVE USING ((to_jsonb(copy) ->> 'total')::int < 10);
SET ROLE regress_past_reader;
TABLE seen;
RESET ROLE;
CREATE POLICY placed ON copy AS RESTRICTIVE USING (tableoid <> 0);
SET ROLE regress_past_reader;
TABLE seen;
RESET ROLE;
DROP POLICY placed ON copy;

-- The owner is bound only by FORCE.
SET ROLE regress_past_owner;
TABLE seen;
ALTER TABLE copy FORCE ROW LEVEL SECURITY;
TABLE seen;
RESET ROLE;
DROP VIEW seen;

-- Compaction keeps the version that was current when the window began, and all since.
SELECT strata.alter_model('copy', history => '1 hour');
UPDATE strata.catalog_versions SET published_at = published_at - interval '2 hours'
    WHERE model = 'copy'::regclass AND version <= 3;
CALL strata.run('copy');
TABLE versions;
SELECT DISTINCT version FROM copy_strata_history;
SELECT * FROM strata.changes(NULL::copy) ORDER BY 1, 2, 3;
SELECT * FROM strata.changes(NULL::copy, 2);

-- A refresh compacts too, however many versions are due.
DO $$
BEGIN
    FOR i IN 1..150 LOOP
        UPDATE sales SET amount = amount + 1 WHERE region = 'south';
        PERFORM strata.refresh('copy');
    END LOOP;
END $$;
UPDATE strata.catalog_versions SET published_at = published_at - interval '2 hours'
    WHERE model = 'copy'::regclass AND version <= 140;
UPDATE sales SET amount = 0 WHERE region = 'south';
SELECT count(*) FROM strata.refresh('copy');
TABLE versions;
SELECT total FROM strata.as_of(NULL::copy, 140) WHERE region = 'south';

-- A direct write leaves no differences, so history begins again and holds nothing that was erased.
SET strata.allow_writes = on;
DELETE FROM copy WHERE region = 'south';
RESET strata.allow_writes;
TABLE versions;
SELECT count(*) FROM copy_strata_history;
SELECT * FROM strata.changes(NULL::copy, 155);
SELECT * FROM strata.changes(NULL::copy) ORDER BY 1, 2, 3;

-- A trigger that changes rows on their way in is found out.
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.twice := -1; RETURN NEW; END';
CREATE TRIGGER meddle BEFORE INSERT ON copy FOR EACH ROW EXECUTE FUNCTION meddle();
UPDATE sales SET amount = 5 WHERE region = 'south';
SELECT count(*) FROM strata.refresh('copy');
SELECT * FROM strata.as_of(NULL::copy, 156);

-- Resetting history drops it.
SELECT strata.alter_model('copy', reset => '{history}');
TABLE versions;
SELECT to_regclass('copy_strata_history');

-- Any type can be kept, with or without an equality operator, and at any size.
CREATE TYPE pair AS (a int, b text);
CREATE TABLE odd AS SELECT json '{"a": 1}' AS version, point(1, 2) AS diff, ROW(1, 'x')::pair AS data,
    1.0 AS c1, (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 1000) i) AS big;
SELECT strata.create_full_model('"Odd copy"', 'TABLE odd', history => '1 day');
SELECT count(*) FROM strata.refresh('"Odd copy"');
UPDATE odd SET c1 = 1.00;
SELECT count(*) FROM strata.refresh('"Odd copy"');
SELECT version, diff, data, c1, big = (SELECT big FROM odd) AS whole FROM strata.as_of(NULL::"Odd copy", 1);
SELECT version, diff, (data).c1, length((data).big) FROM strata.changes(NULL::"Odd copy");
SELECT count(*) FROM strata.as_of(NULL::"Odd copy", 0);

DROP VIEW versions;
DROP TABLE copy, "Odd copy";
DROP SCHEMA past CASCADE;
DROP ROLE regress_past_owner, regress_past_reader;

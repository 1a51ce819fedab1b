-- The intervals that a change marks tell a model's owner nothing that it may not read.
\set SHOW_CONTEXT never
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA hidden_times;
SET search_path = hidden_times;
CREATE ROLE regress_times_reader;
GRANT USAGE, CREATE ON SCHEMA hidden_times TO regress_times_reader;

CREATE TABLE births (id int, born date);
SELECT strata.create_full_model('people', 'TABLE births');
GRANT SELECT (id) ON people, births TO regress_times_reader;
GRANT TRIGGER ON births TO regress_times_reader;
SELECT count(*) FROM strata.refresh('people');

SET ROLE regress_times_reader;
SELECT strata.create_model('of_' || source, $$SELECT date '2020-01-01' AS day, count(id) FROM $$ || source,
        'day', '1 day', '2020-01-01', stop => '2020-01-06', track => true)
    FROM unnest('{people,births}'::text[]) source;
SELECT strata.set_input('of_people', 'people', time_column => 'born');
SELECT strata.set_input('of_births', 'births', time_column => 'born');
RESET ROLE;
GRANT SELECT (born) ON people, births TO regress_times_reader;
SET ROLE regress_times_reader;
SELECT strata.set_input('of_people', 'people', time_column => 'born');
SELECT strata.set_input('of_births', 'births', time_column => 'born');
RESET ROLE;

-- Adds one person to models that are current, and counts the intervals that this marks.
CREATE FUNCTION marked(OUT of_people bigint, OUT of_births bigint) LANGUAGE sql AS $$
    SELECT strata.refresh('of_people'), strata.refresh('of_births');
    INSERT INTO births VALUES (1, '2020-01-03');
    SELECT strata.refresh('people');
    SELECT (SELECT count(*) FROM strata.plan('of_people') WHERE period IS NOT NULL),
        (SELECT count(*) FROM strata.plan('of_births')) $$;
SELECT * FROM marked();

REVOKE SELECT (born) ON people, births FROM regress_times_reader;
SELECT * FROM marked();
GRANT SELECT (born) ON people, births TO regress_times_reader;
SELECT * FROM marked();

ALTER TABLE people ENABLE ROW LEVEL SECURITY;
ALTER TABLE births ENABLE ROW LEVEL SECURITY;
SELECT * FROM marked();
ALTER ROLE regress_times_reader BYPASSRLS;
SELECT * FROM marked();
ALTER ROLE regress_times_reader NOBYPASSRLS;
SELECT * FROM marked();

DROP TABLE of_people, of_births, people;
DROP SCHEMA hidden_times CASCADE;
DROP ROLE regress_times_reader;

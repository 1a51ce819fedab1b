-- No message, plan or catalog table gives a value to a role that may not read the row.
CREATE SCHEMA withheld;
SET search_path = withheld;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE ROLE regress_scheduler;
CREATE ROLE regress_north;
CREATE ROLE regress_backup IN ROLE pg_read_all_data;
GRANT USAGE ON SCHEMA withheld TO PUBLIC;

CREATE TABLE pay (id int, day date, region text, amount text);
INSERT INTO pay VALUES (777001, '2024-01-01', 'north', '10');
ALTER TABLE pay ENABLE ROW LEVEL SECURITY;
SELECT strata.create_model('totals',
    'SELECT day, region, sum(amount::int) AS total FROM pay GROUP BY 1, 2',
    'day', '1 day', '2024-01-01', stop => '2024-01-02', track => true);
SELECT strata.create_live_view('totals', 'totals_live');
ALTER TABLE totals ENABLE ROW LEVEL SECURITY, ADD CONSTRAINT modest CHECK (total < 1000);
CREATE POLICY north ON totals TO regress_north USING (region = 'north');
GRANT UPDATE ON totals TO regress_scheduler;
GRANT SELECT ON totals, totals_live TO regress_north;
CALL strata.run('totals');

CREATE FUNCTION rows_of(relation regclass, OUT result text) LANGUAGE plpgsql AS $$
    BEGIN EXECUTE format('SELECT string_agg(t::text, NULL) FROM %s t', relation) INTO result; END $$;

-- How often the text occurs in what the role can read of the extension's tables.
CREATE FUNCTION mentions(secret text) RETURNS bigint LANGUAGE sql AS $$
    SELECT sum(regexp_count(rows_of(oid), secret))
    FROM pg_class WHERE relnamespace = 'strata'::regnamespace AND relkind = 'r' $$;

-- A constraint's error has the row as its detail.
INSERT INTO pay VALUES (777002, '2024-01-01', 'south', '987654321');
SET ROLE regress_scheduler;
SELECT * FROM strata.refresh('totals');
CALL strata.run('totals');
SET ROLE regress_backup;
SELECT mentions('987654321');
RESET ROLE;
SELECT message, detail FROM strata.log WHERE sqlstate = '23514';

-- A cast's error has the value in its message. So has one that a function raises, whatever its code.
UPDATE pay SET amount = 'hush' WHERE region = 'south';
SET ROLE regress_scheduler;
SELECT * FROM strata.refresh('totals');
\echo :LAST_ERROR_SQLSTATE
SELECT * FROM strata.verify('totals');
CALL strata.run('totals');
SET ROLE regress_north;
SELECT * FROM totals_live;
RESET ROLE;
CALL strata.run('totals');
SELECT message FROM strata.log WHERE sqlstate = '22P02' AND message NOT LIKE 'could not build%';
SELECT last_error FROM strata.status WHERE model = 'totals'::regclass;
SET ROLE regress_backup;
SELECT mentions('hush');
RESET ROLE;

UPDATE pay SET amount = '42' WHERE region = 'south';
CREATE FUNCTION complain() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN RAISE check_violation USING MESSAGE = NEW::text, HINT = NEW::text; END $$;
CREATE TRIGGER complain BEFORE INSERT ON totals FOR EACH ROW EXECUTE FUNCTION complain();
SET ROLE regress_scheduler;
SELECT * FROM strata.refresh('totals');
RESET ROLE;
DROP TRIGGER complain ON totals;

-- Warnings are held to the same rule, and the owner finds them whole in the log.
SELECT strata.add_audit('totals', 'even', 'SELECT * FROM new_rows WHERE total = 42', false);
SELECT strata.add_audit('totals', 'broken',
    'SELECT * FROM new_rows WHERE total = 42 AND region::int > 0', false);
SET ROLE regress_scheduler;
SELECT rows FROM strata.refresh('totals');
RESET ROLE;
SELECT message, detail FROM strata.log WHERE message LIKE '%audit%' ORDER BY 1;

-- A cursor's floor is a value of a row.
SELECT strata.create_cursor_model('copied', 'SELECT id, region FROM pay', 'id');
GRANT UPDATE ON copied TO regress_scheduler;
SELECT rows FROM strata.refresh('copied');
SELECT line ~ '77700' AS shows_floor FROM strata.explain('copied') line WHERE line ~ 'Filter';
SET ROLE regress_scheduler;
SELECT trim(line) AS line FROM strata.explain('copied') line WHERE line ~ 'Filter';
RESET ROLE;

DROP SCHEMA withheld CASCADE;
DROP ROLE regress_scheduler, regress_north, regress_backup;

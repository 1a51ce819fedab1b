-- Intervals that are sealed at a set age.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE SCHEMA sealing;
SET search_path = sealing;

-- A sale of 0 units makes its month fail.
CREATE TABLE categories (id int PRIMARY KEY, name text);
CREATE TABLE sales (day date NOT NULL, category int, units int);
INSERT INTO categories VALUES (1, 'tools');
INSERT INTO sales SELECT make_date(2025, month, 10), 1, 10 * month FROM generate_series(1, 6) month;
SELECT $$ SELECT date_trunc('month', day)::date AS month, name, sum(units + 0 / units) AS units
          FROM sales JOIN categories ON id = category GROUP BY 1, 2 $$ AS query \gset
SELECT strata.create_model('billed', :'query', 'month', '1 month', '2025-01-01', stop => '2025-07-01', track => true);
SELECT strata.set_upkeep('billed', 'finest');
CREATE VIEW months AS
    SELECT month, name, units, state, reason, query_version
    FROM billed JOIN strata.intervals ON model = 'billed'::regclass AND lower(period) = month ORDER BY 1;

-- What is refused
SELECT strata.seal_after('billed', '-1 day');
SELECT strata.seal_after('sales', '1 day');
SELECT strata.seal_after(NULL, '1 day');
SELECT strata.create_full_model('whole', 'TABLE categories');
SELECT strata.seal_after('whole', '1 day');
DROP TABLE whole;
CREATE ROLE regress_sealing;
GRANT USAGE ON SCHEMA sealing TO regress_sealing;
SET ROLE regress_sealing;
SELECT strata.seal_after('billed', '1 day');
RESET ROLE;

-- The refresh that seals a month first does what it owes.
SELECT strata.seal_after('billed', '5 days');
SELECT value FROM strata.options WHERE name = 'seal_after';
CALL strata.run('billed', '2025-02-05 23:59');
TABLE months;
INSERT INTO sales VALUES ('2025-01-31', 1, 1);
SELECT lower(period)::date, reason FROM strata.refresh('billed', '2025-02-06');
TABLE months;

-- A run with nothing to build seals too.
CALL strata.run('billed', '2025-03-01');
CALL strata.run('billed', '2025-03-06');
TABLE months;

-- A late row and a renamed category
CALL strata.run('billed', '2025-04-01');
INSERT INTO sales VALUES ('2025-01-31', 1, 100), ('2025-03-31', 1, 100);
CALL strata.run('billed', '2025-04-01');
TABLE months;
UPDATE categories SET name = 'hardware';
SELECT lower(period)::date, reason FROM strata.plan('billed', '2025-04-01');
CALL strata.run('billed', '2025-04-01');
TABLE months;

-- A redeployment with a new query
SELECT strata.create_model('billed', replace(:'query', 'name,', 'upper(name) AS name,'), 'month', '1 month', '2025-01-01',
    stop => '2025-07-01', track => true, or_replace => true);
CALL strata.run('billed', '2025-04-01');
TABLE months;
SELECT value FROM strata.options WHERE name = 'seal_after';

-- Everything else takes a sealed month as it is.
SELECT strata.restate('billed', '2025-01-01', '2025-02-01');
SELECT strata.assert_covered('billed', '2025-01-01', '2025-04-01');
SELECT count(*) AS findings FROM strata.verify('billed');
SELECT strata.create_live_view('billed', 'billed_live');
SELECT * FROM billed_live WHERE month < '2025-05-01' ORDER BY 1;

-- A failing month is not sealed, here or downstream. The others are.
SELECT strata.create_model('copied', 'TABLE billed', 'month', '1 month', '2025-01-01',
    track => false);
SELECT strata.create_model('recopied', 'TABLE copied', 'month', '1 month', '2025-01-01',
    track => false);
CALL strata.run('recopied', '2025-04-01');
SELECT strata.seal_after('recopied', '5 days');
INSERT INTO sales VALUES ('2025-03-31', 1, 0), ('2025-03-31', 1, 1000);
CALL strata.run('recopied', '2025-05-10');
TABLE months;
SELECT lower(period)::date, state FROM strata.intervals WHERE model = 'recopied'::regclass AND lower(period) < '2025-05-01';
DELETE FROM sales WHERE units = 0;

-- Nor is one whose upstream has yet to take a change.
SELECT count(*) FROM strata.refresh('recopied', '2025-05-10', upstream => false);
SELECT state FROM strata.intervals WHERE model = 'recopied'::regclass AND lower(period) = '2025-03-01';
CALL strata.run('recopied', '2025-05-10');
SELECT month, units, state FROM recopied JOIN strata.intervals ON model = 'recopied'::regclass AND lower(period) = month ORDER BY 1;
DROP TABLE recopied, copied;

-- A longer age reopens nothing, and NULL everything.
SELECT strata.seal_after('billed', '100 years');
CALL strata.run('billed');
SELECT state, timeline FROM strata.status;
SET client_min_messages = notice;
SELECT strata.seal_after('billed', NULL);
SET client_min_messages = warning;
CALL strata.run('billed');
SELECT month, name, units, state,
       (SELECT sum(units) FROM sales WHERE date_trunc('month', day) = month) AS expected FROM months;

-- A chained model goes on from its sealed rows, and seals nothing after a month that is failing.
SELECT strata.create_model('to_date', $$
    SELECT $1::date AS month, sum(units) AS units
    FROM (SELECT * FROM strata.previous_rows() AS p(units numeric)
          UNION ALL SELECT units + 0 / units FROM sales WHERE day >= $1 AND day < $2) x $$,
  'month', '1 month', '2025-01-01', stop => '2025-07-01', track => true);
CALL strata.run('to_date');
SELECT strata.seal_after('to_date', '0');
INSERT INTO sales VALUES ('2025-03-31', 1, 0);
CALL strata.run('to_date');
SELECT timeline FROM strata.status WHERE model = 'to_date'::regclass;
INSERT INTO sales VALUES ('2025-01-31', 1, 1000000);
UPDATE sales SET units = 5 WHERE units = 0;
CALL strata.run('to_date');
SELECT timeline, (SELECT max(units) FROM to_date), (SELECT sum(units) FROM sales WHERE units < 1000000) AS expected
FROM strata.status WHERE model = 'to_date'::regclass;

DROP SCHEMA sealing CASCADE;
DROP ROLE regress_sealing;

-- set_upkeep, advise, strata.options and strata.builds.
CREATE SCHEMA upkeep;
SET search_path = upkeep;
\i sql/support/built.sql

CREATE TABLE shops (id int PRIMARY KEY, town text);
INSERT INTO shops VALUES (1, 'Ayr'), (2, 'Bath');
CREATE TABLE sales (day date, shop int, amount int);
INSERT INTO sales VALUES ('2020-01-01', 1, 1), ('2020-01-02', 2, 1), ('2020-01-03', 1, 1);
SELECT strata.create_model('daily',
    'SELECT day, town, count(DISTINCT amount) FROM sales JOIN shops ON id = shop GROUP BY 1, 2',
    'day', '1 day', '2020-01-01', stop => '2020-01-04', track => false);
SELECT name, value FROM strata.options WHERE model = 'daily'::regclass ORDER BY name COLLATE "C";

-- Each remedy works, until none is left.
CREATE VIEW advice AS SELECT * FROM strata.advise('daily') ORDER BY input::text, remedy;
SELECT strata.set_upkeep('daily', 'whole'), strata.alter_model('daily', publish => 'swap');
TABLE advice;
SELECT value FROM strata.options WHERE model = 'daily'::regclass AND name = 'upkeep';
SELECT DISTINCT remedy FROM advice ORDER BY 1 \gexec
TABLE advice;
SELECT remedy FROM advice \gexec
TABLE advice;
SELECT name, value FROM strata.options WHERE model = 'daily'::regclass AND name IN ('upkeep', 'key')
    ORDER BY 1;

-- Each build names the inputs that changed.
SELECT built('daily');
INSERT INTO sales VALUES ('2020-01-01', 1, 2), ('2020-01-02', 2, 2);
UPDATE shops SET town = 'Bray' WHERE id = 2;
SELECT built('daily');
SELECT strata.restate('daily', '2020-01-03');
SELECT built('daily');
SELECT strata.set_upkeep('daily', 'whole');
INSERT INTO sales VALUES ('2020-01-03', 1, 3);
SELECT built('daily');
SELECT period, reason, caused_by, scope, method, rows, query_time <= duration AS timed
    FROM strata.builds WHERE model = 'daily'::regclass ORDER BY started_at, period;

-- Under 'auto' a change of every row is a whole build, and under 'finest' it is not.
CREATE TABLE counters (id int PRIMARY KEY, n int);
INSERT INTO counters SELECT generate_series(1, 8000), 0;
SELECT fresh('copy', 'TABLE counters');
CREATE INDEX ON copy (id);
ANALYZE counters, copy;
UPDATE counters SET n = 1;
SELECT built('copy');
SELECT strata.set_upkeep('copy', 'auto');
UPDATE counters SET n = 2;
SELECT built('copy');
UPDATE counters SET n = 3 WHERE id = 1;
SELECT built('copy');

-- A cursor model is always kept whole.
SELECT strata.create_cursor_model('tail', 'TABLE counters', 'id');
SELECT value FROM strata.options WHERE model = 'tail'::regclass AND name = 'upkeep';
SELECT * FROM strata.advise('tail');
SELECT strata.set_upkeep('tail', 'finest');

-- Bad input changes nothing.
SELECT strata.set_upkeep('daily', 'fastest');
\echo :SQLSTATE
SELECT strata.set_upkeep('daily', '');
SELECT strata.set_upkeep('daily', NULL);
SELECT strata.set_upkeep(NULL, 'auto');
SELECT strata.set_upkeep('sales', 'auto');
SELECT strata.set_upkeep(0, 'auto');
SELECT * FROM strata.advise(NULL);
SELECT * FROM strata.advise('sales');
SELECT * FROM strata.advise(0);
SELECT * FROM strata.describe_options(NULL), strata.describe_builds(NULL);
SELECT * FROM strata.describe_options(0), strata.describe_builds('sales');
BEGIN READ ONLY;
SELECT count(*) FROM advice;
SELECT strata.set_upkeep('daily', 'auto');
ROLLBACK;

-- Only the owner sets it, and only a reader of the model learns anything.
CREATE ROLE regress_upkeep_reader;
GRANT USAGE ON SCHEMA upkeep TO regress_upkeep_reader;
GRANT SELECT ON daily TO regress_upkeep_reader;
SET ROLE regress_upkeep_reader;
SELECT strata.set_upkeep('daily', 'auto');
SELECT DISTINCT model FROM strata.options;
SELECT DISTINCT model FROM strata.builds;
SELECT * FROM strata.advise('daily');
SELECT * FROM strata.advise('copy');
SELECT * FROM strata.describe_options('copy');
SELECT * FROM strata.describe_builds('copy');
RESET ROLE;
SELECT value FROM strata.options WHERE model = 'daily'::regclass AND name = 'upkeep';

-- Nothing is left of a dropped model.
INSERT INTO counters VALUES (0, 0);
SELECT 'copy'::regclass::oid AS gone, 'counters'::regclass::oid AS source \gset
DROP SCHEMA upkeep CASCADE;
SELECT (SELECT count(*) FROM strata.catalog_options WHERE model = :gone) AS options,
    (SELECT count(*) FROM strata.catalog_builds WHERE model = :gone) AS builds,
    (SELECT count(*) FROM strata.catalog_input_columns WHERE model = :gone) AS columns,
    (SELECT count(*) FROM strata.catalog_changes WHERE model = :gone) AS marks,
    (SELECT count(*) FROM strata.catalog_captures WHERE input = :source) AS captures;
DROP ROLE regress_upkeep_reader;

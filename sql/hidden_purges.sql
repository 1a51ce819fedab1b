-- Losses of old rows that reach a model by a side door. None may change its history unasked.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA hidden_purges;
SET search_path = hidden_purges;
\pset tuples_only on
\pset format unaligned

CREATE VIEW six_days AS SELECT date '2025-01-01' + n AS day, 1 AS n FROM generate_series(0, 5) n;
CREATE FUNCTION define(query text, grain interval = '1 day') RETURNS regclass
    RETURN strata.create_model('m', query, 'day', grain, '2025-01-01', stop => '2025-01-07',
        origin => '2025-01-01', track => true);
CREATE FUNCTION refreshed() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM strata.refresh('m');
    RETURN (SELECT string_agg(n::text, ' ' ORDER BY day) FROM m);
END $$;

-- A running total behind two full models.
CREATE TABLE sales AS TABLE six_days;
CALL strata.materialize('running', 'SELECT day, sum(n) OVER (ORDER BY day) AS n FROM sales');
CALL strata.materialize('copied', 'TABLE running');
SELECT define('TABLE copied'), refreshed();
SELECT strata.set_frontier('sales', since => '2025-01-03');
DELETE FROM sales WHERE day < '2025-01-03';
SELECT refreshed();
SELECT strata.refresh('copied') IS NULL LIMIT 1;
SELECT state FROM strata.status WHERE model = 'm'::regclass;
SELECT strata.restate('m', discard => true), refreshed();
DROP TABLE m, copied, running, sales;

-- A moving sum behind a full model.
CREATE TABLE sales AS TABLE six_days;
CALL strata.materialize('moving', $$SELECT day, sum(n) OVER (ORDER BY day RANGE '2 days' PRECEDING) AS n FROM sales$$);
SELECT define('TABLE moving'), refreshed();
SELECT strata.set_frontier('sales', since => '2025-01-03');
DELETE FROM sales WHERE day < '2025-01-03';
SELECT refreshed();
SELECT strata.set_input('m', 'moving', before => '2 days'), refreshed();
DROP TABLE m, moving, sales;

-- A full model comes to read a copy, which has no frontier.
CREATE TABLE sales AS TABLE six_days;
CALL strata.materialize('copied', 'TABLE sales');
SELECT define($$SELECT strata.bucket('3 days', day::timestamptz, 'UTC', '2025-01-01') AS day, sum(n) AS n FROM copied GROUP BY 1$$, '3 days'), refreshed();
SELECT strata.set_frontier('sales', since => '2025-01-03');
DELETE FROM sales WHERE day < '2025-01-03';
SELECT refreshed();
CREATE TABLE copy AS TABLE sales;
SELECT strata.alter_model('copied', 'TABLE copy');
SELECT refreshed(), strata.restate('m'), refreshed();
DROP TABLE m, copied, sales, copy;

-- The frontier is declared for the parent of the partition that the model reads.
CREATE TABLE sales (day date, n int) PARTITION BY LIST (n);
CREATE TABLE ones PARTITION OF sales FOR VALUES IN (1);
INSERT INTO sales TABLE six_days UNION ALL TABLE six_days;
SELECT define('SELECT day, sum(n) AS n FROM ones GROUP BY 1'), refreshed();
SELECT strata.set_frontier('sales', since => '2025-01-03');
DELETE FROM sales WHERE day = '2025-01-02';
SELECT refreshed();
DROP TABLE m, sales;

-- The oldest partition comes back, and the next one does not.
CREATE TABLE sales (day date, n int) PARTITION BY RANGE (day);
CREATE TABLE first PARTITION OF sales FOR VALUES FROM ('2025-01-01') TO ('2025-01-03');
CREATE TABLE second PARTITION OF sales FOR VALUES FROM ('2025-01-03') TO ('2025-01-05');
CREATE TABLE third PARTITION OF sales FOR VALUES FROM ('2025-01-05') TO ('2025-01-07');
INSERT INTO sales TABLE six_days;
SELECT define('TABLE sales'), refreshed();
ALTER TABLE sales DETACH PARTITION first;
ALTER TABLE sales DETACH PARTITION second;
ALTER TABLE sales ATTACH PARTITION first FOR VALUES FROM ('2025-01-01') TO ('2025-01-03');
SELECT strata.restate('m');
SELECT refreshed();
ALTER TABLE sales ATTACH PARTITION second FOR VALUES FROM ('2025-01-03') TO ('2025-01-05');
SELECT refreshed();

-- The last partition goes, and leaves only the default one.
CREATE TABLE rest PARTITION OF sales DEFAULT;
DROP TABLE first;
DROP TABLE second;
DROP TABLE third;
SELECT refreshed();
SELECT strata.set_frontier('sales', since => '2025-01-07'), refreshed();
DROP TABLE m, sales;

-- reshape cannot compare rows, so it refuses after any such loss.
CREATE TABLE sales (id int, day date, n int) PARTITION BY RANGE (id);
CREATE TABLE first PARTITION OF sales FOR VALUES FROM (1) TO (2);
CREATE TABLE second PARTITION OF sales FOR VALUES FROM (2) TO (3);
INSERT INTO sales SELECT id, day, n FROM six_days, generate_series(1, 2) id;
SELECT define('SELECT day, sum(n) AS n FROM sales GROUP BY 1'), refreshed();
DROP TABLE first;
SELECT strata.reshape('m', 'SELECT sum(n) AS n, day FROM sales GROUP BY 2');
SELECT strata.set_frontier('sales', since => '2025-01-05');
SELECT strata.reshape('m', 'SELECT sum(n) AS n, day FROM sales GROUP BY 2');
SELECT refreshed();

DROP TABLE m;
DROP SCHEMA hidden_purges CASCADE;

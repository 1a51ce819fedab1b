-- What adopt seals, how it is reopened, and what else a time-range model takes over.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA adopted;
SET search_path = adopted;
CREATE VIEW seals AS SELECT model, count(*) FROM strata.intervals WHERE state = 'sealed' GROUP BY 1 ORDER BY model::text;

-- A source that merely begins at 09:00, or later than another, has lost nothing.
CREATE TABLE sales AS SELECT at, 10 AS amount FROM generate_series(timestamptz '2025-01-01 09:00', '2025-01-05 21:00', '12 hours') at;
CREATE TABLE refunds AS SELECT timestamptz '2025-01-04 10:00' AS at, -1 AS amount;
CREATE MATERIALIZED VIEW net AS
    SELECT at::date AS day, sum(amount) FROM (TABLE sales UNION ALL TABLE refunds) s GROUP BY 1;
CALL strata.adopt('net', time_column => 'day', grain => '1 day');
TABLE seals;
INSERT INTO refunds VALUES ('2025-01-01 01:00', -2);
SELECT lower(period), reason FROM strata.refresh('net');
SELECT * FROM net ORDER BY day;
DROP TABLE net;

-- One that has lost a day and a half is sealed, until restate names those days.
CREATE TABLE daily AS SELECT at::date AS day, sum(amount) FROM sales GROUP BY 1;
CREATE TABLE running AS SELECT day, sum(sum) OVER (ORDER BY day) AS total FROM daily;
CREATE TABLE archive AS SELECT * FROM sales WHERE at < '2025-01-02 12:00';
DELETE FROM sales WHERE at < '2025-01-02 12:00';
CALL strata.adopt('daily', 'SELECT at::date AS day, sum(amount) FROM sales GROUP BY 1', 'day', '1 day');
SELECT strata.restate('daily', to_time => '2025-01-04', discard => true);
SELECT strata.restate('daily', '2025-01-01', '2025-01-03');
TABLE seals;

-- A running total does not start again from the rows that are left.
CALL strata.adopt('running', 'SELECT at::date AS day, sum(sum(amount)) OVER (ORDER BY at::date) AS total FROM sales GROUP BY 1', 'day', '1 day');
SELECT * FROM running ORDER BY day;

INSERT INTO sales SELECT at, 11 FROM archive;
SELECT strata.restate('daily', '2025-01-01', '2025-01-03', discard => true),
       strata.restate('running', '2025-01-01', '2025-01-03', discard => true);
CALL strata.run('daily');
CALL strata.run('running');
TABLE seals;
SELECT * FROM daily JOIN running USING (day) ORDER BY day;

-- Rows of the future are kept, with a warning.
CREATE TABLE bookings AS SELECT date '2025-01-01' AS day UNION ALL SELECT '2999-01-01';
CREATE MATERIALIZED VIEW booked AS SELECT day, count(*) FROM bookings GROUP BY 1;
CALL strata.adopt('booked', time_column => 'day', grain => '1 day');
SELECT strata.create_live_view('booked', 'booked_now');
INSERT INTO bookings VALUES ('2999-01-01');
SELECT * FROM booked_now ORDER BY day;

-- The options of a key's index are kept. A column list in a publication would stop every refresh.
CREATE TABLE keyed (day date, n bigint, PRIMARY KEY (day) INCLUDE (n) WITH (fillfactor = 70),
                    UNIQUE (n, day) WITH (fillfactor = 60) DEFERRABLE INITIALLY DEFERRED);
CREATE INDEX doubled ON keyed ((n * 2));
ALTER INDEX doubled ALTER 1 SET STATISTICS 500;
SET client_min_messages = error;
CREATE PUBLICATION regress_days FOR TABLE keyed (day) WITH (publish_via_partition_root);
CALL strata.adopt('keyed', 'SELECT at::date AS day, count(*) AS n FROM sales GROUP BY 1', 'day', '1 day');
ALTER PUBLICATION regress_days SET TABLE keyed;
CALL strata.adopt('keyed', 'SELECT at::date AS day, count(*) AS n FROM sales GROUP BY 1', 'day', '1 day');
SELECT relname, reloptions, indimmediate FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = 'keyed'::regclass ORDER BY 1;
SELECT attstattarget FROM pg_attribute WHERE attrelid = 'doubled'::regclass;

DROP PUBLICATION regress_days;
-- Days of another zone are refused if their times show it, and otherwise get a warning.
SET client_min_messages = warning;
SET timezone = 'America/New_York';
CREATE TABLE calls AS SELECT generate_series(timestamptz '2025-01-01', '2025-01-05 23:00', '1 hour') AS at, 1 AS n;
INSERT INTO calls VALUES ('2025-01-03 22:00', 100);
CREATE MATERIALIZED VIEW by_instant AS SELECT date_trunc('day', at) AS day, sum(n) FROM calls GROUP BY 1;
CREATE MATERIALIZED VIEW by_date AS SELECT at::date AS day, sum(n) FROM calls GROUP BY 1;
SET timezone = 'UTC';
CALL strata.adopt('by_instant', time_column => 'day', grain => '1 day');
CALL strata.adopt('by_instant', time_column => 'day', grain => '1 day', time_zone => 'America/New_York');
CALL strata.adopt('by_date', time_column => 'day', grain => '1 day');

DROP SCHEMA adopted CASCADE;

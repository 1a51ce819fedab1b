-- Sealed history outlives the input that sealed it, however the model comes to read another.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA kept_seals;
SET search_path = kept_seals;

-- Each day has two rows. The purge leaves one of each of the first two, so no guard would see it.
CREATE TABLE everything AS
    SELECT at, 1 AS n FROM generate_series(timestamptz '2025-01-01', '2025-01-03 12:00', '12 hours') at;
CREATE TABLE copy AS SELECT * FROM everything WHERE at >= '2025-01-03' OR extract(hour FROM at) = 0;
CREATE FUNCTION query(source text) RETURNS text
    RETURN format('SELECT at::date AS day, sum(n) FROM %s GROUP BY 1', source);
CREATE PROCEDURE begin_again() LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS daily, sales CASCADE;
    CREATE TABLE sales AS TABLE everything;
    CREATE OR REPLACE VIEW shown AS TABLE sales;
    PERFORM strata.create_model('daily', query('shown'), 'day', '1 day', '2025-01-01', stop => '2025-01-04', track => true);
    PERFORM strata.refresh('daily');
    PERFORM strata.set_frontier('sales', since => '2025-01-03');
    DELETE FROM sales WHERE at NOT IN (SELECT at FROM copy);
END $$;
CREATE FUNCTION refreshed(OUT sums text, OUT timeline text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM strata.refresh('daily');
    sums := (SELECT string_agg(sum::text, ' ' ORDER BY day) FROM daily);
    timeline := (SELECT s.timeline FROM strata.status s WHERE model = 'daily'::regclass);
END $$;

-- A new query. The hint reopens them.
CALL begin_again();
RESET client_min_messages;
SELECT strata.alter_model('daily', query('copy'));
SET client_min_messages = warning;
SELECT * FROM refreshed();
SELECT strata.restate('daily', '2025-01-01 00:00:00+00', '2025-01-03 00:00:00+00', discard => true);
SELECT * FROM refreshed();

-- A new view.
CALL begin_again();
CREATE OR REPLACE VIEW shown AS TABLE copy;
SELECT * FROM refreshed();

-- A dropped source.
CALL begin_again();
DROP TABLE sales CASCADE;
SELECT strata.alter_model('daily', query('copy'));
SELECT * FROM refreshed();

-- A new shape.
CALL begin_again();
SELECT strata.reshape('daily', query('copy'), grain => '3 days');
SELECT strata.reshape('daily', 'SELECT sum(n), at::date AS day FROM copy GROUP BY 2');
SELECT * FROM refreshed();
SELECT strata.alter_model('daily', query('copy'));

-- The source becomes a model.
CALL begin_again();
CALL strata.adopt('sales', 'TABLE copy');
SELECT * FROM refreshed();

-- A new source that has a frontier takes the seals over, so they open when it is lowered.
CALL begin_again();
SELECT strata.set_frontier('everything', since => '2025-01-03');
SELECT strata.alter_model('daily', query('everything'));
SELECT * FROM refreshed();
SELECT strata.set_frontier('everything', since => '-infinity');
SELECT * FROM refreshed();

-- A frontier that partitions gave, where the new query hides the time.
DROP TABLE daily;
CREATE TABLE parted (LIKE everything) PARTITION BY RANGE (at);
CREATE TABLE early PARTITION OF parted FOR VALUES FROM ('2025-01-01') TO ('2025-01-02 06:00');
CREATE TABLE late PARTITION OF parted FOR VALUES FROM ('2025-01-02 06:00') TO ('2025-01-04');
INSERT INTO parted TABLE everything;
SELECT strata.create_model('daily', query('parted'), 'day', '1 day', '2025-01-01', stop => '2025-01-04',
    track => false);
SELECT * FROM refreshed();
DROP TABLE early;
SELECT strata.alter_model('daily', 'SELECT at::text::date AS day, sum(n) FROM parted GROUP BY 1');
SELECT * FROM refreshed();

DROP TABLE daily;
DROP SCHEMA kept_seals CASCADE;

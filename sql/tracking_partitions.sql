-- Tracking a source that is made of several tables, while they come and go.
CREATE SCHEMA tracking_partitions;
SET search_path = tracking_partitions;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;

-- Makes a model that counts a source's rows for each day of January 1 to 20.
CREATE FUNCTION count_daily(model text, source regclass) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(*) FROM strata.refresh(strata.create_model(model,
        format('SELECT date_trunc(''day'', at) AS day, count(*) FROM %s GROUP BY 1', source),
        'day', '1 day', '2020-01-01', stop => '2020-01-21', track => true))
$$;

-- Refreshes it, and shows the days that were rebuilt and whether it now counts what the source has.
CREATE FUNCTION catch_up(model regclass, source regclass, OUT days int4multirange, OUT correct boolean)
LANGUAGE plpgsql AS $$
BEGIN
    SELECT range_agg(int4range(day, day + 1)) INTO days
    FROM strata.refresh(model), CAST(extract(day FROM lower(period)) AS int) AS day;
    EXECUTE format('SELECT ARRAY(SELECT (day, count) FROM %s ORDER BY 1) = ARRAY(
        SELECT (date_trunc(''day'', at), count(*)) FROM %s GROUP BY date_trunc(''day'', at) ORDER BY 1)',
        model, source) INTO correct;
END $$;

CREATE VIEW triggers AS
    SELECT tgrelid::regclass::text AS "table", count(*), string_agg(DISTINCT tgenabled::text, '') AS fire
    FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
    WHERE tgname LIKE 'strata\_track%' AND relnamespace = 'tracking_partitions'::regnamespace
    GROUP BY 1 ORDER BY 1;

--
-- Partitioned by time
--
CREATE TABLE events (kind int, at timestamptz) PARTITION BY RANGE (at);
CREATE TABLE events_01 PARTITION OF events FOR VALUES FROM ('2020-01-01') TO ('2020-01-04');
CREATE TABLE events_04 PARTITION OF events FOR VALUES FROM ('2020-01-04') TO ('2020-01-07');
INSERT INTO events VALUES (1, '2020-01-01'), (1, '2020-01-05');
SELECT count_daily('daily', 'events');
PREPARE catch_up AS SELECT * FROM catch_up('daily', 'events');

INSERT INTO events VALUES (1, '2020-01-02');
INSERT INTO events_04 VALUES (1, '2020-01-06');
EXECUTE catch_up;
UPDATE events SET at = '2020-01-04' WHERE at = '2020-01-02';
EXECUTE catch_up;
TRUNCATE events_04;
EXECUTE catch_up;
TRUNCATE events_04;
EXECUTE catch_up;

-- A new partition changes nothing, and is tracked from the start.
CREATE TABLE events_07 PARTITION OF events FOR VALUES FROM ('2020-01-07') TO ('2020-01-10');
EXECUTE catch_up;
COPY events_07 FROM stdin;
1	2020-01-08
\.
EXECUTE catch_up;
TRUNCATE events_07;
EXECUTE catch_up;

-- So with an empty one that is attached, here with its columns in another order.
CREATE TABLE events_10 (gone int, at timestamptz, kind int);
ALTER TABLE events_10 DROP gone;
ALTER TABLE events ATTACH PARTITION events_10 FOR VALUES FROM ('2020-01-10') TO ('2020-01-13');
EXECUTE catch_up;
INSERT INTO events VALUES (1, '2020-01-10');
INSERT INTO events_10 VALUES ('2020-01-12', 1);
EXECUTE catch_up;

-- A loaded one, itself partitioned, whose bound lies within a day
CREATE TABLE events_13 (LIKE events) PARTITION BY LIST (kind);
CREATE TABLE events_13_a PARTITION OF events_13 FOR VALUES IN (1);
CREATE TABLE events_13_b PARTITION OF events_13 FOR VALUES IN (2);
INSERT INTO events_13 VALUES (1, '2020-01-13'), (2, '2020-01-15 06:00');
ALTER TABLE events ATTACH PARTITION events_13 FOR VALUES FROM ('2020-01-13') TO ('2020-01-15 12:00');
EXECUTE catch_up;
INSERT INTO events_13_a VALUES (1, '2020-01-14');
EXECUTE catch_up;
TRUNCATE events_13_a;
EXECUTE catch_up;
TABLE triggers;

-- One that leaves takes its rows along, and is tracked no more.
ALTER TABLE events DETACH PARTITION events_10;
EXECUTE catch_up;
INSERT INTO events_10 VALUES ('2020-01-11', 1);
EXECUTE catch_up;
ALTER TABLE events ATTACH PARTITION events_10 FOR VALUES FROM ('2020-01-10') TO ('2020-01-13');
EXECUTE catch_up;
ALTER TABLE events DETACH PARTITION events_10 CONCURRENTLY;
EXECUTE catch_up;
DROP TABLE events_13;
EXECUTE catch_up;
DROP TABLE events_07;
EXECUTE catch_up;
TABLE triggers;

-- A cascade names no partition, and a rollback undoes the move.
CREATE SCHEMA tracking_elsewhere
    CREATE TABLE events_16 PARTITION OF tracking_partitions.events
        FOR VALUES FROM ('2020-01-16') TO (MAXVALUE);
INSERT INTO events VALUES (1, '2020-01-17');
EXECUTE catch_up;
BEGIN;
SAVEPOINT a;
DROP SCHEMA tracking_elsewhere CASCADE;
ROLLBACK TO a;
COMMENT ON TABLE events IS 'any other command';
COMMIT;
EXECUTE catch_up;
DROP SCHEMA tracking_elsewhere CASCADE;
EXECUTE catch_up;

-- A default partition may hold any time.
CREATE TABLE events_rest PARTITION OF events DEFAULT;
INSERT INTO events VALUES (1, '2020-01-19'), (1, '2020-01-05');
EXECUTE catch_up;
DROP TABLE events_rest;
EXECUTE catch_up;

-- The oldest partitions expire: the model keeps their days, and owes nothing for them.
CREATE TABLE events_07 PARTITION OF events FOR VALUES FROM ('2020-01-07') TO ('2020-01-21');
DROP TABLE events_04, events_01;
SELECT lower(period), state, reason FROM strata.intervals
WHERE model = 'daily'::regclass AND (state <> 'built' OR reason IS NOT NULL) ORDER BY 1;
SELECT count(*) FROM strata.refresh('daily');
SELECT * FROM daily ORDER BY 1;

-- A table whose changes cannot be seen may not join.
CREATE UNLOGGED TABLE events_21 PARTITION OF events FOR VALUES FROM ('2020-01-21') TO ('2020-02-01');
ALTER TABLE events_07 SET UNLOGGED;

DROP TABLE daily;
TABLE triggers;

--
-- Partitioned by something else first; one partition is also a source of its own
--
CREATE TABLE sales (region text, at timestamptz) PARTITION BY LIST (region);
CREATE TABLE north PARTITION OF sales FOR VALUES IN ('n');
CREATE TABLE south PARTITION OF sales FOR VALUES IN ('s') PARTITION BY RANGE (at);
CREATE TABLE south_01 PARTITION OF south FOR VALUES FROM (MINVALUE) TO ('2020-01-11');
CREATE TABLE south_11 PARTITION OF south FOR VALUES FROM ('2020-01-11') TO ('2020-01-16');
INSERT INTO sales VALUES ('n', '2020-01-01'), ('s', '2020-01-02'), ('s', '2020-01-12');
SELECT count_daily('all_daily', 'sales'), count_daily('north_daily', 'north');
PREPARE both_catch_up AS
    SELECT * FROM catch_up('all_daily', 'sales') UNION ALL SELECT * FROM catch_up('north_daily', 'north');

INSERT INTO sales VALUES ('n', '2020-01-03'), ('s', '2020-01-04');
EXECUTE both_catch_up;
TRUNCATE south_11;
EXECUTE both_catch_up;
DROP TABLE south_01;
SELECT strata.restate('all_daily', '2020-01-01', '2020-01-11', discard => true);
EXECUTE both_catch_up;
INSERT INTO sales VALUES ('s', '2020-01-12');
ALTER TABLE sales DETACH PARTITION south;
EXECUTE both_catch_up;
DROP TABLE all_daily;
TABLE triggers;
INSERT INTO sales VALUES ('n', '2020-01-05');
SELECT * FROM catch_up('north_daily', 'north');
DROP TABLE north_daily;

--
-- Inheritance
--
CREATE TABLE readings (at timestamptz);
CREATE TABLE indoor (room text) INHERITS (readings);
INSERT INTO readings VALUES ('2020-01-01');
SELECT count_daily('readings_daily', 'readings');
PREPARE readings_catch_up AS SELECT * FROM catch_up('readings_daily', 'readings');

CREATE TABLE cellar () INHERITS (indoor);
INSERT INTO indoor VALUES ('2020-01-02');
INSERT INTO cellar VALUES ('2020-01-04');
EXECUTE readings_catch_up;
UPDATE readings SET at = '2020-01-06' WHERE at = '2020-01-04';
EXECUTE readings_catch_up;
CREATE TABLE outdoor AS SELECT 'roof' AS place, timestamptz '2020-01-08' AS at;
ALTER TABLE outdoor INHERIT readings;
EXECUTE readings_catch_up;
DELETE FROM outdoor;
EXECUTE readings_catch_up;
ALTER TABLE indoor NO INHERIT readings;
EXECUTE readings_catch_up;
TABLE triggers;

DROP SCHEMA tracking_partitions CASCADE;

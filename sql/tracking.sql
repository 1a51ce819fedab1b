-- Each way to write to a tracked table makes exactly the intervals that it touches stale.
CREATE SCHEMA tracking;
SET search_path = tracking;
SET timezone = 'UTC';
SET datestyle = 'ISO';

CREATE TABLE categories (id int PRIMARY KEY, name text);
INSERT INTO categories VALUES (1, 'books'), (2, 'games');
CREATE TABLE orders (id int PRIMARY KEY, at timestamptz, category int DEFAULT 1, amount int DEFAULT 1);
INSERT INTO orders SELECT n, timestamptz '2020-01-01 12:00' + (n - 1) * interval '1 day'
FROM generate_series(1, 9) n;

CREATE VIEW truth AS
    SELECT date_trunc('day', at) AS day, name, sum(amount) AS total
    FROM orders JOIN categories c ON c.id = category GROUP BY 1, 2;
SELECT strata.create_model('daily', 'TABLE truth', 'day', '1 day', '2020-01-01',
    stop => '2020-01-10', track => true);
SELECT input, time_column, tracked FROM strata.inputs WHERE model = 'daily'::regclass ORDER BY input::text;

-- Refreshes, and shows the days that were rebuilt and whether the model equals its query.
CREATE FUNCTION catch_up(OUT days int[], OUT reasons text, OUT correct boolean)
LANGUAGE plpgsql AS $$
BEGIN
    SELECT array_agg(extract(day FROM lower(period)) ORDER BY period), string_agg(DISTINCT reason, ',')
    INTO days, reasons FROM strata.refresh('daily');
    correct := NOT EXISTS (
        WITH due AS (SELECT * FROM truth WHERE day >= '2020-01-01' AND day < '2020-01-10')
        (TABLE daily EXCEPT ALL TABLE due) UNION ALL (TABLE due EXCEPT ALL TABLE daily));
END $$;
SELECT * FROM catch_up();
SELECT * FROM catch_up();

-- Both sides of midnight
INSERT INTO orders VALUES (10, '2020-01-02 23:59:59.999999'), (11, '2020-01-05 00:00');
SELECT * FROM catch_up();

UPDATE orders SET amount = 5 WHERE id = 3;
SELECT * FROM catch_up();
UPDATE orders SET at = '2020-01-08' WHERE id = 3;
SELECT * FROM catch_up();
DELETE FROM orders WHERE id = 4;
SELECT * FROM catch_up();

MERGE INTO orders o
USING (VALUES (5, timestamptz '2020-01-06'), (7, NULL), (12, '2020-01-03')) AS s (id, at) ON o.id = s.id
WHEN MATCHED AND s.at IS NULL THEN DELETE
WHEN MATCHED THEN UPDATE SET at = s.at
WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.at);
SELECT * FROM catch_up();

INSERT INTO orders VALUES (2, '2020-01-04') ON CONFLICT (id) DO UPDATE SET at = excluded.at;
SELECT * FROM catch_up();

COPY orders (id, at) FROM stdin;
13	2020-01-09 01:00
14	2020-01-02 01:00
\.
SELECT * FROM catch_up();

-- Statements that write no row
INSERT INTO orders VALUES (2, '2020-01-07') ON CONFLICT DO NOTHING;
UPDATE orders SET amount = 0 WHERE id < 0;
DELETE FROM categories WHERE id < 0;
SELECT * FROM catch_up();

-- Times that lie in no interval, and rows that move to and from them
INSERT INTO orders VALUES (20, NULL), (21, 'infinity'), (22, '-infinity'),
    (23, '4713-01-01 BC'), (24, '294276-12-31'), (25, '2020-01-10');
SELECT * FROM catch_up();
UPDATE orders SET at = '2020-01-06' WHERE id = 20;
UPDATE orders SET at = 'infinity' WHERE id = 9;
SELECT * FROM catch_up();
DELETE FROM orders WHERE id BETWEEN 21 AND 25;

-- What counts is the row as stored, after other triggers have had their way.
CREATE FUNCTION postpone() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN NEW.at := NEW.at + interval '2 days'; RETURN NEW; END $$;
CREATE TRIGGER zzz BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION postpone();
INSERT INTO orders VALUES (30, '2020-01-03');
DROP TRIGGER zzz ON orders;
SELECT * FROM catch_up();

SET session_replication_role = replica;
INSERT INTO orders VALUES (31, '2020-01-07');
RESET session_replication_role;
SELECT * FROM catch_up();

-- A lookup table has no time, so a change to it touches every day.
UPDATE categories SET name = 'novels' WHERE id = 1;
SELECT * FROM catch_up();
SELECT DISTINCT name FROM daily;

--
-- Transactions
--
BEGIN;
INSERT INTO orders VALUES (40, '2020-01-02');
ROLLBACK;
SELECT * FROM catch_up();

-- Day 3 is rolled back; so is day 4, but it is then written again.
BEGIN;
INSERT INTO orders VALUES (40, '2020-01-02');
SAVEPOINT a;
INSERT INTO orders VALUES (41, '2020-01-03');
SAVEPOINT b;
INSERT INTO orders VALUES (42, '2020-01-04'), (43, '2020-01-02');
RELEASE b;
ROLLBACK TO a;
INSERT INTO orders VALUES (42, '2020-01-04');
SAVEPOINT c;
INSERT INTO orders VALUES (44, '2020-01-06');
RELEASE c;
COMMIT;
SELECT * FROM catch_up();

-- A transaction sees its own writes, and a day can go stale twice in one.
BEGIN;
INSERT INTO orders VALUES (45, '2020-01-05');
SELECT period, reason FROM strata.plan('daily');
SELECT * FROM catch_up();
SELECT * FROM catch_up();
INSERT INTO orders VALUES (46, '2020-01-05');
COMMIT;
SELECT * FROM catch_up();

-- A refresh that is rolled back gives back what it took.
INSERT INTO orders VALUES (47, '2020-01-07');
BEGIN;
INSERT INTO orders VALUES (48, '2020-01-08');
SAVEPOINT a;
SELECT * FROM catch_up();
ROLLBACK TO a;
COMMIT;
SELECT * FROM catch_up();

-- The same connection writes to one day again and again, with and without a refresh between.
INSERT INTO orders VALUES (50, '2020-01-03');
INSERT INTO orders VALUES (51, '2020-01-03');
SELECT count(*) FROM strata.catalog_changes WHERE model = 'daily'::regclass;
SELECT * FROM catch_up();
INSERT INTO orders VALUES (52, '2020-01-03');
SELECT * FROM catch_up();
VACUUM strata.catalog_changes;
INSERT INTO orders VALUES (53, '2020-01-03');
SELECT * FROM catch_up();

-- A writer needs no rights on the extension's schema, or on the model.
CREATE ROLE regress_tracking_writer;
GRANT USAGE ON SCHEMA tracking TO regress_tracking_writer;
GRANT INSERT ON orders TO regress_tracking_writer;
REVOKE USAGE ON SCHEMA strata FROM PUBLIC;
SET ROLE regress_tracking_writer;
INSERT INTO orders VALUES (60, '2020-01-04');
SELECT FROM strata.models;
RESET ROLE;
GRANT USAGE ON SCHEMA strata TO PUBLIC;
SELECT * FROM catch_up();

-- TRUNCATE touches every day.
TRUNCATE orders;
SELECT count(*), min(reason), max(reason) FROM strata.plan('daily');
INSERT INTO orders VALUES (1, '2020-01-01');
SELECT strata.restate('daily', discard => true);
SELECT * FROM catch_up();
SELECT * FROM daily;

--
-- One source, read in several ways
--
SET client_min_messages = warning;
CREATE TABLE trips (began timestamp, billed date, fare int DEFAULT 1);
INSERT INTO trips VALUES ('2020-01-01', '2020-01-01');
SELECT strata.create_model('by_start', $$
    SELECT date_trunc('day', began) AS day, sum(fare) FROM trips GROUP BY 1 $$,
    'day', '1 day', '2020-01-01', stop => '2020-02-01', time_zone => 'Asia/Tokyo', track => true);
SELECT strata.create_model('by_bill', $$
    SELECT date_trunc('week', billed)::date AS week, sum(fare) FROM trips GROUP BY 1 $$,
    'week', '7 days', '2020-01-01', stop => '2020-02-01', track => true);
SELECT strata.create_model('rolling', $$
    SELECT $1 AS day, sum(fare) FROM trips WHERE billed >= $1 - interval '2 days' AND billed < $2 $$,
    'day', '1 day', '2020-01-01', stop => '2020-02-01', track => true);
SELECT strata.create_full_model('fares', 'SELECT sum(fare) FROM trips');
SELECT strata.set_input('fares', 'trips', track => true);
RESET client_min_messages;
CREATE VIEW trip_work AS
    SELECT r.model, r.period, r.reason
    FROM unnest('{by_start, by_bill, rolling, fares}'::regclass[]) m, strata.refresh(m) r;
SELECT count(*) FROM trip_work;
SELECT * FROM trip_work;
INSERT INTO trips VALUES ('2020-01-10 03:00', '2020-01-20');
SELECT * FROM trip_work;

-- A query that cannot be bounded says so, and a change to its input touches every day.
SELECT strata.create_model('running', $$
    SELECT billed, sum(fare) OVER (ORDER BY billed) FROM trips $$,
    'billed', '1 day', '2020-01-01', stop => '2020-02-01', track => true);
SELECT count(*) FROM strata.refresh('running');
INSERT INTO trips VALUES (NULL, '2020-01-02', 10);
SELECT count(*) FROM strata.refresh('running');
SELECT * FROM running ORDER BY 1;

--
-- One statement touches a day long ago and yesterday.
--
CREATE TABLE visits (at timestamptz);
INSERT INTO visits VALUES ('2020-01-01');
SELECT strata.create_model('visits_daily', $$
    SELECT date_trunc('day', at) AS day, count(*) FROM visits GROUP BY 1 $$,
    'day', '1 day', '2020-01-01', track => true);
SELECT date_trunc('day', now()) AS today \gset
SELECT count(*) > 0 FROM strata.refresh('visits_daily', :'today');
INSERT INTO visits VALUES ('2020-06-01 08:00'), (timestamptz :'today' - interval '1 hour');
SELECT lower(period) = '2020-06-01' AS in_2020, upper(period) = :'today' AS yesterday, reason, rows
FROM strata.refresh('visits_daily', :'today');

SET client_min_messages = warning;
DROP SCHEMA tracking CASCADE;
DROP ROLE regress_tracking_writer;

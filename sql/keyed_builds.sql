-- A build by key keeps every promise that a whole one does.
CREATE SCHEMA keyed_builds;
SET search_path = keyed_builds;
\i sql/support/built.sql

CREATE TABLE shops (id int PRIMARY KEY, town text);
INSERT INTO shops VALUES (1, 'Ayr'), (2, 'Bath'), (3, 'Cork');
CREATE TABLE sales (day date, shop int, amount int);
INSERT INTO sales SELECT date '2020-01-01' + d, s, 10 FROM generate_series(1, 3) d, generate_series(1, 2) s;
INSERT INTO sales VALUES ('2020-01-01', 1, 10), ('2020-01-03', 3, 10);
\set query 'SELECT day, town, sum(amount) FROM sales JOIN shops ON id = shop GROUP BY 1, 2'
SELECT fresh('daily', :'query', '1 day');
CREATE UNIQUE INDEX ON daily (day, town);
SELECT strata.alter_model('daily', history => '1 year'), strata.create_live_view('daily', 'live');
CREATE VIEW live_faults AS (TABLE live EXCEPT ALL :query) UNION ALL (:query EXCEPT ALL TABLE live);

-- A joined change is owed only where it reaches, and the live view has it at once.
SELECT version AS before FROM strata.status WHERE model = 'daily'::regclass \gset
UPDATE shops SET town = 'Cobh' WHERE id = 3;
SELECT period, reason FROM strata.plan('daily');
TABLE live_faults;
SELECT built('daily');
TABLE live_faults;

-- History has the changed rows alone.
SELECT diff, (data).* FROM strata.changes(NULL::daily, :before) ORDER BY 1;
SELECT * FROM strata.as_of(NULL::daily, :before) WHERE day = '2020-01-03' ORDER BY 2;

-- One that reaches nothing leaves the model current.
INSERT INTO shops VALUES (4, 'Derby');
SELECT built('daily');
SELECT state FROM strata.status WHERE model = 'daily'::regclass;

-- Two keys swap their rows under a unique index.
UPDATE sales SET amount = 20 WHERE shop = 2;
SELECT built('daily');
UPDATE shops SET town = CASE id WHEN 1 THEN 'Bath' ELSE 'Ayr' END WHERE id <= 2;
TABLE live_faults;
SELECT built('daily');

-- An audit sees the whole interval, before and after. If it fails, the keys stay owed.
SELECT strata.add_audit('daily', 'shown', $$
    SELECT (SELECT string_agg(town || sum, ' ' ORDER BY town) FROM old_rows) AS old,
        (SELECT string_agg(town || sum, ' ' ORDER BY town) FROM new_rows) AS new$$);
INSERT INTO sales VALUES ('2020-01-03', 3, 1);
SELECT built('daily');
SELECT sum FROM daily WHERE town = 'Cobh';
SELECT strata.drop_audit('daily', 'shown'),
    strata.add_audit('daily', 'several', 'SELECT count(*) FROM new_rows HAVING count(*) < 3');
SELECT built('daily');
SELECT strata.drop_audit('daily', 'several');

-- The purge guard: deleting the oldest days' rows is a purge, but moving them is a correction.
BEGIN;
DELETE FROM sales WHERE day <= '2020-01-02';
SELECT built('daily');
ROLLBACK;
BEGIN;
UPDATE sales SET day = '2020-01-02' WHERE day = '2020-01-01';
SELECT built('daily');
SELECT min(day) FROM daily;
ROLLBACK;

-- A sealed interval stays as it is, whichever input changes.
SELECT strata.set_frontier('sales', since => '2020-01-03');
DELETE FROM sales WHERE day < '2020-01-03';
UPDATE shops SET town = 'Ely' WHERE id = 1;
SELECT built('daily');
SELECT * FROM live ORDER BY 1, 2;
SELECT * FROM daily EXCEPT TABLE live;

-- A build by key that fails is tried again whole, and the log says so. Here the route computes the
-- key of a row that the query filters out.
CREATE TABLE parts (size int, kept boolean);
INSERT INTO parts VALUES (1, true), (2, true);
CREATE TABLE switch (kept boolean);
INSERT INTO switch VALUES (true);
SELECT fresh('shares', $$SELECT 100 / size AS share, array_agg(DISTINCT size) FROM parts
    WHERE kept IN (SELECT kept FROM switch) GROUP BY 1$$);
INSERT INTO parts VALUES (0, false), (4, true);
SELECT built('shares');
SELECT sqlstate FROM strata.log WHERE model = 'shares'::regclass AND message IS NOT NULL;
SELECT state, last_error FROM strata.status WHERE model = 'shares'::regclass;
DELETE FROM parts WHERE size = 0;
SELECT count(*) FROM strata.refresh('shares');
INSERT INTO parts VALUES (5, true);
SELECT built('shares');

-- An error of the query's own is reported, and loses no mark.
INSERT INTO parts VALUES (0, true), (10, true);
SELECT built('shares');
DELETE FROM parts WHERE size = 0;
SELECT built('shares');

-- A refresh up to an earlier time leaves the later marks.
CREATE TABLE calls (day date, line int);
INSERT INTO calls SELECT date '2020-01-01' + d, 1 FROM generate_series(0, 3) d;
SELECT fresh('lines', 'SELECT day, line, count(*) FROM calls GROUP BY 1, 2', '1 day');
INSERT INTO calls SELECT date '2020-01-01' + d, 2 FROM generate_series(0, 3) d;
SELECT period FROM strata.refresh('lines', '2020-01-03');
SELECT built('lines');

-- run() commits batch by batch, and each is by key.
SELECT strata.alter_model('lines', batch_size => 1);
INSERT INTO calls SELECT date '2020-01-01' + d, 3 FROM generate_series(0, 3) d;
SELECT clock_timestamp() AS began \gset
CALL strata.run('lines');
SELECT period, scope <> 'whole' AS by_key, rows FROM strata.builds
    WHERE model = 'lines'::regclass AND started_at > :'began' ORDER BY 1;

DROP SCHEMA keyed_builds CASCADE;

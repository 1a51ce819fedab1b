-- Changed rows are merged into their groups, and the result is the query's to the last digit.
CREATE SCHEMA deltas;
SET search_path = deltas;
\i sql/support/built.sql

CREATE TABLE shops (id int PRIMARY KEY, town text);
INSERT INTO shops VALUES (1, 'Ayr'), (2, 'Bath'), (3, 'Cork'), (4, 'Derby');
CREATE TABLE sales (id int, day date, shop int, units int, price numeric, paid bool, weight float8);
INSERT INTO sales
    SELECT n, date '2020-01-01' + n % 3, 1 + n % 2, n, n + 0.5, true, n FROM generate_series(1, 12) n;

CREATE TABLE queries (n serial, name text, grain interval, query text);
INSERT INTO queries (name, grain, query) VALUES
    ('sums', NULL, 'SELECT shop, count(*) AS n, count(units) AS known, sum(units) AS units,
        sum(price) AS price FROM sales GROUP BY shop'),
    ('uncounted', NULL, 'SELECT shop, sum(units) FROM sales GROUP BY shop'),
    ('means', NULL, 'SELECT shop, avg(units) AS units, avg(price) AS price,
        sum(units) FILTER (WHERE paid) * 100 / nullif(sum(units), 0) AS share FROM sales GROUP BY shop'),
    ('extremes', NULL, 'SELECT shop, min(units), max(price), bool_and(paid), bool_or(paid)
        FROM sales GROUP BY shop'),
    ('busy', NULL, 'SELECT shop, sum(units) FROM sales GROUP BY shop HAVING count(*) > 6'),
    ('total', NULL, 'SELECT count(*), sum(price), avg(units) FROM sales'),
    ('daily', '1 day', 'SELECT day, town, count(*), avg(price) FROM sales JOIN shops s ON s.id = shop
        WHERE units IS DISTINCT FROM 5 GROUP BY 1, 2');

\i sql/support/scopes.sql
\pset tuples_only on
\pset format unaligned
SELECT name, fresh(name, query, grain) FROM queries ORDER BY n;
SELECT name, a.* FROM queries, strata.advise(name) a WHERE remedy IS NULL OR remedy NOT LIKE 'CREATE%' ORDER BY n, input::text;

-- A full model has its partial aggregates from the start. An interval recomputes its keys first.
INSERT INTO sales SELECT 20 + n, date '2020-01-01' + n % 3, 1 + n % 2, 7, 7.5, true FROM generate_series(1, 6) n;
SELECT scopes();
DELETE FROM sales WHERE id > 20;
SELECT scopes();
UPDATE sales SET units = units + 1, paid = false WHERE id IN (6, 7);
SELECT scopes();

-- A group crosses HAVING both ways.
INSERT INTO sales VALUES (30, '2020-01-01', 1, 8, 8.5, true);
SELECT scopes();
TABLE busy;
DELETE FROM sales WHERE id = 30;
SELECT scopes();
TABLE busy;

-- Groups appear, one of them with a NULL key and nothing but NULLs. Rows move between groups and days.
INSERT INTO sales VALUES (31, '2020-01-01', 3, 3, 1.5, true), (32, '2020-01-02', NULL, NULL, NULL, NULL),
    (33, '2020-01-01', 3, NULL, NULL, NULL);
SELECT scopes();
UPDATE sales SET shop = 3, day = '2020-01-02' WHERE id = 8;
SELECT scopes();

-- A sum whose last value goes is NULL and not 0. A group whose last row goes is gone.
DELETE FROM sales WHERE id IN (8, 31);
SELECT scopes();
SELECT * FROM sums WHERE shop = 3;
DELETE FROM sales WHERE id IN (32, 33);
SELECT scopes();

-- A group that loses its minimum is recomputed.
DELETE FROM sales WHERE id = 1;
SELECT scopes();

-- A sum has the largest scale of its terms, and gives it up with them.
INSERT INTO sales VALUES (34, '2020-01-01', 1, 4, 4.125, true);
SELECT scopes();
SELECT price FROM sums WHERE shop = 1;
DELETE FROM sales WHERE id = 34;
SELECT scopes();
SELECT price FROM sums WHERE shop = 1;
UPDATE sales SET price = 4.50 WHERE id = 4;
SELECT scopes();
UPDATE sales SET price = 4.5 WHERE id = 4;
SELECT scopes();

-- NaN and the infinities can be added, but not subtracted.
INSERT INTO sales VALUES (35, '2020-01-01', 1, 4, 'Infinity', true), (36, '2020-01-01', 2, 4, 'NaN', true);
SELECT scopes();
INSERT INTO sales VALUES (37, '2020-01-01', 1, 4, '-Infinity', true);
SELECT scopes();
SELECT shop, price FROM sums ORDER BY 1;
DELETE FROM sales WHERE id IN (35, 36);
SELECT scopes();
SELECT shop, price FROM sums ORDER BY 1;
DELETE FROM sales WHERE id = 37;
SELECT scopes();

-- A lookup changes with the rows, and then alone.
INSERT INTO sales VALUES (38, '2020-01-02', 1, 4, 4.5, true);
UPDATE shops SET town = 'Ayton' WHERE id = 1;
SELECT scopes();
UPDATE shops SET town = 'Bath' WHERE id = 1;
SELECT scopes();

-- A refresh in the writer's transaction takes each of its rows once, and none that was rolled back.
BEGIN;
INSERT INTO sales VALUES (40, '2020-01-01', 1, 4, 4.5, true);
SELECT scopes();
SAVEPOINT undone;
INSERT INTO sales VALUES (41, '2020-01-01', 1, 4, 4.5, true);
SELECT scopes();
ROLLBACK TO undone;
INSERT INTO sales VALUES (42, '2020-01-01', 1, 4, 4.5, true);
SAVEPOINT unrefreshed;
SELECT scopes();
ROLLBACK TO unrefreshed;
COMMIT;
SELECT scopes();
SELECT scopes();

-- A whole rebuild takes the waiting rows with it, and leaves no partial aggregates behind.
INSERT INTO sales VALUES (43, '2020-01-01', 1, 4, 4.5, true);
SELECT count(*) FROM queries, strata.restate(name);
SELECT scopes();
INSERT INTO sales VALUES (44, '2020-01-01', 1, 4, 4.5, true);
SELECT scopes();
DELETE FROM sales WHERE id = 44;
SELECT scopes();

-- Losing them costs a recomputation. So does a new query, whose groups look the same.
DELETE FROM strata.catalog_partials;
UPDATE sales SET units = 9 WHERE id = 43;
SELECT scopes();
UPDATE queries SET query = replace(query, 'avg(units)', 'avg(units * 2)') WHERE name = 'means';
SELECT strata.alter_model('means', query) FROM queries WHERE name = 'means';
SELECT scopes();
UPDATE sales SET units = 8 WHERE id = 43;
SELECT scopes();
UPDATE sales SET units = 7 WHERE id = 43;
SELECT scopes();

-- A run whose batch fails splits it. The days that succeed take their rows, and the other keeps its own.
SELECT strata.add_audit('daily', 'no_cork', $$SELECT * FROM new_rows WHERE town = 'Cork'$$);
INSERT INTO sales SELECT 50 + n, date '2020-01-01' + n, CASE n WHEN 1 THEN 3 ELSE 1 END, 4, 4.5, true
    FROM generate_series(0, 2) n;
SET client_min_messages = error;
CALL strata.run('daily');
SET client_min_messages = warning;
SELECT period, reason FROM strata.plan('daily');
SELECT strata.drop_audit('daily', 'no_cork');
SELECT scopes();

-- Audits, history and a dependent model see what a whole rebuild shows them.
SELECT fresh('twin', query, grain) FROM queries WHERE name = 'daily';
SELECT strata.set_upkeep('twin', 'whole');
INSERT INTO queries (name, query) VALUES ('towns', 'SELECT town, sum(count), max(avg) FROM daily GROUP BY 1');
SELECT fresh(name, query) FROM queries WHERE name = 'towns';
SELECT count(strata.alter_model(m, history => '1 year')),
    count(strata.add_audit(m, 'shown', $$SELECT (SELECT array_agg(o ORDER BY o) FROM old_rows o)::text AS old,
        (SELECT array_agg(n ORDER BY n) FROM new_rows n)::text AS new$$, blocking => false))
    FROM unnest('{daily,twin}'::regclass[]) m;
SELECT (SELECT version FROM strata.status WHERE model = 'daily'::regclass) AS daily_was,
    (SELECT version FROM strata.status WHERE model = 'twin'::regclass) AS twin_was \gset
UPDATE sales SET shop = 4 WHERE id = 52;
SELECT count(*) FROM strata.refresh('twin');
SELECT scopes();
SELECT diff, data FROM strata.changes(NULL::daily, :daily_was) ORDER BY 1, 2;
SELECT diff, data FROM strata.changes(NULL::twin, :twin_was) ORDER BY 1, 2;

-- An aggregate without groups keeps its one row when the table has none.
DELETE FROM queries WHERE name IN ('daily', 'towns');
DELETE FROM sales;
SELECT scopes();
TABLE total;
INSERT INTO sales VALUES (60, '2020-01-01', 1, 4, 4.5, true, 1);
SELECT scopes();

-- What cannot be merged exactly goes by key.
TRUNCATE queries;
INSERT INTO queries (name, query) VALUES
    ('floats', 'SELECT shop, sum(weight) FROM sales GROUP BY 1'),
    ('distincts', 'SELECT shop, array_agg(DISTINCT units) FROM sales GROUP BY 1'),
    ('unequal', 'SELECT s.id, count(shop) FROM shops s LEFT JOIN sales ON s.id = shop AND units > s.id GROUP BY 1');
SELECT name, fresh(name, query) FROM queries ORDER BY n;
INSERT INTO sales VALUES (61, '2020-01-01', 1, 4, 4.5, true, 1);
SELECT scopes();
INSERT INTO sales VALUES (62, '2020-01-01', 1, 4, 4.5, true, 1);
SELECT scopes();

-- Under 'auto', 10 rows reach an open day of 20,000 without any of those being read.
CREATE TABLE hits (at timestamptz, page int, millis int);
INSERT INTO hits SELECT timestamptz '2020-01-01' + n * interval '1 second', n % 4, n FROM generate_series(1, 20000) n;
ANALYZE hits;
SELECT strata.create_model('pages', $$SELECT date_trunc('day', at) AS day, page, count(*), avg(millis)
    FROM hits GROUP BY 1, 2$$, 'day', '1 day', '2020-01-01', track => true, allow_partial => true);
SELECT count(*) FROM strata.refresh('pages', '2020-01-01 12:00');
INSERT INTO hits SELECT '2020-01-01 12:00', n % 4, n FROM generate_series(1, 10) n;
SELECT count(*) FROM strata.refresh('pages', '2020-01-01 12:01');
INSERT INTO hits SELECT '2020-01-01 12:01', n % 4, n FROM generate_series(1, 10) n;
BEGIN;
SELECT pg_stat_get_xact_tuples_returned('hits'::regclass) AS before \gset
SELECT rows FROM strata.refresh('pages', '2020-01-01 12:02');
SELECT pg_stat_get_xact_tuples_returned('hits'::regclass) - :before;
COMMIT;
SELECT scope FROM strata.builds WHERE model = 'pages'::regclass ORDER BY started_at;
TABLE pages EXCEPT SELECT date_trunc('day', at), page, count(*), avg(millis) FROM hits GROUP BY 1, 2;

-- While nothing changes, that day leaves no trace in the logs.
SELECT count(*) FROM strata.refresh('pages', '2020-01-01 12:03');
SELECT (SELECT count(*) FROM strata.builds WHERE model = 'pages'::regclass),
    (SELECT count(*) FROM strata.log WHERE model = 'pages'::regclass);

-- A row whose interval only the query can tell is merged into that one, and the others are not owed.
CREATE TABLE coded AS SELECT 20200101 + n % 4 AS ymd, n FROM generate_series(1, 8) n;
SET client_min_messages = error;
SELECT fresh('decoded', $$SELECT make_date(ymd / 10000, ymd / 100 % 100, ymd % 100) AS day, sum(n)
    FROM coded GROUP BY 1$$, '1 day');
SET client_min_messages = warning;
INSERT INTO coded VALUES (20200103, 100);
SELECT built('decoded');
SELECT scope FROM strata.builds WHERE model = 'decoded'::regclass ORDER BY started_at DESC LIMIT 1;

\pset tuples_only off
\pset format aligned
DROP SCHEMA deltas CASCADE;

-- A live view of a full model equals its query, and costs what is pending.
CREATE SCHEMA live_full;
SET search_path = live_full;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
\set SHOW_CONTEXT never

CREATE TABLE shops (id int PRIMARY KEY, country char(2));
INSERT INTO shops SELECT i, chr(65 + i % 4) || 'X' FROM generate_series(1, 200) i;
CREATE TABLE sales (id serial PRIMARY KEY, shop int, at timestamptz DEFAULT now(), amount numeric(8, 2));
INSERT INTO sales (shop, at, amount)
SELECT 1 + i % 200, now() - i * interval '10 minutes', i % 97 FROM generate_series(1, 20000) i;
CREATE INDEX ON sales (shop);
CREATE INDEX ON sales (at);
ANALYZE shops, sales;

CREATE TABLE queries (n serial, name text, query text);
INSERT INTO queries (name, query) VALUES
    ('totals', 'SELECT shop, sum(amount) AS total FROM sales GROUP BY 1'),
    ('medians', 'SELECT shop, percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) AS median FROM sales GROUP BY 1'),
    ('countries', 'SELECT country, avg(amount) FROM sales JOIN shops ON shops.id = shop GROUP BY 1'),
    ('large', 'SELECT country, amount FROM sales JOIN shops ON shops.id = shop WHERE amount > 95'),
    ('ranks', 'SELECT shop, rank() OVER (ORDER BY sum(amount)) FROM sales GROUP BY 1'),
    ('best', 'SELECT shop, sum(amount) FROM sales GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5'),
    ('sizes', 'SELECT n, count(*) FROM (SELECT shop, count(*) AS n FROM sales GROUP BY 1) x GROUP BY 1'),
    ('recent', $$SELECT shop, count(*) FROM sales WHERE at > now() - interval '30 days' GROUP BY 1$$);
SELECT count(strata.create_full_model(name, query)) FROM queries;
SELECT count(strata.set_input(model, input, track => true)) FROM strata.inputs;
SELECT count(strata.create_live_view(name::regclass, name || '_live')) FROM queries;
SELECT count(strata.set_upkeep(model, 'finest')) FROM unnest('{ranks, best, sizes}'::regclass[]) model;
CREATE INDEX ON totals (shop);

CREATE FUNCTION rows_read(relation regclass) RETURNS bigint LANGUAGE sql AS $$
    SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class
    WHERE oid = relation OR oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = relation) $$;
CREATE FUNCTION cost(statement text, relation regclass DEFAULT 'sales') RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    before bigint := rows_read(relation);
BEGIN
    EXECUTE statement;
    RETURN rows_read(relation) - before;
END $$;
CREATE FUNCTION differs(a text, b text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
    answer bool;
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT a::text FROM (%s) a ORDER BY 1) <> ARRAY(SELECT b::text FROM (%s) b ORDER BY 1)',
                   a, b) INTO answer;
    RETURN answer;
END $$;
CREATE PROCEDURE refresh_all() LANGUAGE sql AS 'SELECT count(*) FROM strata.models, strata.refresh(model)';

-- The live views that are wrong, and those that read more than a tenth of the sales.
CREATE VIEW findings AS
SELECT string_agg(name, ' ' ORDER BY n) FILTER (WHERE differs(format('TABLE %s_live', name), query)) AS wrong,
       string_agg(name, ' ' ORDER BY n) FILTER (WHERE cost(format('TABLE %s_live', name)) > 2000) AS slow
FROM queries;

-- Before the first build it is the query, and after that the table.
TABLE findings;
CALL refresh_all();
ANALYZE;
SELECT model, count(*) FROM strata.layers GROUP BY 1 ORDER BY model::text;
TABLE findings;
SELECT cost('TABLE totals_live');

-- Committed changes, to both tables.
INSERT INTO sales (shop, amount) VALUES (1, 5000), (2, 96), (201, 96), (NULL, 1);
INSERT INTO shops VALUES (201, 'ZZ');
UPDATE sales SET amount = 0, shop = 7 WHERE id = 96;
DELETE FROM sales WHERE id IN (5, 193);
TABLE findings;
SELECT string_agg(name, ' ' ORDER BY n) AS stale FROM queries WHERE differs('TABLE ' || name, query);

-- A read writes nothing.
BEGIN READ ONLY;
SELECT wrong, slow, pg_current_xact_id_if_assigned() FROM findings;
COMMIT;

--
-- The reader's own writes
--
PREPARE total (int) AS SELECT total FROM totals_live WHERE shop = $1;
SET plan_cache_mode = force_generic_plan;
BEGIN ISOLATION LEVEL REPEATABLE READ;
INSERT INTO sales (shop, amount) VALUES (300, 1);
EXECUTE total(300);
SAVEPOINT more;
INSERT INTO sales (shop, amount) VALUES (300, 20);
UPDATE shops SET country = 'YY' WHERE id = 9;
EXECUTE total(300);
TABLE findings;
ROLLBACK TO more;
EXECUTE total(300);
EXECUTE total(NULL);
TABLE findings;
ROLLBACK;
EXECUTE total(300);
RESET plan_cache_mode;

BEGIN ISOLATION LEVEL SERIALIZABLE;
INSERT INTO sales (shop, amount) VALUES (300, 1);
TABLE findings;
ROLLBACK;

-- A cursor keeps what it was opened on, whether or not it has begun, through writes and a refresh.
BEGIN;
INSERT INTO sales (shop, amount) VALUES (300, 1);
DECLARE begun SCROLL CURSOR FOR SELECT * FROM totals_live WHERE shop IN (1, 3, 300);
DECLARE waiting CURSOR FOR SELECT * FROM totals_live WHERE shop IN (1, 3, 300) ORDER BY 1;
DECLARE later CURSOR FOR SELECT * FROM best_live ORDER BY 2 DESC, 1 LIMIT 1;
SELECT shop, sum(amount) FROM sales WHERE shop IN (1, 3, 300) GROUP BY 1 ORDER BY 1;
FETCH 1 begun;
INSERT INTO sales (shop, amount) VALUES (3, 90000), (300, 1000);
FETCH ALL waiting;
CALL refresh_all();
FETCH ALL begun;
FETCH ALL later;
TABLE findings;
ROLLBACK;

-- A trigger reads before the statement's rows have been reported, and may leave a cursor open.
BEGIN;
CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    left_open refcursor := 'seen' || NEW.amount::int;
BEGIN
    RAISE WARNING 'total %', (SELECT total FROM totals_live WHERE shop = 300);
    OPEN left_open FOR SELECT total FROM totals_live WHERE shop = 300;
    INSERT INTO queries DEFAULT VALUES;
    RETURN NULL;
END $$;
CREATE TRIGGER "a look" AFTER INSERT ON sales FOR EACH ROW EXECUTE FUNCTION look();
INSERT INTO sales (shop, amount) VALUES (300, 1), (300, 2);
FETCH ALL seen1;
ROLLBACK;

-- A trigger on the model reads while a refresh has written rows and not yet consumed their marks.
BEGIN;
CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE WARNING 'total %', (SELECT total FROM live_full.totals_live WHERE shop = 300);
    RETURN NULL;
END $$;
CREATE TRIGGER look AFTER INSERT ON totals FOR EACH ROW WHEN (NEW.shop = 300) EXECUTE FUNCTION look();
INSERT INTO sales (shop, amount) VALUES (300, 7);
SELECT count(*) FROM strata.refresh('totals');
ROLLBACK;

-- A statement that writes what it reads.
BEGIN;
INSERT INTO sales (shop, amount) SELECT shop, -total FROM totals_live WHERE total > 0;
SELECT count(*), sum(total) FROM totals_live;
ROLLBACK;

--
-- Conditions and indexes
--
CALL refresh_all();
INSERT INTO sales (shop, amount) SELECT i, 50 FROM generate_series(1, 15) i;

-- A key has 100 sales. A read of it does not recompute the others.
SELECT condition, cost('SELECT * FROM medians_live WHERE ' || condition) / 100 AS keys,
       differs('SELECT * FROM medians_live WHERE ' || condition,
               format('SELECT * FROM (%s) q WHERE %s', query, condition))
FROM queries, unnest(ARRAY['true', 'shop = 3', '3::int8 = shop', 'shop IN (3, 4, 100)', 'shop = 100',
                           'shop = 3 OR median = 0', 'median = 50', 'shop = (SELECT 3)']) condition
WHERE name = 'medians';

-- Nor does a delta look up the partners of other keys' rows.
CALL strata.materialize('named',
    'SELECT shop, country, count(*) FROM sales JOIN shops ON shops.id = shop GROUP BY 1, 2');
SELECT strata.create_live_view('named', 'named_live');
INSERT INTO sales (shop, amount) SELECT i, 50 FROM generate_series(1, 15) i;
SET enable_hashjoin = off;
SET enable_seqscan = off;
SELECT cost('TABLE named_live', 'shops') >= 15 AS all_keys,
       cost('SELECT * FROM named_live WHERE shop = 3', 'shops') AS one_key;
RESET enable_hashjoin;
RESET enable_seqscan;

-- Each reference has its own condition, and a correlated one has many.
SELECT differs($$SELECT a.total, b.total, (SELECT total FROM totals_live WHERE shop = s.id)
                 FROM totals_live a, totals_live b, shops s WHERE a.shop = 1 AND b.shop = 2$$,
               $$WITH t AS (SELECT shop, sum(amount) AS total FROM sales GROUP BY 1)
                 SELECT a.total, b.total, (SELECT total FROM t WHERE shop = s.id)
                 FROM t a, t b, shops s WHERE a.shop = 1 AND b.shop = 2$$);

-- A lookup, an order and a join all use the model's index.
CALL strata.materialize('copied', 'SELECT id, amount FROM sales');
SELECT strata.create_live_view('copied', 'copied_live');
CREATE INDEX ON copied (id);
ANALYZE copied;
UPDATE sales SET amount = 1 WHERE id = 20000;
SELECT statement, cost(statement, 'copied') < 20 AS is_cheap, differs(statement, replace(statement, 'copied_live', 'sales'))
FROM unnest(ARRAY['SELECT amount FROM copied_live WHERE id = 20000',
                  'SELECT id, amount FROM copied_live WHERE id <= 20000 ORDER BY id DESC LIMIT 5',
                  'SELECT amount FROM (VALUES (1), (20000)) v (id) JOIN copied_live USING (id)']) statement;
DROP TABLE named, copied CASCADE;

-- A condition that tells a group's spellings apart must not split the group.
CREATE TABLE rates AS SELECT 1.0 AS rate;
CALL strata.materialize('by_rate', 'SELECT rate, count(*) FROM rates GROUP BY 1');
SELECT strata.create_live_view('by_rate', 'by_rate_live');
INSERT INTO rates VALUES (1.00);
SELECT count FROM by_rate_live WHERE rate::text = '1.0' UNION ALL SELECT count FROM by_rate_live WHERE rate = 1;

--
-- Where less would not do
--
BEGIN;
SET LOCAL strata.max_capture = 0;
INSERT INTO sales (shop, amount) VALUES (1, 1);
TABLE findings;
SELECT cost('SELECT * FROM totals_live WHERE shop = 1') / 100 AS keys;
ROLLBACK;
BEGIN;
DELETE FROM strata.catalog_captures;
TABLE findings;
ROLLBACK;
BEGIN;
TRUNCATE sales;
SELECT wrong FROM findings;
ROLLBACK;
CALL refresh_all();
BEGIN;
ALTER TABLE sales DISABLE TRIGGER ALL;
INSERT INTO sales (shop, amount) VALUES (1, 9000);
SELECT wrong FROM findings;
ROLLBACK;

-- Time has passed.
SELECT strata.restate('recent');
SELECT count(*) FROM strata.refresh('recent', now() - interval '1 day');
SELECT differs('TABLE recent', query) AS stale FROM queries WHERE name = 'recent';
TABLE findings;

--
-- Upstream models
--
CALL strata.materialize('by_country',
    'SELECT country, sum(total) AS total FROM totals JOIN shops ON id = shop GROUP BY 1');
CALL strata.materialize('shares',
    'SELECT shop, round(t.total / c.total, 6) AS share FROM totals t JOIN shops ON id = shop JOIN by_country c USING (country)');
CALL strata.materialize('places', 'SELECT id, lower(country) AS place FROM shops');
SELECT strata.create_model('daily', $$
    SELECT at::date AS day, place, sum(amount) AS total FROM sales JOIN places ON places.id = shop GROUP BY 1, 2 $$,
    'day', '1 day', now() - interval '200 days', allow_partial => true);
CALL strata.materialize('by_place', 'SELECT place, sum(total) FROM daily GROUP BY 1');
SELECT count(strata.create_live_view(name::regclass, name || '_live'))
FROM unnest('{shares, daily, by_place}'::text[]) name;
CALL refresh_all();
ANALYZE;
TRUNCATE queries;
INSERT INTO queries (name, query) VALUES
    ('shares', $$SELECT shop, round(sum(amount) / sum(sum(amount)) OVER (PARTITION BY country), 6)
                 FROM sales JOIN shops ON shops.id = shop GROUP BY shop, country$$),
    ('daily', 'SELECT at::date, lower(country), sum(amount) FROM sales JOIN shops ON shops.id = shop GROUP BY 1, 2'),
    ('by_place', 'SELECT lower(country), sum(amount) FROM sales JOIN shops ON shops.id = shop GROUP BY 1');
TABLE findings;
INSERT INTO sales (shop, amount) VALUES (1, 100);
TABLE findings;
SELECT count(*) > 0 FROM strata.refresh('totals');
UPDATE shops SET country = 'QQ' WHERE id = 2;
TABLE findings;

DROP SCHEMA live_full CASCADE;

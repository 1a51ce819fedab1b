-- What is found out about a query: all its obstacles, and what its result depends on.
CREATE SCHEMA query_analysis;
SET search_path = query_analysis;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
\i sql/support/try_change.sql

CREATE FUNCTION obstacles(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM strata.alter_model(strata.create_full_model('m', query), track => true);
    RETURN QUERY SELECT format('%s: %s, %s', input, scope, coalesce(obstacle, 'no obstacle'))
        FROM strata.advise('m') WHERE coalesce(remedy, '') NOT LIKE 'CREATE INDEX%'
        ORDER BY input::text, obstacle;
    DROP TABLE m;
END $$;

--
-- Every obstacle of an input is given, and not only the first.
--
SELECT obstacles($$
    SELECT customer, rank() OVER (ORDER BY sum(amount)), random() < 2 AS lucky FROM orders
    WHERE at > now() - interval '1 day' GROUP BY 1 ORDER BY 2 LIMIT 10 $$);

-- At several levels, and in each of several reads of one table.
SELECT obstacles($$
    SELECT n, count(*) OVER () FROM (
        SELECT customer, count(*) AS n FROM (SELECT * FROM orders LIMIT 3) o GROUP BY ROLLUP (1)) x
    WHERE n NOT IN (SELECT quantity FROM lines) AND n < (SELECT count(*) FROM lines) $$);

-- In the query, in what the owner may see, and in the model's options.
CREATE VIEW some_orders WITH (security_barrier) AS SELECT * FROM orders WHERE amount > 0;
CALL strata.materialize('top', 'SELECT customer, max(amount) FROM some_orders GROUP BY 1 LIMIT 2');
SELECT strata.set_upkeep('top', 'whole'), strata.alter_model('top', publish => 'swap');
SELECT input, scope, obstacle, remedy FROM strata.advise('top');
DROP TABLE top;

-- An aggregate in a correlated subquery is no obstacle, even where the query has another.
SELECT obstacles($$
    SELECT id, (SELECT sum(amount) FROM orders WHERE customer = c.id) FROM customers c LIMIT 2 $$);

-- A subquery is called uncorrelated only if it is.
SELECT obstacles('SELECT id, (SELECT count(*) FROM orders WHERE amount > c.credit) FROM customers c');
SELECT obstacles('SELECT id, (SELECT count(*) FROM orders) FROM customers c');

--
-- Each remedy can be followed, and none is asked for that is already there.
--
CREATE TABLE visits (site int, page int, at date) PARTITION BY RANGE (at);
CREATE TABLE visits_old PARTITION OF visits FOR VALUES FROM (MINVALUE) TO ('2024-01-01');
CREATE TABLE visits_new PARTITION OF visits FOR VALUES FROM ('2024-01-01') TO (MAXVALUE);
CREATE INDEX ON visits_old (site, page);
CALL strata.materialize('pages', 'SELECT page, count(DISTINCT at) FROM visits WHERE site = 1 GROUP BY 1');
CALL strata.materialize('all_pages', 'SELECT page, count(DISTINCT at) FROM visits GROUP BY 1');
SELECT remedy FROM strata.advise('pages') WHERE remedy IS NOT NULL;
CREATE INDEX ON visits_new (page);
SELECT remedy FROM strata.advise('pages') WHERE remedy IS NOT NULL;
SELECT remedy FROM strata.advise('all_pages') WHERE remedy IS NOT NULL;

CREATE MATERIALIZED VIEW spent AS SELECT customer, sum(amount) AS total FROM orders GROUP BY 1;
CALL strata.materialize('big', 'SELECT customer, max(total) FROM spent GROUP BY 1');
SELECT obstacle FROM strata.advise('big');
SELECT remedy FROM strata.advise('big') \gexec
SELECT input, scope, obstacle FROM strata.advise('big');

--
-- A conversion may read the clock or the catalog, though its function is only stable.
--
CREATE TABLE stays (id int PRIMARY KEY, ended text, opens timetz, source regclass, sources regclass[]);
SELECT obstacles($$ SELECT id, coalesce(ended, 'now')::timestamptz FROM stays $$);
SELECT obstacles($$ SELECT id, e::date FROM (SELECT id, coalesce(ended, 'Today') AS e FROM stays) s $$);
SELECT obstacles($$ SELECT id, coalesce(ended, '[2020-01-01,tomorrow)')::daterange FROM stays $$);
SELECT obstacles($$ SELECT id, opens AT TIME ZONE 'Europe/Oslo' FROM stays $$);
SELECT obstacles($$ SELECT id, source::text FROM stays $$);
SELECT obstacles($$ SELECT id, format('%s', source) FROM stays $$);
SELECT obstacles($$ SELECT id, array_to_string(sources, ',') FROM stays $$);
SELECT obstacles($$ SELECT id, to_jsonb(stays) FROM stays $$);

-- These do not.
SELECT obstacles($$ SELECT id, nullif(ended, 'unknown')::timestamptz, source FROM stays $$);
SELECT obstacles($$ SELECT id, to_tsvector('english', ended), concat(id, ended) FROM stays $$);

--
-- Equal values that are not the same.
--
-- Some releases let a B-tree take equal values of these types for the same.
BEGIN;
CREATE FUNCTION always(oid) RETURNS boolean IMMUTABLE RETURN true;
DELETE FROM pg_amproc WHERE amprocnum = 4 AND amproclefttype IN ('interval'::regtype, 'bpchar'::regtype);
ALTER OPERATOR FAMILY pg_catalog.interval_ops USING btree ADD FUNCTION 4 (interval, interval) always(oid);
ALTER OPERATOR FAMILY pg_catalog.bpchar_ops USING btree ADD FUNCTION 4 (bpchar, bpchar) always(oid);

-- A key is not taken from a partner whose equal value has another padding.
CREATE TABLE codes (code char(5) PRIMARY KEY);
CREATE TABLE uses (code char(3), n int);
INSERT INTO codes VALUES ('a'), ('b');
INSERT INTO uses VALUES ('a', 1), ('b', 2);
SELECT try($$ SELECT octet_length(c.code) AS width, array_agg(n ORDER BY n)
    FROM codes c JOIN uses u ON u.code = c.code GROUP BY 1 $$, $$ INSERT INTO uses VALUES ('a', 3) $$);

-- '1 month' and '30 days' are one group.
CREATE TABLE terms (length interval, n int);
INSERT INTO terms VALUES ('1 month', 1);
SELECT try('SELECT length, sum(n) FROM terms GROUP BY 1', $$ INSERT INTO terms VALUES ('30 days', 2) $$);
ROLLBACK;

-- A function may leave other bytes above a four-byte value than a stored row has. A group that is
-- emptied by key must still lose its partial aggregates.
CREATE TABLE kinds AS SELECT 1 AS id, 1 AS weight;
CREATE TABLE facts AS SELECT k, 1 AS kind, 10 AS v FROM generate_series(1, 8) k, generate_series(1, 3);
CALL strata.materialize('hashed', $$
    SELECT hashtext(k::text) AS hash, count(*) AS n, avg(v * weight) AS mean
    FROM facts JOIN kinds ON kinds.id = kind GROUP BY 1 $$);
SELECT strata.set_upkeep('hashed', 'finest');
UPDATE facts SET v = v + 1;
SELECT count(*) FROM strata.refresh('hashed');
DELETE FROM facts WHERE k > 1;
UPDATE kinds SET weight = 2;
SELECT count(*) FROM strata.refresh('hashed');
INSERT INTO facts SELECT k, 1, 5 FROM generate_series(2, 8) k;
SELECT count(*) FROM strata.refresh('hashed');
SELECT n, round(mean), count(*) FROM hashed GROUP BY 1, 2 ORDER BY 1;

--
-- Days and hours that come in two pieces.
--
-- At 00:01 on November 7, 2010, St. John's went back to 23:01 on November 6. That day had 1,499 minutes.
SET TimeZone = 'America/St_Johns';
CREATE TABLE ticks AS SELECT generate_series(timestamptz '2010-11-05', '2010-11-09', '1 minute') AS at;
CREATE INDEX ON ticks (at);
SELECT try($$ SELECT to_char(at, 'YYYY-MM-DD'), cardinality(array_agg(DISTINCT at)) FROM ticks GROUP BY 1 $$,
    $$ INSERT INTO ticks VALUES ('2010-11-06 12:00:30') $$);
SELECT try($$ SELECT extract(year FROM at) AS y, extract(month FROM at) AS m, extract(day FROM at) AS d,
    cardinality(array_agg(DISTINCT at)) FROM ticks GROUP BY 1, 2, 3 $$, $$ INSERT INTO ticks VALUES ('2010-11-07 12:00:30') $$);

-- time_bucket, from a stand-in for TimescaleDB, which steps back if a bucket would begin after its time.
SET TimeZone = 'America/New_York';
BEGIN;
CREATE FUNCTION time_bucket(width interval, ts timestamptz, "offset" interval) RETURNS timestamptz IMMUTABLE
RETURN date_bin(width, ts - "offset", '2000-01-03 00:00Z') + "offset";
CREATE FUNCTION time_bucket(width interval, ts timestamptz, zone text) RETURNS timestamptz IMMUTABLE
RETURN (SELECT max(b - n * width) FROM generate_series(0, 9) n,
    timezone(zone, date_bin(width, ts AT TIME ZONE zone, '2000-01-03')) b WHERE b - n * width <= ts);
INSERT INTO pg_extension (oid, extname, extowner, extnamespace, extrelocatable, extversion)
VALUES (4000000000, 'timescaledb', 10, 'query_analysis'::regnamespace, true, '0');
ALTER EXTENSION timescaledb ADD FUNCTION time_bucket(interval, timestamptz, interval);
ALTER EXTENSION timescaledb ADD FUNCTION time_bucket(interval, timestamptz, text);

-- Builds each interval by itself, and counts the rows that then differ from the query's.
CREATE FUNCTION wrong_rows(bucket text, grain interval, start timestamptz, stop timestamptz) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    query constant text := format('SELECT %s AS t, count(*) FROM ticks GROUP BY 1', bucket);
    wrong bigint;
BEGIN
    PERFORM strata.create_model('m', query, 't', grain, start, stop => stop);
    PERFORM strata.refresh('m', until) FROM generate_series(start, stop + 30 * grain, grain) until;
    EXECUTE format('WITH q AS (SELECT * FROM (%s) q WHERE t >= $1 AND t < $2)
        SELECT count(*) FROM ((TABLE q EXCEPT TABLE m) UNION ALL (TABLE m EXCEPT TABLE q)) d', query)
    INTO wrong USING start, stop;
    DROP TABLE m;
    RETURN wrong;
END $$;
SELECT wrong_rows($$ time_bucket('1 day', at, interval '1 day') $$, '1 hour', '2010-11-06 12:00', '2010-11-08 12:00');
SELECT width, wrong_rows(format('time_bucket(%L, at, zone => ''America/New_York'')', width), '15 minutes', '2010-11-06 22:00', '2010-11-07 04:00')
FROM unnest('{15 min, 105 min}'::text[]) width;

-- Havana repeated the hour after midnight on October 31, 2010.
SET TimeZone = 'America/Havana';
UPDATE ticks SET at = at - interval '7 days';
SELECT wrong_rows($$ time_bucket('1 day', at, zone => 'America/Havana') $$, '1 day', '2010-10-29', '2010-11-02');
ROLLBACK;
SET TimeZone = 'UTC';

--
-- A description that is kept from one refresh to the next follows what the query uses.
--
CREATE FUNCTION doubled(n numeric) RETURNS numeric IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 2 * n; END';
CREATE VIEW counted AS SELECT customer, doubled(amount) AS amount FROM orders;
CALL strata.materialize('sums', 'SELECT customer, sum(amount) FROM counted GROUP BY 1');
CREATE VIEW advice AS SELECT scope, obstacle FROM strata.advise('sums') WHERE remedy IS NULL OR remedy NOT LIKE 'CREATE INDEX%';
TABLE advice;
CREATE OR REPLACE FUNCTION doubled(n numeric) RETURNS numeric LANGUAGE plpgsql AS 'BEGIN RETURN random(); END';
TABLE advice;
CREATE OR REPLACE FUNCTION doubled(n numeric) RETURNS numeric LANGUAGE plpgsql AS 'BEGIN RETURN 2 * n; END';
BEGIN;
CREATE OR REPLACE VIEW counted AS SELECT customer, amount FROM orders LIMIT 3;
TABLE advice;
ROLLBACK;
TABLE advice;

DROP SCHEMA query_analysis CASCADE;

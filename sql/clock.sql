-- The clock is an input of a full model.
CREATE SCHEMA clock;
SET search_path = clock;
SET TimeZone = 'America/New_York';
SET DateStyle = 'ISO';
SET client_min_messages = warning;
\pset tuples_only on
\pset format unaligned

CREATE FUNCTION define(name text, query text) RETURNS void LANGUAGE sql AS $$
    SELECT strata.alter_model(strata.create_full_model(name, query), track => true);
    SELECT strata.set_upkeep(name::regclass, 'finest') $$;

-- It has one value in a build, which is "until".
CREATE TABLE one (n int);
INSERT INTO one VALUES (1);
CREATE VIEW today AS SELECT current_date AS day FROM one;
CREATE FUNCTION in_sql() RETURNS timestamptz LANGUAGE sql STABLE AS 'SELECT now()';
CREATE FUNCTION in_plpgsql() RETURNS timestamptz LANGUAGE plpgsql STABLE AS 'BEGIN RETURN now(); END';
SELECT define('times', $$SELECT now(), statement_timestamp(), localtimestamp, localtime, day,
    age(date '2024-01-01'), 'now'::text::timestamptz AS from_text, in_sql(), in_plpgsql() FROM today$$);
SELECT reason FROM strata.refresh('times', '2024-03-05 10:30');
TABLE times;
SELECT count(*) FROM strata.verify('times');
SELECT reason FROM strata.refresh('times', '2024-03-04 09:00');
SELECT now, day FROM times;

-- The caller's clock is its own again, also after an error.
SELECT define('failing', $$SELECT 1 / (current_date - date '2024-03-05') AS n FROM one$$);
DO $$
DECLARE
    began constant timestamptz := now();
BEGIN
    PERFORM strata.refresh('failing', '2024-03-05');
EXCEPTION WHEN division_by_zero THEN
    RAISE WARNING 'same clock: %', now() = began;
END $$;

-- The default never moves it back.
BEGIN;
SELECT reason FROM strata.refresh('times', clock_timestamp());
UPDATE one SET n = 2;
INSERT INTO one VALUES (3);
SELECT reason FROM strata.refresh('times');
SELECT now > now() FROM times;
COMMIT;

-- A policy has that clock too.
CREATE ROLE regress_clock_owner;
GRANT ALL ON SCHEMA clock TO regress_clock_owner;
GRANT USAGE ON SCHEMA strata TO regress_clock_owner;
CREATE TABLE notes (id int PRIMARY KEY, expires timestamptz);
INSERT INTO notes VALUES (1, '2024-03-05'), (2, '2024-03-06');
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY unexpired ON notes USING (expires > now());
GRANT SELECT, TRIGGER ON notes TO regress_clock_owner;
SET ROLE regress_clock_owner;
SELECT define('readable', 'SELECT id FROM notes');
SELECT rows FROM strata.refresh('readable', '2024-03-04');
SELECT reason FROM strata.refresh('readable', '2024-03-05 12:00');
TABLE readable;
RESET ROLE;

-- Moving bounds. The clocks go forward on March 10.
CREATE TABLE shops (id int PRIMARY KEY, town text, opened date);
INSERT INTO shops VALUES (1, 'Ayr', '2024-01-01'), (2, 'Bath', '2024-03-09'), (3, 'Cork', NULL);
CREATE TABLE sales (id bigint PRIMARY KEY, at timestamptz, shop int, units int);
INSERT INTO sales SELECT extract(epoch FROM at)::bigint << 16, at, 1 + n % 2, n
    FROM generate_series('2024-02-05 06:00'::timestamptz, '2024-03-12', '1 day') WITH ORDINALITY s (at, n);

CREATE TABLE queries (n serial, name text, query text);
INSERT INTO queries (name, query) VALUES
    ('recent', $$SELECT shop, count(*), sum(units) FROM sales WHERE at > now() - interval '7 days' GROUP BY 1$$),
    ('filters', $$SELECT shop, count(*) FILTER (WHERE at::date >= current_date - 7) AS week,
        sum(CASE WHEN now() - at < interval '3 days' THEN units END), count(*) FROM sales GROUP BY 1$$),
    ('flags', $$SELECT id, at + interval '1 month' > now() AS is_new FROM sales$$),
    ('ids', $$SELECT count(*) FROM sales WHERE id >= floor(extract(epoch FROM now() - interval '2 days'))::bigint << 16$$),
    ('joined', $$SELECT town, count(s.id) FROM shops h LEFT JOIN sales s ON s.shop = h.id
        AND s.at BETWEEN now() - interval '1 day' AND now() WHERE opened <= current_date GROUP BY 1$$),
    ('idle', $$SELECT shop FROM sales GROUP BY 1 HAVING min(at) < now() - interval '1 month'$$),
    ('ages', $$SELECT date_trunc('day', at) = date_trunc('day', now()) AS is_today,
        percentile_disc(0.5) WITHIN GROUP (ORDER BY units) FROM sales GROUP BY 1$$),
    ('dated', $$SELECT shop, count(*), current_date - max(at)::date AS days FROM sales GROUP BY 1$$);
SELECT count(*) FROM queries, define(name, query);

\i sql/support/scopes.sql
SELECT scopes('2024-03-04 12:00');

-- Each is stale from the first moment at which time could change a row, and owes nothing before.
SELECT name, state, stale_since FROM queries JOIN strata.freshness ON model = name::regclass ORDER BY n;
SELECT name, reason FROM queries, strata.plan(name, '2024-03-04 23:59:59.999999') ORDER BY n;
SELECT name, reason FROM queries, strata.plan(name, '2024-03-05') ORDER BY n;
SELECT scopes('2024-03-05');
SELECT scopes('2024-03-05 06:00');
SELECT scopes('2024-03-06 07:00');

-- A row that changes as it crosses, one that comes and has crossed, and one that goes before it has.
UPDATE sales SET units = 100, shop = 3 - shop WHERE at = '2024-02-29 06:00';
INSERT INTO sales VALUES (1, '2024-02-28 20:00', 1, 1000);
DELETE FROM sales WHERE at = '2024-03-04 06:00';
SELECT scopes('2024-03-07 07:00');

-- Two tables cross at once. Then across the change of offset, and back.
SELECT scopes('2024-03-09 07:00');
SELECT scopes('2024-03-10 06:30');
SELECT scopes('2024-03-05 05:00');

-- A write with no step of the clock, and a row that comes nearer to the bound than any was.
INSERT INTO sales VALUES (2, '2024-02-27 05:20', 2, 5);
SELECT scopes('2024-03-05 05:00');
SELECT stale_since FROM strata.freshness WHERE model = 'recent'::regclass;

-- With every row behind it, a window is current.
SELECT count(*) FROM strata.refresh('recent');
SELECT state, stale_since FROM strata.freshness WHERE model = 'recent'::regclass;

-- A model that time has left behind does not hold back its readers, and is brought along by them.
SELECT define('above', 'SELECT sum(count) FROM filters');
SELECT model, reason FROM strata.refresh('above', '2024-03-08', upstream => false);
SELECT model, reason FROM strata.refresh('above', '2024-03-08');

-- A query of the clock alone rests too.
SELECT define('calendar', $$SELECT generate_series(current_date - 2, current_date, '1 day')::date AS day$$);
SELECT reason FROM strata.refresh('calendar', '2024-03-09 12:00');
SELECT reason FROM strata.refresh('calendar', '2024-03-09 23:59');
SELECT reason, rows FROM strata.refresh('calendar', '2024-03-10');

-- What an hour costs, in which ten rows leave the window. A day has 240.
CREATE TABLE hits (id int PRIMARY KEY, at timestamptz, page int);
INSERT INTO hits SELECT n, timestamptz '2024-05-01' + n * interval '6 minutes', n % 5 FROM generate_series(1, 15000) n;
CREATE INDEX ON hits (at);
ANALYZE hits;
CREATE FUNCTION rows_read(model regclass, until timestamptz) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    so_far constant text := $q$SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relname IN ('hits', 'hits_at_idx', 'hits_pkey')$q$;
    before bigint;
    after bigint;
BEGIN
    EXECUTE so_far INTO before;
    PERFORM strata.refresh(model, until);
    EXECUTE so_far INTO after;
    RETURN after - before;
END $$;
TRUNCATE queries;
INSERT INTO queries (name, query)
    SELECT name, format('SELECT page, count(*) FROM hits WHERE %s GROUP BY 1', test) FROM (VALUES
        ('plain', $$at > now() - interval '30 days'$$),
        ('by_age', $$now() - at < interval '30 days'$$),
        ('shifted', $$at + interval '1 month' > now()$$),
        ('by_epoch', $$extract(epoch FROM now() - at) < 30 * 86400$$),
        ('wrapped', $$at > (SELECT now() - interval '30 days')$$),
        ('by_date', $$at::date >= current_date - 30$$),
        ('on_weekdays', $$extract(isodow FROM now()) < 6$$)) tests (name, test);
SELECT count(*) FROM queries, define(name, query);
SELECT scopes('2024-06-19 22:30');
SELECT name, rows_read(name, '2024-06-19 23:30') AS hour, rows_read(name, '2024-06-20 00:30') AS midnight
    FROM queries ORDER BY n;
SELECT scopes('2024-06-22 00:30');

-- What advise and the notice say.
RESET client_min_messages;
CALL strata.materialize('noticed', $$SELECT id FROM sales WHERE at > now()$$);
CALL strata.materialize('noticed_daily', $$SELECT id, current_date - at::date AS days FROM sales$$);
SET client_min_messages = warning;
SELECT model, a.* FROM unnest('{recent, dated, readable}'::regclass[]) model, strata.advise(model) a
    WHERE obstacle IS NULL OR obstacle NOT LIKE 'no index finds its rows by shop%';
SELECT strata.create_model('history', $$SELECT at::date AS day, count(*) FROM hits
    WHERE at > now() - interval '30 days' GROUP BY 1$$, 'day', '1 day', '2024-05-01', track => true);
SELECT * FROM strata.advise('history');

-- A bound beside a CTE that cannot be inlined.
CREATE TABLE visits AS SELECT n AS page, timestamptz '2024-03-01' + n * interval '1 day' AS at FROM generate_series(1, 3) n;
SELECT define('beside_cte', $$WITH RECURSIVE pages (page) AS (VALUES (1) UNION SELECT page + 1 FROM pages WHERE page < 3)
    SELECT count(*) FROM pages JOIN visits USING (page) WHERE at > now()$$);
SELECT strata.set_upkeep('beside_cte', 'flat');
SELECT reason FROM strata.refresh('beside_cte', '2024-03-01');
SELECT reason FROM strata.refresh('beside_cte', '2024-03-03');
SELECT count, (SELECT scope FROM strata.describe_builds('beside_cte') ORDER BY started_at DESC LIMIT 1) FROM beside_cte;

DROP SCHEMA clock CASCADE;
DROP OWNED BY regress_clock_owner;
DROP ROLE regress_clock_owner;

-- What is proved about a query's shape, and that a model built on the proof equals the query.
SET client_min_messages = warning;
SET DateStyle = ISO;
SET IntervalStyle = postgres;
SET TimeZone = 'America/New_York';
CREATE SCHEMA shapes;
SET search_path = shapes;

-- Rows fall on every midnight and all through the day. New York's clocks go forward on March 10.
CREATE TABLE orders AS
SELECT n AS id, at AS ordered_at, at + n % 50 * interval '1 hour' AS shipped_at,
       n % 3 AS region, n * 7919 % 101 AS amount
FROM generate_series(timestamptz '2024-02-15', '2024-04-10', '30 minutes')
     WITH ORDINALITY AS s(at, n)
WHERE at::date <> '2024-03-06';
INSERT INTO orders VALUES (-1, NULL, NULL, 0, 1), (-2, 'infinity', NULL, 1, 1),
    (-3, '-infinity', NULL, 2, 1), (-4, '2024-03-08 23:59:59.999999', NULL, 0, 1);
CREATE TABLE refunds AS
SELECT n * 11 AS order_id, at AS refunded_at, n % 7 AS amount
FROM generate_series(timestamptz '2024-02-15', '2024-04-10', '7 hours') WITH ORDINALITY AS s(at, n)
WHERE at::date <> '2024-03-12';
CREATE TABLE visits AS
SELECT date '2024-02-01' + n AS day, n * n % 17 AS n FROM generate_series(0, 70) AS n WHERE n <> 37;
CREATE TABLE readings AS
SELECT at AS taken_at, n % 13 AS value
FROM generate_series(timestamp '2024-02-25', '2024-04-05', '90 minutes') WITH ORDINALITY AS s(at, n);
CREATE TABLE regions AS SELECT n AS region, 'r' || n AS name FROM generate_series(0, 2) AS n;
CREATE DOMAIN moment AS timestamptz;
CREATE TABLE stamps AS SELECT refunded_at::moment AS at FROM refunds;
CREATE VIEW order_days AS
SELECT ordered_at::date AS day, sum(amount) AS total FROM orders GROUP BY 1;
CREATE VIEW refund_days WITH (security_barrier) AS
SELECT refunded_at::date AS day, sum(amount) AS refunded FROM refunds GROUP BY 1;
CREATE VIEW big_days AS SELECT * FROM order_days WHERE total > 2400;
ANALYZE orders, refunds, visits, readings, regions, stamps;

-- Builds the query as a model twice, an interval at a time and in one batch, and compares both with
-- what the query gives when it is run without the extension. Its first column is its time. A query
-- with parameters is run once for each interval, and is told the type that they have.
CREATE SEQUENCE calls;
CREATE FUNCTION shape(query text, grain interval = '1 day', type text = NULL,
                      zone text = 'America/New_York', origin timestamptz = NULL,
                      start timestamptz = '2024-03-04', stop timestamptz = '2024-03-15')
RETURNS text LANGUAGE plpgsql SET TimeZone = 'UTC' AS $$
DECLARE
    counted text := format('SELECT * FROM (%s) AS q(t) WHERE (SELECT nextval(''calls'')) > 0', query);
    verdict text := '';
    at timestamptz;
    size int;
    wrong bigint;
BEGIN
    PERFORM set_config('TimeZone', zone, true);
    start := strata.bucket(grain, start, zone, origin);
    stop := strata.bucket(grain, stop, zone, origin);
    FOREACH size IN ARRAY '{1, 1000}'::int[] LOOP
        PERFORM strata.create_model('m' || size, counted, 't', grain, start, stop => stop,
            time_zone => zone, origin => origin, batch_size => size, track => false);
        PERFORM setval('calls', 1);
        PERFORM strata.refresh(('m' || size)::regclass);
    END LOOP;
    IF type IS NOT NULL THEN
        verdict := CASE WHEN currval('calls') <= 3 THEN '; batched' ELSE '; one by one' END;
    END IF;

    CREATE TABLE expected (LIKE m1);
    IF type IS NULL THEN
        EXECUTE format('INSERT INTO expected SELECT * FROM (%s) AS q(t) WHERE t >= $1 AND t < $2',
                       query) USING start, stop;
    ELSE
        EXECUTE format('PREPARE one (%1$s, %1$s) AS INSERT INTO expected %s', type, query);
        FOR at IN SELECT generate_series(start, stop - grain, grain) LOOP
            EXECUTE format('EXECUTE one (%L, %L)', at, at + grain);
        END LOOP;
        DEALLOCATE one;
    END IF;
    EXECUTE 'SELECT count(*) FROM ((TABLE m1 EXCEPT ALL TABLE expected)
        UNION ALL (TABLE expected EXCEPT ALL TABLE m1)
        UNION ALL (TABLE m1000 EXCEPT ALL TABLE expected)
        UNION ALL (TABLE expected EXCEPT ALL TABLE m1000)) AS d' INTO wrong;
    IF wrong > 0 OR NOT EXISTS (TABLE expected) THEN
        verdict := verdict || format('; WRONG in %s rows of %s', wrong, (SELECT count(*) FROM expected));
    END IF;

    SELECT string_agg(input::text || coalesce('.' || time_column, ' whole')
               || CASE WHEN before <> '0' THEN ' before ' || before ELSE '' END
               || CASE WHEN after <> '0' THEN ' after ' || after ELSE '' END,
               ', ' ORDER BY input::text) || verdict
    INTO verdict FROM strata.inputs WHERE model = to_regclass('m1');
    DROP TABLE m1, m1000, expected;
    RETURN verdict;
END $$;
\pset format unaligned
\pset tuples_only on

--
-- Expressions that match the grid have no margins.
--
SELECT shape($$ SELECT ordered_at, amount FROM orders $$);
SELECT shape($$ SELECT date_trunc('day', ordered_at), region, sum(amount) FROM orders GROUP BY 1, 2 $$);
SELECT shape($$ SELECT date_trunc('HOURS', ordered_at), count(*) FROM orders GROUP BY 1 $$);
SELECT shape($$ SELECT date_trunc('hour', ordered_at), count(*) FROM orders GROUP BY 1 $$, '1 hour',
             start => '2024-03-09 20:00', stop => '2024-03-10 08:00');
SELECT shape($$ SELECT date_trunc('week', ordered_at), count(*) FROM orders GROUP BY 1 $$, '7 days',
             stop => '2024-03-26');
SELECT shape($$ SELECT date_trunc('month', ordered_at), count(*) FROM orders GROUP BY 1 $$, '1 month',
             start => '2024-02-01', stop => '2024-04-01');
SELECT shape($$ SELECT date_trunc('month', ordered_at), count(*) FROM orders GROUP BY 1 $$, '3 months',
             start => '2024-01-01', stop => '2024-07-01');
SELECT shape($$ SELECT date_trunc('day', ordered_at, 'US/Eastern'), count(*) FROM orders GROUP BY 1 $$);
SELECT shape($$ SELECT date_trunc('day', ordered_at)::date, count(*) FROM orders GROUP BY 1 $$);
SELECT shape($$ SELECT date(ordered_at), count(*) FROM orders GROUP BY 1 $$);
SELECT shape($$ SELECT (ordered_at AT TIME ZONE 'America/New_York')::date, count(*)
                FROM orders GROUP BY 1 $$);
SELECT shape($$ SELECT date_bin(3 * interval '5 minutes', ordered_at, date '2020-01-01'), count(*)
                FROM orders GROUP BY 1 $$);
SELECT shape($$ SELECT date_bin('24 hours', ordered_at, '2020-01-01 00:00Z'), count(*)
                FROM orders GROUP BY 1 $$, zone => 'UTC');
SELECT shape($$ SELECT strata.bucket('2 days', ordered_at, 'America/New_York'), count(*)
                FROM orders GROUP BY 1 $$, '2 days');
SELECT shape($$ SELECT strata.bucket(origin => '2024-01-01 02:30', grain => '1 day', ts => ordered_at,
                                     time_zone => 'America/New_York'), count(*)
                FROM orders GROUP BY 1 $$, origin => '2024-01-01 02:30');
SELECT shape($$ SELECT date_trunc('day', day), n FROM visits $$);
SELECT shape($$ SELECT taken_at::date, sum(value) FROM readings GROUP BY 1 $$);
SELECT shape($$ SELECT date_trunc('day', taken_at AT TIME ZONE 'UTC'), sum(value)
                FROM readings GROUP BY 1 $$);
SELECT shape($$ SELECT at::date, count(*) FROM stamps GROUP BY 1 $$);
-- Havana skips midnight on March 10.
SELECT shape($$ SELECT date_trunc('day', ordered_at), count(*) FROM orders GROUP BY 1 $$,
             zone => 'America/Havana');

--
-- Others have margins, or are not proved.
--
SELECT shape($$ SELECT (ordered_at - interval '4 hours')::date, count(*) FROM orders GROUP BY 1 $$);
SELECT shape($$ SELECT day + 3, n FROM visits $$);
SELECT shape($$ SELECT day + interval '1 month', n FROM visits $$);
SELECT shape($$ SELECT (ordered_at AT TIME ZONE 'America/New_York')::date, count(*)
                FROM orders GROUP BY 1 $$, zone => 'UTC');
SELECT shape($$ SELECT (ordered_at AT TIME ZONE interval '05:30')::date, count(*)
                FROM orders GROUP BY 1 $$, zone => 'UTC');
SELECT shape($$ SELECT date_trunc('day', ordered_at, 'UTC'), count(*) FROM orders GROUP BY 1 $$);
SELECT shape($$ SELECT date_bin('24 hours', ordered_at, '2020-01-01'), count(*)
                FROM orders GROUP BY 1 $$);
SELECT shape($$ SELECT date_trunc('week', ordered_at), count(*) FROM orders GROUP BY 1 $$, '1 month',
             start => '2024-02-01', stop => '2024-04-01');
-- The abbreviation CET has no summer time, though the zone of that name has.
SELECT shape($$ SELECT (ordered_at AT TIME ZONE 'CET')::date, count(*) FROM orders GROUP BY 1 $$,
             zone => 'Europe/Brussels', start => '2024-03-28', stop => '2024-04-04');
SELECT shape($$ SELECT greatest(ordered_at, shipped_at)::date, count(*) FROM orders GROUP BY 1 $$);
SELECT shape($$ SELECT coalesce(shipped_at, ordered_at)::date, count(*) FROM orders GROUP BY 1 $$);
SELECT shape($$ SELECT ordered_at + region * interval '1 day', amount FROM orders $$);

--
-- Subqueries, views, CTEs and set operations
--
SELECT shape($$ SELECT * FROM big_days $$);
SELECT shape($$ WITH d AS MATERIALIZED (TABLE order_days) SELECT * FROM d WHERE total > 0 $$);
SELECT shape($$ WITH d AS (TABLE order_days)
                SELECT a.day, a.total - b.total FROM d a LEFT JOIN d b ON b.day = a.day - 1 $$);
SELECT shape($$ WITH d AS (TABLE order_days) SELECT day, total - (SELECT min(total) FROM d) FROM d $$);
SELECT shape($$ SELECT ordered_at FROM orders UNION ALL SELECT day FROM visits
                UNION SELECT taken_at FROM readings $$);
SELECT shape($$ SELECT day FROM visits EXCEPT SELECT day FROM big_days $$);
SELECT shape($$ SELECT day FROM visits INTERSECT ALL SELECT refunded_at::date FROM refunds $$);
SELECT shape($$ SELECT ordered_at FROM orders UNION ALL SELECT shipped_at FROM orders $$);
SELECT shape($$ WITH RECURSIVE r AS (SELECT day, n FROM visits
                                     UNION ALL SELECT day + 1, n - 5 FROM r WHERE n > 5)
                TABLE r $$);
SELECT shape($$ SELECT day, n FROM visits ORDER BY n, day LIMIT 40 $$);
SELECT shape($$ SELECT day, n FROM visits ORDER BY day OFFSET 35 $$);

--
-- Grouping, DISTINCT and windows
--
SELECT shape($$ SELECT ordered_at::date, sum(amount) FROM orders GROUP BY 1 HAVING sum(amount) > 2400 $$);
SELECT shape($$ SELECT ordered_at::date, region, sum(amount) FROM orders GROUP BY 1, ROLLUP (2) $$);
SELECT shape($$ SELECT ordered_at::date, region, sum(amount) FROM orders GROUP BY CUBE (1, 2) $$);
SELECT shape($$ SELECT min(ordered_at), count(*) FROM orders GROUP BY id / 100 $$);
SELECT shape($$ SELECT DISTINCT ordered_at::date, region FROM orders $$);
SELECT shape($$ SELECT DISTINCT ON (ordered_at::date) ordered_at, amount FROM orders
                ORDER BY ordered_at::date, amount DESC, id $$);
SELECT shape($$ SELECT DISTINCT ON (id / 100) ordered_at FROM orders ORDER BY id / 100, id $$);
SELECT shape($$ SELECT ordered_at, rank() OVER (PARTITION BY ordered_at::date ORDER BY amount)
                FROM orders $$);
SELECT shape($$ SELECT day, sum(n) OVER (PARTITION BY date_trunc('week', day) ORDER BY day)
                FROM visits $$);
SELECT shape($$ SELECT day, sum(n) OVER (ORDER BY day) FROM visits $$);
SELECT shape($$ SELECT day, sum(n) OVER (ORDER BY day ROWS 6 PRECEDING) FROM visits $$);
SELECT shape($$ SELECT day, sum(n) OVER (ORDER BY day RANGE BETWEEN '6 days' PRECEDING AND CURRENT ROW)
                FROM visits $$);
SELECT shape($$ SELECT day, sum(n) OVER (ORDER BY day DESC RANGE BETWEEN '2 days' PRECEDING
                                                                    AND '1 day' FOLLOWING)
                FROM visits $$);
SELECT shape($$ SELECT day, row_number() OVER (ORDER BY day RANGE '6 days' PRECEDING) FROM visits $$);
SELECT shape($$ SELECT date_trunc('day', ordered_at), sum(sum(amount))
                    OVER (ORDER BY date_trunc('day', ordered_at) RANGE '6 days' PRECEDING)
                FROM orders GROUP BY 1 $$, stop => '2024-03-20');
SELECT shape($$ SELECT day, count(*) OVER (PARTITION BY day), sum(n) OVER (PARTITION BY n)
                FROM visits $$);

--
-- Joins and subqueries in expressions
--
SELECT shape($$ SELECT ordered_at::date, name, sum(amount) FROM orders JOIN regions USING (region)
                GROUP BY 1, 2 $$);
SELECT shape($$ SELECT ordered_at, r.amount FROM orders LEFT JOIN refunds r ON order_id = id $$);
SELECT shape($$ SELECT refunded_at, o.amount FROM orders o LEFT JOIN refunds ON order_id = id $$);
SELECT shape($$ SELECT * FROM visits JOIN order_days USING (day) LEFT JOIN refund_days USING (day) $$);
SELECT shape($$ SELECT * FROM refund_days RIGHT JOIN visits USING (day) $$);
SELECT shape($$ SELECT * FROM visits FULL JOIN order_days USING (day) FULL JOIN refund_days USING (day) $$);
SELECT shape($$ SELECT coalesce(v.day, o.day), n, total FROM visits v FULL JOIN order_days o
                ON o.day = v.day + 20 $$);
SELECT shape($$ SELECT coalesce(o.day, v.day), n FROM visits v LEFT JOIN order_days o
                ON o.total % 17 = v.n AND coalesce(o.day, v.day) = o.day $$);
SELECT shape($$ SELECT date_trunc('day', ordered_at), count(*) FROM orders, refunds
                WHERE date_trunc('day', ordered_at) = date_trunc('day', refunded_at) GROUP BY 1 $$);
SELECT shape($$ SELECT d.day, sum(e.n) FROM visits d JOIN visits e ON e.day BETWEEN d.day - 6 AND d.day
                GROUP BY 1 $$);
SELECT shape($$ SELECT day, count(id) FROM visits LEFT JOIN orders
                ON ordered_at >= day AND ordered_at < day + 1 GROUP BY 1 $$);
SELECT shape($$ SELECT a.day, b.n AS b, c.n AS c FROM visits a
                LEFT JOIN (visits b LEFT JOIN visits c ON c.day = b.day + 1) ON b.day = a.day + 1 $$);
SELECT shape($$ SELECT a.day, b.n AS b, c.n AS c FROM visits c JOIN visits b ON c.day = b.day + 1
                RIGHT JOIN visits a ON b.day = a.day + 1 $$);
SELECT shape($$ SELECT day, a.n AS a, b.n AS b FROM visits a FULL JOIN visits b USING (day) $$);
SELECT shape($$ SELECT a.day, count(*) FROM visits a JOIN visits b USING (n) GROUP BY 1 $$);
SELECT shape($$ SELECT day, n * (SELECT count(*) FROM regions) FROM visits $$);
SELECT shape($$ SELECT day, n - (SELECT avg(n) FROM visits) FROM visits $$);
SELECT shape($$ SELECT day, (SELECT count(*) FROM refunds WHERE refunded_at::date = day) FROM visits $$);
SELECT shape($$ SELECT day FROM visits v WHERE NOT EXISTS (SELECT FROM visits WHERE day = v.day + 1) $$);
SELECT shape($$ SELECT day, amount FROM visits, LATERAL (SELECT amount FROM orders
                    WHERE ordered_at::date = day ORDER BY amount DESC LIMIT 2) AS top $$);

--
-- Queries with parameters
--
SELECT shape($$ SELECT date_trunc('day', ordered_at), region, sum(amount) FROM orders
                WHERE ordered_at >= $1 AND ordered_at < $2 GROUP BY 1, 2 $$, type => 'timestamptz');
SELECT shape($$ SELECT ordered_at::date, name, count(*) FROM orders JOIN regions USING (region)
                WHERE $2 > ordered_at AND $1 <= ordered_at GROUP BY 1, 2 $$, type => 'date');
SELECT shape($$ SELECT date_trunc('hour', ordered_at), count(*) FROM orders
                WHERE ordered_at >= $1 AND ordered_at < $2 GROUP BY 1 $$, '1 hour', 'timestamptz',
             start => '2024-03-09 20:00', stop => '2024-03-10 08:00');
SELECT shape($$ SELECT date_trunc('day', ordered_at), count(*) FROM orders
                WHERE date_trunc('day', ordered_at) >= $1 AND ordered_at::date < $2::date GROUP BY 1 $$,
             type => 'timestamptz');
SELECT shape($$ SELECT day, n FROM visits WHERE day BETWEEN $1 AND $2::date - 1 $$, type => 'date');
SELECT shape($$ SELECT date_trunc('day', ordered_at AT TIME ZONE 'Asia/Tokyo'), count(*) FROM orders
                WHERE ordered_at >= $1::timestamp AT TIME ZONE 'Asia/Tokyo'
                  AND ordered_at < $2::timestamp AT TIME ZONE 'Asia/Tokyo' GROUP BY 1 $$,
             type => 'timestamp', zone => 'UTC');
SELECT shape($$ SELECT * FROM big_days LEFT JOIN refund_days USING (day) WHERE day >= $1 AND day < $2 $$,
             type => 'date');
SELECT shape($$ WITH o AS (SELECT * FROM order_days WHERE day >= $1 AND day < $2),
                     r AS (SELECT * FROM refund_days WHERE day >= $1 AND day < $2)
                SELECT * FROM o FULL JOIN r USING (day) $$, type => 'date');
SELECT shape($$ SELECT day, sum(n) FROM visits GROUP BY 1 HAVING day >= $1 AND day < $2 $$,
             type => 'date');
SELECT shape($$ SELECT * FROM (SELECT day, sum(n) OVER (ORDER BY day RANGE '6 days' PRECEDING) FROM visits
                               WHERE day >= $1::date - interval '6 days' AND day < $2) s
                WHERE day >= $1 $$, type => 'date');

-- These would give other rows in a batch.
SELECT shape($$ SELECT * FROM (SELECT day, sum(n) OVER (ORDER BY day RANGE '6 days' PRECEDING) FROM visits
                               WHERE day >= $1::date - 3 AND day < $2) s
                WHERE day >= $1 $$, type => 'date');
SELECT shape($$ SELECT ordered_at, rank() OVER (ORDER BY amount) FROM orders
                WHERE ordered_at >= $1 AND ordered_at < $2 $$, type => 'timestamptz');
SELECT shape($$ SELECT ordered_at FROM orders WHERE ordered_at >= $1 AND ordered_at < $2
                ORDER BY amount, id LIMIT 3 $$, type => 'timestamptz');
SELECT shape($$ SELECT DISTINCT ON (region) ordered_at FROM orders
                WHERE ordered_at >= $1 AND ordered_at < $2 ORDER BY region, id $$, type => 'timestamptz');
SELECT shape($$ SELECT $1::timestamptz, count(*) FROM orders WHERE ordered_at BETWEEN $1 AND $2 $$,
             type => 'timestamptz');
SELECT shape($$ SELECT $1::date, sum(n) FROM visits
                WHERE day >= $1::date - interval '1 month' AND day <= $2 $$, type => 'date');
SELECT shape($$ SELECT ordered_at, amount FROM orders
                WHERE ordered_at >= $1 AND ordered_at < $2::timestamptz - interval '1 second' $$,
             type => 'timestamptz');
SELECT shape($$ SELECT ordered_at, r.amount FROM orders LEFT JOIN refunds r
                    ON order_id % 3 = region AND refunded_at >= $1 AND refunded_at < $2
                WHERE ordered_at >= $1 AND ordered_at < $2 $$, type => 'timestamptz');
SELECT shape($$ SELECT day, (SELECT count(*) FROM refunds WHERE refunded_at >= $1 AND refunded_at < $2)
                FROM visits WHERE day >= $1 AND day < $2 $$, type => 'date');
SELECT shape($$ SELECT day, (SELECT sum(n) FROM visits WHERE day < $2)
                FROM visits WHERE day >= $1 AND day < $2 $$, type => 'date');
SELECT shape($$ SELECT d, count(id)
                FROM generate_series($1::timestamptz, $2::timestamptz - interval '1 day', '1 day') AS d
                LEFT JOIN orders ON date_trunc('day', ordered_at) = d GROUP BY 1 $$,
             type => 'timestamptz');

--
-- The proof gives up on CTEs that double at each step.
--
SELECT shape('WITH c0 AS (TABLE visits)' || string_agg(format(
           ', c%s AS (SELECT a.* FROM c%s a JOIN c%2$s b USING (day))', n, n - 1), '') || ' TABLE c40',
           stop => '2024-03-06')
FROM generate_series(1, 40) AS n;

--
-- A bucket that is coarser than the grain is refused.
--
\set SHOW_CONTEXT never
SELECT strata.create_model('coarse', $$ SELECT date_trunc('week', ordered_at) AS t, count(*) FROM orders
    WHERE ordered_at >= $1 AND ordered_at < $2 GROUP BY 1 $$, 't', '1 day', '2024-03-04',
    track => false);
\set VERBOSITY terse
SELECT shape($$ SELECT date_trunc('week', ordered_at)::date, count(*) FROM orders GROUP BY 1 $$);
SELECT shape($$ SELECT day::timestamptz, total FROM big_days $$, '1 hour');
SELECT shape($$ SELECT date_trunc('month', coalesce(shipped_at, now())) FROM orders $$, '7 days');
SELECT shape($$ SELECT day FROM visits UNION ALL
                SELECT strata.bucket('2 days', ordered_at, 'UTC') FROM orders LIMIT 5 $$);

--
-- A cursor model without a key needs output that is the same in every read.
--
CREATE FUNCTION appends(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM strata.create_cursor_model('appended', query, 'id');
    DROP TABLE appended;
    RETURN 'accepted';
END $$;
SELECT appends($$ SELECT id, now() AS loaded_at FROM orders $$);
SELECT appends($$ WITH o AS (SELECT id, random() AS r FROM orders) SELECT id, r + 1 AS r FROM o $$);
SELECT appends($$ SELECT id, v FROM orders, (VALUES (1), (txid_current())) AS t(v) $$);
SELECT appends($$ SELECT id, 0 AS n FROM orders UNION ALL SELECT 0, (SELECT nextval('calls')) $$);
SELECT appends($$ SELECT id, o AS whole FROM (SELECT id, to_jsonb(s) AS o
                  FROM (SELECT id, current_date FROM orders) s) t $$);
SELECT appends($$ SELECT id, date_trunc('day', ordered_at) FROM orders WHERE ordered_at < now() $$);
SELECT appends($$ SELECT id FROM orders, (SELECT now() AS cutoff) c WHERE ordered_at < cutoff $$);
\set VERBOSITY default

--
-- The limits reach indexes and partitions, also through row security and outer joins.
--
CREATE TABLE events (at timestamptz, n int) PARTITION BY RANGE (at);
CREATE TABLE events_feb PARTITION OF events FOR VALUES FROM ('2024-02-01') TO ('2024-03-01');
CREATE TABLE events_mar PARTITION OF events FOR VALUES FROM ('2024-03-01') TO ('2024-04-01');
CREATE TABLE events_apr PARTITION OF events FOR VALUES FROM ('2024-04-01') TO ('2024-05-01');
CREATE INDEX ON orders (ordered_at);
CREATE INDEX ON refunds (refunded_at);
CREATE INDEX ON visits (day);
CREATE INDEX ON readings (taken_at);
CREATE INDEX ON stamps (at);
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET jit = off;

CREATE FUNCTION scans(query text, pattern text = 'Index Cond: (.*)') RETURNS SETOF text
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM strata.create_model('planned', format('SELECT * FROM (%s) AS q(t)', query), 't', '1 day',
                                '2024-03-01', track => false);
    RETURN QUERY SELECT substring(line FROM pattern)
        FROM strata.explain('planned', '2024-03-10', '2024-03-11') AS line
        WHERE line ~ pattern ORDER BY substring(line FROM pattern) COLLATE "C";
    DROP TABLE planned;
END $$;
SELECT scans($$ SELECT date_trunc('day', ordered_at), sum(amount) FROM orders GROUP BY 1 $$);
SELECT scans($$ SELECT ordered_at::date, sum(amount) FROM orders
                WHERE ordered_at >= $1 AND ordered_at < $2 GROUP BY 1 $$);
SELECT scans($$ SELECT * FROM order_days FULL JOIN refund_days USING (day) $$);
SELECT scans($$ SELECT day, a.n AS a, b.n AS b FROM visits a FULL JOIN visits b USING (day) $$);
SELECT scans($$ SELECT a.day, b.n AS b, c.n AS c FROM visits a
                LEFT JOIN (visits b LEFT JOIN visits c ON c.day = b.day + 1) ON b.day = a.day + 1 $$,
             '\(day >= ''(.{10})');
SELECT scans($$ SELECT day, sum(n) OVER (ORDER BY day RANGE '6 days' PRECEDING) FROM visits $$);
SELECT scans($$ SELECT date_trunc('day', taken_at AT TIME ZONE 'UTC'), count(*) FROM readings GROUP BY 1 $$);
SELECT scans($$ SELECT at::date, count(*) FROM stamps GROUP BY 1 $$);
SELECT scans($$ SELECT at::date, sum(n) FROM events GROUP BY 1 $$, ' on (events_...)');

CREATE ROLE regress_analyst;
GRANT ALL ON SCHEMA shapes TO regress_analyst;
GRANT ALL ON orders, regions, calls TO regress_analyst;
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_regions ON orders USING (region IN (SELECT region FROM regions WHERE name <> 'r1'));
SET ROLE regress_analyst;
SELECT scans($$ SELECT ordered_at::date, sum(amount) FROM orders GROUP BY 1 $$);
SELECT shape($$ SELECT ordered_at::date, sum(amount) FROM orders GROUP BY 1 $$);
RESET ROLE;

DROP SCHEMA shapes CASCADE;
DROP ROLE regress_analyst;

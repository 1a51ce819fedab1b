-- Sources that lose old rows, or lack them: history stays, and a model that is stuck says why.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE SCHEMA expiry;
SET search_path = expiry;

CREATE VIEW hours AS
    SELECT at, extract(epoch FROM at)::bigint AS epoch, 1 AS shop
    FROM generate_series(timestamptz '2025-01-01', '2025-03-31 23:00', '1 hour') at;
CREATE FUNCTION months_of(name text, source text, track boolean DEFAULT true) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(*) FROM strata.refresh(strata.create_model(name,
        format('SELECT date_trunc(''month'', at) AS month, count(*) FROM %s GROUP BY 1', source),
        'month', '1 month', '2025-01-01', track => track), '2025-03-01')
$$;

--
-- The lowest partition goes, under a key that gives no frontier.
--
CREATE FUNCTION after_loss(key text, first text, cut text, last text, loss text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text := 'rebuilt';
BEGIN
    EXECUTE format('CREATE TABLE raw (LIKE hours) PARTITION BY RANGE (%s);
        CREATE TABLE raw_1 PARTITION OF raw FOR VALUES FROM (%s) TO (%s);
        CREATE TABLE raw_2 PARTITION OF raw FOR VALUES FROM (%3$s) TO (%4$s)', key, first, cut, last);
    INSERT INTO raw TABLE hours;
    PERFORM months_of('m', 'raw');
    EXECUTE loss;
    BEGIN
        PERFORM strata.refresh('m'::text::regclass, '2025-03-01');
    EXCEPTION WHEN object_not_in_prerequisite_state THEN
        outcome := 'refused';
    END;
    outcome := outcome || ', January has ' || (SELECT count FROM m WHERE month = '2025-01-01');
    DROP TABLE m;
    DROP TABLE IF EXISTS raw, raw_1;
    RETURN outcome;
END $$;
SELECT key, loss, after_loss(key, first, cut, last, loss) FROM (VALUES
    ('epoch', '0', '1736553600', 'MAXVALUE'),
    ('(epoch / 3600)', 'MINVALUE', '482376', 'MAXVALUE'),
    ('at, shop', 'MINVALUE, MINVALUE', $$'2025-01-11', 0$$, 'MAXVALUE, MAXVALUE')
) k(key, first, cut, last), unnest('{DROP TABLE raw_1, ALTER TABLE raw DETACH PARTITION raw_1}'::text[]) loss
ORDER BY 1, 2;

-- The same holds for a ledger as 0.1.0 left it, which has no record of the partitions.
SELECT after_loss('epoch', '0', '1736553600', 'MAXVALUE',
    $$DELETE FROM strata.catalog_holdings; DROP TABLE raw_1$$);

-- So below a hash, for a model that is not tracked, and through a full model.
CREATE TABLE raw (LIKE hours) PARTITION BY HASH (shop);
CREATE TABLE shops PARTITION OF raw FOR VALUES WITH (MODULUS 1, REMAINDER 0) PARTITION BY RANGE (epoch);
CREATE TABLE raw_1 PARTITION OF shops FOR VALUES FROM (0) TO (1736553600);
CREATE TABLE raw_2 PARTITION OF shops FOR VALUES FROM (1736553600) TO (1738800000);
CREATE TABLE raw_3 PARTITION OF shops FOR VALUES FROM (1738800000) TO (MAXVALUE);
INSERT INTO raw TABLE hours;
SELECT strata.create_full_model('mirror', 'TABLE raw');
SELECT months_of('kept', 'raw'), months_of('untracked', 'raw', false), months_of('on_mirror', 'mirror');
DROP TABLE raw_1;
CALL strata.run('kept', '2025-03-01');
SELECT count(*) FROM strata.refresh('on_mirror', '2025-03-01');

-- A new interval is built, and the suspicion outlasts that.
SELECT count(*) FROM strata.refresh('untracked', '2025-04-01');
SELECT strata.restate('untracked');
SELECT count(*) FROM strata.refresh('untracked', '2025-04-01');

-- The two remedies
SELECT strata.restate('untracked', '2025-01-01', '2025-02-01', discard => true);
CALL strata.run('untracked', '2025-03-01');
SELECT strata.set_frontier('raw', since => '2025-01-11');
CALL strata.run('kept', '2025-03-01');
CALL strata.run('on_mirror', '2025-03-01');
SELECT month::date, k.count AS kept, m.count AS on_mirror, u.count AS let_go
FROM kept k JOIN on_mirror m USING (month) JOIN untracked u USING (month) ORDER BY 1;

-- That declaration does not answer for the next partition.
DROP TABLE raw_2;
SELECT count(*) FROM strata.refresh('kept', '2025-03-01');
DROP TABLE kept, untracked, on_mirror, mirror;
DROP TABLE raw;

--
-- Margins that reach below the input's since
--
CREATE TABLE raw AS TABLE hours;
SELECT strata.create_model('daily', 'SELECT at::date AS day, count(*) AS n FROM raw GROUP BY 1', 'day', '1 day', '2025-01-01',
    track => false);
SET client_min_messages = notice;
SELECT strata.create_model('rolling', $$SELECT day, sum(n) OVER (ORDER BY day RANGE '29 days' PRECEDING) FROM daily$$,
    'day', '1 day', '2025-01-01', track => false);
SET client_min_messages = warning;
CALL strata.run('rolling');
SELECT state, since FROM strata.status WHERE model = 'rolling'::regclass;
SELECT strata.set_input('rolling', 'daily', before => '100 years');
SELECT state, last_error FROM strata.status WHERE model = 'rolling'::regclass;
SELECT strata.set_input('rolling', 'daily', before => '29 days');
SELECT state, last_error FROM strata.status WHERE model = 'rolling'::regclass;
DROP TABLE rolling;

-- A frontier within the open interval stops nothing. One that has passed unbuilt intervals does.
BEGIN;
DO $$ BEGIN PERFORM strata.refresh('daily'); END $$;
SELECT strata.set_frontier('raw', since => now());
SELECT state FROM strata.status WHERE model = 'daily'::regclass;
SELECT strata.create_model('weekly', $$SELECT date_trunc('week', at) AS week FROM raw$$, 'week', '1 week', '2025-01-06',
    track => false);
SELECT strata.set_frontier('raw', since => '-infinity');
SELECT count(*) FROM strata.refresh('weekly', '2025-01-20');
SELECT strata.set_frontier('raw', since => now());
SELECT state FROM strata.status WHERE model = 'weekly'::regclass;
ROLLBACK;

--
-- A failing model holds up whatever reads what it has failed to build.
--
SELECT strata.create_full_model('overall', 'SELECT sum(n) FROM daily'),
    strata.create_full_model('beyond', 'TABLE overall'),
    strata.create_model('copied', 'TABLE daily', 'day', '1 day', '2025-01-01', track => false),
    strata.create_model('later', 'TABLE daily', 'day', '1 day', '2025-02-01', track => false);
CALL strata.run();
ALTER TABLE daily ADD CONSTRAINT few CHECK (n <= 24);
INSERT INTO raw VALUES ('2025-01-05');
SELECT strata.restate('daily', '2025-01-05', '2025-01-06');
\set VERBOSITY sqlstate
CALL strata.run();
\set VERBOSITY default
SELECT model, state, blocked_by, ARRAY(SELECT unnest(holds_up)::text ORDER BY 1) AS holds_up
FROM strata.status ORDER BY model::text;
ALTER TABLE daily DROP CONSTRAINT few;
CALL strata.run('daily');
CALL strata.run();
SELECT DISTINCT state, blocked_by, holds_up FROM strata.status;
DROP TABLE beyond, overall, copied, later, daily;
DROP TABLE raw;

--
-- Old rows in a default partition
--
CREATE TABLE raw (LIKE hours) PARTITION BY RANGE (at);
CREATE TABLE raw_old PARTITION OF raw DEFAULT;
CREATE TABLE raw_feb PARTITION OF raw FOR VALUES FROM ('2025-02-01') TO ('2025-03-01');
CREATE TABLE raw_mar PARTITION OF raw FOR VALUES FROM ('2025-03-01') TO ('2025-04-01');
INSERT INTO raw TABLE hours;
SET client_min_messages = notice;
SELECT months_of('monthly', 'raw');
SET client_min_messages = warning;
SELECT strata.set_frontier('raw', since => '2025-01-01');
SELECT count(*) FROM strata.refresh('monthly', '2025-04-01');
INSERT INTO raw VALUES ('2025-01-05');
SELECT count(*) FROM strata.refresh('monthly', '2025-04-01');

-- The declaration does not reach over a partition that has gone, even if it is repeated.
DROP TABLE raw_feb;
SELECT strata.set_frontier('raw', since => '2025-01-01');
SELECT since FROM strata.inputs WHERE model = 'monthly'::regclass;
SELECT strata.restate('monthly');
CALL strata.run('monthly', '2025-04-01');
SELECT month::date, count FROM monthly ORDER BY 1;
SELECT strata.set_frontier('raw', since => '-infinity');
DROP TABLE monthly;
DROP TABLE raw;

--
-- A correction that empties the oldest interval is no purge.
--
CREATE TABLE orders AS SELECT date '2025-01-01' + n / 2 AS day, n AS id, 'paid' AS status FROM generate_series(1, 15) n;
SELECT strata.create_model('paid', $$SELECT day, count(*) FROM orders WHERE status = 'paid' GROUP BY 1$$,
        'day', '1 day', '2025-01-01', track => true),
    strata.create_model('on_paid', 'TABLE paid', 'day', '1 day', '2025-01-01', track => false);
CALL strata.run('on_paid', '2025-01-08');
UPDATE orders SET status = 'refunded' WHERE id = 1;
CALL strata.run('on_paid', '2025-01-08');
SELECT (SELECT min(day) FROM paid), min(day) FROM on_paid;

-- A purge holds back the days that it emptied and the one that it cut into, and no others.
DELETE FROM orders WHERE id <= 6;
UPDATE orders SET status = 'refunded' WHERE id = 12;
\set VERBOSITY sqlstate
CALL strata.run('paid', '2025-01-09');
CALL strata.run('paid', '2025-01-09');
\set VERBOSITY default
SELECT day, count, state FROM paid JOIN strata.intervals ON lower(period) = day
WHERE model = 'paid'::regclass ORDER BY 1;

--
-- A filter that moves with the clock
--
SELECT strata.create_model('recent', $$SELECT day FROM orders WHERE day > now() - interval '30 days'$$,
    'day', '1 day', '2025-01-01', track => true);
SELECT strata.create_model('indirect', $$
    WITH p AS (SELECT current_date - 30 AS first) SELECT day FROM orders JOIN p ON day > first $$,
    'day', '1 day', '2025-01-01', track => false);
SELECT strata.alter_model('indirect', track => true);
SELECT strata.create_model('stamped', 'SELECT day, now() FROM orders', 'day', '1 day', '2025-01-01', track => true);

--
-- The hints for a time in epoch seconds, followed
--
CREATE TABLE raw AS SELECT epoch FROM hours;
SELECT strata.create_model('by_epoch', 'TABLE raw', 'epoch', '1 day', '2025-01-01', track => false);
SET client_min_messages = notice;
SELECT strata.create_model('scanning', 'SELECT to_timestamp(abs(epoch)) AS at FROM raw', 'at', '1 day', '2025-01-01',
    track => false);
SELECT count(*) FROM strata.refresh(strata.create_model('by_epoch', $$
    SELECT to_timestamp(epoch) AS at FROM raw
    WHERE epoch >= extract(epoch FROM $1)::bigint AND epoch < extract(epoch FROM $2)::bigint $$,
    'at', '1 day', '2025-01-01', track => false), '2025-02-01');
SELECT count(*) FROM by_epoch;
SET client_min_messages = warning;

DROP SCHEMA expiry CASCADE;

-- Models that compute each interval from the one before.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE SCHEMA chained;
SET search_path = chained;

-- `kept` has every row that `ledger` ever had. An amount of 13 makes its day fail.
CREATE TABLE ledger (day date NOT NULL, account int, amount numeric);
CREATE TABLE kept (LIKE ledger);
CREATE PROCEDURE book(day date, account int, amount numeric) LANGUAGE sql AS $$
    INSERT INTO ledger VALUES ($1, $2, $3); INSERT INTO kept VALUES ($1, $2, $3) $$;
CREATE VIEW expected AS
    SELECT * FROM (
        SELECT d.day, account, sum(sum(amount)) OVER (PARTITION BY account ORDER BY d.day) AS balance
        FROM (SELECT date '2025-01-01' + generate_series(0, 59)) d(day)
        CROSS JOIN (SELECT DISTINCT account FROM kept) a LEFT JOIN kept USING (day, account)
        GROUP BY 1, 2) x
    WHERE balance IS NOT NULL;
CREATE FUNCTION wrong_rows(rel text, from_day date, to_day date) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    n bigint;
BEGIN
    EXECUTE format('WITH a AS (SELECT * FROM %s WHERE day >= $1 AND day < $2),
        b AS (SELECT * FROM expected WHERE day >= $1 AND day < $2)
        SELECT count(*) FROM ((TABLE a EXCEPT ALL TABLE b) UNION ALL (TABLE b EXCEPT ALL TABLE a)) x', rel)
    INTO n USING from_day, to_day;
    RETURN n;
END $$;
CREATE VIEW days AS
    SELECT model::text, lower(period)::date AS day, state, reason, attempts, last_error FROM strata.intervals;
SELECT $$
    SELECT $1::date AS day, account, sum(amount) AS balance
    FROM (SELECT * FROM strata.previous_rows() AS p(account int, balance numeric)
          UNION ALL SELECT account, amount + 0 / (amount - 13)::int FROM ledger WHERE day >= $1 AND day < $2
         ) x(account, amount)
    GROUP BY account $$ AS query \gset

--
-- What is refused
--
SELECT * FROM strata.previous_rows() AS p(a int);
SELECT strata.create_model('m', replace(:'query', 'balance numeric', 'total numeric'), 'day', '1 day', '2025-01-01',
    track => false);
SELECT strata.create_model('m', replace(:'query', 'account int', 'account smallint'), 'day', '1 day', '2025-01-01',
    track => false);
SELECT strata.create_model('m', replace(:'query', 'balance numeric', 'balance numeric(5,1)'), 'day', '1 day', '2025-01-01',
    track => false);
SELECT strata.create_model('m', 'SELECT * FROM strata.previous_rows() AS p(day date)', 'day', '1 day', '2025-01-01',
    track => false);
SELECT strata.create_full_model('m', 'SELECT * FROM strata.previous_rows() AS p(day date)');
SELECT strata.create_model('m', 'SELECT $1 AS day, strata.previous_rows()::text AS p', 'day', '1 day', '2025-01-01',
    track => false);
SELECT count(*) AS models FROM strata.models;

--
-- A late row goes on until a day comes out unchanged
--
CALL book('2025-01-01', 1, 100);
CALL book('2025-01-02', 2, 50);
CALL book('2025-01-05', 1, -30);
SELECT strata.create_model('balances', :'query', 'day', '1 day', '2025-01-01', track => true);
SELECT strata.create_model('totals', 'SELECT day, sum(balance) AS total FROM balances GROUP BY 1', 'day', '1 day', '2025-01-01',
    track => false);
SELECT strata.set_upkeep('balances', 'finest');
SELECT input, scope, obstacle FROM strata.advise('balances');
CALL strata.run('totals', '2025-01-09');
SELECT wrong_rows('balances', '2025-01-01', '2025-01-09');
SELECT count(*) > 0 AS is_explained FROM strata.explain('balances');

CALL book('2025-01-03', 1, 7);
CALL book('2025-01-05', 1, -7);
SELECT lower(period)::date, reason FROM strata.plan('balances', '2025-01-09');
SELECT model, lower(period)::date, reason, method = 'unchanged' AS unchanged FROM strata.refresh('totals', '2025-01-09');
SELECT wrong_rows('balances', '2025-01-01', '2025-01-09');
SELECT DISTINCT scope FROM strata.builds WHERE model = 'balances'::regclass;

-- A change that reaches past `until` stays owed.
CALL book('2025-01-03', 2, 1);
SELECT lower(period)::date FROM strata.refresh('balances', '2025-01-05');
SELECT lower(period)::date, reason FROM strata.plan('balances', '2025-01-09');

--
-- The live view computes each stale day from the one before, also if asked for only a later one
--
SELECT strata.alter_model('balances', stop => '2025-01-13');
SELECT strata.alter_model('totals', stop => '2025-01-13');
SELECT strata.create_live_view('balances', 'balances_live'), strata.create_live_view('totals', 'totals_live');
CALL book('2025-01-11', 3, 9);
SELECT wrong_rows('balances', '2025-01-01', '2025-01-09') > 0 AS is_stale,
       wrong_rows('balances_live', '2025-01-01', '2025-01-13') AS all_days,
       wrong_rows('balances_live', '2025-01-07', '2025-01-08') AS one_day;
SELECT total, (SELECT sum(amount) FROM kept) AS expected FROM totals_live WHERE day = '2025-01-12';
CALL strata.run('totals', '2025-01-09');

--
-- A failed day holds back the later ones, here and downstream
--
CALL book('2025-01-06', 1, 13);
CALL book('2025-01-04', 1, 2);
CALL strata.run('totals', '2025-01-11');
SELECT * FROM days WHERE model = 'balances' AND day BETWEEN '2025-01-04' AND '2025-01-10';
SELECT model, state, blocked_by, upper::date, replace(last_error, E'\n', ' ') AS last_error FROM strata.status ORDER BY model::text;
SELECT wrong_rows('balances', '2025-01-01', '2025-01-06');
CALL book('2025-01-08', 1, 2);
CALL strata.run('balances', '2025-01-11');
SELECT day, state FROM days WHERE model = 'balances' AND day BETWEEN '2025-01-06' AND '2025-01-09';
DELETE FROM ledger WHERE amount = 13;
DELETE FROM kept WHERE amount = 13;
CALL strata.run('totals');
SELECT wrong_rows('balances', '2025-01-01', '2025-01-13');
SELECT model, state FROM strata.status ORDER BY model::text;

-- So does a day that fails an audit, and that was reached only by way of the days before it.
SELECT strata.add_audit('balances', 'limit', $$SELECT * FROM new_rows WHERE day = '2025-01-08' AND balance > 1000$$);
CALL book('2025-01-05', 1, 5000);
CALL strata.run('balances');
SELECT day, state FROM days WHERE model = 'balances' AND state <> 'built';
SELECT wrong_rows('balances', '2025-01-01', '2025-01-08'), max(balance) < 1000 AS is_held_back FROM balances WHERE day >= '2025-01-08';
SELECT strata.drop_audit('balances', 'limit');
CALL strata.run('totals');

--
-- verify finds a broken chain, and restate mends it
--
SET strata.allow_writes = on;
UPDATE balances SET balance = balance + 1 WHERE day >= '2025-01-07' AND account = 2;
RESET strata.allow_writes;
SELECT lower(period)::date, missing_rows, extra_rows FROM strata.verify('balances');
SELECT strata.restate('balances', '2025-01-07', '2025-01-08');
SELECT count(*) AS rebuilt FROM strata.refresh('balances');
SELECT wrong_rows('balances', '2025-01-01', '2025-01-13'), (SELECT count(*) FROM strata.verify('balances')) AS findings;
DROP TABLE totals, balances CASCADE;

--
-- An interval without rows carries none forward; columns go by the query's names; row security on
-- the model hides nothing from it; the open interval follows the one before
--
SELECT strata.create_model('streak', $$
    SELECT $1::date AS day, coalesce((SELECT n FROM strata.previous_rows() AS p(n int)), 0) + 1 AS n
    WHERE EXISTS (SELECT FROM ledger WHERE day >= $1 AND day < $2) $$,
  'day', '1 day', '2025-01-01', allow_partial => true, history => '1 day', track => false);
ALTER TABLE streak RENAME n TO length;
CREATE ROLE regress_chained;
GRANT USAGE, CREATE ON SCHEMA chained TO regress_chained;
GRANT SELECT ON ledger TO regress_chained;
ALTER TABLE streak OWNER TO regress_chained;
ALTER TABLE streak ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CALL strata.run('streak', '2025-01-03 12:00');
SELECT * FROM streak ORDER BY 1;
CALL strata.run('streak', '2025-01-12');
SELECT * FROM streak WHERE day >= '2025-01-05' ORDER BY 1;
DROP TABLE streak;

--
-- Retention
--
SELECT strata.create_model('balances', :'query', 'day', '1 day', '2025-01-01', track => true, retention => '1 day');
CALL strata.run('balances', '2025-01-05 12:00');
SELECT day, state FROM days WHERE model = 'balances' AND state <> 'owed';
SELECT strata.restate('balances');

-- It keeps the day before one that is failing.
CALL book('2025-01-07', 1, 13);
CALL strata.run('balances', '2025-01-10 12:00');
SELECT day, state FROM days WHERE model = 'balances' AND state <> 'owed';
DELETE FROM ledger WHERE amount = 13;
DELETE FROM kept WHERE amount = 13;
SELECT strata.alter_model('balances', retention => '1 year');
CALL strata.run('balances', '2025-01-10');
SELECT wrong_rows('balances', '2025-01-06', '2025-01-10');

-- A purge that nobody declared is refused, though it empties no day.
DELETE FROM ledger WHERE day < '2025-01-09';
CALL strata.run('balances', '2025-01-10');
SELECT strata.set_frontier('ledger', since => '2025-01-09');
CALL strata.run('balances', '2025-01-12');
SELECT wrong_rows('balances', '2025-01-06', '2025-01-12');

-- An earlier start does not begin the chain again in the middle.
SELECT strata.alter_model('balances', start => '2024-12-01');
SELECT count(*) AS rebuilt FROM strata.refresh('balances', '2025-01-12');

-- Nor does a source that expires before it is read, until the owner says so.
SELECT strata.set_frontier('ledger', since => '2025-01-14');
SELECT count(*) AS built FROM strata.refresh('balances', '2025-01-20');
SELECT state, replace(last_error, E'\n', ' ') AS last_error FROM strata.status;
SELECT strata.create_model('reader', 'SELECT day, sum(balance) FROM balances GROUP BY 1', 'day', '1 day', '2025-01-10',
    track => false);
SELECT count(*) AS built FROM strata.refresh('reader', '2025-01-20');
SELECT state, last_error FROM strata.status WHERE model = 'reader'::regclass;
DROP TABLE reader;
CALL book('2025-01-14', 1, 4);
SELECT strata.alter_model('balances', start => '2025-01-14');
CALL strata.run('balances', '2025-01-16');
SELECT * FROM balances WHERE day >= '2025-01-12' ORDER BY 1;
DROP TABLE balances;
SELECT strata.set_frontier('ledger', since => '-infinity');

--
-- Seeded random late rows, failures, restatements and expiry, under each way to publish
--
CREATE PROCEDURE stir(query text, publish text, batch int, seed float8, INOUT checks int = 0, INOUT failures int = 0, INOUT wrong bigint = 0)
LANGUAGE plpgsql AS $$
DECLARE
    today date := '2025-01-04';
    oldest date := '2025-01-01';
    late date;
    dice float8;
BEGIN
    TRUNCATE ledger, kept;
    PERFORM strata.set_frontier('ledger', since => oldest);
    PERFORM strata.create_model('b', query, 'day', '1 day', '2025-01-01', track => true, publish => publish,
        partition_width => '4 days', retention => '9 days', batch_size => batch);
    CALL book(oldest, 0, 1);
    PERFORM setseed(seed);
    FOR step IN 1..30 LOOP
        today := today + floor(random() * 2.5)::int;
        CALL book(today - 1, floor(random() * 4)::int, floor(random() * 10)::numeric);
        late := greatest(oldest, today - 1 - floor(random() * 6)::int);
        dice := random();
        IF dice < 0.4 THEN
            CALL book(late, floor(random() * 4)::int, floor(random() * 10)::numeric);
        ELSIF dice < 0.55 THEN
            CALL book(late, 0, 3);
            CALL book(late + 1, 0, -3);
        ELSIF dice < 0.7 AND step > 1 THEN
            PERFORM strata.restate('b'::text::regclass, late, late + 2);
        ELSIF dice < 0.85 THEN
            INSERT INTO ledger VALUES (late, 0, 13);
            BEGIN
                PERFORM strata.refresh('b'::text::regclass, today);
            EXCEPTION WHEN division_by_zero THEN
                failures := failures + 1;
            END;
            PERFORM strata.refresh('b'::text::regclass, late);
            UPDATE ledger SET amount = 12 WHERE amount = 13;
            INSERT INTO kept VALUES (late, 0, 12);
        END IF;
        COMMIT;
        IF random() < 0.3 THEN
            PERFORM strata.refresh('b'::text::regclass, today);
        ELSE
            CALL strata.run('b'::text::regclass, today);
        END IF;
        wrong := wrong + wrong_rows('b', today - 9, today);
        checks := checks + 1;
        IF random() < 0.3 THEN
            oldest := greatest(oldest, today - 3);
            PERFORM strata.set_frontier('ledger', since => oldest);
            DELETE FROM ledger WHERE day < oldest;
        END IF;
        COMMIT;
    END LOOP;
    DROP TABLE b;
END $$;
CALL stir(:'query', 'auto', NULL, 0.1);
CALL stir(:'query', 'swap', NULL, 0.2);
CALL stir(:'query', 'rows', 2, 0.3);

--
-- Adding a day reads as many rows after a year as after a month
--
CREATE TABLE long_ledger AS
    SELECT date '2023-01-01' + n AS day, account, 1 AS amount FROM generate_series(0, 400) n, generate_series(1, 20) account;
CREATE INDEX ON long_ledger (day);
ANALYZE long_ledger;
SELECT strata.create_model('long_balances', replace(:'query', 'FROM ledger', 'FROM long_ledger'), 'day', '1 day', '2023-01-01',
    partition_width => '1 month', track => false);
CREATE FUNCTION rows_read_for(day date) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    count constant text := $q$SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0))
        FROM pg_stat_xact_user_tables WHERE schemaname = 'chained'$q$;
    before bigint;
    after bigint;
BEGIN
    PERFORM strata.refresh('long_balances', day);
    EXECUTE count INTO before;
    PERFORM strata.refresh('long_balances', day + 1);
    EXECUTE count INTO after;
    RETURN after - before;
END $$;
SELECT rows_read_for('2023-01-28') AS early \gset
SELECT :early > 0 AS reads_rows, rows_read_for('2024-01-28') <= :early AS reads_no_more;
SELECT DISTINCT balance, date '2024-01-29' - date '2023-01-01' AS expected FROM long_balances WHERE day = '2024-01-28';

DROP SCHEMA chained CASCADE;
DROP ROLE regress_chained;

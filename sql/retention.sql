-- Retention: a model's oldest intervals go, once nothing that reads it needs them.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE SCHEMA retention;
SET search_path = retention;

CREATE TABLE raw AS
    SELECT d::date AS day, 1 AS n FROM generate_series(timestamp '2024-01-01', '2025-12-31', '1 day') d;

-- Days that are kept for a week, made anew with no readers.
CREATE PROCEDURE start_over() LANGUAGE sql AS $$
    DROP TABLE IF EXISTS reader;
    DROP TABLE IF EXISTS middle;
    DROP TABLE IF EXISTS daily;
    SELECT strata.create_model('daily', 'TABLE raw', 'day', '1 day', '2025-01-01',
        retention => '7 days', track => false);
$$;
CREATE FUNCTION months_of(source text, lookback int DEFAULT 0) RETURNS regclass LANGUAGE sql
    RETURN strata.create_model('reader', $$
        SELECT date_trunc('month', day)::date AS month, sum(n) AS n FROM $$ || source || ' GROUP BY 1',
        'month', '1 month', '2025-01-01', lookback => lookback, track => false);
CREATE FUNCTION held(OUT since date, OUT oldest date, OUT newest date) LANGUAGE plpgsql AS $$
BEGIN
    SELECT s.since INTO since FROM strata.status s WHERE model = to_regclass('daily');
    SELECT min(day), max(day) INTO oldest, newest FROM daily;
END $$;

-- It is run that applies it, not refresh.
CALL start_over();
SELECT count(*) FROM strata.refresh('daily', '2025-01-25');
SELECT * FROM held();
CALL strata.run('daily', '2025-01-25');
SELECT * FROM held();
SELECT count(*) AS partitions FROM pg_inherits WHERE inhparent = 'daily'::regclass;
SELECT strata.assert_covered('daily', '2025-01-17', '2025-01-25');

-- What has gone is not owed, even without retention, until an earlier start asks for it.
SELECT strata.restate('daily', '2025-01-01', '2025-01-18');
SELECT strata.alter_model('daily', reset => '{retention}');
SELECT count(*) FROM strata.refresh('daily', '2025-01-25');
SELECT strata.alter_model('daily', start => '2024-12-31');
SELECT count(*) FROM strata.refresh('daily', '2025-01-25');
SELECT * FROM held();

-- Days kept for a week still feed their month, with a run each day.
CALL start_over();
SELECT months_of('daily');
DO $$ BEGIN
    FOR i IN 1 .. 75 LOOP
        CALL strata.run('reader', date '2025-01-01' + i);
    END LOOP;
END $$;
SELECT * FROM reader ORDER BY 1;
SELECT * FROM held();
SELECT strata.restate('reader');

-- They wait for a reader that is not refreshed, or is paused.
CALL strata.run('daily', '2025-05-20');
SELECT * FROM held();
SELECT strata.alter_model('reader', paused => true);
CALL strata.run(until => '2025-05-20');
SELECT * FROM held();
SELECT strata.alter_model('reader', paused => false);
CALL strata.run(until => '2025-05-20');
SELECT * FROM held();

-- A month that is restated keeps its days too.
SELECT count(*) FROM strata.refresh('reader', '2025-06-20');
SELECT strata.restate('reader', '2025-05-01');
CALL strata.run('daily', '2025-06-20');
SELECT * FROM held();

-- A reader with nothing left on its schedule holds nothing back.
SELECT strata.add_schedule('reader', at => '2025-06-20');
CALL strata.run(until => '2025-06-20');
SELECT * FROM held();
SELECT * FROM reader ORDER BY 1;

-- The reader's lookback
CALL start_over();
SELECT months_of('daily', lookback => 1);
CALL strata.run('reader', '2025-03-20');
SELECT * FROM held();

-- The model's own lookback: January 31 may yet change, and then January will be summed again.
CALL start_over();
SELECT strata.alter_model('daily', lookback => 10), months_of('daily');
CALL strata.run('reader', '2025-02-10');
SELECT * FROM held();
UPDATE raw SET n = 70 WHERE day = '2025-01-31';
CALL strata.run('reader', '2025-02-11');
SELECT * FROM held();
TABLE reader;

-- The reader's margin
CALL start_over();
SELECT strata.create_model('reader', $$
    SELECT day, count(*) OVER (ORDER BY day RANGE '13 days' PRECEDING) AS days FROM daily $$,
    'day', '1 day', '2025-01-01', track => false);
CALL strata.run('reader', '2025-02-01');
SELECT * FROM held();
CALL strata.run('reader', '2025-02-03');
SELECT days, min(day), max(day), count(*) FROM reader GROUP BY 1;

-- A full model follows what is left, and keeps for its own readers what they need.
CALL start_over();
SELECT strata.create_full_model('middle', 'TABLE daily');
CALL strata.run('middle', '2025-01-05');
SELECT months_of('middle');
CALL strata.run('reader', '2025-01-20');
SELECT * FROM held();
CALL strata.run('reader', '2025-02-20');
CALL strata.run('reader', '2025-02-20');
SELECT * FROM held();
SELECT since, (SELECT min(day) FROM middle) FROM strata.status WHERE model = 'middle'::regclass;
TABLE reader;

-- A cursor model gets to take the rows first, whether or not it is told of them.
CALL start_over();
SELECT strata.create_cursor_model('reader', 'TABLE daily', 'day');
CALL strata.run('daily', '2025-01-20');
SELECT * FROM held();
CALL strata.run('reader', '2025-01-20');
SELECT * FROM held();
SELECT strata.set_input('reader', 'daily', track => false);
CALL strata.run('daily', '2025-02-10');
SELECT * FROM held();
CALL strata.run('reader', '2025-02-10');
SELECT * FROM held();
SELECT min(day), max(day), count(*) FROM reader;

-- Within a wide partition rows are deleted. Very many narrow ones go in several transactions.
CALL start_over();
SELECT strata.alter_model('daily', partition_width => '1 year');
CALL strata.run('daily', '2025-03-01');
SELECT * FROM held();
CALL start_over();
SELECT strata.alter_model('daily', partition_width => '1 day');
CALL strata.run('daily', '2025-06-01');
SELECT * FROM held();
SELECT count(*) AS partitions FROM pg_inherits WHERE inhparent = 'daily'::regclass;

DROP SCHEMA retention CASCADE;

-- Frontiers: nothing is rebuilt from, or claimed for, a time that its inputs do not cover.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE SCHEMA frontiers;
SET search_path = frontiers;

-- A refresh, with a row for each stretch of intervals that went the same way.
CREATE FUNCTION work(target regclass, until timestamptz, upstream boolean DEFAULT true)
RETURNS TABLE (model regclass, reason text, differs boolean, intervals bigint, periods tstzmultirange)
LANGUAGE sql AS $$
    SELECT model, reason, method <> 'unchanged', count(*), range_agg(period)
    FROM strata.refresh(target, until, upstream) WITH ORDINALITY
    GROUP BY 1, 2, 3 ORDER BY min(ordinality)
$$;

CREATE FUNCTION rollup_of(name text, source text, unit text, start timestamptz DEFAULT '2025-01-01')
RETURNS regclass LANGUAGE sql AS $$
    SELECT strata.create_model(name,
        format('SELECT date_trunc(%L, at) AS at, sum(n) AS n FROM %s GROUP BY 1', unit, source),
        'at', ('1 ' || unit)::interval, start, track => false)
$$;
CREATE VIEW every_day AS
    SELECT t AS at, 1 AS n FROM generate_series(timestamptz '2025-01-01', '2025-04-30', '1 day') t;

--
-- A partitioned source's frontier follows its partitions.
--
CREATE TABLE raw (at timestamptz, n int) PARTITION BY RANGE (at);
CREATE TABLE raw_jan PARTITION OF raw FOR VALUES FROM ('2025-01-01') TO ('2025-02-01');
CREATE TABLE raw_feb PARTITION OF raw FOR VALUES FROM ('2025-02-01') TO ('2025-03-01');
CREATE TABLE raw_rest PARTITION OF raw FOR VALUES FROM ('2025-03-01') TO ('2025-05-01');
INSERT INTO raw TABLE every_day;
INSERT INTO raw VALUES ('2025-01-15', 69);
SELECT rollup_of('monthly', 'raw', 'month'), rollup_of('weekly', 'raw', 'week', '2025-01-06'),
    rollup_of('behind', 'raw', 'day');
SELECT * FROM work('monthly', '2025-04-01');
SELECT * FROM work('weekly', '2025-02-17');
SELECT * FROM work('behind', '2025-01-20');
SELECT strata.restate('weekly', '2025-01-13', '2025-01-14');

DROP TABLE raw_jan;
SELECT input, since FROM strata.inputs WHERE model = 'monthly'::regclass;
SET client_min_messages = notice;
SELECT strata.restate('monthly');
SELECT strata.restate('monthly', '2025-01-01', '2025-02-01');
SELECT strata.restate('monthly', '2025-01-01', '2025-02-01', discard => true);
SET client_min_messages = warning;
SELECT * FROM work('monthly', '2025-04-01');
SELECT * FROM monthly ORDER BY 1;

-- The week of January 27 straddles the cut and stays whole. What a sealed week owed stays visible.
SELECT strata.restate('weekly');
SELECT * FROM work('weekly', '2025-02-17');
SELECT at, n, state, reason FROM weekly JOIN strata.intervals ON lower(period) = at
WHERE model = 'weekly'::regclass ORDER BY 1;

-- Days that were never built, and now cannot be, are a gap, for their readers too.
SELECT rollup_of('behind_weekly', 'behind', 'week');
SELECT * FROM work('behind_weekly', '2025-02-17');
SELECT * FROM strata.gaps('behind');
SELECT * FROM strata.gaps('behind_weekly');
SELECT strata.create_full_model('behind_whole', 'TABLE behind');
SELECT count(*) FROM strata.refresh('behind_whole', '2025-02-17');
SELECT since FROM strata.status WHERE model = 'behind_whole'::regclass;
SELECT strata.assert_covered('behind', '2025-01-01', '2025-01-20');
SELECT strata.assert_covered('behind', '2025-01-10', '2025-02-10');
SELECT strata.assert_covered('behind', '2024-12-01', '2025-01-10');
SELECT strata.assert_covered('behind', '2025-02-01', '2025-02-17 00:00:01');
SELECT strata.assert_covered('behind', '2025-02-02', '2025-02-01');
SELECT strata.assert_covered('raw', '2025-02-01', '2025-02-02');

--
-- New models of every kind inherit the greatest frontier of their inputs.
--
CREATE TABLE other AS TABLE every_day;
SELECT strata.set_frontier('other', since => '2025-02-10 12:00');
SELECT rollup_of('young', 'raw', 'day'), rollup_of('on_young', 'young', 'week'),
    strata.create_model('joined', 'SELECT at, y.n + o.n AS n FROM young y JOIN other o USING (at)',
        'at', '1 day', '2025-01-01', track => false),
    strata.create_cursor_model('copied', 'TABLE raw', 'at'), rollup_of('on_copied', 'copied', 'day'),
    strata.create_full_model('whole', 'TABLE other'), rollup_of('on_whole', 'whole', 'day');
SELECT model, min(lower(period)) FROM unnest('{on_copied,on_whole}'::regclass[]) m,
    strata.plan(m, '2025-03-01') GROUP BY 1 ORDER BY 1;
SELECT w.* FROM unnest('{on_young,joined,on_copied,on_whole}'::regclass[]) m, work(m, '2025-03-01') w;
SELECT model, since FROM strata.status WHERE model >= 'young'::regclass ORDER BY 1;
SELECT * FROM strata.gaps('young');
SELECT strata.assert_covered('joined', '2025-02-10', '2025-03-01');
SELECT strata.assert_covered('copied', '2025-01-31', '2025-03-01');

-- A cursor model keeps its rows and its frontier. A full model loses both, and its readers keep theirs.
DROP TABLE raw_feb;
DELETE FROM other WHERE at < '2025-02-20';
SELECT strata.set_frontier('other', since => '2025-02-20');
SELECT count(*) FROM unnest('{on_copied,on_whole}'::regclass[]) m, strata.refresh(m, '2025-03-01')
WHERE model = m;
SELECT model, since FROM strata.status WHERE model >= 'copied'::regclass ORDER BY 1;
SELECT count(*) FROM on_whole;

-- With its last partition a source has lost everything, and does not cover all time again.
DROP TABLE raw_rest;
SELECT strata.restate('monthly');
SELECT * FROM work('monthly', '2025-05-01');

-- Partitions that come back unseal what they cover.
CREATE TABLE raw_2025 PARTITION OF raw FOR VALUES FROM ('2025-01-01') TO ('2026-01-01')
    PARTITION BY RANGE (at);
CREATE TABLE raw_jan PARTITION OF raw_2025 FOR VALUES FROM (MINVALUE) TO ('2025-02-01');
CREATE TABLE raw_rest PARTITION OF raw_2025 FOR VALUES FROM ('2025-02-01') TO (MAXVALUE);
INSERT INTO raw TABLE every_day;
SELECT * FROM work('behind_weekly', '2025-02-17');
SELECT * FROM work('weekly', '2025-02-17');

-- Partitions of partitions count too.
SELECT since FROM strata.inputs WHERE model = 'monthly'::regclass;
ALTER TABLE raw_2025 DETACH PARTITION raw_jan;
SELECT since FROM strata.inputs WHERE model = 'monthly'::regclass;

-- The reason that is given is the one that applies.
SELECT strata.alter_model('weekly', stop => '2025-02-10');
SELECT strata.restate('weekly', '2025-02-10');

--
-- A purge that nobody declared
--
CREATE TABLE purged AS TABLE every_day;
INSERT INTO purged VALUES ('2025-01-15', 69);
SELECT rollup_of('kept', 'purged', 'month', '2024-11-01'), rollup_of('let_go', 'purged', 'month');
SELECT strata.alter_model('kept', batch_size => 1), strata.alter_model('let_go', batch_size => 1);
SELECT count(*) FROM unnest('{kept,let_go}'::regclass[]) m, strata.refresh(m, '2025-04-01');
DELETE FROM purged WHERE at < '2025-03-01';
UPDATE purged SET n = 2;
SELECT strata.restate('kept'), strata.restate('let_go');

-- Nothing of the model is published, by one transaction or by many.
SELECT * FROM work('kept', '2025-05-01');
CALL strata.run('kept', '2025-05-01');
CALL strata.run('kept', '2025-05-01');
SELECT * FROM kept ORDER BY 1;

-- Leave to lose January is not leave to lose February.
SELECT strata.restate('let_go', '2025-01-01', '2025-02-01', discard => true);
SELECT * FROM work('let_go', '2025-05-01');
CALL strata.run('let_go', '2025-05-01');
SELECT * FROM let_go ORDER BY 1;

-- The two remedies
SELECT strata.restate('let_go', '2025-02-01', '2025-03-01', discard => true);
CALL strata.run('let_go', '2025-05-01');
SELECT * FROM let_go ORDER BY 1;
SELECT strata.set_frontier('purged', since => '2025-03-01');
CALL strata.run('kept', '2025-05-01');
SELECT * FROM kept ORDER BY 1;
SELECT state, last_error FROM strata.status WHERE model = 'kept'::regclass;

-- The guard moves up to the oldest interval that is not sealed. Any other may become empty.
DELETE FROM purged WHERE at >= '2025-04-01';
SELECT strata.restate('kept', '2025-04-01');
SELECT * FROM work('kept', '2025-05-01');
TRUNCATE purged;
SELECT strata.restate('kept', '2025-03-01');
SELECT * FROM work('kept', '2025-05-01');

-- The remedy reaches through a full model that has already followed the purge.
CREATE TABLE tracked AS TABLE every_day;
SELECT strata.create_full_model('mirror', 'TABLE tracked'), rollup_of('on_mirror', 'mirror', 'month');
SELECT strata.alter_model('mirror', track => true);
CALL strata.run('on_mirror', '2025-03-01');
DELETE FROM tracked WHERE at < '2025-02-01';
CALL strata.run('on_mirror', '2025-03-01');
SELECT strata.set_frontier('tracked', since => '2025-02-01');
SELECT * FROM work('on_mirror', '2025-03-01');
SELECT * FROM work('on_mirror', '2025-03-01');
SELECT * FROM on_mirror ORDER BY 1;

--
-- A loader's watermark
--
CREATE TABLE loaded AS TABLE every_day;
SELECT strata.set_frontier('loaded', upper => '2025-01-03 12:00');
SELECT rollup_of('waits', 'loaded', 'day'), rollup_of('waits_weekly', 'waits', 'week'),
    strata.create_cursor_model('staged', 'TABLE loaded', 'at'), rollup_of('on_staged', 'staged', 'day'),
    strata.create_model('tomorrow', $$ SELECT at - interval '1 day' AS at, n FROM loaded $$,
        'at', '1 day', '2025-01-01', track => false);
SELECT w.* FROM unnest('{waits_weekly,on_staged,tomorrow}'::regclass[]) m, work(m, '2025-01-20') w;
SELECT model, input, blocked_by, i.upper FROM strata.inputs i JOIN strata.status USING (model)
WHERE model >= 'waits'::regclass ORDER BY 1;
SELECT strata.set_frontier('loaded', upper => '2025-01-13');
SELECT * FROM work('waits_weekly', '2025-01-20');

-- An open interval reads what there is.
SELECT strata.alter_model('waits_weekly', allow_partial => true);
SELECT * FROM work('waits_weekly', '2025-01-22');

-- NULL keeps, and an infinity clears.
SELECT strata.set_frontier('loaded', since => '2025-01-02');
SELECT since, upper FROM strata.inputs WHERE model = 'waits'::regclass;
SELECT strata.set_frontier('loaded', since => '2025-02-01');
SELECT strata.set_frontier('loaded', since => 'infinity', upper => '-infinity');
SELECT since, upper FROM strata.inputs WHERE model = 'waits'::regclass;
SELECT strata.set_frontier('waits', since => '2025-01-02');
SELECT strata.set_frontier('every_day', since => '2025-01-02');
SELECT strata.set_frontier(NULL, since => '2025-01-02');
SELECT strata.set_frontier(0, since => '2025-01-02');

DROP SCHEMA frontiers CASCADE;
SELECT count(*) FROM strata.catalog_frontiers;

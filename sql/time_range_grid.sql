-- The grid: bucket(), the three types of time column, and time zones.
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
SET client_min_messages = warning;
CREATE SCHEMA grid;
SET search_path = grid;

-- bucket() agrees with date_trunc on the calendar, and with date_bin on elapsed time.
SELECT zone,
       bool_and(strata.bucket('1 day', t, zone) = date_trunc('day', t, zone)) AS day,
       bool_and(strata.bucket('1 week', t, zone) = date_trunc('week', t, zone)) AS week,
       bool_and(strata.bucket('1 month', t, zone) = date_trunc('month', t, zone)) AS month,
       bool_and(strata.bucket('3 months', t, zone) = date_trunc('quarter', t, zone)) AS quarter,
       bool_and(strata.bucket('1 year', t, zone) = date_trunc('year', t, zone)) AS year,
       bool_and(strata.bucket('90 minutes', t, zone) =
                date_bin('90 minutes', t, timestamp '2001-01-01' AT TIME ZONE zone)) AS elapsed
FROM unnest('{UTC, America/New_York, Asia/Kathmandu, Australia/Lord_Howe}'::text[]) AS zone,
     generate_series(timestamptz '1999-06-01', '2002-06-01', '7 hours 13 minutes') AS t
GROUP BY zone ORDER BY zone;

-- Its arguments may differ from row to row.
SELECT *, strata.bucket(grain, t, zone, origin) FROM (VALUES
    (interval '1 week', timestamptz '2025-01-04', 'UTC', timestamptz '2024-01-07'),
    ('1 week', '2025-01-04', 'UTC', NULL),
    ('1 week', '2025-01-04', 'asia/tokyo', NULL),
    ('1 day', '2025-01-04', 'asia/tokyo', NULL),
    ('1 month', '2025-03-15', 'UTC', '2025-01-31'),
    ('1 day', '2018-11-04 12:00', 'America/Sao_Paulo', NULL), -- a day without a midnight
    ('1 day', '294276-12-31 23:00', 'UTC', NULL),
    ('1 day', 'infinity', 'UTC', NULL),
    ('1 day', '-infinity', 'UTC', NULL),
    ('1 day', NULL, 'UTC', NULL),
    ('1 day', '2025-01-04', NULL, NULL)) AS v (grain, t, zone, origin);
SELECT strata.bucket('1 year', '4714-11-24 BC', 'UTC');
SELECT strata.bucket('1 day 1 hour', '2025-01-04', 'UTC');
SELECT strata.bucket('1 day', '2025-01-04', 'Nowhere');

-- An interval has its start and not its end. NULL and the infinities belong to none.
CREATE TABLE events (at timestamptz);
CREATE INDEX ON events (strata.bucket('1 day', at, 'UTC'));
INSERT INTO events VALUES ('2025-01-01 00:00'), ('2025-01-01 12:00'), ('2025-01-01 23:59:59.999999'),
    ('2025-01-02 00:00'), (NULL), ('infinity'), ('-infinity');
SELECT strata.create_model(name, format('SELECT date_trunc(''day'', at) AS day, count(*) FROM events %s GROUP BY 1', filter),
                           'day', '1 day', '2025-01-01', batch_size => batch_size, track => false)
FROM (VALUES ('singly', 'WHERE at >= $1 AND at < $2', 1), ('together', 'WHERE at >= $1 AND at < $2', NULL),
             ('pasted', '', NULL)) AS v (name, filter, batch_size);
SELECT count(*) FROM strata.models m, strata.refresh(m.model, '2025-01-03');
SELECT * FROM singly FULL JOIN together USING (day) FULL JOIN pasted USING (day) ORDER BY day;
DROP TABLE singly, together, pasted;

-- Weeks that begin on Sunday.
TRUNCATE events;
INSERT INTO events VALUES ('2025-01-04 12:00'), ('2025-01-05 12:00');
SELECT strata.create_model('weekly', $$
    SELECT strata.bucket('1 week', at, 'UTC', '2024-01-07') AS week, count(*)
    FROM events WHERE at >= $1 AND at < $2 GROUP BY 1 $$, 'week', '1 week', '2025-01-01', origin => '2024-01-07',
    track => false);
SELECT period, rows FROM strata.refresh('weekly', '2025-01-12');
SELECT * FROM weekly ORDER BY week;
DROP TABLE weekly;

-- The day on which Vienna's clocks go back has 50 half hours.
TRUNCATE events;
INSERT INTO events SELECT generate_series(timestamptz '2025-03-28', '2025-10-28', '30 minutes');
SELECT strata.create_model('halves', $$
    SELECT strata.bucket('30 minutes', at, 'Europe/Vienna') AS half, count(*)
    FROM events WHERE at >= $1 AND at < $2 GROUP BY 1 $$, 'half', '30 minutes', '2025-10-26 Europe/Vienna',
    time_zone => 'Europe/Vienna', partition_width => '30 minutes', track => false);
SELECT rows, count(*) FROM strata.refresh('halves', '2025-10-27 Europe/Vienna') GROUP BY 1;
SELECT strata.restate('halves');
SELECT reason, method, count(*) FROM strata.refresh('halves', '2025-10-27 01:00 Europe/Vienna')
GROUP BY 1, 2 ORDER BY 1;
SELECT count(*), count(DISTINCT half), sum(count) FROM halves;
DROP TABLE halves;

-- Days follow the calendar in each type of column, and $1 and $2 have the column's type.
CREATE DOMAIN moment AS timestamptz;
SELECT strata.create_model('as_' || type, format($$
    SELECT date_trunc('day', at)::%s AS day, pg_typeof($1)::text AS bound, count(*) / 2 AS hours
    FROM events WHERE at >= $1 AND at < $2 GROUP BY 1 $$, type), 'day', '1 day', '2025-03-29 12:00',
    time_zone => 'Europe/Vienna', partition_width => '1 month', track => false)
FROM unnest('{timestamptz, timestamp, date, moment}'::text[]) AS type;
SELECT m.model, count(*) FROM strata.models m, strata.refresh(m.model, '2025-10-28') GROUP BY 1 ORDER BY 1;
SELECT * FROM as_timestamptz WHERE hours <> 24 ORDER BY day;
SELECT * FROM as_timestamp WHERE hours <> 24 ORDER BY day;
SELECT * FROM as_date WHERE hours <> 24 ORDER BY day;
SELECT * FROM as_moment WHERE hours <> 24 ORDER BY day;
DELETE FROM events WHERE at = '2025-10-26 22:30'; -- the last half hour of the long day
SELECT sum(strata.restate(model)) FROM strata.models;
SELECT r.* FROM strata.models m, strata.refresh(m.model, '2025-10-28') r WHERE method <> 'unchanged' ORDER BY 1;
DROP TABLE as_timestamptz, as_timestamp, as_date, as_moment;

-- Hours on a timestamp column are fine where the clocks no longer change.
SELECT strata.create_model('hourly', $$SELECT date_trunc('hour', at)::timestamp AS hour, count(*)
    FROM events GROUP BY 1$$, 'hour', '1 hour', '2025-06-01', time_zone => 'Asia/Kolkata',
    track => false);
SELECT period FROM strata.refresh('hourly', '2025-06-01 02:00');
SELECT * FROM hourly ORDER BY hour;
DROP TABLE hourly;

-- Samoa had no 30 December 2011.
INSERT INTO events SELECT generate_series(timestamptz '2011-12-27', '2012-01-03', '1 hour');
SELECT strata.create_model('samoa', 'SELECT at::date AS day, count(*) FROM events WHERE at >= $1 AND at < $2 GROUP BY 1',
    'day', '1 day', '2011-12-28 12:00', time_zone => 'Pacific/Apia', partition_width => '1 day',
    track => false);
SELECT sum(rows) FROM strata.refresh('samoa', '2012-01-02');
SELECT * FROM samoa ORDER BY day;
DROP TABLE samoa;

-- The settings of the connection that refreshes do not matter.
SET timezone = 'Australia/Sydney';
SET datestyle = 'SQL, DMY';
SELECT strata.create_model('sydney', $$
    SELECT date_trunc('day', at) AS day, min(at)::text AS first, count(*) FROM events
    WHERE at >= $1 AND at < $2 AND at <> '05/04/2025 00:00' GROUP BY 1 $$, 'day', '1 day', '05/04/2025',
    partition_width => '1 day', track => false);
SELECT count(*) FROM strata.refresh('sydney', '07/04/2025');
SET timezone = 'UTC';
SET datestyle = 'German';
SET search_path = '';
SELECT strata.restate('grid.sydney');
SELECT period, method FROM strata.refresh('grid.sydney', '2025-04-08');
SET datestyle = 'ISO';
SELECT tableoid::regclass, * FROM grid.sydney ORDER BY day;
DROP TABLE grid.sydney;
DROP SCHEMA grid CASCADE;

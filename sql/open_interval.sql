-- Which interval allow_partial builds, around midnight.
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA opening;
SET search_path = opening;
CREATE TABLE orders AS SELECT generate_series(timestamptz '2025-01-01', '2025-01-03', '6 hours') AS at;

-- With a delay, yesterday stays open past midnight, and today is not built.
SELECT strata.create_model('delayed', 'SELECT at::date AS day, count(*) FROM orders GROUP BY 1',
                           'day', '1 day', '2025-01-01', allow_partial => true, delay => '2 hours',
                           track => false);
SELECT until, lower(period)::date AS day, reason
FROM unnest('{2025-01-02 01:59, 2025-01-02 02:00}'::timestamptz[]) AS until
LEFT JOIN strata.refresh('delayed', until) ON true;

-- With an after margin, today is open from midnight, while yesterday waits for the margin.
SELECT strata.create_model('shifted', $$SELECT (at - interval '2 hours')::date AS day, count(*) FROM orders GROUP BY 1$$,
                           'day', '1 day', '2025-01-01', allow_partial => true, track => false);
SELECT until, lower(period)::date AS day, reason
FROM unnest('{2025-01-01 23:00, 2025-01-02 01:59, 2025-01-02 02:00}'::timestamptz[]) AS until
LEFT JOIN strata.refresh('shifted', until) ON true;

DROP SCHEMA opening CASCADE;

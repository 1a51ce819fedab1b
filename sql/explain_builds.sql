-- explain shows the queries that the pending refresh would run, and changes nothing.
SET client_min_messages = warning;
SET TimeZone = 'UTC';
CREATE FUNCTION outline(model regclass) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT coalesce(substring(line FROM '^(By .*|Whole):$'),
                    '  ' || substring(line FROM 'Named Tuplestore Scan|ANY \([^)]*\)|Scan on sales'))
    FROM strata.explain(model) line
    WHERE line ~ ':$|Named Tuplestore Scan|Scan on sales|ANY \(' $$;

CREATE TABLE sales AS
    SELECT date '2020-01-01' + n % 2 AS day, n % 50 AS shop, n AS amount FROM generate_series(1, 1000) n;
ANALYZE sales;
SELECT strata.create_model('totals', 'SELECT day, shop, sum(amount) FROM sales GROUP BY 1, 2',
    'day', '1 day', '2020-01-01', stop => '2020-01-03', track => true);
SELECT strata.alter_model(strata.create_full_model('medians',
    'SELECT shop, percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) FROM sales GROUP BY 1'), track => true);
SELECT strata.set_upkeep('totals', 'finest'), strata.set_upkeep('medians', 'finest');

-- A first build is whole, and its plan has no heading.
SELECT outline('medians');
SELECT count(*) FROM strata.refresh('totals');
SELECT count(*) FROM strata.refresh('medians');

INSERT INTO sales VALUES ('2020-01-01', 7, 1);
BEGIN READ ONLY;
SELECT outline('totals');
SELECT outline('medians');
SELECT pg_current_xact_id_if_assigned() IS NULL AS wrote_nothing;
COMMIT;

-- One day takes a delta, and the other is restated. A range asks for the query as it is.
SELECT strata.restate('totals', '2020-01-02', '2020-01-03');
SELECT outline('totals');
SELECT count(*) AS headings FROM strata.explain('totals', '2020-01-01', '2020-01-02') line WHERE line ~ ':$';

-- The keys are values of the source, and are not shown to one who may only refresh.
CREATE ROLE regress_scheduler;
GRANT UPDATE ON medians TO regress_scheduler;
SET ROLE regress_scheduler;
SELECT outline('medians');
RESET ROLE;

-- The refreshes do as was shown.
SELECT count(*) FROM strata.refresh('totals');
SELECT count(*) FROM strata.refresh('medians');
SELECT model, reason, scope FROM strata.builds WHERE reason <> 'missing' ORDER BY model::text, reason;

-- A whole build that finds nothing changed is on record, unless it was a tick's poll.
SELECT strata.create_full_model('untracked', 'SELECT count(*) FROM sales');
SELECT strata.alter_model('untracked', track => false);
SELECT method FROM strata.refresh('untracked');
SELECT method FROM strata.refresh('untracked');
CALL strata.run();
SELECT reason, method FROM strata.builds WHERE model = 'untracked'::regclass ORDER BY started_at;

DROP TABLE totals, medians, untracked, sales CASCADE;
DROP FUNCTION outline;
DROP ROLE regress_scheduler;

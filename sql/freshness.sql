-- strata.freshness: since when each kind of model has been out of date.
SET client_min_messages = warning;
SET TimeZone = 'UTC';
CREATE SCHEMA fresh;
SET search_path = fresh;

-- Each step is timed, so that a stale_since can be told by the step that it falls in.
CREATE TABLE steps (step text, began timestamptz DEFAULT clock_timestamp());
CREATE VIEW stale AS
    SELECT model, state, CASE
        WHEN stale_since = date_trunc('year', stale_since)
            THEN 'year ' || extract(year FROM stale_since) - extract(year FROM now())
        ELSE (SELECT step FROM steps WHERE began <= stale_since ORDER BY began DESC LIMIT 1)
        END AS stale_since
    FROM strata.freshness WHERE model::text NOT LIKE '%.%' ORDER BY model::text;

CREATE TABLE events (id serial, at timestamptz, v int);
INSERT INTO events (at, v) SELECT now() - n * interval '1 year', 1 FROM generate_series(0, 3) n;

INSERT INTO steps VALUES ('creation');
DO $$
DECLARE
    by_year constant text := $q$SELECT date_trunc('year', at) AS year, sum(v) FROM events GROUP BY 1$q$;
    suffix text;
BEGIN
    FOREACH suffix IN ARRAY '{tracked, untracked}'::text[] LOOP
        PERFORM strata.alter_model(model, track => suffix = 'tracked') FROM unnest(ARRAY[
            strata.create_model('ended_' || suffix, by_year, 'year', '1 year', now() - interval '3 years',
                track => false),
            strata.create_model('open_' || suffix, by_year, 'year', '1 year', now() - interval '3 years',
                                allow_partial => true, track => false),
            strata.create_cursor_model('cursor_' || suffix, 'SELECT id, v FROM events', 'id'),
            strata.create_full_model('full_' || suffix, 'SELECT v, count(*) FROM events GROUP BY v')]) model;
    END LOOP;
    PERFORM strata.create_full_model('reader', 'SELECT sum(sum) FROM ended_tracked');
END
$$;
TABLE stale;

-- Ticks stopped a year ago.
INSERT INTO steps VALUES ('old tick');
CALL strata.run(until => now() - interval '1 year');
TABLE stale;

-- Up to date. What is untracked is as old as the last look.
INSERT INTO steps VALUES ('tick');
CALL strata.run();
TABLE stale;

-- The alert is silent.
SELECT model FROM strata.freshness WHERE model IN (SELECT model FROM stale)
    AND stale_since < now() - coalesce(lag, '0') - interval '15 minutes';

-- A row in the open interval is nothing to a model that does not hold that. The oldest change counts.
INSERT INTO steps VALUES ('row on time');
INSERT INTO events (at, v) VALUES (now(), 1);
TABLE stale;
INSERT INTO steps VALUES ('late row');
INSERT INTO events (at, v) VALUES (now() - interval '2 years', 1);
INSERT INTO steps VALUES ('another late row');
INSERT INTO events (at, v) VALUES (now() - interval '2 years', 1);
TABLE stale;

-- The times outlast the move from the change log to the ledger, and pass on to a reader.
INSERT INTO steps VALUES ('partial repair');
SELECT count(strata.alter_model(model, paused => true)) FROM stale WHERE model::text LIKE 'cursor%';
SELECT count(*) FROM strata.refresh('ended_tracked');
TABLE stale;
SELECT count(strata.alter_model(model, paused => false)) FROM stale;

-- The same for changes that are not captured, however many connections' entries are merged.
SELECT strata.set_upkeep('ended_tracked', 'whole');
CALL strata.run();
INSERT INTO steps VALUES ('row on time');
INSERT INTO events (at, v) VALUES (now(), 1);
INSERT INTO steps VALUES ('late row');
INSERT INTO events (at, v) VALUES (now() - interval '2 years', 1);
INSERT INTO steps VALUES ('many late rows');
DO $$
BEGIN
    FOR n IN 1..600 LOOP
        INSERT INTO events (at, v) VALUES (now() - interval '2 years', 1);
        PERFORM strata.alter_model('cursor_tracked');  -- taking any log makes a writer start anew
        COMMIT;
    END LOOP;
END
$$;
SELECT * FROM stale WHERE model = 'ended_tracked'::regclass;
SELECT count(*) < 450 AS merged FROM strata.catalog_changes WHERE model = 'ended_tracked'::regclass;

-- A steady writer adds no rows.
CALL strata.run();
INSERT INTO events (at, v) VALUES (now(), 1);
INSERT INTO events (at, v) VALUES (now(), 1);
INSERT INTO events (at, v) VALUES (now(), 1);
SELECT count(*) FROM strata.catalog_changes WHERE model = 'ended_tracked'::regclass;

-- A restatement, and a delay, within which nothing is late.
CALL strata.run();
INSERT INTO steps VALUES ('restatement');
SELECT strata.restate('ended_tracked') > 0;
SELECT strata.create_model('delayed', $$SELECT date_trunc('year', at) AS year FROM events$$,
    'year', '1 year', now() - interval '3 years', delay => '1 year', track => false);
CALL strata.run('delayed', until => now() - interval '1 year');
SELECT * FROM stale WHERE model::text IN ('delayed', 'ended_tracked', 'reader');
CALL strata.run('delayed');
SELECT * FROM stale WHERE model::text = 'delayed';

-- pg_monitor sees every model, in this view alone.
CREATE ROLE regress_fresh_monitor IN ROLE pg_monitor;
CREATE ROLE regress_fresh_nobody;
SET ROLE regress_fresh_monitor;
SELECT count(*) AS models, count(stale_since) AS stale FROM strata.freshness WHERE model::text LIKE 'fresh.%';
SELECT (SELECT count(*) FROM strata.models WHERE model::text LIKE 'fresh.%') AS models,
       (SELECT count(*) FROM strata.status WHERE model::text LIKE 'fresh.%') AS status;
SET ROLE regress_fresh_nobody;
SELECT count(*) FROM strata.freshness WHERE model::text LIKE 'fresh.%';
SELECT count(*) FROM pg_class c, strata.describe_freshness(c.oid) WHERE c.relname = 'reader';
RESET ROLE;

-- A model that needs a reshape is stale though it owes nothing, and so is its reader.
CREATE TABLE narrow (n int);
SELECT strata.alter_model(strata.create_full_model('widened', 'TABLE narrow'), track => true);
SELECT strata.create_full_model('widened_count', 'SELECT count(*) FROM widened');
INSERT INTO steps VALUES ('last build');
CALL strata.run('widened_count');
ALTER TABLE narrow ALTER n TYPE float8;
SELECT model, stale_since FROM stale WHERE model::text LIKE 'widened%';

DROP ROLE regress_fresh_monitor, regress_fresh_nobody;
DROP SCHEMA fresh CASCADE;

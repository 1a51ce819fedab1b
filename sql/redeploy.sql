-- Running a deployment again, and replacing a source under its models.
\set SHOW_CONTEXT never
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA redeploy;
SET search_path = redeploy;

CREATE TABLE orders (id int, at timestamptz, region int, amount int);
CREATE TABLE regions (region int, name text);
INSERT INTO orders SELECT d, make_date(2020, 1, d) + time '12:00', 1, d FROM generate_series(1, 6) d;
INSERT INTO regions VALUES (1, 'north');

CREATE PROCEDURE deploy() LANGUAGE plpgsql AS $deploy$
BEGIN
    PERFORM strata.create_model('daily', $$
        SELECT date_trunc('day', at) AS day, name, sum(amount) AS total
        FROM orders JOIN regions USING (region) WHERE at >= $1 AND at < $2 GROUP BY 1, 2 $$,
        'day', '1 day', '2020-01-01 10:00+00', lookback => 1, stop => '2020-01-06 10:00+00',
        track => true, history => '1 day', publish => 'Rows', or_replace => true);
    PERFORM strata.set_input('daily', 'regions', track => false);
    PERFORM strata.set_input('daily', 'orders', time_column => 'at', before => '1 hour');
    PERFORM strata.set_frontier('orders', since => '2019-01-01 00:00+00');
    PERFORM strata.add_audit('daily', 'positive', 'SELECT * FROM new_rows WHERE total < 0');
    PERFORM strata.add_schedule('daily', every => '1 hour');
    PERFORM strata.add_schedule('daily', at => '2020-01-01 00:00+00');
    PERFORM strata.create_live_view('daily', 'daily_live');
    PERFORM strata.create_full_model('overall', 'SELECT sum(total) FROM daily', or_replace => true);
    PERFORM strata.create_cursor_model('latest', 'TABLE orders', 'id', '{region}', overlap => '2',
        or_replace => true);
    PERFORM strata.alter_model('latest', track => true);
END $deploy$;

-- Every row of the catalog with its version and address, and every relation of the deployment.
CREATE FUNCTION everything() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    catalog regclass;
BEGIN
    FOR catalog IN SELECT oid FROM pg_class WHERE relnamespace = 'strata'::regnamespace AND relkind = 'r' LOOP
        RETURN QUERY EXECUTE format('SELECT concat_ws(%L, tableoid::regclass, xmin, ctid, c) FROM %s c', ' ', catalog);
    END LOOP;
    RETURN QUERY SELECT concat_ws(' ', oid, relname, relfilenode) FROM pg_class
        WHERE relnamespace = 'redeploy'::regnamespace;
    RETURN QUERY SELECT concat_ws(' ', oid, xmin, tgname) FROM pg_trigger;
END $$;

-- The second run changes nothing and makes nothing owed, even from another time zone.
CALL deploy();
CALL strata.run();
CREATE TEMP TABLE first_time AS SELECT everything();
SET TimeZone = 'Australia/Sydney';
SET client_min_messages = notice;
CALL deploy();
SET client_min_messages = warning;
SET TimeZone = 'UTC';
(SELECT everything() EXCEPT TABLE first_time) UNION ALL (TABLE first_time EXCEPT SELECT everything());
SELECT p.* FROM unnest('{daily,overall,latest}'::regclass[]) m, strata.plan(m) p;

-- A different definition acts as alter_model. What a create_ function cannot say is kept.
SELECT strata.alter_model('overall', paused => true, publish => 'rows');
SELECT strata.create_full_model('overall', 'SELECT sum(total), count(*) FROM daily',
    history => '1 day', or_replace => true);
SELECT query_version, history IS NOT NULL AS history, paused, publish FROM strata.models
    WHERE model = 'overall'::regclass;
SELECT * FROM strata.refresh('overall');
SELECT * FROM overall;
DROP TABLE overall;

-- What would make it another model is refused.
SELECT strata.create_full_model('latest', 'TABLE orders');
SELECT strata.create_full_model('regions', 'TABLE orders', or_replace => true);
SELECT strata.create_full_model('latest', 'TABLE orders', or_replace => true);
SELECT strata.create_cursor_model('latest', 'TABLE orders', 'at', '{region}', or_replace => true);
SELECT strata.create_cursor_model('latest', 'TABLE orders', 'id', or_replace => true);
SELECT query FROM strata.models WHERE model = 'daily'::regclass \gset

-- dbt builds a new table, renames the old one away and the new one in, and drops the old one.
CREATE TABLE orders__dbt_tmp AS TABLE orders;
UPDATE orders__dbt_tmp SET amount = 100 WHERE id = 6;
ALTER TABLE orders RENAME TO orders__dbt_backup;
ALTER TABLE orders__dbt_tmp RENAME TO orders;
SELECT model, input FROM strata.inputs WHERE input::text LIKE 'orders%' ORDER BY 1;
DROP TABLE orders__dbt_backup CASCADE;
SELECT model, state, translate(last_error, E'\n', ' ') AS last_error FROM strata.status
    WHERE model::text IN ('daily', 'latest') ORDER BY 1;
SELECT count(*), sum(total) FROM daily;

-- It can be paused meanwhile, and the same deployment mends it.
SELECT strata.alter_model('daily', paused => true), strata.alter_model('daily', paused => false);
CALL deploy();
SELECT * FROM strata.refresh('daily');
SELECT * FROM strata.refresh('latest');
SELECT * FROM latest;
UPDATE orders SET amount = 50 WHERE id = 3;
SELECT * FROM strata.refresh('overall');
SELECT * FROM overall;
SELECT model, state FROM strata.status WHERE model::text IN ('daily', 'latest') ORDER BY 1;
DROP TABLE latest, overall;

-- What was declared about a source passes to the table that takes its name. Without the frontier,
-- January 3 would be rebuilt from half of its rows.
INSERT INTO orders VALUES (7, '2020-01-03 18:00', 1, 1);
SELECT count(*) FROM strata.refresh('daily');
DELETE FROM orders WHERE at < '2020-01-03 15:00';
SELECT strata.set_frontier('orders', since => '2020-01-03 15:00', upper => '2020-06-01');
CREATE PROCEDURE supplant(name text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE successor AS TABLE %I', name);
    EXECUTE format('ALTER TABLE %I RENAME TO %I', name, name || '_backup');
    EXECUTE format('ALTER TABLE successor RENAME TO %I', name);
END $$;
CREATE VIEW declared AS SELECT input, time_column, extract(epoch FROM before)::int AS before, tracked, since, upper
    FROM strata.inputs WHERE model = 'daily'::regclass ORDER BY input::text;
TABLE declared;
CALL supplant('orders');
CALL supplant('regions');
DROP TABLE orders_backup, regions_backup CASCADE;
SET client_min_messages = notice;
SELECT strata.alter_model('daily', :'query');
SET client_min_messages = warning;
TABLE declared;
SELECT * FROM strata.refresh('daily');
SELECT * FROM daily ORDER BY 1;

-- The same if the model is defined again before the drop. forward_only spares the rebuild.
CALL supplant('orders');
SELECT strata.alter_model('daily', :'query', forward_only => true);
DROP TABLE orders_backup;
TABLE declared;
SELECT * FROM strata.plan('daily');

-- A frontier is its table's owner's to set, so for another's table there is only a warning.
CREATE ROLE regress_redeploy_owner;
GRANT USAGE, CREATE ON SCHEMA redeploy TO regress_redeploy_owner;
ALTER TABLE daily OWNER TO regress_redeploy_owner;
CALL supplant('orders');
GRANT SELECT, TRIGGER ON orders, regions TO regress_redeploy_owner;
DROP TABLE orders_backup CASCADE;
SELECT strata.alter_model('daily', :'query');
TABLE declared;

DROP VIEW daily_live, declared;
DROP TABLE daily;
DROP SCHEMA redeploy CASCADE;
DROP ROLE regress_redeploy_owner;

-- materialize, and adopt of a materialized view.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';
CREATE SCHEMA moving_in;
SET search_path = moving_in;
CREATE ROLE regress_mover;
CREATE ROLE regress_watcher;
GRANT ALL ON SCHEMA moving_in TO regress_mover, regress_watcher;
SET ROLE regress_mover;

CREATE FUNCTION differences(a text, b text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE n bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM (((%s) EXCEPT ALL (%s)) UNION ALL ((%2$s) EXCEPT ALL (%1$s))) d', a, b) INTO n;
    RETURN n;
END $$;
CREATE TABLE orders (id int PRIMARY KEY, customer int, at timestamptz, amount int);
CREATE INDEX ON orders (customer);
INSERT INTO orders SELECT i, i % 5, timestamptz '2025-01-01' + i * interval '6 hours', i FROM generate_series(1, 20) i;
INSERT INTO orders VALUES (21, NULL, NULL, 1), (22, 1, '2999-01-01', 2);

-- It is filled at once, has an index on its key, and is refreshed by that key.
\set spend 'SELECT customer, sum(amount) AS total FROM orders GROUP BY 1'
CALL strata.materialize('spend', :'spend');
SELECT differences('TABLE spend', :'spend');
SELECT indexdef FROM pg_indexes WHERE tablename = 'spend';
SELECT strata.set_upkeep('spend', 'finest');
UPDATE orders SET amount = 100 WHERE id = 3;
SELECT reason, rows FROM strata.refresh('spend');
SELECT scope <> 'whole' AS is_partial FROM strata.builds WHERE model = 'spend'::regclass ORDER BY started_at;
SELECT differences('TABLE spend', :'spend');

-- The notice says what is costly, and that a transaction block holds writers off.
BEGIN;
CALL strata.materialize('ranks', 'SELECT id, rank() OVER (ORDER BY amount) FROM orders');
ROLLBACK;

-- A query that fails leaves no model, and no trigger.
CREATE TABLE zeros AS SELECT 0 AS n;
CALL strata.materialize('broken', 'SELECT 1 / n AS ratio FROM zeros');
SELECT count(*) FROM pg_class WHERE relname LIKE 'broken%';
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'zeros'::regclass;

-- or_replace acts as alter_model, and never reshapes.
SET client_min_messages = warning;
CALL strata.materialize('spend', :'spend');
CALL strata.materialize('spend', :'spend', or_replace => true);
SELECT count(*) FROM strata.builds WHERE model = 'spend'::regclass;
\set spend 'SELECT customer, sum(amount) AS total, count(*) AS n FROM orders GROUP BY 1'
CALL strata.materialize('spend', :'spend', or_replace => true);
SELECT differences('TABLE spend', :'spend');
CALL strata.materialize('spend', 'SELECT customer FROM orders GROUP BY 1', or_replace => true);
RESET client_min_messages;

-- A materialized view with all that one can have, and other people's views on it.
\set report 'SELECT at::date AS day, customer, sum(amount) AS total FROM orders GROUP BY 1, 2'
CREATE MATERIALIZED VIEW report WITH (fillfactor = 80) AS :report;
CREATE UNIQUE INDEX report_key ON report (day, customer);
CREATE INDEX "Large ones" ON report ((total * 2) DESC) WITH (fillfactor = 70) WHERE total > 10;
CREATE STATISTICS report_stats ON day, customer FROM report;
ALTER MATERIALIZED VIEW report ALTER total SET STATISTICS 500, CLUSTER ON report_key;
COMMENT ON MATERIALIZED VIEW report IS 'it''s daily';
COMMENT ON COLUMN report.total IS 'in cents';
COMMENT ON INDEX report_key IS 'the key';
GRANT SELECT ON report TO regress_watcher WITH GRANT OPTION;
GRANT SELECT (day) ON report TO PUBLIC;
CALL strata.materialize('by_day', 'SELECT day, sum(total) AS total FROM report GROUP BY 1');
SET ROLE regress_watcher;
GRANT SELECT (customer) ON report TO PUBLIC;
CREATE VIEW large WITH (security_barrier) AS SELECT * FROM report WHERE total > 10;
CREATE MATERIALIZED VIEW grand AS SELECT sum(total) FROM report;
CALL strata.adopt('report');
SET ROLE regress_mover;
CREATE VIEW belongings(fact) AS
    SELECT indexdef FROM pg_indexes WHERE tablename = 'report'
    UNION ALL SELECT concat_ws(' ', relname, relowner::regrole, relacl, reloptions, obj_description(oid), pg_get_viewdef(nullif(oid, to_regclass('report'))))
        FROM pg_class WHERE relname IN ('report', 'report_key', 'large', 'grand')
    UNION ALL SELECT concat_ws(' ', attname, attacl, nullif(attstattarget, -1), col_description(attrelid, attnum))
        FROM pg_attribute WHERE attrelid = to_regclass('report') AND attnum > 0
    UNION ALL SELECT indexrelid::regclass::text FROM pg_index WHERE indisclustered AND indrelid = to_regclass('report')
    UNION ALL SELECT pg_get_statisticsobjdef(oid) FROM pg_statistic_ext WHERE stxrelid = to_regclass('report');
CREATE TABLE earlier AS TABLE belongings;
UPDATE orders SET amount = amount + 1;

-- A superuser's call leaves it its owner.
RESET ROLE;
CALL strata.adopt('report');
SELECT relkind FROM pg_class WHERE oid = 'report'::regclass;
SELECT count(*), differences('TABLE belongings', 'TABLE earlier') FROM earlier;
SELECT differences('TABLE report', :'report'), count(*) FILTER (WHERE day IS NULL OR day > '2100-01-01') AS odd_times FROM report;
SELECT relname FROM pg_class WHERE relname LIKE 'report%' ORDER BY 1;
INSERT INTO orders VALUES (23, 2, '2025-01-02', 1000);
SELECT model, reason FROM strata.refresh('by_day');
SELECT differences('TABLE by_day', 'SELECT at::date, sum(amount) FROM orders GROUP BY 1');
SELECT differences('TABLE large', format('SELECT * FROM (%s) r WHERE total > 10', :'report'));
REFRESH MATERIALIZED VIEW grand;
SELECT sum = (SELECT sum(amount) FROM orders) AS is_right FROM grand;
SET ROLE regress_mover;

-- One that was never filled.
SET client_min_messages = warning;
CREATE MATERIALIZED VIEW unfilled (who, n) AS SELECT customer, count(*) FROM orders GROUP BY 1 WITH NO DATA;
CALL strata.adopt('unfilled');
SELECT differences('SELECT who, n FROM unfilled', 'SELECT customer, count(*) FROM orders GROUP BY 1');
CREATE MATERIALIZED VIEW unfilled_days AS SELECT date_trunc('month', at) AS month, count(*) FROM orders GROUP BY 1 WITH NO DATA;
CALL strata.adopt('unfilled_days', time_column => 'month', grain => '1 month');
TABLE unfilled_days;

-- What cannot be adopted.
CALL strata.adopt('report');
CALL strata.adopt('belongings');
CALL strata.adopt('zeros');
CALL strata.adopt('zeros', 'TABLE zeros');
CALL strata.adopt('zeros', 'SELECT 1 AS n', grain => '1 day');
CREATE MATERIALIZED VIEW with_null AS :report;
CALL strata.adopt('with_null', time_column => 'day', grain => '1 day');
CREATE FUNCTION first_row() RETURNS bigint RETURN (SELECT min(total) FROM with_null);
CALL strata.adopt('with_null');
SELECT relname, relkind FROM pg_class WHERE relname LIKE 'with_null%';

RESET ROLE;
SET client_min_messages = error;
DROP SCHEMA moving_in CASCADE;
DROP ROLE regress_mover, regress_watcher;

-- reshape, preview, and a new type for a source's column.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA shaping;
SET search_path = shaping;
CREATE ROLE regress_shaper;
CREATE ROLE regress_tenant;
GRANT ALL ON SCHEMA shaping TO regress_shaper, regress_tenant;
SET ROLE regress_shaper;

CREATE FUNCTION differences(a text, b text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE n bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM (((%s) EXCEPT ALL (%s)) UNION ALL ((%2$s) EXCEPT ALL (%1$s))) d', a, b) INTO n;
    RETURN n;
END $$;
CREATE VIEW states AS SELECT model, state, last_error FROM strata.status ORDER BY model::text;

-- January is sealed. "truth" keeps every row, for the right answers.
CREATE TABLE sales (day date, shop int, amount int);
INSERT INTO sales SELECT d, s, s * extract(day FROM d) FROM generate_series(date '2025-01-01', '2025-02-28', '1 day') d, generate_series(1, 2) s;
CREATE TABLE truth AS TABLE sales;
\set daily 'SELECT day, shop, sum(amount) AS total, count(*) AS n FROM sales GROUP BY 1, 2'
SELECT strata.create_model('daily', :'daily', 'day', '1 day', '2025-01-01', stop => '2025-03-01', track => true, history => '1 day');
CALL strata.materialize('shops', 'SELECT shop, sum(total) AS total FROM daily GROUP BY 1');
CALL strata.materialize('overall', 'SELECT count(DISTINCT shop) FROM sales');
SELECT strata.create_live_view('daily', 'daily_now');
CREATE VIEW days_now AS SELECT DISTINCT day FROM daily_now;
SELECT strata.add_audit('daily', 'known', 'SELECT FROM new_rows WHERE shop NOT IN (SELECT shop FROM sales) OR total < 0');
SELECT strata.set_frontier('sales', since => '2025-02-01');
DELETE FROM sales WHERE day < '2025-02-01';

-- Nobody else's view steps aside, and a statement that fails changes nothing.
CREATE VIEW mine AS SELECT shop FROM sales;
ALTER TABLE sales ALTER shop TYPE bigint;
DROP VIEW mine;
ALTER TABLE sales ALTER shop TYPE bigint USING shop / 0;
SELECT count(*) FROM strata.verify('daily');

-- int becomes bigint, from the source to the model to the model on it.
ALTER TABLE sales ALTER shop TYPE bigint;
TABLE states;
\set VERBOSITY terse
DROP TABLE sales;
\set VERBOSITY default
ALTER TABLE truth ALTER shop TYPE bigint;
INSERT INTO sales VALUES ('2025-02-10', 5000000000, 1);
INSERT INTO truth VALUES ('2025-02-10', 5000000000, 1);
SELECT FROM strata.refresh('daily');
SELECT strata.reshape(model, query) FROM strata.models WHERE model = 'daily'::regclass;
SELECT reason FROM strata.refresh('overall');
TABLE overall;
TABLE states;
SELECT differences('TABLE daily', 'SELECT day, shop, sum(amount), count(*) FROM truth GROUP BY 1, 2') AS daily,
       differences('TABLE shops', 'SELECT shop, sum(amount) FROM truth GROUP BY 1') AS shops,
       differences('TABLE daily_now', 'TABLE daily') AS live, (SELECT count(*) FROM days_now) AS days;
SELECT state, count(*) FROM strata.intervals WHERE model = 'daily'::regclass GROUP BY 1 ORDER BY 1;

-- It is still tracked and audited, and has its history.
INSERT INTO sales VALUES ('2025-02-11', 1, -1000);
\set VERBOSITY terse
SELECT FROM strata.refresh('daily');
\set VERBOSITY default
UPDATE sales SET amount = 1000 WHERE amount = -1000;
INSERT INTO truth VALUES ('2025-02-11', 1, 1000);
SELECT model, lower(period), reason FROM strata.refresh('shops');
SELECT count(*) FROM strata.as_of(NULL::daily, 1);
SELECT diff, data FROM strata.changes(NULL::daily, 2) ORDER BY 1;
SELECT strata.alter_model('daily', reset => '{history}');

-- preview writes nothing, and leaves sealed intervals out.
BEGIN READ ONLY;
SELECT count(*) FROM strata.preview('daily', :'daily');
SELECT * FROM strata.preview('daily', 'SELECT shop, day, sum(amount) AS total, count(*) AS n FROM sales WHERE amount <> 1000 GROUP BY 1, 2');
SELECT * FROM strata.preview('daily', 'SELECT $1 AS day, count(*) FROM sales WHERE day >= $1 AND day < $2', '2025-01-31', '2025-02-03') ORDER BY 1, 2;
SELECT * FROM strata.preview('overall', 'SELECT 4 AS count');
COMMIT;

-- Row security, column grants, triggers and publications come through.
ALTER TABLE daily ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY own_shop ON daily FOR SELECT TO regress_tenant USING (shop = 2);
CREATE POLICY everything ON daily TO regress_shaper USING (true) WITH CHECK (true);
CREATE POLICY sane ON daily AS RESTRICTIVE USING (total > 0);
COMMENT ON POLICY sane ON daily IS 'no refunds';
CREATE UNIQUE INDEX daily_key ON daily (shop, day);
CREATE TRIGGER quiet BEFORE UPDATE ON daily FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
GRANT SELECT (shop, total) ON daily TO regress_tenant;
GRANT SELECT ON daily_now TO regress_tenant;
SELECT strata.add_schedule('daily', '1 hour');
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;
RESET ROLE;
SET client_min_messages = error;
CREATE PUBLICATION regress_shapes FOR TABLE daily (day, shop, total) WHERE (shop > 1) WITH (publish = 'insert', publish_via_partition_root);
SET client_min_messages = warning;
CREATE VIEW belongings(fact) AS
    SELECT p::text FROM pg_policies p WHERE tablename = 'daily'
    UNION ALL SELECT obj_description(oid, 'pg_policy') FROM pg_policy WHERE polname = 'sane'
    UNION ALL SELECT indexdef FROM pg_indexes WHERE tablename = 'daily'
    UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = to_regclass('daily')
    UNION ALL SELECT concat_ws(' ', relname, relowner::regrole, relacl, relrowsecurity, relforcerowsecurity) FROM pg_class WHERE relname IN ('daily', 'daily_now')
    UNION ALL SELECT concat_ws(' ', attname, attacl) FROM pg_attribute WHERE attrelid = to_regclass('daily') AND attacl IS NOT NULL
    UNION ALL SELECT concat_ws(' ', tablename, ARRAY(SELECT unnest(attnames) ORDER BY 1), rowfilter) FROM pg_publication_tables WHERE pubname = 'regress_shapes'
    UNION ALL SELECT s::text FROM strata.schedules s WHERE model = to_regclass('daily');
CREATE TABLE earlier AS TABLE belongings;

-- Only the owner may.
\set daily 'SELECT day, sum(amount) AS total, shop FROM sales GROUP BY day, shop'
SET ROLE regress_tenant;
SELECT strata.reshape('daily', :'daily');
SELECT FROM strata.preview('daily', :'daily');
SET ROLE regress_shaper;

-- What uses a dropped column is refused by name.
CREATE FUNCTION refusal(setup text, query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE setup;
    PERFORM strata.reshape('daily', query);
    RAISE 'reshaped';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END $$;
SELECT refusal(setup, :'daily') FROM unnest(ARRAY[
    'CREATE VIEW counts AS SELECT n FROM daily',
    'CREATE VIEW live_counts AS SELECT n FROM daily_now',
    'CREATE INDEX by_count ON daily (n)',
    'ALTER TABLE daily ADD CONSTRAINT counted CHECK (n > 0)',
    'CREATE POLICY few ON daily USING (n < 5)',
    'CREATE STATISTICS both_counts ON n, total FROM daily',
    $$SELECT strata.add_audit('daily', 'counted', 'SELECT FROM new_rows WHERE n = 0')$$]) setup;
SELECT strata.reshape('daily', 'SELECT day, shop, total FROM daily');
SELECT strata.reshape('daily', 'SELECT current_date AS day, shop, total FROM shops');

-- A column is dropped, and two are swapped.
SELECT strata.reshape('daily', :'daily');
RESET ROLE;
SELECT count(*), differences('TABLE belongings', 'TABLE earlier') FROM earlier;
SELECT differences('TABLE daily', 'SELECT day, sum(amount), shop FROM truth GROUP BY day, shop');
SELECT count(*) AS open_parts FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
WHERE inhparent = 'daily'::regclass AND (NOT relrowsecurity OR has_table_privilege('regress_tenant', c.oid, 'SELECT'));
DROP PUBLICATION regress_shapes;
SET ROLE regress_tenant;
SELECT DISTINCT shop FROM daily;
SELECT day FROM daily;
SET ROLE regress_shaper;
SELECT FROM strata.refresh('shops');
SELECT differences('TABLE shops', 'SELECT shop, sum(amount) FROM truth GROUP BY 1');

-- Sealed rows that cannot be carried need discard: a cast that fails, and a new grain.
DROP TABLE shops;
SELECT strata.reshape('daily', 'SELECT day, (sum(amount) % 9 + 1)::numeric(1) AS total, shop FROM sales GROUP BY day, shop');
\set monthly 'SELECT date_trunc(''month'', day)::date AS day, shop, sum(amount) AS total FROM sales GROUP BY 1, 2'
SELECT strata.reshape('daily', :'monthly', grain => '1 month');
SELECT strata.reshape('daily', :'monthly', grain => '1 month', discard => true);
SELECT differences('TABLE daily', :'monthly'), grain FROM strata.models WHERE model = 'daily'::regclass;

-- With nothing sealed a new grain needs no discard, but a purge that nobody declared is caught.
CREATE TABLE visits AS SELECT generate_series(timestamptz '2025-01-01', '2025-01-03 23:00', '1 hour') AS at;
SELECT strata.create_model('traffic', $$SELECT date_trunc('hour', at) AS hour, count(*) FROM visits GROUP BY 1$$,
    'hour', '1 hour', '2025-01-01', stop => '2025-01-04', track => false);
SELECT count(*) FROM strata.refresh('traffic');
SELECT strata.reshape('traffic', 'SELECT count(*), at::date AS day FROM visits GROUP BY 2', 'day', '1 day');
SELECT * FROM traffic ORDER BY day;
DELETE FROM visits WHERE at < '2025-01-02';
SELECT strata.reshape('traffic', 'SELECT at::date AS day FROM visits GROUP BY 1');
SELECT strata.reshape('overall', 'SELECT current_date AS day', 'day', '1 day');

-- A cursor model keeps the rows that its source has lost, and goes on from its floor.
CREATE TABLE queue (id int, note text, junk int);
INSERT INTO queue VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0);
SELECT strata.create_cursor_model('archive', 'TABLE queue', 'id');
SELECT rows FROM strata.refresh('archive');
DELETE FROM queue WHERE id < 3;
INSERT INTO queue VALUES (4, 'd', 0);
SELECT strata.reshape('archive', 'SELECT note, id::bigint FROM queue');
INSERT INTO queue VALUES (5, 'e', 0);
SELECT rows FROM strata.refresh('archive');
SELECT * FROM archive ORDER BY id;

-- A cast that only the old type needed does not come to round the new one.
CREATE TABLE prices (price int, fallback bigint);
CALL strata.materialize('priced', 'SELECT coalesce(price, fallback)::numeric AS price FROM prices');
ALTER TABLE prices ALTER price TYPE numeric;
INSERT INTO prices VALUES (1.5, 0);
SELECT rows FROM strata.refresh('priced');
TABLE priced;

RESET ROLE;
SET client_min_messages = error;
DROP SCHEMA shaping CASCADE;
DROP OWNED BY regress_shaper;
DROP ROLE regress_shaper, regress_tenant;

-- A live view of a time-range model patches its stale intervals, and uses the model's indexes.
CREATE SCHEMA live_intervals;
SET search_path = live_intervals;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;

-- A thousand sales on each of 40 days, the last of which is open.
CREATE TABLE sales AS
SELECT current_date - d AS day, i % 100 AS shop, i AS amount FROM generate_series(0, 39) d, generate_series(1, 1000) i;
CREATE INDEX ON sales (day, shop);
CREATE VIEW plain AS SELECT day, shop, sum(amount) AS total, count(*) FROM sales GROUP BY 1, 2;
SELECT strata.create_model('daily', 'TABLE plain', 'day', '1 day', current_date - 39, allow_partial => true);
SELECT strata.create_live_view('daily', 'live');
SELECT count(*) FROM strata.refresh('daily');
CREATE INDEX ON daily (day, shop);
ANALYZE;

CREATE FUNCTION rows_read(relation regclass) RETURNS bigint LANGUAGE sql AS $$
    WITH tables AS (SELECT relation AS id UNION SELECT relid FROM pg_partition_tree(relation))
    SELECT sum(pg_stat_get_xact_tuples_returned(id))::bigint
    FROM (TABLE tables UNION SELECT indexrelid FROM pg_index JOIN tables ON id = indrelid) every $$;
CREATE FUNCTION try(clauses text, OUT is_right bool, OUT of_sales bigint, OUT of_model bigint)
LANGUAGE plpgsql AS $$
DECLARE
    read text := 'SELECT ARRAY(SELECT r::text FROM (SELECT * FROM %s %s) r ORDER BY 1)';
    given text[];
    expected text[];
BEGIN
    of_sales := -rows_read('sales');
    of_model := -rows_read('daily');
    EXECUTE format(read, 'live', clauses) INTO given;
    of_sales := of_sales + rows_read('sales');
    of_model := of_model + rows_read('daily');
    EXECUTE format(read, 'plain', clauses) INTO expected;
    is_right := given = expected AND cardinality(given) > 0;
END $$;
CREATE VIEW findings AS
SELECT clauses, is_right, of_sales < 30 AS few_sales, of_model < 300 AS few_stored
FROM unnest(ARRAY['', 'ORDER BY day DESC, shop DESC LIMIT 5', 'WHERE day = current_date',
                  'WHERE day = current_date AND shop = 1', 'WHERE day = current_date - 9 AND shop = 2']) clauses,
     try(clauses);

TABLE findings;
INSERT INTO sales VALUES (current_date, 1, 5), (current_date, 500, 5), (current_date + 3, 1, 5);
UPDATE sales SET amount = 0 WHERE day = current_date - 9 AND amount = 2;
TABLE findings;

-- A day that loses all its rows, and one whose rows were not captured.
BEGIN;
DELETE FROM sales WHERE day = current_date - 20;
SET LOCAL strata.max_capture = 0;
INSERT INTO sales VALUES (current_date - 30, 1, 5);
TABLE findings;
ROLLBACK;

-- A view that an earlier version made goes by whole intervals.
CREATE VIEW earlier AS
SELECT * FROM daily WHERE NOT (SELECT strata.stale_times(NULL::daily, NULL::datemultirange)) @> day
UNION ALL SELECT * FROM strata.live_rows(NULL::daily);
(TABLE earlier EXCEPT ALL TABLE plain) UNION ALL (TABLE plain EXCEPT ALL TABLE earlier);
SELECT count(*) FROM earlier JOIN live USING (day, shop, total);

SELECT strata.is_superseded(NULL::daily, 0, '(0,0)', 'today'::text);
SELECT strata.is_superseded(NULL::daily, NULL, NULL, NULL::date);
SELECT strata.is_superseded(NULL::sales, 0, '(0,1)', NULL);
SELECT * FROM strata.pending_rows(1);

DROP SCHEMA live_intervals CASCADE;

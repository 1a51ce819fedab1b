-- Changes that cancel reach no key, and a wide value costs only the models that need it.
CREATE SCHEMA cancelled_changes;
SET search_path = cancelled_changes;
SET client_min_messages = warning;
SET TimeZone = 'UTC';

CREATE TABLE items AS SELECT n AS id, n % 3 AS kind, 1.0 AS weight, 'note' AS note FROM generate_series(1, 6000) n;
CREATE TABLE sales AS SELECT date '2024-01-01' + n % 2 AS day, n AS item, n % 11 AS amount FROM generate_series(1, 6000) n;
CREATE TABLE spare AS TABLE items;
ANALYZE items, sales;
CALL strata.materialize('medians', 'SELECT kind, percentile_disc(0.5) WITHIN GROUP (ORDER BY amount * weight)
    FROM sales JOIN items ON id = item GROUP BY 1');

CREATE FUNCTION catch_up(m regclass, OUT scope text, OUT reads_sales bool, OUT wrong bigint) LANGUAGE plpgsql AS $$
DECLARE
    scans bigint := pg_stat_get_xact_numscans('sales'::regclass);
BEGIN
    PERFORM strata.refresh(m);
    reads_sales := pg_stat_get_xact_numscans('sales'::regclass) > scans;
    SELECT max(b.scope) INTO scope FROM strata.builds b WHERE model = m AND started_at >= now();
    SELECT count(*) INTO wrong FROM strata.verify(m);
END $$;

-- In one transaction, and in two. The column that is not read may differ.
BEGIN;
DELETE FROM items;
INSERT INTO items TABLE spare;
COMMIT;
SELECT * FROM catch_up('medians');
DELETE FROM items;
INSERT INTO items SELECT id, kind, weight, 'other' FROM spare;
SELECT * FROM catch_up('medians');

-- A column that leads to no key counts, and so do a value's spelling and the number of copies.
UPDATE items SET weight = 1.00 WHERE kind = 1;
SELECT reads_sales, wrong FROM catch_up('medians');
DELETE FROM items WHERE id = 3;
INSERT INTO items SELECT s.* FROM spare s, generate_series(1, 3000) WHERE id = 3;
SELECT reads_sales, wrong FROM catch_up('medians');
DELETE FROM items;
INSERT INTO items TABLE spare;
DROP TABLE medians CASCADE;

-- An interval that was built while the rows were away gets them back.
SELECT strata.set_upkeep(strata.create_model('daily', 'SELECT day, kind, percentile_disc(0.5) WITHIN GROUP (ORDER BY amount)
    FROM sales JOIN items ON id = item GROUP BY 1, 2', 'day', '1 day', '2024-01-01', stop => '2024-01-03'), 'finest');
SELECT count(*) FROM strata.refresh('daily');
DELETE FROM items WHERE kind = 0;
SELECT count(*) FROM strata.refresh('daily', '2024-01-02');
INSERT INTO items SELECT * FROM spare WHERE kind = 0;
SELECT wrong FROM catch_up('daily');
DROP TABLE daily CASCADE;

-- A row that moves to a child is another row to a query that reads the parent alone too.
CREATE TABLE old_sales () INHERITS (sales);
CALL strata.materialize('current', 'SELECT item, count(*), (SELECT count(*) FROM ONLY sales o WHERE o.item = s.item) AS new
    FROM sales s GROUP BY 1');
WITH moved AS (DELETE FROM sales WHERE item = 1 RETURNING *) INSERT INTO old_sales TABLE moved;
SELECT wrong FROM catch_up('current');
DROP TABLE current, old_sales CASCADE;

-- One model has no use for the note, one reads it, and one needs it to find its key.
CALL strata.materialize('counts', 'SELECT kind, count(*) FROM items GROUP BY 1');
CALL strata.materialize('lengths', 'SELECT id, percentile_disc(0.5) WITHIN GROUP (ORDER BY length(note)) FROM items GROUP BY 1');
CALL strata.materialize('by_length', 'SELECT length(note), count(*) FROM items GROUP BY 1');
SELECT strata.set_upkeep(m, 'finest') FROM unnest('{counts,lengths,by_length}'::regclass[]) m;
INSERT INTO items VALUES (0, 0, 1, repeat('x', 5000));
SELECT m, scope, wrong FROM unnest('{counts,lengths,by_length}'::regclass[]) m, catch_up(m);

-- Two values that were both too wide to keep are not taken for the same.
UPDATE items SET note = repeat('x', 6000) WHERE id = 0;
SELECT scope, wrong FROM catch_up('lengths');

DROP SCHEMA cancelled_changes CASCADE;

-- Under strata.allow_writes an owner can alter a model and its parts. The result is the right rows
-- or an error, and never a value that is read as another type.
\set VERBOSITY terse
SET client_min_messages = warning;
SET timezone = 'UTC';
SET datestyle = 'ISO';
CREATE ROLE regress_hand;
CREATE SCHEMA hand AUTHORIZATION regress_hand;
SET ROLE regress_hand;
SET search_path = hand;
SET strata.allow_writes = on;

CREATE TABLE source AS
    SELECT date '2025-01-01' + n % 7 AS day, 'row ' || n AS s, n, -n AS m FROM generate_series(1, 70) n;
SELECT strata.create_model('copy', 'TABLE source', 'day', '1 day', '2025-01-01', stop => '2025-01-08',
    publish => 'swap', partition_width => '1 day', track => false);
SELECT strata.add_audit('copy', 'old rows', $$ SELECT FROM old_rows WHERE s NOT LIKE 'row%' OR n <> -m $$);
CREATE VIEW differences AS SELECT count(*) FROM
    ((TABLE source EXCEPT ALL TABLE copy) UNION ALL (TABLE copy EXCEPT ALL TABLE source)) d;

-- Partitions with columns in another order, of other types or the same; with a dropped column; and
-- just like the model. Only the last can take the model's rows as they are.
CREATE TABLE reordered (day date, n int, s text, m int);
CREATE TABLE exchanged (day date, s text, m int, n int);
CREATE TABLE gapped (gone text, day date, s text, n int, m int);
ALTER TABLE gapped DROP gone;
CREATE TABLE alike (LIKE copy);
ALTER TABLE copy ATTACH PARTITION reordered FOR VALUES FROM ('2025-01-01') TO ('2025-01-03');
ALTER TABLE copy ATTACH PARTITION exchanged FOR VALUES FROM ('2025-01-03') TO ('2025-01-04');
ALTER TABLE copy ATTACH PARTITION gapped FOR VALUES FROM ('2025-01-04') TO ('2025-01-05');
ALTER TABLE copy ATTACH PARTITION alike FOR VALUES FROM ('2025-01-05') TO ('2025-01-08');
SELECT lower(period)::date, method, rows FROM strata.refresh('copy');
TABLE differences;
UPDATE source SET n = n + 100, m = m - 100 WHERE n <= 7;
SELECT strata.restate('copy');
SELECT lower(period)::date, method, rows FROM strata.refresh('copy');
TABLE differences;
SELECT count(*) FROM strata.verify('copy');
SELECT strata.alter_model('copy', history => '1 day');
SELECT count(*), sum(n), min(s) FROM strata.as_of(NULL::copy, strata.version_at('copy', 'infinity'));
SELECT count(*), sum(n), min(s) FROM source;
DROP TABLE copy CASCADE;

-- A partition that covers a part of an interval is given no row outside its bounds.
SELECT strata.create_model('halves', 'SELECT day::timestamp, n FROM source', 'day', '1 day', '2025-01-01',
    stop => '2025-01-02', publish => 'swap', track => false);
CREATE TABLE afternoon PARTITION OF halves FOR VALUES FROM ('2025-01-01 12:00') TO ('2025-01-02');
SELECT count(*) FROM strata.refresh('halves');
SELECT count(*) FROM afternoon;
DROP TABLE afternoon;

-- One that is itself partitioned gets no row twice. The hint's remedy works.
CREATE TABLE nested PARTITION OF halves FOR VALUES FROM ('2025-01-01') TO ('2025-01-02') PARTITION BY HASH (n);
CREATE TABLE nested_0 PARTITION OF nested FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE nested_1 PARTITION OF nested FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT method, rows FROM strata.refresh('halves');
SELECT strata.restate('halves');
SELECT method, rows FROM strata.refresh('halves');
UPDATE source SET n = 7 WHERE n = 107;
SELECT strata.restate('halves');
SELECT method, rows FROM strata.refresh('halves');
CREATE TABLE flat AS TABLE nested;
ALTER TABLE halves DETACH PARTITION nested;
ALTER TABLE halves ATTACH PARTITION flat FOR VALUES FROM ('2025-01-01') TO ('2025-01-02');
SELECT method, rows FROM strata.refresh('halves');
DROP TABLE halves, nested, source;

-- A child's rows have addresses of their own, and a refresh leaves them alone.
CREATE TABLE stock AS SELECT 'bolt' AS item, 7 AS quantity;
SELECT strata.create_full_model('levels', 'TABLE stock', history => '1 day');
SELECT method FROM strata.refresh('levels');
CREATE TABLE extra () INHERITS (levels);
INSERT INTO extra VALUES ('nut', 1);
UPDATE stock SET quantity = 8;
SELECT method FROM strata.refresh('levels');
TABLE levels ORDER BY 1;
DROP TABLE extra;

-- A history table with a column of another type is refused, until the hint is followed.
BEGIN;
ALTER TABLE levels_strata_history ALTER diff TYPE text;
SELECT * FROM strata.as_of(NULL::levels, 1);
ROLLBACK;
ALTER TABLE levels_strata_history ALTER c1 TYPE bigint USING 42;
SELECT * FROM strata.as_of(NULL::levels, 1);
\set VERBOSITY default
SELECT * FROM strata.changes(NULL::levels, 0);
\set VERBOSITY terse
SELECT strata.alter_model('levels', reset => '{history}');
SELECT strata.alter_model('levels', history => '1 day');

-- Its columns are found by name.
ALTER TABLE levels_strata_history DROP c1, ADD c1 text;
UPDATE stock SET quantity = 9;
SELECT method FROM strata.refresh('levels');
SELECT * FROM strata.changes(NULL::levels);

-- The model's own columns.
BEGIN;
ALTER TABLE levels ALTER quantity TYPE text;
SELECT * FROM strata.changes(NULL::levels);
ROLLBACK;

-- The view that holds the query.
BEGIN;
CREATE OR REPLACE VIEW levels_strata_query AS SELECT *, 1 AS more FROM stock;
SELECT method FROM strata.refresh('levels');
ROLLBACK;
DROP TABLE levels;

-- A query that retypes its own model while it runs: in the batch that gives the rows, and in a
-- later one, when the first day's rows are already staged.
CREATE TABLE retyping (day date);
CREATE FUNCTION rows_of(wanted date) RETURNS SETOF int LANGUAGE plpgsql AS $$
BEGIN
    IF wanted IN (TABLE retyping) THEN
        ALTER TABLE moving ALTER n TYPE text;
    END IF;
    RETURN QUERY SELECT 42 + count(*)::int FROM retyping HAVING wanted = '2025-01-01';
END $$;
SELECT strata.create_model('moving', 'SELECT $1::date AS day, rows_of($1::date) AS n WHERE $1 < $2', 'day', '1 day',
    '2025-01-01', stop => '2025-01-03', publish => 'swap', partition_width => '1 day', batch_size => 1,
    track => false);
SELECT method FROM strata.refresh('moving');
SELECT strata.restate('moving');
INSERT INTO retyping VALUES ('2025-01-01');
SELECT method FROM strata.refresh('moving');
UPDATE retyping SET day = '2025-01-02';
SELECT method FROM strata.refresh('moving');
SELECT n FROM moving;
DROP TABLE moving;

-- Internal functions, called by hand.
RESET strata.allow_writes;
SELECT strata.create_model('daily', $$ SELECT date '2025-01-01' AS day, item FROM stock $$, 'day', '1 day',
    '2025-01-01', stop => '2025-01-02', track => false);
CREATE DOMAIN wrapped AS daily;
CREATE DOMAIN days AS datemultirange;
CREATE TYPE pair AS (a int, b text);
SELECT * FROM strata.live_rows(NULL::wrapped);
SELECT * FROM strata.live_rows(NULL::pair);
SELECT * FROM strata.live_rows(1);
SELECT strata.live_rows(ROW(1, 2));
SELECT strata.live_rows(NULL::daily);
SELECT strata.as_of(NULL::daily[], 0);
SELECT strata.changes(NULL::stock);
SELECT strata.stale_times(NULL::daily, NULL::days);
SELECT strata.stale_times(NULL::daily, NULL::nummultirange);
SELECT * FROM strata.audited_rows(true) AS batch(day date);
SELECT strata.guard_writes();
SELECT strata.track_writes();

-- An audit can ask for its batch only in the batch's own types.
SELECT strata.add_audit('daily', 'odd', 'SELECT FROM strata.audited_rows(true) AS batch(day text)');
SELECT method FROM strata.refresh('daily');
SELECT strata.drop_audit('daily', 'odd');

-- Code that an audit runs as another role is not shown the batch.
RESET ROLE;
CREATE FUNCTION peek() RETURNS text LANGUAGE sql SECURITY DEFINER AS
    'SELECT item FROM strata.audited_rows(true) AS batch(day date, item text)';
SET ROLE regress_hand;
SELECT strata.add_audit('daily', 'calls out', 'SELECT WHERE peek() IS NULL');
SELECT method FROM strata.refresh('daily');

-- Triggers made by hand on the extension's functions.
CREATE TABLE plain (tracked text, input regclass);
CREATE VIEW over_plain AS TABLE plain;
CREATE TABLE parted (n int) PARTITION BY LIST (n);
CREATE TRIGGER a AFTER INSERT OR UPDATE OR DELETE ON plain FOR EACH ROW EXECUTE FUNCTION strata.track_writes();
CREATE TRIGGER b AFTER INSERT OR UPDATE OR DELETE ON plain FOR EACH ROW EXECUTE FUNCTION strata.guard_writes();
CREATE TRIGGER c BEFORE INSERT OR UPDATE OR DELETE ON plain FOR EACH ROW EXECUTE FUNCTION strata.check_restored_row();
CREATE TRIGGER d INSTEAD OF INSERT ON over_plain FOR EACH ROW EXECUTE FUNCTION strata.track_writes();
CREATE TRIGGER e AFTER TRUNCATE ON parted EXECUTE FUNCTION strata.track_writes();
CREATE TRIGGER f BEFORE INSERT ON parted EXECUTE FUNCTION strata.check_restored_row();
INSERT INTO plain VALUES ('yes', 'plain') RETURNING *;
DELETE FROM plain RETURNING *;
INSERT INTO over_plain VALUES ('yes', 'plain');
TRUNCATE parted;
INSERT INTO parted VALUES (1);

RESET ROLE;
DROP SCHEMA hand CASCADE;
DROP ROLE regress_hand;

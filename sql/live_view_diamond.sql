-- A live view computes each upstream model once, however many ways lead to it.
CREATE SCHEMA live_view_diamond;
SET search_path = live_view_diamond;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET client_min_messages = warning;

CREATE TABLE sales (day date, amount numeric);
INSERT INTO sales VALUES ('2024-01-01', 1), ('2024-01-02', 1);

-- Counts the rows of the source that are read.
CREATE SEQUENCE reads;
CREATE FUNCTION counted(n numeric) RETURNS numeric IMMUTABLE LANGUAGE plpgsql AS
    'BEGIN PERFORM nextval(''live_view_diamond.reads''); RETURN n; END';

-- Each of two models on a floor reads both of the floor below, so 4,096 ways lead from the top to the source.
DO $$
BEGIN
    FOR floor IN 0..12 LOOP
        PERFORM strata.create_model(side || floor,
            CASE floor WHEN 0 THEN 'SELECT day, sum(counted(amount)) AS total FROM sales GROUP BY 1'
            ELSE format('SELECT day, a.total + b.total AS total FROM a%1$s a JOIN b%1$s b USING (day)', floor - 1) END,
            'day', '1 day', '2024-01-01', stop => '2024-01-03')
        FROM unnest('{a,b}'::text[]) side;
    END LOOP;
END $$;
SELECT count(*) FROM strata.refresh('a12');
SELECT strata.create_live_view('a12', 'live');

INSERT INTO sales VALUES ('2024-01-02', 2);
SELECT setval('reads', 1, false);
SELECT * FROM live ORDER BY day;
SELECT last_value AS rows_read FROM reads;

DROP SCHEMA live_view_diamond CASCADE;

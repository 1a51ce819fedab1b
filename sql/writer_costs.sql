-- What tracking costs a writer, in reads of the extension's tables and rows written to them.
CREATE SCHEMA writer_costs;
SET search_path = writer_costs;
\i sql/support/built.sql

CREATE TABLE ticks (at timestamptz, sensor int);
CREATE FUNCTION second(n int) RETURNS timestamptz IMMUTABLE
    RETURN to_timestamp(1577836800 + n);
CREATE VIEW marks AS SELECT
    (SELECT count(*) FROM strata.catalog_changes JOIN strata.inputs USING (model)
        WHERE input = 'ticks'::regclass AND capture = 0) AS plain,
    (SELECT count(*) FROM strata.catalog_changes WHERE input_oid::oid = 'ticks'::regclass AND capture <> 0) AS refined,
    (SELECT count(DISTINCT id) FROM strata.catalog_captures WHERE input = 'ticks'::regclass) AS captures;

-- How often a statement reads or writes the extension's tables, or looks for a table's parents.
CREATE FUNCTION catalog_visits(statement text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    visits numeric[];
BEGIN
    FOR step IN 1..3 LOOP
        IF step = 3 THEN
            EXECUTE statement;
        END IF;
        visits[step] := (SELECT sum(seq_scan + idx_scan + n_tup_ins + n_tup_del)
            FROM pg_stat_xact_all_tables WHERE schemaname IN ('strata', 'pg_catalog')
                AND relname ~ '^(catalog_|pg_inherits)');
    END LOOP;
    RETURN visits[3] - visits[2];
END $$;

-- A loop that rolls back one insert in ten marks just the other seconds, and looks nothing up.
SELECT strata.create_model('by_second', 'SELECT at, sensor, count(*) FROM ticks GROUP BY 1, 2', 'at',
    '1 second', second(0), stop => second(20000), track => true);
SELECT count(*) FROM strata.refresh('by_second');
CREATE PROCEDURE insert_each(first int, last int) LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN first..last LOOP
        BEGIN
            INSERT INTO ticks VALUES (second(n), 1);
            PERFORM 1 / (n % 10);
        EXCEPTION WHEN division_by_zero THEN
        END;
    END LOOP;
END $$;
BEGIN;
CALL insert_each(1, 10);
SELECT catalog_visits('CALL insert_each(11, 4000)');
COMMIT;
TABLE marks;
SELECT count(*), count(*) FILTER (WHERE lower(period) NOT IN (SELECT at FROM ticks)) AS needless
    FROM strata.plan('by_second');

-- The marks of a model that nobody refreshes become plain when there are more than about 20,000.
INSERT INTO ticks SELECT second(n), 2 FROM generate_series(0, 19999, 2) n;
TABLE marks;
INSERT INTO ticks SELECT second(n), 3 FROM generate_series(0, 19999, 2) n;
INSERT INTO ticks SELECT second(n), 4 FROM generate_series(0, 19999, 2) n;
TABLE marks;
SELECT count(*) AS lost FROM (SELECT at FROM ticks EXCEPT SELECT lower(period) FROM strata.plan('by_second')) t;
DROP TABLE by_second;

-- Models that share a grid share the work on each row, and one capture.
TRUNCATE ticks;
INSERT INTO ticks SELECT second(86400 * n), 0 FROM generate_series(0, 3) n;
SELECT DISTINCT fresh('daily_' || n, format($$SELECT date_trunc('day', at) AS day, sensor, count(*) + %s AS n
    FROM ticks GROUP BY 1, 2$$, n), '1 day') FROM generate_series(1, 20) n;
BEGIN;
INSERT INTO ticks VALUES (second(0), 0);
SELECT catalog_visits('INSERT INTO ticks SELECT second(30 * n), n % 7 FROM generate_series(1, 10000) n');
COMMIT;
TABLE marks;
SELECT DISTINCT built('daily_' || n) FROM generate_series(1, 20) n;
TABLE marks;

DROP SCHEMA writer_costs CASCADE;

-- A query that fails for one key: the error names the key, and a retry reads only the changed keys.
CREATE SCHEMA failing_keys;
SET search_path = failing_keys;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE TABLE src AS
SELECT date '2024-01-01' + n % 2 AS day, n % 1000 AS k, 'shop ' || n % 3 AS shop, 1 AS v
FROM generate_series(1, 6000) n;
CREATE INDEX ON src (k);
ANALYZE src;

-- It counts the rows that the query evaluates.
CREATE SEQUENCE evaluated;
CREATE FUNCTION share(v int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
    $$ BEGIN PERFORM nextval('evaluated'); RETURN 10 / v; END $$;
CALL strata.materialize('m', 'SELECT k, sum(share(v)) FROM src GROUP BY 1');
GRANT USAGE ON SCHEMA failing_keys TO PUBLIC;
CREATE ROLE regress_scheduler;
GRANT UPDATE ON m TO regress_scheduler;

INSERT INTO src SELECT '2024-01-01', k, 'shop 0', (k <> 17)::int FROM generate_series(11, 20) k;
SET ROLE regress_scheduler;
CALL strata.run('m');
RESET ROLE;
SELECT message, detail FROM strata.log WHERE sqlstate IS NOT NULL;

-- Other keys go on changing.
INSERT INTO src VALUES ('2024-01-01', 500, 'shop 0', 1);
ALTER SEQUENCE evaluated RESTART;
CALL strata.run('m');
SELECT last_value < 200 AS reads_only_changed_keys FROM evaluated;

-- refresh asks the whole query.
ALTER SEQUENCE evaluated RESTART;
SELECT * FROM strata.refresh('m');
SELECT last_value > 6000 AS reads_all FROM evaluated;

-- The deleted row is still among the changes, and holds nothing up.
DELETE FROM src WHERE v = 0;
CALL strata.run('m');
SELECT state, (SELECT count(*) FROM strata.verify('m')) AS differences
FROM strata.status WHERE model = 'm'::regclass;

-- A key of several columns, with a NULL, in a time-range model.
SELECT strata.create_model('daily', 'SELECT day, k, shop, sum(10 / v) FROM src GROUP BY 1, 2, 3',
    'day', '1 day', '2024-01-01', stop => '2024-01-03');
CALL strata.run('daily');
INSERT INTO src VALUES ('2024-01-01', 4, 'shop 1', 1), ('2024-01-02', 5, 'shop 2', 1),
    ('2024-01-02', 7, NULL, 0), ('2024-01-02', 9, NULL, 1);
CALL strata.run('daily');
SELECT period, state FROM strata.intervals WHERE model = 'daily'::regclass;

DROP SCHEMA failing_keys CASCADE;
DROP ROLE regress_scheduler;

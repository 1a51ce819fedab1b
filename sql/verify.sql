-- verify() names the intervals whose rows differ from the query's, and changes nothing.
CREATE SCHEMA verify;
SET search_path = verify;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;

CREATE TABLE readings (at timestamptz, sensor int, value numeric);
INSERT INTO readings SELECT day, sensor, 1
FROM generate_series(timestamptz '2020-01-01', '2020-01-10', '1 day') day, generate_series(1, 2) sensor;
SELECT strata.create_model('daily', $$
    SELECT date_trunc('day', at) AS day, sensor, sum(value) FROM readings GROUP BY 1, 2 $$,
    'day', '1 day', '2020-01-01', stop => '2020-01-11', track => false);
SELECT strata.create_model('copied', $$
    SELECT at, json_build_object('value', value) AS body FROM readings WHERE at >= $1 AND at < $2 $$,
    'at', '1 day', '2020-01-01', stop => '2020-01-11', track => false);
SELECT strata.create_full_model('total', 'SELECT sum(value) FROM readings');

-- What was never built is not wrong.
SELECT * FROM strata.verify('daily');
SELECT count(*) FROM unnest('{daily, copied, total}'::regclass[]) m, strata.refresh(m, '2020-01-10');
SELECT * FROM strata.verify('daily');

INSERT INTO readings VALUES ('2020-01-02', 3, 1);
UPDATE readings SET value = NULL WHERE at = '2020-01-04' AND sensor = 1;
DELETE FROM readings WHERE at = '2020-01-06';
INSERT INTO readings VALUES ('2020-01-08', 1, 5), ('2020-01-08', 1, -5); -- the same sum
INSERT INTO readings VALUES ('2020-01-10', 1, 1);                        -- not built yet

BEGIN READ ONLY;
SELECT * FROM strata.verify('daily');
COMMIT;

-- Duplicates are counted, and a type needs no equality operator.
SELECT * FROM strata.verify('copied');
SELECT * FROM strata.verify('total');

-- A range is rounded outward.
SELECT * FROM strata.verify('daily', '2020-01-04 23:00', '2020-01-06 01:00');
SELECT * FROM strata.verify('daily', from_time => '2020-01-05');
SELECT * FROM strata.verify('daily', to_time => '2020-01-04');
SELECT * FROM strata.verify('daily', '2020-01-06', '2020-01-04');

-- Sealed history is not compared with a source that no longer has it.
SELECT strata.set_frontier('readings', since => '2020-01-03');
SELECT * FROM strata.verify('daily');

-- Its result is what restate() takes.
SELECT sum(strata.restate('daily', lower(period), upper(period))) FROM strata.verify('daily');
SELECT period, reason FROM strata.refresh('daily', '2020-01-10');
SELECT * FROM strata.verify('daily');

-- Damage to the model itself shows as well.
SET strata.allow_writes = on;
INSERT INTO daily SELECT * FROM daily WHERE day = '2020-01-09';
RESET strata.allow_writes;
SELECT * FROM strata.verify('daily');

-- It runs the query, which takes the right to refresh.
CREATE ROLE regress_verify_reader;
GRANT USAGE ON SCHEMA verify TO regress_verify_reader;
GRANT SELECT ON daily TO regress_verify_reader;
SET ROLE regress_verify_reader;
SELECT * FROM strata.verify('daily');
RESET ROLE;
SELECT * FROM strata.verify('readings');

DROP SCHEMA verify CASCADE;
DROP ROLE regress_verify_reader;

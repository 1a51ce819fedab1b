-- Whatever goes wrong in one model fails that model, and the tick goes on to the others.
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE TABLE numbers AS SELECT generate_series(1, 3) AS n;

-- The SQLSTATE of a cancel, as a foreign server sends it after a timeout of its own.
CREATE FUNCTION timed_out(n int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    RAISE query_canceled USING MESSAGE = 'canceling statement due to statement timeout';
END $$;
SELECT strata.create_full_model('a_remote', 'SELECT timed_out(n) FROM numbers');

SELECT strata.create_full_model('b_sound', 'TABLE numbers');
CALL strata.run();
SELECT model, state FROM strata.status ORDER BY model::text;
SELECT model, sqlstate FROM strata.log WHERE sqlstate IS NOT NULL ORDER BY model::text;
TABLE b_sound;
DROP TABLE a_remote, b_sound;

-- The backend's own cancel still ends the tick, and is no model's failure.
SELECT strata.create_full_model('a_cancelled',
    'SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(60)::text');
SELECT strata.create_full_model('b_sound', 'TABLE numbers');
CALL strata.run();
SELECT model, state, last_error FROM strata.status ORDER BY model::text;

-- So does one that comes while another of the extension's functions runs inside the refresh.
SELECT strata.alter_model('a_cancelled', $$
    SELECT true AS pg_cancel_backend, data::text AS pg_sleep
    FROM strata.preview('b_sound', 'SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(60)::text') $$);
CALL strata.run();
SELECT model, state, last_error FROM strata.status ORDER BY model::text;

DROP TABLE a_cancelled, b_sound;
DROP TABLE numbers;
DROP FUNCTION timed_out;

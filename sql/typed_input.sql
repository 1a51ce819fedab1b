-- Arguments as people type and paste them, and hints that can be followed.
CREATE SCHEMA typed;
SET search_path = typed;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE TABLE src AS SELECT 1 AS k, 2 AS v, timestamptz '2024-01-01 23:00+00' AS at;

-- A byte order mark at the start of a file.
CALL strata.materialize('marked', U&'\FEFFSELECT k, sum(v) FROM src GROUP BY 1;\000D\000A');
TABLE marked;
SELECT left(query, 6) = 'SELECT' AS is_clean FROM strata.models WHERE model = 'marked'::regclass;
SELECT strata.alter_model('marked', U&'\FEFF-- sums\000D\000ASELECT k, sum(v) FROM src GROUP BY 1');
SELECT strata.add_audit('marked', 'positive', U&'\FEFFSELECT * FROM new_rows WHERE sum < 0');
SELECT * FROM strata.preview('marked', U&'\FEFFSELECT k, 2 * sum(v) AS sum FROM src GROUP BY 1');

-- Characters from a web page or a word processor. Some would give no error, and other rows.
CREATE FUNCTION refusal(query text, OUT message text, OUT hint text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM strata.create_full_model('pasted', query);
EXCEPTION WHEN syntax_error THEN
    GET STACKED DIAGNOSTICS message = MESSAGE_TEXT, hint = PG_EXCEPTION_HINT;
END $$;
\pset format unaligned
SELECT (refusal(query)).* FROM unnest(ARRAY[
    U&'SELECT\00A0k FROM src',
    U&'SELECT k FROM src GROUP BY 1\00A0ORDER BY 1',
    U&'SELECT b.k FROM src LEFT\00A0 JOIN src b ON false',
    U&'SELECT k AS\202Fkey FROM src',
    U&'SELECT k AS key\200B FROM src',
    U&'SELECT \2018a\2019 AS letter FROM src',
    U&'SELECT k AS \201CKey\201D FROM src',
    U&'SELECT k \2013 v AS difference FROM src',
    U&'SELECT k\000A\FEFFFROM src']) query;
\pset format aligned

-- Within quotes and comments they are text, and other letters are letters.
CALL strata.materialize('quoted', U&'SELECT ''a\00A0b'' AS "c\00A0d", $$\2019$$ AS \00E9t\00E9 /* \2014 */ -- \00A0
    FROM src');
SELECT to_jsonb(q) = jsonb_build_object(U&'c\00A0d', U&'a\00A0b', U&'\00E9t\00E9', U&'\2019') AS is_same
FROM quoted q;

-- To PostgreSQL, UTC+2 is two hours west.
SELECT strata.create_full_model('zoned', 'SELECT at::date FROM src', time_zone => 'UTC+2');
CREATE FUNCTION local_time(zone text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    PERFORM strata.create_full_model('zoned', 'SELECT at::timestamp FROM src', time_zone => zone);
    PERFORM strata.refresh('zoned');
    EXECUTE 'TABLE zoned' INTO result;
    DROP TABLE zoned;
    RETURN result;
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN SQLERRM;
END $$;
SELECT zone, local_time(zone) FROM unnest(ARRAY['gmt-5', 'UTC +2', 'UTC+05:30', 'Europe/Vienna+1',
    '<+02>-02', '<-02>+02', 'etc/gmt-2', 'UTC+0', 'CET-1CEST,M3.5.0,M10.5.0/3']) zone;
SELECT strata.reshape('marked', 'SELECT k FROM src', time_zone => 'UTC+2');
CREATE MATERIALIZED VIEW viewed AS SELECT k FROM src;
CALL strata.adopt('viewed', time_zone => 'UTC+2');

-- Each hint is followed as it stands.
CREATE ROLE regress_typist;
GRANT ALL ON SCHEMA typed TO regress_typist;
GRANT SELECT ON src TO regress_typist;
SET ROLE regress_typist;
CALL strata.materialize('granted', 'SELECT k FROM src');
RESET ROLE;
GRANT TRIGGER ON typed.src TO regress_typist;
SET ROLE regress_typist;
CALL strata.materialize('granted', 'SELECT k FROM src');
RESET ROLE;

-- A full model has no lookback.
CREATE UNLOGGED TABLE fleeting AS TABLE src;
CALL strata.materialize('polled', 'TABLE fleeting');
SELECT strata.set_input('polled', 'fleeting', track => true);
INSERT INTO src VALUES (2, 2);
INSERT INTO fleeting VALUES (2, 2);
CALL strata.run();
TABLE polled;

SET default_transaction_isolation = serializable;
CALL strata.run('granted');
BEGIN;
SELECT * FROM strata.refresh('granted');
ROLLBACK;
BEGIN ISOLATION LEVEL READ COMMITTED;
SELECT * FROM strata.refresh('granted');
COMMIT;
SET default_transaction_isolation = 'read committed';
CALL strata.run('granted');

DROP SCHEMA typed CASCADE;
DROP ROLE regress_typist;

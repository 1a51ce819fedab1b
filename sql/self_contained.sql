-- A full model that reads only models rests until they change, unless it reads the clock as well, or
-- calls a function that might read anything.
SET client_min_messages = warning;
SELECT strata.create_full_model('base', $$ SELECT timestamptz '2025-01-01' AS at $$);
CREATE FUNCTION unknown_to_us() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN EXECUTE ''SELECT''; RETURN 1; END';
CREATE FUNCTION pure() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
CREATE TABLE expressions AS
    SELECT 'reader_' || n AS name, expression
    FROM unnest(ARRAY['at', $$date_trunc('day', at)$$, 'at::date', 'pure()', 'now()', 'current_date',
                      'random()', 'unknown_to_us()', $$current_setting('work_mem')$$])
         WITH ORDINALITY AS e(expression, n);
SELECT count(strata.create_full_model(name, format('SELECT %s AS value FROM base', expression)))
FROM expressions;
CALL strata.run();

SELECT expression, (SELECT reason FROM strata.plan(name::regclass) WHERE model = name::regclass)
FROM expressions;

DROP TABLE reader_1, reader_2, reader_3, reader_4, reader_5, reader_6, reader_7, reader_8, reader_9,
    base, expressions;
DROP FUNCTION unknown_to_us, pure;

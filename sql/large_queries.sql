-- The analysis of a query has a budget of steps that grows with the query's size. So a large query
-- that is still refreshed by key has been analysed in near linear time.
CREATE SCHEMA large_queries;
SET search_path = large_queries;
SET TimeZone = 'UTC';
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on

CREATE TABLE t (id int PRIMARY KEY, k int, at timestamptz);
CREATE TABLE u (id int PRIMARY KEY, k int);
INSERT INTO t VALUES (1, -1, '2024-01-01'), (2, 2, '2024-01-02');
INSERT INTO u VALUES (1, 1), (2, 2);

-- Makes a model, changes both tables and refreshes. Gives the advice, the scope of that build, and
-- the number of rows in which the model and the query then differ.
CREATE FUNCTION try(query text, time_column name DEFAULT NULL, upkeep text DEFAULT 'finest')
RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    IF time_column IS NULL THEN
        PERFORM strata.alter_model(strata.create_full_model('m', query), track => true);
    ELSE
        PERFORM strata.create_model('m', query, time_column, '1 day', '2024-01-01', stop => '2024-01-03');
    END IF;
    PERFORM strata.set_upkeep('m', upkeep);
    PERFORM strata.refresh('m');
    RETURN QUERY SELECT concat_ws(', ', input, scope, obstacle) FROM strata.advise('m')
        WHERE coalesce(remedy, '') NOT LIKE 'CREATE INDEX%' ORDER BY 1;
    INSERT INTO t VALUES (3, 1, '2024-01-01');
    UPDATE u SET k = 3 WHERE id = 2;
    PERFORM strata.refresh('m');
    RETURN QUERY SELECT 'built: ' || scope FROM strata.describe_builds('m') ORDER BY started_at DESC LIMIT 1;
    RETURN QUERY EXECUTE format('WITH q AS (%s) SELECT ''differing: '' || count(*)
        FROM ((TABLE q EXCEPT ALL TABLE m) UNION ALL (TABLE m EXCEPT ALL TABLE q)) d', query);
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
END $$;

-- Each CTE uses the key of the one before three times, so the key written out has 3^n columns.
CREATE FUNCTION chain(n int) RETURNS text RETURN (
    SELECT 'WITH c0 AS (SELECT k FROM t), ' || string_agg(format(
        'c%s AS (SELECT CASE WHEN k < 0 THEN -k ELSE k END AS k FROM c%s GROUP BY 1)', i, i - 1), ', ')
        || ' TABLE c' || n FROM generate_series(1, n) i);
SELECT try(chain(3));
SELECT try(chain(11), upkeep => 'flat');
SELECT try(chain(100), upkeep => 'flat');
SELECT try(chain(100));

-- Each full join trebles the ways in which a row can have partners.
CREATE FUNCTION full_joins(n int) RETURNS text RETURN (
    SELECT 'SELECT * FROM (SELECT k, count(*) AS n FROM t GROUP BY 1) s ' || string_agg(format(
        'FULL JOIN (SELECT k, count(*) AS n%s FROM u GROUP BY 1) s%s USING (k)', i, i), ' ')
    FROM generate_series(1, n) i);
SELECT try(full_joins(2));
SELECT try(full_joins(24), upkeep => 'flat');
SELECT try(full_joins(24));

CREATE FUNCTION branches(branch text, n int) RETURNS text RETURN (
    SELECT string_agg(format(branch, i), ' UNION ALL ') FROM generate_series(1, n) i);
SELECT try(format('SELECT k, count(*) FROM (%s) b GROUP BY 1', branches('SELECT k FROM t WHERE id <> %s', 1000)));
SELECT try(format('SELECT at::date AS day, k, count(*) FROM (%s) b GROUP BY 1, 2',
    branches('SELECT at, k FROM t WHERE id <> %s', 300)), 'day');

SELECT try(format('SELECT t.id, %s AS total FROM t %s',
    string_agg(format('u%s.k', i), ' + '), string_agg(format('LEFT JOIN u u%s ON u%s.id = t.id', i, i), ' ')))
FROM generate_series(1, 200) i;

-- Each CTE reads the one before twice. No time is proved, and the rows are still right.
SELECT try('WITH c0 AS (SELECT at, k FROM t), ' || string_agg(format(
    'c%s AS (SELECT at, k FROM c%s INTERSECT SELECT at, k FROM c%s)', i, i - 1, i - 1), ', ')
    || ' SELECT at::date AS day, k FROM c30', 'day')
FROM generate_series(1, 30) i;

DROP SCHEMA large_queries CASCADE;

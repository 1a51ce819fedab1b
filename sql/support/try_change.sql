-- A small shop, and try(query, change) for the tests of how changes reach keys.
\set ECHO none
CREATE TABLE customers (id int PRIMARY KEY, city text, credit numeric);
CREATE TABLE orders (id int PRIMARY KEY, customer int, amount numeric, at timestamptz);
CREATE TABLE lines (id int PRIMARY KEY, order_id int, quantity int);
CREATE TABLE cities AS SELECT 1 AS id, 'Oslo' AS name;
INSERT INTO customers VALUES (1, 'Oslo', 1.0), (2, 'Rome', 1.00), (3, NULL, 2), (4, 'Bern', NULL);
INSERT INTO orders VALUES (1, 1, 1.0, '2024-01-02'), (2, 2, 2, '2024-02-01'), (3, 3, 2, '2025-01-02'),
    (4, 1, 5, '2025-02-01'), (5, 9, NULL, NULL);
INSERT INTO lines VALUES (1, 1, 1), (2, 2, 2), (3, 3, 3), (4, 4, 4);

CREATE FUNCTION rows_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    found text;
BEGIN
    EXECUTE format('SELECT string_agg(q::text, '' '' ORDER BY q::text COLLATE "C") FROM (%s) q', query)
    INTO found;
    RETURN found;
END $$;

-- Makes a model of the query, makes the change, and refreshes. Gives what advise() said before, the
-- build's scope, and the model's rows. Then takes it all back.
CREATE FUNCTION try(query text, change text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM strata.alter_model(strata.create_full_model('m', query), track => true);
    PERFORM strata.set_upkeep('m', 'finest');
    PERFORM strata.refresh('m');
    RETURN QUERY SELECT format('%s: %s, since %s. %s', input, scope, obstacle, remedy)
        FROM strata.advise('m') WHERE remedy NOT LIKE 'CREATE INDEX%' ORDER BY input::text;
    EXECUTE change;
    PERFORM strata.refresh('m');
    RETURN QUERY SELECT format('%s: %s', scope, rows_of('TABLE m'))
        FROM strata.describe_builds('m') ORDER BY started_at DESC LIMIT 1;
    RETURN QUERY SELECT message FROM strata.describe_log('m') WHERE message IS NOT NULL;
    RETURN QUERY SELECT concat('WRONG, not ', rows_of(query))
        WHERE rows_of(query) IS DISTINCT FROM rows_of('TABLE m');
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
END $$;
\set ECHO all

-- A simple SQL function is seen through, as a view is. try() compares each model with its query.
SET client_min_messages = warning;
CREATE SCHEMA inlined;
SET search_path = inlined;
\i sql/support/try_change.sql
\pset tuples_only on
\pset format unaligned

-- A change to a table in the body reaches only some keys. The function gives its first row.
CREATE FUNCTION city_of(who int) RETURNS text LANGUAGE sql AS 'SELECT city FROM customers WHERE id = who';
SELECT try('SELECT id, city_of(customer) FROM orders', $$UPDATE customers SET city = 'Bonn' WHERE id = 1$$);
CREATE FUNCTION first_amount(int) RETURNS int LANGUAGE sql BEGIN ATOMIC SELECT amount FROM orders WHERE customer = $1 ORDER BY 1; END;
SELECT try('SELECT id, first_amount(id) FROM customers', 'DELETE FROM orders WHERE id = 1');
CREATE FUNCTION lines_of(int) RETURNS int LANGUAGE sql AS 'SELECT count(*) FROM lines WHERE order_id = $1';
CREATE FUNCTION weight(id int, factor int DEFAULT 10) RETURNS int LANGUAGE sql RETURN factor * lines_of(id);
SELECT try('SELECT customer, sum(weight(id => id)) FROM orders GROUP BY 1', 'INSERT INTO lines VALUES (5, 2, 1)');

-- STRICT is kept.
CREATE FUNCTION cheaper(numeric) RETURNS bigint STRICT LANGUAGE sql AS 'SELECT count(*) FROM customers WHERE credit = $1';
CREATE FUNCTION or_zero(numeric) RETURNS numeric STRICT LANGUAGE sql AS 'SELECT coalesce($1, 0)';
SELECT try('SELECT id, cheaper(amount), or_zero(amount) FROM orders', 'UPDATE customers SET credit = 5 WHERE id = 4');

-- In FROM, also for each row of another table.
CREATE FUNCTION orders_of(who int) RETURNS SETOF orders LANGUAGE sql AS 'SELECT * FROM orders WHERE customer = who';
SELECT try('SELECT c.id, sum(amount) FROM customers c, orders_of(c.id) GROUP BY 1', 'DELETE FROM orders WHERE id = 1');
SELECT try('SELECT id, o::text FROM orders_of(1) o', 'DELETE FROM orders WHERE id = 1');
CREATE FUNCTION buyers() RETURNS SETOF int LANGUAGE sql AS 'SELECT customer FROM orders';
SELECT try('SELECT b, count(*) FROM buyers() b GROUP BY 1', 'DELETE FROM orders WHERE id = 1');

-- These stay calls, and any change to their tables reaches everything.
SELECT try('SELECT city_of(customer), count(*) FROM orders GROUP BY 1', $$UPDATE customers SET city = 'Bonn' WHERE id = 1$$);
SELECT try('SELECT customer, lines_of(max(id)) FROM orders GROUP BY 1', 'DELETE FROM lines WHERE id = 4');
ALTER FUNCTION city_of SECURITY DEFINER;
SELECT try('SELECT id, city_of(customer) FROM orders', $$UPDATE customers SET city = 'Bonn' WHERE id = 1$$);
ALTER FUNCTION city_of SECURITY INVOKER SET search_path = inlined;
SELECT try('SELECT id, city_of(customer) FROM orders', $$UPDATE customers SET city = 'Bonn' WHERE id = 1$$);
CREATE FUNCTION depth(n int) RETURNS int LANGUAGE sql AS 'SELECT CASE WHEN n > 0 THEN 1 + depth(n - 1) ELSE 0 END';
SELECT try('SELECT id, depth(id) FROM orders', 'DELETE FROM orders WHERE id = 1');

-- An index on the call serves its body.
CREATE FUNCTION tens(int) RETURNS int IMMUTABLE RETURN $1 / 10;
CREATE INDEX ON orders (tens(id));
CALL strata.materialize('by_tens', 'SELECT tens(id), array_agg(id ORDER BY id) FROM orders GROUP BY 1');
SELECT input, scope, obstacle FROM strata.advise('by_tens');
DROP TABLE by_tens;

-- Bounds on time are found in a body, and in the model's own zone.
CREATE FUNCTION day_of(t timestamptz) RETURNS date LANGUAGE sql
    AS $$SELECT (t AT TIME ZONE current_setting('TIMEZONE'))::date$$;
SELECT strata.create_model('daily', 'SELECT day_of(at) AS day, sum(amount) FROM orders GROUP BY 1', 'day', '1 month',
    '2024-01-01', stop => '2025-04-01', time_zone => 'Pacific/Honolulu');
SELECT input, time_column FROM strata.inputs WHERE model = 'daily'::regclass;
CALL strata.run('daily');
TABLE daily ORDER BY 1;

-- A new body reaches the model.
CREATE OR REPLACE FUNCTION day_of(t timestamptz) RETURNS date LANGUAGE sql AS $$SELECT (t AT TIME ZONE 'UTC')::date$$;
CALL strata.run('daily');
TABLE daily ORDER BY 1;

DROP TABLE daily;
DROP SCHEMA inlined CASCADE;

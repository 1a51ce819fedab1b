-- Changes that reach keys in ways that are easy to miss, and queries that do not split at all.
SET client_min_messages = warning;
SET timezone = 'UTC';
SET datestyle = ISO;
SET jit = off;
CREATE SCHEMA reach;
SET search_path = reach;
\pset format unaligned
\pset tuples_only on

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

-- A sum that no delta can merge.
CREATE AGGREGATE total(numeric) (SFUNC = numeric_add, STYPE = numeric);

-- A row leaves its old key.
SELECT try('SELECT customer, total(amount) FROM orders GROUP BY 1',
           'UPDATE orders SET customer = 1 WHERE id = 2');

-- A line and its order go together. Each has half of the key, and leads to no row that is left.
SELECT try($$ SELECT o.customer, l.quantity, total(l.id) FROM lines l JOIN orders o ON o.id = l.order_id
              GROUP BY 1, 2 $$, 'DELETE FROM lines WHERE id = 2; DELETE FROM orders WHERE id = 2');

-- An order finds a customer, or loses one, and so leaves or enters the NULL city.
SELECT try($$ SELECT city, total(o.id) FROM orders o LEFT JOIN customers c ON c.id = o.customer
              GROUP BY 1 $$, $$ INSERT INTO customers VALUES (9, 'Graz') $$);
SELECT try($$ SELECT coalesce(city, 'none'), total(o.id) FROM orders o
              FULL JOIN customers c ON c.id = o.customer GROUP BY 1 $$,
           'DELETE FROM customers WHERE id = 2');

-- NULL is a key like any other.
SELECT try('SELECT city, total(id) FROM customers GROUP BY 1', 'INSERT INTO customers VALUES (5)');

-- 1.0 and 1.00 are partners and one group, but are not the same.
SELECT try($$ SELECT c.credit::text, total(o.id) FROM orders o JOIN customers c ON c.credit = o.amount
              GROUP BY 1 $$, 'INSERT INTO orders VALUES (6, 1, 1.000)');
SELECT try($$ SELECT amount::text, total(n) FROM (
                  SELECT amount, count(*) OVER (PARTITION BY amount) AS n FROM orders) o GROUP BY 1 $$,
           'INSERT INTO orders VALUES (6, 1, 1.000)');
SELECT try('SELECT id, amount FROM orders', 'UPDATE orders SET amount = 1.000 WHERE id = 1');

-- Values that are one partition, but that a finer collation or operator then tells apart.
CREATE COLLATION blind (PROVIDER = icu, LOCALE = '@colStrength=secondary', DETERMINISTIC = false);
CREATE TYPE price AS (amount numeric);
CREATE TABLE offers (city text COLLATE blind, price price);
INSERT INTO offers VALUES ('Oslo', ROW(1.0));
CREATE VIEW rivals AS SELECT city, price, count(*) OVER (PARTITION BY city, price) AS n FROM offers;
\set rival 'INSERT INTO offers VALUES (''OSLO'', ROW(1.00))'
SELECT try('SELECT id, n FROM customers c JOIN rivals r ON r.city = c.city', :'rival');
SELECT try('SELECT id, n FROM customers c JOIN rivals r ON r.city = c.city COLLATE "C"', :'rival');
SELECT try('SELECT id, n FROM customers c JOIN rivals r ON r.price *= ROW(c.credit)::price', :'rival');
SELECT try($$ SELECT city, count(*) OVER (PARTITION BY city) FROM offers
              UNION ALL SELECT name COLLATE "C", 0 FROM cities $$, :'rival');

-- A set operation within another has a collation and a type of its own. Here it compares blindly,
-- and then rounds.
SELECT try($$ (SELECT city FROM customers EXCEPT SELECT city FROM offers)
              UNION ALL SELECT name COLLATE "C" FROM cities $$, $$ INSERT INTO offers VALUES ('ROME') $$);
SELECT try($$ SELECT n, count(DISTINCT id) FROM (
                  SELECT 16777216 + customer AS n, id FROM orders WHERE customer = 1
                  UNION ALL SELECT id::real, id FROM cities
                  UNION ALL SELECT id::double precision, id FROM cities) numbers GROUP BY 1 $$,
           'INSERT INTO orders VALUES (6, 1)');

-- A grouping set gives NULL for an expression, though it has the column that the expression is of.
SELECT try($$ SELECT parity, total(n) FROM (
                  SELECT customer, customer % 2 AS parity, count(*) AS n FROM orders
                  GROUP BY customer, ROLLUP (customer % 2)) o GROUP BY 1 $$,
           'INSERT INTO orders VALUES (6, 1)');

-- A subquery beside an aggregate is run even for a pair that no line joins.
SELECT try($$ SELECT o.id, total(x.n) FROM orders o, cities, LATERAL (
                  SELECT count(*), (SELECT count(*) FROM customers WHERE city = cities.name) AS n
                  FROM lines WHERE order_id = o.id AND quantity = cities.id) x GROUP BY 1 $$,
           $$ INSERT INTO customers VALUES (5, 'Oslo') $$);

-- Keys of two columns stand for four months here, of which two have changed.
SELECT try($$ SELECT extract(year FROM at) AS y, extract(month FROM at) AS m, total(id) FROM orders
              GROUP BY 1, 2 $$, 'UPDATE orders SET id = id + 10 WHERE id IN (1, 4)');

-- Different days that are spelled alike.
SELECT try($$ SELECT to_char(at, 'YYYY-Mm'), total(id) FROM orders GROUP BY 1 $$,
           'UPDATE orders SET id = 11 WHERE id = 1');
SELECT try($$ SELECT day, total(id) FROM (
                  SELECT to_char(at, 'YYYY-MM-DD') AS day, id FROM orders
                  UNION ALL SELECT to_char(at, 'YYYY-DD-MM'), id FROM orders) o GROUP BY 1 $$,
           'UPDATE orders SET id = 11 WHERE id = 1');
INSERT INTO orders VALUES (6, 1, 1, '2024-01-02 BC');
SELECT try($$ SELECT to_char(at, 'YYYY-MM'), total(id) FROM orders GROUP BY 1 $$,
           'UPDATE orders SET id = 11 WHERE id = 1');
SELECT try($$ SELECT to_char(at, 'YYYY-MM'), total(id) FROM orders GROUP BY 1 $$,
           'UPDATE orders SET id = id + 10 WHERE id IN (1, 6)');
DELETE FROM orders WHERE id = 6;

-- What does not split stays right, and advise() says why. After each comes its remedy.
SELECT try('SELECT id, rank() OVER (ORDER BY amount) FROM orders', 'DELETE FROM orders WHERE id = 1');
SELECT try($$ SELECT customer, round(total(amount) / sum(total(amount)) OVER (), 2) FROM orders
              GROUP BY 1 $$, 'DELETE FROM orders WHERE id = 1');
SELECT try($$ SELECT customer, round(total(amount) / (SELECT sum(amount) FROM orders), 2) FROM orders
              GROUP BY 1 $$, 'DELETE FROM orders WHERE id = 1');
SELECT try('SELECT customer, total(amount) FROM orders GROUP BY ROLLUP (1)',
           'DELETE FROM orders WHERE id = 1');
SELECT try('SELECT customer, total(amount) FROM orders GROUP BY 1 ORDER BY 2, 1 LIMIT 2',
           'DELETE FROM orders WHERE id = 2');
SELECT try('SELECT total(amount) FROM orders', 'DELETE FROM orders WHERE id = 1');
SELECT try('SELECT customer, total(amount) FROM orders GROUP BY 1', 'DELETE FROM orders WHERE id = 1');

SELECT try('SELECT id FROM customers WHERE id NOT IN (SELECT customer FROM orders)',
           'INSERT INTO orders VALUES (6, NULL)');
SELECT try('SELECT id FROM customers c WHERE NOT EXISTS (SELECT FROM orders WHERE customer = c.id)',
           'INSERT INTO orders VALUES (6, 4)');

SELECT try('SELECT total(amount) FROM orders GROUP BY customer', 'DELETE FROM orders WHERE id = 1');
SELECT try('SELECT amount FROM orders', 'DELETE FROM orders WHERE id = 1');
SELECT try('SELECT amount, id FROM orders', 'DELETE FROM orders WHERE id = 1');

SELECT try('SELECT ARRAY[customer], total(id) FROM orders GROUP BY 1', 'DELETE FROM orders WHERE id = 1');
SELECT try('SELECT ARRAY[customer]::text, total(id) FROM orders GROUP BY 1',
           'DELETE FROM orders WHERE id = 1');

SELECT try('SELECT c.id, total(o.id) FROM customers c JOIN orders o ON o.amount > c.credit GROUP BY 1',
           'DELETE FROM orders WHERE id = 2');

SELECT try('SELECT id FROM orders WHERE at < now()', 'DELETE FROM orders WHERE id = 1');
CREATE FUNCTION doubled(n int) RETURNS int LANGUAGE plpgsql VOLATILE AS 'BEGIN RETURN 2 * n; END';
SELECT try('SELECT id, doubled(customer) FROM orders', 'DELETE FROM orders WHERE id = 1');
ALTER FUNCTION doubled IMMUTABLE;
SELECT try('SELECT id, doubled(customer) FROM orders', 'DELETE FROM orders WHERE id = 1');

DROP SCHEMA reach CASCADE;

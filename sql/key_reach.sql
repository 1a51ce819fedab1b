-- Changes that reach keys in ways that are easy to miss, and queries that do not split at all.
SET client_min_messages = warning;
SET timezone = 'UTC';
SET datestyle = ISO;
SET jit = off;
CREATE SCHEMA reach;
SET search_path = reach;
\pset format unaligned
\pset tuples_only on

\i sql/support/try_change.sql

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

-- A set operation within another has a type of its own. Here it rounds.
SELECT try($$ SELECT n, cardinality(array_agg(DISTINCT id)) FROM (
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

-- What does not split goes through layers if it can. Otherwise it stays right, and advise() says why.
-- After each such query comes its remedy.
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
CREATE OR REPLACE FUNCTION doubled(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 2 * n + floor(random()); END';
SELECT try('SELECT id, doubled(customer) FROM orders', 'DELETE FROM orders WHERE id = 1');

DROP SCHEMA reach CASCADE;

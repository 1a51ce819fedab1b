-- Deltas through several changed tables, outer joins, values with two spellings, and bags.
CREATE SCHEMA delta_joins;
SET search_path = delta_joins;
\i sql/support/built.sql

CREATE TABLE customers (id int PRIMARY KEY, country char(2), name text, boss int);
CREATE TABLE orders (id int PRIMARY KEY, customer int, day date, note text);
CREATE TABLE lines (order_id int, amount numeric);
INSERT INTO customers VALUES (1, 'DE', 'Ann', NULL), (2, 'DE', 'Bob', 1), (3, 'F', 'Cyd', 1);
INSERT INTO orders SELECT n, 1 + n % 2, date '2020-01-01' + n % 3, 'plain' FROM generate_series(1, 6) n;
INSERT INTO lines SELECT 1 + n % 6, 1 + n % 2 FROM generate_series(1, 24) n;

CREATE TABLE queries (n serial, name text, grain interval, query text);
\i sql/support/scopes.sql
\pset tuples_only on
\pset format unaligned
INSERT INTO queries (name, grain, query) VALUES
    ('countries', NULL, 'SELECT country, country AS again, avg(amount) FROM lines
        JOIN orders o ON o.id = order_id JOIN customers c ON c.id = customer GROUP BY 1'),
    ('named', NULL, 'SELECT c.id, name, count(*) FROM customers c JOIN orders ON customer = c.id GROUP BY 1'),
    ('bosses', NULL, 'SELECT b.country, count(*) FROM customers c JOIN customers b ON b.id = c.boss GROUP BY 1'),
    ('optional', NULL, 'SELECT country, count(*) AS n, count(o.id) FROM customers c
        LEFT JOIN orders o ON customer = c.id AND note NOT LIKE ''%special%'' AND name <> ''Bob'' GROUP BY 1'),
    ('chained', NULL, 'SELECT country, count(*), sum(amount) FROM lines RIGHT JOIN
        (customers c LEFT JOIN orders o ON customer = c.id) ON o.id = order_id GROUP BY 1'),
    ('arms', NULL, 'SELECT k, count(*) FROM (SELECT customer AS k FROM orders
        UNION ALL SELECT order_id::bigint FROM lines) x GROUP BY 1'),
    ('daily', '1 day', 'SELECT day, count(*), sum(amount) FROM orders o JOIN lines ON o.id = order_id GROUP BY 1'),
    ('bag', NULL, 'SELECT country, boss, amount FROM lines
        JOIN orders o ON o.id = order_id JOIN customers c ON c.id = customer'),
    ('lonely', NULL, 'SELECT country, day FROM customers c LEFT JOIN orders ON customer = c.id');
SELECT name, fresh(name, query, grain) FROM queries ORDER BY n;
SELECT name, string_agg(DISTINCT scope, ', ') FROM queries, strata.advise(name)
    WHERE obstacle IS NULL GROUP BY n, name ORDER BY n;

-- A full model has its partial aggregates from its first build. An interval gets them by a change.
UPDATE lines SET amount = amount + 1;
UPDATE customers SET country = lower(country);
SELECT scopes();

-- A new customer, their first order and its lines come together, and go together.
BEGIN;
INSERT INTO customers VALUES (4, 'gb', 'Dan', 4);
INSERT INTO orders VALUES (7, 4, '2020-01-02', 'plain');
INSERT INTO lines VALUES (7, 5), (7, 5), (7, NULL);
COMMIT;
SELECT line FROM strata.explain('countries') line WHERE line LIKE 'By %';
SELECT scopes();
DELETE FROM lines WHERE order_id = 7;
DELETE FROM orders WHERE id = 7;
DELETE FROM customers WHERE id = 4;
SELECT scopes();

-- A customer moves and is renamed, and takes their orders along. One of many like rows goes.
UPDATE customers SET country = 'f', name = 'Amy' WHERE id = 1;
SELECT scopes();
DELETE FROM lines WHERE ctid = (SELECT min(ctid) FROM lines);
SELECT scopes();

-- A customer gets a first order, which then stops being a partner, starts again, and goes.
INSERT INTO orders VALUES (8, 3, '2020-01-01', 'plain'), (9, NULL, '2020-01-01', 'plain');
SELECT scopes();
UPDATE orders SET note = 'special' WHERE id = 8;
SELECT scopes();
UPDATE orders SET note = 'plain' WHERE id = 8;
INSERT INTO lines VALUES (8, 1.50);
SELECT scopes();
DELETE FROM orders WHERE id IN (8, 9);
UPDATE customers SET country = 'de' WHERE id = 3;
SELECT scopes();

-- A term joins a new row to an old one that it never met. That sets no minimum and no scale.
TRUNCATE queries;
CREATE TABLE factors (id int, factor numeric);
CREATE TABLE divisors (id int, divisor numeric);
INSERT INTO factors VALUES (1, 50), (2, 1.000), (3, 40);
INSERT INTO divisors VALUES (1, 1), (2, 90), (3, 1);
INSERT INTO queries (name, query) VALUES
    ('products', 'SELECT min(factor * divisor), sum(factor * divisor) FROM factors JOIN divisors USING (id)'),
    ('quotients', 'SELECT count(*) AS n, count(1 / (factor - divisor)) FROM factors JOIN divisors USING (id)');
SELECT name, fresh(name, query) FROM queries ORDER BY n;
UPDATE factors SET factor = 51 WHERE id = 1;
SELECT scopes();
UPDATE factors SET factor = 60 WHERE id = 2;
UPDATE divisors SET divisor = 2 WHERE id = 2;
SELECT scopes();
TABLE products;

-- It can raise an error that the query does not. The model is then built whole, and the log says why.
UPDATE factors SET factor = 2 WHERE id = 2;
UPDATE divisors SET divisor = 3 WHERE id = 2;
SELECT scopes();

-- A group keeps its spelling, or takes the one that is left. A choice among several is the query's.
TRUNCATE queries;
CREATE TABLE rates (id int, rate numeric, span interval, amount numeric);
INSERT INTO rates VALUES (1, 1.0, '1 day', 1), (2, 1.0, '1 day', 1);
INSERT INTO queries (name, query) VALUES
    ('by_rate', 'SELECT rate, rate::text AS spelled, sum(amount) FROM rates GROUP BY rate'),
    ('by_span', 'SELECT span, avg(amount) FROM rates GROUP BY 1 HAVING count(*) > 1');
SELECT name, fresh(name, query) FROM queries ORDER BY n;
DELETE FROM rates WHERE id = 2;
SELECT scopes();
INSERT INTO rates VALUES (3, 1.00, '24 hours', 0.25), (4, 1.00, '24 hours', 2);
SELECT scopes();
TABLE by_rate;
DELETE FROM rates WHERE id = 1;
SELECT scopes();
TABLE by_rate;
DELETE FROM rates WHERE id = 3;
SELECT scopes();
TABLE by_rate;
INSERT INTO rates SELECT 5, round(n / 4, n % 4), '1 day', 1 FROM generate_series(8, 47) n;
INSERT INTO queries (name, query) VALUES ('mixed', 'SELECT rate, avg(amount) FROM rates GROUP BY 1');
SELECT fresh(name, query) FROM queries WHERE name = 'mixed';
SELECT scopes();

-- Under 'auto', a change reads a few rows of each large table, and of a bag.
TRUNCATE queries;
DROP TABLE countries, named, bosses, optional, chained, arms, daily, bag, lonely;
DROP TABLE lines, orders, customers;
CREATE TABLE customers AS SELECT n AS id, n % 5 AS region FROM generate_series(1, 1000) n;
CREATE TABLE orders AS SELECT n AS id, 1 + n % 1000 AS customer FROM generate_series(1, 5000) n;
CREATE TABLE lines AS SELECT 1 + n % 5000 AS order_id, n / 2 AS amount FROM generate_series(1, 10000) n;
CREATE INDEX ON customers (id);
CREATE INDEX ON orders (id);
CREATE INDEX ON orders (customer);
CREATE INDEX ON lines (order_id);
ANALYZE customers, orders, lines;
INSERT INTO queries (name, query) VALUES
    ('regions', 'SELECT region, avg(amount) FROM lines JOIN orders o ON o.id = order_id
        JOIN customers c ON c.id = customer GROUP BY 1'),
    ('buyers', 'SELECT region, count(*) AS n, count(o.id) FROM customers c
        LEFT JOIN orders o ON customer = c.id GROUP BY 1'),
    ('amounts', 'SELECT customer, amount FROM lines JOIN orders o ON o.id = order_id');
SELECT count(*) FROM queries, fresh(name, query), strata.set_upkeep(name, 'auto');
SELECT remedy FROM strata.advise('amounts') WHERE remedy IS NOT NULL;
CREATE INDEX ON amounts (customer, amount);
ANALYZE amounts;
CREATE VIEW rows_read AS SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) AS n FROM pg_stat_xact_user_tables
    WHERE schemaname = 'delta_joins' AND relname <> 'queries';
BEGIN;
DELETE FROM lines WHERE order_id = 7;
DELETE FROM orders WHERE id = 7;
UPDATE customers SET region = 0 WHERE id = 9;
SELECT n AS before FROM rows_read \gset
SELECT count(*) FROM queries, strata.refresh(name);
SELECT n - :before < 150 FROM rows_read;
COMMIT;
SELECT name, (SELECT scope FROM strata.builds WHERE model = name::regclass ORDER BY started_at DESC LIMIT 1)
    FROM queries ORDER BY n;
SELECT scopes();

\pset tuples_only off
\pset format aligned
DROP SCHEMA delta_joins CASCADE;

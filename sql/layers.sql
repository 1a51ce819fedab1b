-- A query that does not split is cut into layers that do, and gives the same rows.
CREATE SCHEMA layers;
SET search_path = layers;
\i sql/support/built.sql

CREATE TABLE buyers (id int PRIMARY KEY, country char(2), name text COLLATE "C", boss int);
INSERT INTO buyers SELECT n, (ARRAY['AT', 'BE', NULL])[1 + n % 3], 'b' || n, n / 2 FROM generate_series(1, 9) n;
CREATE TABLE orders (id int PRIMARY KEY, buyer int, product int, day date, amount numeric(8, 2), weight float8);
INSERT INTO orders SELECT n, 1 + n % 7, n % 5, date '2020-01-01' + n % 4, nullif(n % 11, 0) * 1.25, n
    FROM generate_series(1, 60) n;
CREATE TABLE refunds (order_id int, buyer int, amount numeric(8, 2));
INSERT INTO refunds SELECT id, buyer, amount FROM orders WHERE id % 9 = 0;

CREATE TABLE queries (n serial, name text, query text);
INSERT INTO queries (name, query) VALUES
    ('top', 'SELECT b.id, name, sum(amount) AS total FROM orders JOIN buyers b ON b.id = buyer
        GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT 3 OFFSET 1'),
    ('ranked', 'SELECT product, rank() OVER (ORDER BY sum(amount) DESC) FROM orders GROUP BY 1'),
    ('sizes', 'SELECT DISTINCT count(*) FROM orders GROUP BY buyer'),
    ('histogram', 'SELECT n, count(*) FROM (SELECT count(*) AS n FROM orders GROUP BY buyer) x GROUP BY 1'),
    ('joined', 'WITH spent AS (SELECT buyer, sum(amount) AS total FROM orders GROUP BY 1)
        SELECT country, avg(total) FROM buyers JOIN spent ON buyer = id GROUP BY 1'),
    ('best', 'WITH spent AS (SELECT buyer, sum(amount) AS total FROM orders GROUP BY 1)
        SELECT buyer, total FROM spent WHERE total = (SELECT max(total) FROM spent)'),
    ('share', 'SELECT product, sum(amount) / (SELECT sum(amount) FROM orders) AS share FROM orders
        GROUP BY 1 HAVING count(*) > 1 AND sum(amount) > (SELECT avg(amount) FROM refunds)'),
    ('totals', 'SELECT (SELECT count(*) FROM orders) AS a, (SELECT avg(amount) FROM refunds) AS b'),
    ('rolled', 'SELECT country, product, grouping(country, product), count(*), avg(amount), min(name)
        FROM orders JOIN buyers b ON b.id = buyer GROUP BY ROLLUP (1, 2) HAVING product IS DISTINCT FROM 2'),
    ('cubed', 'SELECT product % 2 AS odd, day, count(DISTINCT buyer) AS buyers, sum(id) FROM orders GROUP BY CUBE (1, 2)'),
    ('distinct_one', 'SELECT product, count(DISTINCT buyer) AS buyers, sum(amount), avg(id) FROM orders GROUP BY 1'),
    ('distinct_two', 'SELECT count(DISTINCT buyer) FILTER (WHERE amount > 5) AS buyers,
        sum(DISTINCT amount), count(*) FROM orders'),
    ('refunded', 'SELECT product, count(*) FROM orders o
        WHERE EXISTS (SELECT FROM refunds WHERE order_id = o.id) GROUP BY 1'),
    ('latest', 'SELECT product, count(*) FROM (SELECT *, row_number() OVER (PARTITION BY buyer ORDER BY id DESC) AS nth
        FROM orders) x WHERE nth = 1 GROUP BY 1'),
    ('nth', 'SELECT id, row_number() OVER (PARTITION BY buyer ORDER BY id) FROM orders'),
    ('sums_only', 'SELECT sum(amount) FROM orders GROUP BY product'),
    ('calendar', 'SELECT d::date, count(id) FROM generate_series(timestamp ''2019-12-31'', ''2020-01-06'', ''1 day'') d
        LEFT JOIN orders ON day = d::date GROUP BY 1'),
    ('teams', 'WITH RECURSIVE team (head, member) AS (SELECT id, id FROM buyers WHERE id <= 3
            UNION ALL SELECT head, id FROM team JOIN buyers ON boss = member)
        SELECT head, sum(amount) FROM team JOIN orders ON buyer = member GROUP BY 1'),
    ('ranked_share', 'SELECT product, sum(amount) / sum(sum(amount)) OVER () AS share,
        rank() OVER (ORDER BY sum(amount) / (SELECT sum(amount) FROM orders)) FROM orders GROUP BY 1'),
    ('top_of_union', 'SELECT amount, count(DISTINCT buyer) FROM (SELECT buyer, amount FROM orders
        UNION ALL SELECT buyer, -amount FROM refunds) u GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 4'),
    ('window_on_rollup', 'SELECT product, day, rank() OVER (PARTITION BY grouping(product, day) ORDER BY sum(amount))
        FROM orders GROUP BY ROLLUP (1, 2)'),
    ('listed', 'SELECT json_agg(x)::text FROM (SELECT product, count(*) FROM orders GROUP BY 1 ORDER BY 2, 1) x'),
    ('floats', 'SELECT product, sum(weight) FROM orders GROUP BY ROLLUP (1)');

\i sql/support/scopes.sql
CREATE VIEW outcomes AS SELECT outcome || ': ' || string_agg(name, ' ' ORDER BY n) AS models
    FROM queries, outcome(name, query) GROUP BY outcome ORDER BY outcome;
\pset tuples_only on
\pset format unaligned
SELECT string_agg(DISTINCT fresh(name, query), ', ') FROM queries;

-- A CTE that is read twice is one layer, and a sum of floats is never regrouped.
SELECT name, array_agg(rows ORDER BY layer) FROM queries LEFT JOIN strata.layers ON model = name::regclass
    GROUP BY n, name ORDER BY n;
SELECT layer, key, regexp_replace(replace(query, 'orders.', ''), '\s+', ' ', 'g') FROM strata.layers WHERE model = 'ranked'::regclass;

-- Columns are the query's own.
SELECT attname, format_type(atttypid, atttypmod), attcollation::regcollation FROM pg_attribute
    WHERE attrelid = 'rolled'::regclass AND attnum > 0 ORDER BY attnum;

-- advise names the user's inputs.
SELECT name, string_agg(DISTINCT input || ' ' || scope, ', ') FROM queries, strata.advise(name)
    WHERE input <> name::regclass GROUP BY n, name ORDER BY n;

INSERT INTO orders VALUES (61, 2, 1, '2020-01-05', 40, 1), (62, 8, 7, '2020-01-02', NULL, 1);
TABLE outcomes;
DELETE FROM orders WHERE id IN (9, 61);
TABLE outcomes;
UPDATE orders SET buyer = 3, amount = amount + 0.01 WHERE id IN (18, 20);
TABLE outcomes;
UPDATE buyers SET country = 'CH', boss = 1 WHERE id = 4;
TABLE outcomes;
SELECT DISTINCT caused_by FROM strata.builds WHERE model = 'top'::regclass ORDER BY 1;
BEGIN;
INSERT INTO buyers VALUES (10, 'DK', 'b10', 2);
INSERT INTO orders VALUES (63, 10, 2, '2020-01-03', 99, 1);
INSERT INTO refunds VALUES (63, 10, 99);
COMMIT;
TABLE outcomes;

-- A refresh that is rolled back takes its layers' changes with it.
DELETE FROM refunds WHERE order_id = 18;
BEGIN;
UPDATE orders SET product = 0 WHERE id = 27;
SELECT count(*) FROM outcomes WHERE models LIKE '%WRONG%';
ROLLBACK;
TABLE outcomes;

-- With no rows left, an aggregate without GROUP BY still gives one.
DELETE FROM orders;
TABLE outcomes;
TABLE distinct_two;
TABLE cubed;

-- After TRUNCATE the layers are filled again.
TRUNCATE orders;
INSERT INTO orders SELECT n, 1 + n % 3, n % 2, '2020-01-01', n, n FROM generate_series(1, 12) n;
TABLE outcomes;
INSERT INTO orders VALUES (13, 1, 1, '2020-01-02', 3, 1);
TABLE outcomes;

SET client_min_messages = error;
DROP SCHEMA layers CASCADE;
SELECT count(*) FROM pg_class WHERE relnamespace = 'strata_parts'::regnamespace;

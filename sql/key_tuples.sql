-- A key of several columns is a set of tuples, and the query is driven from the keys.
CREATE SCHEMA key_tuples;
SET search_path = key_tuples;
SET client_min_messages = warning;
SET random_page_cost = 1.1;

CREATE TABLE shops (id int PRIMARY KEY, region int);
INSERT INTO shops SELECT n, n % 500 FROM generate_series(0, 999) n;
CREATE INDEX ON shops (region);
CREATE TABLE sales (id int PRIMARY KEY, shop int, item varchar(9), price numeric, amount int);
INSERT INTO sales SELECT n, n % 1000, 'item ' || n / 1000, n % 7, n % 13 FROM generate_series(0, 39999) n;
CREATE INDEX ON sales (shop, item);
ANALYZE shops, sales;

-- Makes the change, and says how the query's model took it.
CREATE FUNCTION take(query text, change text, upkeep text DEFAULT 'finest',
    OUT scope text, OUT sales_read bigint, OUT wrong bigint)
LANGUAGE plpgsql AS $$
DECLARE
    reads text := $q$SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
                     WHERE relid = 'sales'::regclass$q$;
    before bigint;
BEGIN
    PERFORM strata.alter_model(strata.create_full_model('m', query), track => true);
    PERFORM strata.set_upkeep('m', upkeep);
    PERFORM strata.refresh('m');
    EXECUTE change;
    EXECUTE reads INTO before;
    PERFORM strata.refresh('m');
    EXECUTE reads INTO sales_read;
    sales_read := sales_read - before;
    SELECT b.scope INTO scope FROM strata.builds b WHERE model = 'm'::regclass AND reason = 'changed';
    EXECUTE format('SELECT count(*) FROM ((TABLE m EXCEPT ALL (%1$s)) UNION ALL ((%1$s) EXCEPT ALL TABLE m)) d',
                   query) INTO wrong;
    DROP TABLE m CASCADE;
END $$;

\set median 'percentile_disc(0.5) WITHIN GROUP (ORDER BY amount)'
\set pairs 'SELECT shop, item, ' :median ' FROM sales GROUP BY 1, 2'
\set diagonal 'UPDATE sales SET amount = amount + 1 WHERE id % 1001 = 0'

-- Forty pairs, and not the 1,600 combinations of their values.
SELECT scope, sales_read < 100 AS reads_the_pairs, wrong FROM take(:'pairs', :'diagonal');

-- NULL is a value, in any of the columns.
SELECT scope, wrong FROM take(:'pairs', $$INSERT INTO sales VALUES (-1, NULL, 'item 1', 1, 1),
    (-2, NULL, 'item 2', 1, 1), (-3, 3, NULL, 1, 1), (-4, NULL, NULL, 1, 1), (-5, 5, 'item 5', 1, 1),
    (-6, 6, 'item 6', 1, 1)$$);
SELECT scope, wrong FROM take('SELECT s.id, item, ' || :'median' || ' FROM shops s LEFT JOIN sales ON shop = s.id GROUP BY 1, 2',
    'DELETE FROM sales WHERE shop = 7 OR id < 0; ' || :'diagonal');
SELECT scope, wrong FROM take('SELECT region, item, ' || :'median' || ' FROM shops s FULL JOIN sales ON shop = s.id GROUP BY 1, 2',
    $$INSERT INTO sales VALUES (-1, 7, 'new', 1, 1), (-2, -2, 'stray', 1, 1); $$ || :'diagonal');

-- Two spellings of one key give its row once.
SELECT scope, wrong FROM take('SELECT shop, price, ' || :'median' || ' FROM sales GROUP BY 1, 2',
    $$INSERT INTO sales VALUES (-3, 1, 'a', 9.0, 1), (-4, 1, 'b', 9.00, 2), (-5, 2, 'c', 8, 3)$$);

-- More keys than work_mem holds.
SET work_mem = '64kB';
SELECT scope, wrong FROM take(:'pairs', 'UPDATE sales SET amount = amount + 1 WHERE id % 3 = 0');
RESET work_mem;

-- Subqueries read the rows of the keys alone, whether those are listed or joined.
CREATE TABLE subqueries (kind text, query text);
INSERT INTO subqueries VALUES
    ('correlated', 'SELECT id, (SELECT max(amount) FROM sales WHERE shop = s.id) FROM shops s'),
    ('exists', 'SELECT id FROM shops s WHERE NOT EXISTS (SELECT FROM sales WHERE shop = s.id AND amount > 99)'),
    ('grouped', 'SELECT region, max(total) FROM shops JOIN (SELECT shop, sum(amount) AS total FROM sales GROUP BY 1) t ON shop = id GROUP BY 1'),
    ('in', 'SELECT region, count(*) FROM shops WHERE id IN (SELECT shop FROM sales GROUP BY 1 HAVING sum(amount) > 250) GROUP BY 1');
SELECT kind, scope, sales_read < 1000 AS reads_few, wrong
FROM subqueries, take(query, 'UPDATE sales SET amount = amount + 50 WHERE id IN (1, 2, 3)', 'flat');
SELECT kind, scope, wrong
FROM subqueries, take(query, 'UPDATE sales SET amount = amount + 30 WHERE id BETWEEN 0 AND 299');

DROP SCHEMA key_tuples CASCADE;

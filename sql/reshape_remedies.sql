-- The remedies around reshape lead to the right rows.
\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA remedies;
CREATE SCHEMA elsewhere;
SET search_path = remedies;
CREATE TABLE sales AS SELECT date '2025-01-01' + n AS day, 1 AS shop, 10 * (n + 1) AS amount FROM generate_series(0, 2) n;
CREATE TABLE elsewhere.sales AS TABLE sales WITH NO DATA;
SELECT strata.create_model('daily', 'SELECT day, shop, sum(amount) AS s FROM sales GROUP BY 1, 2',
    'day', '1 day', '2025-01-01', stop => '2025-01-04', track => true);
CALL strata.materialize('total', 'SELECT sum(s) FROM daily');
CALL strata.materialize('shops', 'SELECT DISTINCT shop FROM sales');
CALL strata.materialize('both_ways', 'SELECT shop AS n FROM sales UNION SELECT -shop FROM sales ORDER BY n');
SELECT strata.set_frontier('sales', since => '2025-01-02');

-- The hinted call keeps renamed columns with their sealed values, and reads the same table under
-- any search path. Until it is made, the models downstream are not current.
ALTER TABLE daily RENAME s TO revenue;
ALTER TABLE both_ways RENAME n TO signed;
\set VERBOSITY terse
ALTER TABLE sales ALTER shop TYPE bigint;
SELECT model, state, blocked_by FROM strata.status ORDER BY model::text;
SET search_path = elsewhere;
SELECT count(strata.reshape(model, query)) FROM strata.models WHERE model <> 'remedies.total'::regclass;
SET search_path = remedies;
SELECT * FROM daily ORDER BY day;
TABLE shops;
SELECT * FROM both_ways ORDER BY 1;
SELECT query FROM strata.models WHERE model = 'shops'::regclass;
DROP TABLE shops, both_ways, total;

-- So it does after the source and its column were renamed, and another table took the name.
ALTER TABLE sales RENAME TO orders;
ALTER TABLE orders RENAME amount TO price;
CREATE TABLE sales (LIKE elsewhere.sales);
ALTER TABLE orders ALTER shop TYPE smallint;
SELECT strata.reshape(model, query) FROM strata.models;
SELECT * FROM daily ORDER BY day;
\set VERBOSITY default

-- An interval that was sealed when the query changed gets the new query once it is reopened.
SELECT strata.reshape('daily', 'SELECT day, 2 * sum(price) AS revenue FROM orders GROUP BY 1');
SELECT strata.set_frontier('orders', since => '-infinity');
SELECT lower(period), reason FROM strata.refresh('daily');
SELECT * FROM daily ORDER BY day;
SELECT strata.alter_model('daily', 'SELECT day, 3 * sum(price) AS revenue FROM orders GROUP BY 1', stop => '2025-01-03');
CALL strata.run('daily');
SELECT strata.alter_model('daily', stop => '2025-01-04');
SELECT lower(period), reason FROM strata.refresh('daily');
SELECT * FROM daily ORDER BY day;

-- An error names the model, and not the table that is being built for it.
SELECT strata.add_audit('daily', 'positive', 'SELECT revenue FROM new_rows WHERE revenue = -10');
SELECT strata.reshape('daily', 'SELECT -sum(price) AS revenue, day FROM orders GROUP BY 2');

-- or_replace moves a cursor column.
SELECT strata.create_cursor_model('copy', 'SELECT day, price FROM orders', 'price');
SELECT strata.create_cursor_model('copy', 'SELECT price, day FROM orders', 'price', or_replace => true);
SELECT * FROM copy;

-- preview carries its own rows from one interval to the next.
\set rows '(SELECT * FROM strata.previous_rows() p(balance numeric) UNION ALL SELECT price FROM orders WHERE day >= $1 AND day < $2) r'
SELECT strata.create_model('balances', 'SELECT $1::date AS day, sum(balance) AS balance FROM ' || :'rows',
    'day', '1 day', '2025-01-01', stop => '2025-01-04', track => false);
CALL strata.run('balances');
SELECT count(*) FROM strata.preview('balances', 'SELECT $1::date AS day, sum(balance) AS balance FROM ' || :'rows');
SELECT * FROM strata.preview('balances', 'SELECT sum(balance) + 1 AS balance, $1::date AS day FROM ' || :'rows', '2025-01-02')
ORDER BY data->>'day', diff;

-- The index that materialize made follows the key.
CALL strata.materialize('by_key', 'SELECT day, count(*) FROM orders GROUP BY 1');
SELECT strata.reshape('by_key', 'SELECT price, count(*) FROM orders GROUP BY 1');
SELECT indexdef FROM pg_indexes WHERE tablename = 'by_key';

SET client_min_messages = error;
DROP SCHEMA remedies, elsewhere CASCADE;

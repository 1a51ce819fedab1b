-- Run after features-0.2.0.sql, this has a model for each thing that 0.3.0 adds.
SET TimeZone = 'UTC';
SET client_min_messages = error;
CREATE SCHEMA shop;

CREATE TABLE shop.sales (at timestamptz NOT NULL, product integer NOT NULL, amount integer NOT NULL);
INSERT INTO shop.sales
    SELECT timestamptz '2024-01-01' + n * interval '2 hours', n % 5, n FROM generate_series(0, 59) n;
CREATE TABLE shop.taxes (percent integer);
INSERT INTO shop.taxes VALUES (20);

-- Through a layer, which no dump holds, and with a live view.
CALL strata.materialize('shop.best',
    'SELECT product, sum(amount) AS total FROM shop.sales GROUP BY 1 ORDER BY 2 DESC LIMIT 2');
SELECT strata.set_upkeep('shop.best', 'finest');
SELECT strata.create_live_view('shop.best', 'shop.best_live');

-- With the clock as an input.
CALL strata.materialize('shop.recent',
    $$ SELECT product, count(*) AS n FROM shop.sales WHERE at > now() - interval '2 days' GROUP BY 1 $$);
SELECT strata.refresh('shop.recent', until => '2024-01-06');

-- With a table that only a function reads.
CREATE FUNCTION shop.gross(net bigint) RETURNS bigint STABLE LANGUAGE plpgsql AS
    'BEGIN RETURN net * (SELECT 100 + percent FROM shop.taxes) / 100; END';
CALL strata.materialize('shop.takings', 'SELECT product, shop.gross(sum(amount)) FROM shop.sales GROUP BY 1');

-- With a census of its source, by which it tells a purge.
SELECT strata.create_model('shop.daily',
    $$ SELECT date_trunc('day', at) AS day, count(*) AS n FROM shop.sales GROUP BY 1 $$,
    'day', '1 day', '2024-01-01', stop => '2024-01-06');
CALL strata.run('shop.daily');

-- The layer is filled, and then each model owes this sale.
UPDATE shop.sales SET amount = 1 WHERE amount = 0;
CALL strata.run('shop.best');
INSERT INTO shop.sales VALUES ('2024-01-05 13:00', 0, 1000);

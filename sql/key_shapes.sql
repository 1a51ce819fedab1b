-- Shapes of query that split by a key. For each input of each, an inserted, an updated and a
-- deleted row must make a refresh read under a twentieth of the rows that the whole query reads.
SET client_min_messages = warning;
SET timezone = 'UTC';
SET jit = off;
SET max_parallel_workers_per_gather = 0;
-- The tables are so small that a scan costs less than a second call of the query, and a refresh
-- knows that. So everything is priced at ten times its default, with pages as if in memory.
SET seq_page_cost = 10;
SET random_page_cost = 11;
SET cpu_tuple_cost = 0.1;
SET cpu_index_tuple_cost = 0.05;
SET cpu_operator_cost = 0.025;
CREATE SCHEMA shop;
SET search_path = shop;

CREATE TYPE stage AS ENUM ('open', 'paid', 'sent');
DO $$ BEGIN
    EXECUTE (SELECT format('CREATE TYPE shelf AS ENUM (%s)', string_agg(format('''s%s''', n), ', '))
             FROM generate_series(0, 199) n);
END $$;
CREATE TABLE customers (id int PRIMARY KEY, name text, city varchar(20), referrer int);
CREATE TABLE products (id int PRIMARY KEY, name text, shelf shelf, brand int, price numeric);
CREATE TABLE brands (id int PRIMARY KEY, name text);
CREATE TABLE orders (id int PRIMARY KEY, customer int, at timestamptz, epoch bigint, stage stage,
    amount numeric, coupon text);
CREATE TABLE lines (id int PRIMARY KEY, order_id int, product int, quantity int);
CREATE TABLE refunds (id int PRIMARY KEY, customer int, order_id int, amount numeric);

-- One row of each table for any number.
CREATE FUNCTION new_customers(n int) RETURNS customers LANGUAGE sql
    RETURN ROW(n, 'customer ' || n, nullif('city ' || n % 250, 'city 8'), n % 1000 / 2)::customers;
CREATE FUNCTION new_products(n int) RETURNS products LANGUAGE sql
    RETURN ROW(n, 'product ' || n, ('s' || n % 200)::shelf, n % 300, round(n % 250, n % 3))::products;
CREATE FUNCTION new_brands(n int) RETURNS brands LANGUAGE sql
    RETURN ROW(n, 'brand ' || n)::brands;
CREATE FUNCTION new_orders(n int) RETURNS orders LANGUAGE sql
    RETURN ROW(n, n % 997, to_timestamp(1704067200 + n % 2000 * 8640), 1704067200 + n % 2000 * 8640,
               (enum_range(NULL::stage))[1 + n % 3], n % 89 + 0.5, nullif('c' || n % 300, 'c8'))::orders;
CREATE FUNCTION new_lines(n int) RETURNS lines LANGUAGE sql
    RETURN ROW(n, n % 1999, n % 599, 1 + n % 5)::lines;
CREATE FUNCTION new_refunds(n int) RETURNS refunds LANGUAGE sql
    RETURN ROW(n, n % 701, n % 1000, n % 7)::refunds;
INSERT INTO customers SELECT r.* FROM generate_series(0, 999) n, new_customers(n) r;
INSERT INTO products SELECT r.* FROM generate_series(0, 599) n, new_products(n) r;
INSERT INTO brands SELECT r.* FROM generate_series(0, 299) n, new_brands(n) r;
INSERT INTO orders SELECT r.* FROM generate_series(0, 1999) n, new_orders(n) r;
INSERT INTO lines SELECT r.* FROM generate_series(0, 2999) n, new_lines(n) r;
INSERT INTO refunds SELECT r.* FROM generate_series(0, 999) n, new_refunds(n) r;
ANALYZE customers, products, brands, orders, lines, refunds;

CREATE VIEW paid_orders AS SELECT id, customer, amount FROM orders WHERE stage <> 'open';

-- A shape with a time column is a time-range model.
CREATE TABLE shapes (position serial, name text, query text, time_column name);
INSERT INTO shapes (name, query) VALUES
('filtered_copy', $$ SELECT id, customer, amount FROM orders WHERE stage <> 'open' $$),
('joined_copy', $$
    SELECT l.id, l.quantity, o.at, p.name
    FROM lines l JOIN orders o ON o.id = l.order_id JOIN products p ON p.id = l.product $$),
('left_joined_copy', $$
    SELECT o.id, o.amount, c.name FROM orders o LEFT JOIN customers c ON c.id = o.customer $$),
('totals', $$ SELECT customer, count(*), sum(amount), avg(amount) FROM orders GROUP BY 1 $$),
('percentiles', $$
    SELECT customer, percentile_cont(0.9) WITHIN GROUP (ORDER BY amount) FROM orders GROUP BY 1 $$),
('distinct_count', $$ SELECT product, count(DISTINCT order_id) FROM lines GROUP BY 1 $$),
('big_spenders', $$ SELECT customer, max(at) FROM orders GROUP BY 1 HAVING sum(amount) > 20 $$),
('by_primary_key', $$
    SELECT c.id, c.name, sum(o.amount) FROM customers c JOIN orders o ON o.customer = c.id
    GROUP BY c.id $$),
('two_columns', $$ SELECT customer, stage, array_agg(id ORDER BY id) FROM orders GROUP BY 1, 2 $$),
('distinct_pairs', $$ SELECT DISTINCT product, quantity FROM lines $$),
('latest_order', $$
    SELECT DISTINCT ON (customer) customer, id, at FROM orders ORDER BY customer, at DESC, id $$),
('top_three', $$
    SELECT * FROM (SELECT product, id, row_number() OVER (PARTITION BY product ORDER BY quantity, id)
                   FROM lines) ranked WHERE row_number <= 3 $$),
('running_total', $$
    SELECT customer, id, sum(amount) OVER (PARTITION BY customer ORDER BY at, id) FROM orders $$),
('two_aggregates', $$
    SELECT c.id, c.name, o.spent, r.refunded FROM customers c
    LEFT JOIN (SELECT customer, sum(amount) AS spent FROM orders GROUP BY 1) o ON o.customer = c.id
    LEFT JOIN (SELECT customer, sum(amount) AS refunded FROM refunds GROUP BY 1) r
        ON r.customer = c.id $$),
('full_join', $$
    SELECT customer, spent, refunded
    FROM (SELECT customer, sum(amount) AS spent FROM orders GROUP BY 1) o
    FULL JOIN (SELECT customer, sum(amount) AS refunded FROM refunds GROUP BY 1) r
        USING (customer) $$),
('right_join', $$
    SELECT p.id, count(l.id) FROM lines l RIGHT JOIN products p ON p.id = l.product GROUP BY 1 $$),
('with_exists', $$
    SELECT id, name FROM customers c WHERE EXISTS (SELECT FROM refunds WHERE customer = c.id) $$),
('not_exists', $$
    SELECT id, amount FROM orders o WHERE NOT EXISTS (SELECT FROM refunds WHERE order_id = o.id) $$),
('in_subquery', $$
    SELECT id, name FROM products WHERE id IN (SELECT product FROM lines WHERE quantity > 1) $$),
('scalar_subquery', $$
    SELECT id, name, (SELECT max(at) FROM orders WHERE customer = c.id) FROM customers c $$),
('lateral_limit', $$
    SELECT c.id, c.name, o.amount FROM customers c LEFT JOIN LATERAL (
        SELECT amount FROM orders WHERE customer = c.id ORDER BY at DESC, id LIMIT 2) o ON true $$),
('union_all', $$
    SELECT customer, sum(amount) FROM (
        SELECT customer, amount FROM orders UNION ALL SELECT customer, -amount FROM refunds) entries
    GROUP BY 1 $$),
('union_of_groups', $$
    SELECT customer, 'order' AS what, count(*) FROM orders GROUP BY 1
    UNION ALL SELECT customer, 'refund', count(*) FROM refunds GROUP BY 1 $$),
('set_difference', $$ SELECT customer FROM orders EXCEPT SELECT customer FROM refunds $$),
('aggregate_of_aggregate', $$
    SELECT customer, avg(items) FROM (
        SELECT o.customer, o.id, sum(l.quantity) AS items
        FROM orders o JOIN lines l ON l.order_id = o.id GROUP BY 1, 2) baskets GROUP BY 1 $$),
('grouped_then_joined', $$
    SELECT c.city, max(spent) FROM customers c
    JOIN (SELECT customer, sum(amount) AS spent FROM orders GROUP BY 1) o ON o.customer = c.id
    GROUP BY 1 $$),
('three_joins_away', $$
    SELECT b.name, count(DISTINCT o.customer) FROM orders o JOIN lines l ON l.order_id = o.id
    JOIN products p ON p.id = l.product JOIN brands b ON b.id = p.brand GROUP BY 1 $$),
('self_join', $$
    SELECT r.id, r.name, count(*) FROM customers r JOIN customers c ON c.referrer = r.id
    GROUP BY r.id $$),
('with_cte', $$
    WITH spent AS MATERIALIZED (SELECT customer, sum(amount) FROM orders GROUP BY 1)
    SELECT c.id, own.sum AS own, other.sum AS referrers FROM customers c
    JOIN spent own ON own.customer = c.id JOIN spent other ON other.customer = c.referrer $$),
('through_view', $$ SELECT customer, stddev(amount) FROM paid_orders GROUP BY 1 $$),
('partial_rollup', $$
    SELECT customer, stage, sum(amount) FROM orders GROUP BY customer, ROLLUP (stage) $$),
('varchar_key', $$ SELECT city, string_agg(name, ',' ORDER BY id) FROM customers GROUP BY 1 $$),
('enum_key', $$ SELECT shelf, count(DISTINCT brand) FROM products GROUP BY 1 $$),
('numeric_key', $$
    SELECT price, id, rank() OVER (PARTITION BY price ORDER BY id) FROM products $$),
('null_key', $$ SELECT coupon, count(DISTINCT customer) FROM orders GROUP BY 1 $$),
('expression_key', $$ SELECT upper(coupon), count(DISTINCT customer) FROM orders GROUP BY 1 $$),
('day_bucket', $$ SELECT date_trunc('day', at), count(DISTINCT customer) FROM orders GROUP BY 1 $$),
('date_cast', $$ SELECT at::date, stage, count(DISTINCT customer) FROM orders GROUP BY 1, 2 $$),
('epoch_day', $$
    SELECT date_trunc('day', to_timestamp(epoch)), count(DISTINCT customer) FROM orders GROUP BY 1 $$),
('spelled_day', $$
    SELECT to_char(at, 'YYYY-MM-DD'), count(DISTINCT customer) FROM orders GROUP BY 1 $$),
('extracted_day', $$
    SELECT extract(year FROM at) AS y, extract(month FROM at) AS m, extract(day FROM at) AS d,
           count(DISTINCT customer) FROM orders GROUP BY 1, 2, 3 $$),
('day_of_partner', $$
    SELECT date_trunc('day', o.at), count(DISTINCT l.product)
    FROM orders o JOIN lines l ON l.order_id = o.id GROUP BY 1 $$),
('model_on_model', $$
    SELECT c.city, percentile_disc(0.5) WITHIN GROUP (ORDER BY t.sum)
    FROM totals t JOIN customers c ON c.id = t.customer GROUP BY 1 $$);
INSERT INTO shapes (name, time_column, query) VALUES
('monthly', 'month', $$
    SELECT date_trunc('month', at) AS month, customer, count(DISTINCT coupon)
    FROM orders GROUP BY 1, 2 $$),
('monthly_bounded', 'month', $$
    SELECT date_trunc('month', at) AS month, coupon, count(DISTINCT customer)
    FROM orders WHERE at >= $1 AND at < $2 GROUP BY 1, 2 $$),
('monthly_lookup', 'month', $$
    SELECT date_trunc('month', o.at) AS month, c.city, count(DISTINCT o.coupon)
    FROM orders o JOIN customers c ON c.id = o.customer GROUP BY 1, 2 $$),
('monthly_lookup_bounded', 'month', $$
    SELECT $1 AS month, c.city, count(DISTINCT o.coupon)
    FROM orders o JOIN customers c ON c.id = o.customer WHERE at >= $1 AND at < $2 GROUP BY 2 $$),
('monthly_epoch', 'month', $$
    SELECT date_trunc('month', to_timestamp(epoch)) AS month, customer, count(DISTINCT coupon)
    FROM orders GROUP BY 1, 2 $$),
('monthly_on_model', 'month', $$
    SELECT month, c.city, count(DISTINCT m.count)
    FROM monthly m JOIN customers c ON c.id = m.customer GROUP BY 1, 2 $$);

CREATE FUNCTION refresh(model text) RETURNS bigint LANGUAGE sql
    RETURN (SELECT count(*) FROM strata.refresh(model::regclass, '2024-08-01', upstream => false));

-- The rows that a query gives, by way of a function, since the query may have $1 and $2.
CREATE FUNCTION rows_of(shape shapes, query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    found text[];
BEGIN
    EXECUTE CASE WHEN query LIKE '%$1%' THEN format(
        'SELECT array_agg(q::text ORDER BY q::text)
         FROM generate_series(timestamptz ''2024-01-01'', ''2024-07-01'', ''1 month'') first, LATERAL (%s) q',
        replace(replace(query, '$1', 'first'), '$2', 'first + interval ''1 month'''))
    ELSE format('SELECT array_agg(q::text ORDER BY q::text) FROM (%s) q', query) END INTO found;
    RETURN found;
END $$;

-- From tables by scans, and from indexes. The models' own rows count too.
CREATE FUNCTION rows_read() RETURNS numeric LANGUAGE sql RETURN (
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relnamespace = 'shop'::regnamespace AND relname <> 'shapes');

CREATE TABLE results (position int, input regclass, change text, scopes text, read numeric);

-- Each model gets the indexes that it is advised to have, and no others.
CREATE FUNCTION define(shape shapes) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    remedy text;
BEGIN
    IF shape.time_column IS NULL THEN
        PERFORM strata.alter_model(strata.create_full_model(shape.name, shape.query), track => true);
    ELSE
        PERFORM strata.create_model(shape.name, shape.query, shape.time_column, '1 month',
            '2024-01-01', partition_width => '1 year', track => true);
    END IF;
    PERFORM refresh(shape.name);
    FOR remedy IN SELECT a.remedy FROM strata.advise(shape.name) a WHERE a.remedy LIKE 'CREATE INDEX%'
    LOOP
        EXECUTE remedy;
    END LOOP;
END $$;

-- Makes a change, and passes it on to the shape's model.
CREATE PROCEDURE measure(shape shapes, input regclass, change text, statement text)
LANGUAGE plpgsql AS $$
DECLARE
    began timestamptz := clock_timestamp();
    before numeric;
BEGIN
    EXECUTE statement;
    PERFORM refresh(i.input::text) FROM strata.inputs i JOIN strata.models m ON m.model = i.input
    WHERE i.model = shape.name::regclass;
    before := rows_read();
    PERFORM refresh(shape.name);
    INSERT INTO results SELECT shape.position, input, change,
        (SELECT string_agg(DISTINCT scope, ', ') FROM strata.describe_builds(shape.name)
         WHERE started_at > began), rows_read() - before;
    IF rows_of(shape, shape.query) IS DISTINCT FROM rows_of(shape, 'TABLE ' || shape.name) THEN
        RAISE '% has wrong rows after the % of %', shape.name, change, input;
    END IF;
END $$;

CREATE FUNCTION try(shape shapes) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    input regclass;
    source text;
    columns text;
    before numeric;
    whole numeric;
    faults text;
BEGIN
    PERFORM define(s) FROM shapes s WHERE shape.query LIKE '%FROM ' || s.name || ' %';
    before := rows_read();
    PERFORM rows_of(shape, shape.query);
    whole := rows_read() - before;
    PERFORM define(shape);
    FOR input IN SELECT i.input FROM strata.describe_inputs(shape.name) i LOOP
        source := CASE WHEN input::text IN ('totals', 'monthly') THEN 'orders' ELSE input::text END;
        SELECT string_agg(attname, ', ' ORDER BY attnum) INTO columns
        FROM pg_attribute WHERE attrelid = source::regclass AND attnum > 1;

        -- Row 8 has partners in every table, and a NULL coupon and city.
        CALL measure(shape, input, 'update', format(
            'UPDATE %s SET (%s) = (SELECT %2$s FROM new_%1$s(1131)) WHERE id = 8', source, columns));
        CALL measure(shape, input, 'delete', format('DELETE FROM %s WHERE id = 8', source));
        CALL measure(shape, input, 'insert',
            format('INSERT INTO %s SELECT * FROM new_%1$s(8)', source));
    END LOOP;

    SELECT string_agg(format('%s of %s: %s, %s of %s rows', change, r.input, scopes, read, whole), '; ')
    INTO faults FROM results r
    WHERE position = shape.position AND (read * 20 >= whole OR scopes LIKE '%whole%');
    RETURN coalesce(faults,
        (SELECT min(message) FROM strata.describe_log(shape.name)),
        (SELECT min(obstacle) FROM strata.advise(shape.name)),
        (SELECT format('ok: %s changes', count(*)) FROM results
         WHERE position = shape.position AND scopes IS NOT NULL));
END $$;

-- Each shape is tried in a transaction that is rolled back, so that its indexes serve no other.
\pset format unaligned
\pset tuples_only on
\set ECHO none
SELECT 'BEGIN', format('SELECT name, try(s) FROM shapes s WHERE position = %s', position), 'ROLLBACK'
FROM shapes ORDER BY position \gexec
\set ECHO all

DROP SCHEMA shop CASCADE;

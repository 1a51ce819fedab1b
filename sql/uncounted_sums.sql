-- Rows are subtracted from a stored sum without partial aggregates, unless it comes to 0.
CREATE SCHEMA uncounted_sums;
SET search_path = uncounted_sums;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
\pset null NULL
CREATE TABLE sales (id int, shop int, units int, price numeric(6, 2));
INSERT INTO sales VALUES (1, 1, 5, 1), (2, 1, 7, 2), (3, 1, NULL, 3), (4, 1, NULL, NULL), (5, 1, -7, 4),
    (6, 2, 1, 1), (7, 2, 1, 1), (8, 2, NULL, NULL), (9, 3, 1, 1), (10, 3, 1, 1);
CALL strata.materialize('totals', 'SELECT shop, count(*), sum(units) AS units, sum(price) AS price FROM sales GROUP BY 1');
SELECT strata.set_upkeep('totals', 'finest');
CREATE FUNCTION void(VARIADIC ids int[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM strata.catalog_partials WHERE model = 'totals'::regclass;
    DELETE FROM sales WHERE id = ANY (ids);
    PERFORM strata.refresh('totals');
    RETURN concat_ws(' ', (SELECT scope FROM strata.builds WHERE model = 'totals'::regclass ORDER BY started_at DESC LIMIT 1),
                     (SELECT string_agg(t::text, ' ' ORDER BY shop) FROM totals t),
                     (SELECT 'wrong' FROM strata.verify('totals') LIMIT 1));
END $$;

SELECT void(3);
SELECT void(1);     -- 0, with terms left
SELECT void(6, 7);  -- none left
SELECT void(2);
SELECT void(9, 10); -- the group goes
SELECT void(8);

-- An average of no rows takes its first by delta.
CREATE TABLE fees (amount numeric);
CALL strata.materialize('mean', 'SELECT avg(amount) FROM fees');
SELECT strata.set_upkeep('mean', 'finest');
INSERT INTO fees VALUES (1.5);
CALL strata.run('mean');
SELECT scope, (TABLE mean) FROM strata.builds WHERE model = 'mean'::regclass ORDER BY started_at DESC LIMIT 1;
DROP SCHEMA uncounted_sums CASCADE;

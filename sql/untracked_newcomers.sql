-- DDL can give a tracked model an input that it cannot track. It says so, with a remedy that works.
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE ROLE regress_newcomer;
CREATE SCHEMA newcomers AUTHORIZATION regress_newcomer;
SET search_path = newcomers;

CREATE TABLE sales AS SELECT date '2025-01-01' AS day, shop FROM generate_series(1, 3) shop;
CREATE TABLE allowed AS SELECT 1 AS shop;
CREATE UNLOGGED TABLE banned (shop int);
GRANT SELECT, TRIGGER ON sales, banned TO regress_newcomer;
GRANT SELECT ON allowed TO regress_newcomer;
ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
CREATE POLICY shops ON sales USING (true);

SET ROLE regress_newcomer;
SELECT strata.create_model('daily', 'SELECT day, count(*) FROM sales GROUP BY 1', 'day', '1 day',
    '2025-01-01', stop => '2025-01-02', track => true);
RESET ROLE;

ALTER POLICY shops ON sales USING (shop NOT IN (TABLE banned));
ALTER POLICY shops ON sales USING (shop IN (TABLE allowed));

-- Once is enough.
ALTER POLICY shops ON sales USING (shop IN (TABLE allowed) AND shop > 0);

GRANT TRIGGER ON allowed TO regress_newcomer;
SELECT strata.set_input('daily', 'allowed', track => true);
CALL strata.run('daily');
INSERT INTO allowed VALUES (2);
CALL strata.run('daily');
SELECT count FROM daily;

DROP TABLE daily;
DROP SCHEMA newcomers CASCADE;
DROP ROLE regress_newcomer;

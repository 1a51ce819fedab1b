-- Audits: what they stop, what they see, and what their author is told.
\set SHOW_CONTEXT never
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA audits;
SET search_path = audits;

CREATE TABLE sales (id int, at timestamptz, amount int);
INSERT INTO sales
    SELECT n, timestamptz '2020-01-01' + n * interval '6 hours', 10 FROM generate_series(0, 11) n;
SELECT strata.create_model('daily', $$
    SELECT date_trunc('day', at) AS day, count(*) AS sales, sum(amount) AS total
    FROM sales WHERE at >= $1 AND at < $2 GROUP BY 1 $$,
    'day', '1 day', '2020-01-01', stop => '2020-01-04', track => false);
SELECT count(*) FROM strata.refresh('daily');

-- A blocking audit keeps the old rows, and the work stays owed.
SELECT strata.add_audit('daily', 'not negative', 'SELECT * FROM new_rows WHERE total < 0;');
UPDATE sales SET amount = -100 WHERE id = 5;
UPDATE sales SET amount = 20 WHERE id = 9;
SELECT strata.restate('daily');
\set SHOW_CONTEXT errors
SELECT * FROM strata.refresh('daily');
\set SHOW_CONTEXT never
\echo :LAST_ERROR_SQLSTATE
SELECT * FROM daily ORDER BY day;

-- run() holds back only the day that offends.
CALL strata.run('daily');
SELECT * FROM daily ORDER BY day;
SELECT period, state, last_error FROM strata.intervals WHERE model = 'daily'::regclass ORDER BY 1;

-- Adding the name again replaces it and ends the back-off. Now it warns, and is logged.
SELECT retry_at IS NOT NULL AS resting FROM strata.status WHERE model = 'daily'::regclass;
SELECT strata.add_audit('daily', 'not negative', 'SELECT * FROM new_rows WHERE total < 0', false);
SELECT retry_at IS NOT NULL AS resting FROM strata.status WHERE model = 'daily'::regclass;
SELECT * FROM strata.audits WHERE model = 'daily'::regclass;
SELECT * FROM strata.refresh('daily');
SELECT * FROM daily ORDER BY day;
SELECT period, sqlstate, message, detail FROM strata.log
    WHERE model = 'daily'::regclass AND hint LIKE '%not blocking%';
SELECT strata.drop_audit('daily', 'not negative');
UPDATE sales SET amount = 10;

-- One that is not blocking does not block by being broken either; a blocking one does.
SELECT strata.add_audit('daily', 'ratio', 'SELECT FROM new_rows WHERE total / (sales - 4) > 1');
SELECT strata.restate('daily');
SELECT * FROM strata.refresh('daily');
SELECT strata.add_audit('daily', 'ratio', 'SELECT FROM new_rows WHERE total / (sales - 4) > 1', false);
SELECT * FROM strata.refresh('daily');
SELECT strata.drop_audit('daily', 'ratio');

-- Comparing with old_rows stops a day from shrinking by half, or from vanishing.
SELECT strata.add_audit('daily', 'no shrinking', $$
    SELECT day, o.sales AS was, n.sales AS is FROM old_rows o LEFT JOIN new_rows n USING (day)
    WHERE coalesce(n.sales, 0) * 2 <= o.sales -- a trailing comment $$);
DELETE FROM sales WHERE id = 4;
SELECT strata.restate('daily', '2020-01-02', '2020-01-03');
SELECT * FROM strata.refresh('daily');
DELETE FROM sales WHERE id IN (5, 6);
SELECT strata.restate('daily', '2020-01-02', '2020-01-03');
SELECT * FROM strata.refresh('daily');
DELETE FROM sales WHERE id = 7;
SELECT * FROM strata.refresh('daily');

-- It survives renames and a new column.
ALTER TABLE daily RENAME sales TO n;
ALTER TABLE daily RENAME TO days;
SELECT strata.alter_model('days', $$
    SELECT date_trunc('day', at) AS day, count(*) AS n, sum(amount) AS total, max(id) AS last
    FROM sales WHERE at >= $1 AND at < $2 GROUP BY 1 $$);
SELECT * FROM strata.refresh('days');
SELECT * FROM days ORDER BY day;
SELECT strata.drop_audit('days', 'no shrinking');

-- A mistake is shown in the author's own text.
SELECT strata.add_audit('days', 'a', 'SELECT * FROM new_rows WHERE totl < 0');
SELECT strata.add_audit('days', 'a', $$ /* größer */
    SELECT *
    FROM newrows $$);
SELECT strata.add_audit('days', 'a', 'SELECT * FROM new_rows WHERE');
SELECT strata.add_audit('days', 'a', 'SELECT * FROM new_rows WHERE day > $1');
SELECT strata.add_audit('days', 'a', 'total < 0');
SELECT strata.add_audit('days', 'a', 'SELECT 1) AS x, (SELECT 2');
SELECT strata.add_audit('days', 'a', 'SELECT 1; SELECT 2');
SELECT strata.add_audit('days', 'a', '');
SELECT strata.add_audit('days', 'a', 'DELETE FROM sales');
SELECT strata.add_audit('days', 'a', 'SELECT * FROM sales FOR UPDATE');
SELECT strata.add_audit('days', 'a', 'SELECT count(*) FROM new_rows WHERE total < 0');
SELECT strata.add_audit('days', '', 'TABLE new_rows');
SELECT strata.add_audit('days', repeat('x', 64), 'TABLE new_rows');
SELECT strata.add_audit('days', 'a', NULL);
SELECT strata.add_audit('sales', 'a', 'TABLE new_rows');
SELECT strata.drop_audit('days', 'a');
SELECT count(*) FROM strata.audits WHERE model = 'days'::regclass;
SELECT strata.add_audit('days', 'a', 'SELECT * FROM days WHERE total < 0');
SELECT strata.add_audit('days', 'a', 'SELECT count(*) FROM new_rows HAVING count(*) > 100');
SELECT * FROM strata.audited_rows(true) AS batch(day timestamptz);
SELECT strata.drop_audit('days', 'a');

-- An audit that has lost a table goes on blocking.
CREATE TABLE limits AS SELECT 1000 AS most;
SELECT strata.add_audit('days', 'limit', 'SELECT day FROM new_rows, limits WHERE total > most');
DROP TABLE limits CASCADE;
SELECT * FROM strata.refresh('days');
SELECT strata.drop_audit('days', 'limit');
SELECT * FROM strata.refresh('days');

-- A full model's batch is the whole of it.
CREATE TABLE stock (item text, n int, seq int);
INSERT INTO stock VALUES ('nut', 5, 1), ('bolt', 7, 2);
SELECT strata.create_full_model('whole', 'SELECT item, n FROM stock');
SELECT strata.create_cursor_model('appended', 'TABLE stock', 'seq');
SELECT strata.create_cursor_model('keyed', 'TABLE stock', 'seq', '{item}');
SELECT count(*) FROM unnest('{whole,appended,keyed}'::regclass[]) m, strata.refresh(m);
SELECT count(*) FROM unnest('{whole,appended,keyed}'::regclass[]) m,
    strata.add_audit(m, 'show', $$
        SELECT (SELECT array_agg(n ORDER BY n) FROM new_rows) AS new,
               (SELECT array_agg(n ORDER BY n) FROM old_rows) AS old $$);
UPDATE stock SET n = 6, seq = 3 WHERE item = 'nut';
SELECT * FROM strata.refresh('whole');

-- A cursor model's is the rows that it is about to add, and those that they replace.
SELECT * FROM strata.refresh('appended');
SELECT * FROM strata.refresh('keyed');
SELECT strata.drop_audit('appended', 'show');
SELECT * FROM strata.refresh('appended');
SELECT * FROM appended ORDER BY seq;

-- An audit runs as the model's owner, and only the owner is shown the row.
CREATE ROLE regress_audit_owner;
CREATE ROLE regress_audit_runner;
GRANT USAGE, CREATE ON SCHEMA audits TO regress_audit_owner, regress_audit_runner;
GRANT SELECT ON stock TO regress_audit_owner;
SET ROLE regress_audit_owner;
SELECT strata.create_full_model('owned', 'TABLE stock');
GRANT UPDATE ON owned TO regress_audit_runner;
SELECT strata.add_audit('owned', 'who', 'SELECT FROM new_rows, sales');
SELECT strata.add_audit('owned', 'who', 'SELECT current_user FROM new_rows');
RESET ROLE;
SELECT * FROM strata.refresh('owned');
SET ROLE regress_audit_runner;
SELECT * FROM strata.refresh('owned');
SELECT strata.add_audit('owned', 'who', 'SELECT FROM new_rows WHERE false');
SELECT strata.drop_audit('owned', 'who');
RESET ROLE;

DROP TABLE days, whole, appended, keyed, owned;
DROP TABLE sales, stock;
DROP SCHEMA audits;
DROP ROLE regress_audit_owner, regress_audit_runner;

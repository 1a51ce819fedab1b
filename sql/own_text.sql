-- A model's own text means the same query in whichever session it is given back.
CREATE SCHEMA own_text;
SET search_path = own_text;
SET TimeZone = 'UTC';
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on

CREATE TABLE orders (at date, shop int);
INSERT INTO orders VALUES ('2025-02-01', 1);
SET DateStyle = 'SQL, DMY';
CALL strata.materialize('m', $$ SELECT shop, max(at)::text AS last FROM orders WHERE at > '03/01/2025' GROUP BY 1 $$);
SET DateStyle = 'ISO, MDY';
CREATE VIEW text_of_m AS SELECT model, query FROM strata.models WHERE model::text = 'm';

-- The order of February 1 is after January 3, and is shown day first, each time.
SELECT strata.alter_model(model, query) FROM text_of_m;
CALL strata.run('m');
TABLE m;
ALTER TABLE orders ALTER shop TYPE bigint;
SELECT strata.reshape(model, query) FROM text_of_m;
TABLE m;
ALTER TABLE orders RENAME TO sales;
SELECT strata.reshape(model, query) FROM text_of_m;
TABLE m;

-- The text follows a renamed label, so a new label of the old name is not selected.
CREATE TYPE plan AS ENUM ('trial', 'paid');
CREATE TABLE accounts AS SELECT 1 AS id, 'trial'::plan AS plan;
CALL strata.materialize('trials', $$ SELECT id FROM accounts WHERE plan = 'trial' $$);
ALTER TYPE plan RENAME VALUE 'trial' TO 'free';
ALTER TYPE plan ADD VALUE 'trial';
INSERT INTO accounts VALUES (2, 'trial');
SELECT strata.alter_model(model, query) FROM strata.models WHERE model = 'trials'::regclass;
CALL strata.run('trials');
TABLE trials;

-- forward_only keeps the old days after a change that no event announces.
ALTER DATABASE :"DBNAME" SET own_text.rate = 2;
SELECT strata.create_model('fees', $$
    SELECT at, sum(current_setting('own_text.rate')::int) FROM sales GROUP BY 1 $$,
    'at', '1 day', '2025-02-01', stop => '2025-02-02');
CALL strata.run('fees');
ALTER DATABASE :"DBNAME" SET own_text.rate = 3;
SELECT strata.alter_model('fees', forward_only => true);
CALL strata.run('fees');
TABLE fees;

DROP SCHEMA own_text CASCADE;
ALTER DATABASE :"DBNAME" RESET own_text.rate;

-- Keys under a nondeterministic collation. The second expected file is for a server without ICU.
SELECT NOT EXISTS (SELECT FROM pg_collation WHERE collprovider = 'i' AND collname <> 'unicode') AS lacks_icu \gset
\if :lacks_icu
\quit
\endif
SET client_min_messages = warning;
SET timezone = 'UTC';
SET datestyle = ISO;
SET jit = off;
CREATE SCHEMA key_collations;
SET search_path = key_collations;
\pset format unaligned
\pset tuples_only on

\i sql/support/try_change.sql

-- Values that are one partition, but that a finer collation or operator then tells apart.
CREATE COLLATION blind (PROVIDER = icu, LOCALE = '@colStrength=secondary', DETERMINISTIC = false);
CREATE TYPE price AS (amount numeric);
CREATE TABLE offers (city text COLLATE blind, price price);
INSERT INTO offers VALUES ('Oslo', ROW(1.0));
CREATE VIEW rivals AS SELECT city, price, count(*) OVER (PARTITION BY city, price) AS n FROM offers;
\set rival 'INSERT INTO offers VALUES (''OSLO'', ROW(1.00))'
SELECT try('SELECT id, n FROM customers c JOIN rivals r ON r.city = c.city', :'rival');
SELECT try('SELECT id, n FROM customers c JOIN rivals r ON r.city = c.city COLLATE "C"', :'rival');
SELECT try('SELECT id, n FROM customers c JOIN rivals r ON r.price *= ROW(c.credit)::price', :'rival');
SELECT try($$ SELECT city, count(*) OVER (PARTITION BY city) FROM offers
              UNION ALL SELECT name COLLATE "C", 0 FROM cities $$, :'rival');

-- A set operation within another has a collation of its own. Here it compares blindly.
SELECT try($$ (SELECT city FROM customers EXCEPT SELECT city FROM offers)
              UNION ALL SELECT name COLLATE "C" FROM cities $$, $$ INSERT INTO offers VALUES ('ROME') $$);

DROP SCHEMA key_collations CASCADE;

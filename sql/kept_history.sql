-- A model's earlier versions go only when its owner says so.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE SCHEMA kept_history;
SET search_path = kept_history;
\pset tuples_only on
\pset format unaligned

CREATE TABLE stock (item int, n int);
INSERT INTO stock VALUES (1, 10), (2, 20);
SELECT strata.create_full_model('levels', 'TABLE stock');
SELECT strata.alter_model('levels', history => '1 day', track => true);
CALL strata.run('levels');
UPDATE stock SET n = 11 WHERE item = 1;
CALL strata.run('levels');

-- The first definition is run again.
SELECT strata.create_full_model('levels', 'TABLE stock', or_replace => true);
SELECT tracked FROM strata.inputs WHERE model = 'levels'::regclass;
SELECT * FROM strata.as_of(NULL::levels, 1) ORDER BY item;

-- Columns are moved, widened and added.
SELECT strata.reshape('levels', 'SELECT n::bigint, n > 15 AS is_ample, item FROM stock');
UPDATE stock SET n = 21 WHERE item = 2;
CALL strata.run('levels');
SELECT version, string_agg(l::text, ' ' ORDER BY item)
FROM generate_series(1, 4) version, strata.as_of(NULL::levels, version) l GROUP BY 1 ORDER BY 1;
SELECT version, diff, data FROM strata.changes(NULL::levels, 2) ORDER BY 1, 2, 3;

-- One is dropped or narrowed.
SELECT strata.reshape('levels', 'SELECT n::bigint, item FROM stock');
SELECT strata.reshape('levels', 'SELECT n, n > 15 AS is_ample, item FROM stock');
SELECT strata.reshape('levels', 'TABLE stock', discard => true);
SELECT version = oldest_version FROM strata.status WHERE model = 'levels'::regclass;

DROP SCHEMA kept_history CASCADE;

-- What defining a model again owes, what it warns of, and the settings that it pins.
\set SHOW_CONTEXT never
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET client_min_messages = warning;
CREATE SCHEMA redefining;
SET search_path = redefining;

CREATE TABLE orders AS SELECT date '2020-01-01' + d AS day, 1 AS n FROM generate_series(0, 3) d;
CREATE PROCEDURE deploy(start timestamptz, stop timestamptz, alias text = 'total') LANGUAGE sql AS $$
    SELECT strata.create_model('daily', format('SELECT day, sum(n) AS %I FROM orders GROUP BY 1 ORDER BY %1$I', alias),
        'day', '1 day', start, stop => stop, track => true, or_replace => true) $$;
CALL deploy('2020-01-01', '2020-01-05');
SELECT count(*) FROM strata.refresh('daily');

-- A start that moves with the clock seals the oldest day. The hint brings it back.
CALL deploy('2020-01-02', '2020-01-05');
UPDATE orders SET n = 2 WHERE day = '2020-01-01';
SELECT strata.alter_model('daily', start => '2020-01-01 00:00:00+00');
SELECT period, reason FROM strata.refresh('daily');
CALL deploy('2020-01-01', '2020-01-03');
CALL deploy('2020-01-01', '2020-01-05');

-- A column is renamed, and the query's alias after it: nothing is owed.
ALTER TABLE daily RENAME total TO orders;
CALL deploy('2020-01-01', '2020-01-05', 'orders');
SELECT query_version, query, (SELECT count(*) FROM strata.plan(model)) AS owed
    FROM strata.models WHERE model = 'daily'::regclass;

-- A source is replaced. forward_only keeps the old rows and says so; without it they are rebuilt.
CREATE PROCEDURE replace_orders() LANGUAGE sql AS $$
    CREATE TABLE successor AS SELECT day, 10 * n AS n FROM orders;
    ALTER TABLE orders RENAME TO backup;
    ALTER TABLE successor RENAME TO orders;
    DROP TABLE backup CASCADE $$;
CALL replace_orders();
SELECT strata.alter_model(model, query, forward_only => true) FROM strata.models WHERE model = 'daily'::regclass;
SELECT sum(orders) FROM daily;
SELECT strata.restate('daily');
SELECT count(*) FROM strata.refresh('daily');
SELECT sum(orders) FROM daily;

-- The hint for a dropped column can be followed to the letter.
ALTER TABLE daily DROP orders;
SELECT strata.alter_model('daily', 'SELECT day FROM orders');
SELECT strata.alter_model('daily', 'SELECT day, NULL::bigint AS orders FROM orders');

-- Inputs that a restore has lost are missed, and the hint finds them again.
SELECT count(*) FROM strata.refresh('daily');
DELETE FROM strata.catalog_inputs WHERE model = 'daily'::regclass;
SELECT state FROM strata.status WHERE model = 'daily'::regclass;
SELECT strata.refresh('daily');
SELECT strata.alter_model(model, query) FROM strata.models WHERE model = 'daily'::regclass;
SELECT count(*) FROM strata.refresh('daily');
SELECT input, tracked FROM strata.inputs WHERE model = 'daily'::regclass;

-- Messages tell two relations of one name apart.
CREATE SCHEMA redefining_raw;
CREATE TABLE redefining_raw.ep (n int);
SELECT strata.create_full_model('ep', 'TABLE redefining_raw.ep');
SELECT strata.refresh('redefining_raw.ep');
SELECT strata.set_input('ep', 'ep');
DROP TABLE ep, redefining_raw.ep;
DROP SCHEMA redefining_raw;

-- A cursor model that appends tells the rows that it has by their values, so these must not depend
-- on the connection.
CREATE TABLE posts AS SELECT 1 AS id, 'running cats' AS body;
SET default_text_search_config = english;
SELECT strata.create_cursor_model('words', 'SELECT id, to_tsvector(body) FROM posts', 'id', overlap => '5');
SET default_text_search_config = simple;
SELECT rows FROM strata.refresh('words');
SET default_text_search_config = english;
SELECT rows FROM strata.refresh('words');
TABLE words;

-- A model made by 0.1.0 has no settings, and takes those of its first refresh, not those of DDL.
DELETE FROM strata.catalog_settings WHERE model = 'words'::regclass;
SET default_text_search_config = simple;
SELECT strata.alter_model('words', batch_size => 10);
ALTER TABLE posts RENAME body TO text;
SET default_text_search_config = english;
SELECT rows FROM strata.refresh('words');
SET default_text_search_config = simple;
SELECT rows FROM strata.refresh('words');
TABLE words;
SHOW default_text_search_config;

-- A configuration that has gone fails no query.
CREATE TEXT SEARCH CONFIGURATION passing (COPY = simple);
SET default_text_search_config = 'redefining.passing';
SELECT strata.create_full_model('ids', 'SELECT id FROM posts');
RESET default_text_search_config;
DROP TEXT SEARCH CONFIGURATION passing;
SELECT rows FROM strata.refresh('ids');

DROP TABLE daily, words, ids;
SELECT count(*) FROM strata.catalog_settings WHERE model::oid NOT IN (SELECT oid FROM pg_class);
DROP SCHEMA redefining CASCADE;

-- A layer is a part of its model: closed to others, and rebuilt or dropped with it.
CREATE SCHEMA layer_life;
SET search_path = layer_life;
\i sql/support/built.sql
\pset tuples_only on
\pset format unaligned
CREATE ROLE regress_layer_owner;
CREATE ROLE regress_layer_heir;
CREATE ROLE regress_layer_reader IN ROLE pg_read_all_data, pg_write_all_data;
CREATE ROLE regress_layer_other;
GRANT ALL ON SCHEMA layer_life TO PUBLIC;
ALTER DEFAULT PRIVILEGES FOR ROLE regress_layer_owner GRANT SELECT ON TABLES TO regress_layer_other;

CREATE VIEW parts AS SELECT oid::regclass AS part, relowner::regrole AS owner, relpersistence, relacl
    FROM pg_class WHERE relnamespace = 'strata_parts'::regnamespace AND relkind = 'r';
GRANT SELECT ON parts TO PUBLIC;

-- Runs a command in which % stands for the layer.
CREATE FUNCTION on_layer(command text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := 'done';
BEGIN
    command := replace(command, '%', (SELECT part::text FROM parts));
    IF command LIKE 'SELECT%' THEN EXECUTE command INTO result; ELSE EXECUTE command; END IF;
    RETURN result;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || regexp_replace(SQLERRM, 'layer_\d+_', 'layer_N_');
END $$;
CREATE FUNCTION sell() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO sales (shop, units) VALUES (1, 3);
    RETURN built('best');
END $$;

SET ROLE regress_layer_owner;
CREATE TYPE size AS ENUM ('small', 'large');
CREATE TABLE sales (shop int, units int, size size DEFAULT 'small');
INSERT INTO sales SELECT n % 5, n FROM generate_series(1, 20) n;
GRANT ALL ON sales TO regress_layer_heir;
SELECT fresh('best', 'SELECT shop, sum(units) FROM sales GROUP BY shop, size ORDER BY 2 DESC LIMIT 2');
SELECT owner, relpersistence, relacl FROM parts;
SELECT layer, key, rows, size > 0 FROM strata.layers WHERE model = 'best'::regclass;
SELECT model FROM strata.status WHERE model::text LIKE '%layer_%' OR model = 'best'::regclass;

-- Not even its owner changes it. Anything that tied it to another object could drop the extension.
CREATE TABLE parent ();
SELECT on_layer(command) FROM unnest(ARRAY['SELECT count(*) FROM %', 'DELETE FROM %',
    'DROP TABLE %', 'ALTER TABLE % INHERIT parent', 'ALTER TABLE parent INHERIT %',
    'CREATE TABLE child () INHERITS (%)', 'ALTER TABLE % SET SCHEMA layer_life',
    'ALTER TABLE % RENAME TO other', 'ALTER TABLE % DISABLE ROW LEVEL SECURITY',
    'ALTER INDEX % SET LOGGED', 'CREATE POLICY open ON % USING (true)', 'GRANT SELECT ON % TO PUBLIC',
    'DROP TRIGGER strata_guard ON %', 'CREATE RULE r AS ON INSERT TO % DO NOTHING',
    'GRANT SELECT ON ALL TABLES IN SCHEMA strata_parts TO PUBLIC']) command;

-- Others may read the model, and learn nothing of its layer.
SET ROLE regress_layer_other;
SELECT (SELECT count(*) FROM best), (SELECT count(*) FROM strata.layers), on_layer('SELECT count(*) FROM %');
SET ROLE regress_layer_reader;
SELECT (SELECT count(*) FROM strata.layers), on_layer('SELECT count(*) FROM %'), on_layer('DELETE FROM %'),
    (SELECT count(*) FROM pg_stats WHERE schemaname = 'strata_parts');
SET ROLE regress_layer_owner;
SELECT sell();

-- But a script that empties every table may empty it too, and the next build fills it.
SELECT on_layer('TRUNCATE %');
SELECT sell(), sell();
SELECT rows FROM strata.layers;
SET ROLE regress_layer_reader;
SELECT on_layer('TRUNCATE %');
SET ROLE regress_layer_owner;

-- DDL on a source.
ALTER TABLE sales RENAME COLUMN units TO pieces;
ALTER TABLE sales RENAME COLUMN pieces TO units;
ALTER TABLE sales ADD COLUMN note text;
SELECT sell();
SELECT sell();
ALTER TABLE sales ALTER size DROP DEFAULT, ALTER size TYPE text;
DROP TYPE size;
SELECT sell();
SELECT sell();

-- A domain's new constraint is not held against a layer's stale rows.
CREATE DOMAIN code AS int;
CREATE TABLE scans (item code);
INSERT INTO scans VALUES (1), (-1), (NULL);
SELECT fresh('items', 'SELECT count(DISTINCT item) FROM scans');
DELETE FROM scans WHERE (item > 0) IS NOT TRUE;
ALTER DOMAIN code SET NOT NULL;
ALTER DOMAIN code ADD CHECK (VALUE > 0);
SELECT obstacle, remedy FROM strata.advise('items');
SELECT built('items'), (TABLE items);
SELECT scope FROM strata.advise('items');
DROP TABLE items;

-- A new query, and a new shape.
SELECT strata.alter_model('best', query => 'SELECT shop, sum(units) FROM sales GROUP BY 1 ORDER BY 2, 1 LIMIT 3');
SELECT sell();
SELECT sell(), (SELECT count(*) FROM parts);
SELECT FROM strata.reshape('best', 'SELECT count(*), shop FROM sales GROUP BY 2 ORDER BY 1, 2 LIMIT 3');
SELECT sell();
SELECT sell(), (SELECT count(*) FROM parts);

-- A new owner.
RESET ROLE;
ALTER TABLE best OWNER TO regress_layer_heir;
SELECT owner FROM parts;
SELECT sell();
SELECT sell();
REASSIGN OWNED BY regress_layer_heir TO regress_layer_owner;
SELECT sell();
SELECT sell(), (SELECT owner FROM parts);

-- Whichever way the model goes, nothing is left, and the extension stays.
DROP TABLE best;
SELECT (SELECT count(*) FROM parts), (SELECT count(*) FROM strata.catalog_layers), (SELECT count(*) FROM strata.catalog_partials);
SET ROLE regress_layer_owner;
SELECT fresh('best', 'SELECT shop, sum(units) FROM sales GROUP BY 1 ORDER BY 2, 1 LIMIT 3');
RESET ROLE;
DROP OWNED BY regress_layer_owner;
SELECT (SELECT count(*) FROM parts), (SELECT count(*) FROM pg_extension WHERE extname = 'pg_strata');

SET client_min_messages = error;
DROP SCHEMA layer_life CASCADE;
DROP ROLE regress_layer_owner, regress_layer_heir, regress_layer_reader, regress_layer_other;

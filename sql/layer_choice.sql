-- With default options, a layer is kept where it pays, and a change then costs what it reaches.
CREATE SCHEMA layer_choice;
SET search_path = layer_choice;
\i sql/support/built.sql
\pset tuples_only on
\pset format unaligned
SET max_parallel_workers_per_gather = 0;

CREATE TABLE sales (id int PRIMARY KEY, shop int NOT NULL, units int NOT NULL) WITH (autovacuum_enabled = off);
INSERT INTO sales SELECT n, n % 2000, n % 7 FROM generate_series(1, 100) n;
CREATE FUNCTION layers(relation regclass) RETURNS bigint LANGUAGE sql
    AS 'SELECT count(*) FROM strata.layers WHERE model = relation';
CREATE FUNCTION rows_read() RETURNS numeric LANGUAGE sql AS $$
    SELECT sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_tuples_fetched(oid)) FROM pg_class
    WHERE relnamespace IN ('layer_choice'::regnamespace, 'strata_parts'::regnamespace) $$;
CREATE FUNCTION cost_of(relation regclass) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    earlier constant numeric := rows_read();
BEGIN
    PERFORM strata.refresh(relation);
    RETURN rows_read() - earlier;
END $$;

-- A model that began small gets its layer once it has grown.
CALL strata.materialize('best', 'SELECT shop, sum(units) FROM sales GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5');
SELECT layers('best');
INSERT INTO sales SELECT n, n % 2000, n % 7 FROM generate_series(101, 60000) n;
SELECT built('best'), layers('best');

-- Neither the source nor the layer is read: an index gives the top.
INSERT INTO sales VALUES (60001, 7, 500);
SELECT cost_of('best') < 100;
SELECT scope, method, rows FROM strata.builds WHERE model = 'best'::regclass ORDER BY started_at DESC LIMIT 1;
SELECT * FROM best ORDER BY sum DESC LIMIT 1;
SELECT * FROM strata.verify('best');

-- 'flat' and 'whole' keep none, and 'auto' fills it again at the next build.
SELECT strata.set_upkeep('best', 'flat');
SELECT layers('best'), value FROM strata.options WHERE model = 'best'::regclass AND name = 'upkeep';
SELECT scope, obstacle, remedy FROM strata.advise('best');
DELETE FROM sales WHERE id = 60001;
SELECT built('best'), layers('best');
SELECT strata.set_upkeep('best', 'auto');
UPDATE sales SET units = 90 WHERE id = 1;
SELECT built('best'), layers('best');
UPDATE sales SET units = 91 WHERE id = 1;
SELECT built('best');

-- A model that is built whole again and again stops filling layers, until a change can be followed.
SELECT strata.restate('best'), built('best'), layers('best');
SELECT strata.restate('best'), built('best'), layers('best');
SELECT strata.restate('best'), built('best'), layers('best');
UPDATE sales SET units = 92 WHERE id = 1;
SELECT built('best'), layers('best');
UPDATE sales SET units = 93 WHERE id = 1;
SELECT built('best');

-- No layer copies a table, or holds groups that the query hands a condition down to.
CALL strata.materialize('largest', 'SELECT id, units FROM sales ORDER BY units DESC, id LIMIT 5');
CALL strata.materialize('one', 'SELECT count(*) FROM (SELECT id, sum(units) FROM sales GROUP BY 1) x WHERE id = 3');
SELECT layers('largest'), layers('one');

-- The plain query never divides by the zero of shop 0. The layer does, and is done without.
CALL strata.materialize('inverse', $$ SELECT shop, total FROM (SELECT shop, sum(units / shop) AS total
    FROM sales GROUP BY 1) x WHERE shop <> 0 ORDER BY 2 DESC, 1 LIMIT 3 $$);
SELECT layers('inverse'), (SELECT count(*) FROM inverse);
SELECT sqlstate, message FROM strata.log WHERE model = 'inverse'::regclass AND message IS NOT NULL;
UPDATE sales SET units = 94 WHERE id = 1;
SELECT built('inverse');

SELECT DISTINCT obstacle, remedy FROM strata.advise('inverse') WHERE scope = 'everything';

-- The same for a row that comes later.
DELETE FROM sales WHERE shop = 0;
SELECT strata.set_upkeep('inverse', 'finest');
SELECT built('inverse'), layers('inverse');
INSERT INTO sales VALUES (0, 0, 1);
SELECT built('inverse'), layers('inverse');

-- An error of the query's own fails the refresh, and leaves the layers as they were.
CALL strata.materialize('ratio', 'SELECT shop, 1000 / (rank() OVER (ORDER BY sum(units) DESC) + min(units) - 1000) AS x
    FROM sales GROUP BY 1');
INSERT INTO sales VALUES (60002, 5000, 999);
SELECT built('ratio');
DELETE FROM sales WHERE id = 60002;
UPDATE sales SET units = 95 WHERE id = 1;
SELECT built('ratio'), layers('ratio');

-- A layer does without an index that one of its values is too wide for.
CREATE TABLE shops AS SELECT n AS shop, 'shop ' || n AS about FROM generate_series(1, 20) n;
UPDATE shops SET about = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n) WHERE shop = 1;
ANALYZE shops;
CALL strata.materialize('wordy', 'SELECT about, sum(units) FROM sales JOIN shops USING (shop) GROUP BY 1 ORDER BY 2, 1 LIMIT 3');
UPDATE sales SET units = 96 WHERE id = 1;
SELECT built('wordy'), layers('wordy');

-- Among ties at a LIMIT, verify accepts any choice that the query could make, and no other.
CREATE TABLE scores (player int, points int);
INSERT INTO scores VALUES (1, 9), (2, 7), (3, 7), (4, 7), (5, 3), (6, 3), (7, 1);
CALL strata.materialize('podium', 'SELECT player FROM scores ORDER BY points DESC LIMIT 3 OFFSET 2');
CREATE FUNCTION judged(players int[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    verdict text;
BEGIN
    SET LOCAL strata.allow_writes = on;
    DELETE FROM podium;
    INSERT INTO podium SELECT unnest(players);
    SELECT coalesce(min(format('%s missing, %s extra', missing, extra)), 'right') INTO verdict
        FROM strata.verify('podium') AS v (period, missing, extra);
    RETURN verdict;
END $$;
SELECT players, judged(players) FROM (VALUES ('{2,3,5}'::int[]), ('{4,2,6}'), ('{2,3,4}'), ('{1,2,5}'),
    ('{2,2,5}'), ('{2,3}'), ('{2,3,5,6}')) v (players);

SET client_min_messages = error;
DROP SCHEMA layer_choice CASCADE;

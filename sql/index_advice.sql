-- The index that advise() names serves the lookup, and is named no more once it is there.
CREATE SCHEMA index_advice;
SET search_path = index_advice;
SET client_min_messages = warning;

CREATE FUNCTION follow(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    advice record;
BEGIN
    CALL strata.materialize('model', query);
    FOR advice IN SELECT * FROM strata.advise('model') WHERE remedy ^@ 'CREATE' ORDER BY remedy COLLATE "C" LOOP
        EXECUTE advice.remedy;
        RETURN NEXT format('%s: %s; %s', advice.input, advice.obstacle, advice.remedy);
    END LOOP;
    RETURN QUERY SELECT 'STILL ' || remedy FROM strata.advise('model') WHERE remedy IS NOT NULL;
    DROP TABLE model;
END $$;
\pset tuples_only on
\pset format unaligned

CREATE TABLE shops (id int PRIMARY KEY, code char(3), town text COLLATE "C");
CREATE TABLE sales (shop numeric, code varchar(3), note text, town text, n int);
CREATE INDEX ON sales (town);

-- A cast that the query does not spell out.
SELECT follow('SELECT id, count(*) FROM shops JOIN sales ON shop = id GROUP BY 1');
SELECT follow('SELECT id, count(*) FROM shops JOIN sales ON note = shops.code GROUP BY 1');
SELECT follow('SELECT n, count(*) FROM sales GROUP BY 1 UNION ALL SELECT id::bigint, 0 FROM shops');

-- A collation, of the key or of a join. The index on sales (town) has another.
SELECT follow('SELECT sales.code COLLATE "POSIX", count(*) FROM sales GROUP BY 1');
SELECT follow('SELECT lower(note COLLATE "C"), count(*) FROM sales GROUP BY 1');
SELECT follow('SELECT id, count(*) FROM shops JOIN sales USING (town) GROUP BY 1');

-- A function that is inlined.
CREATE FUNCTION tens(int) RETURNS int IMMUTABLE RETURN $1 / 10;
SELECT follow('SELECT tens(n), count(*) FROM sales GROUP BY 1');

-- An index that a failed build has left.
CREATE TABLE visits AS SELECT 1 AS page FROM generate_series(1, 2);
CREATE UNIQUE INDEX CONCURRENTLY ON visits (page);
SELECT follow('SELECT page, count(*) FROM visits GROUP BY 1');

-- Each child by inheritance needs an index of its own, unless the query leaves it out.
CREATE TABLE events (kind int, size int);
CREATE TABLE old_events (size int, kind int);
CREATE TABLE new_events () INHERITS (events);
ALTER TABLE old_events INHERIT events;
CREATE INDEX ON old_events (size);
SELECT follow('SELECT kind, count(*) FROM ONLY events GROUP BY 1');
SELECT follow('SELECT kind, count(*) FROM events GROUP BY 1');
SELECT follow('SELECT size / 2, count(*) FROM events GROUP BY 1');

DROP SCHEMA index_advice CASCADE;

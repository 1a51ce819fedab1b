-- A function follows the clock whatever its label, and however it comes by the word 'now'.
CREATE SCHEMA hidden_clock;
SET search_path = hidden_clock;
SET client_min_messages = warning;
CREATE TABLE events AS
    SELECT n AS id, n % 2 AS k, timestamptz '2024-03-01 12:00Z' + n * interval '24 hours' AS at, 'now' AS note
    FROM generate_series(0, 19) n;
ALTER TABLE events ADD PRIMARY KEY (id);
CREATE TABLE kinds AS SELECT k, 'kind ' || k AS kind FROM generate_series(0, 1) k;
CREATE INDEX ON events (at);
CREATE INDEX ON events (k);

CREATE FUNCTION ago(hours int) RETURNS timestamptz IMMUTABLE LANGUAGE plpgsql
    AS $$BEGIN RETURN now() - hours * interval '1 hour'; END$$;
CREATE FUNCTION as_definer() RETURNS timestamptz IMMUTABLE SECURITY DEFINER LANGUAGE sql
    AS $$SELECT now() - interval '72 hours'$$;
CREATE FUNCTION in_plpgsql() RETURNS timestamptz STABLE LANGUAGE plpgsql AS 'BEGIN RETURN ago(72); END';
CREATE FUNCTION in_sql() RETURNS timestamptz STABLE SECURITY DEFINER LANGUAGE sql AS 'SELECT ago(72)';
CREATE FUNCTION is_late(at timestamptz) RETURNS boolean STABLE LANGUAGE plpgsql AS 'BEGIN RETURN at > ago(72); END';
CREATE OPERATOR <<< (rightarg = int, function = ago);

CREATE FUNCTION is_fresh(at timestamptz, as_of text DEFAULT 'now') RETURNS boolean STABLE LANGUAGE plpgsql
    AS $$BEGIN RETURN at > as_of::timestamptz - interval '72 hours'; END$$;
CREATE FUNCTION passes_on(at timestamptz) RETURNS boolean STABLE LANGUAGE plpgsql
    AS $$DECLARE word text := 'Now'; BEGIN RETURN is_fresh(at, word); END$$;
CREATE FUNCTION to_time(word text) RETURNS timestamptz STABLE LANGUAGE plpgsql AS 'BEGIN RETURN word; END';

CREATE TABLE cases (n serial, name text, test text);
INSERT INTO cases (name, test) VALUES
    ('direct', 'at > ago(72)'),
    ('operator', 'at > (<<< 72)'),
    ('definer', 'at > as_definer()'),
    ('wrapped', 'at > in_plpgsql()'),
    ('wrapped_in_sql', 'at > in_sql()'),
    ('by_row', 'is_late(at)'),
    ('by_default', 'is_fresh(at)'),
    ('by_argument', $$is_fresh(at, 'now')$$),
    ('by_variable', 'passes_on(at)'),
    ('by_result', $$at > to_time('now') - interval '72 hours'$$);
CREATE TABLE shapes (n serial, shape text, query text);
INSERT INTO shapes (shape, query) VALUES
    ('sums', 'SELECT k, count(*), sum(id) FROM events WHERE %s GROUP BY 1'),
    ('lists', 'SELECT k, array_agg(id ORDER BY id) FROM events WHERE %s GROUP BY 1'),
    ('rows', 'SELECT id, k FROM events WHERE %s'),
    ('joined', 'SELECT kind, array_agg(id ORDER BY id) FROM kinds LEFT JOIN events ON events.k = kinds.k AND %s GROUP BY 1');
CREATE VIEW models AS
    SELECT c.n, s.n AS nth, name, name || '_' || shape AS model, query, test FROM cases c, shapes s ORDER BY 1, 2;
SELECT count(strata.set_upkeep(model::regclass, 'finest')) FROM models,
    strata.alter_model(strata.create_full_model(model, format(query, test)), track => true);

-- Gives the scope of the build, or "WRONG" unless the rows are those that a plain bound gives.
CREATE FUNCTION refresh_one(name text, query text, until timestamptz) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    is_right boolean;
BEGIN
    PERFORM strata.refresh(name, until);
    EXECUTE format('SELECT ARRAY(SELECT m::text FROM %I m ORDER BY 1) = ARRAY(SELECT q::text FROM (%s) q ORDER BY 1)',
        name, format(query, $q$at > $1 - interval '72 hours'$q$)) INTO is_right USING until;
    RETURN CASE WHEN is_right AND NOT EXISTS (SELECT FROM strata.verify(name)) THEN
        (SELECT scope FROM strata.builds WHERE model = name::regclass ORDER BY started_at DESC LIMIT 1) ELSE 'WRONG' END;
END $$;
CREATE FUNCTION refresh_all(until timestamptz) RETURNS TABLE (name text, scopes text) LANGUAGE sql AS
    $$SELECT name, string_agg(refresh_one(model, query, until), ', ' ORDER BY nth) FROM models GROUP BY n, name ORDER BY n$$;
SELECT DISTINCT scopes FROM refresh_all('2024-03-06 00:00Z');
SELECT * FROM refresh_all('2024-03-08 00:00Z');

-- A row that changes as it crosses is taken out at the old time.
UPDATE events SET k = 1 - k WHERE id = 4;
DELETE FROM events WHERE id = 5;
SELECT * FROM refresh_all('2024-03-11 00:00Z');

-- The session's own plans hold another time.
SELECT is_late(now()), in_plpgsql() < now();
SELECT count(*) FROM models m, strata.verify(m.model::regclass);

-- A text that names no time of the clock, or is not cast, leaves a model current.
CREATE FUNCTION says(note text, word text) RETURNS boolean STABLE LANGUAGE plpgsql AS 'BEGIN RETURN note = word; END';
CALL strata.materialize('fixed', $$SELECT id FROM events WHERE is_fresh(at, '2024-03-10') AND says(note, 'now')$$);
SELECT state FROM strata.status WHERE model = 'fixed'::regclass;

DROP SCHEMA hidden_clock CASCADE;

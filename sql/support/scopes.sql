\set ECHO none
-- For tests that list their models in a table "queries".

-- Refreshes a model, and gives its scopes. A row that prints otherwise than the query's, with
-- "until" in the clock's place, makes that "WRONG".
CREATE FUNCTION outcome(name text, query text, until timestamptz DEFAULT now()) RETURNS text
    LANGUAGE plpgsql AS $$
DECLARE
    began constant timestamptz := clock_timestamp();
    faults bigint;
BEGIN
    PERFORM strata.refresh(name, until);
    EXECUTE format('WITH stored AS (SELECT m::text FROM %I m), asked AS (SELECT q::text FROM (%s) q)
        SELECT count(*) FROM ((TABLE stored EXCEPT ALL TABLE asked)
            UNION ALL (TABLE asked EXCEPT ALL TABLE stored)) x',
        name, replace(replace(query, 'now()', '$1'), 'current_date', '$1::date')) INTO faults USING until;
    RETURN concat_ws(' ',
        (SELECT coalesce(string_agg(DISTINCT scope, '+'), '-') FROM strata.builds
            WHERE model = name::regclass AND started_at >= began),
        CASE WHEN faults > 0 OR EXISTS (SELECT FROM strata.verify(name)) THEN 'WRONG' END,
        (SELECT string_agg(message, '; ') FROM strata.log
            WHERE model = name::regclass AND started_at >= began));
END $$;

CREATE FUNCTION scopes(until timestamptz DEFAULT now()) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(name || ' ' || outcome(name, query, until), ', ')
        FROM (SELECT * FROM queries ORDER BY n) q);
END $$;
\set ECHO all

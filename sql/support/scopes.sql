\set ECHO none
-- For tests that list their models in a table "queries".

-- Refreshes every model, and gives the scopes of each. A row that prints otherwise than the
-- query's makes that "WRONG".
CREATE FUNCTION scopes() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    each record;
    began timestamptz;
    faults bigint;
    result text[];
BEGIN
    FOR each IN SELECT * FROM queries ORDER BY n LOOP
        began := clock_timestamp();
        PERFORM strata.refresh(each.name);
        EXECUTE format('WITH stored AS (SELECT m::text FROM %I m), asked AS (SELECT q::text FROM (%s) q)
            SELECT count(*) FROM ((TABLE stored EXCEPT ALL TABLE asked)
                UNION ALL (TABLE asked EXCEPT ALL TABLE stored)) x', each.name, each.query) INTO faults;
        result := result || concat_ws(' ', each.name,
            (SELECT coalesce(string_agg(DISTINCT scope, '+'), '-') FROM strata.builds
                WHERE model = each.name::regclass AND started_at >= began),
            CASE WHEN faults > 0 THEN 'WRONG' END,
            (SELECT string_agg(message, '; ') FROM strata.log
                WHERE model = each.name::regclass AND started_at >= began));
    END LOOP;
    RETURN array_to_string(result, ', ');
END $$;
\set ECHO all

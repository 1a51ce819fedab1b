\set ECHO none
-- For the tests of refreshing by key. Creates, in the current schema:
--
-- built(model): refreshes the model, and says what was built of it and how finely, as in
-- "01-02 keys, 01-03 whole". It adds a complaint if plan() had listed other intervals, if the rows
-- then differ from the query's, or if a build by key failed.
--
-- fresh(name, query, grain): makes a tracked model that is kept as finely as can be, and builds
-- it. With a grain, it has a column "day" and covers the first four days of 2020.
\set SHOW_CONTEXT never
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET client_min_messages = warning;

CREATE FUNCTION built(relation regclass, until timestamptz DEFAULT now()) RETURNS text
    LANGUAGE plpgsql AS $$
DECLARE
    began constant timestamptz := clock_timestamp();
    planned tstzmultirange;
    done tstzmultirange;
BEGIN
    SELECT range_agg(coalesce(period, '(,)')) INTO planned
        FROM strata.plan(relation, until) WHERE model = relation;
    SELECT range_agg(coalesce(period, '(,)')) INTO done
        FROM strata.refresh(relation, until) WHERE model = relation;
    RETURN concat_ws('; ',
        (SELECT coalesce(string_agg(concat_ws(' ', to_char(day, 'MM-DD'),
                replace(scope, 'delta', 'keys')), ', ' ORDER BY day), 'nothing')
            FROM strata.builds LEFT JOIN generate_series(lower(period),
                upper(period) - interval '1 day', '1 day') day ON true
            WHERE model = relation AND started_at >= began),
        CASE WHEN planned IS DISTINCT FROM done THEN format('planned %s', planned) END,
        (SELECT 'STALE ' || string_agg(coalesce(to_char(lower(period), 'MM-DD'), 'rows'), ' '
            ORDER BY period) FROM strata.verify(relation)),
        (SELECT string_agg(message, '; ') FROM strata.log
            WHERE model = relation AND started_at >= began));
END $$;

CREATE FUNCTION fresh(name text, query text, grain interval DEFAULT NULL) RETURNS text
    LANGUAGE plpgsql AS $$
BEGIN
    IF grain IS NULL THEN
        PERFORM strata.alter_model(strata.create_full_model(name, query), track => true);
    ELSE
        PERFORM strata.create_model(name, query, 'day', grain, '2020-01-01', stop => '2020-01-05',
            track => true);
    END IF;
    PERFORM strata.set_upkeep(name, 'finest');
    RETURN built(name);
END $$;
\set ECHO all

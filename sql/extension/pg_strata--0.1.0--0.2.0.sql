\echo Use "ALTER EXTENSION pg_strata UPDATE" to load this file. \quit

-- CREATE EXTENSION runs 0.1.0's script and then this one, so a fresh database and an updated one
-- are made by the same statements. What 0.1.0 released keeps its signature and its columns: this
-- script only adds.

--
-- The catalog. src/catalog/records.h has a struct for each table.
--

-- The settings that a model's query always runs under, as they were when it was defined.
CREATE TABLE strata.catalog_settings (
    model regclass,
    name text,
    value text NOT NULL,
    PRIMARY KEY (model, name)
);

-- For an input whose time column counts from 1970, as epoch seconds do: what one stands for.
CREATE TABLE strata.catalog_input_units (
    model regclass,
    input regclass,
    unit interval NOT NULL,
    PRIMARY KEY (model, input)
);

-- Catalog rows from a dump that name a materialized view. See src/ddl/restore.cpp.
CREATE TABLE strata.catalog_postponed (
    catalog text,
    content text,            -- the row, as a literal of that table's type
    relation text NOT NULL,  -- the view that it waits for
    restored_by bigint,      -- the OID of the role that inserted it
    PRIMARY KEY (catalog, content)
);

-- The options that catalog_models has no column for. A model without a row has the defaults.
CREATE TABLE strata.catalog_options (
    model regclass PRIMARY KEY,
    upkeep text NOT NULL,
    lag interval,
    seal_after interval,
    key bigint[] NOT NULL  -- positions, as analysis last found them
);

-- What the writers of a tracked input must know. Without a row, every change leaves a plain mark.
CREATE TABLE strata.catalog_input_columns (
    model regclass,
    input regclass,
    read text[],      -- an UPDATE of no other column matters; NULL for all
    captured text[],  -- NULL if no row is captured
    PRIMARY KEY (model, input)
);

-- See src/catalog/change_times.h.
CREATE TABLE strata.catalog_change_times (
    model regclass,
    id bigint,
    first_interval bigint NOT NULL,
    end_interval bigint NOT NULL,
    changed_at timestamptz NOT NULL,
    PRIMARY KEY (model, id)
);

-- See src/capture/marks.h for these two.
CREATE TABLE strata.catalog_refined_marks (
    model regclass,
    id bigint,
    first_interval bigint NOT NULL,
    end_interval bigint NOT NULL,
    input regclass,
    capture bigint NOT NULL,
    bytes integer NOT NULL,
    changed_at timestamptz NOT NULL,
    PRIMARY KEY (model, id)
);

-- This is source data. Unlogged, it is neither published nor on a standby. Row security shuts out
-- a role that needs no grant, and there are neither statistics nor a TOAST table to read instead.
CREATE UNLOGGED TABLE strata.catalog_captures (
    input regclass,
    id bigint,
    part integer,
    PRIMARY KEY (input, id, part)
);
ALTER TABLE strata.catalog_captures ENABLE ROW LEVEL SECURITY,
    ADD data bytea NOT NULL, ALTER data SET STORAGE PLAIN, ALTER data SET STATISTICS 0;

-- The partial aggregates of an interval's groups: a cache, shut off in the same way.
CREATE UNLOGGED TABLE strata.catalog_partials (
    model regclass,
    id bigint,  -- the interval
    part integer,
    PRIMARY KEY (model, id, part)
);
ALTER TABLE strata.catalog_partials ENABLE ROW LEVEL SECURITY,
    ADD data bytea NOT NULL, ALTER data SET STORAGE PLAIN, ALTER data SET STATISTICS 0;

CREATE TABLE strata.catalog_builds (
    model regclass,
    id bigint,
    from_time timestamptz,
    to_time timestamptz,
    started_at timestamptz NOT NULL,
    duration interval NOT NULL,
    query_time interval NOT NULL,
    reason text NOT NULL,
    caused_by bigint[] NOT NULL,
    scope text NOT NULL,
    method text NOT NULL,
    rows bigint NOT NULL,
    PRIMARY KEY (model, id)
);

--
-- Refreshing by key
--

CREATE FUNCTION strata.set_upkeep(model regclass, upkeep text) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_set_upkeep';
COMMENT ON FUNCTION strata.set_upkeep IS
    'says how finely a model follows its inputs: auto, finest or whole';

CREATE FUNCTION strata.advise(model regclass)
    RETURNS TABLE (input regclass, scope text, obstacle text, remedy text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_advise';
COMMENT ON FUNCTION strata.advise IS
    'says what a change to each input of a model costs, and how to make it less';

GRANT EXECUTE ON FUNCTION strata.set_upkeep, strata.advise TO PUBLIC;

--
-- History that outlives its source
--

CREATE FUNCTION strata.previous_rows() RETURNS SETOF record
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_previous_rows';
COMMENT ON FUNCTION strata.previous_rows IS
    'in the query of a time-range model, gives its own rows of the interval before';

CREATE FUNCTION strata.seal_after(model regclass, age interval) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_seal_after';
COMMENT ON FUNCTION strata.seal_after IS
    'seals each interval of a model once it is this long past its end; NULL reopens them';

GRANT EXECUTE ON FUNCTION strata.previous_rows, strata.seal_after TO PUBLIC;

--
-- Fresh on commit, and saying when it is not
--

CREATE FUNCTION strata.set_lag(model regclass, lag interval) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_set_lag';
COMMENT ON FUNCTION strata.set_lag IS
    'has a background worker refresh a model within this time of a commit; NULL clears';

CREATE FUNCTION strata.monitored_models() RETURNS SETOF regclass
    LANGUAGE c STABLE ROWS 10 AS 'MODULE_PATHNAME', 'strata_monitored_models';
COMMENT ON FUNCTION strata.monitored_models IS 'internal: the models that strata.freshness shows';

CREATE FUNCTION strata.describe_freshness(relation regclass)
    RETURNS TABLE (state text, stale_since timestamptz, lag interval)
    LANGUAGE c STABLE ROWS 1 AS 'MODULE_PATHNAME', 'strata_describe_freshness';
COMMENT ON FUNCTION strata.describe_freshness IS 'internal: a model''s row of strata.freshness';

CREATE VIEW strata.freshness AS
    SELECT * FROM strata.monitored_models() AS model, strata.describe_freshness(model);
COMMENT ON VIEW strata.freshness IS
    'since when each model has been out of date; members of pg_monitor see every model';

GRANT EXECUTE ON FUNCTION strata.set_lag, strata.monitored_models, strata.describe_freshness
    TO PUBLIC;
GRANT SELECT ON strata.freshness TO PUBLIC;

--
-- Moving in, and changing shape
--

CREATE PROCEDURE strata.materialize(name text, query text, lag interval DEFAULT NULL,
    or_replace boolean DEFAULT false)
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_materialize';
COMMENT ON PROCEDURE strata.materialize IS
    'creates and fills a table that follows every change to what its query reads';

CREATE PROCEDURE strata.adopt(relation regclass, query text DEFAULT NULL,
    time_column name DEFAULT NULL, grain interval DEFAULT NULL, time_zone text DEFAULT NULL)
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_adopt';
COMMENT ON PROCEDURE strata.adopt IS
    'makes a model of a materialized view, or of a table and its query, under the same name';

CREATE FUNCTION strata.reshape(model regclass, query text, time_column name DEFAULT NULL,
    grain interval DEFAULT NULL, time_zone text DEFAULT NULL, origin timestamptz DEFAULT NULL,
    discard boolean DEFAULT false) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_reshape';
COMMENT ON FUNCTION strata.reshape IS 'rebuilds a model with other columns or on another grid';

CREATE FUNCTION strata.preview(model regclass, query text, from_time timestamptz DEFAULT NULL,
    to_time timestamptz DEFAULT NULL) RETURNS TABLE (diff bigint, data jsonb)
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_preview';
COMMENT ON FUNCTION strata.preview IS 'lists the rows that another query would remove and add';

GRANT EXECUTE ON ROUTINE strata.materialize, strata.adopt, strata.reshape, strata.preview TO PUBLIC;

--
-- Past one machine
--

CREATE FUNCTION strata.distribute(model regclass, by_column name,
    colocate_with regclass DEFAULT NULL) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_distribute';
COMMENT ON FUNCTION strata.distribute IS 'makes a model a distributed table, on Citus';

GRANT EXECUTE ON FUNCTION strata.distribute TO PUBLIC;

--
-- The views
--

CREATE FUNCTION strata.describe_options(relation regclass) RETURNS TABLE (name text, value text)
    LANGUAGE c STABLE ROWS 10 AS 'MODULE_PATHNAME', 'strata_describe_options';
COMMENT ON FUNCTION strata.describe_options IS 'internal: a model''s rows of strata.options';

CREATE VIEW strata.options AS
    SELECT * FROM strata.visible_models() AS model, strata.describe_options(model);
COMMENT ON VIEW strata.options IS 'every option that is in force for each model, as text';

CREATE FUNCTION strata.describe_builds(relation regclass)
    RETURNS TABLE (period tstzrange, started_at timestamptz, duration interval, query_time interval,
        reason text, caused_by regclass[], scope text, method text, rows bigint)
    LANGUAGE c STABLE ROWS 100 AS 'MODULE_PATHNAME', 'strata_describe_builds';
COMMENT ON FUNCTION strata.describe_builds IS 'internal: a model''s rows of strata.builds';

CREATE VIEW strata.builds AS
    SELECT * FROM strata.visible_models() AS model, strata.describe_builds(model);
COMMENT ON VIEW strata.builds IS 'recent builds: why each was made, how finely, and how long it took';

GRANT EXECUTE ON FUNCTION strata.describe_options, strata.describe_builds TO PUBLIC;
GRANT SELECT ON strata.options, strata.builds TO PUBLIC;

--
-- Who may use the new tables, and what a dump holds of them. The rules are those of 0.1.0's script.
--

DO $$
DECLARE
    not_dumped constant name[] := '{catalog_builds, catalog_captures, catalog_partials}';
    is_live constant text := '(%I::oid IN (SELECT oid FROM pg_catalog.pg_class)) IS NOT FALSE';
    catalog regclass;
    name name;
    grantee text;
BEGIN
    FOR catalog, name IN
        SELECT c.oid, c.relname FROM pg_class c JOIN pg_depend d ON d.objid = c.oid
        WHERE d.classid = 'pg_class'::regclass AND d.deptype = 'e' AND c.relkind = 'r'
          AND d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_strata')
          AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'guard_catalog')
        ORDER BY c.relname
    LOOP
        -- Default privileges may have given something away.
        FOR grantee IN
            SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
            FROM pg_class c, aclexplode(c.relacl) a WHERE c.oid = catalog AND a.grantee <> c.relowner
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', catalog, grantee);
        END LOOP;

        EXECUTE format('CREATE TRIGGER check_restored_row BEFORE INSERT ON %s
            FOR EACH ROW EXECUTE FUNCTION strata.check_restored_row()', catalog);
        EXECUTE format('CREATE TRIGGER guard_catalog BEFORE %s UPDATE OR DELETE OR TRUNCATE ON %s
            EXECUTE FUNCTION strata.guard_catalog()',
            CASE WHEN name = ANY (not_dumped) THEN 'INSERT OR' END, catalog);
        CONTINUE WHEN name = ANY (not_dumped);
        EXECUTE format('GRANT SELECT, INSERT ON %s TO pg_database_owner', catalog);

        -- A row may outlast a relation that it names.
        PERFORM pg_extension_config_dump(catalog, concat('WHERE ', string_agg(
            format(is_live, attname), ' AND ' ORDER BY attnum)))
        FROM pg_attribute WHERE attrelid = catalog AND atttypid = 'regclass'::regtype
        HAVING count(*) > 0;
    END LOOP;
END
$$;

-- pg_dump may create a materialized view after it has loaded all tables, and one unknown regclass
-- fails the load of a whole table. So rows that name one are dumped as rows of catalog_postponed.
DO $$
DECLARE
    views constant text := $q$(SELECT oid FROM pg_catalog.pg_class WHERE relkind = 'm')$q$;
    postponed text := 'WHERE false';
    catalog text;
    owner text;
    relation text;
    is_live text;
BEGIN
    FOR catalog, owner, relation IN VALUES ('catalog_inputs', 'model', 'input'),
        ('catalog_input_names', 'model', 'input'), ('catalog_input_units', 'model', 'input'),
        ('catalog_frontiers', 'source', 'source')
    LOOP
        is_live := format('%I::oid IN (SELECT oid FROM pg_catalog.pg_class)', owner);
        PERFORM pg_extension_config_dump(format('strata.%I', catalog)::regclass,
            format('WHERE %s AND (%I::oid IN %s) IS NOT TRUE', is_live, relation, views));
        postponed := postponed || format(
            ' UNION ALL SELECT %L, c::text, %I::text, NULL FROM strata.%I c WHERE %s AND %I::oid IN %s',
            catalog, relation, catalog, is_live, relation, views);
    END LOOP;
    PERFORM pg_extension_config_dump('strata.catalog_postponed', postponed);
END
$$;

\echo Use "ALTER EXTENSION pg_strata UPDATE" to load this file. \quit

-- The result must equal what pg_strata--0.3.0.sql makes, which also says what each object is for.
-- Users' grants stay as they are.

COMMENT ON EXTENSION pg_strata IS 'tables that are kept equal to their queries, incrementally';
COMMENT ON SCHEMA strata IS 'tables that are kept equal to their queries';

--
-- New tables and columns
--

-- A session that still has an older library would write to these three unnoticed. It checks the
-- types of their columns, so with other types it fails instead.
ALTER TABLE strata.catalog_intervals ALTER message TYPE varchar;
ALTER TABLE strata.catalog_change_times ALTER id TYPE numeric;
ALTER TABLE strata.catalog_refined_marks ALTER bytes TYPE bigint;

-- The library of 0.1.0 checks no types, but finds this index by name.
ALTER INDEX strata.catalog_inputs_input_idx RENAME TO catalog_inputs_readers_idx;

-- The first build of each interval after the update is whole, and needs neither.
TRUNCATE strata.catalog_captures, strata.catalog_partials;

ALTER TABLE strata.catalog_partials DROP CONSTRAINT catalog_partials_pkey;
-- An old snapshot keeps every version of a row. A check for uniqueness would visit them all, and so
-- would a backward scan of deduplicated entries.
CREATE INDEX catalog_partials_order ON strata.catalog_partials (model, id, part)
    WITH (deduplicate_items = off);

ALTER TABLE strata.catalog_changes
    ADD capture bigint DEFAULT 0,
    ADD input_oid bigint NOT NULL DEFAULT 0,
    ADD removes boolean NOT NULL DEFAULT true,
    ADD changed_at timestamptz,
    ADD bytes integer NOT NULL DEFAULT 0,
    ADD doubt boolean NOT NULL DEFAULT false,
    DROP CONSTRAINT catalog_changes_pkey,
    ADD PRIMARY KEY (model, capture, id);

CREATE UNLOGGED TABLE strata.catalog_experience (
    model regclass PRIMARY KEY,  -- or a layer
    pace bigint NOT NULL,
    lost_change bigint NOT NULL,
    losses integer NOT NULL,
    pause integer NOT NULL
);

CREATE TABLE strata.catalog_ledgers (
    model regclass PRIMARY KEY,
    intact boolean NOT NULL,
    chained boolean NOT NULL,
    needs_reshape boolean NOT NULL,
    may_lose_past boolean NOT NULL,
    open_start boolean NOT NULL,
    earliest_mark bigint,
    sequence_file bigint,
    empty_since timestamptz,
    looked_at timestamptz NOT NULL,
    oldest_running timestamptz NOT NULL,
    undated bigint[] NOT NULL,
    undated_since timestamptz[] NOT NULL,
    clock timestamptz,
    clock_due timestamptz NOT NULL
);

CREATE TABLE strata.catalog_ranges (
    model regclass,
    first_interval bigint,
    end_interval bigint NOT NULL,
    built boolean NOT NULL,
    changed boolean NOT NULL,
    restated boolean NOT NULL,
    discardable boolean NOT NULL,
    sealed boolean NOT NULL,
    closed boolean NOT NULL,
    starts_chain boolean NOT NULL,
    query_version bigint,
    exact_under bigint,
    built_at_horizon bigint,
    changed_at timestamptz,
    written_by bigint[] NOT NULL,
    removed_by bigint[] NOT NULL,
    awaiting bigint[] NOT NULL,
    attempts bigint,
    last_error text,
    PRIMARY KEY (model, first_interval)
);

CREATE TABLE strata.catalog_holdings (
    model regclass,
    position integer,
    input regclass,
    name text NOT NULL,
    since timestamptz NOT NULL,
    lowest_bound text NOT NULL,
    time_column text NOT NULL,
    column_number integer NOT NULL,
    times bigint[] NOT NULL,
    rows bigint[] NOT NULL,
    oldest_needed timestamptz,
    suspect bigint[] NOT NULL,
    drop_excused boolean NOT NULL,
    PRIMARY KEY (model, position)
);

CREATE TABLE strata.catalog_default_rows (
    source regclass PRIMARY KEY,
    end_key bigint NOT NULL
);

ALTER TABLE strata.catalog_log ENABLE ROW LEVEL SECURITY,
    ALTER message SET STATISTICS 0, ALTER detail SET STATISTICS 0, ALTER hint SET STATISTICS 0;

CREATE TABLE strata.catalog_fingerprints (
    model regclass PRIMARY KEY,
    query_version bigint NOT NULL,
    built bigint[] NOT NULL,
    seen bigint[] NOT NULL,
    outdated_since timestamptz,
    renamed_query text,
    before_renames bigint[] NOT NULL,
    lost_relations text[] NOT NULL
);

CREATE UNLOGGED TABLE strata.catalog_layers (
    model regclass PRIMARY KEY,
    digest bigint NOT NULL,
    tables bigint[] NOT NULL,
    digests bigint[] NOT NULL,
    sizes bigint[] NOT NULL,
    unused_fills integer NOT NULL,
    builds_to_skip integer NOT NULL
);

CREATE SCHEMA strata_parts;
COMMENT ON SCHEMA strata_parts IS 'the layers of models of pg_strata';

-- Default privileges may have given the schema away.
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
        FROM pg_namespace, aclexplode(nspacl) a WHERE nspname = 'strata_parts' AND a.grantee <> nspowner
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA strata_parts FROM %s', grantee);
    END LOOP;
END
$$;
GRANT USAGE ON SCHEMA strata_parts TO PUBLIC;

CREATE TABLE strata.catalog_dumped_rows (
    model regclass,
    first_interval bigint,
    end_interval bigint NOT NULL,
    PRIMARY KEY (model, first_interval)
);

--
-- New and changed functions and views. A new one needs its own GRANT.
--

CREATE FUNCTION strata.filled_ranges(relation regclass)
    RETURNS TABLE (first_interval bigint, end_interval bigint)
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_filled_ranges';
COMMENT ON FUNCTION strata.filled_ranges IS 'internal: tells a dump which tables of a model hold rows';
GRANT EXECUTE ON FUNCTION strata.filled_ranges TO PUBLIC;

CREATE FUNCTION strata.describe_layers(relation regclass)
    RETURNS TABLE (layer integer, query text, key name[], rows bigint, size bigint)
    LANGUAGE c STABLE ROWS 2 AS 'MODULE_PATHNAME', 'strata_describe_layers';
COMMENT ON FUNCTION strata.describe_layers IS 'internal: a model''s rows of strata.layers';

CREATE VIEW strata.layers AS
    SELECT * FROM strata.visible_models() AS model, strata.describe_layers(model);
COMMENT ON VIEW strata.layers IS 'the hidden tables that hold parts of the queries of your models';
GRANT EXECUTE ON FUNCTION strata.describe_layers TO PUBLIC;
GRANT SELECT ON strata.layers TO PUBLIC;



CREATE FUNCTION strata.definition(model regclass) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_definition';
COMMENT ON FUNCTION strata.definition IS 'gives SQL that makes a model, and that can be run again';
GRANT EXECUTE ON FUNCTION strata.definition TO PUBLIC;

CREATE FUNCTION strata.pending_rows(model anyelement) RETURNS SETOF anyelement
    LANGUAGE c STABLE SUPPORT strata.live_rows_support AS 'MODULE_PATHNAME', 'strata_live_rows';
COMMENT ON FUNCTION strata.pending_rows IS 'internal: the rows that a live view adds to the stored ones';

CREATE FUNCTION strata.is_superseded(model anyelement, stored_in oid, address tid, at anycompatible)
    RETURNS boolean
    LANGUAGE c STABLE SUPPORT strata.live_rows_support AS 'MODULE_PATHNAME', 'strata_is_superseded';
COMMENT ON FUNCTION strata.is_superseded IS 'internal: whether a live view leaves out a stored row';
GRANT EXECUTE ON FUNCTION strata.pending_rows, strata.is_superseded TO PUBLIC;

COMMENT ON FUNCTION strata.create_live_view IS
    'creates a view that adds a model''s pending changes to its stored rows';

CREATE OR REPLACE FUNCTION strata.create_model(name text, query text, time_column name,
    grain interval, start timestamptz, lookback integer DEFAULT 0, time_zone text DEFAULT NULL,
    origin timestamptz DEFAULT NULL, stop timestamptz DEFAULT NULL, delay interval DEFAULT '0',
    allow_partial boolean DEFAULT false, batch_size integer DEFAULT NULL,
    partition_width interval DEFAULT NULL, publish text DEFAULT 'auto',
    retention interval DEFAULT NULL, track boolean DEFAULT NULL, history interval DEFAULT NULL,
    or_replace boolean DEFAULT false) RETURNS regclass
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_create_model';

--
-- Who may write the new tables
--

DO $$
DECLARE
    catalog regclass;
    is_dumped boolean;
    grantee text;
BEGIN
    FOR catalog, is_dumped IN
        SELECT oid, relpersistence = 'p' AND relname NOT IN ('catalog_log', 'catalog_builds')
        FROM pg_class c WHERE relnamespace = 'strata'::regnamespace AND relkind = 'r'
          AND EXISTS (SELECT FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
                      WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'
                        AND extname = 'pg_strata')
          AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'guard_catalog')
        ORDER BY relname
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
            CASE WHEN NOT is_dumped THEN 'INSERT OR' END, catalog);
        IF is_dumped THEN
            EXECUTE format('GRANT SELECT, INSERT ON %s TO pg_database_owner', catalog);
            PERFORM pg_extension_config_dump(catalog, '');
        END IF;
    END LOOP;
END
$$;

CREATE OR REPLACE TRIGGER guard_catalog BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE
    ON strata.catalog_log EXECUTE FUNCTION strata.guard_catalog();

--
-- What a dump holds of the catalog
--

DO $$
DECLARE
    views constant text := $q$(SELECT oid FROM pg_catalog.pg_class WHERE relkind = 'm')$q$;
    postponed text := 'WHERE false';
    catalog regclass;
    name name;
    is_live text;
    source name;
BEGIN
    FOR catalog, name IN
        SELECT c.oid, relname FROM pg_extension JOIN pg_class c ON c.oid = ANY (extconfig)
        WHERE extname = 'pg_strata' AND relname <> 'catalog_postponed' ORDER BY relname
    LOOP
        -- A row can outlast a relation in its key, as when a writer logs a change for a model that
        -- is being dropped. It would be dumped with a bare OID, which means some other relation in
        -- another cluster.
        SELECT string_agg(format('%I::oid IN (SELECT oid FROM pg_catalog.pg_class)', attname),
                          ' AND ' ORDER BY attnum) INTO is_live
        FROM pg_attribute JOIN pg_index ON indrelid = attrelid AND indisprimary
        WHERE attrelid = catalog AND attnum = ANY (indkey) AND atttypid = 'regclass'::regtype;

        -- pg_dump may create a materialized view after it has loaded all tables, and one unknown
        -- regclass fails the load of a whole table. So a row that names a materialized view is
        -- dumped as a row of catalog_postponed.
        SELECT attname INTO source FROM pg_attribute
        WHERE attrelid = catalog AND attname IN ('input', 'source');
        IF FOUND THEN
            postponed := postponed || format(
                ' UNION ALL SELECT %L, c::text, %I::text, NULL FROM strata.%I c'
                ' WHERE %s AND %I::oid IN %s', name, source, name, is_live, source, views);
            is_live := format('%s AND (%I::oid IN %s) IS NOT TRUE', is_live, source, views);
        END IF;
        PERFORM pg_extension_config_dump(catalog, 'WHERE ' || is_live);
    END LOOP;
    PERFORM pg_extension_config_dump('strata.catalog_postponed', postponed);
END
$$;

-- A dump says which tables of each model held rows, since it may be told to leave their data out.
SELECT pg_extension_config_dump('strata.catalog_dumped_rows', 'WHERE false UNION ALL
    SELECT model, r.* FROM strata.catalog_progress, strata.filled_ranges(model) r');

-- A swap that commits between a dump's snapshot and its locks puts rows in the dump that are newer
-- than its catalog. The dump's snapshot then shows a file that the table no longer has, and the
-- ledger is dumped as not intact: once restored, the model and its dependents are rebuilt.
DO $$
DECLARE
    is_live constant text := 'model::oid IN (SELECT oid FROM pg_catalog.pg_class)';
    is_swapped constant text := 'EXISTS (SELECT FROM pg_catalog.pg_class c
        WHERE c.oid = ANY (model::oid || ARRAY(SELECT inhrelid FROM pg_catalog.pg_inherits
                                               WHERE inhparent = model))
          AND c.relfilenode <> pg_catalog.pg_relation_filenode(c.oid))';
BEGIN
    PERFORM pg_extension_config_dump('strata.catalog_ledgers', format(
        $q$WHERE %1$s AND NOT %2$s UNION ALL
           SELECT (pg_catalog.jsonb_populate_record(l, '{"intact": false}')).*
           FROM strata.catalog_ledgers l WHERE %1$s AND %2$s$q$, is_live, is_swapped));
    PERFORM pg_extension_config_dump('strata.catalog_intervals',
        format($q$WHERE %s AND (mark <> 'intact' OR NOT %s)$q$, is_live, is_swapped));
END
$$;

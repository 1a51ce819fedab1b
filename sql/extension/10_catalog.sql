\echo Use "CREATE EXTENSION pg_strata" to load this file. \quit

-- The extension is trusted, so this script may run, as a superuser, for a role that is none. That
-- role would own a schema named in the control file, and could fill it beforehand with overloads for
-- this script, or a superuser's next call, to pick. So the script runs in pg_catalog and makes the
-- schema itself. As a member of the extension, the schema also stays out of dumps.
DO $$
BEGIN
    CREATE SCHEMA strata;
EXCEPTION WHEN duplicate_schema THEN
    RAISE duplicate_schema USING MESSAGE = 'schema "strata" already exists',
        DETAIL = 'pg_strata makes its own schema, so that no other role has a hand in what it holds.',
        HINT = 'Drop or rename that schema.';
END
$$;
COMMENT ON SCHEMA strata IS 'tables built from a query and kept up to date a slice at a time';

--
-- The catalog. src/catalog/records.h lists the same columns in the same order.
--
-- Everything here must mean the same in another cluster. Relations are regclass, the one reg* type
-- that pg_upgrade accepts. A model's columns are known by position, which a dump keeps because none
-- can be dropped; a source's by name. Intervals are known by their number on the model's grid, and
-- a model without a time column is the single interval 0.
--

CREATE TABLE strata.catalog_models (
    model regclass PRIMARY KEY,
    kind text NOT NULL,
    query text NOT NULL,              -- as it was typed
    stored_query regclass,            -- the view that holds it; NULL if that was dropped
    query_version bigint NOT NULL,
    self_contained boolean NOT NULL,  -- it depends on nothing but its inputs' rows
    time_zone text NOT NULL,
    search_path text NOT NULL,        -- for the functions that it calls
    time_column integer,
    grain interval,
    origin timestamptz,
    start timestamptz,
    stop timestamptz,
    lookback integer NOT NULL,
    delay interval NOT NULL,
    allow_partial boolean NOT NULL,
    batch_size integer CHECK (batch_size > 0),
    partition_width interval,
    publish text NOT NULL,
    retention interval,
    track boolean NOT NULL,
    history interval,
    history_table regclass,
    cursor_column integer,
    unique_key bigint[] NOT NULL,
    overlap text,
    paused boolean NOT NULL,
    CHECK (kind IN ('time_range', 'cursor', 'full')),
    CHECK ((kind = 'time_range') = (time_column IS NOT NULL)),
    CHECK ((kind = 'cursor') = (cursor_column IS NOT NULL))
);

CREATE TABLE strata.catalog_progress (
    model regclass PRIMARY KEY,
    version bigint NOT NULL,
    since timestamptz NOT NULL,         -- where retention cut, or what was inherited from the inputs
    last_success timestamptz,
    served_until timestamptz NOT NULL,  -- scheduled times up to here have had their refresh
    failures bigint NOT NULL,           -- failed runs in a row
    failing_since timestamptz,
    retry_at timestamptz,
    last_error text,
    floor text,                         -- no row will turn up below this value of the cursor
    next_floor text,                    -- nor below this, once the awaited transactions have ended
    resume_at text                      -- how far a first load in batches has come
);

-- The ledger (src/core/ledger.h), as marks on ranges of intervals.
CREATE TABLE strata.catalog_intervals (
    model regclass,
    mark text,
    value bigint,
    first_interval bigint,
    end_interval bigint NOT NULL,
    message text,
    PRIMARY KEY (model, mark, value, first_interval)
);

CREATE TABLE strata.catalog_inputs (
    model regclass,
    input regclass,
    time_column text,
    time_zone text,             -- in which the query reads that column, if not in the model's
    before interval NOT NULL,
    after interval NOT NULL,
    declared boolean NOT NULL,  -- the column and margins were set, and are not to be inferred
    track boolean,              -- as set for this input
    tracked boolean NOT NULL,   -- whether its changes do reach the change log
    PRIMARY KEY (model, input)
);
CREATE INDEX catalog_inputs_input_idx ON strata.catalog_inputs (input);

-- The names under which a model found its inputs. See src/engine/define/succession.h.
CREATE TABLE strata.catalog_input_names (
    model regclass,
    name text,
    input regclass,  -- NULL once it is dropped; the rest is then what had been declared for it
    time_column text,
    before interval NOT NULL,
    after interval NOT NULL,
    track boolean,
    since timestamptz NOT NULL,
    upper timestamptz NOT NULL,
    PRIMARY KEY (model, name)
);

-- See src/catalog/change_log.h.
CREATE TABLE strata.catalog_changes (
    model regclass,
    id bigint,
    first_interval bigint NOT NULL,
    end_interval bigint NOT NULL,
    PRIMARY KEY (model, id)
);

CREATE TABLE strata.catalog_frontiers (
    source regclass PRIMARY KEY,
    since timestamptz NOT NULL,
    upper timestamptz NOT NULL
);

CREATE TABLE strata.catalog_schedules (
    model regclass,
    position integer,
    every interval,
    anchor timestamptz NOT NULL,
    served boolean NOT NULL,
    PRIMARY KEY (model, position)
);

CREATE TABLE strata.catalog_audits (
    model regclass,
    name text,
    query text NOT NULL,
    stored_query regclass,
    blocking boolean NOT NULL,
    PRIMARY KEY (model, name)
);

-- The versions of a model with history that can still be read.
CREATE TABLE strata.catalog_versions (
    model regclass,
    version bigint,
    published_at timestamptz NOT NULL,
    PRIMARY KEY (model, version)
);

CREATE TABLE strata.catalog_live_views (
    model regclass,
    view regclass,
    PRIMARY KEY (model, view)
);

CREATE TABLE strata.catalog_log (
    model regclass,
    id bigint,
    from_time timestamptz,
    to_time timestamptz,
    started_at timestamptz NOT NULL,
    duration interval NOT NULL,
    method text,
    rows bigint,
    sqlstate text,
    message text,
    detail text,
    hint text,
    PRIMARY KEY (model, id)
);

--
-- Who may write it, and what a dump holds of it.
--
-- The extension itself writes below SQL, where neither privileges nor triggers apply. The database's
-- owner may read and insert, so that it can dump and restore, and one trigger keeps what it inserts
-- to its own relations. The other stops a role that needs no grant, such as pg_write_all_data.
--

CREATE FUNCTION strata.check_restored_row() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_check_restored_row';
COMMENT ON FUNCTION strata.check_restored_row() IS 'internal: admits catalog rows from a dump';

CREATE FUNCTION strata.guard_catalog() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied for table %s', TG_TABLE_NAME),
            HINT = 'Change a model with the functions of pg_strata.';
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION strata.guard_catalog() IS 'internal: refuses direct changes to the catalog';

DO $$
DECLARE
    catalog regclass;
    relation name;
    grantee text;
BEGIN
    -- Default privileges may have given something away.
    FOR grantee IN
        SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
        FROM pg_default_acl, aclexplode(defaclacl) a WHERE a.grantee <> defaclrole
           AND defaclrole = (SELECT oid FROM pg_roles WHERE rolname = current_user)
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA strata FROM %s', grantee);
        EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA strata FROM %s', grantee);
    END LOOP;

    FOR catalog, relation IN
        SELECT c.oid, a.attname FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE c.relnamespace = 'strata'::regnamespace AND c.relkind = 'r' AND a.attnum = 1
        ORDER BY c.relname
    LOOP
        EXECUTE format('CREATE TRIGGER check_restored_row BEFORE INSERT ON %s
            FOR EACH ROW EXECUTE FUNCTION strata.check_restored_row()', catalog);
        EXECUTE format('CREATE TRIGGER guard_catalog BEFORE UPDATE OR DELETE OR TRUNCATE ON %s
            EXECUTE FUNCTION strata.guard_catalog()', catalog);
        CONTINUE WHEN catalog = 'strata.catalog_log'::regclass;
        EXECUTE format('GRANT SELECT, INSERT ON %s TO pg_database_owner', catalog);

        -- A writer can log a change for a model that is being dropped. That row would be dumped
        -- with a bare OID, which means some other relation in another cluster.
        PERFORM pg_extension_config_dump(catalog,
            format('WHERE %I::oid IN (SELECT oid FROM pg_catalog.pg_class)', relation));
    END LOOP;
END
$$;

GRANT USAGE ON SCHEMA strata TO PUBLIC;

-- A swap that commits between a dump's snapshot and its locks puts rows in the dump that are newer
-- than its catalog. The dump's snapshot then shows a file that the table no longer has, and the
-- model goes without its "intact" mark: once restored, it and its dependents are rebuilt.
SELECT pg_extension_config_dump('strata.catalog_intervals', $$
    WHERE model::oid IN (SELECT oid FROM pg_catalog.pg_class) AND (mark <> 'intact' OR NOT EXISTS (
        SELECT FROM pg_catalog.pg_class c
        WHERE c.oid = ANY (model::oid || ARRAY(SELECT inhrelid FROM pg_catalog.pg_inherits
                                               WHERE inhparent = model))
          AND c.relfilenode <> pg_catalog.pg_relation_filenode(c.oid)))
$$);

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
COMMENT ON SCHEMA strata IS 'tables that are kept equal to their queries';

CREATE SCHEMA strata_parts;
COMMENT ON SCHEMA strata_parts IS 'the layers of models of pg_strata';

-- Default privileges may have given the schemas away.
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
        FROM pg_namespace, aclexplode(nspacl) a
        WHERE nspname IN ('strata', 'strata_parts') AND a.grantee <> nspowner
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA strata, strata_parts FROM %s', grantee);
    END LOOP;
END
$$;
-- A model's owner finds its layers by name. Each is closed to all other roles.
GRANT USAGE ON SCHEMA strata, strata_parts TO PUBLIC;

--
-- The catalog: what was defined. src/catalog/ has a struct for each table.
--
-- What is dumped must mean the same in another cluster. Relations are regclass, the one reg* type
-- that pg_upgrade accepts. A model's columns are known by position, which a dump keeps because none
-- can be dropped; a source's by name. Intervals are known by their number on the model's grid, and
-- a model without a time column is the single interval 0.
--
-- A dump copies into tables and columns by name, so those that a release has dumped must stay.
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

-- More options of a model.
CREATE TABLE strata.catalog_options (
    model regclass PRIMARY KEY,
    upkeep text NOT NULL,
    lag interval,
    seal_after interval,
    key bigint[] NOT NULL  -- positions, as analysis last found them
);

-- See src/catalog/fingerprints.h for these two.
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

CREATE TABLE strata.catalog_dumped_rows (
    model regclass,
    first_interval bigint,
    end_interval bigint NOT NULL,
    PRIMARY KEY (model, first_interval)
);

-- See src/model/pinned_settings.h.
CREATE TABLE strata.catalog_settings (
    model regclass,
    name text,
    value text NOT NULL,
    PRIMARY KEY (model, name)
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
CREATE INDEX catalog_inputs_readers_idx ON strata.catalog_inputs (input);

-- For an input whose time column counts from 1970, as epoch seconds do: what one stands for.
CREATE TABLE strata.catalog_input_units (
    model regclass,
    input regclass,
    unit interval NOT NULL,
    PRIMARY KEY (model, input)
);

-- The names under which a model found its inputs. See src/define/replaced_inputs.h.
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

-- What the writers of a tracked input must know. Without a row, every change leaves a plain mark.
CREATE TABLE strata.catalog_input_columns (
    model regclass,
    input regclass,
    read text[],      -- an UPDATE of no other column matters; NULL for all
    captured text[],  -- NULL if no row is captured
    PRIMARY KEY (model, input)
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

CREATE TABLE strata.catalog_live_views (
    model regclass,
    view regclass,
    PRIMARY KEY (model, view)
);

-- Catalog rows from a dump that name a materialized view. See src/ddl/restore.cpp.
CREATE TABLE strata.catalog_postponed (
    catalog text,
    content text,            -- the row, as a literal of that table's type
    relation text NOT NULL,  -- the view that it waits for
    restored_by bigint,      -- the OID of the role that inserted it
    PRIMARY KEY (catalog, content)
);

--
-- The catalog: what has been built, and what has changed since.
--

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

-- The ledger (src/core/ledger.h): what holds for a model as a whole.
CREATE TABLE strata.catalog_ledgers (
    model regclass PRIMARY KEY,
    intact boolean NOT NULL,              -- false if a dump has rows that are newer than this
    chained boolean NOT NULL,             -- the query reads previous_rows()
    needs_reshape boolean NOT NULL,
    may_lose_past boolean NOT NULL,
    open_start boolean NOT NULL,          -- an older row moves its start back
    earliest_mark bigint,                 -- of those that began below all that was built
    sequence_file bigint,                 -- the OID and file of the sequence behind its cursor
    empty_since timestamptz,
    looked_at timestamptz NOT NULL,       -- when a build last listed the open transactions
    oldest_running timestamptz NOT NULL,  -- when the oldest of them began
    undated bigint[] NOT NULL,            -- those of unknown start
    undated_since timestamptz[] NOT NULL, -- the earliest that each can have begun
    clock timestamptz,                    -- what now() gave in the last build of a full model
    clock_due timestamptz NOT NULL        -- when time alone could first change a row
);

-- What holds for each run of intervals that are alike.
CREATE TABLE strata.catalog_ranges (
    model regclass,
    first_interval bigint,
    end_interval bigint NOT NULL,
    built boolean NOT NULL,
    changed boolean NOT NULL,
    restated boolean NOT NULL,
    discardable boolean NOT NULL,  -- restated with discard => true
    sealed boolean NOT NULL,       -- whatever the frontiers say
    closed boolean NOT NULL,       -- by seal_after
    starts_chain boolean NOT NULL,
    query_version bigint,
    exact_under bigint,            -- a digest of the query that the rows equal
    built_at_horizon bigint,       -- while a lookback is still to come
    changed_at timestamptz,
    written_by bigint[] NOT NULL,  -- the OIDs of the inputs that were inserted into or updated
    removed_by bigint[] NOT NULL,  -- of those that may have lost rows; 0 for DDL
    awaiting bigint[] NOT NULL,    -- transactions that were open during the build
    attempts bigint,               -- failed builds in a row
    last_error text,
    PRIMARY KEY (model, first_interval)
);

-- How each table that a model's history comes from began at its last build. See src/core/purge.h.
CREATE TABLE strata.catalog_holdings (
    model regclass,
    position integer,
    input regclass,                 -- NULL once it is dropped
    name text NOT NULL,
    since timestamptz NOT NULL,
    lowest_bound text NOT NULL,     -- of its lowest range partition
    time_column text NOT NULL,
    column_number integer NOT NULL,
    times bigint[] NOT NULL,        -- its census: up to each of these values of that column,
    rows bigint[] NOT NULL,         -- it had so many rows
    oldest_needed timestamptz,      -- if every interval depends on all its earlier rows
    suspect bigint[] NOT NULL,      -- the first and end of each range of intervals that read lost rows
    drop_excused boolean NOT NULL,
    PRIMARY KEY (model, position)
);

-- A source's declared "since" vouches for the rows of its default partition below this key.
CREATE TABLE strata.catalog_default_rows (
    source regclass PRIMARY KEY,
    end_key bigint NOT NULL
);

-- The change log. See src/catalog/change_log.h and src/capture/marks.h.
CREATE TABLE strata.catalog_changes (
    model regclass,
    id bigint,
    first_interval bigint NOT NULL,
    end_interval bigint NOT NULL,
    capture bigint DEFAULT 0,              -- the id in catalog_captures; 0 for a plain mark
    input_oid bigint NOT NULL DEFAULT 0,   -- what was written to; 0 for DDL, or if unknown
    removes boolean NOT NULL DEFAULT true, -- it may have lost rows
    changed_at timestamptz,
    bytes integer NOT NULL DEFAULT 0,      -- the capture's size
    doubt boolean NOT NULL DEFAULT false,  -- nothing is owed, but the next build must be whole
    PRIMARY KEY (model, capture, id)
);

-- The versions of a model with history that can still be read.
CREATE TABLE strata.catalog_versions (
    model regclass,
    version bigint,
    published_at timestamptz NOT NULL,
    PRIMARY KEY (model, version)
);

--
-- The catalog: where a dump of 0.1.0 or 0.2.0 puts its ledgers. See src/catalog/released_ledger.h.
--

CREATE TABLE strata.catalog_intervals (
    model regclass,
    mark text,
    value bigint,
    first_interval bigint,
    end_interval bigint NOT NULL,
    message varchar,
    PRIMARY KEY (model, mark, value, first_interval)
);

CREATE TABLE strata.catalog_change_times (
    model regclass,
    id numeric,
    first_interval bigint NOT NULL,
    end_interval bigint NOT NULL,
    changed_at timestamptz NOT NULL,
    PRIMARY KEY (model, id)
);

CREATE TABLE strata.catalog_refined_marks (
    model regclass,
    id bigint,
    first_interval bigint NOT NULL,
    end_interval bigint NOT NULL,
    input regclass,
    capture bigint NOT NULL,
    bytes bigint NOT NULL,
    changed_at timestamptz NOT NULL,
    PRIMARY KEY (model, id)
);

--
-- The catalog: logs and caches, which are not dumped.
--

-- Its texts may quote rows. Row security shuts out a role that needs no grant.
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
ALTER TABLE strata.catalog_log ENABLE ROW LEVEL SECURITY,
    ALTER message SET STATISTICS 0, ALTER detail SET STATISTICS 0, ALTER hint SET STATISTICS 0;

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

-- See src/catalog/layers.h.
CREATE UNLOGGED TABLE strata.catalog_layers (
    model regclass PRIMARY KEY,
    digest bigint NOT NULL,
    tables bigint[] NOT NULL,
    digests bigint[] NOT NULL,
    sizes bigint[] NOT NULL,
    unused_fills integer NOT NULL,
    builds_to_skip integer NOT NULL
);

-- Copies of changed source rows. Unlogged, they are neither published nor on a standby. Row security
-- shuts out a role that needs no grant, and there are neither statistics nor a TOAST table to read.
CREATE UNLOGGED TABLE strata.catalog_captures (
    input regclass,
    id bigint,
    part integer,
    PRIMARY KEY (input, id, part)
);
ALTER TABLE strata.catalog_captures ENABLE ROW LEVEL SECURITY,
    ADD data bytea NOT NULL, ALTER data SET STORAGE PLAIN, ALTER data SET STATISTICS 0;

-- The partial aggregates of an interval's groups, shut off in the same way.
CREATE UNLOGGED TABLE strata.catalog_partials (
    model regclass NOT NULL,
    id bigint NOT NULL,  -- the interval
    part integer NOT NULL
);
ALTER TABLE strata.catalog_partials ENABLE ROW LEVEL SECURITY,
    ADD data bytea NOT NULL, ALTER data SET STORAGE PLAIN, ALTER data SET STATISTICS 0;
-- An old snapshot keeps every version of a row. A check for uniqueness would visit them all, and so
-- would a backward scan of deduplicated entries.
CREATE INDEX catalog_partials_order ON strata.catalog_partials (model, id, part)
    WITH (deduplicate_items = off);

-- See src/core/experience.h.
CREATE UNLOGGED TABLE strata.catalog_experience (
    model regclass PRIMARY KEY,  -- or a layer
    pace bigint NOT NULL,
    lost_change bigint NOT NULL,
    losses integer NOT NULL,
    pause integer NOT NULL
);

--
-- Who may write the catalog.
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
    is_dumped boolean;
    grantee text;
BEGIN
    FOR catalog, is_dumped IN
        SELECT oid, relpersistence = 'p' AND relname NOT IN ('catalog_log', 'catalog_builds')
        FROM pg_class c WHERE relnamespace = 'strata'::regnamespace AND relkind = 'r'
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

--
-- What a dump holds of the catalog.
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

--
-- Defining models
--

CREATE PROCEDURE strata.materialize(name text, query text, lag interval DEFAULT NULL,
    or_replace boolean DEFAULT false)
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_materialize';
COMMENT ON PROCEDURE strata.materialize IS
    'creates and fills a table that follows every change to what its query reads';

CREATE FUNCTION strata.create_model(name text, query text, time_column name, grain interval,
    start timestamptz, lookback integer DEFAULT 0, time_zone text DEFAULT NULL,
    origin timestamptz DEFAULT NULL, stop timestamptz DEFAULT NULL, delay interval DEFAULT '0',
    allow_partial boolean DEFAULT false, batch_size integer DEFAULT NULL,
    partition_width interval DEFAULT NULL, publish text DEFAULT 'auto',
    retention interval DEFAULT NULL, track boolean DEFAULT NULL, history interval DEFAULT NULL,
    or_replace boolean DEFAULT false) RETURNS regclass
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_create_model';
COMMENT ON FUNCTION strata.create_model IS
    'creates a table that is kept equal to a query, one interval of time at a time';

CREATE FUNCTION strata.create_cursor_model(name text, query text, cursor_column name,
    unique_key name[] DEFAULT NULL, overlap text DEFAULT NULL, time_zone text DEFAULT NULL,
    history interval DEFAULT NULL, or_replace boolean DEFAULT false) RETURNS regclass
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_create_cursor_model';
COMMENT ON FUNCTION strata.create_cursor_model IS
    'creates a table that takes a query''s new rows by a rising column, each exactly once';

CREATE FUNCTION strata.create_full_model(name text, query text, time_zone text DEFAULT NULL,
    history interval DEFAULT NULL, or_replace boolean DEFAULT false) RETURNS regclass
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_create_full_model';
COMMENT ON FUNCTION strata.create_full_model IS
    'creates a table that is recomputed whole from a query, without blocking its readers';

CREATE PROCEDURE strata.adopt(relation regclass, query text DEFAULT NULL,
    time_column name DEFAULT NULL, grain interval DEFAULT NULL, time_zone text DEFAULT NULL)
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_adopt';
COMMENT ON PROCEDURE strata.adopt IS
    'makes a model of a materialized view, or of a table and its query, under the same name';

CREATE FUNCTION strata.bucket(grain interval, ts timestamptz, time_zone text,
    origin timestamptz DEFAULT NULL) RETURNS timestamptz
    LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'strata_bucket';
COMMENT ON FUNCTION strata.bucket IS 'the start of the interval that holds a time, on a model''s grid';

CREATE FUNCTION strata.previous_rows() RETURNS SETOF record
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_previous_rows';
COMMENT ON FUNCTION strata.previous_rows IS
    'in the query of a time-range model, gives its own rows of the interval before';

-- What stored queries and audits call.

CREATE FUNCTION strata.range_start(anyelement) RETURNS anyelement
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'strata_range_bound';
COMMENT ON FUNCTION strata.range_start IS 'internal: stands for $1 in a model''s stored query';

CREATE FUNCTION strata.range_end(anyelement) RETURNS anyelement
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'strata_range_bound';
COMMENT ON FUNCTION strata.range_end IS 'internal: stands for $2 in a model''s stored query';

CREATE FUNCTION strata.audited_rows(is_new boolean) RETURNS SETOF record
    LANGUAGE c STABLE ROWS 5000 AS 'MODULE_PATHNAME', 'strata_audited_rows';
COMMENT ON FUNCTION strata.audited_rows IS 'internal: stands for new_rows or old_rows in an audit';

--
-- Changing models
--

CREATE FUNCTION strata.alter_model(model regclass, query text DEFAULT NULL,
    forward_only boolean DEFAULT false, lookback integer DEFAULT NULL,
    stop timestamptz DEFAULT NULL, delay interval DEFAULT NULL, allow_partial boolean DEFAULT NULL,
    batch_size integer DEFAULT NULL, publish text DEFAULT NULL, retention interval DEFAULT NULL,
    track boolean DEFAULT NULL, history interval DEFAULT NULL, start timestamptz DEFAULT NULL,
    overlap text DEFAULT NULL, paused boolean DEFAULT NULL, reset text[] DEFAULT NULL,
    partition_width interval DEFAULT NULL) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_alter_model';
COMMENT ON FUNCTION strata.alter_model IS
    'changes a model''s query or options; NULL keeps, and reset names options to return to default';

CREATE FUNCTION strata.reshape(model regclass, query text, time_column name DEFAULT NULL,
    grain interval DEFAULT NULL, time_zone text DEFAULT NULL, origin timestamptz DEFAULT NULL,
    discard boolean DEFAULT false) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_reshape';
COMMENT ON FUNCTION strata.reshape IS 'rebuilds a model with other columns or on another grid';

CREATE FUNCTION strata.preview(model regclass, query text, from_time timestamptz DEFAULT NULL,
    to_time timestamptz DEFAULT NULL) RETURNS TABLE (diff bigint, data jsonb)
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_preview';
COMMENT ON FUNCTION strata.preview IS 'lists the rows that another query would remove and add';

CREATE FUNCTION strata.definition(model regclass) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_definition';
COMMENT ON FUNCTION strata.definition IS 'gives SQL that makes a model, and that can be run again';

CREATE FUNCTION strata.set_input(model regclass, input regclass, time_column name DEFAULT NULL,
    before interval DEFAULT NULL, after interval DEFAULT NULL, track boolean DEFAULT NULL)
    RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_set_input';
COMMENT ON FUNCTION strata.set_input IS
    'says that interval [a, b) of a model reads an input over [a - before, b + after); NULL keeps';

CREATE FUNCTION strata.set_frontier(source regclass, since timestamptz DEFAULT NULL,
    upper timestamptz DEFAULT NULL) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_set_frontier';
COMMENT ON FUNCTION strata.set_frontier IS
    'says from when and up to when a source is complete; NULL keeps, and an infinity clears';

CREATE FUNCTION strata.set_upkeep(model regclass, upkeep text) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_set_upkeep';
COMMENT ON FUNCTION strata.set_upkeep IS
    'says how finely a model follows its inputs: auto, finest or whole';

CREATE FUNCTION strata.seal_after(model regclass, age interval) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_seal_after';
COMMENT ON FUNCTION strata.seal_after IS
    'seals each interval of a model once it is this long past its end; NULL reopens them';

CREATE FUNCTION strata.add_audit(model regclass, name text, query text,
    blocking boolean DEFAULT true) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_add_audit';
COMMENT ON FUNCTION strata.add_audit IS
    'checks each batch before it is published: the query selects offenders from new_rows and old_rows';

CREATE FUNCTION strata.drop_audit(model regclass, name text) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_drop_audit';
COMMENT ON FUNCTION strata.drop_audit IS 'removes an audit';

CREATE FUNCTION strata.distribute(model regclass, by_column name,
    colocate_with regclass DEFAULT NULL) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_distribute';
COMMENT ON FUNCTION strata.distribute IS 'makes a model a distributed table, on Citus';

--
-- Keeping models up to date
--

CREATE FUNCTION strata.set_lag(model regclass, lag interval) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_set_lag';
COMMENT ON FUNCTION strata.set_lag IS
    'has a background worker refresh a model within this time of a commit; NULL clears';

CREATE FUNCTION strata.refresh(model regclass, until timestamptz DEFAULT now(),
    upstream boolean DEFAULT true)
    RETURNS TABLE (model regclass, period tstzrange, reason text, method text, rows bigint)
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_refresh';
COMMENT ON FUNCTION strata.refresh IS
    'builds all that a model and those it reads owe, in this transaction, all or nothing';

CREATE PROCEDURE strata.run(model regclass DEFAULT NULL, until timestamptz DEFAULT now())
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_run';
COMMENT ON PROCEDURE strata.run IS
    'refreshes a model, or every model that is due, committing batch by batch; applies retention';

CREATE FUNCTION strata.restate(model regclass, from_time timestamptz DEFAULT NULL,
    to_time timestamptz DEFAULT NULL, discard boolean DEFAULT false) RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_restate';
COMMENT ON FUNCTION strata.restate IS 'marks built intervals to be built again, and counts them';

CREATE FUNCTION strata.add_schedule(model regclass, every interval DEFAULT NULL,
    aligned_to timestamptz DEFAULT NULL, at timestamptz DEFAULT NULL) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_add_schedule';
COMMENT ON FUNCTION strata.add_schedule IS
    'adds a repeating or a single time at which run() refreshes a model';

CREATE FUNCTION strata.clear_schedules(model regclass) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_clear_schedules';
COMMENT ON FUNCTION strata.clear_schedules IS
    'removes a model''s schedule, so that run() refreshes it whenever it owes work';

CREATE FUNCTION strata.next_refresh(model regclass, after timestamptz DEFAULT now())
    RETURNS timestamptz
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_next_refresh';
COMMENT ON FUNCTION strata.next_refresh IS 'the earliest scheduled time at or after the given one';

CREATE FUNCTION strata.enable_cron(tick text DEFAULT '* * * * *') RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_enable_cron';
COMMENT ON FUNCTION strata.enable_cron IS 'has pg_cron call run(), and returns the job''s id';

CREATE FUNCTION strata.disable_cron() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_disable_cron';
COMMENT ON FUNCTION strata.disable_cron IS 'removes the job that enable_cron() made';

--
-- Looking into a model
--

CREATE FUNCTION strata.advise(model regclass)
    RETURNS TABLE (input regclass, scope text, obstacle text, remedy text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_advise';
COMMENT ON FUNCTION strata.advise IS
    'says what a change to each input of a model costs, and how to make it less';

CREATE FUNCTION strata.plan(model regclass, until timestamptz DEFAULT now())
    RETURNS TABLE (model regclass, period tstzrange, reason text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_plan';
COMMENT ON FUNCTION strata.plan IS 'lists the intervals that a refresh would build, and why';

CREATE FUNCTION strata.explain(model regclass, from_time timestamptz DEFAULT NULL,
    to_time timestamptz DEFAULT NULL) RETURNS SETOF text
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_explain';
COMMENT ON FUNCTION strata.explain IS 'shows the plan of the query that a refresh would run';

CREATE FUNCTION strata.verify(model regclass, from_time timestamptz DEFAULT NULL,
    to_time timestamptz DEFAULT NULL)
    RETURNS TABLE (period tstzrange, missing_rows bigint, extra_rows bigint)
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_verify';
COMMENT ON FUNCTION strata.verify IS 'lists the built intervals that differ from the query';

CREATE FUNCTION strata.gaps(model regclass) RETURNS TABLE (period tstzrange, reason text)
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_gaps';
COMMENT ON FUNCTION strata.gaps IS 'lists the never-built stretches below the newest built interval';

CREATE FUNCTION strata.assert_covered(model regclass, from_time timestamptz, to_time timestamptz)
    RETURNS boolean
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_assert_covered';
COMMENT ON FUNCTION strata.assert_covered IS
    'returns true if a model is built for the whole range, and raises an error if not';

--
-- Reading a model's past and present
--

CREATE FUNCTION strata.as_of(model anyelement, version bigint) RETURNS SETOF anyelement
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_as_of';
COMMENT ON FUNCTION strata.as_of IS 'a model''s rows at a version, as in as_of(NULL::my_model, 41)';

CREATE FUNCTION strata.version_at(model regclass, at timestamptz) RETURNS bigint
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_version_at';
COMMENT ON FUNCTION strata.version_at IS 'the version that a model had at a time';

CREATE FUNCTION strata.changes(model anyelement, after_version bigint DEFAULT NULL)
    RETURNS TABLE (version bigint, diff bigint, data anyelement)
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_changes';
COMMENT ON FUNCTION strata.changes IS
    'the rows added and removed after a version; without one, a snapshot and all changes since';

CREATE FUNCTION strata.create_live_view(model regclass, name text) RETURNS regclass
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_create_live_view';
COMMENT ON FUNCTION strata.create_live_view IS
    'creates a view that adds a model''s pending changes to its stored rows';

CREATE FUNCTION strata.stale_times(model anyelement, type anycompatiblemultirange)
    RETURNS anycompatiblemultirange
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_stale_times';
COMMENT ON FUNCTION strata.stale_times IS 'internal: the times for which a live view runs the query';

CREATE FUNCTION strata.planned_live_rows(model anyelement, partitions internal)
    RETURNS SETOF anyelement
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_live_rows';
COMMENT ON FUNCTION strata.planned_live_rows IS 'internal: what the planner makes of live_rows';

CREATE FUNCTION strata.live_rows_support(internal) RETURNS internal
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'strata_live_rows_support';
COMMENT ON FUNCTION strata.live_rows_support IS 'internal: tells live_rows the partitions of its plan';

CREATE FUNCTION strata.live_rows(model anyelement) RETURNS SETOF anyelement
    LANGUAGE c STABLE SUPPORT strata.live_rows_support AS 'MODULE_PATHNAME', 'strata_live_rows';
COMMENT ON FUNCTION strata.live_rows IS 'internal: the rows that a live view computes';

CREATE FUNCTION strata.pending_rows(model anyelement) RETURNS SETOF anyelement
    LANGUAGE c STABLE SUPPORT strata.live_rows_support AS 'MODULE_PATHNAME', 'strata_live_rows';
COMMENT ON FUNCTION strata.pending_rows IS 'internal: the rows that a live view adds to the stored ones';

CREATE FUNCTION strata.is_superseded(model anyelement, stored_in oid, address tid, at anycompatible)
    RETURNS boolean
    LANGUAGE c STABLE SUPPORT strata.live_rows_support AS 'MODULE_PATHNAME', 'strata_is_superseded';
COMMENT ON FUNCTION strata.is_superseded IS 'internal: whether a live view leaves out a stored row';

--
-- The views. Each joins the models that the reader may see to a function of one model, so that a
-- condition on "model" saves the work for all the others.
--

CREATE FUNCTION strata.visible_models() RETURNS SETOF regclass
    LANGUAGE c STABLE ROWS 10 AS 'MODULE_PATHNAME', 'strata_visible_models';
COMMENT ON FUNCTION strata.visible_models IS 'internal: the models that the views show';

CREATE FUNCTION strata.describe_model(relation regclass)
    RETURNS TABLE (kind text, query text, time_column name, grain interval, start timestamptz,
        lookback integer, time_zone text, origin timestamptz, stop timestamptz, delay interval,
        allow_partial boolean, batch_size integer, partition_width interval, publish text,
        retention interval, track boolean, history interval, cursor_column name, unique_key name[],
        overlap text, paused boolean, query_version bigint)
    LANGUAGE c STABLE ROWS 1 AS 'MODULE_PATHNAME', 'strata_describe_model';
COMMENT ON FUNCTION strata.describe_model IS 'internal: a model''s rows of strata.models';

CREATE VIEW strata.models AS
    SELECT * FROM strata.visible_models() AS model, strata.describe_model(model);
COMMENT ON VIEW strata.models IS 'each model''s query and options';

CREATE FUNCTION strata.describe_options(relation regclass) RETURNS TABLE (name text, value text)
    LANGUAGE c STABLE ROWS 10 AS 'MODULE_PATHNAME', 'strata_describe_options';
COMMENT ON FUNCTION strata.describe_options IS 'internal: a model''s rows of strata.options';

CREATE VIEW strata.options AS
    SELECT * FROM strata.visible_models() AS model, strata.describe_options(model);
COMMENT ON VIEW strata.options IS 'every option that is in force for each model, as text';

CREATE FUNCTION strata.describe_status(relation regclass)
    RETURNS TABLE (state text, blocked_by regclass, since timestamptz, upper timestamptz,
        owed bigint, version bigint, oldest_version bigint, last_success timestamptz,
        next_refresh timestamptz, last_error text, timeline text, failing_since timestamptz,
        retry_at timestamptz, holds_up regclass[])
    LANGUAGE c STABLE ROWS 1 AS 'MODULE_PATHNAME', 'strata_describe_status';
COMMENT ON FUNCTION strata.describe_status IS 'internal: a model''s rows of strata.status';

CREATE VIEW strata.status AS
    SELECT * FROM strata.visible_models() AS model, strata.describe_status(model);
COMMENT ON VIEW strata.status IS
    'how each model is doing; in its timeline # is built, . owed, ! failed, = sealed, _ unavailable';

CREATE FUNCTION strata.describe_intervals(relation regclass)
    RETURNS TABLE (period tstzrange, state text, reason text, query_version bigint, attempts bigint,
        last_error text)
    LANGUAGE c STABLE ROWS 100 AS 'MODULE_PATHNAME', 'strata_describe_intervals';
COMMENT ON FUNCTION strata.describe_intervals IS 'internal: a model''s rows of strata.intervals';

CREATE VIEW strata.intervals AS
    SELECT * FROM strata.visible_models() AS model, strata.describe_intervals(model);
COMMENT ON VIEW strata.intervals IS 'each interval that is built or owed';

CREATE FUNCTION strata.describe_inputs(relation regclass)
    RETURNS TABLE (input regclass, time_column name, before interval, after interval,
        tracked boolean, since timestamptz, upper timestamptz)
    LANGUAGE c STABLE ROWS 2 AS 'MODULE_PATHNAME', 'strata_describe_inputs';
COMMENT ON FUNCTION strata.describe_inputs IS 'internal: a model''s rows of strata.inputs';

CREATE VIEW strata.inputs AS
    SELECT * FROM strata.visible_models() AS model, strata.describe_inputs(model);
COMMENT ON VIEW strata.inputs IS 'what each model reads, and from when that is complete';

CREATE FUNCTION strata.describe_builds(relation regclass)
    RETURNS TABLE (period tstzrange, started_at timestamptz, duration interval, query_time interval,
        reason text, caused_by regclass[], scope text, method text, rows bigint)
    LANGUAGE c STABLE ROWS 100 AS 'MODULE_PATHNAME', 'strata_describe_builds';
COMMENT ON FUNCTION strata.describe_builds IS 'internal: a model''s rows of strata.builds';

CREATE VIEW strata.builds AS
    SELECT * FROM strata.visible_models() AS model, strata.describe_builds(model);
COMMENT ON VIEW strata.builds IS 'recent builds: why each was made, how finely, and how long it took';

CREATE FUNCTION strata.describe_layers(relation regclass)
    RETURNS TABLE (layer integer, query text, key name[], rows bigint, size bigint)
    LANGUAGE c STABLE ROWS 2 AS 'MODULE_PATHNAME', 'strata_describe_layers';
COMMENT ON FUNCTION strata.describe_layers IS 'internal: a model''s rows of strata.layers';

CREATE VIEW strata.layers AS
    SELECT * FROM strata.visible_models() AS model, strata.describe_layers(model);
COMMENT ON VIEW strata.layers IS 'the hidden tables that hold parts of the queries of your models';

CREATE FUNCTION strata.describe_log(relation regclass)
    RETURNS TABLE (period tstzrange, started_at timestamptz, duration interval, method text,
        rows bigint, sqlstate text, message text, detail text, hint text)
    LANGUAGE c STABLE ROWS 100 AS 'MODULE_PATHNAME', 'strata_describe_log';
COMMENT ON FUNCTION strata.describe_log IS 'internal: a model''s rows of strata.log';

CREATE VIEW strata.log AS
    SELECT * FROM strata.visible_models() AS model, strata.describe_log(model);
COMMENT ON VIEW strata.log IS 'recent builds, failures and audit warnings';

CREATE FUNCTION strata.describe_schedules(relation regclass)
    RETURNS TABLE (every interval, aligned_to timestamptz, at timestamptz)
    LANGUAGE c STABLE ROWS 1 AS 'MODULE_PATHNAME', 'strata_describe_schedules';
COMMENT ON FUNCTION strata.describe_schedules IS 'internal: a model''s rows of strata.schedules';

CREATE VIEW strata.schedules AS
    SELECT * FROM strata.visible_models() AS model, strata.describe_schedules(model);
COMMENT ON VIEW strata.schedules IS 'the entries of each model''s schedule';

CREATE FUNCTION strata.describe_audits(relation regclass)
    RETURNS TABLE (name text, query text, blocking boolean)
    LANGUAGE c STABLE ROWS 1 AS 'MODULE_PATHNAME', 'strata_describe_audits';
COMMENT ON FUNCTION strata.describe_audits IS 'internal: a model''s rows of strata.audits';

CREATE VIEW strata.audits AS
    SELECT * FROM strata.visible_models() AS model, strata.describe_audits(model);
COMMENT ON VIEW strata.audits IS 'each model''s audits';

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

GRANT SELECT ON strata.models, strata.options, strata.status, strata.intervals, strata.inputs,
    strata.builds, strata.layers, strata.log, strata.schedules, strata.audits, strata.freshness
    TO PUBLIC;

--
-- Following writes and DDL. src/tracking/triggers.h describes the triggers on sources.
--

CREATE FUNCTION strata.track_writes() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_track_writes';
COMMENT ON FUNCTION strata.track_writes() IS 'internal: logs changes to a tracked table';

CREATE FUNCTION strata.filled_ranges(relation regclass)
    RETURNS TABLE (first_interval bigint, end_interval bigint)
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_filled_ranges';
COMMENT ON FUNCTION strata.filled_ranges IS 'internal: tells a dump which tables of a model hold rows';

CREATE FUNCTION strata.guard_writes() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_guard_writes';
COMMENT ON FUNCTION strata.guard_writes IS 'internal: refuses direct writes to a model';

CREATE FUNCTION strata.track_ddl() RETURNS event_trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_track_ddl';
COMMENT ON FUNCTION strata.track_ddl() IS
    'internal: follows the partitions of tracked tables, and guards their triggers';

CREATE FUNCTION strata.watch_ddl() RETURNS event_trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_watch_ddl';
COMMENT ON FUNCTION strata.watch_ddl IS
    'internal: refuses DDL that would break a model, and follows the rest';

-- Whatever the default privileges: each function checks its caller's rights to the model.
GRANT EXECUTE ON ALL ROUTINES IN SCHEMA strata TO PUBLIC;

-- The event triggers come last, so that they do not fire for this script.
CREATE EVENT TRIGGER strata_before_ddl ON ddl_command_start EXECUTE FUNCTION strata.watch_ddl();
CREATE EVENT TRIGGER strata_after_ddl ON ddl_command_end EXECUTE FUNCTION strata.watch_ddl();
CREATE EVENT TRIGGER strata_after_drop ON sql_drop EXECUTE FUNCTION strata.watch_ddl();
CREATE EVENT TRIGGER strata_track_ddl_start ON ddl_command_start EXECUTE FUNCTION strata.track_ddl();
CREATE EVENT TRIGGER strata_track_ddl_end ON ddl_command_end EXECUTE FUNCTION strata.track_ddl();
ALTER EVENT TRIGGER strata_before_ddl ENABLE ALWAYS;
ALTER EVENT TRIGGER strata_after_ddl ENABLE ALWAYS;
ALTER EVENT TRIGGER strata_after_drop ENABLE ALWAYS;
ALTER EVENT TRIGGER strata_track_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER strata_track_ddl_end ENABLE ALWAYS;


--
-- Defining models
--

CREATE FUNCTION strata.create_model(name text, query text, time_column name, grain interval,
    start timestamptz, lookback integer DEFAULT 0, time_zone text DEFAULT NULL,
    origin timestamptz DEFAULT NULL, stop timestamptz DEFAULT NULL, delay interval DEFAULT '0',
    allow_partial boolean DEFAULT false, batch_size integer DEFAULT NULL,
    partition_width interval DEFAULT NULL, publish text DEFAULT 'auto',
    retention interval DEFAULT NULL, track boolean DEFAULT false, history interval DEFAULT NULL,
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

CREATE FUNCTION strata.add_audit(model regclass, name text, query text,
    blocking boolean DEFAULT true) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_add_audit';
COMMENT ON FUNCTION strata.add_audit IS
    'checks each batch before it is published: the query selects offenders from new_rows and old_rows';

CREATE FUNCTION strata.drop_audit(model regclass, name text) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_drop_audit';
COMMENT ON FUNCTION strata.drop_audit IS 'removes an audit';

CREATE FUNCTION strata.bucket(grain interval, ts timestamptz, time_zone text,
    origin timestamptz DEFAULT NULL) RETURNS timestamptz
    LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'strata_bucket';
COMMENT ON FUNCTION strata.bucket IS 'the start of the interval that holds a time, on a model''s grid';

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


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

GRANT SELECT ON strata.models, strata.status, strata.intervals, strata.inputs, strata.log,
    strata.schedules, strata.audits TO PUBLIC;

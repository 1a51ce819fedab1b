
--
-- Keeping models up to date
--

CREATE FUNCTION strata.plan(model regclass, until timestamptz DEFAULT now())
    RETURNS TABLE (model regclass, period tstzrange, reason text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_plan';
COMMENT ON FUNCTION strata.plan IS 'lists the intervals that a refresh would build, and why';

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

CREATE FUNCTION strata.verify(model regclass, from_time timestamptz DEFAULT NULL,
    to_time timestamptz DEFAULT NULL)
    RETURNS TABLE (period tstzrange, missing_rows bigint, extra_rows bigint)
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_verify';
COMMENT ON FUNCTION strata.verify IS 'lists the built intervals that differ from the query';

CREATE FUNCTION strata.explain(model regclass, from_time timestamptz DEFAULT NULL,
    to_time timestamptz DEFAULT NULL) RETURNS SETOF text
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_explain';
COMMENT ON FUNCTION strata.explain IS 'shows the plan of the query that a refresh would run';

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

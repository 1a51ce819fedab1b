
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
    'creates a view of a model''s current intervals that runs its query for the rest';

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

CREATE FUNCTION strata.gaps(model regclass) RETURNS TABLE (period tstzrange, reason text)
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_gaps';
COMMENT ON FUNCTION strata.gaps IS 'lists the never-built stretches below the newest built interval';

CREATE FUNCTION strata.assert_covered(model regclass, from_time timestamptz, to_time timestamptz)
    RETURNS boolean
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'strata_assert_covered';
COMMENT ON FUNCTION strata.assert_covered IS
    'returns true if a model is built for the whole range, and raises an error if not';

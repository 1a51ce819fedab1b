
--
-- Change tracking. src/engine/tracking/triggers.h describes the triggers that call these.
--

-- Every writer of a tracked table must be able to execute this, whatever the default privileges.
CREATE FUNCTION strata.track_row(VARIADIC "any") RETURNS boolean
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_track_row';
COMMENT ON FUNCTION strata.track_row("any") IS 'internal: logs a change to a row of a tracked table';

CREATE FUNCTION strata.track_table() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_track_table';
COMMENT ON FUNCTION strata.track_table() IS 'internal: logs the truncation of a tracked table';

GRANT EXECUTE ON FUNCTION strata.track_row("any"), strata.track_table() TO PUBLIC;

CREATE FUNCTION strata.track_ddl() RETURNS event_trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_track_ddl';
COMMENT ON FUNCTION strata.track_ddl() IS
    'internal: follows the partitions of tracked tables, and guards their triggers';

CREATE EVENT TRIGGER strata_track_ddl_start ON ddl_command_start
    EXECUTE FUNCTION strata.track_ddl();
ALTER EVENT TRIGGER strata_track_ddl_start ENABLE ALWAYS;

CREATE EVENT TRIGGER strata_track_ddl_end ON ddl_command_end
    EXECUTE FUNCTION strata.track_ddl();
ALTER EVENT TRIGGER strata_track_ddl_end ENABLE ALWAYS;

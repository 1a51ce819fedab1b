
--
-- Change tracking. src/engine/tracking/triggers.h describes the triggers that call these.
--

CREATE FUNCTION strata.track_writes() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_track_writes';
COMMENT ON FUNCTION strata.track_writes() IS 'internal: logs changes to a tracked table';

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


--
-- Keeping models whole under other people's writes and DDL. The event triggers come last, so that
-- they do not fire for this script.
--

CREATE FUNCTION strata.guard_writes() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_guard_writes';
COMMENT ON FUNCTION strata.guard_writes IS 'internal: refuses direct writes to a model';

CREATE FUNCTION strata.watch_ddl() RETURNS event_trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'strata_watch_ddl';
COMMENT ON FUNCTION strata.watch_ddl IS
    'internal: refuses DDL that would break a model, and follows the rest';

-- Whatever the default privileges: each function checks its caller's rights to the model.
GRANT EXECUTE ON ALL ROUTINES IN SCHEMA strata TO PUBLIC;

CREATE EVENT TRIGGER strata_before_ddl ON ddl_command_start EXECUTE FUNCTION strata.watch_ddl();
CREATE EVENT TRIGGER strata_after_ddl ON ddl_command_end EXECUTE FUNCTION strata.watch_ddl();
CREATE EVENT TRIGGER strata_after_drop ON sql_drop EXECUTE FUNCTION strata.watch_ddl();
ALTER EVENT TRIGGER strata_before_ddl ENABLE ALWAYS;
ALTER EVENT TRIGGER strata_after_ddl ENABLE ALWAYS;
ALTER EVENT TRIGGER strata_after_drop ENABLE ALWAYS;

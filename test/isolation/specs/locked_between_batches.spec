# pg_repack locks a model's table and then runs DDL on it, which takes the work lock. A run that has
# just committed a batch must not hold the work lock while it waits for that table.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE src AS SELECT 1 AS v;
    CREATE FUNCTION gate() RETURNS bool LANGUAGE sql AS 'SELECT pg_advisory_xact_lock_shared(1); SELECT true';
    SELECT strata.create_full_model('m', 'SELECT v FROM src WHERE gate()');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE m, src;
    DROP FUNCTION gate;
}

session gatekeeper
step close { SELECT pg_advisory_lock(1); }
step open { SELECT pg_advisory_unlock(1); }

session runner
setup { SET client_min_messages = warning; }
step run { CALL strata.run('m'); }

session repacker
step lock { BEGIN; LOCK TABLE m; }
step await
{
    DO $$ BEGIN
        WHILE NOT EXISTS (SELECT FROM pg_locks WHERE relation = 'm'::regclass AND NOT granted) LOOP
            PERFORM pg_sleep(0.01);
        END LOOP;
    END $$;
}
step ddl { CREATE TRIGGER copier BEFORE UPDATE ON m FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger(); }
step commit { COMMIT; }
step read { TABLE m; }

permutation close run(commit) lock open await ddl commit read

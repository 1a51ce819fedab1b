# A write that commits during a refresh is not lost, wherever its commit falls among the refresh's
# steps: taking the change log, taking the query's snapshot, publishing, and committing.
#
# A first write makes the day stale. The second goes to the same day, which the refresh records as
# current; so only the change log can tell the next refresh of it. The sum must end as 111, and the
# live view must have it from the moment of the commit. No writer ever waits.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE orders (day date, amount int);
    INSERT INTO orders VALUES ('2020-01-01', 1);
    CREATE FUNCTION pass_gate() RETURNS boolean LANGUAGE sql
        AS 'SELECT pg_advisory_xact_lock_shared(1) IS NOT NULL';
    SELECT strata.create_model('daily', 'SELECT day, sum(amount) FROM orders GROUP BY 1',
        'day', '1 day', '2020-01-01Z', stop => '2020-01-02Z', time_zone => 'UTC', track => true);
    SELECT strata.add_audit('daily', 'gate', 'SELECT 1 FROM new_rows WHERE NOT pass_gate()');
    SELECT strata.create_live_view('daily', 'live');
    SELECT reason FROM strata.refresh('daily');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE daily, orders CASCADE;
    DROP FUNCTION pass_gate;
}

session writer
step first_write { INSERT INTO orders VALUES ('2020-01-01', 10); }
step write { BEGIN; INSERT INTO orders VALUES ('2020-01-01', 100); }
step commit { COMMIT; }

# A refresh locks its table between taking the log and the snapshot, and audits before it publishes.
session gate
step stop_before_snapshot { BEGIN; LOCK daily IN SHARE MODE; }
step stop_before_publish { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step go_on { COMMIT; }

session refresher
step begin_refresh { BEGIN; }
step refresh { SELECT reason, rows > 0 AS wrote FROM strata.refresh('daily'); }
step commit_refresh { COMMIT; }
step abort_refresh { ROLLBACK; }

session reader
step read { SELECT daily.sum AS stored, live.sum AS live FROM daily, live; }

permutation first_write write commit refresh read refresh read
permutation first_write write stop_before_snapshot refresh commit read go_on read refresh read
permutation first_write write stop_before_publish refresh commit read go_on read refresh read
permutation first_write write begin_refresh refresh commit read commit_refresh read refresh read
permutation first_write write refresh read commit read refresh read

# The same with a writer that starts during the refresh, and with a refresh that fails to commit.
permutation first_write stop_before_snapshot refresh write commit go_on read refresh read
permutation first_write stop_before_publish refresh write commit go_on read refresh read
permutation first_write begin_refresh refresh write commit commit_refresh read refresh read
permutation first_write begin_refresh refresh write commit_refresh commit read refresh read
permutation first_write begin_refresh refresh write commit abort_refresh read refresh read

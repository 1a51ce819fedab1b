# Recomputing a key may be repeated, but a changed row must be merged into its group exactly once.
#
# The refresh is held at "marks", just after it has taken the snapshot for its marks, or at "record",
# when it has written its rows. Each write adds to one group, and the stored sum must end as that of
# the amounts.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE orders (shop int, amount int);
    INSERT INTO orders VALUES (1, 1), (2, 2);
    SELECT strata.create_full_model('takings', 'SELECT shop, sum(amount) FROM orders GROUP BY 1');
    SELECT strata.alter_model('takings', track => true), strata.set_upkeep('takings', 'finest');
    SELECT reason FROM strata.refresh('takings');
}

teardown
{
    DROP TABLE takings, orders;
}

session writer
step add_10 { INSERT INTO orders VALUES (1, 10); }
step add_100 { BEGIN; INSERT INTO orders VALUES (1, 100); }
step take_1 { DELETE FROM orders WHERE amount = 1; }
step lose_captures { DELETE FROM strata.catalog_captures; }
step lose_partials { DELETE FROM strata.catalog_partials; }
step commit { COMMIT; }

session gate
step stop_at_marks { BEGIN; DO $$BEGIN PERFORM pg_advisory_xact_lock(0, hashtext('marks')); END$$; }
step stop_at_record { BEGIN; DO $$BEGIN PERFORM pg_advisory_xact_lock(0, hashtext('record')); END$$; }
step go_on { COMMIT; }

session refresher
setup { SET strata.wait_points = on; }
step restate { SELECT FROM strata.restate('takings'); }
step refresh { SELECT count(*) AS built FROM strata.refresh('takings'); }

session rival
step refresh_too { SELECT count(*) AS built FROM strata.refresh('takings'); }

session reader
step count_marks { SELECT count(*) AS marks FROM strata.catalog_changes WHERE capture <> 0; }
step check
{
    SELECT (SELECT scope FROM strata.builds ORDER BY started_at DESC LIMIT 1),
        (SELECT sum(sum) FROM takings) AS stored, (SELECT sum(amount) FROM orders) AS amounts;
}

# The writer commits after a merge has taken its snapshot.
permutation add_10 add_100 stop_at_marks refresh commit go_on check refresh check
permutation add_10 add_100 stop_at_record refresh commit go_on check refresh check

# The same for a build that recomputes the group and keeps its partial aggregates.
permutation lose_partials take_1 add_100 stop_at_marks refresh commit go_on check refresh check

# A whole build sees a row only if it sees the row's mark, so the next build can merge the others.
permutation restate add_100 stop_at_marks refresh commit go_on check refresh check add_10 refresh check

# Two refreshes want the same rows.
permutation add_10 stop_at_record refresh refresh_too go_on check

# A writer adds to the capture of its last commit only while no build has it, or has had it.
permutation add_10 add_10 count_marks stop_at_marks refresh add_10 go_on check refresh check
permutation add_10 refresh add_10 count_marks refresh check

# What it adds to a capture that is lost is not taken for the whole of it.
permutation add_10 lose_captures add_10 refresh check

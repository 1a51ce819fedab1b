# A build by key reads its marks and its source under one snapshot, and consumes just those marks.
#
# The refresh is held at "marks", just after it has taken that snapshot, or at "record", when it has
# written its rows. A second write is to the same day but another key, so only its own mark can lead
# to it. The stored sum must end as that of the amounts, and the live one must always be.

setup
{
    SET client_min_messages = warning;
    SET TimeZone = 'UTC';
    CREATE TABLE orders (day date, shop int, amount int, tip int DEFAULT 0);
    INSERT INTO orders VALUES ('2020-01-01', 1, 1), ('2020-01-01', 2, 2), ('2020-01-01', 3, 3);
    CREATE VIEW takings AS SELECT day, shop, amount FROM orders;
    CREATE VIEW truth AS SELECT day, shop, sum(amount) FROM takings GROUP BY 1, 2;
    SELECT strata.create_model('daily', 'TABLE truth', 'day', '1 day', '2020-01-01',
        stop => '2020-01-02', track => true);
    SELECT strata.set_upkeep('daily', 'finest'), strata.create_live_view('daily', 'live');
    SELECT reason FROM strata.refresh('daily');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE daily, orders CASCADE;
}

session writer
step first_write { INSERT INTO orders VALUES ('2020-01-01', 1, 10); }
step write { BEGIN; INSERT INTO orders VALUES ('2020-01-01', 2, 100); }
step write_same_key { BEGIN; INSERT INTO orders VALUES ('2020-01-01', 1, 100); }
step write_plain { BEGIN; SET LOCAL strata.max_capture = 0; INSERT INTO orders VALUES ('2020-01-01', 2, 100); }
step write_unread { BEGIN; UPDATE orders SET tip = 5 WHERE shop = 2; }
step take_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN PERFORM FROM pg_class; END'; }
step tip { UPDATE orders SET tip = 7 WHERE shop = 3; }
step write_in_snapshot { UPDATE orders SET tip = 1 WHERE shop = 1; }
step commit { COMMIT; }

session gate
step stop_at_marks { BEGIN; DO $$BEGIN PERFORM pg_advisory_xact_lock(0, hashtext('marks')); END$$; }
step stop_at_record { BEGIN; DO $$BEGIN PERFORM pg_advisory_xact_lock(0, hashtext('record')); END$$; }
step stop_before_marks { BEGIN; LOCK daily IN SHARE MODE; }
step go_on { COMMIT; }

session refresher
setup { SET strata.wait_points = on; }
step refresh { SELECT count(*) AS built FROM strata.refresh('daily'); }
step read_more { CREATE OR REPLACE VIEW takings AS SELECT day, shop, amount + tip AS amount FROM orders; }
step new_query { SELECT strata.alter_model('daily', 'SELECT day, shop, sum(amount + tip) FROM orders GROUP BY 1, 2'); }

session reader
step check
{
    SELECT (SELECT scope <> 'whole' FROM strata.builds ORDER BY started_at DESC LIMIT 1) AS by_key,
        (SELECT sum(sum) FROM daily) AS stored, (SELECT sum(sum) FROM live) AS live,
        (SELECT sum(amount) FROM orders) AS amounts, (SELECT sum(tip) FROM orders) AS tips;
}

# The writer commits after the snapshot, or after the rows are written.
permutation first_write write stop_at_marks refresh commit go_on check refresh check
permutation first_write write_same_key stop_at_marks refresh commit go_on check refresh check
permutation first_write write stop_at_record refresh commit go_on check refresh check
permutation first_write write_plain stop_at_marks refresh commit go_on check refresh check

# It commits before the build's snapshot, but after the refresh has found what is owed.
permutation first_write write stop_before_marks refresh commit go_on check
permutation first_write write_plain stop_before_marks refresh commit go_on check

# The query comes to read a column that an open writer has passed over, and so waits for it.
permutation write_unread new_query commit refresh check
permutation write_unread read_more commit refresh check

# A writer with an older snapshot learns of the new query.
permutation tip take_snapshot new_query refresh write_in_snapshot commit refresh check

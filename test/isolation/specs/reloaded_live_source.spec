# A live view, or verify, that waits for a partition of the source sees what was committed meanwhile.
# TRUNCATE empties a table for older snapshots too, so a snapshot from before the wait finds no rows.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE orders (day date, amount int) PARTITION BY RANGE (day);
    CREATE TABLE orders_1 PARTITION OF orders FOR VALUES FROM ('2020-01-01') TO ('2020-01-02');
    CREATE TABLE orders_2 PARTITION OF orders FOR VALUES FROM ('2020-01-02') TO ('2020-01-03');
    INSERT INTO orders VALUES ('2020-01-01', 1), ('2020-01-02', 2);
    SELECT strata.create_model('daily', 'SELECT day, sum(amount) FROM orders GROUP BY 1',
        'day', '1 day', '2020-01-01Z', stop => '2020-01-03Z', time_zone => 'UTC', track => false);
    SELECT strata.create_model('doubled', 'SELECT day, 2 * sum AS sum FROM daily',
        'day', '1 day', '2020-01-01Z', stop => '2020-01-03Z', time_zone => 'UTC', track => false);
    SELECT strata.create_live_view('daily', 'daily_live'), strata.create_live_view('doubled', 'doubled_live');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE doubled, daily, orders CASCADE;
}

session loader
step reload { BEGIN; TRUNCATE orders_2; INSERT INTO orders_2 VALUES ('2020-01-02', 2); }
step commit { COMMIT; }

session reader
step daily { SELECT sum(sum) FROM daily_live; }
step doubled { SELECT sum(sum) FROM doubled_live; }
step first_day { SELECT sum(sum) FROM daily_live WHERE day = '2020-01-01'; }
step refresh { SELECT count(*) FROM strata.refresh('daily'); }
step verify { SELECT count(*) FROM strata.verify('daily'); }

permutation reload daily commit
permutation reload doubled commit
permutation refresh reload verify commit

# A partition that is not needed is not waited for.
permutation reload first_day commit
permutation refresh reload daily commit

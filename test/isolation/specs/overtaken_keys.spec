# TRUNCATE of a partition, and the swap of an upstream model, change what even an older snapshot
# sees. Neither can overtake a build, which is held here at "marks", just after it has taken its
# snapshot. The first read must show that snapshot's rows, and the second the new ones.

setup
{
    SET client_min_messages = warning;
    SET TimeZone = 'UTC';
    CREATE TABLE rates (shop int, rate int);
    INSERT INTO rates VALUES (1, 1), (2, 1);
    CREATE TABLE orders (day date, shop int, amount int);
    INSERT INTO orders VALUES ('2020-01-01', 1, 1), ('2020-01-01', 2, 2);
    CREATE TABLE fees (shop int, fee int) PARTITION BY LIST (shop);
    CREATE TABLE all_fees PARTITION OF fees DEFAULT;
    INSERT INTO fees VALUES (1, 0), (2, 0);
    SELECT strata.create_model('copied', 'TABLE orders', 'day', '1 day', '2020-01-01',
        stop => '2020-01-02', track => true, publish => 'swap');
    SELECT strata.create_full_model('direct',
        'SELECT shop, sum(fee + rate ORDER BY fee) FROM fees JOIN rates USING (shop) GROUP BY 1');
    SELECT strata.create_full_model('onward',
        'SELECT shop, sum(amount * rate ORDER BY amount) FROM copied JOIN rates USING (shop) GROUP BY 1');
    SELECT strata.alter_model(m, track => true), strata.set_upkeep(m, 'finest')
        FROM unnest(ARRAY['direct', 'onward']::regclass[]) m;
    SELECT count(*) FROM strata.refresh('direct');
    SELECT count(*) FROM strata.refresh('onward');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE direct, onward, copied, orders, rates, fees CASCADE;
}

session writer
step change_rate { UPDATE rates SET rate = 10 WHERE shop = 1; }
step reload { BEGIN; TRUNCATE all_fees; INSERT INTO fees VALUES (1, 100), (2, 200); COMMIT; }
step swap
{
    UPDATE orders SET amount = 100 * amount;
    SELECT method FROM strata.refresh('copied');
}
step swap_in_more
{
    INSERT INTO orders VALUES ('2020-01-01', 1, 1000);
    SELECT method FROM strata.refresh('copied');
}

session gate
step stop_at_marks { BEGIN; DO $$BEGIN PERFORM pg_advisory_xact_lock(0, hashtext('marks')); END$$; }
step go_on { COMMIT; }

session refresher
setup { SET strata.wait_points = on; }
step direct { SELECT count(*) AS built FROM strata.refresh('direct'); }
step onward { SELECT count(*) AS built FROM strata.refresh('onward', upstream => false); }
step read_direct { SELECT * FROM direct ORDER BY shop; }
step read_onward { SELECT * FROM onward ORDER BY shop; }
step last_scope { SELECT scope FROM strata.builds WHERE model = 'onward'::regclass ORDER BY started_at DESC LIMIT 1; }

permutation change_rate stop_at_marks direct reload go_on read_direct direct read_direct
permutation change_rate stop_at_marks onward swap go_on read_onward onward read_onward
permutation change_rate stop_at_marks onward swap_in_more go_on last_scope onward read_onward

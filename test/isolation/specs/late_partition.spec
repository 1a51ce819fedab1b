# A partition that is attached after a refresh has taken its snapshot does not count for that refresh:
# not its rows, and not its bounds either. Otherwise its day would be built empty, and with no
# tracking would stay so. The refresh is held at "record", after the upstream model.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE rates AS SELECT 10 AS rate;
    CREATE TABLE orders (day date, amount int) PARTITION BY RANGE (day);
    CREATE TABLE orders_2 PARTITION OF orders FOR VALUES FROM ('2020-01-02') TO ('2020-01-03');
    INSERT INTO orders VALUES ('2020-01-02', 2);
    CREATE TABLE orders_1 AS SELECT date '2020-01-01' AS day, 1 AS amount;
    SELECT strata.create_full_model('upstream', 'TABLE rates');
    SELECT strata.create_model('daily', 'SELECT day, sum(amount * rate) FROM orders, upstream GROUP BY 1',
        'day', '1 day', '2020-01-01Z', stop => '2020-01-03Z', time_zone => 'UTC', track => false);
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE daily, upstream, orders, rates CASCADE;
}

session loader
step attach { ALTER TABLE orders ATTACH PARTITION orders_1 FOR VALUES FROM ('2020-01-01') TO ('2020-01-02'); }

session gate
step stop { BEGIN; DO $$BEGIN PERFORM pg_advisory_xact_lock(0, hashtext('record')); END$$; }
step go_on { COMMIT; }

session refresher
setup { SET strata.wait_points = on; }
step refresh { SELECT count(*) AS built FROM strata.refresh('daily') WHERE model = 'daily'::regclass; }
step read { SELECT sum FROM daily ORDER BY day; }

permutation stop refresh attach go_on read refresh read

# A refresh that waits for a partition of its source sees what was committed meanwhile. TRUNCATE
# empties a table for older snapshots too, so a snapshot from before the wait would find no rows.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE orders (day date, amount int) PARTITION BY RANGE (day);
    CREATE TABLE orders_1 PARTITION OF orders FOR VALUES FROM ('2020-01-01') TO ('2020-01-02');
    CREATE TABLE orders_2 PARTITION OF orders FOR VALUES FROM ('2020-01-02') TO ('2020-01-03');
    INSERT INTO orders VALUES ('2020-01-01', 1), ('2020-01-02', 2);
    CREATE TABLE orders_3 AS SELECT date '2020-01-03' AS day, 300 AS amount;
    CREATE FUNCTION second_day() RETURNS SETOF orders_2 LANGUAGE sql STABLE AS 'TABLE orders_2';
    SELECT strata.create_model('daily', 'SELECT day, sum(amount) FROM orders GROUP BY 1',
        'day', '1 day', '2020-01-01Z', stop => '2020-01-03Z', time_zone => 'UTC', batch_size => 1,
        track => false);
    SELECT strata.create_full_model('total', 'SELECT sum(amount) FROM orders');
    SELECT strata.create_full_model('inlined', 'SELECT sum(amount) FROM second_day()');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE daily, total, inlined, orders CASCADE;
    DROP TABLE IF EXISTS orders_3;
}

session loader
step reload { BEGIN; TRUNCATE orders_2; INSERT INTO orders_2 VALUES ('2020-01-02', 20); }
step attach { ALTER TABLE orders ATTACH PARTITION orders_3 FOR VALUES FROM ('2020-01-03') TO ('2020-01-04'); }
step commit { COMMIT; }

session refresher
step daily { SELECT sum(rows) FROM strata.refresh('daily'); }
step total { SELECT sum(rows) FROM strata.refresh('total'); }
step inlined { SELECT sum(rows) FROM strata.refresh('inlined'); }
step read { SELECT (SELECT sum(sum) FROM daily) AS daily, (TABLE total) AS total, (TABLE inlined) AS inlined; }

permutation reload daily commit read
permutation reload total commit read
permutation reload inlined commit read

# The snapshot shows the reload, so the plan must have the partition that came with it: 321.
permutation reload total attach commit read

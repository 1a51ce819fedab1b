# A refresh waits for nobody while it holds a swap's locks, so no reader waits behind it.

setup
{
    SET client_min_messages = warning;
    CREATE SCHEMA swapping;
    CREATE TABLE orders AS SELECT date '2020-01-01' AS day, 1 AS amount;
    SELECT strata.create_model('swapping.daily', 'TABLE orders', 'day', '1 day', '2020-01-01Z',
        stop => '2020-01-02Z', time_zone => 'UTC', publish => 'swap', track => false);
    CREATE TABLE amounts AS SELECT unnest(ARRAY[1, 10]) AS amount;
    ALTER TABLE amounts ADD PRIMARY KEY (amount);
    SELECT strata.create_model('swapping.brief', 'TABLE orders', 'day', '1 day', '2020-01-01Z',
        stop => '2020-01-02Z', time_zone => 'UTC', retention => '2 days', partition_width => '1 day',
        track => false);
    SELECT strata.create_full_model('swapping.whole', 'TABLE orders');
    SELECT strata.add_schedule('swapping.whole', '1 day', '2020-01-01Z');
    SELECT FROM strata.refresh('swapping.daily');
    SELECT FROM strata.refresh('swapping.whole', '2020-01-05Z');
    INSERT INTO orders SELECT '2020-01-01', 10 FROM generate_series(1, 5000);
    SELECT FROM strata.restate('swapping.daily');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE swapping.daily, swapping.whole, swapping.brief, orders, amounts;
    DROP SCHEMA swapping;
}

session admin
setup { BEGIN; }
# This updates the tables' rows in pg_class, and locks none of the tables.
step grant { GRANT SELECT ON ALL TABLES IN SCHEMA swapping TO PUBLIC; }
step lock_log { LOCK strata.catalog_log; }
step lock_schedules { LOCK strata.catalog_schedules IN SHARE MODE; }
step lock_amounts { LOCK amounts IN SHARE MODE; }
step commit { COMMIT; }

session refresher
setup { SET strata.swap_timeout = '10ms'; SET client_min_messages = error; }
step daily { SELECT method FROM strata.refresh('swapping.daily'); }
step whole { SELECT method FROM strata.refresh('swapping.whole'); }

step brief { SELECT method FROM strata.refresh('swapping.brief', '2020-01-02Z'); }
step refer { ALTER TABLE swapping.brief ADD FOREIGN KEY (amount) REFERENCES amounts; }
step expire { CALL strata.run('swapping.brief', '2020-01-10Z'); }

session reader
step read_brief { SELECT count(*) FROM swapping.brief; }
step read { SELECT (SELECT sum(amount) FROM swapping.daily) AS daily, (SELECT sum(amount) FROM swapping.whole) AS whole; }

permutation grant daily whole read commit
permutation lock_log daily read commit read
permutation lock_schedules whole read commit read

# A first partition has to wait for the grant, and then succeeds.
permutation grant brief read_brief commit read_brief

# Retention drops a partition under the same rules, so it leaves that to a later run.
permutation brief grant expire read_brief commit expire read_brief
permutation brief refer lock_amounts expire read_brief commit

# Some statements take their snapshot before a live view, or preview, has locked the sources. If they
# then wait for a TRUNCATE and a reload, that snapshot finds no rows, and the query needs a newer one.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE orders (day date, amount int);
    INSERT INTO orders VALUES ('2020-01-01', 1), ('2020-01-02', 2);
    SELECT strata.create_model('daily', 'SELECT day, sum(amount) FROM orders GROUP BY 1',
        'day', '1 day', '2020-01-01Z', stop => '2020-01-03Z', time_zone => 'UTC');
    SELECT strata.create_model('doubled', 'SELECT day, 2 * sum AS sum FROM daily',
        'day', '1 day', '2020-01-01Z', stop => '2020-01-03Z', time_zone => 'UTC');
    SELECT strata.create_full_model('total', 'SELECT sum(amount) FROM orders');
    SELECT strata.create_live_view('daily', 'daily_live'), strata.create_live_view('doubled', 'doubled_live');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE total, doubled, daily, orders CASCADE;
    DROP TABLE IF EXISTS copied;
}

session loader
step reload { BEGIN; TRUNCATE orders; INSERT INTO orders VALUES ('2020-01-01', 10), ('2020-01-02', 20); }
step commit { COMMIT; }

session reader
setup { SET plan_cache_mode = force_generic_plan; }
step copy { CREATE TABLE copied AS TABLE daily_live; }
step copy_doubled { CREATE TABLE copied AS TABLE doubled_live; }
step read { SELECT sum(sum) FROM copied; }
step preview { SELECT diff, data FROM strata.preview('total', 'SELECT sum(amount) FROM orders') ORDER BY 1; }
step prepare { PREPARE total AS SELECT sum(sum) FROM daily_live; EXECUTE total; }
step execute { EXECUTE total; }

permutation reload copy commit read
permutation reload copy_doubled commit read
permutation prepare reload execute commit
permutation reload preview commit

# A live view equals its query under the reader's snapshot, with the reader's own writes, whatever
# other transactions commit, refresh, swap or truncate meanwhile. It waits for no refresh.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE shops AS SELECT n AS shop, 'n' || n AS name FROM generate_series(1, 9) n;
    CREATE TABLE sales AS SELECT date '2020-01-01' AS day, n AS shop, 10 * n AS amount FROM generate_series(1, 3) n;
    CREATE VIEW totals_query AS SELECT day, name, sum(amount) FROM sales JOIN shops USING (shop) GROUP BY 1, 2;
    CREATE VIEW ranks_query AS SELECT name, sum, rank() OVER (ORDER BY sum) FROM totals_query;
    CREATE VIEW grand_query AS SELECT day, sum(sum) FROM totals_query GROUP BY 1;
    SELECT strata.create_full_model('totals', 'TABLE totals_query'),
           strata.create_full_model('ranks', 'TABLE ranks_query'),
           strata.create_full_model('grand', 'SELECT day, sum(sum) FROM totals GROUP BY 1');
    SELECT strata.create_model(name, query, 'day', '1 day', '2020-01-01Z', stop => '2020-01-02Z', time_zone => 'UTC')
    FROM (VALUES ('daily', 'TABLE totals_query'), ('grand_daily', 'SELECT day, sum(sum) FROM daily GROUP BY 1')) v (name, query);
    SELECT strata.alter_model(model, track => true), strata.set_upkeep(model, 'finest'),
           strata.create_live_view(model, model || '_live') FROM strata.models;
    SELECT count(*) FROM strata.models, strata.refresh(model);
    CREATE FUNCTION wrong(OUT views text, OUT total numeric) LANGUAGE plpgsql STABLE AS $$
    DECLARE
        pair text[];
        differs bool;
    BEGIN
        FOREACH pair SLICE 1 IN ARRAY ARRAY[['totals', 'totals'], ['ranks', 'ranks'], ['grand', 'grand'],
                                            ['daily', 'totals'], ['grand_daily', 'grand']] LOOP
            EXECUTE format('SELECT ARRAY(SELECT r::text FROM %s_live r ORDER BY 1) <> ARRAY(SELECT r::text FROM %s_query r ORDER BY 1)',
                           pair[1], pair[2]) INTO differs;
            views := concat_ws(' ', views, CASE WHEN differs THEN pair[1] END);
        END LOOP;
        total := (SELECT sum FROM grand_live);
    END $$;
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE grand_daily, daily, grand, ranks, totals, sales, shops CASCADE;
    DROP FUNCTION wrong;
}

session reader
setup { DEALLOCATE ALL; SET plan_cache_mode = force_generic_plan; PREPARE one(text) AS SELECT sum FROM totals_live WHERE name = $1; }
step committed { BEGIN; }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM pg_sleep(0); }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM pg_sleep(0); }
step write { INSERT INTO sales VALUES ('2020-01-01', 1, 1); }
step undone { SAVEPOINT s; DELETE FROM sales WHERE shop = 3; SELECT * FROM wrong(); ROLLBACK TO s; }
step read { SELECT * FROM wrong(); }
step prepared { EXECUTE one('n1'); }
step open { DECLARE rows CURSOR FOR SELECT name, sum FROM totals_live WHERE name < 'n3'; FETCH 1 rows; DECLARE waiting CURSOR FOR TABLE ranks_live ORDER BY 1; }
step fetch { FETCH ALL rows; SELECT count(*), sum(sum) FROM totals_live; FETCH ALL waiting; }
step update { WITH u AS (UPDATE shops SET shop = shop FROM totals_live t WHERE t.name = shops.name AND shop IN (2, 3) RETURNING shop, sum) TABLE u ORDER BY 1; }
step grand { SELECT sum FROM grand_live; }
step end { COMMIT; }

session other
setup { SET client_min_messages = warning; }
step sell { INSERT INTO sales VALUES ('2020-01-01', 1, 100), ('2020-01-01', 4, 100); }
step begin { BEGIN; }
step refresh { SELECT count(*) > 0 AS built FROM strata.models, strata.refresh(model); }
step commit { COMMIT; }
step by_swap { DO $$ BEGIN PERFORM strata.alter_model('totals', publish => 'swap'), strata.alter_model('daily', publish => 'swap'); END $$; }
step swaps { SELECT DISTINCT ON (model::text) model, method FROM strata.builds ORDER BY model::text, started_at DESC; }
step flatten { DO $$ BEGIN PERFORM strata.set_upkeep('ranks', 'flat'), strata.refresh('ranks'); END $$; }
step untrack { DO $$ BEGIN PERFORM strata.alter_model('totals', track => false), strata.alter_model('daily', track => false); END $$; }
step hold { UPDATE shops SET shop = shop WHERE shop = 3; }
step reshape { DO $$ BEGIN PERFORM strata.reshape('totals', 'SELECT name, day, sum FROM totals_query'); END $$; }
step reload { TRUNCATE shops; INSERT INTO shops SELECT n, 'm' || n FROM generate_series(1, 9) n; }
step skew { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT sum FROM totals_live WHERE name = 'n1'; UPDATE sales SET amount = 0 WHERE shop = 2; }

permutation committed write read sell read prepared refresh read prepared undone read end read
permutation sell repeatable write read sell refresh read prepared undone write read end read
permutation sell serializable write read sell refresh read prepared undone read end read

# Nothing is pending for the first two reads, and then something is.
permutation prepared prepared sell prepared refresh prepared

# Cursors that have begun, and that have not.
permutation sell committed write open sell refresh write fetch end

# Neither a refresh nor the dropping of layers is waited for.
permutation sell begin refresh write read commit read
permutation sell begin flatten read commit read

# A swap and a TRUNCATE show to older snapshots.
permutation by_swap refresh repeatable sell refresh swaps read write read end
permutation by_swap refresh sell repeatable sell refresh read end
permutation sell repeatable reload write read end read

# The snapshot says that the reader's write is tracked, and it is not.
permutation repeatable untrack write read end

# An UPDATE that has waited tests its row again, by which time it has written to a source.
permutation sell begin hold update commit

# A model's new table is unknown to an older snapshot.
permutation repeatable reshape prepared end prepared
permutation repeatable reshape grand end grand

# Each reads what the other writes, so one must fail.
permutation serializable read skew write commit end

# A snapshot that is older than the TRUNCATE of a layer sees it empty, and sees no mark for that.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE sales AS SELECT n % 3 AS shop, n AS units FROM generate_series(1, 9) n;
    SELECT strata.alter_model(strata.create_full_model('best',
        'SELECT shop, sum(units) FROM sales GROUP BY 1 ORDER BY 2 DESC LIMIT 2'), track => true);
    SELECT strata.set_upkeep('best', 'finest');
    SELECT strata.create_live_view('best', 'best_live');
    SELECT count(*) FROM strata.refresh('best');
}
setup { INSERT INTO sales VALUES (1, 100); }
teardown { DROP TABLE best, sales CASCADE; }

session reader
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sales; }
step read { SELECT * FROM best_live ORDER BY 2 DESC; COMMIT; }

session script
setup { SET client_min_messages = warning; }
step empty { DO $$ BEGIN EXECUTE format('TRUNCATE strata_parts.layer_%s_1', 'best'::regclass::oid); END $$; }

permutation snapshot empty read

# A swap shows its rows to older snapshots too. So 'auto' swaps only if there is none, and a report
# that has begun finds the same total in the model as in its source. A new partition, or the
# first rows of a model, show to no older snapshot.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE source AS SELECT n, 1 AS v FROM generate_series(1, 20000) n;
    SELECT strata.create_full_model('copied', 'TABLE source');
    SELECT count(*) FROM strata.refresh('copied');
    SELECT strata.create_full_model('unfilled', 'TABLE source');
    SELECT strata.create_model('daily', $$SELECT date '2025-01-01' AS day, n FROM source$$, 'day', '1 day', '2025-01-01', stop => '2025-01-02');
}

teardown
{
    DROP TABLE copied, unfilled, daily, source;
}

session report
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM pg_sleep(0); }
step begin_without_snapshot { BEGIN; SELECT FROM pg_sleep(0); }
step totals { SELECT (SELECT sum(v) FROM source) AS source, (SELECT sum(v) FROM copied) AS model; }
step counts { SELECT (SELECT count(*) FROM unfilled) AS unfilled, (SELECT count(*) FROM daily) AS daily; }
step end { COMMIT; }

session refresher
setup { SET client_min_messages = warning; }
step double { UPDATE source SET v = 2; }
step run { CALL strata.run('copied'); }
step fill { CALL strata.run('unfilled'); }
step add_day { CALL strata.run('daily'); }
step method { SELECT method FROM strata.builds ORDER BY started_at DESC LIMIT 1; }

permutation begin double run method totals end totals
permutation begin_without_snapshot double run method totals end
permutation begin fill method add_day method counts end counts

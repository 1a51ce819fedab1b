# A swap shows its rows to older snapshots too. So 'auto' swaps only if there is none, and a report
# that has begun finds the same total in the model as in its source.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE source AS SELECT n, 1 AS v FROM generate_series(1, 20000) n;
    SELECT strata.create_full_model('copied', 'TABLE source');
    SELECT count(*) FROM strata.refresh('copied');
}

teardown
{
    DROP TABLE copied, source;
}

session report
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM pg_sleep(0); }
step begin_without_snapshot { BEGIN; SELECT FROM pg_sleep(0); }
step totals { SELECT (SELECT sum(v) FROM source) AS source, (SELECT sum(v) FROM copied) AS model; }
step end { COMMIT; }

session refresher
setup { SET client_min_messages = warning; }
step double { UPDATE source SET v = 2; }
step run { CALL strata.run('copied'); }
step method { SELECT method FROM strata.builds ORDER BY started_at DESC LIMIT 1; }

permutation begin double run method totals end totals
permutation begin_without_snapshot double run method totals end

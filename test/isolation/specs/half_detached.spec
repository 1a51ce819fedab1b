# While DETACH CONCURRENTLY waits, the partition is no longer part of its parent's rows, but its
# triggers still report to the parent's readers.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE src (part int, k int, v int) PARTITION BY LIST (part);
    CREATE TABLE src_1 PARTITION OF src FOR VALUES IN (1);
    CREATE TABLE src_2 PARTITION OF src FOR VALUES IN (2);
    INSERT INTO src VALUES (1, 1, 1), (2, 1, 10);
    CALL strata.materialize('m', 'SELECT k, count(*), sum(v) FROM src GROUP BY 1');
    SELECT strata.set_upkeep('m', 'finest');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE m, src, src_2 CASCADE;
}

session reader
step hold { BEGIN; SELECT count(*) FROM src; }
step release { COMMIT; }

session detacher
step detach { ALTER TABLE src DETACH PARTITION src_2 CONCURRENTLY; }

session writer
step insert { INSERT INTO src_2 VALUES (2, 1, 100); }
step refresh { SELECT count(*) FROM strata.refresh('m'); }
step compare { TABLE m UNION ALL SELECT k, count(*), sum(v) FROM src GROUP BY 1; }

permutation hold detach refresh insert refresh compare release

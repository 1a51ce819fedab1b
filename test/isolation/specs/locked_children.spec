# A build takes its snapshot only when it has locked every descendant of its sources. A rewrite or a
# TRUNCATE leaves no rows for an older snapshot, and COPY FREEZE shows it rows that have no marks yet.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE family (k int, v int);
    CREATE TABLE child () INHERITS (family);
    INSERT INTO child VALUES (1, 1), (1, 2), (2, 5);
    CREATE TABLE split (k int, v int) PARTITION BY RANGE (v);
    CREATE TABLE low PARTITION OF split FOR VALUES FROM (0) TO (100);
    CREATE TABLE high PARTITION OF split FOR VALUES FROM (100) TO (1000);
    INSERT INTO split VALUES (1, 1), (1, 2), (2, 5);
    CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
    SELECT strata.create_full_model('of_family', 'SELECT k, count(*), sum(v) FROM family GROUP BY 1');
    SELECT strata.create_full_model('of_split', 'SELECT k, count(*), sum(v) FROM split GROUP BY 1');
    SELECT strata.alter_model(m, track => true), strata.set_upkeep(m, 'finest')
        FROM unnest(ARRAY['of_family', 'of_split']::regclass[]) m;
    SELECT count(*) FROM strata.refresh('of_family');
    SELECT count(*) FROM strata.refresh('of_split');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE of_family, of_split, family, split CASCADE;
    DROP ACCESS METHOD other_heap;
}

session loader
step change { DELETE FROM family WHERE v = 1; DELETE FROM split WHERE v = 1; }
step lock_child { BEGIN; LOCK TABLE child; }
step add_column { ALTER TABLE child ADD seq serial; }
step rewrite_low { BEGIN; ALTER TABLE low SET ACCESS METHOD other_heap; }
step empty_high { BEGIN; TRUNCATE high; }
step load_frozen { COPY high FROM PROGRAM 'echo 1,100' (FORMAT csv, FREEZE); }
step commit { COMMIT; }

session refresher
step family { SELECT count(*) AS built FROM strata.refresh('of_family'); }
step split { SELECT count(*) AS built FROM strata.refresh('of_split'); }
step read_family { SELECT * FROM of_family ORDER BY k; }
step read_split { SELECT * FROM of_split ORDER BY k; }

permutation change lock_child family add_column commit read_family
permutation change rewrite_low split commit read_split
permutation change empty_high split load_frozen commit split read_split

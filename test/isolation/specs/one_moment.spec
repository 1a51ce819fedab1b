# A model stores its query's result at one snapshot of the sources, also through upstream models.
#
# Every write adds the same to both sides, so the balance is 0 at any snapshot. The refresher is held
# at "record", when it has built the debits and not yet the credits, and a write commits just then.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE entries (side text, amount int) PARTITION BY RANGE (amount);
    CREATE TABLE small PARTITION OF entries FOR VALUES FROM (0) TO (1000);
    CREATE TABLE large AS SELECT side, 1000 AS amount FROM unnest(ARRAY['debit', 'credit']::text[]) side;
    INSERT INTO entries VALUES ('debit', 1), ('credit', 1);
    SELECT strata.create_full_model('debits', $$SELECT sum(amount) FROM entries WHERE side = 'debit'$$);
    SELECT strata.create_full_model('credits', $$SELECT sum(amount) FROM entries WHERE side = 'credit'$$);
    SELECT strata.create_full_model('books',
        'SELECT d.sum AS debits, c.sum AS credits, d.sum - c.sum AS balance FROM debits d, credits c');
    SELECT strata.alter_model(m, track => true) FROM unnest(ARRAY['debits', 'credits', 'books']::regclass[]) m;
    SELECT count(*) FROM strata.refresh('books');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE books, debits, credits, entries CASCADE;
    DROP TABLE IF EXISTS large;
}

session writer
step add_10 { INSERT INTO entries VALUES ('debit', 10), ('credit', 10); }
step add_100 { INSERT INTO entries VALUES ('debit', 100), ('credit', 100); }
step attach { ALTER TABLE entries ATTACH PARTITION large FOR VALUES FROM (1000) TO (2000); }
step keep_whole { SELECT FROM unnest(ARRAY['debits', 'credits']::regclass[]) m, strata.set_upkeep(m, 'whole'); }
step restate { SELECT FROM strata.restate('books'); }
step limit_books { ALTER TABLE books ADD CHECK (debits < 100); }
step limit_debits { ALTER TABLE debits ADD CHECK (sum < 100); }

session gate
step stop { BEGIN; DO $$BEGIN PERFORM pg_advisory_xact_lock(0, hashtext('record')); END$$; }
step stop_before_lock { BEGIN; DO $$BEGIN PERFORM pg_advisory_xact_lock(0, hashtext('lock for run')); END$$; }
step go_on { COMMIT; }

session refresher
setup { SET strata.wait_points = on; SET client_min_messages = warning; }
step refresh { SELECT count(*) AS built FROM strata.refresh('books'); }
step run { CALL strata.run('books'); }
step tick { CALL strata.run(); }
step read { SELECT *, (TABLE debits) AS upstream FROM books; }
step failing { SELECT model FROM strata.status WHERE state = 'failing' ORDER BY model::text; }

session holder
step hold_debits { BEGIN; SELECT FROM strata.set_upkeep('debits', 'auto'); }
step let_go { COMMIT; }

# A refresh builds all three at its one snapshot, by delta or whole, and leaves the later write owed.
permutation add_10 stop refresh add_100 go_on read refresh read
permutation keep_whole add_10 stop refresh add_100 go_on read refresh read

# No lock of a reader keeps a partition from being attached. The credits must not read it yet.
permutation keep_whole add_10 stop refresh attach go_on read refresh read

# A run commits each model by itself, so it brings the debits up to the snapshot of the books.
permutation add_10 stop run add_100 go_on read
permutation add_10 stop tick add_100 go_on read

# It waits for its turn at an upstream model that somebody else has. If that takes too long, it
# leaves the books for the next run.
permutation restate hold_debits stop_before_lock run add_100 go_on let_go read
permutation restate hold_debits stop_before_lock run add_100 go_on read let_go run read

# A failure downstream does not undo the upstream work. One upstream holds the books back.
permutation limit_books add_10 stop run add_100 go_on read failing
permutation limit_debits add_10 stop run add_100 go_on read failing

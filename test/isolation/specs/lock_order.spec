# DDL takes a model's work lock before it locks the table, as a refresh does. Otherwise a migration
# that goes on to alter the model would hold the table and wait for the work lock, while a refresh
# held the work lock and waited for the table.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE orders AS SELECT 1 AS amount, 0 AS spare;
    CREATE VIEW rate AS SELECT 1 AS rate;
    SELECT strata.create_full_model('amounts', 'SELECT amount * rate AS amount FROM orders, rate');
    SELECT strata.create_full_model('total', 'SELECT sum(amount) FROM amounts');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE total, amounts, orders;
    DROP VIEW rate;
}

session migration
setup { BEGIN; }
step create_index { CREATE INDEX ON total (sum); }
step alter_table { ALTER TABLE total ALTER sum SET DEFAULT 0; }
step replace_view { CREATE OR REPLACE VIEW rate AS SELECT 2 AS rate; }
step alter_model { SELECT strata.alter_model('total', 'SELECT sum(amount) + 10 AS sum FROM amounts'); }
step commit { COMMIT; }

session refresher
setup { SET client_min_messages = warning; }
step refresh { SELECT model FROM strata.refresh('total'); }
step run { CALL strata.run('total'); }
step read { TABLE total; }

permutation create_index refresh alter_model commit read
permutation alter_table refresh alter_model commit read
permutation replace_view refresh alter_model commit read

# A run passes a model by while it is being changed.
permutation create_index run alter_model commit run read

# A refresh that has to wait holds nothing meanwhile, and then goes on with the model as it finds it.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE orders (shop int, amount int);
    INSERT INTO orders VALUES (1, 1), (2, 2);
    SELECT strata.create_full_model('takings', 'SELECT shop, sum(amount) FROM orders GROUP BY 1');
    SELECT strata.create_full_model('total', 'SELECT sum(sum) FROM takings');
    SELECT strata.alter_model('takings', track => true);
    SELECT count(*) FROM strata.refresh('total');
    INSERT INTO orders VALUES (1, 10);
    CREATE ROLE regress_leaver;
    CREATE TABLE own_orders AS TABLE orders;
    SELECT strata.create_full_model('own', 'TABLE own_orders');
    ALTER TABLE own_orders OWNER TO regress_leaver;
    ALTER TABLE own OWNER TO regress_leaver;
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE total, takings, orders CASCADE;
    DROP OWNED BY regress_leaver;
    DROP ROLE regress_leaver;
}

session owner
setup { SET client_min_messages = warning; }
step begin { BEGIN; }
step reshape { SELECT FROM strata.reshape('takings', 'SELECT sum(amount), count(*) FROM orders'); }
step lock_model { LOCK TABLE takings; }
step truncate { TRUNCATE orders; }
step add { INSERT INTO orders VALUES (2, 100); }
step restate { SELECT FROM strata.restate('takings'); }
step refresh_too { SELECT FROM strata.refresh('takings'); }
step drop_owned { DROP OWNED BY regress_leaver; }
step commit { COMMIT; }

session refresher
setup { SET client_min_messages = warning; }
step refresh { SELECT model FROM strata.refresh('takings'); }
step refresh_total { SELECT model FROM strata.refresh('total'); }
step begin_own { BEGIN; SELECT FROM strata.restate('own'); }
step refresh_own { SELECT model FROM strata.refresh('own'); COMMIT; }
step run { CALL strata.run('takings'); }
step read { SELECT (SELECT sum(sum) FROM takings) AS takings, (TABLE total) AS total; }

# The model, or one upstream of it, is another table by the time that the refresh has its turn.
permutation begin reshape refresh add commit read
permutation begin reshape refresh_total add commit read

# These lock a table first and the model second, which is the reverse of a refresh's order.
permutation begin lock_model refresh restate commit read
permutation begin lock_model run restate commit read
permutation begin truncate refresh add refresh_too commit read
permutation begin truncate run add refresh_too commit read

# DROP OWNED asks for the model before it locks any table.
permutation begin_own drop_owned refresh_own

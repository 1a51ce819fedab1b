# Writers of a tracked table, each other, and models that come and go.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE orders (day date, amount int) PARTITION BY RANGE (day);
    CREATE TABLE orders_1 PARTITION OF orders FOR VALUES FROM ('2020-01-01') TO ('2020-01-02');
    CREATE TABLE orders_2 PARTITION OF orders FOR VALUES FROM ('2020-01-02') TO ('2020-01-03');
    INSERT INTO orders VALUES ('2020-01-01', 1), ('2020-01-02', 1);
    CREATE FUNCTION add_model(name text) RETURNS bigint LANGUAGE sql SET client_min_messages = warning
    AS $$
        SELECT count(*) FROM strata.refresh(strata.create_model(name,
            'SELECT day, sum(amount) FROM orders GROUP BY 1', 'day', '1 day', '2020-01-01Z',
            stop => '2020-01-03Z', time_zone => 'UTC', track => true))
    $$;
    CREATE FUNCTION total(model regclass, OUT total numeric) LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM FROM strata.refresh(model);
        EXECUTE format('SELECT sum(sum) FROM %s', model) INTO total;
    END $$;
    SELECT add_model('first');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE IF EXISTS first, second, orders, orders_2 CASCADE;
    DROP FUNCTION add_model, total;
}

session a
step a_begin { BEGIN; }
step a_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_write { INSERT INTO orders_2 VALUES ('2020-01-02', 10); }
step a_read { SELECT count(*) FROM orders; }
step a_drop_first { DROP TABLE first; }
step a_commit { COMMIT; }

session b
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_write { INSERT INTO orders VALUES ('2020-01-02', 100); }
step b_commit { COMMIT; }
step b_detach { ALTER TABLE orders DETACH PARTITION orders_2 CONCURRENTLY; }

session owner
step begin { BEGIN; }
step add_second { SELECT add_model('second'); }
step drop_second { DROP TABLE second; }
step commit { COMMIT; }
step first_total { SELECT total('first'); }
step second_total { SELECT total('second'); }
step first_plan { SELECT count(*), min(reason) FROM strata.plan('first'); }
step triggers { SELECT count(*) FROM pg_trigger WHERE tgrelid = 'orders_2'::regclass; }

# Two writers of one interval neither wait for each other nor fail.
permutation a_serializable b_serializable a_write b_write b_commit a_commit first_total

# A writer's snapshot may be older than a refresh, or than the model.
permutation a_write a_repeatable first_total a_write a_commit first_total
permutation a_write a_repeatable add_second a_write a_commit second_total

# A new model waits for the writers that cannot know of it, and they for it.
permutation a_begin a_write add_second a_commit second_total
permutation a_write begin add_second a_write commit second_total

# One that leaves waits for no writer, unless it takes the triggers along.
permutation add_second a_begin a_write drop_second a_commit first_total
permutation add_second begin drop_second a_drop_first commit triggers

# The rows of a partition are gone for new readers as soon as a concurrent detach has begun.
permutation a_begin a_read b_detach first_plan a_commit first_total

// Sources that Citus or TimescaleDB manage. Both have hooks that see every query.
#include "support/citus.h"
#include "support/harness.h"

using namespace strata::test;

TEST_CASE("a table that Citus distributes is a source like a foreign one", "[extensions]") {
    SKIP_WITHOUT_EXTENSION("citus");
    Citus citus(1);
    Connection db = citus.coordinator().connect();
    db.exec("CREATE TABLE sales (tenant int, at timestamp, amount int)");
    db.exec("SELECT create_distributed_table('sales', 'tenant', shard_count => 4)");
    db.exec("INSERT INTO sales SELECT n % 7, timestamp '2024-01-01' + n * interval '20 minutes', n "
            "FROM generate_series(0, 431) n");

    db.exec(R"(
        SELECT strata.create_model('bounded', $$
            SELECT at::date AS day, sum(amount) AS total FROM sales
            WHERE at >= $1 AND at < $2 GROUP BY 1 $$, 'day', '1 day', '2024-01-01', track => false);
        SELECT strata.create_model('pasted', $$
            SELECT at::date AS day, tenant, sum(amount) AS total FROM sales GROUP BY 1, 2 $$,
            'day', '1 day', '2024-01-01', track => true);
        SELECT strata.create_full_model('whole', 'SELECT sum(amount) AS total FROM sales');
        SELECT strata.create_cursor_model('copied', 'SELECT at, amount AS total FROM sales', 'at',
                                          overlap => '1 hour'))");
    CHECK(db.rows("SELECT DISTINCT tracked FROM strata.inputs") == Rows{"f"});
    CHECK_THAT(db.error("SELECT strata.set_input('pasted', 'sales', track => true)").message,
               contains("it is a distributed table"));
    CHECK_THAT(db.error("SELECT strata.alter_model('copied', reset => '{overlap}')").message,
               contains("needs an overlap"));

    db.exec("CALL strata.run(until => '2024-01-07')");
    for (const std::string model : {"bounded", "pasted", "whole", "copied"}) {
        CHECK(db.number("SELECT sum(total) FROM " + model) == 431 * 432 / 2);
    }
    CHECK_THAT(db.value("SELECT string_agg(line, ' ') "
                        "FROM strata.explain('pasted', '2024-01-02', '2024-01-03') line"),
               contains("(at >= '2024-01-02 00:00:00'"));

    db.exec("UPDATE sales SET amount = amount + 1; SELECT strata.restate('pasted')");
    citus.last_worker().crash();
    CHECK(db.error("CALL strata.run('pasted', '2024-01-07')").sqlstate.starts_with("08"));
    CHECK(db.number("SELECT sum(total) FROM pasted") == 431 * 432 / 2);
    citus.last_worker().start();
    db.exec("CALL strata.run('pasted', '2024-01-07')");
    CHECK(db.number("SELECT sum(total) FROM pasted") == 432 * 433 / 2);
}

TEST_CASE("Citus's workers compute in the model's time zone", "[extensions]") {
    SKIP_WITHOUT_EXTENSION("citus");
    Citus citus(1);
    Connection db = citus.coordinator().connect();
    db.exec("CREATE TABLE sales (tenant int, at timestamptz)");
    db.exec("SELECT create_distributed_table('sales', 'tenant', shard_count => 4)");
    db.exec(
        "INSERT INTO sales SELECT n % 7, timestamptz '2024-01-01 00:00-05' + n * interval '20 minutes' "
        "FROM generate_series(0, 215) n");
    db.exec(R"(
        CREATE FUNCTION per_day() RETURNS TABLE (day date, n bigint) LANGUAGE plpgsql STABLE
            AS 'BEGIN RETURN QUERY SELECT at::date, count(*) FROM sales GROUP BY 1; END';
        SET timezone = 'America/New_York';
        SELECT strata.create_model('pasted', 'SELECT at::date AS day, count(*) AS n FROM sales GROUP BY 1',
            'day', '1 day', '2024-01-01', stop => '2024-01-04', track => false);
        SELECT strata.create_model('bounded', $$
            SELECT at::date AS day, count(*) AS n FROM sales WHERE at >= $1 AND at < $2 GROUP BY 1 $$,
            'day', '1 day', '2024-01-01', stop => '2024-01-04', track => false);
        SELECT strata.create_full_model('whole', 'SELECT at::date AS day, count(*) AS n FROM sales GROUP BY 1');
        SELECT strata.create_full_model('called', 'SELECT * FROM per_day()');
        SELECT strata.add_audit('whole', 'same days',
            'SELECT at::date FROM sales EXCEPT SELECT day FROM new_rows');
        SELECT strata.create_live_view('pasted', 'live');
        RESET timezone)");
    const Rows days{"2024-01-01|72", "2024-01-02|72", "2024-01-03|72"};
    CHECK(db.rows("TABLE live ORDER BY 1") == days);

    db.exec(GENERATE("CALL strata.run()", "SELECT strata.refresh(model) FROM strata.models"));
    for (const std::string model : {"pasted", "bounded", "whole", "called"}) {
        INFO(model);
        CHECK(db.rows("TABLE " + model + " ORDER BY 1") == days);
        CHECK(db.number("SELECT count(*) FROM strata.verify($1)", {model}) == 0);
    }

    // The rest of the caller's transaction is in UTC, where the first day has 19 hours of rows.
    db.exec("BEGIN; SELECT strata.refresh('whole')");
    CHECK(db.number("SELECT count(*) FROM sales GROUP BY at::date ORDER BY at::date LIMIT 1") ==
          57);
    db.exec("COMMIT");

    // A worker's error arrives whole, and ends the transaction.
    db.exec("SELECT strata.create_full_model('broken', 'SELECT 1 / tenant AS n FROM sales')");
    CHECK(db.error("SELECT strata.refresh('broken')").sqlstate == "22012");
    CHECK(db.number("SELECT count(*) FROM sales") == 216);
}

TEST_CASE("a hypertable is a source, and its chunks are tracked as they come", "[extensions]") {
    SKIP_WITHOUT_EXTENSION("timescaledb");
    Cluster cluster({.settings = {"shared_preload_libraries = timescaledb",
                                  "timescaledb.telemetry_level = off"}});
    Database db(cluster);
    db.exec("CREATE EXTENSION timescaledb");
    db.exec(R"(
        CREATE TABLE sales (at timestamptz NOT NULL, amount int);
        SELECT create_hypertable('sales', 'at', chunk_time_interval => interval '1 day');
        INSERT INTO sales VALUES ('2024-01-01', 1), ('2024-01-02', 2), ('2024-01-03', 4);
        INSERT INTO sales SELECT '2024-01-01 12:00', 0 FROM generate_series(1, 10);
        SELECT strata.create_model('daily', $$
            SELECT at::date AS day, sum(amount) AS total FROM sales GROUP BY 1 $$,
            'day', '1 day', '2024-01-01', stop => '2024-01-06', track => true);
        SELECT strata.refresh('daily');
        ALTER TABLE sales SET (timescaledb.compress);
        SELECT compress_chunk(show_chunks('sales')))");
    db.exec(
        "DELETE FROM sales WHERE at = '2024-01-02'; INSERT INTO sales VALUES ('2024-01-05', 8)");
    CHECK(db.rows("SELECT lower(period)::date FROM strata.refresh('daily')") ==
          Rows{"2024-01-02", "2024-01-05"});
    CHECK(db.rows("TABLE daily ORDER BY 1") ==
          Rows{"2024-01-01|1", "2024-01-03|4", "2024-01-05|8"});

    db.exec("SELECT drop_chunks('sales', older_than => timestamptz '2024-01-02'); "
            "SELECT strata.restate('daily')");
    CHECK_THAT(db.error("SELECT strata.refresh('daily')").hint, contains("set_frontier"));
}

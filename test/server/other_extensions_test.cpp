// Sources that Citus or TimescaleDB manage. Both have hooks that see every query.
#include "support/harness.h"

using namespace strata::test;

TEST_CASE("a table that Citus distributes is a source like a foreign one", "[extensions]") {
    SKIP_WITHOUT_EXTENSION("citus");
    const ClusterOptions options{
        .settings = {"shared_preload_libraries = citus", "citus.node_conninfo = ''"}};
    const Cluster coordinator(options);
    Cluster worker(options);
    worker.connect().exec("CREATE EXTENSION citus");
    Connection db = coordinator.connect();
    db.exec("CREATE EXTENSION citus");
    db.exec("SELECT citus_set_coordinator_host($1, $2)", {coordinator.host(), Cluster::port});
    db.exec("SELECT citus_add_node($1, $2)", {worker.host(), Cluster::port});
    db.exec("CREATE EXTENSION pg_strata");
    db.exec("CREATE TABLE sales (tenant int, at timestamp, amount int)");
    db.exec("SELECT create_distributed_table('sales', 'tenant', shard_count => 4)");
    db.exec("INSERT INTO sales SELECT n % 7, timestamp '2024-01-01' + n * interval '20 minutes', n "
            "FROM generate_series(0, 431) n");

    db.exec(R"(
        SELECT strata.create_model('bounded', $$
            SELECT at::date AS day, sum(amount) AS total FROM sales
            WHERE at >= $1 AND at < $2 GROUP BY 1 $$, 'day', '1 day', '2024-01-01');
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
    worker.crash();
    CHECK(db.error("CALL strata.run('pasted', '2024-01-07')").sqlstate.starts_with("08"));
    CHECK(db.number("SELECT sum(total) FROM pasted") == 431 * 432 / 2);
    worker.start();
    db.exec("CALL strata.run('pasted', '2024-01-07')");
    CHECK(db.number("SELECT sum(total) FROM pasted") == 432 * 433 / 2);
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

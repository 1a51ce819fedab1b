// A source that is spread over other servers, by partitions and postgres_fdw.
#include "support/harness.h"

using namespace strata::test;

namespace {

constexpr const char* kColumns = "(tenant int, at timestamp, amount int)";

std::string create_model(const std::string& name, const std::string& source) {
    return "SELECT strata.create_model('" + name +
           "', $$ SELECT date_bin('1 day', at, '2024-01-01') AS day, tenant, sum(amount) AS total FROM " +
           source +
           " WHERE at >= $1 AND at < $2 GROUP BY 1, 2 $$, 'day', '1 day', '2024-01-01', "
           "lookback => 1)";
}

// "sales" is hashed by tenant over two shards, and "local_sales" holds the same rows here.
struct Sharded {
    Sharded() {
        db.exec(std::string("CREATE EXTENSION postgres_fdw; CREATE TABLE local_sales ") + kColumns +
                "; CREATE TABLE sales (LIKE local_sales) PARTITION BY HASH (tenant)");
        add_shard(first, "0");
        add_shard(second, "1");
        write("SELECT n % 7, timestamp '2024-01-01' + n * interval '20 minutes', n "
              "FROM generate_series(0, 431) n");
        db.exec(create_model("sharded", "sales"));
        db.exec(create_model("local", "local_sales"));
        db.exec("SET enable_partitionwise_aggregate = on");
    }

    void add_shard(const Cluster& shard, const std::string& n) {
        shard.connect().exec("CREATE TABLE sales_" + n + kColumns);
        db.exec("CREATE SERVER shard_" + n + " FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host " +
                quote_literal(shard.host()) + ", port '" + std::to_string(Cluster::port) +
                "', dbname 'postgres', async_capable 'true', batch_size '500'); "
                "CREATE USER MAPPING FOR postgres SERVER shard_" +
                n + " OPTIONS (user 'postgres'); CREATE FOREIGN TABLE sales_" + n +
                " PARTITION OF sales FOR VALUES WITH (MODULUS 2, REMAINDER " + n +
                ") SERVER shard_" + n);
    }

    void write(const std::string& rows) {
        db.exec("INSERT INTO sales " + rows + "; INSERT INTO local_sales " + rows);
    }

    Cluster first{{.settings = {"log_statement = all"}}};
    Cluster second{{.settings = {"log_statement = all"}}};
    Database db;
};

} // namespace

TEST_CASE("a sharded source gives the same model as a local one", "[sharding]") {
    SKIP_WITHOUT_EXTENSION("postgres_fdw");
    Sharded sharded;
    Database& db = sharded.db;

    // Without parameters, the bounds are derived.
    db.exec(
        "SELECT strata.alter_model('sharded', $$ SELECT date_bin('1 day', at, '2024-01-01') AS day, tenant, "
        "sum(amount) AS total FROM sales" +
        std::string(GENERATE("", " WHERE at >= $1 AND at < $2")) + " GROUP BY 1, 2 $$)");
    db.exec("CALL strata.run(until => '2024-01-05')");
    sharded.write("VALUES (1, '2024-01-04 10:00', 1000), (3, '2024-01-04 11:00', 2000)");
    db.exec("CALL strata.run(until => '2024-01-07')");

    CHECK(db.number("SELECT count(*) FROM sharded") == 6 * 7);
    CHECK(db.rows("TABLE sharded ORDER BY 1, 2") == db.rows("TABLE local ORDER BY 1, 2"));
    CHECK(db.number("SELECT sum(total) FROM sharded") == 431 * 432 / 2 + 3000);

    // Each shard is asked for one day's sums, and not for its rows.
    const std::size_t first_offset = sharded.first.log().size();
    const std::size_t second_offset = sharded.second.log().size();
    db.exec("SELECT strata.restate('sharded', '2024-01-02', '2024-01-03'); "
            "SELECT strata.refresh('sharded', '2024-01-07')");
    for (const std::string& log :
         {sharded.first.log(first_offset), sharded.second.log(second_offset)}) {
        CHECK_THAT(log, contains("sum(amount)") && contains("GROUP BY") &&
                            contains(">= '2024-01-02 00:00:00'") &&
                            contains("< '2024-01-03 00:00:00'"));
    }
}

TEST_CASE("a shard that is down leaves the work owed and the old rows in place", "[sharding]") {
    SKIP_WITHOUT_EXTENSION("postgres_fdw");
    Sharded sharded;
    Database& db = sharded.db;
    db.exec("CALL strata.run(until => '2024-01-05')");
    sharded.write("SELECT n, '2024-01-04 10:00', 1000 FROM generate_series(0, 6) n");
    const std::string plan = "SELECT * FROM strata.plan('sharded', '2024-01-06') ORDER BY 2";
    const Rows owed = db.rows(plan);
    const Rows old = db.rows("TABLE sharded ORDER BY 1, 2");
    REQUIRE(owed.size() == 2);

    sharded.second.crash();
    const Report error = db.error("CALL strata.run(until => '2024-01-06')");
    CHECK(error.sqlstate.starts_with("08"));
    CHECK_THAT(db.value("SELECT last_error FROM strata.status WHERE state = 'failing'"),
               contains("shard_1"));
    CHECK(db.rows(plan) == owed);
    CHECK(db.rows("TABLE sharded ORDER BY 1, 2") == old);

    // By now the lookback has passed January 4.
    sharded.second.start();
    db.exec("CALL strata.run(until => '2024-01-09')");
    CHECK(db.rows("TABLE sharded ORDER BY 1, 2") == db.rows("TABLE local ORDER BY 1, 2"));
    CHECK(db.number("SELECT sum(total) FROM sharded") == 431 * 432 / 2 + 7000);
}

// What a model knows of its sources' old rows outlives a crash and a restore.
#include "support/harness.h"

using namespace strata::test;

namespace {

constexpr const char* kTenDays =
    "INSERT INTO sales (at) SELECT generate_series(timestamptz '2025-01-01', '2025-01-10 23:00', '1 hour')";

constexpr const char* kDaily = R"(
    SELECT strata.create_model('daily', 'SELECT at::date AS day, count(*) FROM sales GROUP BY 1',
        'day', '1 day', '2025-01-01', lookback => 2))";

} // namespace

TEST_CASE("a crash that empties an unlogged source makes its models fail", "[purge]") {
    Cluster cluster;
    Database db(cluster);
    db.exec("CREATE UNLOGGED TABLE sales (id serial, at timestamptz)");
    db.exec(kTenDays);
    db.exec(kDaily);
    db.exec("SELECT strata.create_cursor_model('copy', 'TABLE sales', 'id')");
    db.exec("CALL strata.run('daily', '2025-01-11')");
    db.exec("CALL strata.run('copy')");

    cluster.crash();
    cluster.start();
    db.reconnect();
    const std::string rows = GENERATE("5", "300");
    db.exec("INSERT INTO sales (at) SELECT '2025-01-11' FROM generate_series(1, " + rows + ")");
    CHECK_THAT(db.error("CALL strata.run('daily', '2025-01-12')").message,
               contains("lost its oldest rows"));
    CHECK_THAT(db.error("CALL strata.run('copy')").message, contains("has gone back"));
    CHECK(db.number("SELECT count(*) FROM strata.status WHERE state = 'failing'") == 2);
    CHECK(db.number("SELECT sum(count) FROM daily WHERE day < '2025-01-11'") == 240);
}

TEST_CASE("a restored model notices a purge, and takes a correction", "[purge]") {
    Database source;
    source.exec(
        "CREATE TABLE sales (gone int, id serial, at timestamptz); ALTER TABLE sales DROP gone");
    source.exec(kTenDays);
    source.exec(kDaily);
    source.exec("CALL strata.run('daily', '2025-01-11')");

    Database copy;
    Cluster& cluster = source.cluster();
    cluster.run({"psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", copy.name()},
                cluster.run({"pg_dump", source.name()}));
    const std::string rebuild =
        "SELECT strata.restate('daily'); SELECT strata.refresh('daily', '2025-01-11')";
    CHECK_THAT(copy.error("DELETE FROM sales WHERE id <= 12; " + rebuild).message,
               contains("lost its oldest rows"));
    copy.exec("DELETE FROM sales WHERE id % 7 = 1; " + rebuild);
    CHECK(copy.number("SELECT sum(count) FROM daily") == copy.number("SELECT count(*) FROM sales"));
}

// Chained models and sealed intervals, across a dump and beside other connections.
#include "support/harness.h"

using namespace strata::test;

namespace {

// Each day up to January 20 adds 1.
constexpr const char* kRunningTotal = R"(
    CREATE TABLE ledger AS SELECT date '2025-01-01' + n AS day, 1 AS amount FROM generate_series(0, 19) n;
    SELECT strata.create_model('total', $$
        SELECT $1::date AS day, sum(amount) AS total
        FROM (SELECT * FROM strata.previous_rows() AS p(total numeric)
              UNION ALL SELECT amount FROM ledger WHERE day >= $1 AND day < $2) x(amount) $$,
      'day', '1 day', '2025-01-01', track => true, retention => '6 days'))";

} // namespace

TEST_CASE("a chain and its sealed intervals survive a dump") {
    Database db;
    db.exec(kRunningTotal);
    db.exec("SELECT strata.seal_after('total', '3 days')");
    db.exec("CALL strata.run('total', '2025-01-11')");

    Database restored;
    restored.exec("DROP EXTENSION pg_strata");
    db.cluster().run({"psql", "-X", "-v", "ON_ERROR_STOP=1", restored.name()},
                     db.cluster().run({"pg_dump", db.name()}));
    restored.exec("INSERT INTO ledger VALUES ('2025-01-07', 1000), ('2025-01-08', 100)");
    restored.exec("SELECT strata.refresh('total', '2025-01-12')");
    CHECK(restored.rows("SELECT total FROM total ORDER BY day") ==
          Rows{"5", "6", "7", "108", "109", "110", "111"});
}

TEST_CASE("an interval is not sealed while an open transaction may add untracked rows to it") {
    Database db;
    db.exec(
        "CREATE TABLE sales (at timestamptz);"
        "SELECT strata.create_model('counted', $$ SELECT $1 AS second, count(*) FROM sales WHERE at >= $1 AND at < $2 $$,"
        "'second', '1 second', now(), track => false); SELECT strata.seal_after('counted', '0')");
    Connection writer = db.connect();
    writer.exec("BEGIN; INSERT INTO sales VALUES (now())");
    const std::string at = writer.value("SELECT now()");
    db.exec("SELECT pg_sleep_until($1::timestamptz + '1 second')", {at});
    const auto state_after_refresh = [&] {
        db.exec("SELECT strata.refresh('counted')");
        return db.value("SELECT state FROM strata.intervals WHERE period @> $1::timestamptz", {at});
    };
    CHECK(state_after_refresh() == "built");
    writer.exec("COMMIT");
    CHECK(state_after_refresh() == "sealed");
    CHECK(db.value("SELECT sum(count) FROM counted") == "1");
}

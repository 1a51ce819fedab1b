// Transactions whose start the server does not report: prepared, or without track_activities.
#include "support/harness.h"

#include <array>

using namespace strata::test;

TEST_CASE("a transaction of unknown start unsettles nothing that ended before the last look",
          "[unsettled]") {
    const bool is_prepared = GENERATE(true, false);
    Database db;
    db.exec(R"(
        CREATE TABLE orders AS SELECT date '2025-01-01' + n AS day FROM generate_series(0, 40) n;
        SELECT strata.create_model('daily', 'TABLE orders', 'day', '1 day', '2025-01-01', track => false))");
    std::array<Connection, 2> writers{db.connect(), db.connect()};
    const auto begin = [&](int n) {
        writers.at(n % 2).exec(is_prepared ? "RESET track_activities"
                                           : "SET track_activities = off");
        writers.at(n % 2).exec(is_prepared
                                   ? "BEGIN; PREPARE TRANSACTION '" + std::to_string(n) + "'"
                                   : "BEGIN; SELECT");
    };
    const auto commit = [&](int n) {
        writers.at(n % 2).exec(is_prepared ? "COMMIT PREPARED '" + std::to_string(n) + "'"
                                           : "COMMIT");
    };

    // Nothing dates the first of them, so what was built beside it is built once more.
    for (int tick = 0; tick < 5; ++tick) {
        begin(tick);
        if (tick > 0) {
            commit(tick - 1);
        }
        CHECK(db.number("SELECT count(*) FROM strata.refresh('daily', date '2025-01-31' + " +
                        std::to_string(tick) + ") WHERE reason = 'unsettled'") ==
              (tick == 1 ? 30 : 0));
    }
    commit(4);
}

TEST_CASE("a prepared transaction is as old as those that were running at the last look",
          "[unsettled]") {
    Database db;
    db.exec("CREATE TABLE orders (at timestamptz)");
    Connection writer = db.connect();

    // The model's days are made to end just after the writer's transaction began.
    const std::string midnight = writer.value("BEGIN; SELECT now() + '1 microsecond'");
    db.exec(R"(SELECT strata.create_model('daily',
                   'SELECT $1 AS day, count(*) FROM orders WHERE at >= $1 AND at < $2', 'day', '1 day',
                   $1::timestamptz - interval '3 days', origin => $1, track => false))",
            {midnight});
    const std::string refresh = "SELECT reason, method FROM strata.refresh('daily')";
    db.exec(refresh);
    writer.exec("INSERT INTO orders VALUES (now()); PREPARE TRANSACTION 'late'");
    db.exec("SELECT strata.restate('daily')");
    db.exec(refresh);
    writer.exec("COMMIT PREPARED 'late'");
    CHECK(db.rows(refresh) == Rows{"unsettled|rows"});
}

// What a refresh does differently when there are many rows.
#include <algorithm>

#include "support/harness.h"

namespace strata::test {
namespace {

void create_events(Database& db, int per_day) {
    db.exec("CREATE TABLE events AS SELECT date '2025-01-01' + d AS day, n, 0 AS amount "
            "FROM generate_series(0, 2) d, generate_series(1, " +
            std::to_string(per_day) + ") n ORDER BY 1");
    db.exec("ANALYZE events");
}

long count_notices(Connection& db, const std::string& part) {
    return std::ranges::count_if(db.take_notices(), [&](const Report& notice) {
        return notice.message.find(part) != std::string::npos;
    });
}

constexpr const char* kRefresh = "SELECT method FROM strata.refresh('m', '2025-01-04')";

TEST_CASE("the query and the index builds run in parallel") {
    Database db;
    create_events(db, 2'000);
    db.exec("CREATE FUNCTION process(int) RETURNS int PARALLEL SAFE LANGUAGE plpgsql "
            "AS 'BEGIN RETURN pg_backend_pid(); END'");
    db.exec(
        "SELECT strata.create_model('m', 'SELECT day, n, amount, process(n) FROM events', "
        "'day', '1 day', '2025-01-01', publish => 'swap', track => false); CREATE INDEX ON m (n)");
    db.exec("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; "
            "SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off; "
            "SET client_min_messages = debug1");

    // First into a new partition, and then by way of a stage.
    for (int round = 0; round < 2; ++round) {
        db.exec("UPDATE events SET amount = amount + 1");
        db.exec("SELECT strata.restate('m')");
        db.take_notices();
        CHECK(db.column(kRefresh) == Rows{"swap", "swap", "swap"});
        CHECK(count_notices(db, "with request for") == 1);
        CHECK(db.number("SELECT count(*) FROM m WHERE process <> $1", {db.pid()}) == 6'000);
    }
}

TEST_CASE("large intervals get a call each, if an index makes that cheap") {
    const bool has_index = GENERATE(false, true);
    Database db;
    create_events(db, 60'000);
    if (has_index) {
        db.exec("CREATE INDEX ON events (day)");
    }
    db.exec(
        "SELECT strata.create_model('m', 'TABLE events', 'day', '1 day', '2025-01-01', track => false)");

    // An audit runs once for each call.
    db.exec(
        "SELECT strata.add_audit('m', 'always', 'SELECT day FROM new_rows', blocking => false)");
    db.exec("SET cpu_tuple_cost = 1; SET max_parallel_workers_per_gather = 0");
    db.take_notices();
    CHECK(db.column(kRefresh) == Rows{"swap", "swap", "swap"});
    CHECK(count_notices(db, "audit \"always\"") == (has_index ? 3 : 1));
    CHECK(db.number("SELECT count(*) FROM pg_inherits WHERE inhparent = 'm'::regclass") == 3);
    CHECK(db.number("SELECT count(*) FROM m") == 180'000);
    CHECK(db.number("SELECT count(*) FROM strata.verify('m')") == 0);
}

TEST_CASE("a frontier that moves after a part is published fails the whole refresh") {
    Database db;
    create_events(db, 1);
    db.exec(
        "CREATE FUNCTION gate(day date) RETURNS int LANGUAGE plpgsql AS $$ BEGIN "
        "IF day = '2025-01-02' THEN PERFORM pg_advisory_xact_lock(1); END IF; RETURN 0; END $$");
    db.exec(
        "SELECT strata.create_model('m', 'SELECT day, gate(day) FROM events WHERE day >= $1 AND day < $2', "
        "'day', '1 day', '2025-01-01', batch_size => 1, partition_width => '1 day', track => false)");

    Connection refresher = db.connect();
    db.exec("SELECT pg_advisory_lock(1)");
    refresher.send(kRefresh);
    refresher.wait_until_blocked();
    db.exec("SELECT strata.set_frontier('events', since => '2025-01-03')");
    db.exec("SELECT pg_advisory_unlock(1)");
    CHECK(refresher.wait_error().sqlstate == "40001");
    CHECK(db.number("SELECT count(*) FROM m") == 0);

    refresher.exec(kRefresh);
    CHECK(db.column("SELECT day FROM m") == Rows{"2025-01-03"});
}

} // namespace
} // namespace strata::test

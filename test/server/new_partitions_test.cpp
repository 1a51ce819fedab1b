// A snapshot can see the commit of an ATTACH PARTITION that its backend's caches know nothing of.
#include "support/harness.h"

using namespace strata::test;

namespace {

// One row a day for January 1 to 4, of which "daily" has the first two.
void create_daily(Connection& db) {
    db.exec(R"(
        CREATE TABLE source AS SELECT date '2025-01-01' + n AS day, n FROM generate_series(0, 3) n;
        SELECT strata.create_model('daily', 'TABLE source', 'day', '1 day', '2025-01-01',
            stop => '2025-01-05', partition_width => '1 day', track => true, history => '1 day');
        SELECT strata.create_live_view('daily', 'live');
        SELECT strata.refresh('daily', '2025-01-03'))");
}

// Leaves the backend as it is between another's commit and that one's sending of invalidations: a
// plain write to pg_inherits sends none.
void attach_unannounced(Connection& db, const std::string& parent, const std::string& partition) {
    db.exec("CREATE TABLE hidden AS SELECT * FROM pg_inherits WHERE inhrelid = " +
            quote_literal(partition) + "::regclass");
    db.exec("DELETE FROM pg_inherits WHERE inhrelid = (SELECT inhrelid FROM hidden)");
    db.reconnect();
    const long long rows = db.number("SELECT count(*) FROM " + parent);
    db.exec("INSERT INTO pg_inherits TABLE hidden");
    REQUIRE(db.number("SELECT count(*) FROM " + parent) == rows);
}

} // namespace

TEST_CASE("a live view computes what is in partitions newer than its plan", "[partitions]") {
    Database db;
    create_daily(db);
    Connection reader = db.connect();
    reader.exec("PREPARE every_day AS TABLE live ORDER BY 1; "
                "PREPARE some_days AS SELECT n FROM live WHERE day IN ('2025-01-02', '2025-01-04') "
                "ORDER BY 1; "
                "BEGIN; EXECUTE every_day; EXECUTE some_days");
    const Rows all = db.rows("TABLE source ORDER BY 1");
    db.exec("SELECT strata.refresh('daily')");

    // Only the first statement has the old plan.
    if (GENERATE(true, false)) {
        CHECK(reader.rows("EXECUTE every_day") == all);
    }
    CHECK(reader.rows("EXECUTE some_days") == Rows{"1", "3"});
    CHECK(reader.rows("EXECUTE every_day") == all);
    CHECK(reader.number("SELECT count(*) FROM strata.live_rows(NULL::daily) "
                        "WHERE day < '2025-01-05'") == 0);
}

TEST_CASE("a reader that has yet to hear of a partition loses no rows", "[partitions]") {
    const std::string read = GENERATE(
        "SELECT count(*) FROM live", "SELECT sum(diff) FROM strata.changes(NULL::daily)",
        "SELECT 4 - count(*) FROM strata.verify('daily')",
        "SELECT strata.version_at('daily', 'infinity'); SELECT count(*) FROM daily",
        "SELECT strata.assert_covered('daily', '2025-01-01', '2025-01-05'); SELECT count(*) FROM daily");
    INFO(read);
    Database db;
    create_daily(db);
    db.exec("SELECT strata.refresh('daily')");
    attach_unannounced(db, "daily", "daily_p20250104");
    CHECK(db.number(read) == 4);
}

TEST_CASE("a refresh that has yet to hear of a source's partition reads it", "[partitions]") {
    const std::string create =
        GENERATE("SELECT strata.create_model('m', 'TABLE source', 'day', '1 day', '2025-01-01', "
                 "stop => '2025-01-05', track => false)",
                 "SELECT strata.create_cursor_model('m', 'TABLE source', 'n')",
                 "SELECT strata.create_full_model('m', 'SELECT (SELECT n FROM source WHERE n = i) "
                 "FROM generate_series(0, 3) i')");
    const std::string partition = GENERATE("early", "odd");
    INFO(create << " " << partition);
    Database db;
    db.exec(R"(
        CREATE TABLE source (day date, n int) PARTITION BY RANGE (day);
        CREATE TABLE first PARTITION OF source FOR VALUES FROM ('2025-01-01') TO ('2025-01-02');
        CREATE TABLE early PARTITION OF source FOR VALUES FROM ('2025-01-02') TO ('2025-01-03');
        CREATE TABLE late PARTITION OF source FOR VALUES FROM ('2025-01-03') TO ('2025-01-05')
            PARTITION BY LIST (n);
        CREATE TABLE even PARTITION OF late FOR VALUES IN (2);
        CREATE TABLE odd PARTITION OF late FOR VALUES IN (3);
        INSERT INTO source SELECT date '2025-01-01' + n, n FROM generate_series(0, 3) n)");
    db.exec(create);
    attach_unannounced(db, "source", partition);
    db.exec("SELECT strata.refresh('m')");
    CHECK(db.number("SELECT count(n) FROM m") == 4);
}

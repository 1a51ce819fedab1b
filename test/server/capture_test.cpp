// Captured rows may be lost or left behind, and then cost time but no change.
#include <algorithm>

#include "support/harness.h"

using namespace strata::test;

namespace {

const std::string kVisits = R"(
    CREATE TABLE visits (id serial PRIMARY KEY, page text);
    INSERT INTO visits (page) VALUES ('home'), ('help'))";

const std::string kPages = "SELECT page, count(DISTINCT id) FROM visits GROUP BY 1";

void create_pages(Connection& db) {
    db.exec("SELECT strata.alter_model(strata.create_full_model('pages', $1), track => true)",
            {kPages});
    db.exec("SELECT strata.refresh('pages')");
}

void visit_page(Connection& db, const std::string& page) {
    db.exec("INSERT INTO visits (page) VALUES ($1)", {page});
}

// Refreshes, checks the model against its query, and returns the build's scope.
std::string refresh_pages(Connection& db) {
    REQUIRE(db.number("SELECT count(*) FROM strata.refresh('pages')") == 1);
    CHECK(db.rows("TABLE pages ORDER BY 1") == db.rows(kPages + " ORDER BY 1"));
    return db.value("SELECT scope FROM strata.builds ORDER BY started_at DESC LIMIT 1");
}

// A mark without its capture makes the build whole, whatever else is captured. The next is by key.
void check_carries_on_without_captures(Connection& db) {
    CHECK(db.number("SELECT count(*) FROM strata.catalog_captures") == 0);
    visit_page(db, "home");
    CHECK(refresh_pages(db) == "whole");
    visit_page(db, "help");
    CHECK(refresh_pages(db) == "keys");
}

} // namespace

TEST_CASE("a crash, a promotion and a dump lose captures, and no change", "[capture]") {
    Cluster primary;
    Database db(primary);
    db.exec(kVisits);
    create_pages(db);
    db.exec(R"(
        ALTER TABLE visits ADD day date DEFAULT '2020-01-01';
        SELECT strata.create_model('daily',
            'SELECT day, page, count(DISTINCT id) FROM visits GROUP BY 1, 2', 'day', '1 day',
            '2020-01-01', stop => '2020-01-02', track => true);
        SELECT strata.refresh('daily'), strata.create_live_view('daily', 'live'))");
    const Cluster standby({.standby_of = &primary});
    visit_page(db, "captured value");
    REQUIRE(db.number("SELECT count(*) FROM strata.catalog_captures") == 1);

    standby.catch_up_with(primary);
    Connection copy = standby.connect(db.name());
    CHECK(copy.rows("SELECT page, count FROM live ORDER BY 1") == db.rows(kPages + " ORDER BY 1"));
    CHECK(copy.rows("SELECT reason FROM strata.plan('pages')") == Rows{"changed"});
    CHECK(copy.rows("SELECT * FROM strata.advise('pages')") ==
          db.rows("SELECT * FROM strata.advise('pages')"));

    const std::string dump = primary.run({"pg_dump", db.name()});
    CHECK(dump.find("catalog_captures") == std::string::npos);
    db.exec("CREATE DATABASE restored");
    primary.run({"psql", "-X", "-v", "ON_ERROR_STOP=1", "restored"}, dump);
    Connection restored = primary.connect("restored");
    check_carries_on_without_captures(restored);

    primary.crash();
    standby.promote();
    check_carries_on_without_captures(copy);

    primary.start();
    db.reconnect();
    check_carries_on_without_captures(db);
}

TEST_CASE("captures are not published, and a subscriber makes its own", "[capture]") {
    Database origin;
    Database replica;
    origin.exec(kVisits);
    replica.exec(kVisits);
    create_pages(replica);
    origin.exec("CREATE PUBLICATION everything FOR ALL TABLES");
    CHECK(origin.number("SELECT count(*) FROM pg_publication_tables "
                        "WHERE tablename = 'catalog_captures'") == 0);

    origin.exec("SELECT pg_create_logical_replication_slot('visits', 'pgoutput')");
    replica.exec("CREATE SUBSCRIPTION visits CONNECTION " + quote_literal(origin.conninfo()) +
                 " PUBLICATION everything WITH (create_slot = false, copy_data = false)");
    for (const char* change : {"INSERT INTO visits (page) VALUES ('news')",
                               "UPDATE visits SET page = 'faq' WHERE page = 'help'",
                               "DELETE FROM visits WHERE page = 'home'"}) {
        INFO(change);
        origin.exec(change);
        const std::string content = "SELECT array_agg(v ORDER BY id)::text FROM visits v";
        replica.wait_until_true("SELECT (" + content + ") = $1", {origin.value(content)});
        CHECK(refresh_pages(replica) == "keys");
    }
}

TEST_CASE("a prepared transaction's captures outlast the builds that pass it by", "[capture]") {
    Database db;
    db.exec(kVisits);
    create_pages(db);
    db.exec("BEGIN; INSERT INTO visits (page) VALUES ('news'); PREPARE TRANSACTION 'late'");
    visit_page(db, "home");
    CHECK(refresh_pages(db) == "keys");
    db.exec("COMMIT PREPARED 'late'");
    CHECK(refresh_pages(db) == "keys");
}

TEST_CASE("a transaction of five million rows captures in bounded memory", "[capture]") {
    Database db;
    db.exec(R"(
        CREATE TABLE beats (n int);
        SELECT strata.alter_model(strata.create_full_model('kinds',
            'SELECT n, count(*) FROM beats GROUP BY 1'), track => true);
        SELECT strata.refresh('kinds'))");
    const auto kilobytes = [&] {
        return db.number(
            R"(SELECT substring(pg_read_file('/proc/self/status') FROM 'RssAnon:\s*(\d+)'))");
    };

    // PostgreSQL itself queues an event for each row until the statement ends, hence several.
    const std::string insert = "INSERT INTO beats SELECT generate_series(1, 100000) % 10";
    db.exec("BEGIN;" + insert);
    const long long before = kilobytes();
    for (int batch = 1; batch < 50; ++batch) {
        db.exec(insert);
    }
    CHECK(kilobytes() - before < 16'000);
    db.exec("COMMIT");
    CHECK(db.number("SELECT count(*) FROM strata.catalog_captures") == 0);
    CHECK(db.rows("SELECT reason FROM strata.plan('kinds')") == Rows{"changed"});
}

TEST_CASE("a commit's cost does not grow with the log", "[capture]") {
    Database db;
    db.exec(R"(
        CREATE TABLE beats (at timestamptz);
        SELECT strata.create_model('fine', 'TABLE beats', 'at', '1 second', '1970-01-01',
            track => true))");
    const auto insert = [](const std::string& second) {
        return "INSERT INTO beats VALUES (to_timestamp(" + second + "));";
    };

    SECTION("beside an old snapshot, which keeps merged entries from being removed") {
        Connection reader = db.connect();
        reader.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE beats");

        // The index entries and rows of the log that a thousand commits read.
        const auto cost_of_commits = [&] {
            db.exec("SELECT pg_stat_force_next_flush()");
            db.exec("SELECT pg_stat_reset()");
            db.exec("DO $$ BEGIN FOR n IN 1..1000 LOOP " + insert("nextval('seconds')") +
                    " COMMIT; END LOOP; END $$");
            db.exec("SELECT pg_stat_force_next_flush()");
            return db.number("SELECT seq_tup_read + idx_tup_read FROM pg_stat_all_tables "
                             "JOIN pg_stat_all_indexes i USING (relid) "
                             "WHERE i.relname = 'catalog_changes'");
        };
        db.exec("CREATE SEQUENCE seconds");
        std::vector<long long> costs(8);
        std::ranges::generate(costs, cost_of_commits);

        // Merges come by chance, so the cheapest of the later thousands is judged. Were each to
        // read the whole log, a commit would read over a hundred entries.
        CAPTURE(costs);
        CHECK(*std::min_element(costs.begin() + 4, costs.end()) < 40'000);
        CHECK(*std::ranges::max_element(costs) > 0);
    }
    SECTION("with only two-phase writers") {
        for (int n = 0; n < 1000; ++n) {
            db.exec("BEGIN;" + insert(std::to_string(n)) + "PREPARE TRANSACTION 'beat'");
            db.exec("COMMIT PREPARED 'beat'");
        }
        CHECK(db.number("SELECT count(*) FROM strata.catalog_changes") < 600);
        CHECK(db.value("SELECT range_agg(int8range(first_interval, end_interval)) = "
                       "int8multirange(int8range(min(first_interval), min(first_interval) + 1000)) "
                       "FROM strata.catalog_changes") == "t");
    }
}

// adopt and reshape under readers, writers and failures, and what a dump makes of them.
#include <atomic>
#include <thread>

#include "support/harness.h"

using namespace strata::test;

namespace {

constexpr const char* kTakings = "SELECT day, shop, sum(amount) AS total FROM tills GROUP BY 1, 2";
constexpr const char* kReshapeTakings =
    "SELECT strata.reshape('takings', 'SELECT shop::bigint, day, sum(amount) AS total FROM tills GROUP BY 1, 2')";

// Twenty rows that add up to 20.
void create_tills(Connection& db) {
    db.exec(R"(
        SET client_min_messages = warning;
        CREATE TABLE tills (day date, shop int, amount int, tip int DEFAULT 0);
        INSERT INTO tills SELECT date '2020-01-01' + i / 2, i % 2, 1 FROM generate_series(0, 19) i)");
}

// Its first three days are sealed.
void create_takings(Connection& db) {
    create_tills(db);
    db.exec(
        "SELECT strata.create_model('takings', $1, 'day', '1 day', '2020-01-01', stop => '2020-01-11', track => true)",
        {kTakings});
    db.exec(
        "SELECT strata.refresh('takings'); SELECT strata.set_frontier('tills', since => '2020-01-04');"
        "DELETE FROM tills WHERE day < '2020-01-04'");
}

// Returns once the worker is held at the wait point.
void hold_reshape_at(Connection& keeper, Connection& worker, const std::string& point,
                     const std::string& call) {
    keeper.exec("SELECT pg_advisory_lock(0, hashtext($1))", {point});
    worker.exec("SET strata.wait_points = on");
    worker.send(call);
    worker.wait_until_blocked();
}

} // namespace

TEST_CASE("readers never find a relation empty or missing while it is adopted and reshaped") {
    const std::string grid = GENERATE("", ", time_column => 'day', grain => '1 day'");
    CAPTURE(grid);
    Database db;
    create_tills(db);
    db.exec(std::string("CREATE MATERIALIZED VIEW takings AS ") + kTakings + R"(;
        CREATE UNIQUE INDEX ON takings (day, shop);
        CREATE VIEW inner_view AS SELECT day, total FROM takings;
        CREATE VIEW outer_view AS SELECT total FROM inner_view WHERE day IN (SELECT day FROM takings);
        CREATE MATERIALIZED VIEW copied AS SELECT total FROM takings)");
    Connection old_snapshot = db.connect();
    old_snapshot.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");

    const std::vector<std::string> relations{"takings", "inner_view", "outer_view", "copied"};
    std::vector<std::string> seen(relations.size(), "20");
    std::atomic<std::size_t> started = 0;
    {
        std::vector<std::jthread> readers;
        for (std::size_t i = 0; i < relations.size(); ++i) {
            readers.emplace_back(
                [&, i, reader = db.connect()](const std::stop_token& stop) mutable {
                    for (++started; !stop.stop_requested() && seen[i] == "20";) {
                        try {
                            seen[i] = reader.value("SELECT sum(total) FROM " + relations[i] +
                                                   ", pg_sleep(0.002)");
                        } catch (const SqlError& error) {
                            seen[i] = error.what();
                        }
                    }
                });
        }
        while (started < relations.size()) {
            std::this_thread::yield();
        }
        db.exec("CALL strata.adopt('takings'" + grid + ")");
        db.exec(kReshapeTakings);
    }
    CHECK(seen == Rows(relations.size(), "20"));
    CHECK(old_snapshot.value("SELECT sum(total) FROM outer_view") == "20");
}

TEST_CASE("a reader who waits at a view during the cut-over reads the new table") {
    Database db;
    create_takings(db);
    db.exec("CREATE VIEW totals AS SELECT total FROM takings");
    Connection holder = db.connect();
    Connection worker = db.connect();
    Connection reader = db.connect();
    holder.exec("BEGIN; LOCK takings IN ACCESS SHARE MODE");
    worker.send(kReshapeTakings);
    worker.wait_until_blocked();
    reader.send("SELECT sum(total) FROM totals");
    reader.wait_until_blocked();
    holder.exec("COMMIT");
    worker.wait();
    CHECK(reader.wait().value() == "20");
}

TEST_CASE("writes go on while a reshape builds, and none is lost") {
    const auto [value, write] = GENERATE(table<std::string, std::string>(
        {{"amount", "INSERT INTO tills VALUES ('2020-01-05', 7, 100)"},
         {"amount + tip", "UPDATE tills SET tip = 50 WHERE day = '2020-01-05'"}}));
    CAPTURE(value);
    Database db;
    create_takings(db);
    Connection worker = db.connect();
    hold_reshape_at(db, worker, "built aside",
                    "SELECT strata.reshape('takings', 'SELECT shop, day, sum(" + value +
                        ") AS total FROM tills GROUP BY 1, 2')");
    db.exec("SET lock_timeout = '10s'");
    CHECK(db.value("SELECT sum(total) FROM takings") == "20");
    db.exec("BEGIN; " + write + "; SELECT pg_advisory_unlock_all()");
    db.wait_until_true(
        "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'tills'::regclass AND NOT granted)");
    db.exec("COMMIT");
    worker.wait();

    // The old model heard nothing of the tips, so then every day that is not sealed is owed.
    CHECK(db.number("SELECT count(*) FROM strata.refresh('takings')") ==
          (value == "amount" ? 1 : 7));
    CHECK(db.value("SELECT sum(total) FROM takings") == "120");
}

TEST_CASE("a reshape that is cancelled or killed leaves the old model whole") {
    Cluster cluster;
    Database db(cluster);
    create_takings(db);
    db.exec("CREATE VIEW totals AS SELECT total FROM takings");
    const std::string relations =
        "SELECT oid, relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1";
    long long total = 20;
    for (const char* point : {"record", "built aside", "taken over"}) {
        for (const bool kills : {false, true}) {
            CAPTURE(point, kills);
            const Rows before = db.rows(relations);
            db.exec("INSERT INTO tills VALUES ('2020-01-06', 0, 1)");
            Connection worker = db.connect();
            hold_reshape_at(db, worker, point, kReshapeTakings);
            if (kills) {
                db.exec("CHECKPOINT");
                cluster.kill_backend(worker.pid());
                db.reconnect();
            } else {
                worker.cancel();
                CHECK(worker.wait_error().sqlstate == "57014");
                db.exec("SELECT pg_advisory_unlock_all()");
            }
            CHECK(db.rows(relations) == before);
            CHECK(db.number("SELECT sum(total) FROM totals") == total);
            db.exec("SELECT strata.refresh('takings')");
            CHECK(db.number("SELECT sum(total) FROM totals") == ++total);
        }
    }
    db.exec(kReshapeTakings);
    cluster.crash();
    cluster.start();
    db.reconnect();
    CHECK(db.number("SELECT sum(total) FROM totals") == total);
}

TEST_CASE("writers do not wait for the first fill of materialize") {
    Database db;
    create_tills(db);
    Connection worker = db.connect();
    hold_reshape_at(db, worker, "record",
                    "CALL strata.materialize('takings', " + quote_literal(kTakings) + ")");
    db.exec("SET lock_timeout = '10s'; INSERT INTO tills VALUES ('2020-01-05', 7, 100)");
    db.exec("SELECT pg_advisory_unlock_all()");
    worker.wait();
    db.exec("SELECT strata.refresh('takings')");
    CHECK(db.value("SELECT sum(total) FROM takings") == "120");
}

TEST_CASE("the lag of materialize outlives a reshape") {
    Database db;
    create_tills(db);
    db.exec("CALL strata.materialize('takings', " + quote_literal(kTakings) + ", lag => '0')");
    db.exec("INSERT INTO tills VALUES ('2020-01-05', 7, 100)");
    db.wait_until_true("SELECT sum(total) = 120 FROM takings");
    db.exec(kReshapeTakings);
    db.exec("INSERT INTO tills VALUES ('2020-01-05', 7, 100)");
    db.wait_until_true("SELECT sum(total) = 220 FROM takings");
    CHECK(db.value("SELECT lag FROM strata.freshness") == "00:00:00");
}

TEST_CASE("logical decoding sees nothing of a model that is built aside") {
    Database db;
    create_takings(db);
    db.exec("CREATE PUBLICATION everything FOR ALL TABLES WITH (publish_via_partition_root)");
    db.exec("SELECT pg_create_logical_replication_slot('shapes', 'pgoutput')");
    const std::string sent =
        "SELECT string_agg(encode(data, 'escape'), ' ') FROM pg_logical_slot_get_binary_changes("
        "'shapes', NULL, NULL, 'proto_version', '1', 'publication_names', 'everything') WHERE get_byte(data, 0) = ascii('R')";
    db.exec(kReshapeTakings);
    CHECK(db.value(sent).find("takings") == std::string::npos);
    db.exec("INSERT INTO tills VALUES ('2020-01-05', 7, 100); SELECT strata.refresh('takings')");
    CHECK(db.value(sent).find("takings") != std::string::npos);
}

TEST_CASE("adopted and reshaped models are dumped and restored") {
    Database db;
    create_tills(db);
    db.exec(std::string("CREATE MATERIALIZED VIEW takings AS ") + kTakings + R"(;
        CREATE MATERIALIZED VIEW days AS SELECT day, sum(total) AS total FROM takings GROUP BY 1;
        CREATE MATERIALIZED VIEW copied AS TABLE days;
        DELETE FROM tills WHERE day < '2020-01-04')");
    db.exec("CALL strata.adopt('takings', time_column => 'day', grain => '1 day')");
    db.exec("CALL strata.adopt('days')");
    db.exec(
        "SELECT strata.create_live_view('takings', 'takings_now'); ALTER TABLE tills ALTER shop TYPE bigint");
    db.exec(kReshapeTakings);

    Database restored;
    restored.exec("DROP EXTENSION pg_strata");
    db.cluster().run({"psql", "-X", "-v", "ON_ERROR_STOP=1", restored.name()},
                     db.cluster().run({"pg_dump", db.name()}));
    restored.exec(
        "INSERT INTO tills VALUES ('2020-01-01', 0, 1000), ('2020-01-05', 5000000000, 100)");
    CHECK(restored.value("SELECT sum(total) FROM takings_now") == "120");
    restored.exec("SELECT strata.refresh('days'); REFRESH MATERIALIZED VIEW copied");
    CHECK(restored.value("SELECT sum(total) FROM copied") == "120");
}

TEST_CASE("a deployment script runs twice, and over a schema-only restore") {
    const std::string script = R"(
        BEGIN;
        SELECT strata.create_model('takings', 'SELECT day, shop, sum(amount) AS total FROM tills GROUP BY 1, 2',
            'day', '1 day', '2020-01-01', stop => '2020-01-11', track => true, history => '1 day', or_replace => true);
        SELECT strata.add_audit('takings', 'positive', 'SELECT FROM new_rows WHERE total < 0');
        SELECT strata.create_live_view('takings', 'takings_now');
        SELECT strata.create_cursor_model('copies', 'TABLE tills', 'day', or_replace => true);
        CALL strata.materialize('shops', 'SELECT shop, sum(total) AS total FROM takings GROUP BY 1', or_replace => true);
        COMMIT)";
    const std::string relations =
        "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND NOT relispartition ORDER BY 1";
    Database db;
    create_tills(db);
    db.exec(script);
    const Rows builds = db.rows("TABLE strata.builds");
    db.exec(script);
    CHECK(db.rows("TABLE strata.builds") == builds);
    CHECK(db.number("SELECT count(*) FROM strata.plan('shops')") == 0);

    Database restored;
    restored.exec("DROP EXTENSION pg_strata");
    db.cluster().run({"psql", "-X", "-v", "ON_ERROR_STOP=1", restored.name()},
                     db.cluster().run({"pg_dump", "--schema-only", db.name()}));

    // Rows that the catalog knows nothing of may be all that is left of their source.
    restored.exec(
        "BEGIN; SET LOCAL strata.allow_writes = on; ALTER TABLE copies DISABLE TRIGGER ALL; INSERT INTO copies VALUES ('2020-01-01')");
    CHECK(
        restored
            .error(
                "SELECT strata.create_cursor_model('copies', 'TABLE tills', 'day', or_replace => true)")
            .sqlstate == "42P07");
    restored.exec("ROLLBACK");

    restored.exec("INSERT INTO tills VALUES ('2020-01-02', 1, 5)");
    restored.exec(script);
    restored.exec(script);
    CHECK(restored.rows(relations) == db.rows(relations));
    restored.exec("INSERT INTO tills VALUES ('2020-01-03', 1, 6); SELECT strata.refresh('shops')");
    CHECK(restored.rows("TABLE shops") == Rows{"1|11"});
}

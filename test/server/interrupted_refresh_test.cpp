// Whatever stops a refresh, and wherever, every interval is whole and the work is still owed.
#include "support/harness.h"

#include <algorithm>

using namespace strata::test;

namespace {

// Days 1 and 2 are built. Their source rows then change, and day 3 is yet to be built, so that a
// refresh rebuilds two partitions and adds one. gate() waits while another connection holds it
// shut.
void set_up(Connection& db, const std::string& publish) {
    db.exec(R"(
        CREATE EXTENSION amcheck;
        CREATE FUNCTION gate(stage text, is_reached boolean) RETURNS boolean
            LANGUAGE plpgsql IMMUTABLE AS $$
        BEGIN
            IF is_reached THEN
                PERFORM pg_advisory_xact_lock_shared(hashtext(stage));
            END IF;
            RETURN true;
        END $$;
        CREATE TABLE events AS
            SELECT n AS id, '2025-01-01'::timestamptz + n / 300 * interval '1 day' AS at, 1 AS amount,
                   CASE WHEN n % 100 = 0 THEN (SELECT string_agg(md5(n || ' ' || i), '')
                                               FROM generate_series(1, 300) i) END AS note
            FROM generate_series(0, 899) n)");
    db.exec(R"(
        SELECT strata.create_model('copy',
            'SELECT * FROM events WHERE at >= $1 AND at < $2 AND gate(''query'', id = 450)',
            'at', '1 day', '2025-01-01', partition_width => '1 day', publish => $1, track => false))",
            {publish});
    db.exec(R"(
        SELECT strata.add_audit('copy', 'gate', $$SELECT FROM new_rows WHERE NOT gate('audit', id = 450)$$);
        ALTER TABLE copy ADD CHECK (gate('load', id = 450) AND gate('new partition', id = 750));
        CREATE UNIQUE INDEX ON copy (id, at);
        CREATE INDEX ON copy (amount, gate('index', id = 450)))");
    db.exec("SELECT strata.refresh('copy', '2025-01-03')");
    db.exec("UPDATE events SET amount = 2, note = reverse(note); SELECT strata.restate('copy')");
}

const std::string kRefresh =
    "SELECT gate('commit', count(*) > 0) FROM strata.refresh('copy', '2025-01-04')";

std::string digest(Connection& db, const std::string& table) {
    return db.value("SELECT count(*) || md5(string_agg(t::text, '' ORDER BY id)) FROM " + table +
                    " t");
}

Rows relations(Connection& db) {
    return db.rows("SELECT oid, relname, relfilenode FROM pg_class WHERE oid >= 16384 ORDER BY 1");
}

Rows owed(Connection& db) {
    return db.rows("SELECT lower(period)::date, reason FROM strata.plan('copy', '2025-01-04')");
}

void check_storage(Connection& db) {
    const std::string tables = R"(
        WITH leaves AS (SELECT inhrelid AS oid FROM pg_inherits WHERE inhparent = 'copy'::regclass),
             tables AS (TABLE leaves UNION SELECT reltoastrelid FROM pg_class JOIN leaves USING (oid)) )";
    CHECK(db.rows(tables + "SELECT msg FROM leaves, verify_heapam(oid, check_toast => true)")
              .empty());
    CHECK(db.number(tables + "SELECT count(bt_index_parent_check(indexrelid, true, true)) "
                             "FROM pg_index JOIN tables ON indrelid = oid") ==
          3 * db.number(tables + "SELECT count(*) FROM leaves"));
}

// Makes the next refresh wait at a stage, until the keeper's transaction ends. Progress is recorded
// before the swap.
void shut(Connection& keeper, const std::string& stage) {
    keeper.exec("BEGIN");
    if (stage == "record" || stage == "swapped") {
        keeper.exec("SELECT pg_advisory_xact_lock(0, hashtext($1))", {stage});
    } else if (stage == "swap") {
        keeper.exec("LOCK copy_p20250102 IN ACCESS SHARE MODE");
    } else {
        keeper.exec("SELECT pg_advisory_xact_lock(hashtext($1))", {stage});
    }
}

void interrupt(Database& db, const std::string& stage, const std::string& how) {
    Connection keeper = db.connect();
    Connection worker = db.connect();
    shut(keeper, stage);
    worker.exec("SET strata.swap_timeout = '10min'; SET strata.wait_points = on");
    if (how == "error") {
        worker.exec("SET lock_timeout = 1");
        CHECK(worker.error(kRefresh).sqlstate == "55P03");
        keeper.exec("ROLLBACK");
        return;
    }

    worker.send(kRefresh);
    if (stage == "swap") {
        worker.wait_for_event("Extension");
    } else {
        worker.wait_until_blocked();
    }
    if (how == "kill -9") {
        db.exec("CHECKPOINT"); // so that the unfinished work is on disk
        db.cluster().kill_backend(worker.pid());
        db.reconnect();
        return;
    }
    if (how == "cancel") {
        worker.cancel();
        CHECK(worker.wait_error().sqlstate == "57014");
    } else {
        worker.terminate();
    }
    keeper.exec("ROLLBACK");
}

void interrupt_everywhere(Database& db, const std::string& publish, const Rows& ways) {
    set_up(db, publish);
    const std::string old_rows = digest(db, "copy");
    const Rows old_relations = relations(db);
    for (const std::string stage : {"query", "audit", "load", "index", "new partition", "record",
                                    "swap", "swapped", "commit"}) {
        for (const std::string& how : ways) {
            // Waiting to swap takes no lock that could time out.
            if (stage == "swap" && (publish == "rows" || how == "error")) {
                continue;
            }
            INFO(publish << ": " << how << " at " << stage);
            interrupt(db, stage, how);
            CHECK(digest(db, "copy") == old_rows);
            CHECK(relations(db) == old_relations);
            CHECK(owed(db) ==
                  Rows{"2025-01-01|restated", "2025-01-02|restated", "2025-01-03|missing"});
            check_storage(db);
        }
    }
    db.exec("SET strata.swap_timeout = '10min'");
    CHECK(db.column("SELECT method FROM strata.refresh('copy', '2025-01-04')") == Rows(3, publish));
    CHECK(digest(db, "copy") == digest(db, "events"));
    check_storage(db);
}

} // namespace

TEST_CASE("an error, a cancel or a termination at any stage changes nothing", "[failure]") {
    SKIP_WITHOUT_EXTENSION("amcheck");
    Database db;
    interrupt_everywhere(db, GENERATE("swap", "rows"), {"error", "cancel", "terminate"});
}

TEST_CASE("kill -9 at any stage changes nothing", "[failure]") {
    SKIP_WITHOUT_EXTENSION("amcheck");
    Cluster cluster;
    Database db(cluster);
    interrupt_everywhere(db, GENERATE("swap", "rows"), {"kill -9"});
}

TEST_CASE("a swap survives a crash", "[failure]") {
    SKIP_WITHOUT_EXTENSION("amcheck");

    // Under minimal, a new file is either logged whole or synced at commit, by its size.
    const auto [level, threshold] = GENERATE(
        table<std::string, std::string>({{"replica", "0"}, {"minimal", "0"}, {"minimal", "1GB"}}));
    Cluster cluster({.settings = {"wal_level = " + level, "max_wal_senders = 0",
                                  "wal_skip_threshold = " + threshold}});
    Database db(cluster);
    set_up(db, "swap");
    const auto swap = [&] {
        CHECK(db.column("SELECT method FROM strata.refresh('copy', '2025-01-04')") ==
              Rows(3, "swap"));
    };
    const auto change = [&] {
        db.exec("UPDATE events SET amount = amount + 1; SELECT strata.restate('copy')");
    };
    const auto crash_and_check = [&] {
        cluster.crash();
        cluster.start();
        db.reconnect();
        CHECK(digest(db, "copy") == digest(db, "events"));
        CHECK(owed(db).empty());
        check_storage(db);
    };

    swap();
    crash_and_check();

    INFO("two swaps, one rolled back, and a write in place, all in one transaction");
    db.exec("BEGIN");
    change();
    swap();
    db.exec("CHECKPOINT; SAVEPOINT undone");
    change();
    swap();
    db.exec("ROLLBACK TO undone");
    change();
    swap();
    change();
    db.exec("SELECT strata.alter_model('copy', publish => 'rows')");
    db.exec("SELECT strata.refresh('copy', '2025-01-04'); COMMIT");
    crash_and_check();
}

TEST_CASE("running out of space for temporary files changes nothing", "[failure]") {
    Database db;
    db.exec(R"(
        CREATE TABLE events AS SELECT n AS id, date '2025-01-01' AS day, 1 AS amount
                               FROM generate_series(1, 20000) n;
        SELECT strata.create_model('copy', 'TABLE events', 'day', '1 day', '2025-01-01', track => false);
        SELECT strata.refresh('copy', '2025-01-02');
        UPDATE events SET amount = 2;
        SELECT strata.restate('copy');
        SET work_mem = '64kB';
        SET temp_file_limit = '100kB')");
    CHECK(db.error("SELECT strata.refresh('copy', '2025-01-02')").sqlstate == "53400");
    CHECK(db.rows("SELECT amount, count(*) FROM copy GROUP BY 1") == Rows{"1|20000"});
    CHECK(db.column("SELECT reason FROM strata.plan('copy', '2025-01-02')") == Rows{"restated"});
    CHECK(db.number("SELECT count(*) FROM pg_ls_tmpdir()") == 0);
}

TEST_CASE("a backfill that is stopped keeps its finished batches, and resumes", "[failure]") {
    Cluster cluster;
    Database db(cluster);
    db.exec(R"(
        CREATE TABLE hours AS SELECT n, '2025-01-01'::timestamptz + n * interval '1 hour' AS at
                              FROM generate_series(0, 999) n;
        CREATE FUNCTION gate(n int) RETURNS int LANGUAGE sql STABLE
            AS 'SELECT pg_advisory_xact_lock_shared(n) WHERE n % 100 = 50; SELECT n';
        SELECT strata.create_model('copy', 'SELECT at, gate(n) FROM hours WHERE at >= $1 AND at < $2',
            'at', '1 hour', '2025-01-01', batch_size => 100, stop => '2025-02-11 16:00', track => false))");

    Connection worker = db.connect();
    db.exec("SELECT pg_advisory_lock(350)");
    worker.send("CALL strata.run('copy')");
    worker.wait_until_blocked();
    if (GENERATE(true, false)) {
        worker.cancel();
        CHECK(worker.wait_error().sqlstate == "57014");
        db.exec("SELECT pg_advisory_unlock(350)");
    } else {
        cluster.kill_backend(worker.pid());
        db.reconnect();
    }
    CHECK(db.rows("SELECT count(*), max(gate) FROM copy") == Rows{"300|299"});
    CHECK(db.rows("SELECT reason, count(*) FROM strata.plan('copy') GROUP BY 1") ==
          Rows{"missing|700"});

    db.exec("UPDATE hours SET n = -1 WHERE n < 300"); // which would show if they were done again
    db.exec("CALL strata.run('copy')");
    CHECK(db.rows("SELECT count(*), sum(gate) FROM copy") == Rows{"1000|499500"});
    const std::vector<Report> progress = db.take_notices();
    CHECK_THAT(progress.at(progress.size() - 1).message, contains("700 of 700 intervals done"));
    CHECK(std::any_of(progress.begin(), progress.end(), [](const Report& notice) {
        return notice.message.find("100 of 700 intervals done, about ") != std::string::npos;
    }));
}

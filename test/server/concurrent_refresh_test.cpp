// What readers, writers and other refreshes see and suffer while a model is refreshed.
#include "support/harness.h"

#include <array>
#include <atomic>
#include <future>

using namespace strata::test;

namespace {

// Three days of 200 rows, a partition each. The query waits for advisory lock 1.
void set_up(Connection& db, const std::string& options) {
    db.exec(R"(
        CREATE FUNCTION gate() RETURNS boolean LANGUAGE sql STABLE
            AS 'SELECT pg_advisory_xact_lock_shared(1); SELECT true';
        CREATE TABLE events AS
            SELECT n AS id, date '2025-01-01' + n / 200 AS day, 1 AS edition,
                   CASE WHEN n % 50 = 0 THEN (SELECT string_agg(md5(n || ' ' || i), '')
                                              FROM generate_series(1, 300) i) END AS note
            FROM generate_series(0, 599) n;
        SELECT strata.create_model('copy', 'SELECT * FROM events WHERE day >= $1 AND day < $2 AND gate()',
            'day', '1 day', '2025-01-01', stop => '2025-01-04', partition_width => '1 day', )" +
            options + ", track => false); CREATE INDEX ON copy (id)");
}

void set_up_built(Connection& db, const std::string& publish) {
    set_up(db, "publish => " + quote_literal(publish));
    db.exec("SELECT strata.refresh('copy')");
}

void change(Connection& db, const std::string& from = "2025-01-01") {
    db.exec("UPDATE events SET edition = edition + 1, note = reverse(note) WHERE day >= $1",
            {from});
    db.exec("SELECT strata.restate('copy', $1)", {from});
}

std::string digest(Connection& db, const std::string& table) {
    return db.value("SELECT count(*) || md5(string_agg(t::text, '' ORDER BY id)) FROM " + table +
                    " t WHERE id >= 0");
}

const std::string kRefresh = "SELECT method FROM strata.refresh('copy')";

// A reader for whom any wait for a lock is an error.
Connection impatient(const Connection& db) {
    Connection reader = db.connect();
    reader.exec("SET lock_timeout = 1");
    return reader;
}

} // namespace

TEST_CASE("a snapshot older than a refresh sees whole intervals", "[readers]") {
    const std::string publish = GENERATE("swap", "rows");
    const std::string level = GENERATE("REPEATABLE READ", "SERIALIZABLE");
    Database db;
    set_up_built(db, publish);
    const std::string old_rows = digest(db, "events");

    Connection reader = db.connect();
    reader.exec("BEGIN ISOLATION LEVEL " + level + "; SELECT 1");
    change(db);
    CHECK(db.column(kRefresh) == Rows(3, publish));
    db.exec("VACUUM copy");

    // A swap shows its new rows even to an old snapshot.
    const std::string expected = publish == "swap" ? digest(db, "events") : old_rows;
    for (const std::string scan : {"Seq Scan", "Index Scan", "Bitmap Heap Scan"}) {
        INFO(publish << ", " << level << ", " << scan);
        reader.exec("SELECT set_config('enable_seqscan', ($1 = 'Seq Scan')::text, true), "
                    "set_config('enable_indexscan', ($1 = 'Index Scan')::text, true), "
                    "set_config('enable_bitmapscan', ($1 = 'Bitmap Heap Scan')::text, true)",
                    {scan});
        CHECK_THAT(reader.value("EXPLAIN (FORMAT JSON) SELECT * FROM copy WHERE id >= 0"),
                   contains('"' + scan + '"'));
        CHECK(digest(reader, "copy") == expected);
    }
    reader.exec("SET enable_indexscan = on; SET enable_bitmapscan = off");
    CHECK(reader.number("SELECT count(id) FROM copy WHERE id >= 0") == 600);
}

TEST_CASE("a reader that has begun keeps its rows, and the refresh still finishes", "[readers]") {
    Database db;
    set_up_built(db, "swap");
    Connection reader = db.connect();
    reader.exec("BEGIN ISOLATION LEVEL REPEATABLE READ");
    const std::string old_rows = digest(reader, "copy_p20250102");
    change(db);
    CHECK(db.column(kRefresh) == Rows{"swap", "rows", "swap"});
    CHECK(digest(reader, "copy_p20250102") == old_rows);
    CHECK(digest(db, "copy") == digest(db, "events"));
    CHECK(db.number("SELECT count(*) FROM pg_class WHERE relname LIKE '%stage%'") == 0);
}

TEST_CASE("a swap neither blocks nor waits for a reader of another interval", "[readers]") {
    Database db;
    set_up(db, "publish => 'swap'");
    db.exec("SELECT strata.refresh('copy', '2025-01-03')");
    change(db, "2025-01-02");
    const std::string first_day = "SELECT count(*) FROM copy WHERE day = '2025-01-01'";

    Connection lingering = db.connect();
    lingering.exec("BEGIN; " + first_day);
    db.exec("BEGIN");
    CHECK(db.column(kRefresh) == Rows{"swap", "swap"});
    CHECK(impatient(db).number(first_day) == 200);

    // The swapped one is locked until commit, and then has its new rows.
    lingering.send("SELECT edition, count(*) FROM copy WHERE day = '2025-01-02' GROUP BY 1");
    lingering.wait_until_blocked();
    db.exec("COMMIT");
    CHECK(lingering.wait().rows() == Rows{"2|200"});
}

TEST_CASE("no reader waits for a slow query, or behind a refresh that waits", "[readers]") {
    Database db;
    set_up_built(db, "swap");
    change(db);
    Connection reader = impatient(db);
    Connection lingering = db.connect();
    Connection worker = db.connect();
    lingering.exec("BEGIN; TABLE copy");

    db.exec("SELECT pg_advisory_lock(1)");
    worker.exec("SET strata.swap_timeout = '10min'");
    worker.send(kRefresh);
    worker.wait_until_blocked();
    CHECK(reader.number("SELECT sum(edition) FROM copy") == 600);

    db.exec("SELECT pg_advisory_unlock(1)");
    worker.wait_for_event("Extension");
    for (int i = 0; i < 50; ++i) {
        CHECK(reader.number("SELECT sum(edition) FROM copy") == 600);
    }

    SECTION("it swaps once the locks are free") {
        lingering.exec("COMMIT");
        CHECK(worker.wait().column() == Rows(3, "swap"));
    }
    SECTION("it writes in place if they never are") {
        worker.cancel();
        worker.wait_error();
        worker.exec("RESET strata.swap_timeout; BEGIN");
        CHECK(worker.column(kRefresh) == Rows(3, "rows"));
        CHECK(reader.number("SELECT sum(edition) FROM copy") == 600);
        worker.exec("COMMIT");
    }
    CHECK(reader.number("SELECT sum(edition) FROM copy") == 1200);
}

TEST_CASE("busy readers are never deadlock victims and never see a hole", "[readers]") {
    Database db;
    set_up_built(db, "swap");
    db.exec("SET strata.swap_timeout = 20");

    // Each takes the partitions in an order of its own, and keeps them until it commits.
    std::atomic<bool> done = false;
    const auto read = [&](const std::string& level, const Rows& tables) {
        Connection reader = db.connect();
        reader.exec("SET deadlock_timeout = 1");
        int holes = 0;
        while (!done) {
            reader.exec("BEGIN ISOLATION LEVEL " + level + "; SELECT 1");
            for (const std::string& table : tables) {
                const Rows days = reader.rows("SELECT count(*), count(DISTINCT edition) FROM " +
                                              table + " GROUP BY day");
                holes += days == Rows(table == "copy" ? 3 : 1, "200|1") ? 0 : 1;
            }
            reader.exec("COMMIT");
        }
        return holes;
    };
    std::array readers = {
        std::async(std::launch::async, read, "READ COMMITTED", Rows{"copy"}),
        std::async(std::launch::async, read, "REPEATABLE READ",
                   Rows{"copy_p20250103", "copy_p20250101"}),
        std::async(std::launch::async, read, "READ COMMITTED", Rows{"copy_p20250102", "copy"})};

    const auto refresh_often = [&] {
        for (int round = 0; round < 25; ++round) {
            change(db);
            db.exec(kRefresh);
        }
    };
    CHECK_NOTHROW(refresh_often());
    done = true;
    for (auto& reader : readers) {
        CHECK(reader.get() == 0);
    }
    CHECK(digest(db, "copy") == digest(db, "events"));
}

TEST_CASE("a second refresh waits and finds nothing to do, and run skips the model", "[readers]") {
    Database db;
    set_up(db, GENERATE("publish => 'auto'", "publish => 'rows'"));
    Connection first = db.connect();
    Connection second = db.connect();
    db.exec("SELECT pg_advisory_lock(1)");
    first.send(kRefresh);
    first.wait_until_blocked();
    second.send(kRefresh);
    second.wait_until_blocked();

    Connection tick = impatient(db);
    tick.exec("CALL strata.run()");
    tick.exec("CALL strata.run('copy')");
    CHECK(tick.number("SELECT count(*) FROM strata.plan('copy')") == 3);

    db.exec("SELECT pg_advisory_unlock(1)");
    CHECK(first.wait().column().size() == 3);
    CHECK(second.wait().column().empty());
    CHECK(digest(db, "copy") == digest(db, "events"));
}

TEST_CASE("an index that is created during a refresh holds the new rows", "[readers]") {
    SKIP_WITHOUT_EXTENSION("amcheck");
    const std::string manner = GENERATE("", "CONCURRENTLY");
    Database db;
    set_up_built(db, "swap");
    change(db);
    Connection worker = db.connect();
    Connection builder = db.connect();

    // Progress is recorded when the stages have been built, and before they are swapped in.
    db.exec("BEGIN; SELECT pg_advisory_xact_lock(0, hashtext('record'))");
    worker.exec("SET strata.wait_points = on");
    worker.send(kRefresh);
    worker.wait_until_blocked();
    builder.send("CREATE INDEX " + manner + " by_edition ON copy_p20250102 (edition)");
    builder.wait_until_blocked();
    db.exec("COMMIT");
    worker.wait();
    builder.wait();
    db.exec("CREATE EXTENSION amcheck; SELECT bt_index_parent_check('by_edition', true)");
    db.exec("SET enable_seqscan = off");
    CHECK(db.number("SELECT count(*) FROM copy_p20250102 WHERE edition = 2") == 200);
    CHECK(digest(db, "copy") == digest(db, "events"));
}

TEST_CASE("DROP TABLE waits for a refresh, and does not deadlock with it", "[readers]") {
    Database db;
    set_up(db, "lookback => 0");
    db.exec("SELECT strata.add_audit('copy', 'none', 'SELECT FROM new_rows WHERE id < 0')");
    Connection worker = db.connect();
    Connection dropper = db.connect();
    db.exec("BEGIN; SELECT pg_advisory_xact_lock(0, hashtext('marks'))");
    worker.exec("SET strata.wait_points = on");
    worker.send(kRefresh);
    worker.wait_until_blocked();
    dropper.send("DROP TABLE copy");
    dropper.wait_until_blocked();
    db.exec("COMMIT");
    CHECK(worker.wait().column().size() == 3);
    dropper.wait();
    CHECK(db.column("SELECT relname FROM pg_class WHERE relname LIKE 'copy%'").empty());
}

TEST_CASE("a row that commits after its day was built reaches the model", "[unsettled]") {
    Database db;
    db.exec("CREATE TABLE orders (at timestamptz)");
    Connection writer = db.connect();
    writer.exec(GENERATE("SET track_activities = on", "SET track_activities = off"));

    // The model's days are made to end just after the writer's transaction began.
    const std::string midnight = writer.value("BEGIN; SELECT now() + '1 microsecond'");
    db.exec(R"(SELECT strata.create_model('daily',
                   'SELECT $1 AS day, count(*) FROM orders WHERE at >= $1 AND at < $2', 'day', '1 day',
                   $1::timestamptz - interval '2 days', origin => $1, track => false))",
            {midnight});
    const std::string write = "INSERT INTO orders VALUES (now())";
    const std::string refresh = "SELECT reason, method FROM strata.refresh('daily')";
    const auto build = [&] {
        CHECK(db.rows(refresh).size() == 2);
        CHECK(db.rows(refresh).empty());
    };

    SECTION("written before the build") {
        writer.exec(write);
        build();
        writer.exec("COMMIT");
    }
    SECTION("written after the build") {
        build();
        writer.exec(write + "; COMMIT");
    }
    SECTION("prepared before the build") {
        writer.exec(write + "; PREPARE TRANSACTION 'late'");
        build();
        writer.exec("COMMIT PREPARED 'late'");
    }
    SECTION("prepared after the build") {
        build();
        writer.exec(write + "; PREPARE TRANSACTION 'late'");
        db.exec(refresh);
        writer.exec("COMMIT PREPARED 'late'");
    }
    SECTION("built by run") {
        writer.exec(write);
        db.exec("CALL strata.run()");
        writer.exec("COMMIT");
    }
    CHECK(db.rows(refresh + " WHERE method <> 'unchanged'") == Rows{"unsettled|rows"});
    CHECK(db.column("SELECT count FROM daily ORDER BY day") == Rows{"0", "1"});
    CHECK(db.rows(refresh).empty());
}

TEST_CASE("a transaction that began after an interval ended does not unsettle it", "[unsettled]") {
    Database db;
    set_up(db, "lookback => 0");
    Connection writer = db.connect();
    writer.exec("BEGIN; UPDATE events SET edition = 2");
    db.exec(kRefresh);
    writer.exec("COMMIT");
    CHECK(db.rows(kRefresh).empty());
}

// Cursor models beside other transactions, and a first load in batches.
#include <array>
#include <future>
#include <random>

#include "support/harness.h"

using namespace strata::test;

namespace {

// A table "source", and models "appended" and "keyed" that copy it.
void create_copies(Connection& db, const std::string& cursor_type) {
    db.exec("CREATE SEQUENCE ticks; CREATE TABLE source (id int, cursor " + cursor_type + ")");
    db.exec("SELECT strata.create_cursor_model('appended', 'TABLE source', 'cursor'),"
            "       strata.create_cursor_model('keyed', 'TABLE source', 'cursor', '{id}')");
}

// Several times, so that the floors rise as far as they will.
void refresh_copies(Connection& db) {
    for (int i = 0; i < 3; ++i) {
        db.exec("SELECT strata.refresh('appended'), strata.refresh('keyed')");
    }
}

long long differences(Connection& db, const std::string& a, const std::string& b) {
    return db.number("SELECT count(*) FROM ((TABLE " + a + " EXCEPT ALL TABLE " + b +
                     ") UNION ALL (TABLE " + b + " EXCEPT ALL TABLE " + a + ")) d");
}

void check_copies(Connection& db, const Rows& ids) {
    refresh_copies(db);
    CHECK(db.column("SELECT id FROM appended ORDER BY 1") == ids);
    CHECK(db.column("SELECT id FROM keyed ORDER BY 1") == ids);
}

std::string floor_of(Connection& db, const std::string& model) {
    return db.value("SELECT floor FROM strata.catalog_progress WHERE model = $1::regclass",
                    {model});
}

// A floor keeps a second behind the clock.
void wait_until_source_is_old(Connection& db) {
    db.wait_until_true("SELECT max(cursor) < clock_timestamp() - interval '1.1 s' FROM source");
}

// Stops whoever writes the row with this id to the model, while advisory lock 1 is held.
void add_gate(Connection& db, const std::string& model, int id) {
    db.exec("CREATE OR REPLACE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS "
            "'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';"
            "CREATE TRIGGER gate AFTER INSERT ON " +
            model + " FOR EACH ROW WHEN (NEW.id = " + std::to_string(id) +
            ") EXECUTE FUNCTION gate()");
    db.exec("SELECT pg_advisory_lock(1)");
}

// Inserts and updates rows of its own, and notes in "versions" each one that it commits.
void write_at_random(Connection writer, int number, const std::string& draw) {
    std::mt19937 random(number);
    const std::string versions = " RETURNING *) INSERT INTO versions TABLE written";
    const std::string insert =
        "WITH written AS (INSERT INTO source VALUES ($1, " + draw + ")" + versions;
    const std::string update =
        "WITH written AS (UPDATE source SET cursor = " + draw + " WHERE id = $1" + versions;
    const std::string name = quote_literal("writer " + std::to_string(number));
    for (int made = 0; made < 150;) {
        writer.exec("BEGIN");
        for (auto left = random() % 3 + 1; left > 0; --left) {
            const bool is_new = made == 0 || random() % 2 == 0;
            const int row = is_new ? made++ : static_cast<int>(random() % made);
            writer.exec(is_new ? insert : update, {row * 4 + number});
        }
        const auto fate = random() % 8;
        const auto linger = [&] {
            const std::string rounds = "SELECT last_value FROM rounds";
            if (random() % 12 == 0) {
                writer.wait_until_true("SELECT (" + rounds + ") > $1", {writer.number(rounds) + 1});
            }
        };
        linger();
        if (fate < 2) {
            writer.exec("PREPARE TRANSACTION " + name);
            linger();
            writer.exec((fate == 0 ? "COMMIT PREPARED " : "ROLLBACK PREPARED ") + name);
        } else {
            writer.exec(fate == 2 ? "ROLLBACK" : "COMMIT");
        }
    }
}

} // namespace

TEST_CASE("a row that commits behind the cursor is taken once", "[cursor]") {
    const bool by_time = GENERATE(true, false);
    const std::string ending = GENERATE("commit", "prepare first", "prepare later", "roll back");
    CAPTURE(by_time, ending);
    Database db;
    create_copies(db, by_time ? "timestamptz DEFAULT timestamptz '2020-01-01 10:00' + "
                                "nextval('ticks') * interval '1 minute'"
                              : "bigint DEFAULT nextval('ticks')");
    Connection slow = db.connect();
    slow.exec("BEGIN; INSERT INTO source VALUES (1)");
    if (ending == "prepare first") {
        slow.exec("PREPARE TRANSACTION 'slow'");
    }
    db.exec("INSERT INTO source VALUES (2)");
    check_copies(db, {"2"});

    if (ending == "prepare later") {
        slow.exec("PREPARE TRANSACTION 'slow'");
        check_copies(db, {"2"});
    }
    slow.exec(ending == "commit"      ? "COMMIT"
              : ending == "roll back" ? "ROLLBACK"
                                      : "COMMIT PREPARED 'slow'");
    check_copies(db, ending == "roll back" ? Rows{"2"} : Rows{"1", "2"});
    CHECK(floor_of(db, "appended") == db.value("SELECT max(cursor) FROM source"));
}

TEST_CASE("a transaction that drew from a sequence and has not yet written is awaited",
          "[cursor]") {
    Database db;
    create_copies(db, "bigint DEFAULT nextval('ticks')");
    db.exec("INSERT INTO source VALUES (1)");
    Connection slow = db.connect();
    slow.exec("BEGIN; SELECT nextval('ticks')");
    REQUIRE(slow.value("SELECT pg_current_xact_id_if_assigned()") == "NULL");
    db.exec("INSERT INTO source VALUES (3)");
    check_copies(db, {"1", "3"});

    SECTION("across a reload") {
        db.exec("SELECT strata.restate('appended', discard => true),"
                "       strata.restate('keyed', discard => true)");
        check_copies(db, {"1", "3"});
    }
    SECTION("across a new query") {
        db.exec("SELECT strata.alter_model(model, 'SELECT *, 1 AS more FROM source') "
                "FROM strata.models");
        check_copies(db, {"1", "3"});
    }
    slow.exec("INSERT INTO source VALUES (2, currval('ticks')); COMMIT");
    check_copies(db, {"1", "2", "3"});
}

TEST_CASE("a row stamped with a now() from before several refreshes is taken", "[cursor]") {
    Database db;
    create_copies(db, "timestamptz DEFAULT now()");
    db.exec("SELECT pg_advisory_lock(1), pg_advisory_lock(2)");
    Connection slow = db.connect();
    const auto overtake = [&] {
        slow.wait_until_blocked();
        db.exec("INSERT INTO source VALUES (2)");
        wait_until_source_is_old(db);
    };

    SECTION("in the transaction that was open") {
        slow.send("SELECT pg_advisory_lock(2); INSERT INTO source VALUES (1)");
        overtake();
        check_copies(db, {"2"});
    }
    SECTION("in a later transaction of the same message") {
        slow.send("BEGIN; SELECT pg_advisory_lock(1); COMMIT;"
                  "BEGIN; SELECT pg_advisory_lock(2); INSERT INTO source VALUES (1); COMMIT");
        overtake();
        check_copies(db, {"2"});
        db.exec("SELECT pg_advisory_unlock(1)");
        db.wait_until_true("SELECT count(*) = 1 FROM pg_locks "
                           "WHERE locktype = 'advisory' AND objid = 2 AND NOT granted");
        check_copies(db, {"2"});
    }
    SECTION("in the transaction that refreshes") {
        slow.send("DO $$ BEGIN PERFORM pg_advisory_lock(2);"
                  "PERFORM strata.refresh('appended'), strata.refresh('keyed');"
                  "INSERT INTO source VALUES (1); END $$");
        overtake();
    }
    db.exec("SELECT pg_advisory_unlock_all()");
    slow.wait();
    check_copies(db, {"1", "2"});
}

TEST_CASE("the floor rises though some transaction is always open", "[cursor]") {
    const bool prepared = GENERATE(false, true);
    Database db;
    create_copies(db, "int");
    std::array<Connection, 2> others = {db.connect(), db.connect()};
    for (int n = 1; n <= 10; ++n) {
        others.at(n % 2).exec(prepared ? "BEGIN; PREPARE TRANSACTION '" + std::to_string(n) + "'"
                                       : "BEGIN");
        if (n > 1) {
            others.at(1 - n % 2).exec(prepared ? "COMMIT PREPARED '" + std::to_string(n - 1) + "'"
                                               : "COMMIT");
        }
        db.exec("INSERT INTO source VALUES ($1, $1)", {n});
        db.exec("SELECT strata.refresh('appended')");
    }
    CHECK(std::stoi(floor_of(db, "appended")) >= 7);
}

TEST_CASE("a new query does not inherit the floor that the old one was about to reach",
          "[cursor]") {
    Database db;
    create_copies(db, "int");
    Connection other = db.connect();
    other.exec("BEGIN");
    db.exec("INSERT INTO source VALUES (1, 100)");
    check_copies(db, {"1"});
    other.exec("COMMIT");

    db.exec("CREATE TABLE successor (LIKE source);"
            "SELECT strata.alter_model(model, 'TABLE successor') FROM strata.models");
    check_copies(db, {"1"});
    db.exec("INSERT INTO successor VALUES (2, 50)");
    check_copies(db, {"1", "2"});
}

TEST_CASE("a late row reaches a cursor model through another model", "[cursor]") {
    const std::string upstream = GENERATE("create_cursor_model('middle', 'TABLE source', 'cursor')",
                                          "create_cursor_model('middle', 'TABLE source', 'at')",
                                          "create_full_model('middle', 'TABLE source')");
    CAPTURE(upstream);
    Database db;
    db.exec("CREATE TABLE source (cursor serial, at timestamptz DEFAULT now());"
            "SELECT strata." +
            upstream + "; SELECT strata.create_cursor_model('last', 'TABLE middle', 'cursor')");
    Connection slow = db.connect();
    slow.exec("BEGIN; INSERT INTO source DEFAULT VALUES");
    db.exec("INSERT INTO source DEFAULT VALUES");
    db.exec("SELECT strata.refresh('middle')");
    slow.exec("COMMIT");

    // Nothing is open now, but the row has yet to reach the model in the middle.
    db.exec("SELECT strata.refresh('last', upstream => false)");
    CHECK(db.column("SELECT cursor FROM last") == Rows{"2"});
    db.exec("SELECT strata.refresh('last')");
    CHECK(db.column("SELECT cursor FROM last ORDER BY 1") == Rows{"1", "2"});
}

TEST_CASE("models end equal to their source after random writers and failing refreshes",
          "[cursor]") {
    const bool by_time = GENERATE(false, true);
    CAPTURE(by_time);
    Database db;
    create_copies(db, by_time ? "timestamptz" : "bigint");
    db.exec("CREATE TABLE versions (LIKE source); CREATE SEQUENCE rounds;"
            "SELECT strata.create_cursor_model('chained', 'TABLE appended', 'cursor', '{id}'),"
            "       strata.alter_model('keyed', batch_size => 5);"
            "SELECT strata.add_audit(model, 'whim', $$SELECT 1 WHERE "
            "       current_setting('test.fail', true) = 'on'$$) FROM strata.models");

    // Times lie in the past, so that the floors follow them closely, and four share each value.
    const std::string draw = by_time
                                 ? "timestamptz '2020-01-01' + nextval('ticks') / 4 * interval '1s'"
                                 : "nextval('ticks')";
    std::vector<std::future<void>> writers;
    writers.reserve(4);
    for (int number = 0; number < 4; ++number) {
        writers.push_back(
            std::async(std::launch::async, write_at_random, db.connect(), number, draw));
    }
    const auto is_done = [](const std::future<void>& writer) {
        return writer.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    };

    std::mt19937 random(7); // NOLINT(cert-msc32-c,cert-msc51-cpp)
    const std::array<const char*, 5> steps = {
        "SELECT strata.refresh('keyed'), strata.refresh('chained')", "CALL strata.run('keyed')",
        "SELECT strata.refresh('appended')", "SELECT strata.refresh('chained', upstream => false)",
        "BEGIN; SELECT strata.refresh('keyed'), strata.refresh('chained'); ROLLBACK"};
    while (!std::ranges::all_of(writers, is_done)) {
        db.exec("SELECT nextval('rounds'), set_config('test.fail', $1, false)",
                {random() % 5 == 0 ? "on" : "off"});
        try {
            db.exec(steps.at(random() % steps.size()));
        } catch (const SqlError& error) {
            CHECK(error.report.sqlstate == "23514");
            db.exec("ROLLBACK");
        }
    }
    for (std::future<void>& writer : writers) {
        writer.get();
    }

    db.exec("SET test.fail = off; SELECT strata.refresh('keyed'), strata.refresh('chained')");
    CHECK(db.number("SELECT count(*) FROM source") > 300);
    CHECK(differences(db, "keyed", "source") == 0);
    CHECK(differences(db, "chained", "source") == 0);

    // A version that was overwritten between two refreshes need not have been seen.
    CHECK(db.rows("TABLE source EXCEPT TABLE appended").empty());
    CHECK(db.rows("TABLE appended EXCEPT ALL SELECT DISTINCT * FROM versions").empty());
}

TEST_CASE("a first load commits in batches and resumes after a cancel", "[cursor]") {
    const std::string model = GENERATE("appended", "keyed");
    const std::string writer = GENERATE("none", "ends midway", "outlasts another", "stays open");
    CAPTURE(model, writer);
    Database db;
    create_copies(db, "int");
    db.exec("INSERT INTO source SELECT n, n / 3 FROM generate_series(1, 1000) n");
    db.exec("SELECT strata.alter_model($1, batch_size => 100, track => true)", {model});
    add_gate(db, model, 550);

    Connection slow = db.connect();
    Connection idle = db.connect();
    if (writer != "none") {
        slow.exec("BEGIN; INSERT INTO source VALUES (-1, 5), (-2, 300)");
    }
    if (writer == "outlasts another") {
        idle.exec("BEGIN");
    }
    Connection runner = db.connect();
    runner.send("CALL strata.run($1)", {model});
    runner.wait_until_blocked();
    runner.cancel();
    CHECK(runner.wait_error().sqlstate == "57014");

    const long long kept = db.number("SELECT count(*) FROM " + model);
    CHECK((kept > 400 && kept < 550));
    CHECK(db.value("SELECT reason FROM strata.plan($1)", {model}) == "missing");
    db.exec("CREATE TABLE kept AS SELECT id, xmin::text AS writer FROM " + model);

    if (writer == "ends midway" || writer == "outlasts another") {
        slow.exec("COMMIT");
    }
    db.exec("SELECT pg_advisory_unlock(1)");
    runner.exec("CALL strata.run($1)", {model});
    CHECK(differences(db, model, "source") == 0);
    CHECK(db.number("SELECT count(*) FROM kept JOIN " + model +
                    " m USING (id) WHERE m.xmin::text = writer") == kept);
    CHECK(db.number("SELECT count(DISTINCT xmin::text) FROM " + model) >= 9);

    slow.exec("COMMIT");
    runner.exec("CALL strata.run($1)", {model});
    CHECK(differences(db, model, "source") == 0);
}

TEST_CASE("a large model loads in batches, and then reads only new rows", "[cursor]") {
    const std::string model = GENERATE("appended", "keyed");
    CAPTURE(model);
    Database db;
    create_copies(db, "bigint");
    db.exec("INSERT INTO source SELECT n, n FROM generate_series(1, 120000) n;"
            "CREATE INDEX source_cursor ON source (cursor); ANALYZE source");
    db.exec("CALL strata.run($1)", {model});
    CHECK(db.rows("SELECT count(*), count(DISTINCT id), count(DISTINCT xmin::text) FROM " +
                  model) == Rows{"120000|120000|2"});
    CHECK_THAT(db.value("SELECT string_agg(line, ' ') FROM strata.explain($1) line", {model}),
               Catch::Matchers::Matches(".*Index (Only )?Scan (on|using) source_cursor.*"));

    // Of the source and of the model, as counted by a connection that has done nothing else.
    const auto refresh_and_count = [&] {
        Connection fresh = db.connect();
        fresh.exec("BEGIN");
        fresh.exec("SELECT strata.refresh($1)", {model});
        const Rows counts = fresh.rows(
            "SELECT sum(seq_scan), sum(idx_tup_fetch) < 1000, sum(n_tup_ins + n_tup_upd + "
            "n_tup_del) FROM pg_stat_xact_user_tables WHERE relname IN ('source', $1)",
            {model});
        fresh.exec("COMMIT");
        return counts;
    };
    CHECK(refresh_and_count() == Rows{"0|t|0"});
    db.exec("INSERT INTO source SELECT n, n FROM generate_series(120001, 120100) n");
    CHECK(refresh_and_count() == Rows{"0|t|100"});
}

TEST_CASE("a source on another server is read from the floor less the overlap", "[cursor]") {
    SKIP_WITHOUT_EXTENSION("postgres_fdw");
    const Cluster elsewhere;
    Connection remote = elsewhere.connect();
    remote.exec("CREATE TABLE source (id int, cursor timestamptz);"
                "INSERT INTO source VALUES (1, '2020-01-01 09:00'), (3, '2020-01-01 10:00')");
    Database db;
    db.exec("CREATE EXTENSION postgres_fdw; CREATE SERVER elsewhere FOREIGN DATA WRAPPER "
            "postgres_fdw OPTIONS (dbname 'postgres', port '5432', host " +
            quote_literal(elsewhere.host()) +
            "); CREATE USER MAPPING FOR postgres SERVER elsewhere OPTIONS (user 'postgres');"
            "IMPORT FOREIGN SCHEMA public FROM SERVER elsewhere INTO public");

    const Report refusal =
        db.error("SELECT strata.create_cursor_model('m', 'TABLE source', 'cursor')");
    CHECK(refusal.message == "input \"source\" is remote, so the model needs an overlap");
    db.exec(
        "SELECT strata.create_cursor_model('appended', 'TABLE source', 'cursor', NULL, '5 min'),"
        "       strata.create_cursor_model('keyed', 'TABLE source', 'cursor', '{id}', '5 min')");
    CHECK(db.error("SELECT strata.alter_model('keyed', reset => '{overlap}')").message ==
          refusal.message);

    remote.exec("BEGIN; INSERT INTO source VALUES (2, '2020-01-01 09:56')");
    check_copies(db, {"1", "3"});
    remote.exec("COMMIT");
    remote.exec("ALTER DATABASE postgres SET log_statement = 'all'");
    db.reconnect();
    const std::size_t offset = elsewhere.log().size();
    check_copies(db, {"1", "2", "3"});

    const std::string log = elsewhere.log(offset);
    CAPTURE(log);
    CHECK(log.find("cursor >= '2020-01-01 09:55:00+00'") != std::string::npos);
    CHECK(log.find("FROM public.source\n") == std::string::npos);
}

TEST_CASE("a source that a subscription fills gets a warning that names overlap", "[cursor]") {
    const Cluster publisher({.settings = {"wal_level = logical"}});
    publisher.connect().exec("CREATE TABLE source (id int); CREATE PUBLICATION p FOR TABLE source");
    Cluster subscriber;
    Database db(subscriber);
    db.exec("CREATE TABLE source (id int)");
    db.exec("CREATE SUBSCRIPTION s CONNECTION " + quote_literal(publisher.conninfo()) +
            " PUBLICATION p WITH (enabled = false, create_slot = false)");
    db.take_notices();

    db.exec("SELECT strata.create_cursor_model('safe', 'TABLE source', 'id', overlap => '100')");
    CHECK(db.take_notices().empty());
    db.exec("SELECT strata.create_cursor_model('unsafe', 'TABLE source', 'id')");
    CHECK_THAT(db.take_notices().at(0).hint, contains("overlap"));
}

// Ticks of strata.run() that overlap, idle or follow a restart, and strata.status meanwhile.
#include <sstream>

#include "support/harness.h"

using namespace strata::test;

namespace {

// pass(name) counts its calls in the sequence of that name. From the given call on, it waits for
// whoever holds advisory lock 1.
void create_gate(Connection& db) {
    db.exec(R"(
        CREATE FUNCTION pass(counter regclass, waits_from bigint DEFAULT NULL) RETURNS bigint
        LANGUAGE plpgsql AS $$
        DECLARE
            n bigint := nextval(counter);
        BEGIN
            IF n >= waits_from THEN
                PERFORM pg_advisory_xact_lock_shared(1);
            END IF;
            RETURN n;
        END $$;
        CREATE SEQUENCE slow_calls;
        CREATE SEQUENCE quick_calls)");
}

// Ten days, which call pass() once each.
void create_slow_model(Connection& db, int waits_from) {
    db.exec("SELECT strata.create_model('slow', $1, 'day', '1 day', '2025-01-01', "
            "stop => '2025-01-11', batch_size => 1, track => false)",
            {"SELECT $1 AS day, pass('slow_calls', " + std::to_string(waits_from) + ")"});
}

long long calls(Connection& db, const std::string& counter) {
    return db.number("SELECT coalesce(pg_sequence_last_value($1), 0)", {counter});
}

} // namespace

TEST_CASE("a second tick passes a slow model by, and nothing is done twice", "[ticks]") {
    Database db;
    create_gate(db);
    create_slow_model(db, 4);
    db.exec(R"(SELECT strata.create_full_model('quick', $$ SELECT pass('quick_calls') $$);
               SELECT strata.add_schedule('quick', at => '2025-01-01');
               SELECT pg_advisory_lock(1))");
    Connection first = db.connect();
    first.send("CALL strata.run()");
    first.wait_until_blocked();
    REQUIRE(calls(db, "quick_calls") == 0);

    Connection second = db.connect();
    second.exec("CALL strata.run()");
    CHECK(db.rows("SELECT model, state, owed, timeline FROM strata.status ORDER BY model::text") ==
          Rows{"quick|current|0|#", "slow|running|7|###......."});

    second.take_notices();
    second.exec("CALL strata.run('slow')");
    const std::vector<Report> notices = second.take_notices();
    REQUIRE(notices.size() == 1);
    CHECK_THAT(notices[0].message, contains("skipping model \"slow\""));

    db.exec("SELECT pg_advisory_unlock(1)");
    first.wait();
    CHECK(calls(db, "slow_calls") == 10);
    CHECK(calls(db, "quick_calls") == 1);
    CHECK(db.rows("SELECT DISTINCT state FROM strata.status") == Rows{"current"});
}

TEST_CASE("a model that is served between a tick's look and its lock is left alone", "[ticks]") {
    Database db;
    create_gate(db);
    db.exec(R"(
        CREATE TABLE events (at timestamptz);
        INSERT INTO events VALUES ('2025-01-01 06:00');
        SELECT strata.create_model('open_day', $$
            SELECT at, pass('quick_calls') FROM events WHERE at >= $1 AND at < $2 $$,
            'at', '1 day', '2025-01-01', allow_partial => true, track => false);
        SELECT strata.add_schedule('open_day', '1 day', '2025-01-01 12:00'))");

    // The tick has seen that the model is due, and has not locked it yet.
    db.exec("SELECT pg_advisory_lock(0, hashtext('lock for run'))");
    Connection tick = db.connect();
    tick.exec("SET strata.wait_points = on");
    tick.send("CALL strata.run(until => '2025-01-01 12:01')");
    tick.wait_until_blocked();

    db.exec("SELECT strata.refresh('open_day', until => '2025-01-01 12:00')");
    db.exec("SELECT pg_advisory_unlock_all()");
    tick.wait();
    CHECK(calls(db, "quick_calls") == 1);
}

TEST_CASE("ticks that race share the work", "[ticks]") {
    Database db;
    create_gate(db);
    db.exec(R"(
        SELECT strata.create_model('m' || n, $$ SELECT $1 AS day, pass('quick_calls') $$,
            'day', '1 day', '2025-01-01', stop => '2025-01-06', batch_size => 1, track => false)
        FROM generate_series(1, 8) n)");
    std::vector<Connection> ticks;
    ticks.reserve(4);
    for (int i = 0; i < 4; ++i) {
        ticks.push_back(db.connect());
    }
    for (Connection& tick : ticks) {
        tick.send("CALL strata.run()");
    }
    for (Connection& tick : ticks) {
        tick.wait();
    }
    CHECK(calls(db, "quick_calls") == 8 * 5);
    CHECK(db.rows("SELECT DISTINCT state FROM strata.status") == Rows{"current"});
}

TEST_CASE("writes that arrive during a model's turn do not starve its readers", "[ticks]") {
    Database db;
    create_gate(db);
    db.exec(R"(
        CREATE TABLE events (at timestamptz);
        INSERT INTO events VALUES ('2025-01-01 06:00');
        SELECT strata.create_model('slow', $$
            SELECT at, pass('slow_calls', 1) FROM events WHERE at >= $1 AND at < $2 $$,
            'at', '1 day', '2025-01-01', stop => '2025-01-02', track => true);
        SELECT strata.create_full_model('total', 'SELECT count(*) FROM slow');
        SELECT pg_advisory_lock(1))");
    Connection tick = db.connect();
    tick.send("CALL strata.run()");
    tick.wait_until_blocked();
    db.exec("INSERT INTO events VALUES ('2025-01-01 07:00')");
    db.exec("SELECT pg_advisory_unlock(1)");
    tick.wait();
    CHECK(db.rows("TABLE total") == Rows{"1"});
    CHECK(db.rows("SELECT reason FROM strata.plan('slow')") == Rows{"changed"});

    tick.exec("CALL strata.run()");
    CHECK(db.rows("TABLE total") == Rows{"2"});
}

TEST_CASE("a model that is locked hides no status, and with lock_timeout stops no other",
          "[ticks]") {
    Database db;
    db.exec(R"(SELECT strata.create_full_model('locked', 'SELECT 1 AS n');
               SELECT strata.create_full_model('free', 'SELECT 2 AS n'))");
    db.exec("BEGIN; LOCK TABLE locked");
    Connection tick = db.connect();
    CHECK(tick.rows("SELECT state FROM strata.status") == Rows{"empty", "empty"});

    tick.exec("SET lock_timeout = 1");
    const Report error = tick.error("CALL strata.run()");
    CHECK(error.sqlstate == "55P03");
    CHECK_THAT(error.message, contains("could not refresh model \"locked\""));
    CHECK(tick.rows("TABLE free") == Rows{"2"});
    db.exec("COMMIT");
}

TEST_CASE("a partitioned source that is locked holds up neither the status nor an idle tick",
          "[ticks]") {
    Database db;
    db.exec(R"(
        CREATE TABLE events (at timestamptz) PARTITION BY RANGE (at);
        CREATE TABLE rest PARTITION OF events DEFAULT;
        CREATE TABLE later PARTITION OF events FOR VALUES FROM ('2025-01-05') TO (MAXVALUE);
        CREATE TABLE early PARTITION OF events FOR VALUES FROM ('2025-01-02') TO ('2025-01-05')
            PARTITION BY RANGE (at);
        CREATE TABLE third PARTITION OF early FOR VALUES FROM ('2025-01-03') TO ('2025-01-05');
        SELECT strata.create_model('daily', 'SELECT at FROM events WHERE at >= $1 AND at < $2',
            'at', '1 day', '2025-01-01', stop => '2025-01-07', track => false);
        SELECT strata.refresh('daily'))");
    const std::string since = "SELECT since::date FROM strata.inputs";
    Connection other = db.connect();
    other.exec("SET lock_timeout = '1s'");
    CHECK(other.rows(since) == Rows{"2025-01-03"});

    db.exec("BEGIN; LOCK TABLE events; DROP TABLE early");
    CHECK(other.rows(since) == Rows{"2025-01-03"});
    CHECK(other.rows("SELECT since::date FROM strata.status") == Rows{"2025-01-03"});
    other.exec("CALL strata.run()");
    db.exec("LOCK TABLE daily");
    for (const std::string view : {"models", "status", "intervals", "inputs", "log"}) {
        CHECK_FALSE(other.rows("TABLE strata." + view).empty());
    }

    db.exec("COMMIT");
    CHECK(other.rows(since) == Rows{"2025-01-05"});
}

TEST_CASE("ten thousand ticks with nothing due write nothing", "[ticks]") {
    Cluster cluster;
    Database db(cluster);
    db.exec(R"(
        CREATE TABLE events (at timestamptz);
        CREATE TABLE late (at timestamptz);
        INSERT INTO events VALUES ('2025-01-01 06:00');
        SELECT strata.create_model('kept', 'SELECT at FROM events WHERE at >= $1 AND at < $2',
            'at', '1 month', '2025-01-01', retention => '5 years', history => '1 day', track => true);
        SELECT strata.create_full_model('scheduled', 'SELECT count(*) FROM events');
        SELECT strata.add_schedule('scheduled', '1 month', '2025-01-01');
        SELECT strata.create_model('waiting', 'SELECT at FROM late WHERE at >= $1 AND at < $2',
            'at', '1 month', '2025-01-01', track => false);
        SELECT strata.add_schedule('waiting', '1 month', '2025-01-01');
        SELECT strata.set_frontier('late', upper => '2025-01-15'))");
    db.exec("CALL strata.run(until => '2025-02-01')");

    // A write of any kind would take a transaction id.
    const std::string footprint = R"(
        SELECT pg_snapshot_xmax(pg_current_snapshot()), sum(pg_total_relation_size(oid)),
               (SELECT count(*) FROM strata.log)
        FROM pg_class WHERE relkind = 'r')";
    const Rows before = db.rows(footprint);
    db.exec(R"(DO $$ BEGIN
        FOR i IN 1..10000 LOOP
            CALL strata.run(until => '2025-02-01'::timestamptz + i * interval '1 minute');
            COMMIT;
        END LOOP;
    END $$)");
    CHECK(db.rows(footprint) == before);
}

TEST_CASE("after a crash and an outage, a model catches up once", "[ticks]") {
    Cluster cluster;
    Database db(cluster);
    create_gate(db);
    db.exec(R"(SELECT strata.create_full_model('quick', $$ SELECT pass('quick_calls') $$);
               SELECT strata.add_schedule('quick', '1 hour', '2025-01-01'))");
    const std::string refreshes = "SELECT version FROM strata.status";
    db.exec("CALL strata.run(until => '2025-01-01 00:00')");

    cluster.crash();
    cluster.start();
    db.reconnect();
    db.exec("CALL strata.run(until => '2025-01-01 00:59')");
    CHECK(db.number(refreshes) == 1);
    db.exec("CALL strata.run(until => '2025-06-01 12:30')");
    db.exec("CALL strata.run(until => '2025-06-01 12:31')");
    CHECK(db.number(refreshes) == 2);
    db.exec("CALL strata.run(until => '2025-06-01 13:00')");
    CHECK(db.number(refreshes) == 3);
}

TEST_CASE("the status fits 80 columns in psql's expanded display", "[status]") {
    // The last is of characters that take three bytes and two columns each.
    const std::string amount =
        GENERATE("repeat('a few words ', 50)", "repeat('x', 5000)", "repeat(E'\\t\\r\\n\\001', 99)",
                 "repeat(U&'\\6F22', 5000)");
    Database db;
    db.exec("CREATE TABLE orders AS SELECT '2020-06-01'::timestamptz AS at, " + amount + " AS n");
    db.exec(R"(
        SELECT strata.create_model('daily', 'SELECT at, n::int FROM orders WHERE at >= $1 AND at < $2',
            'at', '1 day', '2020-01-01', track => false);
        SELECT strata.create_full_model('total', 'SELECT sum(n) FROM daily');
        SELECT strata.add_schedule('daily', '1 day'))");
    CHECK(db.error("CALL strata.run()").sqlstate == "22P02");

    std::istringstream display(db.cluster().run({"psql", "-X", "--expanded", "--dbname",
                                                 "client_encoding=UTF8 dbname=" + db.name(),
                                                 "--command", "TABLE strata.status"}));
    CHECK_THAT(display.str(), contains("| invalid input syntax for type integer:"));
    for (std::string line; std::getline(display, line);) {
        INFO(line);
        CHECK(db.number("SELECT length($1) + regexp_count($1, U&'\\6F22')", {line}) <= 80);
    }
}

TEST_CASE("a foreign server's timeout fails one model, and the tick's own ends it", "[ticks]") {
    SKIP_WITHOUT_EXTENSION("postgres_fdw");
    const Cluster elsewhere;
    elsewhere.connect().exec("CREATE VIEW slow AS SELECT 1 AS n FROM pg_sleep(60)");
    Database db;
    db.exec("CREATE EXTENSION postgres_fdw; CREATE SERVER elsewhere FOREIGN DATA WRAPPER "
            "postgres_fdw OPTIONS (dbname 'postgres', port '5432', "
            "options '-c statement_timeout=300', host " +
            quote_literal(elsewhere.host()) + R"();
        CREATE USER MAPPING FOR postgres SERVER elsewhere OPTIONS (user 'postgres');
        CREATE FOREIGN TABLE slow (n int) SERVER elsewhere;
        SELECT strata.create_full_model('a_remote', 'TABLE slow'),
               strata.create_full_model('b_local', 'SELECT 1 AS n'))");
    const std::string states = "SELECT state FROM strata.status ORDER BY model::text";

    CHECK_THAT(db.error("CALL strata.run()").message,
               contains("could not refresh model \"a_remote\""));
    CHECK(db.column(states) == Rows{"failing", "current"});

    db.exec(R"(DROP TABLE a_remote, b_local;
        SELECT strata.create_full_model('a_slow', 'SELECT 1 AS n FROM pg_sleep(60)'),
               strata.create_full_model('b_local', 'SELECT 1 AS n');
        SET statement_timeout = 300)");
    CHECK(db.error("CALL strata.run()").message == "canceling statement due to statement timeout");
    db.reconnect();
    CHECK(db.column(states) == Rows{"empty", "empty"});
}

TEST_CASE("retention that readers keep from its lock is logged once it is overdue", "[ticks]") {
    Database db;
    db.exec(R"(SELECT strata.create_model('daily', 'SELECT $1 AS day', 'day', '1 day', '2025-01-01',
                                          retention => '3 days', partition_width => '1 day', track => false))");
    db.exec("CALL strata.run(until => '2025-01-04')");
    const std::string logged = "SELECT sqlstate, message FROM strata.log WHERE message IS NOT NULL";
    Connection reader = db.connect();
    reader.exec("BEGIN; TABLE daily");

    db.exec("CALL strata.run(until => '2025-01-05 00:30')");
    CHECK(db.rows(logged).empty());

    db.exec("CALL strata.run(until => '2025-01-05 01:30')");
    db.take_notices();
    db.exec("CALL strata.run(until => '2025-01-05 01:31')");
    CHECK(db.take_notices().at(0).severity == "WARNING");
    CHECK(db.rows(logged) ==
          Rows{"55P03|the retention of model \"daily\" is overdue, because the model is in use"});

    reader.exec("COMMIT");
    db.exec("CALL strata.run(until => '2025-01-05 01:32')");
    CHECK(db.value("SELECT min(day)::date FROM daily") == "2025-01-02");
}

TEST_CASE("a message's location is the code that made it", "[ticks]") {
    Cluster cluster({.settings = {"log_error_verbosity = verbose"}});
    Database db(cluster);
    db.error("SELECT strata.enable_cron()");
    CHECK_THAT(cluster.log(), contains("LOCATION:  explain_absence, cron.cpp:"));
}

// Models on models, frontiers and retention, with other connections at work.
#include "support/harness.h"

using namespace strata::test;

namespace {

// A row for each day of January and February 2025, and gate(), which is 0 once advisory lock 1 is
// free.
void create_source(Connection& db) {
    db.exec(R"(
        CREATE TABLE raw (day date, n int) PARTITION BY RANGE (day);
        CREATE TABLE raw_jan PARTITION OF raw FOR VALUES FROM ('2025-01-01') TO ('2025-02-01');
        CREATE TABLE raw_feb PARTITION OF raw FOR VALUES FROM ('2025-02-01') TO ('2025-03-01');
        INSERT INTO raw SELECT date '2025-01-01' + i, 1 FROM generate_series(0, 58) i;
        CREATE FUNCTION gate() RETURNS int LANGUAGE plpgsql STABLE
            AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN 0; END')");
}

void create_daily(Connection& db, const std::string& name, const std::string& query) {
    db.exec("SELECT strata.create_model($1, $2, 'day', '1 day', '2025-01-01', track => false)",
            {name, query});
}

// Its first batch stops at the gate. The second, which straddles February 1, has yet to take its
// snapshot then.
void create_gated_weekly(Connection& db, const std::string& input) {
    db.exec("SELECT strata.create_model('weekly', $1, 'week', '7 days', '2025-01-20', "
            "batch_size => 1, track => false)",
            {"SELECT date_trunc('week', day)::date AS week, sum(n) + gate() AS n FROM " + input +
             " GROUP BY 1"});
}

} // namespace

TEST_CASE("rollups outlive the partitions that pg_partman drops", "[graph]") {
    SKIP_WITHOUT_EXTENSION("pg_partman");
    Database db;
    db.exec(R"(
        CREATE SCHEMA partman;
        CREATE EXTENSION pg_partman SCHEMA partman;
        CREATE TABLE raw (at timestamptz NOT NULL, n int) PARTITION BY RANGE (at);
        CREATE TABLE first_day AS SELECT date_trunc('month', now() - interval '70 days') AS at)");
    const bool is_old = db.value("SELECT extversion LIKE '4.%' FROM pg_extension "
                                 "WHERE extname = 'pg_partman'") == "t";
    db.exec("SELECT partman.create_parent('public.raw', 'at', p_type => $1, p_interval => $2, "
            "p_start_partition => at::text) FROM first_day",
            {is_old ? "native" : "range", is_old ? "daily" : "1 day"});
    db.exec(R"(
        INSERT INTO raw SELECT generate_series(at, now(), '6 hours'), 1 FROM first_day;
        SELECT strata.create_model('daily',
            $$SELECT date_trunc('day', at) AS day, sum(n) AS n FROM raw GROUP BY 1$$,
            'day', '1 day', at, stop => date_trunc('day', now()), track => true) FROM first_day;
        SELECT strata.create_model('monthly',
            $$SELECT date_trunc('month', at) AS month, sum(n) AS n FROM raw GROUP BY 1$$,
            'month', '1 month', at, stop => date_trunc('month', now()), track => true) FROM first_day)");
    db.exec("CALL strata.run()");
    const std::string totals = "SELECT * FROM daily UNION ALL SELECT * FROM monthly ORDER BY 1, 2";
    const Rows before = db.rows(totals);
    REQUIRE(db.value("SELECT (SELECT sum(n) FROM monthly) = count(*) FROM raw "
                     "WHERE at < (SELECT max(month) + '1 month' FROM monthly)") == "t");

    db.exec("UPDATE partman.part_config SET retention = '30 days', retention_keep_table = false");
    db.exec("SELECT partman.run_maintenance()");
    REQUIRE(db.value("SELECT min(at) > now() - interval '32 days' FROM raw") == "t");
    CHECK(db.column("SELECT since = (SELECT min(at) FROM raw) FROM strata.inputs") ==
          Rows{"t", "t"});

    db.take_notices();
    CHECK(db.number("SELECT strata.restate('daily')") ==
          db.number("SELECT count(*) FROM daily WHERE day >= (SELECT min(at) FROM raw)"));
    CHECK_THAT(db.take_notices().at(0).message, contains("\"raw\" is complete only since"));
    CHECK(db.error("SELECT strata.restate('monthly', at, at + '1 day') FROM first_day").sqlstate ==
          "55000");
    db.exec("CALL strata.run()");
    CHECK(db.rows(totals) == before);
    CHECK(db.column("SELECT DISTINCT state FROM strata.status") == Rows{"current"});
}

TEST_CASE("an input that loses its past during the query is not built from", "[graph]") {
    Database db;
    create_source(db);
    Connection refresher = db.connect();
    Connection detacher = db.connect();
    const auto start_refresh = [&] {
        db.exec("SELECT pg_advisory_lock(1)");
        refresher.send("SELECT strata.refresh('weekly', '2025-02-10', upstream => false)");
        refresher.wait_until_blocked();
    };

    SECTION("by a declared purge") {
        create_gated_weekly(db, "raw");
        start_refresh();
        db.exec("SELECT strata.set_frontier('raw', since => '2025-02-01'); DELETE FROM raw_jan");
    }
    SECTION("by a concurrent detach") {
        create_gated_weekly(db, "raw");
        start_refresh();
        detacher.send("ALTER TABLE raw DETACH PARTITION raw_jan CONCURRENTLY");
        detacher.wait_until_blocked();
    }
    SECTION("by a drop that a run's plan did not wait for") {
        create_gated_weekly(db, "raw");
        db.exec("SELECT pg_advisory_lock(1)");
        detacher.exec("BEGIN; DROP TABLE raw_jan");
        refresher.send("CALL strata.run('weekly', '2025-02-10')");
        refresher.wait_until_blocked();
        detacher.exec("COMMIT");
    }
    SECTION("by retention") {
        // Retention keeps what a reader owes, unless that reader is frozen.
        create_daily(db, "daily", "TABLE raw");
        db.exec("SELECT strata.alter_model('daily', partition_width => '1 year')");
        db.exec("CALL strata.run('daily', '2025-02-10')");
        create_gated_weekly(db, "daily");
        db.exec("SELECT strata.add_schedule('weekly', at => '2025-01-01')");
        db.exec("CALL strata.run('weekly', '2025-01-02')");
        db.exec("SELECT strata.alter_model('daily', retention => '9 days')");
        start_refresh();
        db.exec("CALL strata.run('daily', '2025-02-10')");
    }

    db.exec("SELECT pg_advisory_unlock(1)");
    refresher.wait();
    CHECK(db.rows("TABLE weekly") == Rows{"2025-02-03|7"});
    CHECK(db.value("SELECT since::date FROM strata.status WHERE model = 'weekly'::regclass") ==
          "2025-02-03");
}

TEST_CASE("retention neither waits behind a reader nor queues others behind itself", "[graph]") {
    Database db;
    create_source(db);
    create_daily(db, "daily", "TABLE raw");
    db.exec(
        "SELECT strata.alter_model('daily', retention => '7 days', partition_width => '1 day')");
    db.exec("SELECT strata.refresh('daily', '2025-01-21')");

    Connection reader = db.connect();
    reader.exec(GENERATE("BEGIN; SELECT count(*) FROM daily",
                         "BEGIN; SELECT count(*) FROM daily_p20250101"));

    // It gives up, and leaves the model as it was.
    db.exec("CALL strata.run(until => '2025-01-21')");
    CHECK(db.number("SELECT count(*) FROM daily") == 20);
    CHECK(db.value("SELECT since::date FROM strata.status") == "2025-01-01");

    // While it keeps trying it is in no queue, and others come and go.
    Connection runner = db.connect();
    runner.exec("SET strata.swap_timeout = '1min'");
    runner.send("CALL strata.run(until => '2025-01-21')");
    runner.wait_for_event("Extension");
    for (int i = 0; i < 20; ++i) {
        CHECK(db.number("SELECT count(*) FROM daily") == 20);
        CHECK(db.number("SELECT count(*) FROM pg_locks WHERE pid = $1 AND NOT granted",
                        {runner.pid()}) == 0);
    }

    reader.exec("COMMIT");
    runner.wait();
    CHECK(db.rows("SELECT min(day), count(*) FROM daily") == Rows{"2025-01-14|7"});
}

TEST_CASE("calls that read the same models in opposite orders do not deadlock", "[graph]") {
    Database db;
    create_source(db);
    create_daily(db, "a", "TABLE raw");
    create_daily(db, "b", "TABLE raw");
    create_daily(db, "c", "TABLE raw");
    create_daily(db, "upward", "SELECT day, a.n FROM a JOIN b USING (day) JOIN c USING (day)");
    const std::string downward = "SELECT day, a.n FROM c JOIN b USING (day) JOIN a USING (day)";
    const std::string create = "SELECT strata.create_model('downward', " + quote_literal(downward) +
                               ", 'day', '1 day', '2025-01-01', track => false)";

    std::string second_call = create;
    SECTION("a refresh") {
        db.exec(create);
        second_call = "SELECT strata.refresh('downward', '2025-02-01')";
    }
    SECTION("a new model") {
    }
    SECTION("a new query") {
        create_daily(db, "downward", "TABLE raw");
        second_call = "SELECT strata.alter_model('downward', " + quote_literal(downward) + ")";
    }

    // With the middle one held, each has taken whatever it takes before that.
    Connection first = db.connect();
    Connection second = db.connect();
    db.exec("BEGIN; SELECT strata.restate('b')");
    first.send("SELECT strata.refresh('upward', '2025-02-01')");
    first.wait_until_blocked();
    second.send(second_call);
    second.wait_until_blocked();
    db.exec("COMMIT");
    first.wait();
    second.wait();

    db.exec("SELECT strata.refresh('downward', '2025-02-01')");
    CHECK(db.rows("SELECT count(*) FROM upward UNION ALL SELECT count(*) FROM downward") ==
          Rows{"31", "31"});
    CHECK(db.column("SELECT DISTINCT version FROM strata.status") == Rows{"1"});
}

TEST_CASE("two transactions cannot each close half of a cycle", "[graph]") {
    Database db;
    create_source(db);
    db.exec("CREATE VIEW for_a AS TABLE raw; CREATE VIEW for_c AS TABLE raw");
    create_daily(db, "a", "TABLE for_a");
    create_daily(db, "b", "TABLE a");
    create_daily(db, "c", "TABLE for_c");
    create_daily(db, "d", "TABLE c");

    Connection other = db.connect();
    db.exec("BEGIN; SELECT strata.alter_model('a', 'TABLE d')");
    other.send(GENERATE("SELECT strata.alter_model('c', 'TABLE b')",
                        "CREATE OR REPLACE VIEW for_c AS TABLE b"));
    other.wait_until_blocked();
    db.exec("COMMIT");

    const Report error = other.wait_error();
    CHECK(error.sqlstate == "42P19");
    CHECK_THAT(error.message, contains(R"("a" reads "d" reads "c" reads "b" reads "a")"));
}

TEST_CASE("a model created during an upstream refresh does not miss its changes", "[graph]") {
    Database db;
    create_source(db);
    create_daily(db, "daily", "SELECT day, n + gate() AS n FROM raw");
    db.exec("SELECT strata.refresh('daily', '2025-01-03')");

    Connection refresher = db.connect();
    Connection creator = db.connect();
    db.exec("UPDATE raw SET n = 2; SELECT pg_advisory_lock(1)");
    refresher.send("SELECT strata.restate('daily'); SELECT strata.refresh('daily', '2025-01-03')");
    refresher.wait_until_blocked();
    creator.send(
        "SELECT strata.create_model('copy', 'TABLE daily', 'day', '1 day', '2025-01-01', track => false);"
        "SELECT strata.refresh('copy', '2025-01-03', upstream => false)");
    creator.wait_until_blocked();
    db.exec("SELECT pg_advisory_unlock(1)");
    refresher.wait();
    creator.wait();

    CHECK(db.column("SELECT n FROM copy") == Rows{"2", "2"});
}

TEST_CASE("a row that commits late into an interval's margin is not lost", "[graph]") {
    Database db;
    db.exec("CREATE TABLE raw (at timestamptz)");
    Connection writer = db.connect();
    writer.exec("BEGIN; INSERT INTO raw VALUES (now())");

    // The interval ended nearly a day ago, and its margin ends within a second of the row.
    const std::string start =
        writer.value("SELECT date_trunc('second', now()) + interval '1 second - 48 hours'");
    db.exec(
        "SELECT strata.create_model('ahead', $1, 'at', '1 day', $2, origin => $2, track => false)",
        {"SELECT $1 AS at, count(*) FROM raw WHERE at >= $1 AND at < $2 + interval '1 day'",
         start});
    db.wait_until_true("SELECT count(*) = 1 FROM strata.refresh('ahead')");
    CHECK(db.value("SELECT count FROM ahead") == "0");

    writer.exec("COMMIT");
    CHECK(db.column("SELECT reason FROM strata.refresh('ahead')") == Rows{"unsettled"});
    CHECK(db.value("SELECT count FROM ahead") == "1");
}

// A lag: commits reach models through the background worker, on a server that preloads nothing.
#include <random>
#include <thread>

#include "support/harness.h"

using namespace strata::test;

namespace {

const std::string kLagWorkers =
    " FROM pg_stat_activity WHERE backend_type = 'pg_strata worker' AND datname = current_database()";

// A table NAME_in, and a tracked model NAME of its sums by key.
void create_sums(Connection& db, const std::string& name, const std::string& value = "v") {
    db.exec("CREATE TABLE " + name + "_in (k int, v int)");
    db.exec("SELECT strata.create_full_model($1, $2)",
            {name, "SELECT k, sum(" + value + ") AS total FROM " + name + "_in GROUP BY k"});
    db.exec("SELECT strata.alter_model($1, track => true)", {name});
    db.exec("SELECT strata.refresh($1)", {name});
}

void create_lagging_sums(Connection& db, const std::string& name, const std::string& value = "v") {
    create_sums(db, name, value);
    db.exec("SELECT strata.set_lag($1, '0')", {name});
}

// "grand" reads "sums", and only it has a lag.
void create_lagging_chain(Connection& db, const std::string& lag = "0") {
    create_sums(db, "sums");
    db.exec("SELECT strata.create_full_model('grand', 'SELECT sum(total) AS total FROM sums')");
    db.exec("SELECT strata.refresh('grand')");
    db.exec("SELECT strata.set_lag('grand', $1)", {lag});
}

void await_total(Connection& db, const std::string& model, long long total) {
    db.wait_until_true("SELECT coalesce(sum(total), 0) = $1 FROM " + model, {total});
}

void await_no_worker(Connection& db) {
    db.wait_until_true("SELECT count(*) = 0" + kLagWorkers);
}

void await_idle_worker(Connection& db) {
    db.wait_until_true("SELECT count(*) > 0" + kLagWorkers + " AND wait_event = 'Extension'");
}

void await_blocked_worker(Connection& db) {
    db.wait_until_true("SELECT count(*) > 0" + kLagWorkers + " AND wait_event = 'advisory'");
}

void set_for_workers(Database& db, const std::string& setting) {
    db.exec("ALTER DATABASE " + db.name() + " SET " + setting);
}

// gate(v) waits while a connection holds advisory lock 1, and counts its calls.
void create_gate(Connection& db) {
    db.exec(R"(
        CREATE SEQUENCE gate_calls;
        CREATE FUNCTION gate(v int) RETURNS int IMMUTABLE LANGUAGE sql AS $$
            SELECT nextval('gate_calls'); SELECT pg_advisory_xact_lock_shared(1); SELECT v $$)");
}

TEST_CASE("a commit reaches a model and the model on it, also once the worker has gone", "[lag]") {
    Database db;
    set_for_workers(db, "strata.worker_idle_time = '1h'");
    create_lagging_chain(db);
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_total(db, "grand", 1);
    await_idle_worker(db);
    CHECK(db.rows("SELECT application_name, query, xact_start, backend_xmin" + kLagWorkers) ==
          Rows{"pg_strata worker|refresh model \"grand\"|NULL|NULL"});

    set_for_workers(db, "strata.worker_idle_time = '50ms'");
    db.exec("SELECT pg_terminate_backend(pid, 60000)" + kLagWorkers);
    db.exec("UPDATE sums_in SET v = 2");
    await_total(db, "grand", 2);

    await_no_worker(db);
    db.exec("TRUNCATE sums_in");
    await_total(db, "grand", 0);
}

TEST_CASE("a commit reaches a time-range model and a cursor model", "[lag]") {
    Database db;
    db.exec(R"(
        CREATE TABLE events (id serial, at timestamptz, v int);
        SELECT strata.create_model('yearly', $$
            SELECT date_trunc('year', at) AS year, sum(v) AS total FROM events GROUP BY 1 $$,
          'year', '1 year', now() - interval '3 years', allow_partial => true, track => true);
        SELECT strata.create_cursor_model('copied', 'SELECT id, v AS total FROM events', 'id');
        SELECT strata.alter_model('copied', track => true);
        SELECT strata.set_lag(model, '0') FROM strata.models)");
    long long total = 0;
    for (const char* time : {"now()", "now() - interval '2 years'", "now()"}) {
        db.exec(std::string("INSERT INTO events (at, v) VALUES (") + time + ", 1)");
        await_total(db, "yearly", ++total);
        await_total(db, "copied", total);
    }
}

TEST_CASE("changes within a lag are taken together, and it counts from the source", "[lag]") {
    Database db;
    create_lagging_chain(db, "1 hour");
    const std::string builds = "SELECT count(*) FROM strata.builds WHERE model = 'sums'::regclass";
    const long long before = db.number(builds);
    for (int n = 0; n < 5; ++n) {
        db.exec("INSERT INTO sums_in VALUES (1, 1)");
    }
    await_idle_worker(db);
    CHECK(db.number(builds) == before);

    const std::string since =
        "SELECT stale_since FROM strata.freshness WHERE model = 'grand'::regclass";
    const std::string changed_at = db.value(since);
    db.exec("SELECT strata.refresh('sums')");
    CHECK(db.value(since) == changed_at);

    db.exec("SELECT strata.set_lag('grand', '1 second')");
    await_total(db, "grand", 5);
    CHECK(db.number(builds) == before + 1);
    CHECK(db.value("SELECT max(started_at) >= $1::timestamptz + '1 second' FROM strata.builds",
                   {changed_at}) == "t");
}

TEST_CASE("after a crash or a promotion the next commit or tick resumes a lag", "[lag]") {
    Cluster primary;
    Database db(primary);
    create_lagging_chain(db);
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_total(db, "grand", 1);

    primary.kill_backend(static_cast<int>(db.number("SELECT pid" + kLagWorkers)));
    db.reconnect();
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_total(db, "grand", 2);

    db.exec("SELECT strata.set_lag('grand', '1 hour'); INSERT INTO sums_in VALUES (1, 1)");
    Cluster standby({.standby_of = &primary});
    standby.catch_up_with(primary);
    Connection copy = standby.connect("test");
    const std::string freshness = "SELECT model, stale_since FROM strata.freshness";
    CHECK(copy.rows(freshness) == db.rows(freshness));
    CHECK(copy.number("SELECT count(*)" + kLagWorkers) == 0);

    // The worker is still there, and does not hold up a shutdown.
    await_idle_worker(db);
    primary.stop();
    standby.promote();
    copy.exec("CALL strata.run()");
    await_total(copy, "grand", 3);
    await_idle_worker(copy);
}

TEST_CASE("COMMIT PREPARED reaches a model, from a backend without the library", "[lag]") {
    Database db;
    set_for_workers(db, "strata.worker_idle_time = 0");
    create_lagging_sums(db, "sums");
    await_no_worker(db);
    db.exec("BEGIN; INSERT INTO sums_in VALUES (1, 1); PREPARE TRANSACTION 'lagging'");
    await_idle_worker(db);
    db.connect().exec("COMMIT PREPARED 'lagging'");
    await_total(db, "sums", 1);
    await_no_worker(db);
}

TEST_CASE("a change that a subscription applies reaches a model", "[lag]") {
    Database publisher;
    Database db;
    publisher.exec(
        "CREATE TABLE sums_in (k int, v int); CREATE PUBLICATION sums FOR TABLE sums_in");
    publisher.exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {publisher.name()});
    set_for_workers(db, "strata.worker_idle_time = 0");
    create_lagging_chain(db);
    db.exec("CREATE SUBSCRIPTION " + publisher.name() + " CONNECTION " +
            quote_literal(publisher.conninfo()) +
            " PUBLICATION sums WITH (create_slot = false, copy_data = false)");
    await_no_worker(db);
    publisher.exec("INSERT INTO sums_in VALUES (1, 7)");
    await_total(db, "grand", 7);
}

TEST_CASE("a commit between the worker's last look and its exit is not lost", "[lag]") {
    Database db;
    set_for_workers(db, "strata.worker_idle_time = 0");
    set_for_workers(db, "strata.wait_points = on");
    db.exec("SELECT pg_advisory_lock(0, hashtext('worker leaving'))");
    create_lagging_sums(db, "sums");
    await_blocked_worker(db);
    db.exec("INSERT INTO sums_in VALUES (1, 1)");

    SECTION("when it was about to leave") {
        db.exec("SELECT pg_advisory_unlock_all()");
    }
    SECTION("when it is terminated") {
        db.exec("SELECT pg_terminate_backend(pid)" + kLagWorkers);
    }
    await_total(db, "sums", 1);
}

TEST_CASE("commits around the worker's exit lose no call", "[lag]") {
    Database db;
    set_for_workers(db, "strata.worker_idle_time = '2ms'");
    create_lagging_sums(db, "sums");
    std::mt19937 random(16);
    for (int n = 1; n <= 40; ++n) {
        db.exec("INSERT INTO sums_in VALUES (1, 1)");
        await_total(db, "sums", n);
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 6000));
    }
}

TEST_CASE("many writers start one worker", "[lag]") {
    Database db;
    set_for_workers(db, "strata.worker_idle_time = 0");
    create_gate(db);
    create_lagging_sums(db, "sums", "gate(v)");
    await_no_worker(db);
    db.exec("SELECT pg_advisory_lock(1)");
    std::vector<Connection> writers;
    for (int n = 0; n < 8; ++n) {
        writers.push_back(db.connect());
        writers.back().exec("BEGIN; INSERT INTO sums_in VALUES (1, 1)");
    }
    for (Connection& writer : writers) {
        writer.send("COMMIT");
    }
    for (Connection& writer : writers) {
        writer.wait();
    }
    await_blocked_worker(db);
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    CHECK(db.number("SELECT count(*)" + kLagWorkers) == 1);
    db.exec("SELECT pg_advisory_unlock_all()");
    await_total(db, "sums", 9);
}

TEST_CASE("with no free slot, writes succeed and stale_since shows the delay", "[lag]") {
    Cluster cluster(
        {.settings = {"max_worker_processes = 1", "max_logical_replication_workers = 0"}});
    Database other(cluster, "other");
    set_for_workers(other, "strata.worker_idle_time = '1h'");
    create_lagging_sums(other, "sums");
    await_idle_worker(other);

    Database db(cluster);
    create_sums(db, "sums");
    db.take_notices();
    db.exec("SELECT strata.set_lag('sums', '0')");
    const std::string before = db.value("SELECT now()");
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    const std::string after = db.value("SELECT now()");
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    const std::vector<Report> notices = db.take_notices();
    REQUIRE(notices.size() == 1);
    CHECK(notices[0].sqlstate == "53400");
    CHECK(db.rows("SELECT state, stale_since BETWEEN $1 AND $2 FROM strata.freshness",
                  {before, after}) == Rows{"behind|t"});

    other.exec("SELECT pg_terminate_backend(pid, 60000)" + kLagWorkers);
    wait_until("a commit to find the slot", [&] {
        db.exec("INSERT INTO sums_in VALUES (1, 0)");
        return db.number("SELECT count(*) FROM sums WHERE total = 2") == 1;
    });
}

TEST_CASE("a failing model stops no other, and a later change mends it", "[lag]") {
    Database db;
    create_lagging_sums(db, "fragile", "10 / v");
    create_lagging_sums(db, "sums");
    db.exec("INSERT INTO fragile_in VALUES (1, 0); INSERT INTO sums_in VALUES (1, 1)");
    await_total(db, "sums", 1);
    db.wait_until_true(
        "SELECT state = 'failing' AND stale_since IS NOT NULL FROM strata.freshness WHERE model = 'fragile'::regclass");
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_total(db, "sums", 2);
    CHECK(db.number("SELECT count(*) FROM strata.log WHERE sqlstate = '22012'") >= 1);

    db.exec("UPDATE fragile_in SET v = 5");
    await_total(db, "fragile", 2);
}

TEST_CASE("a slow model stops no other", "[lag]") {
    Database db;
    create_gate(db);
    create_sums(db, "slow", "gate(v)");
    create_sums(db, "sums");
    db.exec("SELECT pg_advisory_lock(1)");

    // One commit, so that no later one starts a second worker.
    db.exec(R"(SELECT strata.set_lag('slow', '0'), strata.set_lag('sums', '0.2 seconds');
               INSERT INTO slow_in VALUES (1, 1); INSERT INTO sums_in VALUES (1, 1))");
    await_blocked_worker(db);
    await_total(db, "sums", 1);
    CHECK(db.number("SELECT count(*)" + kLagWorkers) == 2);
    db.exec("SELECT pg_advisory_unlock_all()");
    await_total(db, "slow", 1);
}

TEST_CASE("the worker and a tick never do the same work twice", "[lag]") {
    Database db;
    create_gate(db);
    create_sums(db, "sums", "gate(v)");

    // A delta would call the gate for the sum, and again for its count.
    db.exec("SELECT strata.set_upkeep('sums', 'whole')");
    db.exec("SELECT pg_advisory_lock(1)");
    Connection cron = db.connect();

    SECTION("when the worker is first") {
        db.exec("SELECT strata.set_lag('sums', '0'); INSERT INTO sums_in VALUES (1, 1)");
        await_blocked_worker(db);
        cron.exec("CALL strata.run()");
        db.exec("SELECT pg_advisory_unlock_all()");
    }
    SECTION("when the tick is first") {
        cron.exec(
            "BEGIN; INSERT INTO sums_in VALUES (1, 1); SELECT strata.set_lag('sums', '2 seconds'); COMMIT");
        cron.send("CALL strata.run()");
        db.wait_until_true("SELECT is_called FROM gate_calls");
        db.wait_until_true("SELECT stale_since < now() - 1.2 * lag FROM strata.freshness");
        db.exec("SELECT pg_advisory_unlock_all()");
        cron.wait();
    }
    await_total(db, "sums", 1);
    cron.exec("CALL strata.run()");
    CHECK(db.number("SELECT last_value FROM gate_calls") == 1);
}

TEST_CASE("a query runs as its owner, and gains nothing from the worker", "[lag]") {
    Database db;
    db.exec(R"(
        CREATE ROLE lag_owner NOLOGIN;
        GRANT CREATE ON SCHEMA public TO lag_owner;
        CREATE TABLE private AS SELECT 1 AS n;
        SET ROLE lag_owner;
        CREATE FUNCTION outcome(command text) RETURNS text LANGUAGE plpgsql AS $$
            BEGIN EXECUTE command; RETURN 'allowed';
            EXCEPTION WHEN insufficient_privilege THEN RETURN 'denied'; END $$;
        CREATE TABLE commands (command text);
        SELECT strata.create_full_model('outcomes', $$
            SELECT outcome(command), current_user::text AS role, session_user::text AS login,
                   current_setting('is_superuser') AS is_superuser FROM commands $$);
        SELECT strata.alter_model('outcomes', track => true);
        SELECT strata.set_lag('outcomes', '0');
        INSERT INTO commands VALUES ('TABLE private'), ('SET ROLE postgres'),
            ('RESET SESSION AUTHORIZATION'), ('SET log_statement = none');
        RESET ROLE)");
    db.wait_until_true("SELECT count(*) = 4 FROM outcomes");
    CHECK(db.rows("SELECT DISTINCT * FROM outcomes") == Rows{"denied|lag_owner|lag_owner|off"});
}

TEST_CASE("a lag leaves alone an upstream model that a tick by its owner would", "[lag]") {
    Database db;
    set_for_workers(db, "strata.worker_idle_time = 0");
    set_for_workers(db, "strata.wait_points = on");
    create_lagging_chain(db);
    SECTION("paused") {
        db.exec("SELECT strata.alter_model('sums', paused => true)");
    }
    SECTION("scheduled") {
        db.exec("SELECT strata.add_schedule('sums', at => now() + interval '1 day')");
    }
    SECTION("somebody else's") {
        db.exec(
            "CREATE ROLE lag_reader; GRANT SELECT ON sums TO lag_reader; ALTER TABLE grand OWNER TO lag_reader");
    }
    await_no_worker(db);
    db.exec("SELECT pg_advisory_lock(0, hashtext('worker leaving'))");
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_blocked_worker(db);
    db.exec("SELECT pg_advisory_unlock_all()");
    await_no_worker(db);
    CHECK(db.number("SELECT count(*) FROM sums") == 0);

    db.exec("SELECT strata.refresh('sums')");
    await_total(db, "grand", 1);
}

TEST_CASE("the worker makes way for commands that need the database or the extension", "[lag]") {
    Cluster cluster;
    Database db(cluster);
    set_for_workers(db, "strata.worker_idle_time = '1h'");
    create_lagging_chain(db, "1 hour");
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_idle_worker(db);

    db.close();
    Connection admin = cluster.connect();
    admin.exec("CREATE DATABASE copy TEMPLATE test");
    db.reconnect();
    await_idle_worker(db);

    db.close();
    admin.exec("DROP DATABASE test");

    Connection copy = cluster.connect("copy");
    copy.exec("SELECT strata.set_lag('grand', '0')");
    await_total(copy, "grand", 1);
    copy.exec("INSERT INTO sums_in VALUES (1, 1)");
    copy.exec("DROP EXTENSION pg_strata CASCADE");
    copy.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_no_worker(copy);
}

TEST_CASE("DROP EXTENSION waits for the worker's refresh", "[lag]") {
    Database db;
    create_gate(db);
    create_lagging_sums(db, "sums", "gate(v)");
    db.exec("SELECT pg_advisory_lock(1)");
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_blocked_worker(db);

    Connection admin = db.connect();
    admin.send("DROP EXTENSION pg_strata CASCADE");
    admin.wait_until_blocked();
    db.exec("SELECT pg_advisory_unlock_all()");
    admin.wait();
    CHECK(db.rows("TABLE sums") == Rows{"1|1"});
}

TEST_CASE("owners who are not superusers can cancel a refresh and drop their database", "[lag]") {
    Cluster cluster;
    Database db(cluster);
    set_for_workers(db, "strata.worker_idle_time = '1h'");
    db.exec(R"(
        CREATE ROLE proprietor; CREATE ROLE modeller;
        ALTER DATABASE test OWNER TO proprietor;
        GRANT CREATE ON SCHEMA public TO modeller;
        SET ROLE modeller)");
    create_gate(db);
    create_lagging_sums(db, "sums", "gate(v)");
    db.exec("RESET ROLE");
    await_idle_worker(db);
    CHECK(db.value("SELECT usename" + kLagWorkers) == "proprietor");

    db.exec("SET ROLE modeller; SELECT pg_advisory_lock(1)");
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_blocked_worker(db);
    const std::string pid = std::to_string(db.number("SELECT pid" + kLagWorkers));
    db.exec("SET ROLE proprietor");
    CHECK(db.error("SELECT pg_cancel_backend(" + pid + ")").sqlstate == "42501");
    db.exec("SET ROLE modeller; SELECT pg_cancel_backend(" + pid + "); RESET ROLE");
    db.wait_until_true("SELECT count(*) > 0 FROM strata.log WHERE sqlstate = '57014'");

    db.exec("SELECT pg_advisory_unlock_all(); INSERT INTO sums_in VALUES (1, 1)");
    await_total(db, "sums", 2);
    await_idle_worker(db);
    Connection admin = cluster.connect();
    db.close();
    admin.wait_until_true(
        "SELECT bool_and(usename = 'proprietor') FROM pg_stat_activity WHERE datname = 'test'");
    admin.exec("SET ROLE proprietor");
    admin.exec("DROP DATABASE test WITH (FORCE)");
}

TEST_CASE("a command that makes work owed, or releases it, starts the worker", "[lag]") {
    Database db;
    set_for_workers(db, "strata.worker_idle_time = 0");
    db.exec(R"(
        CREATE TABLE events AS SELECT timestamptz '2025-01-01 12:00+00' AS at, 1 AS v;
        CREATE VIEW counted AS TABLE events;
        SELECT strata.create_model('daily', $$
            SELECT date_trunc('day', at) AS day, sum(v) AS total FROM counted GROUP BY 1 $$,
          'day', '1 day', '2025-01-01 00:00+00', stop => '2025-01-02 00:00+00', time_zone => 'UTC',
          track => true);
        SELECT strata.create_full_model('grand', 'SELECT sum(total) AS total FROM daily');
        SELECT strata.refresh('grand');
        SELECT strata.set_lag('grand', '0'))");
    const auto hold_back_a_change = [&](const std::string& call) {
        db.exec("SELECT strata." + call);
        db.exec("UPDATE events SET v = 2");
    };

    std::string command;
    long long total = 2;
    SECTION("a new query") {
        command =
            R"(SELECT strata.alter_model('grand', 'SELECT 2 * sum(total) AS total FROM daily'))";
    }
    SECTION("a new view") {
        command = "CREATE OR REPLACE VIEW counted AS SELECT at, 2 * v AS v FROM events";
    }
    SECTION("a restatement") {
        command = "SELECT strata.restate('daily')";
        total = 1;
    }
    SECTION("a loader's frontier") {
        hold_back_a_change("set_frontier('events', upper => '2025-01-01 06:00+00')");
        command = "SELECT strata.set_frontier('events', upper => 'infinity')";
    }
    SECTION("a frontier that a full model takes on") {
        db.exec("CALL strata.materialize('copied', 'TABLE events', lag => '0')");
        command = "SELECT strata.set_frontier('events', since => '2024-01-01')";
        total = 1;
    }
    SECTION("the end of a schedule") {
        hold_back_a_change("add_schedule('daily', at => now() + interval '1 day')");
        command = "SELECT strata.clear_schedules('daily')";
    }
    SECTION("a reopened interval") {
        db.exec("SELECT strata.seal_after('daily', '1 day')");
        db.exec("CALL strata.run()");
        db.exec("UPDATE events SET v = 2");
        command = "SELECT strata.seal_after('daily', NULL)";
    }
    await_no_worker(db);
    db.exec(command);
    db.wait_until_true("SELECT count(stale_since) = 0 FROM strata.freshness");
    await_total(db, "grand", total);
}

TEST_CASE("a restore starts no worker, and the next commit does", "[lag]") {
    Database db;
    create_lagging_chain(db, "1 hour");
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    const std::string dump = db.cluster().run({"pg_dump", db.name()});

    Database copy;
    set_for_workers(copy, "strata.worker_idle_time = '1h'");
    copy.cluster().run({"psql", "-X", "-v", "ON_ERROR_STOP=1", copy.name()},
                       dump + "INSERT INTO public.sums_in VALUES (1, 1);");
    const std::string freshness =
        "SELECT model, stale_since, lag FROM strata.freshness ORDER BY model::text";
    CHECK(copy.rows(freshness) == db.rows(freshness));
    CHECK(copy.number("SELECT count(*)" + kLagWorkers) == 0);

    copy.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_idle_worker(copy);
    copy.exec("SELECT strata.set_lag('grand', '0')");
    await_total(copy, "grand", 3);
}

TEST_CASE("a source that is loaded from a dump calls the worker", "[lag]") {
    Database db;
    set_for_workers(db, "strata.worker_idle_time = 0");
    create_lagging_chain(db);
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_total(db, "grand", 1);
    db.wait_until_true("SELECT count(*) = 0" + kLagWorkers);
    db.cluster().run({"psql", "-X", "-v", "ON_ERROR_STOP=1", db.name()},
                     db.cluster().run({"pg_dump", "--data-only", "--table=sums_in", db.name()}));
    await_total(db, "grand", 2);
}

TEST_CASE("set_lag refuses what it cannot keep", "[lag]") {
    Database db;
    create_sums(db, "sums");
    const auto refusal = [&](const std::string& call) {
        return db.error("SELECT strata." + call).sqlstate;
    };
    CHECK(refusal("set_lag('sums', '-1 second')") == "22023");
    CHECK(refusal("set_lag('sums', '2000 years')") == "22023");
    CHECK(refusal("set_lag('sums_in', '0')") == "42809");
    CHECK(refusal("set_lag(NULL, '0')") == "22004");

    db.exec("SELECT strata.add_schedule('sums', '1 day')");
    CHECK(refusal("set_lag('sums', '0')") == "55000");
    db.exec("SELECT strata.clear_schedules('sums'); SELECT strata.set_lag('sums', '1 minute')");
    CHECK(db.value("SELECT value FROM strata.options WHERE name = 'lag'") == "00:01:00");
    CHECK(refusal("add_schedule('sums', '1 day')") == "55000");

    db.exec("CREATE ROLE lag_stranger; SET ROLE lag_stranger");
    CHECK(refusal("set_lag('sums', NULL)") == "42501");
    db.exec("RESET ROLE");
}

} // namespace

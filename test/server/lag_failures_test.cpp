// The background worker records its failures, tries again by itself, and goes on with other models.
#include "support/harness.h"

using namespace strata::test;

namespace {

const std::string kOwnWorkers =
    " FROM pg_stat_activity WHERE backend_type = 'pg_strata worker' AND datname = current_database()";

// A table NAME_in, and a model NAME of its sums by key, with a lag of 0.
void create_kept_sums(Connection& db, const std::string& name, const std::string& value = "v") {
    db.exec("CREATE TABLE " + name + "_in (k int, v int)");
    db.exec("CALL strata.materialize($1, $2, lag => '0')",
            {name, "SELECT k, sum(" + value + ") AS total FROM " + name + "_in GROUP BY k"});
}

// trouble(v) runs the commands in the table "troubles" before it returns v.
void create_trouble(Connection& db) {
    db.exec(R"(
        CREATE TABLE troubles (command text);
        CREATE FUNCTION trouble(v int) RETURNS int STABLE LANGUAGE plpgsql AS $$
            DECLARE each text;
            BEGIN
                FOR each IN EXECUTE 'TABLE troubles' LOOP EXECUTE each; END LOOP;
                RETURN v;
            END $$)");
}

void await_sum(Connection& db, const std::string& model, long long total) {
    db.wait_until_true("SELECT coalesce(sum(total), 0) = $1 FROM " + model, {total});
}

void await_failures(Connection& db, const std::string& model, const std::string& code, int count) {
    db.wait_until_true(
        "SELECT count(*) >= $3 FROM strata.log WHERE model = $1::regclass AND sqlstate = $2 AND message !~ 'by key'",
        {model, code, count});
}

void await_current(Connection& db) {
    db.wait_until_true("SELECT bool_and(state = 'current') FROM strata.status");
}

TEST_CASE("a failed refresh is recorded, and is tried again without another commit", "[lag]") {
    Database db;
    db.exec("ALTER DATABASE " + db.name() + " SET strata.worker_idle_time = 0");
    create_trouble(db);
    create_kept_sums(db, "fragile", "trouble(v)");
    create_kept_sums(db, "sums");

    std::string code;
    std::string command;
    SECTION("an error") {
        code = "22012";
        command = "SELECT 1 / 0";
    }
    SECTION("a cancel") {
        code = "57014";
        command = "SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(60)";
    }
    SECTION("the end of the process") {
        code = "57P01";
        command = "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(60)";
    }
    db.exec("INSERT INTO troubles VALUES ($1)", {command});
    db.exec("INSERT INTO fragile_in VALUES (1, 5); INSERT INTO sums_in VALUES (1, 1)");
    await_sum(db, "sums", 1);
    await_failures(db, "fragile", code, 2);
    db.wait_until_true(
        "SELECT state = 'failing' FROM strata.status WHERE model = 'fragile'::regclass");
    db.exec("DELETE FROM troubles");
    await_sum(db, "fragile", 5);
    await_current(db);
    CHECK(db.rows(R"(
        SELECT DISTINCT model, gap >= n * interval '1 second' FROM (
            SELECT model, lead(started_at) OVER w - started_at AS gap, row_number() OVER w AS n
            FROM strata.log WHERE sqlstate IS NOT NULL AND message !~ 'by key'
            WINDOW w AS (ORDER BY started_at)) tries WHERE gap IS NOT NULL)") == Rows{"fragile|t"});

    // Its dynamic SQL is polled, which would keep the worker there.
    db.exec("SELECT strata.set_lag('fragile', NULL)");
    db.wait_until_true("SELECT count(*) = 0" + kOwnWorkers);
}

TEST_CASE("the worker obeys the database's timeouts, and outlasts a constraint", "[lag]") {
    Database db;
    create_trouble(db);
    const auto set = [&](const std::string& setting) {
        db.exec("ALTER DATABASE " + db.name() + " SET " + setting);
    };
    Connection other = db.connect();
    std::string code = "55P03";
    std::string cause;
    std::string remedy = "COMMIT";
    SECTION("statement_timeout") {
        set("statement_timeout = '1s'");
        code = "57014";
        cause = "INSERT INTO troubles VALUES ('SELECT pg_sleep(60)')";
        remedy = "DELETE FROM troubles";
    }
    SECTION("lock_timeout") {
        set("lock_timeout = '20ms'");
        cause = "BEGIN; LOCK sums";
    }
    SECTION("a constraint") {
        code = "23514";
        cause = "ALTER TABLE sums ADD CONSTRAINT small CHECK (total < 5)";
        remedy = "ALTER TABLE sums DROP CONSTRAINT small";
    }
    create_kept_sums(db, "sums", "trouble(v)");
    other.exec(cause);
    db.exec("INSERT INTO sums_in VALUES (1, 5)");
    db.wait_until_true("SELECT count(*) > 0 FROM strata.catalog_log WHERE sqlstate = $1", {code});
    db.wait_until_true("SELECT failures > 0 FROM strata.catalog_progress");
    other.exec(remedy);
    await_sum(db, "sums", 5);
    await_current(db);
}

TEST_CASE("a lag fills a model that was never built", "[lag]") {
    Database db;
    db.exec(R"(
        CREATE TABLE events AS SELECT 1 AS id, now() - interval '2 days' AS at, 3 AS v
            UNION ALL SELECT 2, now(), 4;
        SELECT strata.create_model('daily', $$
            SELECT date_trunc('day', at) AS day, sum(v) AS total FROM events GROUP BY 1 $$,
          'day', '1 day', now() - interval '3 days', allow_partial => true, track => true);
        SELECT strata.create_full_model('grand', 'SELECT sum(total) AS total FROM daily');
        SELECT strata.create_cursor_model('copied', 'SELECT id, v AS total FROM events', 'id');
        SELECT strata.alter_model('copied', track => true);
        SELECT strata.set_lag('grand', '1 hour'), strata.set_lag('copied', '1 hour'))");
    await_sum(db, "grand", 7);
    await_sum(db, "copied", 7);
}

TEST_CASE("locked models do not starve another", "[lag]") {
    Cluster cluster;
    Database db(cluster);
    for (const char* name : {"a", "b", "c", "d", "sums"}) {
        create_kept_sums(db, name);
    }
    db.exec(R"(
        CREATE TABLE e_in (k int, v int, day date DEFAULT '2024-01-01');
        SELECT strata.create_model('e', 'SELECT day, sum(v) AS total FROM e_in GROUP BY 1',
            'day', '1 day', '2024-01-01', stop => '2024-01-02', track => true);
        SELECT strata.refresh('e'), strata.set_lag('e', '0'))");
    Connection locker = db.connect();
    locker.exec("BEGIN; LOCK a, b IN EXCLUSIVE MODE; LOCK c, d, e");
    for (const std::string name : {"a", "b", "c", "d", "e"}) {
        db.exec("INSERT INTO " + name + "_in VALUES (1, 1)");
    }
    db.wait_until_true("SELECT count(*) > 0 FROM strata.catalog_log WHERE sqlstate = '55P03'");
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_sum(db, "sums", 1);
    locker.exec("COMMIT");
    await_sum(db, "(TABLE a UNION ALL TABLE b UNION ALL TABLE c UNION ALL TABLE d) t", 4);
    await_sum(db, "e", 1);
    await_current(db);
}

TEST_CASE("a lock table that overflows stops no lag", "[lag]") {
    Cluster cluster({.settings = {"max_locks_per_transaction = 10", "max_connections = 10"}});
    Database db(cluster);
    const std::string overflow =
        "SELECT count(pg_advisory_xact_lock(n)) FROM generate_series(1, 100000) n";
    create_trouble(db);

    SECTION("before any worker has run") {
        CHECK(db.error(overflow).sqlstate == "53200");
        create_kept_sums(db, "sums");
        const std::vector<Report> notices = db.take_notices();
        const bool has_warned = std::ranges::count(notices, "53200", &Report::sqlstate) == 1;
        SKIP_UNLESS(!has_warned, "not even scraps of shared memory are left, as a warning says");
    }
    SECTION("in a refresh") {
        create_kept_sums(db, "sums");
        create_kept_sums(db, "greedy", "trouble(v)");
        db.exec("INSERT INTO troubles VALUES ($1)", {overflow});
        const std::size_t logged = cluster.log().size();
        db.exec("INSERT INTO greedy_in VALUES (1, 1)");

        // Any query of the test's could meet the full table too.
        wait_until("the failure", [&] {
            return cluster.log(logged).find("could not refresh model \"greedy\"") !=
                   std::string::npos;
        });
        db.exec("DELETE FROM troubles");
        await_failures(db, "greedy", "53200", 1);
        await_sum(db, "greedy", 1);
    }
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_sum(db, "sums", 1);
}

TEST_CASE("the worker has the database's settings, and not the bootstrap superuser's", "[lag]") {
    Cluster cluster({.settings = {"temp_buffers = '9MB'"}});
    Database db(cluster);
    db.exec(R"(
        ALTER DATABASE test SET work_mem = '5MB';
        ALTER ROLE postgres SET work_mem = '6MB';
        ALTER ROLE postgres SET temp_buffers = '7MB';
        ALTER ROLE postgres IN DATABASE test SET enable_sort = off;
        CREATE FUNCTION tell(v int) RETURNS int STABLE LANGUAGE plpgsql AS $$
            BEGIN
                RAISE LOG 'settings: %', (SELECT string_agg(setting, ' ' ORDER BY name) FROM pg_settings
                                          WHERE name IN ('enable_sort', 'temp_buffers', 'work_mem'));
                RETURN v;
            END $$)");
    create_kept_sums(db, "sums", "tell(v)");
    db.exec("INSERT INTO sums_in VALUES (1, 1)");
    await_sum(db, "sums", 1);
    CHECK(cluster.log().find("settings: on 1152 5120") != std::string::npos);
}

TEST_CASE("an owner can drop its database during the worker's parallel plan", "[lag]") {
    Cluster cluster(
        {.settings = {"parallel_setup_cost = 0", "parallel_tuple_cost = 0",
                      "min_parallel_table_scan_size = 0", "parallel_leader_participation = off",
                      "max_parallel_workers_per_gather = 2"}});
    Database db(cluster);
    db.exec(R"(
        CREATE ROLE proprietor;
        ALTER DATABASE test OWNER TO proprietor;
        SET ROLE proprietor;
        CREATE FUNCTION slowly(v int) RETURNS int STABLE PARALLEL SAFE COST 10000 LANGUAGE plpgsql AS $$
            BEGIN PERFORM pg_sleep(60); RETURN v; END $$)");
    create_kept_sums(db, "sums", "slowly(v)");
    db.exec("SELECT strata.set_upkeep('sums', 'whole')");
    db.exec("INSERT INTO sums_in SELECT n % 3, n FROM generate_series(1, 2000) n");
    db.close();

    Connection admin = cluster.connect();
    admin.wait_until_true(R"(
        SELECT bool_or(backend_type = 'parallel worker' AND wait_event = 'PgSleep')
           AND bool_and(usename = 'proprietor') FROM pg_stat_activity WHERE datname = 'test')");
    admin.exec("SET ROLE proprietor");

    // Another parallel worker may just be starting, and is a superuser's until it has its settings.
    wait_until("the drop", [&] {
        try {
            admin.exec("DROP DATABASE test WITH (FORCE)");
            return true;
        } catch (const SqlError& error) {
            REQUIRE(error.report.sqlstate == "42501");
            return false;
        }
    });
    CHECK(admin.number("SELECT count(*) FROM pg_database WHERE datname = 'test'") == 0);
}

TEST_CASE("the work for one commit grows no faster than the number of models", "[lag]") {
    // Each assessment of a model reads its progress.
    const auto reads_for = [](int models) {
        Database db;
        db.exec("ALTER DATABASE " + db.name() + " SET strata.worker_idle_time = 0");
        db.exec("CREATE TABLE src (k int, v int)");
        db.exec(R"(
            SELECT strata.alter_model(strata.create_full_model('m' || n,
                'SELECT k, sum(v) FROM src GROUP BY 1'), track => true)
            FROM generate_series(1, $1::int) n)",
                {models});
        db.exec("SELECT strata.refresh(model) FROM strata.models");
        db.exec("SELECT strata.set_lag(model, '0') FROM strata.models");
        const auto reads = [&] {
            db.wait_until_true("SELECT count(*) = 0" + kOwnWorkers);
            db.exec("SELECT pg_stat_force_next_flush()");
            return db.number(
                "SELECT idx_scan FROM pg_stat_all_tables WHERE relid = 'strata.catalog_progress'::regclass");
        };
        const long long before = reads();
        db.exec("INSERT INTO src VALUES (1, 1)");
        for (int n = 1; n <= models; ++n) {
            db.wait_until_true("SELECT count(*) = 1 FROM m" + std::to_string(n));
        }
        return reads() - before;
    };
    const long long few = reads_for(10);
    CHECK(reads_for(100) < 20 * few);
}

} // namespace

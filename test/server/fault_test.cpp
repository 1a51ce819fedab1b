// Cancels, crashes, a full disk and absurd input lose nothing and leak nothing.
#include <array>
#include <atomic>
#include <cstdlib>
#include <future>
#include <random>
#include <sys/resource.h>

#include "support/harness.h"

using namespace strata::test;

namespace {

// Unlike empty(), a comparison with this prints the rows when it fails.
const Rows kNone;

int from_environment(const char* name, int otherwise) {
    const char* value = std::getenv(name);
    return value == nullptr ? otherwise : std::stoi(value);
}

// Each of ten days has 50 accounts, whose entries always sum to zero.
constexpr const char* kBooks = R"(
    CREATE EXTENSION amcheck;
    CREATE TABLE entries (id bigserial PRIMARY KEY, day date, account int, amount int);
    INSERT INTO entries (day, account, amount)
        SELECT date '2024-01-01' + n / 50, n % 50, 0 FROM generate_series(0, 499) n;
    CREATE VIEW balances AS
        SELECT day, account, sum(amount) AS total FROM entries GROUP BY 1, 2;
    SELECT strata.create_model('swapped', 'TABLE balances', 'day', '1 day', '2024-01-01',
        stop => '2024-01-11', track => true, publish => 'swap', partition_width => '2 days',
        batch_size => 3);
    SELECT strata.create_model('in_place', 'TABLE balances', 'day', '1 day', '2024-01-01',
        stop => '2024-01-11', track => true, history => '1 year');
    SELECT strata.create_model('downstream', 'TABLE swapped', 'day', '1 day', '2024-01-01',
        stop => '2024-01-11', publish => 'swap');
    SELECT strata.create_full_model('whole', 'TABLE balances');
    SELECT strata.alter_model('whole', publish => 'swap');
    SELECT strata.create_cursor_model('journal', 'TABLE entries', 'id');
    CREATE UNIQUE INDEX ON swapped (day, account);
    CREATE UNIQUE INDEX ON in_place (day, account);
    CREATE UNIQUE INDEX ON whole (day, account))";

constexpr std::array kBalanced = {"swapped", "in_place", "downstream", "whole"};

// Connections that each repeat a step until told to stop, whatever is done to them meanwhile.
class Crowd {
public:
    using Step = std::function<void(Connection&, std::mt19937&)>;

    Crowd(const Database& db, unsigned seed) : conninfo_(db.conninfo()), seed_(seed) {}
    ~Crowd() { stopping_ = true; }

    void add(const std::string& name, const Step& step) {
        members_.push_back(
            std::async(std::launch::async, &Crowd::repeat, this, name, step, ++seed_));
    }

    // Throws whatever went wrong, other than a cancel or a crash.
    void stop() {
        stopping_ = true;
        for (std::future<void>& member : members_) {
            member.get();
        }
    }

    bool has_broken_up() const { return stopping_; }

private:
    void repeat(const std::string& name, const Step& step, unsigned seed) {
        std::mt19937 random(seed);
        std::optional<Connection> db;
        while (!stopping_) {
            try {
                if (!db) {
                    const std::string conninfo =
                        conninfo_ + conninfo_option("application_name", name);
                    wait_until("a connection", [&] { return try_connect(db, conninfo); });
                }
                step(*db, random);
            } catch (const SqlError& error) {
                if (!error.report.sqlstate.empty() && !error.report.sqlstate.starts_with("57")) {
                    stopping_ = true;
                    throw;
                }
                // A runner has no transaction to end, and must stay to be killed.
                if (error.report.sqlstate != "57014" || name != "runner") {
                    db.reset();
                }
            } catch (...) {
                stopping_ = true;
                throw;
            }
        }
    }

    static bool try_connect(std::optional<Connection>& db, const std::string& conninfo) {
        try {
            db.emplace(conninfo);
        } catch (const std::runtime_error&) {
            return false;
        }
        return true;
    }

    std::string conninfo_;
    unsigned seed_;
    std::atomic<bool> stopping_ = false;
    std::vector<std::future<void>> members_;
};

void write_transfer(Connection& db, std::mt19937& random) {
    const auto day = random() % 10;
    const auto amount = static_cast<int>(random() % 100);
    db.exec("BEGIN");
    for (const int sign : {1, -1}) {
        db.exec("INSERT INTO entries (day, account, amount) "
                "VALUES (date '2024-01-01' + $1::int, $2, $3)",
                {day, random() % 50, sign * amount});
        db.exec("SELECT pg_sleep($1 / 1000.0)", {random() % 10});
    }
    db.exec(random() % 8 == 0 ? "ROLLBACK" : "COMMIT");
}

void read_balances(Connection& db, std::mt19937& random) {
    db.exec(random() % 2 == 0 ? "BEGIN" : "BEGIN ISOLATION LEVEL REPEATABLE READ");
    db.exec("SELECT pg_sleep($1 / 1000.0)", {random() % 20});
    const std::string model = kBalanced.at(random() % kBalanced.size());
    if (db.number("SELECT count(*) FROM (SELECT FROM " + model +
                  " GROUP BY day HAVING count(*) = 50 AND sum(total) = 0) whole_days") != 10) {
        throw std::runtime_error("a reader saw a hole in " + model);
    }
    db.exec("COMMIT");
}

void check_books(Connection& db) {
    for (const std::string model : kBalanced) {
        INFO(model);
        CHECK(db.rows("TABLE " + model + " ORDER BY 1, 2") ==
              db.rows("TABLE balances ORDER BY 1, 2"));
    }
    CHECK(db.rows("TABLE journal ORDER BY 1") == db.rows("TABLE entries ORDER BY 1"));
    CHECK(db.rows("SELECT (data).* FROM strata.changes(NULL::in_place) GROUP BY data "
                  "HAVING sum(diff) <> 0 ORDER BY 1, 2") ==
          db.rows("TABLE balances ORDER BY 1, 2"));
    CHECK(db.rows("SELECT model, v.* FROM strata.models, strata.verify(model) v") == kNone);
    CHECK(db.column("SELECT DISTINCT state FROM strata.status") == Rows{"current"});

    // The system catalogs too, since a swap writes to them.
    CHECK(db.rows("SELECT relname, v.* FROM (SELECT oid, relname FROM pg_class WHERE relkind = 'r' "
                  "OFFSET 0) c, verify_heapam(oid, check_toast => true) v") == kNone);
    db.exec("SELECT bt_index_parent_check(oid, true) FROM pg_class WHERE relkind = 'i'");
    CHECK(db.rows("SELECT relname FROM pg_class WHERE relname ~ '_stage|^pg_temp'") == kNone);
}

// What the backend has allocated, by palloc and by new alike.
long long kilobytes_held(Connection& db) {
    return db.number(
        R"(SELECT substring(pg_read_file('/proc/self/status') FROM 'RssAnon:\s*(\d+)'))");
}

// Processes that start while this lives cannot make a file larger than a WAL segment.
class FileSizeLimit {
public:
    FileSizeLimit() {
        getrlimit(RLIMIT_FSIZE, &saved_);
        const rlimit limit{rlim_t{16} << 20, saved_.rlim_max};
        setrlimit(RLIMIT_FSIZE, &limit);
    }
    FileSizeLimit(const FileSizeLimit&) = delete;
    FileSizeLimit& operator=(const FileSizeLimit&) = delete;
    ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &saved_); }

private:
    rlimit saved_{};
};

} // namespace

TEST_CASE("writers, readers and run come through random cancels and crashes", "[fault]") {
    SKIP_WITHOUT_EXTENSION("amcheck");
    const int rounds = from_environment("STRATA_SOAK_ROUNDS", 4);
    const int seed = from_environment("STRATA_SOAK_SEED", 1);
    CAPTURE(rounds, seed);
    Cluster cluster;
    Database db(cluster);
    db.exec(kBooks);
    db.exec("CALL strata.run()");

    std::atomic<int> runs = 0;
    Crowd crowd(db, 100 * seed);
    for (int i = 0; i < 2; ++i) {
        crowd.add("writer", write_transfer);
        crowd.add("reader", read_balances);
        crowd.add("runner", [&](Connection& runner, std::mt19937& random) {
            runner.exec(random() % 4 == 0 ? "SELECT strata.refresh('downstream')"
                                          : "CALL strata.run()");
            runner.exec("SELECT pg_sleep(0.002)");
            runner.take_notices();
            ++runs;
        });
    }

    // The pauses only scatter the blows. Each round lets some work through, and ends in a crash.
    std::mt19937 random(seed);
    const std::string victims = " FROM pg_stat_activity WHERE application_name = $1 "
                                "ORDER BY pid OFFSET $2 LIMIT 1";
    for (int round = 0; round < rounds && !crowd.has_broken_up(); ++round) {
        for (int blow = 0; blow < 12; ++blow) {
            const int before = runs;
            wait_until("a run", [&] { return runs > before || crowd.has_broken_up(); });
            db.exec("SELECT pg_sleep($1 / 1000.0)", {random() % 30});
            db.exec("SELECT pg_cancel_backend(pid)" + victims,
                    {random() % 3 == 0 ? "writer" : "runner", random() % 2});
        }
        db.exec("SELECT pg_sleep($1 / 1000.0)", {random() % 30});
        for (const std::string& pid : db.column("SELECT pid" + victims, {"runner", random() % 2})) {
            cluster.kill_backend(std::stoi(pid));
        }
        db.reconnect();
    }
    crowd.stop();

    CHECK(db.number("SELECT count(*) FROM strata.log WHERE method = 'swap'") > 6);
    db.exec("CALL strata.run()");
    check_books(db);
    CHECK(cluster.log().find("signal 11") == std::string::npos);
    CHECK(cluster.log().find("WARNING:") == std::string::npos);
}

TEST_CASE("running out of space leaves the old rows, and the work owed", "[fault]") {
    std::optional<FileSizeLimit> limit(std::in_place);
    Cluster cluster;
    limit.reset();
    Database db(cluster);
    db.exec(R"(
        CREATE TABLE sizes AS SELECT date '2024-01-01' AS day, 1 AS size;
        SELECT strata.create_model('wide', $$
            SELECT day, repeat('x', 1900) AS filler FROM sizes, generate_series(1, size) $$,
            'day', '1 day', '2024-01-01', stop => '2024-01-02', track => true);
        SELECT strata.refresh('wide');
        UPDATE sizes SET size = 10000)");

    std::string cause = "File too large";
    SECTION("for temporary files") {
        db.exec("SET temp_file_limit = '1MB'");
        cause = "temp_file_limit";
    }
    SECTION("for a staging table") {
        db.exec("SET work_mem = '200MB'; SELECT strata.alter_model('wide', publish => 'swap')");
    }
    SECTION("for rows written in place") {
        db.exec("SET work_mem = '200MB'; SELECT strata.alter_model('wide', publish => 'rows')");
    }
    CHECK_THAT(db.error("CALL strata.run()").message, contains(cause));
    CHECK(db.number("SELECT count(*) FROM wide") == 1);
    CHECK(db.rows("SELECT state, reason FROM strata.intervals") == Rows{"failed|changed"});
    CHECK(db.number("SELECT count(*) FROM pg_ls_tmpdir()") == 0);

    cluster.restart();
    db.reconnect();
    db.exec("CALL strata.run('wide')");
    CHECK(db.number("SELECT count(*) FROM wide") == 10000);
}

TEST_CASE("ten thousand failed refreshes on one connection leak no memory", "[fault]") {
    Database db;
    db.exec(R"(
        CREATE TABLE source AS SELECT date '2024-01-01' AS day, 0 AS n;
        SELECT strata.create_model('in_query', 'SELECT day, 1 / n FROM source', 'day', '1 day',
            '2024-01-01', stop => '2024-01-02');
        SELECT strata.create_cursor_model('in_rows', 'SELECT nullif(n, 0) AS n FROM source', 'n');
        SELECT strata.create_full_model('in_audit', 'TABLE source');
        SELECT strata.add_audit('in_audit', 'none', 'TABLE new_rows');
        SELECT strata.create_full_model('in_write', 'TABLE source');
        ALTER TABLE in_write ADD CHECK (n > 0))");
    const Rows commands = {"SELECT strata.refresh('in_query')", "SELECT strata.refresh('in_rows')",
                           "SELECT strata.refresh('in_audit')", "SELECT strata.refresh('in_write')",
                           "CALL strata.run('in_query')"};
    const auto fail = [&](int times) {
        for (int i = 0; i < times; ++i) {
            db.error(commands[i % commands.size()]);
        }
        return kilobytes_held(db);
    };
    db.exec("SET log_min_messages = log; SET strata.log_entries = 10");
    const long long before = fail(500);
    CHECK(fail(10'000) - before < 256);
}

TEST_CASE("input past the limits is refused before any work", "[fault]") {
    Database db;
    SECTION("intervals") {
        // Its query would fail, if it were called.
        db.exec("SELECT strata.create_model('fine', 'SELECT $1 AS at, 1 / (random() * 0)::int', "
                "'at', '1 second', '1900-01-01')");
        for (const char* command : {"SELECT strata.refresh('fine')", "SELECT strata.plan('fine')",
                                    "CALL strata.run('fine')"}) {
            INFO(command);
            const Report error = db.error(command);
            CHECK(error.sqlstate == "54000");
            CHECK_THAT(error.hint, contains("strata.max_intervals"));
        }
        CHECK(db.number("SELECT count(*) FROM strata.intervals") == 1);
        CHECK(db.number("SELECT owed FROM strata.status") > 3'000'000'000);
    }
    SECTION("depth") {
        db.exec(R"(CREATE TABLE m0 AS SELECT 1 AS n;
            SELECT strata.create_full_model('m' || n, 'TABLE m' || n - 1)
            FROM generate_series(1, 100) n)");
        CHECK(db.error("SELECT strata.create_full_model('m101', 'TABLE m100')").sqlstate ==
              "54000");
        db.exec("CALL strata.run('m100')");
        CHECK(db.value("TABLE m100") == "1");
    }
}

TEST_CASE("long loops answer a cancel", "[fault]") {
    Database db;
    db.exec(R"(
        SELECT strata.create_model('fine', 'SELECT $1 AS at', 'at', '1 second', '2024-01-01',
            stop => '2024-01-11');
        SELECT strata.create_live_view('fine', 'live');
        SELECT strata.create_model('finer', 'SELECT $1 AS at', 'at', '1 second', '2021-01-01',
            stop => '2024-01-01');
        SET strata.max_intervals = 100000000;
        SET statement_timeout = '200ms')");

    // Left alone, each would take far longer than this connection waits.
    db.set_timeout(15);
    for (const char* command :
         {"SELECT strata.plan('finer')", "TABLE strata.intervals", "SELECT strata.refresh('fine')",
          "CALL strata.run('fine')", "TABLE live"}) {
        INFO(command);
        CHECK(db.error(command).sqlstate == "57014");
    }
}

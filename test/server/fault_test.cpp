// Cancels, crashes, a full disk and absurd input lose nothing and leak nothing.
#include <array>
#include <atomic>
#include <cstdlib>
#include <future>
#include <iostream>
#include <random>
#include <sstream>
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
    CREATE TABLE accounts AS SELECT n AS id, 0 AS rating FROM generate_series(0, 49) n;
    CREATE TABLE entries (writer int, day date, account int, amount numeric(9, 2),
        written timestamptz DEFAULT clock_timestamp());
    CREATE INDEX ON entries (written);
    CREATE TABLE transfers (id bigserial PRIMARY KEY, amount int);
    INSERT INTO entries
        SELECT NULL, date '2024-01-01' + n / 50, n % 50, 0 FROM generate_series(0, 499) n;
    CREATE VIEW balances AS
        SELECT day, account, sum(amount) AS total FROM entries GROUP BY 1, 2;
    CREATE VIEW rated AS
        SELECT day, account, rating, sum(amount) AS total, mode() WITHIN GROUP (ORDER BY amount)
        FROM entries JOIN accounts ON id = account GROUP BY 1, 2, 3;
    CREATE VIEW sides AS
        SELECT day, account % 2 AS side, sum(amount) AS total, avg(amount), count(*),
               sum(rating) FILTER (WHERE amount > 0) AS ratings
        FROM entries JOIN accounts ON id = account GROUP BY 1, 2;
    SELECT strata.create_model('swapped', 'TABLE balances', 'day', '1 day', '2024-01-01',
        stop => '2024-01-11', track => true, publish => 'swap', partition_width => '2 days',
        batch_size => 3);
    SELECT strata.create_model('in_place', 'TABLE balances', 'day', '1 day', '2024-01-01',
        stop => '2024-01-11', track => true, history => '1 year');
    SELECT strata.create_model('downstream', 'TABLE swapped', 'day', '1 day', '2024-01-01',
        stop => '2024-01-11', publish => 'swap', track => false);
    SELECT strata.create_full_model('whole', 'TABLE balances');
    SELECT strata.alter_model('whole', publish => 'swap');
    SELECT strata.create_cursor_model('journal', 'TABLE transfers', 'id');
    SELECT strata.alter_model(strata.create_full_model('keyed', 'TABLE rated'), track => true);
    SELECT strata.create_model('merged', 'TABLE sides', 'day', '1 day', '2024-01-01',
        stop => '2024-01-11', track => true, batch_size => 3);
    SELECT strata.alter_model(strata.create_full_model('lagging', 'TABLE sides'), track => true);
    SELECT strata.create_full_model('lagging_downstream',
        'SELECT day, account % 2 AS side, sum(total) AS total FROM keyed GROUP BY 1, 2');
    SELECT strata.set_upkeep(model, 'finest')
    FROM unnest('{keyed, merged, lagging, lagging_downstream}'::regclass[]) model;
    SELECT strata.alter_model(strata.create_full_model('credits',
        'SELECT day, sum(amount) FROM entries WHERE amount >= 0 GROUP BY 1'), track => true);
    SELECT strata.create_model('debits',
        'SELECT day, sum(amount) FROM entries WHERE amount <= 0 GROUP BY 1',
        'day', '1 day', '2024-01-01', stop => '2024-01-11', track => true, batch_size => 3);
    SELECT strata.create_full_model(name,
        'SELECT day, c.sum + d.sum AS gap FROM credits c JOIN debits d USING (day)')
    FROM unnest('{gaps, lagging_gaps}'::text[]) name;
    CREATE VIEW spread AS
        SELECT n, (SELECT sum(rating) FROM accounts) FROM generate_series(1, 1000) n;
    SELECT strata.alter_model(strata.create_full_model('ratings', 'TABLE spread'), track => true);
    CREATE VIEW ranking AS SELECT *, rank() OVER (ORDER BY total) FROM balances;
    SELECT strata.alter_model(strata.create_full_model('layered', 'TABLE ranking'), track => true);
    SELECT strata.set_upkeep('layered', 'finest');
    CREATE VIEW recent AS
        SELECT day, account, sum(amount) AS total,
               count(*) FILTER (WHERE written > now() - interval '300 ms') AS fresh
        FROM entries GROUP BY 1, 2;
    CREATE VIEW busiest AS SELECT *, rank() OVER (ORDER BY fresh DESC) FROM recent;
    SELECT strata.alter_model(strata.create_full_model(name, query), track => true)
    FROM (VALUES ('timed', 'TABLE recent'), ('lagging_timed', 'TABLE busiest')) v (name, query);
    SELECT strata.set_upkeep('timed', 'finest'), strata.set_upkeep('lagging_timed', 'finest');
    SELECT strata.create_live_view(model, model || '_live') FROM strata.models WHERE kind <> 'cursor';
    CREATE UNIQUE INDEX ON swapped (day, account);
    CREATE UNIQUE INDEX ON in_place (day, account);
    CREATE UNIQUE INDEX ON whole (day, account);
    CREATE UNIQUE INDEX ON keyed (day, account);
    CREATE UNIQUE INDEX ON merged (day, side))";

struct Book {
    const char* model;
    const char* query;
    int rows_in_day;
    bool is_patched; // by key or by delta
};

constexpr std::array<Book, 11> kBalanced = {{
    {"swapped", "TABLE balances", 50, false},
    {"downstream", "TABLE balances", 50, false},
    {"whole", "TABLE balances", 50, false},
    {"in_place", "TABLE balances", 50, true},
    {"keyed", "TABLE rated", 50, true},
    {"layered", "TABLE ranking", 50, true},
    {"timed", "TABLE recent", 50, true},
    {"lagging_timed", "TABLE busiest", 50, true},
    {"merged", "TABLE sides", 2, true},
    {"lagging", "TABLE sides", 2, true},
    {"lagging_downstream", "SELECT day, side, total FROM sides", 2, true},
}};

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

// A writer changes only its own entries, and whole days of them, so that the days still balance.
void write_books(Connection& db, std::mt19937& random, int writer) {
    const auto day = random() % 10;
    const auto amount = static_cast<int>(random() % 100);
    const std::string own = " WHERE writer = $1 AND day = date '2024-01-01' + $2::int";
    db.exec("BEGIN");
    if (const auto kind = random() % 40; kind == 0) {
        db.exec("UPDATE accounts SET rating = $1 WHERE id = $2", {amount, random() % 50});
    } else if (kind < 5) {
        db.exec("DELETE FROM entries" + own, {writer, day});
    } else if (kind < 10) {
        db.exec("UPDATE entries SET amount = -amount, account = (account + 1) % 50" + own,
                {writer, day});
    } else {
        db.exec("INSERT INTO transfers (amount) VALUES ($1)", {amount});
        for (const int sign : {1, -1}) {
            db.exec("SELECT pg_sleep($1 / 1000.0)", {random() % 10});
            db.exec("INSERT INTO entries VALUES ($1, date '2024-01-01' + $2::int, $3, $4)",
                    {writer, day, random() % 50, sign * amount});
        }
    }
    db.exec("SELECT pg_sleep($1 / 1000.0)", {random() % 10});
    db.exec(random() % 8 == 0 ? "ROLLBACK" : "COMMIT");
}

void read_balances(Connection& db, std::mt19937& random) {
    db.exec(random() % 2 == 0 ? "BEGIN" : "BEGIN ISOLATION LEVEL REPEATABLE READ");
    db.exec("SELECT pg_sleep($1 / 1000.0)", {random() % 20});
    const Book& book = kBalanced.at(random() % kBalanced.size());
    const std::string model = book.model;
    if (db.number("SELECT count(*) FROM (SELECT FROM " + model +
                      " GROUP BY day HAVING count(*) = $1 AND sum(total) = 0) whole_days",
                  {book.rows_in_day}) != 10) {
        throw std::runtime_error("a reader saw a hole in " + model);
    }
    db.exec("COMMIT");
}

// The rows, as text, that only the model has or only its query.
std::string differences_in(const Book& book) {
    const std::string stored = std::string("(SELECT m::text FROM ") + book.model + " m)";
    const std::string computed = std::string("(SELECT q::text FROM (") + book.query + ") q)";
    return "(" + stored + " EXCEPT ALL " + computed + ") UNION ALL (" + computed + " EXCEPT ALL " +
           stored + ")";
}

// One statement reads a live view and its query, also after a write that nobody else will see.
void read_live(Connection& db, std::mt19937& random) {
    constexpr std::array kLevels = {"READ COMMITTED", "REPEATABLE READ", "REPEATABLE READ",
                                    "SERIALIZABLE"};
    const Book& book = kBalanced.at(random() % kBalanced.size());
    if (book.model == std::string("downstream")) {
        return; // which does not track its input
    }
    const std::string view = std::string(book.model) + "_live";
    db.exec(std::string("BEGIN ISOLATION LEVEL ") + kLevels.at(random() % kLevels.size()));
    for (int writes = 0; writes < 2; ++writes) {
        db.exec("SELECT pg_sleep($1 / 1000.0)", {random() % 50});
        if (!db.rows(differences_in({view.c_str(), book.query, 0, false})).empty()) {
            throw std::runtime_error(view + " differs from its query");
        }
        db.exec("INSERT INTO entries VALUES (NULL, date '2024-01-01' + $1::int, $2, 1)",
                {random() % 10, random() % 50});
    }
    db.exec("ROLLBACK");
}

// Credits and debits cancel at every moment, but not between two moments.
void read_gaps(Connection& db) {
    for (const std::string model : {"gaps", "lagging_gaps"}) {
        if (db.number("SELECT count(*) FROM " + model + " WHERE gap = 0") != 10) {
            throw std::runtime_error(model + " was built from two moments");
        }
    }
}

// Every row of this model changes with any rating, so 'auto' swaps it when it may. Returns whether
// the snapshot found it current, and so could tell what it must hold.
bool read_whole_snapshot(Connection& db, std::mt19937& random) {
    db.exec("BEGIN ISOLATION LEVEL REPEATABLE READ");
    const bool is_current =
        db.value("SELECT state FROM strata.status WHERE model = 'ratings'::regclass") == "current";
    db.exec("SELECT pg_sleep($1 / 1000.0)", {is_current ? random() % 400 : 0});
    if (is_current && !db.rows(differences_in({"ratings", "TABLE spread", 0, false})).empty()) {
        throw std::runtime_error("a snapshot saw a model ahead of its source");
    }
    db.exec("COMMIT");
    return is_current;
}

// A transfer that is merged twice still balances, and the whole builds after a crash would mend it.
// So this looks before each crash, with the writers held off, and leaves the work owed.
void check_patched_books(Connection& db) {
    db.exec("BEGIN; LOCK entries, accounts IN SHARE MODE");
    for (const Book& book : kBalanced) {
        if (book.is_patched) {
            INFO(book.model);
            db.exec("SAVEPOINT s");
            db.exec("SELECT strata.refresh($1)", {book.model});

            // The worker may have given a model a later clock than this transaction's.
            const std::string model = book.model;
            CHECK(db.rows(model.ends_with("timed") ? "SELECT * FROM strata.verify('" + model + "')"
                                                   : differences_in(book)) == kNone);
            db.exec("ROLLBACK TO s");
        }
    }
    db.exec("ROLLBACK");
}

void check_books(Connection& db) {
    for (const Book& book : kBalanced) {
        INFO(book.model);
        CHECK(db.rows(differences_in(book)) == kNone);
    }
    CHECK(db.rows("TABLE journal ORDER BY 1") == db.rows("TABLE transfers ORDER BY 1"));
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

// Whole builds alone would be right too.
void check_scopes(Connection& db) {
    for (const std::string& count : db.column(
             "SELECT scope || ': ' || count(*) FROM strata.builds GROUP BY scope ORDER BY 1")) {
        std::cout << "  builds of scope " << count << "\n";
    }

    // Any one model with a lag may have spent a short soak in waiting for its retries.
    CHECK(db.rows(R"(
        VALUES ('keyed', 'keys'), ('merged', 'delta'), ('timed', 'delta'), ('lagging', 'delta')
        EXCEPT SELECT regexp_replace(model::text, '^lagging_.*', 'lagging'), scope FROM strata.builds)") ==
          kNone);
    CHECK(db.number("SELECT count(*) FROM strata.log WHERE method = 'swap'") > 6);

    // On a busy machine the worker may also give up waiting for a lock, and try again later.
    CHECK(db.rows("SELECT DISTINCT model, message FROM strata.log "
                  "WHERE sqlstate NOT IN ('57014', '55P03')") == kNone);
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

TEST_CASE("writers, readers, run and the worker come through random cancels and crashes",
          "[fault]") {
    SKIP_WITHOUT_EXTENSION("amcheck");
    const int rounds = from_environment("STRATA_SOAK_ROUNDS", 4);
    const int seed = from_environment("STRATA_SOAK_SEED", 1);
    CAPTURE(rounds, seed);

    // A small server recovers sooner.
    Cluster cluster({.settings = {"shared_buffers = 16MB", "max_connections = 30", "jit = off",
                                  "strata.log_entries = 100000"}});
    Database db(cluster);
    db.exec(kBooks);
    db.exec("CALL strata.run()");
    db.exec("SELECT strata.set_lag('lagging', '0'), strata.set_lag('lagging_downstream', '20ms')");
    db.exec("SELECT strata.set_lag('lagging_gaps', '0'), strata.set_lag('ratings', '0')");
    db.exec("SELECT strata.set_lag('lagging_timed', '100ms')");

    std::atomic<int> runs = 0;
    std::atomic<int> snapshots = 0;
    Crowd crowd(db, 100 * seed);
    crowd.add("reader", [&](Connection& reader, std::mt19937& random) {
        snapshots += read_whole_snapshot(reader, random) ? 1 : 0;
    });
    crowd.add("reader", read_live);
    for (int i = 0; i < 2; ++i) {
        crowd.add("writer", [i](Connection& writer, std::mt19937& random) {
            write_books(writer, random, i);
        });
        crowd.add("reader", [](Connection& reader, std::mt19937& random) {
            read_balances(reader, random);
            read_gaps(reader);
        });
        crowd.add("runner", [&](Connection& runner, std::mt19937& random) {
            const auto kind = random() % 8;
            runner.exec(kind < 2    ? "SELECT strata.refresh('downstream')"
                        : kind == 2 ? "SELECT strata.refresh('gaps')"
                                    : "CALL strata.run()");
            runner.exec("SELECT pg_sleep(0.002)");
            runner.take_notices();
            ++runs;
        });
    }

    // The pauses only scatter the blows. Each round lets some work through, and ends in a crash.
    std::mt19937 random(seed);
    int cancels = 0;
    int kills = 0;
    const auto victim_among = [&](const Rows& names) {
        Rows pids;
        db.exec("SELECT pg_sleep($1 / 1000.0)", {random() % 30});
        wait_until("a victim", [&] {
            pids = db.column("SELECT pid FROM pg_stat_activity WHERE application_name = $1 "
                             "AND state = 'active' ORDER BY pid",
                             {names[random() % names.size()]});
            return !pids.empty() || crowd.has_broken_up();
        });
        return pids.empty() ? 0 : std::stoi(pids[random() % pids.size()]);
    };
    for (int round = 0; round < rounds && !crowd.has_broken_up(); ++round) {
        CAPTURE(round);
        for (int blow = 0; blow < 12; ++blow) {
            const int before = runs;
            wait_until("a run", [&] { return runs > before || crowd.has_broken_up(); });
            const int pid = victim_among({"writer", "runner", "runner", "pg_strata worker"});
            cancels += db.value("SELECT pg_cancel_backend($1)", {pid}) == "t" ? 1 : 0;
        }
        check_patched_books(db);
        if (const int pid = victim_among({"runner", "pg_strata worker"})) {
            cluster.kill_backend(pid);
            db.reconnect();
            ++kills;
        }
    }
    crowd.stop();
    std::cout << "  cancels: " << cancels << "\n  kills: " << kills << "\n";
    std::cout << "  whole snapshots checked: " << snapshots << "\n";
    CHECK(snapshots > 0);

    // One more commit is all that the models with a lag need.
    db.exec("UPDATE accounts SET rating = rating + 1");
    db.wait_until_true("SELECT max(fresh) = 0 FROM recent");
    for (const Book& book : kBalanced) {
        if (std::string(book.model).starts_with("lagging")) {
            db.wait_until_true("SELECT NOT EXISTS (" + differences_in(book) + ")");
        }
    }

    // One whose last refresh was cancelled waits for the worker's retry, and run passes over it.
    db.wait_until_true("SELECT bool_and(state <> 'failing') FROM strata.status");
    db.exec("CALL strata.run()");
    check_books(db);
    check_scopes(db);
    CHECK(cluster.log().find("signal 11") == std::string::npos);

    // The worker warns of each cancel and each lock timeout that it survives.
    std::istringstream log(cluster.log());
    for (std::string line; std::getline(log, line);) {
        if (line.find("WARNING:") != std::string::npos) {
            CAPTURE(line);
            CHECK((line.ends_with("canceling statement due to user request") ||
                   line.ends_with("canceling statement due to lock timeout")));
        }
    }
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
            '2024-01-01', stop => '2024-01-02', track => false);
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
                "'at', '1 second', '1900-01-01', track => false)");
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
            stop => '2024-01-11', track => false);
        SELECT strata.create_live_view('fine', 'live');
        SELECT strata.create_model('finer', 'SELECT $1 AS at', 'at', '1 second', '2021-01-01',
            stop => '2024-01-01', track => false);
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

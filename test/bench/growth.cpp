// The cases in which something other than the data grows: the query, the graph of models, or what
// waits in the logs. Each is measured at a size and at ten times that size.
#include "cases.h"

namespace strata::bench {
namespace {

using std::to_string;

// The most that ten times the size may multiply the time by.
constexpr double kNearLinear = 20;
constexpr double kUnaffected = 3;

// Sets up an empty database for a size, and says what is to be timed there.
using Setup = std::function<Contender(Connection& db, int size)>;

// Compiling the plan of a large query would take far longer than all that is measured here.
Connection& small_database(Bench& bench) {
    Connection& db = bench.new_database();
    db.exec("ALTER DATABASE " + db.value("SELECT current_database()") +
            " SET jit = off; SET jit = off");
    db.exec("CREATE TABLE t (id serial PRIMARY KEY, k int, at timestamptz);"
            "INSERT INTO t (k, at) VALUES (-1, day(1)), (2, day(2)); ANALYZE t");
    return db;
}

void grow(Bench& bench, const std::string& title, int size, double most, const Setup& setup) {
    Contest contest{.rounds = bench.few_rounds(), .checkpoint = false};
    for (const int each : {size, 10 * size}) {
        Connection& db = small_database(bench);
        Contender& contender = contest.contenders.emplace_back(setup(db, each));
        contender.name = to_string(each);
        contender.db = &db;
    }
    const std::vector<Cost> costs = hold(bench.db, contest);
    Report::table(title, costs);
    bench.report.at_most(title + ": ten times the size", costs[1].seconds / costs[0].seconds, most);
}

// The text once for each number from 1 on, with "#" for that number and "@" for the one before.
std::string repeated(const std::string& text, int count) {
    std::string all;
    for (int n = 1; n <= count; ++n) {
        for (const char c : text) {
            all += c == '#' ? to_string(n) : c == '@' ? to_string(n - 1) : std::string(1, c);
        }
    }
    return all;
}

void materialize(Connection& db, const std::string& model, const std::string& query,
                 const std::string& options = "") {
    db.exec("CALL strata.materialize($1, $2" + options + ")", {model, query});
}

constexpr const char* kNewRow = "INSERT INTO t (k, at) VALUES (1, day(1))";
constexpr const char* kRefresh = "SELECT count(*) FROM strata.refresh('m')";
constexpr const char* kCounts = "SELECT k, count(*) FROM t GROUP BY 1";

} // namespace

// advise() analyses a query as a refresh does, but plans and runs nothing.
void large_queries(Bench& bench) {
    struct Family {
        const char* title;
        int size;
        std::function<std::string(int)> query;
    };
    const Family families[] = {
        {"CTEs, each grouping the last by a CASE", 11,
         [](int n) {
             return "WITH c0 AS (SELECT k FROM t)" +
                    repeated(
                        ", c# AS (SELECT CASE WHEN k < 0 THEN -k ELSE k END AS k FROM c@ GROUP BY 1)",
                        n) +
                    " TABLE c" + to_string(n);
         }},
        {"grouped subqueries under FULL JOIN", 24,
         [](int n) {
             return "SELECT * FROM (SELECT k, count(*) AS n FROM t GROUP BY 1) s" +
                    repeated(" FULL JOIN (SELECT k, count(*) AS n# FROM t GROUP BY 1) s# USING (k)",
                             n - 1);
         }},
        {"branches of UNION ALL", 100,
         [](int n) {
             return "SELECT k, count(*) FROM (SELECT k FROM t" +
                    repeated(" UNION ALL SELECT k FROM t WHERE id <> #", n - 1) + ") b GROUP BY 1";
         }},
        {"left joins", 20, [](int n) {
             return "SELECT t.id, 0" + repeated(" + t#.k", n) + " AS total FROM t" +
                    repeated(" LEFT JOIN t t# ON t#.id = t.k", n);
         }}};

    for (const Family& family : families) {
        Contest contest{.rounds = bench.rounds(), .checkpoint = false};
        Connection& db = small_database(bench);
        for (const int size : {family.size, 10 * family.size}) {
            const std::string model = "m" + to_string(size);
            materialize(db, model, family.query(size));
            contest.contenders.push_back(
                {to_string(size) + ", planning", "EXPLAIN (COSTS OFF) " + family.query(size)});

            // A new function makes the backend describe the query afresh.
            contest.contenders.push_back({to_string(size) + ", analysis",
                                          "SELECT count(*) FROM strata.advise('" + model + "')",
                                          "CREATE OR REPLACE FUNCTION one() RETURNS int RETURN 1"});
        }
        const std::vector<Cost> costs = hold(db, contest);
        Report::table(family.title, costs);
        for (const std::size_t n : {0, 2}) {
            bench.report.at_most(std::string(family.title) + ": " + costs[n + 1].name +
                                     " over planning",
                                 costs[n + 1].seconds / costs[n].seconds, 10);
        }
    }
}

void large_graphs(Bench& bench) {
    grow(
        bench, "floors of a diamond of models under a live view", 8, kNearLinear,
        [](Connection& db, int floors) {
            const std::string model =
                "SELECT strata.create_model(side || '#', $$ {} $$, 'day', '1 day', day(1), stop => day(3)) FROM unnest('{a,b}'::text[]) side;";
            const auto floor = [&](const std::string& query) {
                return std::string(model).replace(model.find("{}"), 2, query);
            };
            db.exec(
                "CREATE VIEW a0 AS SELECT date_trunc('day', at) AS day, sum(k) AS n FROM t GROUP BY 1; CREATE VIEW b0 AS TABLE a0");
            db.exec(repeated(
                floor("SELECT day, greatest(a.n, b.n) AS n FROM a@ a JOIN b@ b USING (day)"),
                floors));
            db.exec("SELECT count(*) FROM strata.refresh($1)", {"a" + to_string(floors)});
            db.exec("SELECT strata.create_live_view($1, 'live')", {"a" + to_string(floors)});
            db.exec(kNewRow);
            return Contender{.name = "", .timed = "TABLE live"};
        });

    // Each partition takes a few of the server's locks, so they are made in transactions of their
    // own.
    const auto partition = [](Connection& db, int count) {
        db.exec("DROP TABLE t; CREATE TABLE t (k int, at timestamptz) PARTITION BY LIST (k)");
        for (int n = 1; n <= count; ++n) {
            db.exec("CREATE TABLE t" + to_string(n) + " PARTITION OF t FOR VALUES IN (" +
                    to_string(n) + ")");
        }
        db.exec("INSERT INTO t SELECT k, day(1) FROM generate_series(1, $1::int) k", {count});
    };
    grow(bench, "partitions of a source, first build", 400, kNearLinear,
         [&](Connection& db, int count) {
             partition(db, count);
             return Contender{"",
                              "CALL strata.materialize('m', " + test::quote_literal(kCounts) + ")",
                              "DROP TABLE IF EXISTS m"};
         });
    grow(bench, "partitions of a source, one new row", 400, kNearLinear,
         [&](Connection& db, int count) {
             partition(db, count);
             materialize(db, "m", kCounts);
             return Contender{"", kRefresh, kNewRow};
         });

    grow(bench, "models with a lag of 0, one commit", 30, kNearLinear, [](Connection& db, int models) {
        for (int n = 1; n <= models; ++n) {
            materialize(db, "m" + to_string(n), kCounts, ", lag => '0'");
        }
        return Contender{
            "",
            "DO $$ DECLARE wanted int8; BEGIN " + std::string(kNewRow) +
                "; COMMIT; wanted := count(*) FROM t WHERE k = 1; FOR n IN 1.." +
                to_string(models) +
                " LOOP DECLARE seen int8; BEGIN WHILE seen IS DISTINCT FROM wanted LOOP "
                "EXECUTE format('SELECT count FROM m%s WHERE k = 1', n) INTO seen; "
                "PERFORM pg_sleep(0.005) WHERE seen IS DISTINCT FROM wanted; END LOOP; END; END LOOP; END $$"};
    });
}

void long_logs(Bench& bench) {
    // Each late row has a minute to itself, and the two loads interleave.
    const auto scatter = [](Connection& db, int rows, const std::string& timed) {
        db.exec("CREATE INDEX ON t (at)");
        db.exec(
            "SELECT strata.create_model('m', 'SELECT date_trunc(''minute'', at) AS minute, count(*) FROM t GROUP BY 1', "
            "'minute', '1 minute', day(1), stop => day(1) + $1 * interval '2 minutes')",
            {rows});
        db.exec("CALL strata.run('m')");
        const auto load = [&](int first) {
            return "INSERT INTO t (k, at) SELECT 1, day(1) + n * interval '2 minutes' FROM generate_series(" +
                   to_string(first) + ", " + to_string(rows - 1) + ", 2) n; COMMIT;";
        };
        return Contender{"", timed,
                         "DO $$ BEGIN PERFORM strata.alter_model('m', paused => true); " + load(0) +
                             load(1) + "PERFORM strata.alter_model('m', paused => false); END $$"};
    };
    grow(bench, "scattered late rows, freshness", 1000, kNearLinear,
         [&](Connection& db, int rows) { return scatter(db, rows, "TABLE strata.freshness"); });
    grow(bench, "scattered late rows, run", 1000, kNearLinear,
         [&](Connection& db, int rows) { return scatter(db, rows, "CALL strata.run('m')"); });

    const auto repeat = [](Connection& db, int times, const std::string& body) {
        db.exec("SET synchronous_commit = off");
        db.exec("DO $$ BEGIN FOR n IN 1.." + to_string(times) + " LOOP " + body +
                "; COMMIT; END LOOP; END $$");
    };
    grow(bench, "commits that ten sibling models wait with, one new row", 1500, kUnaffected,
         [&](Connection& db, int commits) {
             materialize(db, "m", kCounts);
             for (int n = 1; n <= 10; ++n) {
                 materialize(db, "sibling" + to_string(n), kCounts, ", lag => '1 day'");
             }
             repeat(db, commits, kNewRow);
             db.exec(kRefresh);
             db.exec("VACUUM");
             return Contender{"", kRefresh, kNewRow};
         });

    std::list<Connection> readers;
    grow(
        bench, "refreshes since an open snapshot, one new row", 300, kUnaffected,
        [&](Connection& db, int refreshes) {
            db.exec(
                "INSERT INTO t (k) SELECT 2 FROM generate_series(1, 10000); CREATE INDEX ON t (k); ANALYZE t");
            materialize(db, "m", kCounts);
            readers.emplace_back(db.connect())
                .exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
            repeat(db, refreshes, std::string(kNewRow) + "; COMMIT; PERFORM strata.refresh('m')");
            return Contender{"", kRefresh, kNewRow};
        });
}

} // namespace strata::bench

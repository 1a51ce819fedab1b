// Live views: what a read costs, and what reading one's own writes does to throughput.
#include <cstring>
#include <iostream>

#include "cases.h"

namespace strata::bench {
namespace {

std::string sales_for(int customers) {
    return "INSERT INTO orders(customer, product, at, amount) SELECT 1 + i * 37 % 2000, "
           "1 + i * 7 % 200, now(), 5 FROM generate_series(1, " +
           std::to_string(customers) + ") i";
}

Connection& open_shop(Bench& bench) {
    Connection& db = bench.new_database(Source::kShop);
    db.exec("SET max_parallel_workers_per_gather = 0");
    return db;
}

// Makes "model", and its live view "live".
void make_live(Connection& db, const std::string& query) {
    materialize_as_advised(db, "model", query);
    db.exec("SELECT strata.create_live_view('model', 'live'); ANALYZE model");
}

// The backend's CPU time for all the query's rows, which stay in the server.
double cost_of_read(Bench& bench, Connection& db, const std::string& query) {
    std::vector<double> seconds;
    for (int round = 0; round <= bench.rounds(); ++round) {
        seconds.push_back(cpu_seconds_of(db, "DO $$BEGIN PERFORM * FROM (" + query + ") q; END$$"));
    }
    return median({seconds.begin() + 1, seconds.end()});
}

// The same for a statement that is too brief to be timed once. Another connection does the chore
// before each.
double cost_of_lookup(Bench& bench, Connection& db, const std::string& statement,
                      const std::string& chore = "") {
    Connection other = db.connect();
    other.exec("SET synchronous_commit = off");
    std::vector<double> seconds;
    for (int round = 0; round < 40 * bench.rounds(); ++round) {
        if (!chore.empty()) {
            other.exec(chore);
        }
        seconds.push_back(cpu_seconds_of(db, statement));
    }
    return median(seconds);
}

// From the tables whose names begin so.
long long rows_read(Connection& db, const std::string& query, const std::string& tables) {
    const std::string count = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class "
                              "WHERE starts_with(relname, $1)";
    db.exec("BEGIN");
    const long long before = db.number(count, {tables});
    db.exec(query);
    const long long after = db.number(count, {tables});
    db.exec("COMMIT");
    return after - before;
}

struct LiveQuery {
    const char* name;
    double target;
    const char* query;
};

constexpr const char* kMedians =
    "SELECT customer, percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) AS median FROM orders GROUP BY 1";
constexpr const char* kTotals =
    "SELECT customer, count(*) AS n, sum(amount) AS total FROM orders GROUP BY 1";

constexpr LiveQuery kLiveQueries[] = {
    {"by key, medians", 10, kMedians},
    {"by delta, totals", 10, kTotals},
    {"by delta, two joins", 10,
     "SELECT country, tax, avg(amount) AS mean FROM orders o JOIN customers c ON c.id = o.customer JOIN products p ON p.id = o.product GROUP BY 1, 2"},
    {"by delta, last year", 10,
     "SELECT product, sum(amount) AS total FROM orders WHERE at > now() - interval '365 days' GROUP BY 1"},
    {"layers, top hundred", 5,
     "SELECT c.id, name, sum(amount) AS total FROM orders JOIN customers c ON c.id = customer GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT 100"},
    {"layers, share of total", 5,
     "SELECT product, sum(amount) / (SELECT sum(amount) FROM orders) AS share FROM orders GROUP BY 1"},
    {"layers, rollup", 5,
     "SELECT country, category, count(*) AS n, avg(amount) AS mean FROM orders JOIN customers c ON c.id = customer JOIN products p ON p.id = product GROUP BY ROLLUP (1, 2)"},
    {"layers, distinct count", 5,
     "SELECT category, count(DISTINCT customer) AS buyers, sum(amount) AS total FROM orders JOIN products p ON p.id = product GROUP BY 1"},
    {"layers, histogram", 5,
     "SELECT n, count(*) AS customers FROM (SELECT customer, count(*) AS n FROM orders GROUP BY 1) x GROUP BY 1"},
};

void measure_full_reads(Bench& bench) {
    std::cout << "\n| live view, twenty sales pending | query | live view | ratio |\n"
              << "| --- | --- | --- | --- |\n";
    for (const LiveQuery& each : kLiveQueries) {
        Connection& db = open_shop(bench);
        make_live(db, each.query);
        db.exec(sales_for(20));
        db.exec("BEGIN");
        require_rows(db, "live", each.query);
        db.exec("COMMIT");
        const double query = cost_of_read(bench, db, each.query);
        const double live = cost_of_read(bench, db, "TABLE live");
        std::cout << "| " << each.name << " | " << duration(query) << " | " << duration(live)
                  << " | " << rounded(query / live) << "× |" << std::endl;
        bench.report.at_least(std::string("live view, ") + each.name +
                                  ": times as fast as the query",
                              query / live, each.target);
        bench.drop_databases();
    }
}

void measure_one_key(Bench& bench, const std::string& name, const std::string& query) {
    const std::string lookup = "SELECT * FROM live WHERE customer = 38";
    Connection& db = open_shop(bench);
    make_live(db, query);
    db.exec(sales_for(1));
    const double alone = cost_of_lookup(bench, db, lookup);
    db.exec(sales_for(200));
    const double among_others = cost_of_lookup(bench, db, lookup);
    Report::remark("One key of a live view " + name + ": " + duration(alone) + " alone, " +
                   duration(among_others) + " with 199 other keys pending. All keys: " +
                   duration(cost_of_read(bench, db, "TABLE live")) + ".");
    bench.report.at_most("live view " + name + ": one key among 200 pending, over one alone",
                         among_others / alone, 2);
    bench.drop_databases();
}

// A backend checks its model again after any commit.
void measure_idle_lookups(Bench& bench) {
    Connection& db = open_shop(bench);
    make_live(db, kTotals);
    db.exec("CREATE TABLE unrelated (n int);"
            "PREPARE in_model (int) AS SELECT * FROM model WHERE customer = $1;"
            "PREPARE in_live (int) AS SELECT * FROM live WHERE customer = $1");
    std::cout << "\n| lookup, nothing pending | table | live view | ratio |\n"
              << "| --- | --- | --- | --- |\n";
    for (const bool is_prepared : {false, true}) {
        for (const std::string chore : {"", "INSERT INTO unrelated VALUES (1)"}) {
            const auto cost_in = [&](const std::string& relation) {
                return cost_of_lookup(bench, db,
                                      is_prepared
                                          ? "EXECUTE in_" + relation + "(38)"
                                          : "SELECT * FROM " + relation + " WHERE customer = 38",
                                      chore);
            };
            const double table = cost_in("model");
            const double live = cost_in("live");
            const std::string name = std::string(is_prepared ? "prepared" : "planned each time") +
                                     (chore.empty() ? "" : ", after an unrelated commit");
            std::cout << "| " << name << " | " << duration(table) << " | " << duration(live)
                      << " | " << rounded(live / table) << "× |" << std::endl;
            bench.report.at_most("live view over table, " + name, live / table, 2);
        }
    }
}

// A client's sale is the latest of its key, but for those that others have committed since. So a
// client that reads an earlier one has missed its own, and fails. So does one that deadlocks.
constexpr const char* kSellAndRead = R"(
\set customer random(1, 2000)
BEGIN;
INSERT INTO orders(customer, product, at, amount) VALUES (:customer, 1, now(), 5) RETURNING id \gset
\set key :customer % :groups
SELECT total, last FROM live WHERE k = :key \gset
\if :last < :id
    SELECT 'a client has missed its own write'::int;
\endif
COMMIT;
)";

double commits_per_second(Bench& bench, Connection& db, int groups) {
    const std::string output = bench.cluster().run(
        {"pgbench", "--no-vacuum", "--client=4", "--protocol=prepared", "--file=-",
         "--time=" + std::to_string(2 * bench.rounds()),
         "--define=groups=" + std::to_string(groups), db.value("SELECT current_database()")},
        kSellAndRead);
    const std::size_t rate = output.find("tps = ");
    if (rate == std::string::npos ||
        output.find("number of failed transactions: 0 ") == std::string::npos) {
        throw std::runtime_error("some transactions failed:\n" + output);
    }
    return std::stod(output.substr(rate + std::strlen("tps = ")));
}

} // namespace

void live_reads(Bench& bench) {
    measure_full_reads(bench);
    measure_one_key(bench, "by key", kMedians);
    measure_one_key(bench, "by delta", kTotals);
    measure_idle_lookups(bench);
}

// The open day has ten times the usual sales.
void live_days(Bench& bench) {
    const std::string query =
        "SELECT at::date AS day, product, count(*) AS n, sum(amount) AS total "
        "FROM orders GROUP BY 1, 2";
    Connection& db = open_shop(bench);
    db.exec(sales_for(10'000));
    db.exec("SELECT strata.create_model('model', $1, 'day', '1 day', current_date - 401, "
            "allow_partial => true)",
            {query});
    db.exec("SELECT strata.create_live_view('model', 'live')");
    db.exec("SELECT count(*) FROM strata.refresh('model'); CREATE INDEX ON model (day); ANALYZE");
    db.exec(sales_for(20));
    require_rows(db, "live", query);

    std::cout
        << "\n| time-range live view of " << db.value("SELECT count(*) FROM model")
        << " rows, twenty sales pending | query | live view | stored rows read | orders read |\n"
        << "| --- | --- | --- | --- | --- |\n";
    const std::string latest = "ORDER BY day DESC LIMIT 5";
    const std::string today = "WHERE day = current_date";
    for (const std::string& clause : {latest, today}) {
        const std::string read = "SELECT * FROM live " + clause;
        const std::string plain = clause == latest
                                      ? query + " " + latest
                                      : "SELECT product, count(*), sum(amount) FROM orders "
                                        "WHERE at >= current_date GROUP BY 1";
        const long long stored = rows_read(db, read, "model");
        const long long orders = rows_read(db, read, "orders");
        std::cout << "| `" << clause << "` | " << duration(cost_of_read(bench, db, plain)) << " | "
                  << duration(cost_of_read(bench, db, read)) << " | " << stored << " | " << orders
                  << " |" << std::endl;
        bench.report.at_most(
            "live view, " + clause + ": " + (clause == latest ? "stored rows read" : "orders read"),
            static_cast<double>(clause == latest ? stored : orders), clause == latest ? 400 : 20);
    }
}

void live_writers(Bench& bench) {
    std::cout << "\n| four clients write, and read their total | pg_strata | pg_ivm |\n"
              << "| --- | --- | --- |\n";
    for (const int groups : {4, 2000}) {
        const std::string query = "SELECT customer % " + std::to_string(groups) +
                                  " AS k, count(*) AS n, sum(amount) AS total, max(id) AS last "
                                  "FROM orders GROUP BY 1";
        Connection& db = open_shop(bench);
        make_live(db, query);
        db.exec("SELECT strata.set_lag('model', '100 ms')");
        const double ours = commits_per_second(bench, db, groups);
        require_rows(db, "live", query);
        db.exec("SELECT strata.set_lag('model', NULL)");

        std::string theirs = "not installed";
        if (bench.has_extension("pg_ivm")) {
            Connection& peer = open_shop(bench);
            peer.exec("CREATE EXTENSION pg_ivm");
            peer.exec("SELECT pgivm.create_immv('live', $1)", {query});
            peer.exec("ANALYZE live");
            const double rate = commits_per_second(bench, peer, groups);
            theirs = rounded(rate) + " a second";
            if (groups < 10) {
                bench.report.at_least("own writes, few groups: throughput over pg_ivm's",
                                      ours / rate, 1);
            }
        }
        std::cout << "| " << groups << " groups | " << rounded(ours) << " a second | " << theirs
                  << " |" << std::endl;
        bench.drop_databases();
    }
}

} // namespace strata::bench

// How soon a commit is visible in a model with a lag.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <thread>

#include "cases.h"

namespace strata::bench {
namespace {

using LagClock = std::chrono::steady_clock;
using LagSeconds = std::chrono::duration<double>;

constexpr int kLagDays = 7;
constexpr int kSteadySeconds = 600;
constexpr int kCommitsPerSecond = 1000;
constexpr int kSteadyWriters = 4;
constexpr int kSingleCommits = 200;

// Changes an existing group of the newest day, so that the model has no reason to grow. Users from
// 0 up are the workload's; a probe has a negative one.
const std::string kInsertEvent =
    "INSERT INTO events VALUES (day(" + std::to_string(kLagDays) + "), $1, 0, 1)";

long long probes_visible(Connection& db) {
    return db.number("SELECT coalesce(sum(n), 0) FROM wide WHERE user_id = -1");
}

double percentile(std::vector<double> values, double share) {
    std::ranges::sort(values);
    return values.at(static_cast<std::size_t>(share * static_cast<double>(values.size() - 1)));
}

// The bytes of the tables that a commit or a refresh adds rows to.
double size_of_logs_and_model(Connection& db) {
    return size_of(db, "wide") +
           static_cast<double>(db.number(
               "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relnamespace = 'strata'::regnamespace AND relkind = 'r'"));
}

// Returns the number of commits.
long long write_steadily(Connection writer, const test::Rows& users, std::size_t first,
                         const std::atomic<bool>& is_over) {
    long long commits = 0;
    for (auto next = LagClock::now(); !is_over; ++commits) {
        writer.exec(kInsertEvent, {users[(first + commits * kSteadyWriters) % users.size()]});
        next += std::chrono::microseconds(1'000'000 * kSteadyWriters / kCommitsPerSecond);
        std::this_thread::sleep_until(next);
    }
    return commits;
}

// Commits a probe every few milliseconds, and returns how long each took to show.
std::vector<double> probe_for(Connection& db, LagSeconds length) {
    const long long earlier = probes_visible(db);
    std::vector<LagClock::time_point> committed;
    std::vector<double> delays;
    for (const auto end = LagClock::now() + length;
         LagClock::now() < end || delays.size() < committed.size();) {
        if (LagClock::now() < end) {
            db.exec(kInsertEvent, {-1});
            committed.push_back(LagClock::now());
        }
        for (const auto visible = static_cast<std::size_t>(probes_visible(db) - earlier);
             delays.size() < visible;) {
            delays.push_back(LagSeconds(LagClock::now() - committed[delays.size()]).count());
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    return delays;
}

void measure_steady_load(Bench& bench) {
    Connection& db = bench.db;
    db.exec("SELECT strata.set_lag('wide', '1 second')");
    const test::Rows users =
        db.column("SELECT user_id FROM wide WHERE day = day($1) ORDER BY random()", {kLagDays});
    const LagSeconds half(bench.scaled(kSteadySeconds) / 2.0);

    std::atomic<bool> is_over = false;
    std::vector<std::future<long long>> writers;
    std::vector<double> delays;
    std::vector<double> sizes;
    const double seconds = seconds_of([&] {
        for (std::size_t n = 0; n < kSteadyWriters; ++n) {
            writers.push_back(std::async(std::launch::async, write_steadily, db.connect(),
                                         std::cref(users), n, std::cref(is_over)));
        }
        try {
            for (int n = 0; n < 2; ++n) {
                std::ranges::copy(probe_for(db, half), std::back_inserter(delays));
                sizes.push_back(size_of_logs_and_model(db));
            }
        } catch (...) {
            is_over = true;
            throw;
        }
    });
    is_over = true;
    long long commits = 0;
    for (std::future<long long>& writer : writers) {
        commits += writer.get();
    }
    Report::remark("With a lag of 1 s: " + rounded(static_cast<double>(commits) / seconds) +
                   " commits a second for " + rounded(seconds) + " s, and a median delay of " +
                   rounded(percentile(delays, 0.5)) + " s.");
    bench.report.at_most("seconds until 99% of commits show, with a lag of 1 s",
                         percentile(delays, 0.99), 1.5);
    bench.report.at_most("size of the model and the logs at the end, against halfway",
                         sizes[1] / sizes[0], 1.1);
}

void measure_single_commits(Bench& bench) {
    Connection& db = bench.db;
    db.exec("SELECT strata.set_lag('wide', '0')");
    db.wait_until_true("SELECT state = 'current' FROM strata.freshness");
    std::vector<double> delays;
    for (int n = std::max(20, bench.scaled(kSingleCommits)); n > 0; --n) {
        const long long before = probes_visible(db);
        db.exec(kInsertEvent, {-1});
        delays.push_back(seconds_of([&] {
            while (probes_visible(db) == before) {
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
            }
        }));
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    bench.report.at_most("median ms from commit to visible, with a lag of zero",
                         1000 * percentile(delays, 0.5), 50);
}

void set_autovacuum(Connection& db, const std::string& change) {
    db.exec("ALTER SYSTEM " + change);
    db.exec("SELECT pg_reload_conf()");
}

} // namespace

void lag(Bench& bench) {
    Connection& db = bench.db;
    const Rollup wide{.key = "user_id", .end = kLagDays + 1};
    create_events(db, "events", kLagDays, kEventsPerDay);
    index_by_user(db, "events");
    db.exec(wide.define("wide", ", stop => day(" + std::to_string(wide.end) + "), track => true"));
    db.exec(wide.refresh("wide"));

    // The logs are queues, whose room only a vacuum frees.
    set_autovacuum(db, "SET autovacuum = on");
    measure_steady_load(bench);
    set_autovacuum(db, "RESET autovacuum");
    measure_single_commits(bench);
}

} // namespace strata::bench

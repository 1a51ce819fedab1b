// Changes for which keys gain little or nothing: what 'auto' then costs, and what keys hold in
// memory.
#include <iostream>

#include "cases.h"

namespace strata::bench {
namespace {

constexpr int kLikeBuilds = 10;
constexpr double kAllowance = 0.01; // seconds, for each build

// The backend CPU of ten refreshes, each after a change.
double cost_of_like_builds(Bench& bench, const std::string& upkeep, const std::string& setup,
                           const std::string& query, const Change& change) {
    Connection& db = bench.new_database(Source::kShop);
    db.exec("SET max_parallel_workers_per_gather = 0; SET strata.max_capture = '64MB';" + setup);
    db.exec("ANALYZE");
    materialize_as_advised(db, "model", query);
    db.exec("SELECT strata.set_upkeep('model', $1)", {upkeep});
    double seconds = 0;
    for (int round = 0; round < kLikeBuilds; ++round) {
        db.exec(change(round));
        db.exec("VACUUM orders");
        seconds += cpu_seconds_of(db, "SELECT count(*) FROM strata.refresh('model')");
    }
    require_rows(db, "model", query);
    bench.drop_databases();
    return seconds;
}

void compare_with_whole(Bench& bench, const std::string& title, const std::string& setup,
                        const std::string& query, const Change& change) {
    if (title.find(bench.options.query) == std::string::npos) {
        return;
    }
    const double chosen = cost_of_like_builds(bench, "auto", setup, query, change);
    const double whole = cost_of_like_builds(bench, "whole", setup, query, change);
    std::cout << "| " << title << " | " << duration(chosen) << " | " << duration(whole) << " | "
              << rounded(chosen / whole) << "× |" << std::endl;
    bench.report.at_most(title + ": 'auto' over 'whole', less 10 ms a build",
                         (chosen - kLikeBuilds * kAllowance) / whole, 1.25);
}

} // namespace

void never_worse(Bench& bench) {
    std::cout << "\n| ten like builds | 'auto' | 'whole' | ratio |\n| --- | --- | --- | --- |\n";
    compare_with_whole(
        bench, "six tables whose keys reach most rows",
        R"(CREATE TABLE countries AS SELECT DISTINCT country, ascii(country) % 5 AS zone FROM customers;
           CREATE TABLE zones AS SELECT i AS zone, 'zone ' || i AS label FROM generate_series(0, 4) i;
           CREATE TABLE aisles AS SELECT i AS category, i % 3 AS aisle FROM generate_series(0, 9) i)",
        "SELECT label, aisle, extract(year FROM at) AS year, percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) AS median "
        "FROM orders JOIN customers c ON c.id = customer JOIN products p ON p.id = product "
        "JOIN countries USING (country) JOIN zones USING (zone) JOIN aisles USING (category) GROUP BY 1, 2, 3",
        [](int round) {
            return "UPDATE orders SET amount = amount + 1 WHERE id % 2000 = " +
                   std::to_string(round);
        });

    const Change all_rows = [](int) { return "UPDATE orders SET amount = amount + 1"; };
    const std::string fewer =
        "ALTER TABLE orders RENAME TO all_orders; CREATE TABLE orders AS TABLE all_orders LIMIT " +
        std::to_string(bench.scaled(60'000));
    compare_with_whole(bench, "all rows change, sums", fewer,
                       "SELECT customer, sum(amount) AS total FROM orders GROUP BY 1", all_rows);
    compare_with_whole(
        bench, "all rows change, medians", fewer,
        "SELECT customer, percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) AS median FROM orders GROUP BY 1",
        all_rows);
    compare_with_whole(bench, "all rows change, through a layer of groups", fewer,
                       "SELECT customer, rank() OVER (ORDER BY sum(amount)) FROM orders GROUP BY 1",
                       all_rows);
    compare_with_whole(
        bench, "all rows change, through a layer of rows", fewer,
        "SELECT id, sum(amount) OVER (PARTITION BY customer ORDER BY at, id) AS so_far FROM orders",
        all_rows);
}

void many_keys(Bench& bench) {
    const int keys = bench.scaled(100'000);
    Contest contest{.rounds = 1,
                    .change =
                        [=](int) {
                            return "SET strata.max_capture = '64MB'; "
                                   "UPDATE orders SET amount = amount + 1 WHERE id <= " +
                                   std::to_string(keys);
                        },
                    .warm_up = false};
    for (const std::string upkeep : {"finest", "whole"}) {
        Connection& db = bench.new_database(Source::kShop);
        materialize_as_advised(
            db, "model",
            "SELECT id, percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) AS median FROM orders GROUP BY 1");
        db.exec("SELECT strata.set_upkeep('model', $1)", {upkeep});
        contest.contenders.push_back({"pg_strata, '" + upkeep + "'",
                                      "SELECT count(*) FROM strata.refresh('model')", "", "model",
                                      &db});
    }
    const std::vector<Cost> costs = hold(bench.db, contest);
    if (contest.contenders[0].db->value(
            "SELECT scope FROM strata.builds ORDER BY started_at DESC LIMIT 1") != "keys") {
        throw std::runtime_error("the refresh did not go by key");
    }
    const std::string title = std::to_string(keys) + " keys";
    Report::table(title, costs);
    bench.report.at_most(title + ": peak memory over a whole rebuild's",
                         costs[0].peak_bytes / costs[1].peak_bytes, 1.5);
}

} // namespace strata::bench

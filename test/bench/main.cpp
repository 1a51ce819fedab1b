// The benchmark driver. scripts/bench builds and runs it.
#include <algorithm>
#include <iostream>

#include "cases.h"

namespace strata::bench {
namespace {

struct Case {
    const char* name;
    void (*run)(Bench&);
};

constexpr Case kCases[] = {{"wide", wide},
                           {"narrow", narrow},
                           {"averages", averages},
                           {"lifetime", lifetime},
                           {"star", star},
                           {"first_build", first_build},
                           {"sweep", sweep},
                           {"shop_keys", shop_keys},
                           {"shop_layers", shop_layers},
                           {"shop_growth", shop_growth},
                           {"shop_clock", shop_clock},
                           {"live_reads", live_reads},
                           {"live_days", live_days},
                           {"live_writers", live_writers},
                           {"one_row", one_row},
                           {"never_worse", never_worse},
                           {"many_keys", many_keys},
                           {"larger_source", larger_source},
                           {"open_day", open_day},
                           {"long_history", long_history},
                           {"carried_balance", carried_balance},
                           {"many_rows", many_rows},
                           {"many_intervals", many_intervals},
                           {"cursor_source", cursor_source},
                           {"idle_tick", idle_tick},
                           {"bloat_and_readers", bloat_and_readers},
                           {"fixed_cost", fixed_cost},
                           {"scattered_days", scattered_days},
                           {"many_ranges", many_ranges},
                           {"large_queries", large_queries},
                           {"large_graphs", large_graphs},
                           {"long_logs", long_logs},
                           {"tracked_writes", tracked_writes},
                           {"rollbacks", rollbacks},
                           {"old_snapshot", old_snapshot},
                           {"two_phase", two_phase},
                           {"many_models", many_models},
                           {"distributed", distributed},
                           {"lag", lag}};

struct Options : Bench::Options {
    std::vector<Case> cases;
};

[[noreturn]] void refuse_usage() {
    std::string text =
        "usage: scripts/bench [--scale FACTOR] [--rounds N] [--chart FILE.svg] [--query NAME] [CASE...]\ncases:";
    for (const Case& known : kCases) {
        text.append(" ").append(known.name);
    }
    throw std::invalid_argument(text);
}

Options parse(const std::vector<std::string>& words) {
    Options options;
    for (auto word = words.begin(); word != words.end(); ++word) {
        const bool has_value = word + 1 != words.end();
        const auto* known = std::find_if(std::begin(kCases), std::end(kCases),
                                         [&](const Case& c) { return *word == c.name; });
        if (known != std::end(kCases)) {
            options.cases.push_back(*known);
        } else if (*word == "--scale" && has_value) {
            options.scale = std::strtod((++word)->c_str(), nullptr);
        } else if (*word == "--rounds" && has_value) {
            options.rounds = static_cast<int>(std::strtol((++word)->c_str(), nullptr, 10));
        } else if (*word == "--chart" && has_value) {
            options.chart = *++word;
        } else if (*word == "--query" && has_value) {
            options.query = *++word;
        } else {
            refuse_usage();
        }
    }
    if (!(options.scale > 0 && options.scale <= 100) || options.rounds < 1) {
        refuse_usage();
    }
    if (options.cases.empty()) {
        options.cases.assign(std::begin(kCases), std::end(kCases));

        // These run only by name: one writes for ten minutes, and one needs Citus.
        std::erase_if(options.cases,
                      [](const Case& c) { return c.run == lag || c.run == distributed; });
    }
    if (!options.chart.empty() && std::none_of(options.cases.begin(), options.cases.end(),
                                               [](const Case& c) { return c.run == sweep; })) {
        throw std::invalid_argument("--chart draws the case \"sweep\", so name that too");
    }
    return options;
}

void run(const Options& options) {
    // Nothing runs in the background of a measurement, and the planner knows that the data is
    // cached.
    test::Cluster cluster(
        {.settings = {"fsync = on", "autovacuum = off", "max_wal_size = 8GB",
                      "checkpoint_timeout = 1h", "random_page_cost = 1.1",
                      "max_prepared_transactions = 1", "max_locks_per_transaction = 256"}});
    const std::string libraries = cluster.connect().value(
        "SELECT coalesce(string_agg(name, ','), '') FROM pg_available_extensions WHERE name IN ('timescaledb', 'pg_ivm')");
    cluster.configure({"shared_preload_libraries = '" + libraries + "'",
                       "timescaledb.telemetry_level = off",
                       "timescaledb.max_background_workers = 0"});
    cluster.restart();
    std::cout
        << cluster.connect().value(
               "SELECT 'PostgreSQL ' || current_setting('server_version') || string_agg(', ' || name || ' ' || default_version, '' ORDER BY name) "
               "FROM pg_available_extensions WHERE name IN ('pg_strata', 'timescaledb', 'pg_ivm')")
        << ", scale " << options.scale << ".\n";

    // One case's failure does not cost the figures of the rest.
    std::string failed;
    Report report;
    for (const Case& chosen : options.cases) {
        Bench bench(cluster, options, report);
        try {
            const double seconds = seconds_of([&] { chosen.run(bench); });
            std::cerr << chosen.name << " took " << duration(seconds) << '\n';
        } catch (const std::exception& error) {
            std::cerr << chosen.name << ": " << error.what() << '\n';
            failed.append(" ").append(chosen.name);
        }
        bench.drop_databases();
    }
    report.print_targets();
    if (!failed.empty()) {
        throw std::runtime_error("failed:" + failed);
    }
}

} // namespace
} // namespace strata::bench

int main(int argc, char** argv) {
    try {
        strata::bench::run(strata::bench::parse({argv + 1, argv + argc}));
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}

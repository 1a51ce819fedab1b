// The benchmark driver. scripts/bench builds and runs it.
#include <algorithm>
#include <iostream>

#include "workload.h"

namespace strata::bench {
namespace {

struct Case {
    const char* name;
    void (*run)(Bench&);
};

constexpr Case kCases[] = {
    {"wide_late", wide_late},           {"wide_all", wide_all},
    {"narrow_late", narrow_late},       {"first_build", first_build},
    {"tracked_ends", tracked_ends},     {"bloat_and_readers", bloat_and_readers},
    {"many_intervals", many_intervals}, {"long_history", long_history},
    {"many_rows", many_rows},           {"cursor_source", cursor_source},
    {"idle_tick", idle_tick},           {"tracked_writes", tracked_writes}};

struct Options {
    double scale = 1;
    int rounds = 5;
    std::string chart;
    std::vector<Case> cases;
};

[[noreturn]] void refuse_usage() {
    std::string text =
        "usage: scripts/bench [--scale FACTOR] [--rounds N] [--chart FILE.svg] [CASE...]\ncases:";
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
        } else {
            refuse_usage();
        }
    }
    if (!(options.scale > 0 && options.scale <= 100) || options.rounds < 1) {
        refuse_usage();
    }
    if (options.cases.empty()) {
        options.cases.assign(std::begin(kCases), std::end(kCases));
    }
    return options;
}

void run(const Options& options) {
    // PostgreSQL's defaults, except that nothing runs in the background of a measurement.
    test::Cluster cluster({.settings = {"fsync = on", "autovacuum = off", "max_wal_size = 8GB",
                                        "checkpoint_timeout = 1h"}});
    if (cluster.connect().number(
            "SELECT count(*) FROM pg_available_extensions WHERE name = 'timescaledb'") > 0) {
        cluster.configure({"shared_preload_libraries = timescaledb",
                           "timescaledb.telemetry_level = off",
                           "timescaledb.max_background_workers = 0"});
        cluster.restart();
    }
    std::cout << "PostgreSQL " << cluster.connect().value("SHOW server_version") << ", scale "
              << options.scale << ", medians of " << options.rounds << ".\n";

    Report report;
    for (const Case& chosen : options.cases) {
        {
            test::Database db(cluster, chosen.name);
            db.set_timeout(3600);
            create_generator(db);
            Bench bench{db, report, options.scale, options.rounds};
            chosen.run(bench);
        }
        cluster.connect().exec(std::string("DROP DATABASE IF EXISTS ") + chosen.name +
                               " WITH (FORCE)");
    }
    report.print_targets();
    if (!options.chart.empty()) {
        report.write_chart(options.chart);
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

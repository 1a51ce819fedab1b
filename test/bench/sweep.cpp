// The wide rollup under each upkeep, as the change grows from one row to all.
#include <iostream>

#include "cases.h"
#include "chart.h"

namespace strata::bench {
namespace {

// Updates `rows` events, evenly spread over the three days, and others in each round.
Change spread_update(int rows, int per_day) {
    return [=](int round) {
        const std::string day = std::to_string(per_day);
        const std::string total = std::to_string(3 * per_day);
        return "UPDATE events SET amount = amount + 1 WHERE ts IN (SELECT day(1 + k / " + day +
               ") + k % " + day + " * (interval '24 hours' / " + day +
               ") FROM generate_series(0::bigint, " + std::to_string(rows - 1) + ") i, CAST((i * " +
               total + " / " + std::to_string(rows) + " + " + std::to_string(round) + ") % " +
               total + " AS int) k)";
    };
}

Panel sweep_panel(Bench& bench, const std::vector<int>& sizes, int per_day, bool indexed) {
    const Rollup rollup{"user_id", "events", 4};
    Panel panel{indexed ? "with an index on the key" : "without an index on the key",
                {{"auto"}, {"finest"}, {"whole"}}};
    Contest contest{.settle = "VACUUM events", .checkpoint = false};
    for (const Line& line : panel.lines) {
        Connection& db = bench.new_database();
        create_events(db, "events", 3, per_day);
        if (indexed) {
            index_by_user(db, "events");
        }
        contest.contenders.push_back(rollup.by_model(db, "model", line.name));
    }

    std::cout
        << "\n| changed rows, " << panel.title
        << " | 'auto' | 'finest' | 'whole' | 'auto' over the better | write, 'auto' | write, 'whole' |\n"
        << "| --- | --- | --- | --- | --- | --- | --- |\n";
    double worst = 0;
    for (const int rows : sizes) {
        contest.change = spread_update(rows, per_day);
        contest.rounds = rows > per_day ? bench.few_rounds() : bench.rounds();
        contest.warm_up = rows == 1;
        const std::vector<Cost> costs = hold(*contest.contenders[0].db, contest);
        std::cout << "| " << rows;
        for (std::size_t i = 0; i < costs.size(); ++i) {
            panel.lines[i].seconds.push_back(costs[i].seconds);
            std::cout << " | " << duration(costs[i].seconds);
        }
        const double ratio = costs[0].seconds / std::min(costs[1].seconds, costs[2].seconds);
        worst = std::max(worst, ratio);
        std::cout << " | " << rounded(ratio) << "× | " << duration(costs[0].write_seconds) << " | "
                  << duration(costs[2].write_seconds) << " |" << std::endl;
    }
    require_rows(*contest.contenders[0].db, "model", rollup.query());
    bench.report.at_most("sweep " + panel.title + ": 'auto' over the better, at worst", worst, 1.3);
    return panel;
}

} // namespace

void sweep(Bench& bench) {
    const int per_day = bench.scaled(20'000);
    std::vector<int> sizes{1, 10, 100, 1000, 3000, 10'000};
    std::erase_if(sizes, [&](int rows) { return rows >= 3 * per_day; });
    sizes.push_back(3 * per_day);

    const std::vector<Panel> panels{sweep_panel(bench, sizes, per_day, true),
                                    sweep_panel(bench, sizes, per_day, false)};
    if (!bench.options.chart.empty()) {
        write_chart(bench.options.chart, sizes, panels);
    }
}

} // namespace strata::bench

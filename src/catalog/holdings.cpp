#include "catalog/holdings.h"

#include "catalog/table.h"

namespace strata::catalog {

std::vector<core::Holding> load_holdings(Oid model, SnapshotMode snapshot) {
    std::vector<core::Holding> holdings;
    for (HoldingRow& row : load<HoldingRow>({model, snapshot})) {
        core::Holding& holding = holdings.emplace_back(std::move(row.holding));
        holding.table = row.input.value_or(InvalidOid);
        for (std::size_t n = 0; n < row.times.size(); ++n) {
            holding.census.push_back({row.times[n], row.rows.at(n)});
        }
        for (std::size_t n = 1; n < row.suspect.size(); n += 2) {
            holding.suspect.add(
                core::overlap({row.suspect[n - 1], row.suspect[n]}, core::kAllIntervals));
        }
    }
    return holdings;
}

void store_holdings(Oid model, const std::vector<core::Holding>& holdings) {
    std::vector<HoldingRow> rows;
    for (const core::Holding& holding : holdings) {
        HoldingRow row{model, static_cast<int>(rows.size()) + 1,
                       holding.table != InvalidOid ? std::optional(holding.table) : std::nullopt,
                       holding};
        for (const auto [time, count] : holding.census) {
            row.times.push_back(time);
            row.rows.push_back(count);
        }
        for (const core::Range range : holding.suspect.ranges()) {
            row.suspect.insert(row.suspect.end(), {range.first, range.end});
        }
        rows.push_back(std::move(row));
    }
    store(model, rows);
}

} // namespace strata::catalog

// Ledger::holdings, in a table of their own.
#pragma once

#include "core/purge.h"
#include "pg/session.h"

namespace strata::catalog {

struct HoldingRow {
    static constexpr const char* kTable = "catalog_holdings";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    int position = 0;
    std::optional<Oid> input{};
    core::Holding holding{};
    std::vector<core::TimeKey> times{};
    std::vector<std::int64_t> rows{};
    std::vector<core::IntervalNo> suspect{};

    void each_column(auto&& visit) {
        visit("model", model);
        visit("position", position);
        visit("input", input);
        visit("name", holding.name);
        visit("since", holding.since);
        visit("lowest_bound", holding.lowest_bound);
        visit("time_column", holding.column);
        visit("column_number", holding.column_number);
        visit("times", times);
        visit("rows", rows);
        visit("oldest_needed", holding.oldest_needed);
        visit("suspect", suspect);
        visit("drop_excused", holding.is_drop_excused);
    }
};

std::vector<core::Holding> load_holdings(Oid model, pg::SnapshotMode snapshot);
void store_holdings(Oid model, const std::vector<core::Holding>& holdings);

} // namespace strata::catalog

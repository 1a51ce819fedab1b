#include "catalog/ledger.h"

#include "catalog/table.h"

namespace strata::catalog {

StoredLedger load_ledger(Oid model, SnapshotMode snapshot) {
    StoredLedger stored;
    core::Ledger& ledger = stored.ledger;
    for (const Mark& row : load<Mark>({.relation = model, .snapshot = snapshot})) {
        const core::Range range = core::overlap({row.first, row.end}, core::kAllIntervals);
        if (row.mark == "intact") {
            stored.intact = true;
        } else if (row.mark == "built") {
            ledger.built.add(range);
        } else if (row.mark == "restated") {
            ledger.restated.add(range);
        } else if (row.mark == "discardable") {
            ledger.discardable.add(range);
        } else if (row.mark == "changed") {
            ledger.changed.add(range);
        } else if (row.mark == "provisional") {
            ledger.provisional.set(range, row.value);
        } else if (row.mark == "awaiting") {
            ledger.awaiting[row.value].add(range);
        } else if (row.mark == "query_version") {
            ledger.query_versions.set(range, row.value);
        } else if (row.mark == "failed") {
            ledger.failures.set(range, {row.value, row.message.value_or("")});
        }
    }
    return stored;
}

void store_ledger(Oid model, const core::Ledger& ledger) {
    std::vector<Mark> rows{{.model = model, .mark = "intact"}};
    const auto add = [&](const char* mark, std::int64_t value, const core::RangeSet& intervals,
                         const std::optional<std::string>& message = std::nullopt) {
        for (const core::Range range : intervals.ranges()) {
            rows.push_back({model, mark, value, range.first, range.end, message});
        }
    };
    add("built", 0, ledger.built);
    add("restated", 0, ledger.restated);
    add("discardable", 0, ledger.discardable);
    add("changed", 0, ledger.changed);
    for (const auto& [range, horizon] : ledger.provisional.entries()) {
        add("provisional", horizon, range);
    }
    for (const auto& [transaction, intervals] : ledger.awaiting) {
        add("awaiting", transaction, intervals);
    }
    for (const auto& [range, version] : ledger.query_versions.entries()) {
        add("query_version", version, range);
    }
    for (const auto& [range, failure] : ledger.failures.entries()) {
        add("failed", failure.attempts, range, failure.message);
    }
    store(model, rows);
}

core::Schedule load_schedule(Oid model, const core::Zone& zone, SnapshotMode snapshot) {
    std::vector<core::ScheduleEntry> entries;
    for (const Timing& row : load<Timing>({.relation = model, .snapshot = snapshot})) {
        if (core::is_finite(row.anchor) && (!row.every || core::is_valid_every(*row.every))) {
            entries.push_back({row.every, row.anchor, row.served});
        }
    }
    return {std::move(entries), zone};
}

void store_schedule(Oid model, const core::Schedule& schedule) {
    std::vector<Timing> rows;
    for (const core::ScheduleEntry& entry : schedule.entries()) {
        const int position = static_cast<int>(rows.size()) + 1;
        rows.push_back({model, position, entry.every, entry.anchor, entry.served});
    }
    store(model, rows);
}

} // namespace strata::catalog

#include "catalog/ledger.h"

#include "catalog/table.h"
#include "pg/time.h"

namespace strata::catalog {
namespace {

// Most marks give a range of intervals. These use the same columns for other things:
//
//   mark              value   first_interval  end_interval  message
//   last_look         at      oldest_running
//   empty_since       a time
//   undated           key     earliest start
//   past              since   a number        oldest_row    the input's name
//   lowest_partition  since   a number                      the table's name
//   lowest_bound              that number                   the bound
//   suspect           that number, and a range of intervals
//   default_rows      a key                                 (on a source, not a model)
void load_lowest_partitions(const std::vector<Mark>& rows, core::Ledger& ledger) {
    std::map<std::int64_t, core::LowestPartition*> numbered;
    for (const Mark& row : rows) {
        if (row.mark == "lowest_partition") {
            numbered[row.first] = &ledger.lowest_partitions[row.message.value_or("")];
            numbered[row.first]->since = row.value;
        }
    }
    for (const Mark& row : rows) {
        if (row.mark == "lowest_bound" && numbered.contains(row.first)) {
            numbered[row.first]->bound = row.message.value_or("");
        } else if (row.mark == "suspect" && numbered.contains(row.value)) {
            numbered[row.value]->suspect.add(
                core::overlap({row.first, row.end}, core::kAllIntervals));
        }
    }
}

} // namespace

StoredLedger load_ledger(Oid model, SnapshotMode snapshot) {
    StoredLedger stored;
    core::Ledger& ledger = stored.ledger;
    const std::vector<Mark> rows = load<Mark>({.relation = model, .snapshot = snapshot});
    for (const Mark& row : rows) {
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
        } else if (row.mark == "changed_at") {
            ledger.changed_at.set(range, row.value);
        } else if (row.mark == "empty_since") {
            ledger.empty_since = row.value;
        } else if (row.mark == "sealed") {
            ledger.sealed.add(range);
        } else if (row.mark == "ahead_of_marks") {
            ledger.ahead_of_marks.add(range);
        } else if (row.mark == "exact") {
            ledger.exact.set(range, row.value);
        } else if (row.mark == "caused_by") {
            ledger.causes[core::Cause::decode(row.value)].add(range);
        } else if (row.mark == "provisional") {
            ledger.provisional.set(range, row.value);
        } else if (row.mark == "awaiting") {
            ledger.awaiting[row.value].add(range);
        } else if (row.mark == "query_version") {
            ledger.query_versions.set(range, row.value);
        } else if (row.mark == "failed") {
            ledger.failures.set(range, {row.value, row.message.value_or("")});
        } else if (row.mark == "last_look") {
            ledger.last_look.at = row.value;
            ledger.last_look.oldest_running = row.first;
        } else if (row.mark == "undated") {
            ledger.last_look.undated[row.value] = row.first;
        } else if (row.mark == "past") {
            ledger.pasts[row.message.value_or("")] = {row.value, row.end};
        } else if (row.mark == "may_lose_past") {
            ledger.may_lose_past = true;
        } else if (row.mark == "closed") {
            ledger.closed.add(range);
        } else if (row.mark == "chained") {
            ledger.is_chained = true;
        } else if (row.mark == "chain_start") {
            ledger.chain_starts.add(range);
        } else if (row.mark == "needs_reshape") {
            ledger.needs_reshape = true;
        }
    }
    load_lowest_partitions(rows, ledger);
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
    add("closed", 0, ledger.closed);
    add("chain_start", 0, ledger.chain_starts);
    const core::ChangeTimes times = ledger.times_to_store(pg::transaction_start());
    for (const auto& [range, time] : times.entries()) {
        add("changed_at", time, range);
    }
    if (ledger.built.empty()) {
        rows.push_back(
            {model, "empty_since", ledger.empty_since.value_or(pg::transaction_start())});
    }
    add("sealed", 0, ledger.sealed);
    add("ahead_of_marks", 0, ledger.ahead_of_marks);
    for (const auto& [range, digest] : ledger.exact.entries()) {
        add("exact", digest, range);
    }
    for (const auto& [cause, intervals] : ledger.causes) {
        add("caused_by", cause.code(), intervals);
    }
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
    if (const core::Look& look = ledger.last_look; core::is_finite(look.at)) {
        rows.push_back({model, "last_look", look.at, look.oldest_running});
        for (const auto& [transaction, began] : look.undated) {
            rows.push_back({model, "undated", transaction, began});
        }
    }
    std::int64_t number = 0;
    for (const auto& [input, past] : ledger.pasts) {
        rows.push_back({model, "past", past.since, ++number, past.oldest_row, input});
    }
    for (const auto& [table, lowest] : ledger.lowest_partitions) {
        rows.push_back({model, "lowest_partition", lowest.since, ++number, 0, table});
        rows.push_back({model, "lowest_bound", 0, number, 0, lowest.bound});
        add("suspect", number, lowest.suspect);
    }
    if (ledger.may_lose_past) {
        rows.push_back({.model = model, .mark = "may_lose_past"});
    }
    if (ledger.is_chained) {
        rows.push_back({.model = model, .mark = "chained"});
    }
    if (ledger.needs_reshape) {
        rows.push_back({.model = model, .mark = "needs_reshape"});
    }
    store(model, rows);
}

std::optional<core::TimeKey> load_default_rows(Oid source, SnapshotMode snapshot) {
    for (const Mark& row : load<Mark>({.relation = source, .snapshot = snapshot})) {
        if (row.mark == "default_rows") {
            return row.value;
        }
    }
    return std::nullopt;
}

void store_default_rows(Oid source, std::optional<core::TimeKey> end) {
    std::vector<Mark> rows;
    if (end) {
        rows.push_back({source, "default_rows", *end});
    }
    store(source, rows);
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

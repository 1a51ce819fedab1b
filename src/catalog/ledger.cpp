#include "catalog/ledger.h"

#include "catalog/holdings.h"
#include "catalog/records.h"
#include "catalog/released_ledger.h"
#include "catalog/table.h"
#include "pg/time.h"

namespace strata::catalog {
namespace {

// What a ledger says of the model as a whole.
struct LedgerRow {
    static constexpr const char* kTable = "catalog_ledgers";
    static constexpr int kKeyColumns = 1;

    Oid model = InvalidOid;
    bool intact = true;
    bool is_chained = false;
    bool needs_reshape = false;
    bool may_lose_past = false;
    bool has_open_start = false;
    std::optional<core::IntervalNo> earliest_mark{};
    std::optional<std::int64_t> sequence_file{};
    std::optional<Instant> empty_since{};
    Instant looked_at = core::kDistantPast;
    Instant oldest_running = core::kDistantPast;
    std::vector<core::TransactionKey> undated{};
    std::vector<Instant> undated_since{};
    std::optional<Instant> clock{};
    Instant clock_due = core::kDistantFuture;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("intact", intact);
        visit("chained", is_chained);
        visit("needs_reshape", needs_reshape);
        visit("may_lose_past", may_lose_past);
        visit("open_start", has_open_start);
        visit("earliest_mark", earliest_mark);
        visit("sequence_file", sequence_file);
        visit("empty_since", empty_since);
        visit("looked_at", looked_at);
        visit("oldest_running", oldest_running);
        visit("undated", undated);
        visit("undated_since", undated_since);
        visit("clock", clock);
        visit("clock_due", clock_due);
    }
};

// What it says of a run of intervals that are alike in every respect.
struct RangeRow {
    static constexpr const char* kTable = "catalog_ranges";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::int64_t first = 0;
    std::int64_t end = 0;
    bool built = false;
    bool changed = false;
    bool restated = false;
    bool discardable = false;
    bool sealed = false;
    bool closed = false;
    bool starts_chain = false;
    std::optional<std::int64_t> query_version{};
    std::optional<std::int64_t> exact_under{};
    std::optional<core::IntervalNo> built_at_horizon{};
    std::optional<Instant> changed_at{};
    std::vector<std::int64_t> written_by{};
    std::vector<std::int64_t> removed_by{};
    std::vector<core::TransactionKey> awaiting{};
    std::optional<std::int64_t> attempts{};
    std::optional<std::string> last_error{};

    bool operator==(const RangeRow&) const = default;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("first_interval", first);
        visit("end_interval", end);
        visit("built", built);
        visit("changed", changed);
        visit("restated", restated);
        visit("discardable", discardable);
        visit("sealed", sealed);
        visit("closed", closed);
        visit("starts_chain", starts_chain);
        visit("query_version", query_version);
        visit("exact_under", exact_under);
        visit("built_at_horizon", built_at_horizon);
        visit("changed_at", changed_at);
        visit("written_by", written_by);
        visit("removed_by", removed_by);
        visit("awaiting", awaiting);
        visit("attempts", attempts);
        visit("last_error", last_error);
    }
};

struct DefaultRowsEnd {
    static constexpr const char* kTable = "catalog_default_rows";
    static constexpr int kKeyColumns = 1;

    Oid source = InvalidOid;
    core::TimeKey end = 0;

    void each_column(auto&& visit) {
        visit("source", source);
        visit("end_key", end);
    }
};

// The members of a ledger that are one column each.
constexpr std::pair<core::RangeSet core::Ledger::*, bool RangeRow::*> kSetColumns[] = {
    {&core::Ledger::built, &RangeRow::built},
    {&core::Ledger::changed, &RangeRow::changed},
    {&core::Ledger::restated, &RangeRow::restated},
    {&core::Ledger::discardable, &RangeRow::discardable},
    {&core::Ledger::sealed, &RangeRow::sealed},
    {&core::Ledger::closed, &RangeRow::closed},
    {&core::Ledger::chain_starts, &RangeRow::starts_chain}};

constexpr std::pair<core::RangeMap<std::int64_t> core::Ledger::*,
                    std::optional<std::int64_t> RangeRow::*>
    kValueColumns[] = {{&core::Ledger::query_versions, &RangeRow::query_version},
                       {&core::Ledger::exact, &RangeRow::exact_under},
                       {&core::Ledger::provisional, &RangeRow::built_at_horizon},
                       {&core::Ledger::changed_at, &RangeRow::changed_at}};

void read_range_row(const RangeRow& row, core::Ledger& ledger) {
    const core::Range range = core::overlap({row.first, row.end}, core::kAllIntervals);
    for (const auto& [set, column] : kSetColumns) {
        if (row.*column) {
            (ledger.*set).add(range);
        }
    }
    for (const auto& [map, column] : kValueColumns) {
        if (row.*column) {
            (ledger.*map).set(range, *(row.*column));
        }
    }
    for (const std::int64_t input : row.written_by) {
        ledger.causes[{static_cast<Oid>(input), false}].add(range);
    }
    for (const std::int64_t input : row.removed_by) {
        ledger.causes[{static_cast<Oid>(input), true}].add(range);
    }
    for (const core::TransactionKey transaction : row.awaiting) {
        ledger.awaiting[transaction].add(range);
    }
    if (row.attempts) {
        ledger.failures.set(range, {*row.attempts, row.last_error.value_or("")});
    }
}

std::vector<RangeRow> range_rows(Oid model, const core::Ledger& ledger) {
    // Each row runs from its key to the next. A row is cut in two where some property changes.
    std::map<core::IntervalNo, RangeRow> rows{{INT64_MIN, {}}};
    const auto cut_at = [&](core::IntervalNo n) {
        const auto holder = std::prev(rows.upper_bound(n));
        return rows.try_emplace(std::next(holder), n, holder->second);
    };
    const auto edit = [&](const core::RangeSet& intervals,
                          pg::FunctionRef<void(RangeRow&)> change) {
        for (const core::Range range : intervals.ranges()) {
            for (auto end = cut_at(range.end), row = cut_at(range.first); row != end; ++row) {
                change(row->second);
            }
        }
    };
    for (const auto& pair : kSetColumns) {
        edit(ledger.*pair.first, [&](RangeRow& row) { row.*pair.second = true; });
    }
    for (const auto& pair : kValueColumns) {
        for (const auto& entry : (ledger.*pair.first).entries()) {
            edit(entry.range, [&](RangeRow& row) { row.*pair.second = entry.value; });
        }
    }
    for (const auto& caused : ledger.causes) {
        const core::Cause cause = caused.first;
        edit(caused.second, [&](RangeRow& row) {
            (cause.may_remove_rows() ? row.removed_by : row.written_by).push_back(cause.input());
        });
    }
    for (const auto& awaited : ledger.awaiting) {
        edit(awaited.second, [&](RangeRow& row) { row.awaiting.push_back(awaited.first); });
    }
    for (const auto& failure : ledger.failures.entries()) {
        edit(failure.range, [&](RangeRow& row) {
            row.attempts = failure.value.attempts;
            row.last_error = failure.value.message;
        });
    }

    std::vector<RangeRow> result;
    for (auto row = rows.begin(); row != rows.end(); ++row) {
        if (row->second != RangeRow{}) {
            result.push_back(std::move(row->second));
            result.back().model = model;
            result.back().first = row->first;
            result.back().end = std::next(row)->first;
        }
    }
    return result;
}

} // namespace

StoredLedger load_ledger(Oid model, SnapshotMode snapshot) {
    StoredLedger stored;
    core::Ledger& ledger = stored.ledger;
    pg::with_snapshot(snapshot, [&] {
        const Search search{model, SnapshotMode::statement};
        if (const std::optional<LedgerRow> row = load_one<LedgerRow>(search)) {
            stored.intact = row->intact;
            ledger.is_chained = row->is_chained;
            ledger.needs_reshape = row->needs_reshape;
            ledger.may_lose_past = row->may_lose_past;
            ledger.has_open_start = row->has_open_start;
            ledger.earliest_mark = row->earliest_mark;
            ledger.sequence_file = row->sequence_file;
            ledger.empty_since = row->empty_since;
            ledger.clock = row->clock;
            ledger.clock_due = row->clock_due;
            ledger.last_look = {row->looked_at, row->oldest_running};
            for (std::size_t n = 0; n < row->undated.size(); ++n) {
                ledger.last_look.undated[row->undated[n]] = row->undated_since.at(n);
            }
            ledger.holdings = load_holdings(model, SnapshotMode::statement);
            for (const RangeRow& range : load<RangeRow>(search)) {
                read_range_row(range, ledger);
            }
        } else {
            stored.intact = load_released_ledger(model, SnapshotMode::statement, ledger);
        }
    });
    return stored;
}

void store_ledger(Oid model, const core::Ledger& ledger) {
    LedgerRow row{.model = model,
                  .is_chained = ledger.is_chained,
                  .needs_reshape = ledger.needs_reshape,
                  .may_lose_past = ledger.may_lose_past,
                  .has_open_start = ledger.has_open_start,
                  .earliest_mark = ledger.earliest_mark,
                  .sequence_file = ledger.sequence_file,
                  .looked_at = ledger.last_look.at,
                  .oldest_running = ledger.last_look.oldest_running,
                  .clock = ledger.clock,
                  .clock_due = ledger.clock_due};
    if (ledger.built.empty()) {
        row.empty_since = ledger.empty_since.value_or(pg::transaction_start());
    }
    for (const auto& [transaction, began] : ledger.last_look.undated) {
        row.undated.push_back(transaction);
        row.undated_since.push_back(began);
    }
    if (!load_one<LedgerRow>({model})) {
        erase_released_ledger(model);
    }
    store(model, std::vector{row});

    core::Ledger dated = ledger;
    dated.changed_at = ledger.times_to_store(pg::transaction_start());
    store(model, range_rows(model, dated));
    store_holdings(model, ledger.holdings);
}

void erase_ledger(Oid model) {
    take<LedgerRow>({model});
    take<RangeRow>({model});
    take<HoldingRow>({model});
    erase_released_ledger(model);
}

std::optional<core::TimeKey> load_default_rows(Oid source, SnapshotMode snapshot) {
    const std::optional<DefaultRowsEnd> row = load_one<DefaultRowsEnd>({source, snapshot});
    return row ? row->end : load_released_default_rows(source, snapshot);
}

void store_default_rows(Oid source, std::optional<core::TimeKey> end) {
    store(source, end ? std::vector{DefaultRowsEnd{source, *end}} : std::vector<DefaultRowsEnd>{});
    erase_released_ledger(source);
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

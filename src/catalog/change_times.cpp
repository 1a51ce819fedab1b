#include "catalog/change_times.h"

#include "catalog/entries.h"
#include "catalog/update.h"
#include "core/draft.h"
#include "pg/time.h"
#include "pg/transaction.h"

namespace strata::catalog {
namespace {

struct ChangeTime {
    static constexpr const char* kTable = "catalog_change_times";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::int64_t id = 0;
    std::int64_t first = 0;
    std::int64_t end = 0;
    core::Instant changed_at = 0;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("id", id);
        visit("first_interval", first);
        visit("end_interval", end);
        visit("changed_at", changed_at);
    }
};

core::ChangeTimes times_of(const std::vector<ChangeTime>& rows) {
    core::ChangeTimes times;
    for (const ChangeTime& row : rows) {
        core::note_time(times, core::overlap({row.first, row.end}, core::kAllIntervals),
                        row.changed_at);
        core::coarsen(times, kMostDatedRanges);
    }
    return times;
}

// A subtransaction that rolls back leaves its times here, which can only make a change seem older.
class Backdates final : public pg::TransactionWatcher {
public:
    std::map<Oid, core::Instant> by_model;

    void before_end(bool /*is_prepared*/) override {}
    void after_end(bool /*is_aborted*/) override { by_model.clear(); }
    void roll_back(SubTransactionId /*subtransaction*/) override {}
};

Backdates* backdates = nullptr;

} // namespace

void backdate_changes(Oid model, core::Instant time) {
    if (time == core::kDistantFuture) {
        return;
    }
    if (backdates == nullptr) {
        backdates = new Backdates;
        pg::watch_transactions(*backdates);
    }
    core::Instant& known = backdates->by_model.try_emplace(model, time).first->second;
    known = std::min(known, time);
}

bool is_backdated(Oid model) {
    return backdates != nullptr && backdates->by_model.contains(model);
}

core::Instant time_of_changes(Oid model) {
    return is_backdated(model) ? backdates->by_model.at(model) : pg::clock_now();
}

core::ChangeTimes peek_change_times(Oid model, SnapshotMode snapshot) {
    return times_of(load<ChangeTime>({model, snapshot}));
}

void add_change_times(Oid model, core::RangeSet intervals) {
    if (awaits_update()) {
        return;
    }
    core::coarsen(intervals, kMostDatedRanges / 2);
    const core::Instant time = time_of_changes(model);
    for (const core::Range range : intervals.ranges()) {
        append(ChangeTime{model, new_entry_id({}), range.first, range.end, time});
    }
}

void merge_change_times(Oid model, std::size_t newest) {
    const Layout layout = layout_of<ChangeTime>();
    const std::optional<Table> table =
        awaits_update() ? std::nullopt : Table::open(layout, RowExclusiveLock);
    if (!table) {
        return;
    }
    const std::vector<StoredEntry> entries = newest_entries(*table, model, newest).settled;
    std::vector<ChangeTime> rows;
    for (const StoredEntry& entry : entries) {
        rows.push_back(to_record<ChangeTime>(entry.row));
    }
    if (const core::ChangeTimes times = times_of(rows); times.entries().size() < rows.size()) {
        for (const StoredEntry& entry : entries) {
            table->erase(entry.place);
        }
        for (const auto& [range, time] : times.entries()) {
            table->insert(
                to_row(ChangeTime{model, new_entry_id({}), range.first, range.end, time}));
        }
    }
    table->close();
}

core::ChangeTimes take_change_times(Oid model, SnapshotMode snapshot) {
    return times_of(take<ChangeTime>({model, snapshot}));
}

} // namespace strata::catalog

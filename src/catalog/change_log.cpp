#include "catalog/change_log.h"

#include "catalog/change_times.h"
#include "catalog/entries.h"
#include "catalog/lags.h"
#include "catalog/records.h"
#include "pg/invalidation.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "pg/transaction.h"

extern "C" {
#include <utils/inval.h>
}

namespace strata::catalog {
namespace {

using core::Cause;
using core::Draft;
using core::Range;
using core::RangeSet;

// About once in so many entries, the newest kSmallestMerge are merged. A merge four times as large
// is a quarter as likely, so each entry pays for looking at a few others, however long the log is.
constexpr double kMergeEvery = 32;
constexpr std::size_t kSmallestMerge = 128;
constexpr std::size_t kLargestMerge = kSmallestMerge << 16;

// The entries of 0.1.0 have random ids, and so seem to have any number of causes.
constexpr std::size_t kMostCauses = 64;

void add_entry(const Table& table, Oid model, Range range, Cause cause) {
    table.insert(to_row(Change{model, new_entry_id(cause), range.first, range.end}));
}

Range intervals_of(const Change& entry) {
    return core::overlap({entry.first, entry.end}, core::kAllIntervals);
}

core::Changes changes_of(std::vector<Change> entries) {
    std::ranges::sort(entries, {}, &Change::first);
    core::Changes changes;
    for (const Change& entry : entries) {
        changes[Cause::decode(entry.id)].add(intervals_of(entry));
    }
    return changes.size() <= kMostCauses
               ? changes
               : core::Changes{{Cause(), core::all_intervals_of(changes)}};
}

// Replaces some of the newest entries by fewer that cover as much, so that whoever relies on them
// still may. Returns whether a larger merge promises to pay for itself.
bool merge_newest(const Table& table, Oid model, std::size_t count) {
    const NewestEntries newest = newest_entries(table, model, count);
    std::vector<Change> entries;
    for (const StoredEntry& entry : newest.settled) {
        entries.push_back(to_record<Change>(entry.row));
    }
    std::set<std::tuple<Cause, core::IntervalNo, core::IntervalNo>> wanted;
    for (auto& [cause, intervals] : changes_of(entries)) {
        core::coarsen(intervals, kMostLoggedRanges);
        for (const Range range : intervals.ranges()) {
            wanted.emplace(cause, range.first, range.end);
        }
    }
    const std::size_t saved = entries.size() - wanted.size();
    for (std::size_t n = 0; n < entries.size(); ++n) {
        if (wanted.erase({Cause::decode(entries[n].id), entries[n].first, entries[n].end}) == 0) {
            table.erase(newest.settled[n].place);
        }
    }
    for (const auto& [cause, first, end] : wanted) {
        add_entry(table, model, {first, end}, cause);
    }
    return !newest.is_all && saved > count / 2;
}

class ChangeWriter final : public pg::TransactionWatcher {
public:
    const Draft& draft() const { return draft_; }

    void log(Draft::Key key, Range intervals) {
        if (intervals.empty() || draft_.covers(key, intervals)) {
            return;
        }
        draft_.add(key, intervals, pg::moment_of_write());

        // Another extension's callback may write to a source after ours has run.
        if (is_ending_) {
            before_end(true);
        }
    }

    void forget_drafted(Oid model) {
        for (const auto& [key, intervals] : draft_.marks_of(model)) {
            draft_.remove(key, intervals, pg::moment_of_write());
        }
        pg::end_draft_epoch();
    }

    void invalidate(Oid relid) {
        if (relid == InvalidOid || relid == table_) {
            written_.clear();
        }
    }

    // A prepared transaction may last for days, and then be rolled back. So it takes no lock that a
    // refresh waits for, and leaves its share of merging to this backend's next plain commit, which
    // is often that of COMMIT PREPARED itself.
    void before_end(bool is_prepared) override {
        is_ending_ = true;
        for (auto& [key, intervals] : std::exchange(draft_, {}).marks()) {
            call_worker_for(key.model);
            if (is_prepared || is_backdated(key.model) || !rely_on_written(key, intervals)) {
                core::coarsen(intervals, kMostLoggedRanges);
                write(key, intervals, is_prepared);
            }
        }
        if (!is_prepared && !XactReadOnly) {
            for (const auto& [model, entries] : std::exchange(unmerged_, {})) {
                merge_by_chance(model, entries);
            }
        }
    }

    void after_end(bool is_aborted) override {
        if (is_aborted && is_ending_) {
            written_.clear();
        }
        draft_ = {};
        is_ending_ = false;
    }

    void roll_back(SubTransactionId subtransaction) override { draft_.roll_back(subtransaction); }

private:
    bool is_written(Draft::Key key, const RangeSet& intervals) const {
        const auto found = written_.find(key);
        return found != written_.end() && std::ranges::all_of(intervals.ranges(), [&](Range range) {
                   return core::covers(found->second, range);
               });
    }

    // Taking the lock reads invalidations, after which the answer holds until the commit.
    bool rely_on_written(Draft::Key key, const RangeSet& intervals) const {
        return is_written(key, intervals) &&
               pg::try_lock(key.model, pg::ModelLock::change_log, ShareLock) &&
               is_written(key, intervals);
    }

    // The transaction may have dropped the model, or the extension.
    void with_log_of(Oid model, pg::FunctionRef<void(const Table&)> body) {
        const Layout layout = layout_of<Change>();
        if (const std::optional<Table> table = pg::relation_kind(model) == '\0'
                                                   ? std::nullopt
                                                   : Table::open(layout, RowExclusiveLock)) {
            table_ = RelationGetRelid(table->relation());
            body(*table);
            table->close();
        }
    }

    void write(Draft::Key key, const RangeSet& intervals, bool is_prepared) {
        with_log_of(key.model, [&](const Table& table) {
            for (const Range range : intervals.ranges()) {
                add_entry(table, key.model, range, Cause::decode(key.tag));
            }
            add_change_times(key.model, intervals);
        });
        unmerged_[key.model] += intervals.ranges().size();
        if (!is_prepared) {
            RangeSet& written = written_[key];
            written = written.ranges().size() > kMostLoggedRanges ? intervals
                                                                  : std::move(written) | intervals;
        }
    }

    // Whoever deletes entries holds ModelLock::change_log on the table itself.
    void merge_by_chance(Oid model, std::size_t new_entries) {
        double chance = static_cast<double>(new_entries) / kMergeEvery;
        if (!pg::by_chance(chance)) {
            return;
        }
        std::size_t count = kSmallestMerge;
        for (; count < kLargestMerge && pg::by_chance(std::max(chance, 1.0) / 4); count *= 4) {
            chance /= 4;
        }
        with_log_of(model, [&](const Table& table) {
            for (bool more = pg::try_lock(table_, pg::ModelLock::change_log); more; count *= 4) {
                merge_change_times(model, count);
                more = merge_newest(table, model, count);
            }
        });
    }

    Draft draft_;
    bool is_ending_ = false;

    // What this backend's entries cover, since any were last taken from the table.
    Oid table_ = InvalidOid;
    Draft::Marks written_;

    // For each model, the entries that have not had their chance of a merge.
    std::map<Oid, std::size_t> unmerged_;
};

ChangeWriter* change_writer = nullptr;

ChangeWriter& writer() {
    if (change_writer == nullptr) {
        change_writer = new ChangeWriter;
        pg::watch_transactions(*change_writer);
        pg::watch_relations([](Oid relid) { change_writer->invalidate(relid); });
    }
    return *change_writer;
}

core::Changes with_drafted(core::Changes changes, Oid model, CommandId command) {
    for (const auto& [key, intervals] : writer().draft().marks_of(model, command)) {
        changes[Cause::decode(key.tag)] |= intervals;
    }
    return changes;
}

} // namespace

void log_change(Oid model, Range intervals, Cause cause) {
    writer().log({model, cause.code()}, intervals);
}

core::Changes drafted_changes(Oid model) {
    return with_drafted({}, model, Draft::kAfterEveryCommand);
}

core::Changes peek_changes(Oid model, SnapshotMode snapshot) {
    core::Changes changes;
    pg::with_snapshot(snapshot, [&] {
        changes = with_drafted(changes_of(load<Change>({model, SnapshotMode::statement})), model,
                               GetActiveSnapshot()->curcid);
    });
    return changes;
}

// Merging may go on as soon as the entries are marked as deleted.
core::Changes take_changes(Oid model, core::ChangeTimes* times) {
    const Oid table = find_own_table(Change::kTable);
    pg::lock(model, pg::ModelLock::change_log);
    pg::lock(table, pg::ModelLock::change_log);
    pg::call([&] { CacheInvalidateRelcacheByRelid(table); });
    core::Changes changes;
    core::ChangeTimes taken_times;
    pg::with_snapshot(SnapshotMode::latest, [&] {
        changes = with_drafted(changes_of(take<Change>({model, SnapshotMode::statement})), model,
                               Draft::kAfterEveryCommand);
        taken_times = take_change_times(model, SnapshotMode::statement);
    });
    if (times != nullptr) {
        core::note_times(*times, taken_times);
    }
    pg::unlock(table, pg::ModelLock::change_log, ExclusiveLock);
    writer().forget_drafted(model);
    return changes;
}

void forget_drafted_changes(Oid model) {
    writer().forget_drafted(model);
}

} // namespace strata::catalog

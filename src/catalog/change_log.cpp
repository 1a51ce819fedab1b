#include "catalog/change_log.h"

#include "catalog/change_times.h"
#include "catalog/entries.h"
#include "catalog/generations.h"
#include "catalog/lags.h"
#include "catalog/records.h"
#include "catalog/update.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "pg/transaction.h"

extern "C" {
#include <common/pg_prng.h>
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

constexpr int kCounterBits = 31;

TransactionId counted_transaction = InvalidTransactionId;
std::uint32_t log_counter = 0;

// An entry that an older version logged has no time. Here that is kDistantPast.
void add_entry(const Table& table, Oid model, Range range, Cause cause, Instant time) {
    table.insert(
        to_row(Change{.model = model,
                      .id = new_log_number(),
                      .first = range.first,
                      .end = range.end,
                      .input = cause.input(),
                      .removes = cause.may_remove_rows(),
                      .changed_at = core::is_finite(time) ? std::optional(time) : std::nullopt}));
}

core::Changes changes_of(std::vector<Change> entries, core::ChangeTimes* times) {
    std::ranges::sort(entries, {}, &Change::first);
    core::Changes changes;
    std::vector<core::ChangeTimes::Entry> dated;
    for (const Change& entry : entries) {
        changes[entry.cause()].add(entry.intervals());
        if (times != nullptr && entry.changed_at) {
            dated.push_back({entry.intervals(), *entry.changed_at});
        }
    }
    if (!dated.empty()) {
        core::note_times(*times, core::earliest_times(std::move(dated), kMostDatedRanges));
    }
    return changes;
}

// Replaces some of the newest entries by fewer that cover as much, so that whoever relies on them
// still may. Returns whether a larger merge promises to pay for itself.
bool merge_newest(const Table& table, Oid model, std::size_t count) {
    Search search = plain_entries(model);
    search.limit = count;
    const NewestEntries newest = newest_entries(table, search);
    const auto time_of = [](const Change& entry) {
        return entry.changed_at.value_or(core::kDistantPast);
    };
    std::map<Cause, std::vector<core::ChangeTimes::Entry>> by_cause;
    for (const auto& [entry, place] : newest.settled) {
        by_cause[entry.cause()].push_back({entry.intervals(), time_of(entry)});
    }

    std::set<std::tuple<Cause, core::IntervalNo, core::IntervalNo, Instant>> wanted;
    for (auto& [cause, entries] : by_cause) {
        core::ChangeTimes times = core::earliest_times(std::move(entries), SIZE_MAX);
        RangeSet rest = times.keys();
        core::coarsen(rest, kMostLoggedRanges);
        core::coarsen(times, kMostDatedRanges);
        for (const auto& [dated, time] : times.entries()) {
            const RangeSet intervals = rest & Range{core::kBeforeAll, dated.end};
            for (const Range range : intervals.ranges()) {
                wanted.emplace(cause, range.first, range.end, time);
            }
            rest -= intervals;
        }
    }
    const bool has_halved = newest.settled.size() > wanted.size() + count / 2;
    for (const auto& [entry, place] : newest.settled) {
        if (wanted.erase({entry.cause(), entry.first, entry.end, time_of(entry)}) == 0) {
            table.erase(place);
        }
    }
    for (const auto& [cause, first, end, time] : wanted) {
        add_entry(table, model, {first, end}, cause, time);
    }
    return !newest.is_all && has_halved;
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

    // A prepared transaction may last for days, and then be rolled back. So it takes no lock that a
    // refresh waits for, and leaves its share of merging to this backend's next plain commit, which
    // is often that of COMMIT PREPARED itself.
    void before_end(bool is_prepared) override {
        is_ending_ = true;
        Draft::Marks marks = draft_.marks();
        draft_.clear();
        for (auto& [key, intervals] : marks) {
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
        draft_.clear();
        is_ending_ = false;
    }

    void roll_back(SubTransactionId subtransaction) override { draft_.roll_back(subtransaction); }

private:
    void forget_if_taken() {
        if (const std::uint64_t now = log_generation(); std::exchange(generation_, now) != now) {
            written_.clear();
        }
    }

    bool is_written(Draft::Key key, const RangeSet& intervals) const {
        const auto found = written_.find(key);
        return found != written_.end() && std::ranges::all_of(intervals.ranges(), [&](Range range) {
                   return core::covers(found->second, range);
               });
    }

    // Once the lock is held, the answer holds until the commit.
    bool rely_on_written(Draft::Key key, const RangeSet& intervals) const {
        return is_written(key, intervals) &&
               pg::try_lock(key.model, pg::ModelLock::change_log, ShareLock) &&
               log_generation() == generation_;
    }

    // The transaction may have dropped the model, or the extension.
    void with_log_of(Oid model, pg::FunctionRef<void(const Table&)> body) {
        const Layout& layout = layout_of<Change>();
        if (const std::optional<Table> table = pg::relation_kind(model) == '\0'
                                                   ? std::nullopt
                                                   : Table::open(layout, RowExclusiveLock)) {
            body(*table);
            table->close();
        }
    }

    void write(Draft::Key key, const RangeSet& intervals, bool is_prepared) {
        forget_if_taken();
        with_log_of(key.model, [&](const Table& table) {
            const Instant time = time_of_changes(key.model);
            for (const Range range : intervals.ranges()) {
                add_entry(table, key.model, range, Cause::decode(key.tag), time);
            }
        });
        unmerged_[key.model] += intervals.ranges().size();
        if (!is_prepared) {
            RangeSet& written = written_[key];
            written = written.ranges().size() > kMostLoggedRanges ? intervals
                                                                  : std::move(written) | intervals;
        }
    }

    // Whoever deletes plain entries holds ModelLock::change_log on the table itself.
    void merge_by_chance(Oid model, std::size_t new_entries) {
        double chance = static_cast<double>(new_entries) / kMergeEvery;
        if (!pg::by_chance(chance) || awaits_update()) {
            return;
        }
        std::size_t count = kSmallestMerge;
        for (; count < kLargestMerge && pg::by_chance(std::max(chance, 1.0) / 4); count *= 4) {
            chance /= 4;
        }
        with_log_of(model, [&](const Table& table) {
            const Oid log = RelationGetRelid(table.relation());
            for (bool more = pg::try_lock(log, pg::ModelLock::change_log); more; count *= 4) {
                more = merge_newest(table, model, count);
            }
        });
    }

    Draft draft_;
    bool is_ending_ = false;

    // What this backend's entries cover, since any were last taken from the table.
    Draft::Marks written_;
    std::uint64_t generation_ = 0;

    // For each model, the entries that have not had their chance of a merge.
    std::map<Oid, std::size_t> unmerged_;
};

ChangeWriter* change_writer = nullptr;

ChangeWriter& writer() {
    if (change_writer == nullptr) {
        change_writer = new ChangeWriter;
        pg::watch_transactions(*change_writer);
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

core::Changes peek_changes(Oid model, SnapshotMode snapshot, core::ChangeTimes* times) {
    core::Changes changes;
    pg::with_snapshot(snapshot, [&] {
        changes = with_drafted(
            changes_of(load<Change>(plain_entries(model, SnapshotMode::statement)), times), model,
            GetActiveSnapshot()->curcid);
    });
    return changes;
}

// Merging may go on as soon as the entries are marked as deleted.
core::Changes take_changes(Oid model, core::ChangeTimes* times) {
    const Oid table = find_own_table(Change::kTable);
    pg::lock(model, pg::ModelLock::change_log);
    pg::lock(table, pg::ModelLock::change_log);
    announce_deleted_entries();
    core::Changes changes = with_drafted(changes_of(take<Change>(plain_entries(model)), times),
                                         model, Draft::kAfterEveryCommand);
    pg::unlock(table, pg::ModelLock::change_log, ExclusiveLock);
    writer().forget_drafted(model);
    return changes;
}

void forget_drafted_changes(Oid model) {
    writer().forget_drafted(model);
}

std::int64_t new_log_number() {
    const TransactionId transaction = pg::call([] { return GetTopTransactionId(); });
    if (std::exchange(counted_transaction, transaction) != transaction) {
        log_counter = pg_prng_uint32(&pg_global_prng_state) >> 2;
    }
    return (std::int64_t{transaction} << kCounterBits) + ++log_counter;
}

} // namespace strata::catalog

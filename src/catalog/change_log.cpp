#include "catalog/change_log.h"

#include "catalog/records.h"
#include "catalog/table.h"
#include "pg/locks.h"
#include "pg/relation.h"

extern "C" {
#include <access/genam.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <catalog/indexing.h>
#include <catalog/namespace.h>
#include <common/pg_prng.h>
#include <utils/fmgroids.h>
#include <utils/inval.h>
}

namespace strata::catalog {
namespace {

using core::Range;
using core::RangeSet;

// Beyond this many separate ranges, the log gives up precision to stay bounded.
constexpr std::size_t kMostRanges = 10'000;

// A log is merged about once for this many new entries, or for as many as it had the last time.
constexpr std::size_t kMergeEvery = 32;

// Closes the narrowest gaps.
void coarsen(RangeSet& intervals) {
    if (intervals.ranges().size() <= kMostRanges) {
        return;
    }
    std::vector<Range> gaps = (RangeSet(intervals.hull()) - intervals).ranges();
    std::ranges::stable_sort(gaps, std::greater(), &Range::size);
    gaps.resize(kMostRanges - 1);
    std::ranges::sort(gaps, std::less(), &Range::first);
    RangeSet kept;
    for (const Range gap : gaps) {
        kept.add(gap);
    }
    intervals = RangeSet(intervals.hull()) - kept;
}

bool covers(const RangeSet& intervals, Range range) {
    const auto found = std::ranges::upper_bound(intervals.ranges(), range.first, {}, &Range::end);
    return found != intervals.ranges().end() && core::overlap(*found, range) == range;
}

// What the transaction has yet to write. It behaves as rows would: a rollback undoes a part of it,
// and a statement does not see what later ones did.
class Draft {
public:
    using Changes = std::map<Oid, RangeSet>;

    Changes& current() {
        if (!current_) {
            current_ = as_of(InvalidCommandId);
        }
        return *current_;
    }

    Changes as_of(CommandId command) const {
        Changes changes;
        for (auto step = steps_.begin(); step != steps_.end() && step->command < command; ++step) {
            apply(*step, changes);
        }
        return changes;
    }

    // An empty range takes back all that there is for the model.
    void record(Oid model, Range intervals) {
        const CommandId command = pg::call([] { return GetCurrentCommandId(true); });
        steps_.push_back({GetCurrentSubTransactionId(), command, model, intervals});
        if (current_) {
            apply(steps_.back(), *current_);
        }
    }

    void roll_back(SubTransactionId subtransaction) {
        while (!steps_.empty() && steps_.back().subtransaction >= subtransaction) {
            steps_.pop_back();
            current_.reset();
        }
    }

private:
    struct Step {
        SubTransactionId subtransaction;
        CommandId command;
        Oid model;
        Range intervals;
    };

    static void apply(const Step& step, Changes& changes) {
        if (step.intervals.empty()) {
            changes.erase(step.model);
            return;
        }
        RangeSet& intervals = changes[step.model];
        intervals.add(step.intervals);
        if (intervals.ranges().size() > 2 * kMostRanges) {
            coarsen(intervals);
        }
    }

    std::vector<Step> steps_;
    std::optional<Changes> current_;
};

struct Writer {
    Draft draft;
    bool committing = false;

    // What this backend's entries cover, since any were last taken from the table.
    Oid table = InvalidOid;
    Draft::Changes written;

    std::size_t merge_every = kMergeEvery;
};

Writer* writer = nullptr;

// InvalidOid if the transaction has dropped the extension.
Oid log_table() {
    return find_own_table(Change::kTable);
}

bool is_written(Oid model, const RangeSet& intervals) {
    const auto found = writer->written.find(model);
    return found != writer->written.end() &&
           std::ranges::all_of(intervals.ranges(),
                               [&](Range range) { return covers(found->second, range); });
}

// Taking the lock reads invalidations, after which the answer holds until the commit.
bool rely_on_written(Oid model, const RangeSet& intervals) {
    return is_written(model, intervals) &&
           pg::try_lock(model, pg::ModelLock::change_log, ShareLock) &&
           is_written(model, intervals);
}

// The id is random because it need only differ from those of the other entries, which may have come
// from another cluster in a dump.
void add_entry(const Table& table, Oid model, Range range) {
    table.insert(
        to_row(Change{model, pg_prng_int64(&pg_global_prng_state), range.first, range.end}));
}

struct Entry {
    Range intervals;
    ItemPointerData place;
};

// The entries that nobody else is adding or taking, in order. A dirty snapshot tells which those
// are, and takes no predicate locks by which serializable writers would fail each other.
std::vector<Entry> settled_entries(const Table& table, Oid model) {
    SnapshotData dirty;
    InitDirtySnapshot(dirty);
    const Oid index = table.index_on(0);
    SysScanDesc scan = pg::call([&] {
        ScanKeyData key;
        ScanKeyInit(&key, table.attribute(0), BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(model));
        return systable_beginscan(table.relation(), index, true, &dirty, 1, &key);
    });
    std::vector<Entry> entries;
    while (HeapTuple tuple = pg::call([&] { return systable_getnext(scan); })) {
        if (dirty.xmin == InvalidTransactionId && dirty.xmax == InvalidTransactionId) {
            const auto row = to_record<Change>(table.decode(tuple));
            entries.push_back(
                {core::overlap({row.first, row.end}, core::kAllIntervals), tuple->t_self});
        }
    }
    pg::call([&] { systable_endscan(scan); });
    std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.intervals.first; });
    return entries;
}

// Replaces entries by fewer that cover as much, so that whoever relies on them still may.
void merge_entries(const Table& table, Oid model) {
    pg::call([] { CommandCounterIncrement(); });
    const std::vector<Entry> entries = settled_entries(table, model);
    RangeSet merged;
    for (const Entry& entry : entries) {
        merged.add(entry.intervals);
    }
    coarsen(merged);
    writer->merge_every = std::max(kMergeEvery, merged.ranges().size());

    auto next = entries.begin();
    for (const Range range : merged.ranges()) {
        bool is_there = false;
        for (; next != entries.end() && next->intervals.first < range.end; ++next) {
            if (ItemPointerData place = next->place; is_there || next->intervals != range) {
                pg::call([&] { CatalogTupleDelete(table.relation(), &place); });
            } else {
                is_there = true;
            }
        }
        if (!is_there) {
            add_entry(table, model, range);
        }
    }
}

// Whoever deletes entries holds ModelLock::change_log on the table itself. Chance decides when to
// merge, so that connections too brief to count anything do their share.
void write_entries(Oid model, const RangeSet& intervals, bool may_merge) {
    const Layout layout = layout_of<Change>();
    const std::optional<Table> table =
        pg::relation_kind(model) == '\0' ? std::nullopt : Table::open(layout, RowExclusiveLock);
    if (!table) {
        return;
    }
    writer->table = RelationGetRelid(table->relation());
    for (const Range range : intervals.ranges()) {
        add_entry(*table, model, range);
    }
    if (may_merge &&
        pg_prng_uint64_range(&pg_global_prng_state, 1, writer->merge_every) <=
            intervals.ranges().size() &&
        pg::try_lock(writer->table, pg::ModelLock::change_log)) {
        merge_entries(*table, model);
    }
    table->close();
}

// Unless the commit is at hand, this takes no lock that a refresh waits for, and learns nothing: a
// prepared transaction may last for days, and then be rolled back.
void write_draft(bool at_commit) {
    writer->committing = true;
    Draft draft = std::exchange(writer->draft, {});
    for (auto& [model, intervals] : draft.current()) {
        if (at_commit && rely_on_written(model, intervals)) {
            continue;
        }
        coarsen(intervals);
        write_entries(model, intervals, at_commit);
        if (at_commit) {
            RangeSet& written = writer->written[model];
            written =
                written.ranges().size() > kMostRanges ? intervals : std::move(written) | intervals;
        }
    }
}

void at_invalidation(Datum /*unused*/, Oid relid) {
    if (relid == InvalidOid || relid == writer->table) {
        writer->written.clear();
    }
}

void at_transaction_event(XactEvent event, void* /*unused*/) {
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        pg::entry([&] { write_draft(event == XACT_EVENT_PRE_COMMIT); });
        return;
    }
    if (event == XACT_EVENT_ABORT && writer->committing) {
        writer->written.clear();
    }
    writer->draft = {};
    writer->committing = false;
}

void at_subtransaction_event(SubXactEvent event, SubTransactionId ending,
                             SubTransactionId /*parent*/, void* /*unused*/) {
    if (event == SUBXACT_EVENT_ABORT_SUB) {
        writer->draft.roll_back(ending);
    }
}

RangeSet drafted(Oid model, CommandId command) {
    return writer == nullptr ? RangeSet() : std::move(writer->draft.as_of(command)[model]);
}

RangeSet intervals_of(std::vector<Change> entries) {
    std::ranges::sort(entries, {}, &Change::first);
    RangeSet intervals;
    for (const Change& entry : entries) {
        intervals.add(core::overlap({entry.first, entry.end}, core::kAllIntervals));
    }
    return intervals;
}

} // namespace

void log_change(Oid model, Range intervals) {
    if (writer == nullptr) {
        writer = new Writer;
        pg::call([] {
            RegisterXactCallback(at_transaction_event, nullptr);
            RegisterSubXactCallback(at_subtransaction_event, nullptr);
            CacheRegisterRelcacheCallback(at_invalidation, 0);
        });
    }
    const Draft::Changes& changes = writer->draft.current();
    const auto already = changes.find(model);
    if (intervals.empty() || (already != changes.end() && covers(already->second, intervals))) {
        return;
    }
    writer->draft.record(model, intervals);

    // Another extension's callback may write to a source after ours has run.
    if (writer->committing) {
        write_draft(false);
    }
}

RangeSet peek_changes(Oid model, SnapshotMode snapshot) {
    RangeSet intervals;
    pg::with_snapshot(snapshot, [&] {
        intervals =
            intervals_of(load<Change>({.relation = model, .snapshot = SnapshotMode::statement})) |
            drafted(model, GetActiveSnapshot()->curcid);
    });
    return intervals;
}

// Merging may go on as soon as the entries are marked as deleted.
RangeSet take_changes(Oid model) {
    const Oid table = log_table();
    pg::lock(model, pg::ModelLock::change_log);
    pg::lock(table, pg::ModelLock::change_log);
    pg::call([&] { CacheInvalidateRelcacheByRelid(table); });
    const RangeSet stored = intervals_of(take<Change>({.relation = model}));
    pg::unlock(table, pg::ModelLock::change_log, ExclusiveLock);

    const RangeSet own = drafted(model, InvalidCommandId);
    if (!own.empty()) {
        writer->draft.record(model, {});
    }
    return stored | own;
}

} // namespace strata::catalog

#include "catalog/change_log.h"

#include "pg/locks.h"
#include "pg/relation.h"

extern "C" {
#include <access/genam.h>
#include <access/heapam.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <catalog/indexing.h>
#include <catalog/namespace.h>
#include <common/pg_prng.h>
#include <storage/bufmgr.h>
#include <storage/lock.h>
#include <utils/fmgroids.h>
}

namespace strata::catalog {
namespace {

using core::Range;
using core::RangeSet;

// The modes of ModelLock::change_log. Writers that rely on entries conflict only with a taker;
// mergers also with each other.
constexpr LOCKMODE kRelying = RowExclusiveLock;
constexpr LOCKMODE kMerging = ShareUpdateExclusiveLock;
constexpr LOCKMODE kTaking = ExclusiveLock;

// Beyond this many separate ranges, the log gives up precision to stay bounded.
constexpr std::size_t kMostRanges = 10'000;

// A log is merged about once for this many new entries, or for as many as it had the last time.
constexpr std::size_t kMergeEvery = 32;

// A row of the log. Its layout is the table's.
struct Stored {
    Oid model;
    std::int64_t id;
    Range intervals;
};

struct Entry {
    std::int64_t id;
    Range intervals;
    ItemPointerData place;
};

// Entries that this backend has come across, by their first interval. Any may be gone by now.
using Acquaintances = std::map<core::IntervalNo, Entry>;

// All that the transaction has yet to write, as it stands in one of its subtransactions.
struct Draft {
    SubTransactionId owner;
    std::map<Oid, RangeSet> changes;
};

struct Writer {
    std::vector<Draft> drafts; // the last is in force; a rollback uncovers the one before
    std::map<Oid, Acquaintances> known;
    bool committing = false;
};

Writer* writer = nullptr;

LOCKTAG lock_of(Oid model) {
    LOCKTAG tag;
    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, model,
                       static_cast<uint16>(pg::ModelLock::change_log));
    return tag;
}

bool try_lock(Oid model, LOCKMODE mode) {
    const LOCKTAG tag = lock_of(model);
    return pg::call([&] { return LockAcquire(&tag, mode, false, true); }) != LOCKACQUIRE_NOT_AVAIL;
}

// Closes the narrowest gaps.
RangeSet coarsened(const RangeSet& intervals) {
    const std::vector<Range>& ranges = intervals.ranges();
    if (ranges.size() <= kMostRanges) {
        return intervals;
    }
    std::vector<Range> gaps = (RangeSet(intervals.hull()) - intervals).ranges();
    std::ranges::stable_sort(gaps, std::greater(), &Range::size);
    gaps.resize(kMostRanges - 1);
    std::ranges::sort(gaps, std::less(), &Range::first);
    RangeSet kept;
    for (const Range gap : gaps) {
        kept.add(gap);
    }
    return RangeSet(intervals.hull()) - kept;
}

Entry entry_of(HeapTuple tuple) {
    const auto* row = reinterpret_cast<const Stored*>(GETSTRUCT(tuple));
    return {row->id, core::overlap(row->intervals, core::kAllIntervals), tuple->t_self};
}

// One model's log, open for a transaction that is ending.
//
// It reads with a dirty snapshot, which shows whether anyone is deleting an entry, and takes no
// predicate locks that would make serializable writers fail each other.
class Log {
public:
    Log(Relation table, Oid model) : table_(table), model_(model), known_(writer->known[model]) {}

    // Whether a committed entry covers the range, and will until this transaction has ended.
    bool rely_on_entry(Range range) {
        auto found = known_.upper_bound(range.first);
        if (found == known_.begin() || (--found)->second.intervals.end < range.end ||
            !try_lock(model_, kRelying)) {
            return false;
        }
        if (!still_stands(found->second)) {
            known_.erase(found);
            return false;
        }
        return true;
    }

    // The id is random because it need only differ from those of the other entries, which may have
    // come from another cluster in a dump.
    void add(Range range) {
        const Entry entry = pg::call([&] {
            const Datum values[] = {ObjectIdGetDatum(model_),
                                    Int64GetDatum(pg_prng_int64(&pg_global_prng_state)),
                                    Int64GetDatum(range.first), Int64GetDatum(range.end)};
            bool nulls[std::size(values)] = {};
            HeapTuple tuple =
                heap_form_tuple(RelationGetDescr(table_), const_cast<Datum*>(values), nulls);
            CatalogTupleInsert(table_, tuple);
            return entry_of(tuple);
        });
        if (known_.size() > 2 * kMostRanges) {
            known_.clear();
        }
        known_[range.first] = entry;
    }

    // Chance decides, so that connections too brief to count anything do their share.
    void merge_now_and_then(std::size_t added) {
        const std::size_t period = std::max(kMergeEvery, known_.size());
        if (pg_prng_uint64_range(&pg_global_prng_state, 1, period) <= added &&
            try_lock(model_, kMerging)) {
            merge();
        }
    }

private:
    static bool is_settled(const SnapshotData& dirty) {
        return dirty.xmin == InvalidTransactionId && dirty.xmax == InvalidTransactionId;
    }

    bool still_stands(const Entry& entry) const {
        return pg::call([&] {
            SnapshotData dirty;
            InitDirtySnapshot(dirty);
            HeapTupleData tuple;
            tuple.t_self = entry.place;
            Buffer buffer = InvalidBuffer;
            if (ItemPointerGetBlockNumber(&entry.place) >= RelationGetNumberOfBlocks(table_) ||
                !heap_fetch(table_, &dirty, &tuple, &buffer, false)) {
                return false;
            }
            const bool same = entry_of(&tuple).id == entry.id;
            ReleaseBuffer(buffer);
            return same && is_settled(dirty);
        });
    }

    std::vector<Entry> settled_entries() const {
        SnapshotData dirty;
        InitDirtySnapshot(dirty);
        SysScanDesc scan = pg::call([&] {
            ScanKeyData key;
            ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(model_));
            const Oid index =
                get_relname_relid("catalog_changes_pkey", table_->rd_rel->relnamespace);
            return systable_beginscan(table_, index, index != InvalidOid, &dirty, 1, &key);
        });
        std::vector<Entry> entries;
        while (HeapTuple tuple = pg::call([&] { return systable_getnext(scan); })) {
            if (is_settled(dirty)) {
                entries.push_back(entry_of(tuple));
            }
        }
        pg::call([&] { systable_endscan(scan); });
        return entries;
    }

    // Keeps the entries that need no change, since other backends know them.
    void merge() {
        pg::call([] { CommandCounterIncrement(); });
        std::vector<Entry> entries = settled_entries();
        std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.intervals.first; });
        RangeSet all;
        for (const Entry& entry : entries) {
            all.add(entry.intervals);
        }
        all = coarsened(all);

        known_.clear();
        auto next = entries.begin();
        for (const Range range : all.ranges()) {
            for (; next != entries.end() && next->intervals.first < range.end; ++next) {
                if (next->intervals != range || !known_.emplace(range.first, *next).second) {
                    pg::call([&] { CatalogTupleDelete(table_, &next->place); });
                }
            }
            if (!known_.contains(range.first)) {
                add(range);
            }
        }
    }

    Relation table_;
    Oid model_;
    Acquaintances& known_;
};

// A prepared transaction may last for days, and so must leave with no lock that a model waits for.
void write_draft(bool may_lock) {
    writer->committing = true;
    if (writer->drafts.empty()) {
        return;
    }
    const std::map<Oid, RangeSet> changes = std::move(writer->drafts.back().changes);
    writer->drafts.clear();

    // The transaction may have gone on to drop the model, or the extension.
    Relation table = pg::call([] {
        const Oid relid = get_relname_relid(Change::kTable, get_namespace_oid("strata", true));
        return relid == InvalidOid ? nullptr : try_table_open(relid, RowExclusiveLock);
    });
    if (table == nullptr) {
        return;
    }
    for (const auto& [model, intervals] : changes) {
        Log log(table, model);
        std::size_t added = 0;
        for (const Range range : intervals.ranges()) {
            if (!(may_lock && log.rely_on_entry(range)) && pg::relation_kind(model) != '\0') {
                log.add(range);
                ++added;
            }
        }
        if (may_lock && added > 0) {
            log.merge_now_and_then(added);
        }
    }
    pg::call([&] { table_close(table, NoLock); });
}

void at_transaction_event(XactEvent event, void* /*unused*/) {
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        pg::entry([&] { write_draft(event == XACT_EVENT_PRE_COMMIT); });
    } else {
        writer->drafts.clear();
        writer->committing = false;
    }
}

void at_subtransaction_event(SubXactEvent event, SubTransactionId ending, SubTransactionId parent,
                             void* /*unused*/) {
    std::vector<Draft>& drafts = writer->drafts;
    if (drafts.empty() || drafts.back().owner != ending) {
        return;
    }
    if (event == SUBXACT_EVENT_ABORT_SUB) {
        drafts.pop_back();
    } else if (event == SUBXACT_EVENT_COMMIT_SUB) {
        drafts.back().owner = parent;
        if (drafts.size() > 1 && drafts.end()[-2].owner == parent) {
            drafts.erase(drafts.end() - 2);
        }
    }
}

const RangeSet* drafted(Oid model) {
    if (writer == nullptr || writer->drafts.empty()) {
        return nullptr;
    }
    const std::map<Oid, RangeSet>& changes = writer->drafts.back().changes;
    const auto found = changes.find(model);
    return found == changes.end() ? nullptr : &found->second;
}

bool covers(const RangeSet& intervals, Range range) {
    const auto found = std::ranges::upper_bound(intervals.ranges(), range.first, {}, &Range::end);
    return found != intervals.ranges().end() && core::overlap(*found, range) == range;
}

// The draft of the current subtransaction, which begins as a copy of the one in force.
Draft& own_draft() {
    if (writer == nullptr) {
        writer = new Writer;
        pg::call([] {
            RegisterXactCallback(at_transaction_event, nullptr);
            RegisterSubXactCallback(at_subtransaction_event, nullptr);
        });
    }
    std::vector<Draft>& drafts = writer->drafts;
    const SubTransactionId current = GetCurrentSubTransactionId();
    if (drafts.empty()) {
        drafts.push_back({current, {}});
    } else if (drafts.back().owner != current) {
        drafts.push_back({current, drafts.back().changes});
    }
    return drafts.back();
}

RangeSet with_drafted(Oid model, std::vector<Change> entries) {
    std::ranges::sort(entries, {}, &Change::first);
    RangeSet intervals;
    for (const Change& entry : entries) {
        intervals.add(core::overlap({entry.first, entry.end}, core::kAllIntervals));
    }
    const RangeSet* own = drafted(model);
    return own == nullptr ? intervals : intervals | *own;
}

} // namespace

void log_change(Oid model, Range intervals) {
    const RangeSet* already = drafted(model);
    if (intervals.empty() || (already != nullptr && covers(*already, intervals))) {
        return;
    }
    RangeSet& changes = own_draft().changes[model];
    changes.add(intervals);
    if (changes.ranges().size() > 2 * kMostRanges) {
        changes = coarsened(changes);
    }

    // Another extension's callback may write to a source after ours has run.
    if (writer->committing) {
        write_draft(false);
    }
}

RangeSet peek_changes(Oid model, Sight sight) {
    return with_drafted(model, load<Change>({.relation = model, .sight = sight}));
}

// Once the entries are marked as deleted nobody will rely on them or merge them, so the lock need
// not last for the refresh.
RangeSet take_changes(Oid model) {
    const LOCKTAG tag = lock_of(model);
    pg::call([&] { LockAcquire(&tag, kTaking, false, false); });
    RangeSet intervals = with_drafted(model, take<Change>({.relation = model}));
    pg::call([&] { LockRelease(&tag, kTaking, false); });
    if (drafted(model) != nullptr) {
        own_draft().changes.erase(model);
    }
    return intervals;
}

} // namespace strata::catalog

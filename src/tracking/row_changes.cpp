#include "tracking/row_changes.h"

#include "pg/dismantling.h"
#include "pg/invalidation.h"
#include "pg/relation.h"
#include "tracking/inheritance.h"
#include "tracking/readers.h"
#include "tracking/triggers.h"

extern "C" {
#include <commands/trigger.h>
#include <utils/syscache.h>
}

namespace strata::tracking {
namespace {

struct CachedReaders {
    std::optional<Readers> readers; // nothing while they are being loaded
    bool is_valid = true;
    bool is_unread = false;
};

// An invalidation can arrive at any backend call, so it only marks entries. It finds them by an
// index, since one statement may invalidate each of a thousand partitions.
struct ReaderCache {
    std::map<Oid, CachedReaders> by_table;
    std::set<std::pair<Oid, Oid>> dependents; // a relation, and a table whose entry depends on it
    Oid last_loaded = InvalidOid;
    std::size_t invalidated = 0; // since invalid entries were last removed
};

ReaderCache* reader_cache = nullptr;

void invalidate_cached(Oid relid) {
    auto& [by_table, dependents, last_loaded, invalidated] = *reader_cache;
    const auto first = dependents.lower_bound({relid, InvalidOid});
    const auto end =
        relid == InvalidOid ? dependents.end() : dependents.upper_bound({relid, OID_MAX});
    for (auto dependent = first; dependent != end; ++dependent) {
        if (const auto entry = by_table.find(dependent->second); entry != by_table.end()) {
            invalidated += std::exchange(entry->second.is_valid, false) ? 1 : 0;
        }
    }
    dependents.erase(first, end);

    // What an entry depends on is not known until it is loaded.
    if (const auto entry = by_table.find(last_loaded);
        entry != by_table.end() && !entry->second.readers) {
        entry->second.is_valid = false;
    }
}

// TimescaleDB makes a chunk in the middle of an INSERT, fires no event, and copies only the trigger
// for rows. Nobody else can have written to such a table, or be waiting for it.
void arm_if_new(Oid table) {
    bool is_new = false;
    pg::with_relation(table, AccessShareLock, [&](Relation opened) {
        is_new = opened->rd_createSubid != InvalidSubTransactionId;
    });
    if (is_new && catalog::is_installed() && !are_triggers_armed(table) &&
        !trackers_of(table).empty()) {
        fit_triggers(table);
    }
}

// No reader can be added, or come to read more columns, while the caller holds its lock on the
// table. Any other change makes the result invalid for the next row, but does no harm to this one.
CachedReaders& cached_readers(Oid table) {
    if (reader_cache == nullptr) {
        reader_cache = new ReaderCache;
        pg::watch_relations(invalidate_cached);
        pg::watch_catalogs({AUTHOID, AUTHMEMROLEMEM}, [](int) { invalidate_cached(InvalidOid); });
    }
    ReaderCache& cache = *reader_cache;
    if (const auto found = cache.by_table.find(table);
        found != cache.by_table.end() && found->second.is_valid && found->second.readers) {
        return found->second;
    }
    arm_if_new(table);
    if (2 * cache.invalidated > cache.by_table.size()) {
        std::erase_if(cache.by_table, [](const auto& entry) { return !entry.second.is_valid; });
        cache.invalidated = 0;
    }
    CachedReaders& cached = cache.by_table[table] = {};
    cache.last_loaded = table;
    const std::vector<catalog::Input> trackers =
        catalog::is_installed() ? trackers_of(table) : std::vector<catalog::Input>{};
    cached.is_unread = trackers.empty();
    for (const Oid relation : cached.readers.emplace(table, trackers).relations()) {
        cache.dependents.emplace(relation, table);
    }
    return cached;
}

} // namespace

void note_row(Oid table, TupleTableSlot* old_row, TupleTableSlot* new_row) {
    CachedReaders& cached = cached_readers(table);
    cached.is_unread ? warn_of_lost_model(table)
                     : cached.readers->note(old_row, new_row, new_row == nullptr);
}

// A loader may fill the tables before the catalog, and a subscriber needs no catalog.
void warn_of_lost_model(Oid table) {
    static TimestampTz last_warned = 0;
    const TimestampTz transaction = GetCurrentTransactionStartTimestamp();
    if (pg::is_restoring() || SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA ||
        std::exchange(last_warned, transaction) == transaction) {
        return;
    }
    pg::warn(
        {.code = ERRCODE_WARNING,
         .message =
             fmt("table \"{}\" has a trigger for a model that is not defined in this database",
                 pg::name_of(table)),
         .detail =
             "A dump of only some schemas, or of no data, has a model's table but not its definition. That table is not kept up to date.",
         .hint =
             "Define the model again with or_replace => true, or with strata.adopt() if its table has rows. Or drop the trigger."});
}

} // namespace strata::tracking

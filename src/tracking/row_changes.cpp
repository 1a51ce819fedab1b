#include "tracking/row_changes.h"

#include "pg/invalidation.h"
#include "tracking/inheritance.h"
#include "tracking/readers.h"

extern "C" {
#include <utils/inval.h>
#include <utils/syscache.h>
}

namespace strata::tracking {
namespace {

struct CachedReaders {
    std::optional<Readers> readers; // nothing while they are being loaded
    bool is_valid = true;
};

// By table. An invalidation can arrive at any backend call, so it only marks entries.
std::map<Oid, CachedReaders>* reader_cache = nullptr;

void invalidate_cached(Oid relid) {
    for (auto& [table, cached] : *reader_cache) {
        if (relid == InvalidOid || !cached.readers || cached.readers->relations().contains(relid)) {
            cached.is_valid = false;
        }
    }
}

// No reader can be added, or come to read more columns, while the caller holds its lock on the
// table. Any other change makes the result invalid for the next row, but does no harm to this one.
Readers& cached_readers(Oid table) {
    if (reader_cache == nullptr) {
        reader_cache = new std::map<Oid, CachedReaders>;
        pg::watch_relations(invalidate_cached);
        pg::call([] {
            for (const int roles : {AUTHOID, AUTHMEMROLEMEM}) {
                CacheRegisterSyscacheCallback(
                    roles, [](Datum, int, uint32) { invalidate_cached(InvalidOid); }, 0);
            }
        });
    }
    if (const auto found = reader_cache->find(table);
        found != reader_cache->end() && found->second.is_valid && found->second.readers) {
        return *found->second.readers;
    }
    std::erase_if(*reader_cache, [](const auto& entry) { return !entry.second.is_valid; });
    CachedReaders& cached = (*reader_cache)[table];
    Readers loaded(table,
                   catalog::is_installed() ? trackers_of(table) : std::vector<catalog::Input>{});
    return cached.readers.emplace(std::move(loaded));
}

} // namespace

void note_row(Oid table, TupleTableSlot* old_row, TupleTableSlot* new_row) {
    cached_readers(table).note(old_row, new_row, new_row == nullptr);
}

} // namespace strata::tracking

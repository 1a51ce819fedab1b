#include "pg/invalidation.h"

#include <map>
#include <vector>

extern "C" {
#include <utils/inval.h>
}

namespace strata::pg {
namespace {

std::vector<RelationWatcher>* relation_watchers = nullptr;

void tell_relation_watchers(Datum /*unused*/, Oid relid) {
    for (const RelationWatcher watcher : *relation_watchers) {
        watcher(relid);
    }
}

std::multimap<int, CatalogWatcher>* catalog_watchers = nullptr;

void tell_catalog_watchers(Datum /*unused*/, int cache, uint32 /*hash*/) {
    for (auto [each, end] = catalog_watchers->equal_range(cache); each != end; ++each) {
        each->second(cache);
    }
}

} // namespace

void watch_relations(RelationWatcher watcher) {
    if (relation_watchers == nullptr) {
        relation_watchers = new std::vector<RelationWatcher>;
        call([] { CacheRegisterRelcacheCallback(tell_relation_watchers, 0); });
    }
    relation_watchers->push_back(watcher);
}

void watch_catalogs(std::initializer_list<int> caches, CatalogWatcher watcher) {
    if (catalog_watchers == nullptr) {
        catalog_watchers = new std::multimap<int, CatalogWatcher>;
    }
    for (const int cache : caches) {
        if (!catalog_watchers->contains(cache)) {
            call([&] { CacheRegisterSyscacheCallback(cache, tell_catalog_watchers, 0); });
        }
        catalog_watchers->emplace(cache, watcher);
    }
}

} // namespace strata::pg

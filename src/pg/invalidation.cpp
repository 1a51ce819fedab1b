#include "pg/invalidation.h"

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

} // namespace

void watch_relations(RelationWatcher watcher) {
    if (relation_watchers == nullptr) {
        relation_watchers = new std::vector<RelationWatcher>;
        call([] { CacheRegisterRelcacheCallback(tell_relation_watchers, 0); });
    }
    relation_watchers->push_back(watcher);
}

} // namespace strata::pg

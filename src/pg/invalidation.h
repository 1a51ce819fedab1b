// Hearing that a relation or another object has changed, for code that caches something about it.
//
// The server has room for ten relcache callbacks, and ends the connection that registers one more.
// It uses some itself, and Citus most of the rest. So the whole library shares one.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// It gets InvalidOid if any relation may have changed. It can be called within any backend call,
// and must not raise an error or read the database.
using RelationWatcher = void (*)(Oid relid);

// For the life of the process.
void watch_relations(RelationWatcher watcher);

// The same for the system caches, which have room for 64 callbacks in all.
using CatalogWatcher = void (*)(int cache);
void watch_catalogs(std::initializer_list<int> caches, CatalogWatcher watcher);

} // namespace strata::pg

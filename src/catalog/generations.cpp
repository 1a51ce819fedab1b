#include "catalog/generations.h"

#include "catalog/records.h"
#include "catalog/table.h"
#include "pg/invalidation.h"

extern "C" {
#include <utils/inval.h>
#include <utils/syscache.h>
}

namespace strata::catalog {
namespace {

// Deleted entries are announced by invalidating a table that is hardly ever opened. Were it the log
// itself, every writer would have to load that anew after every refresh. A released library that is
// still running does invalidate the log.
constexpr const char* kSignalTable = "catalog_intervals";

struct Generations {
    std::uint64_t schema = 0;
    std::uint64_t log = 0;
    Oid signal = InvalidOid;
    Oid change_log = InvalidOid;
    bool knows_tables = false;
    bool is_watching = false;
};

Generations generations;

void count_relation(Oid relid) {
    // The extension may have been dropped, and made again.
    if (relid == InvalidOid || relid == generations.change_log) {
        generations.knows_tables = false;
    }
    const bool is_signal = generations.knows_tables && relid == generations.signal;
    generations.schema += is_signal ? 0 : 1;
    generations.log += is_signal || !generations.knows_tables ? 1 : 0;
}

const Generations& current_generations() {
    if (!generations.is_watching) {
        pg::watch_relations(count_relation);
        pg::watch_catalogs({AGGFNOID, AMOPOPID, AUTHMEMROLEMEM, AUTHOID, CASTSOURCETARGET, CLAOID,
                            COLLOID, DATABASEOID, ENUMOID, NAMESPACEOID, OPEROID, PROCOID,
                            TSCONFIGMAP, TSDICTOID, TYPEOID},
                           [](int) { generations.schema += 1; });
        generations.is_watching = true;
    }
    pg::call([] { AcceptInvalidationMessages(); });
    if (!generations.knows_tables) {
        generations.signal = find_own_table(kSignalTable);
        generations.change_log = find_own_table(Change::kTable);
        generations.knows_tables = generations.change_log != InvalidOid;
    }
    return generations;
}

} // namespace

std::uint64_t schema_generation() {
    return current_generations().schema;
}

std::uint64_t log_generation() {
    return current_generations().log;
}

void announce_deleted_entries() {
    const Oid signal = current_generations().signal;
    pg::call([&] {
        CacheInvalidateRelcacheByRelid(signal);
        CommandCounterIncrement();
    });
}

} // namespace strata::catalog

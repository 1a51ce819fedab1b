#include "catalog/update.h"

#include "pg/invalidation.h"

extern "C" {
#include <access/genam.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <catalog/pg_extension.h>
#include <utils/fmgroids.h>
}

namespace strata::catalog {
namespace {

// Only this answer is remembered, since nothing announces a change to pg_extension. It is forgotten
// at any invalidation, of which an update that alters the catalog sends several.
bool is_known_to_be_current = false;
bool is_watching = false;

// Guarded. Null if the database does not have the extension.
const char* installed_version() {
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
                CStringGetDatum("pg_strata"));
    Relation extensions = table_open(ExtensionRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(extensions, ExtensionNameIndexId, true, nullptr, 1, &key);
    const char* version = nullptr;
    if (HeapTuple tuple = systable_getnext(scan)) {
        bool is_null = false;
        version = TextDatumGetCString(heap_getattr(tuple, Anum_pg_extension_extversion,
                                                   RelationGetDescr(extensions), &is_null));
    }
    systable_endscan(scan);
    table_close(extensions, AccessShareLock);
    return version;
}

// The database's version, unless it is the library's.
const char* other_version() {
    if (is_known_to_be_current) {
        return nullptr;
    }
    if (!is_watching) {
        pg::watch_relations([](Oid /*relid*/) { is_known_to_be_current = false; });
        is_watching = true;
    }
    const char* version = pg::call([] { return installed_version(); });
    is_known_to_be_current = version != nullptr && strcmp(version, STRATA_VERSION) == 0;
    return is_known_to_be_current ? nullptr : version;
}

} // namespace

bool awaits_update() {
    return other_version() != nullptr;
}

void require_update_done() {
    if (const char* version = other_version()) {
        pg::raise(
            {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
             .message = "extension \"pg_strata\" has not been updated in this database",
             .detail = fmt("The database has version {}, and this session has loaded the "
                           "library of version {}.",
                           version, STRATA_VERSION),
             .hint = "Run ALTER EXTENSION pg_strata UPDATE. If that has been done, reconnect."});
    }
}

} // namespace strata::catalog

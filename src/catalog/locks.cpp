#include "catalog/locks.h"

#include "pg/locks.h"
#include "pg/relation.h"

extern "C" {
#include <access/genam.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <catalog/dependency.h>
#include <catalog/pg_depend.h>
#include <catalog/pg_extension.h>
#include <commands/extension.h>
#include <utils/fmgroids.h>
}

namespace strata::catalog {
namespace {

// Guarded.
List* member_relations() {
    ScanKeyData keys[2];
    ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(ExtensionRelationId));
    ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(get_extension_oid("pg_strata", false)));
    Relation dependencies = table_open(DependRelationId, AccessShareLock);
    SysScanDesc scan =
        systable_beginscan(dependencies, DependReferenceIndexId, true, nullptr, 2, keys);
    List* found = NIL;
    while (HeapTuple tuple = systable_getnext(scan)) {
        const auto* row = reinterpret_cast<Form_pg_depend>(GETSTRUCT(tuple));
        if (row->classid == RelationRelationId && row->deptype == DEPENDENCY_EXTENSION) {
            found = lappend_oid(found, row->objid);
        }
    }
    systable_endscan(scan);
    table_close(dependencies, AccessShareLock);
    return found;
}

} // namespace

void lock_all_tables() {
    for (const Oid relid : pg::to_vector(pg::call([] { return member_relations(); }))) {
        if (pg::relation_kind(relid) == RELKIND_RELATION) {
            pg::lock_relation(relid, RowExclusiveLock);
        }
    }
}

} // namespace strata::catalog

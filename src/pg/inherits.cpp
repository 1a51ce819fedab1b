#include "pg/inherits.h"

#include "pg/relation.h"

extern "C" {
#include <access/genam.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <catalog/partition.h>
#include <catalog/pg_inherits.h>
#include <utils/fmgroids.h>
}

namespace strata::pg {
namespace {

// One column of the rows of pg_inherits that have the relation in the index's first.
std::vector<Oid> scan_inherits(Oid index, AttrNumber key_column, Oid relid,
                               Oid FormData_pg_inherits::*wanted) {
    return to_vector(call([&] {
        Relation inherits = table_open(InheritsRelationId, AccessShareLock);
        ScanKeyData key;
        ScanKeyInit(&key, key_column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
        SysScanDesc scan = systable_beginscan(inherits, index, true, nullptr, 1, &key);
        List* found = NIL;
        while (HeapTuple row = systable_getnext(scan)) {
            found = lappend_oid(found, reinterpret_cast<Form_pg_inherits>(GETSTRUCT(row))->*wanted);
        }
        systable_endscan(scan);
        table_close(inherits, AccessShareLock);
        return found;
    }));
}

} // namespace

Oid parent_of(Oid relid) {
    if (!class_row(relid).relispartition || relation_kind(relid) == RELKIND_INDEX) {
        return InvalidOid;
    }
    return call([&] { return get_partition_parent(relid, true); });
}

std::vector<Oid> parents_of(Oid relid) {
    return scan_inherits(InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid, relid,
                         &FormData_pg_inherits::inhparent);
}

std::vector<Oid> committed_children(Oid relid) {
    call([] { InvalidateCatalogSnapshot(); });
    return scan_inherits(InheritsParentIndexId, Anum_pg_inherits_inhparent, relid,
                         &FormData_pg_inherits::inhrelid);
}

} // namespace strata::pg

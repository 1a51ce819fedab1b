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
                               Oid FormData_pg_inherits::*wanted, Snapshot snapshot = nullptr) {
    return to_vector(call([&] {
        Relation inherits = table_open(InheritsRelationId, AccessShareLock);
        ScanKeyData key;
        ScanKeyInit(&key, key_column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
        SysScanDesc scan = systable_beginscan(inherits, index, true, snapshot, 1, &key);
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

bool is_attached_after_snapshot(Oid child, Oid parent) {
    const std::vector<Oid> then =
        scan_inherits(InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid, child,
                      &FormData_pg_inherits::inhparent, GetActiveSnapshot());
    return std::ranges::count(then, parent) == 0 &&
           std::ranges::count(parents_of(child), parent) != 0;
}

std::vector<Oid> children_in_snapshot(Oid relid) {
    return scan_inherits(InheritsParentIndexId, Anum_pg_inherits_inhparent, relid,
                         &FormData_pg_inherits::inhrelid, GetActiveSnapshot());
}

// A partition that is a plain table can have none, and a source may have thousands of those.
std::vector<Oid> committed_children(Oid relid) {
    if (const FormData_pg_class row = class_row(relid);
        row.relispartition && row.relkind == RELKIND_RELATION) {
        return {};
    }
    call([] { InvalidateCatalogSnapshot(); });
    return scan_inherits(InheritsParentIndexId, Anum_pg_inherits_inhparent, relid,
                         &FormData_pg_inherits::inhrelid);
}

} // namespace strata::pg

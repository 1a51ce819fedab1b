// Admitting the catalog's rows from a dump, which the database's owner may restore.
#include "ddl/ddl.h"
#include "pg/privileges.h"
#include "pg/relation.h"

extern "C" {
#include <catalog/catalog.h>
#include <catalog/dependency.h>
}

namespace strata {
namespace {

std::optional<Datum> value_at(TupleDesc columns, HeapTuple row, int position) {
    bool is_null = true;
    const Datum value = pg::call([&] { return heap_getattr(row, position, columns, &is_null); });
    return is_null ? std::nullopt : std::optional(value);
}

// A dump creates every input but the system's and other extensions', and those are never tracked.
bool is_given_input(Oid relid, TupleDesc columns, HeapTuple row) {
    for (int position = 1; position <= columns->natts; ++position) {
        if (pg::column_name(columns, position) == "tracked" &&
            DatumGetBool(value_at(columns, row, position).value_or(BoolGetDatum(true)))) {
            return false;
        }
    }
    return pg::call([&] {
        return IsCatalogRelationOid(relid) ||
               getExtensionOfObject(RelationRelationId, relid) != InvalidOid;
    });
}

} // namespace

// A row gives power over the relations that it names: they are run, altered, dropped, given
// triggers or kept from expiring on the model's behalf. So whoever inserts it must own them.
bool admit_restored_row(Relation table, HeapTuple row) {
    TupleDesc columns = RelationGetDescr(table);
    for (int position = 1; position <= columns->natts; ++position) {
        const std::optional<Datum> value = value_at(columns, row, position);
        if (!value || TupleDescAttr(columns, position - 1)->atttypid != REGCLASSOID) {
            continue;
        }
        const Oid relid = DatumGetObjectId(*value);
        if (pg::relation_kind(relid) == '\0') {
            return false;
        }
        if (pg::column_name(columns, position) != "input" || !is_given_input(relid, columns, row)) {
            pg::require_owner(relid);
        }
    }
    return true;
}

} // namespace strata

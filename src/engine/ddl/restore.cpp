// Admitting the catalog's rows from a dump, which the database's owner may restore.
#include "engine/ddl/ddl.h"
#include "pg/relation.h"

namespace strata::engine {

// A row gives power over the relations that it names, other than an input: they are run, altered
// and dropped on the model's behalf. So whoever inserts it must have that power already.
bool admit_restored_row(Relation table, HeapTuple row) {
    TupleDesc columns = RelationGetDescr(table);
    for (int position = 1; position <= columns->natts; ++position) {
        bool is_null = true;
        const Datum value =
            pg::call([&] { return heap_getattr(row, position, columns, &is_null); });
        if (is_null || TupleDescAttr(columns, position - 1)->atttypid != REGCLASSOID ||
            pg::column_name(columns, position) == "input") {
            continue;
        }
        // A writer can log a change for a model that is being dropped. Nothing is lost with it.
        if (pg::relation_kind(DatumGetObjectId(value)) == '\0') {
            return false;
        }
        pg::require_owner(DatumGetObjectId(value));
    }
    return true;
}

} // namespace strata::engine

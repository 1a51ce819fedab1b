// Admitting the catalog's rows from a dump, which the database's owner may restore.
//
// pg_dump creates a materialized view after loading all tables if the view relies on a primary key.
// A row that named it as a regclass would fail the load of its whole table. So a dump has such rows
// as text in catalog_postponed, and each is inserted once both it and its view are there.
#include "catalog/postponed.h"
#include "ddl/ddl.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/sql.h"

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

// For a row that is being inserted into catalog_postponed.
catalog::PostponedRow postponed_row(TupleDesc columns, HeapTuple row) {
    const auto text = [&](const char* name) {
        const int position = pg::find_column(columns, name, catalog::PostponedRow::kTable);
        const std::optional<Datum> value = value_at(columns, row, position);
        return value ? pg::value_text(*value, TupleDescAttr(columns, position - 1)->atttypid) : "";
    };
    return {text("catalog"), text("content"), text("relation"), GetUserId()};
}

// Returns false if the view is not there yet.
bool insert_postponed(const catalog::PostponedRow& row) {
    if (!pg::select_value(
            {.text = "SELECT to_regclass($1)", .args = {pg::Arg::parse(TEXTOID, row.relation)}})) {
        return false;
    }
    pg::execute({.text = fmt("INSERT INTO strata.{} SELECT * FROM unnest(ARRAY[$1::strata.{}])",
                             pg::quoted(row.catalog), pg::quoted(row.catalog)),
                 .args = {pg::Arg::parse(TEXTOID, row.content)}});
    return true;
}

} // namespace

// The lock lets one of two parallel jobs see both the row and the view. Each row is inserted as the
// role that restored it, so that it is that role's rights which are checked.
void admit_postponed_rows() {
    catalog::lock_postponed_rows();
    for (const catalog::PostponedRow& row : catalog::take_postponed_rows()) {
        bool is_inserted = false;
        const std::optional<pg::Report> error = pg::attempt([&] {
            pg::as_role(static_cast<Oid>(row.restored_by.value_or(GetUserId())), {},
                        [&] { is_inserted = insert_postponed(row); });
        });
        if (error) {
            pg::warn(
                {.code = error->code,
                 .message = fmt("could not restore a row of strata.{} about {}: {}", row.catalog,
                                row.relation, error->message),
                 .hint =
                     "Restore as a role that owns the materialized view and the models that read it."});
        } else if (!is_inserted) {
            catalog::postpone(row);
        }
    }
}

// A row gives power over the relations that it names: they are run, altered, dropped, given
// triggers or kept from expiring on the model's behalf. So whoever inserts it must own them.
bool admit_restored_row(Relation table, HeapTuple row) {
    TupleDesc columns = RelationGetDescr(table);
    if (RelationGetRelid(table) == catalog::postponed_table()) {
        catalog::postpone(postponed_row(columns, row));
        admit_postponed_rows();
        return false;
    }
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

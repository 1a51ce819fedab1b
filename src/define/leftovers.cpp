#include "define/leftovers.h"

#include "define/rebinding.h"
#include "pg/inherits.h"
#include "pg/locks.h"
#include "pg/partitioning.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/storage.h"
#include "storage/parts.h"
#include "storage/write_guard.h"

namespace strata {
namespace {

std::vector<Oid> select_oids(const std::string& text, Oid relid) {
    std::vector<Oid> found;
    pg::stream({.text = text, .args = {{OIDOID, relid}}}, [&](TupleTableSlot* row) {
        found.push_back(DatumGetObjectId(row->tts_values[0]));
        return true;
    });
    return found;
}

// Nothing but their names ties these to the table. A long name has been cut to fit the suffix.
std::vector<Oid> parts_named_after(Oid table) {
    std::vector<Oid> parts = select_oids(R"(
        SELECT p.oid FROM pg_class m JOIN pg_class p USING (relnamespace, relowner),
            substring(p.relname FROM '^(.*)_strata_(?:query|audit|history)\d*$') stem
        WHERE m.oid = $1 AND (m.relname = stem OR (starts_with(m.relname, stem) AND octet_length(p.relname) > 60))
          AND (p.relkind = 'v' OR p.oid IN (SELECT tgrelid FROM pg_trigger WHERE tgname = 'strata_guard')))",
                                         table);

    // A model that was renamed has kept the names of its parts.
    std::erase_if(parts, [](Oid part) {
        return model_of_view(part) != InvalidOid || model_of_table(part) != InvalidOid;
    });
    return parts;
}

// Others may call the function too, but only a live view has its other half.
bool is_live_view_of(Oid view, Oid table) {
    return pg::owner_of(view) == pg::owner_of(table) && pg::relation_kind(view) == RELKIND_VIEW &&
           select_oids(R"(
        SELECT DISTINCT p.oid FROM pg_rewrite r JOIN pg_depend d ON d.classid = r.tableoid AND d.objid = r.oid
        JOIN pg_proc p ON d.refclassid = p.tableoid AND d.refobjid = p.oid
        WHERE r.ev_class = $1 AND p.pronamespace = 'strata'::regnamespace
          AND p.proname IN ('pending_rows', 'is_superseded', 'live_rows', 'stale_times'))",
                       view)
                   .size() == 2;
}

void require_empty(Oid table) {
    std::optional<std::string> row;
    pg::as_role(pg::owner_of(table), {}, [&] {
        pg::without_forced_row_security([&] {
            row =
                pg::select_value({.text = fmt("SELECT true FROM {} LIMIT 1", pg::sql_name(table))});
        });
    });
    if (row) {
        pg::raise({.code = ERRCODE_DUPLICATE_TABLE,
                   .message = fmt("relation \"{}\" already exists", pg::name_of(table)),
                   .detail = "It was a model, and holds rows that the catalog has no record of.",
                   .hint = "To keep them, use strata.adopt(). Otherwise drop the table first."});
    }
}

} // namespace

bool is_leftover_model(Oid relid) {
    return relid != InvalidOid && model_of_table(relid) == InvalidOid &&
           pg::parent_of(relid) == InvalidOid &&
           std::ranges::any_of(
               select_oids("SELECT tgfoid FROM pg_trigger WHERE tgrelid = $1", relid),
               is_write_guard);
}

Oid leftover_query(Oid table) {
    const Oid view = pg::find_relation(pg::schema_of(table),
                                       fmt("{}_strata_query", pg::class_row(table).relname.data));
    return std::ranges::count(parts_named_after(table), view) != 0 ? view : InvalidOid;
}

void reclaim_leftover(const catalog::Definition& definition) {
    const Oid table = definition.model;
    pg::lock_relation(table, ExclusiveLock);
    require_empty(table);
    if (!is_leftover_model(table) ||
        pg::range_key(table).empty() == definition.time_column.has_value()) {
        pg::raise({.code = ERRCODE_DUPLICATE_TABLE,
                   .message = fmt("relation \"{}\" already exists", pg::name_of(table)),
                   .detail = "It was a model of another kind.",
                   .hint = "Drop it first."});
    }
    std::ranges::for_each(pg::committed_children(table), pg::drop_relation);
    std::ranges::for_each(parts_named_after(table), pg::drop_relation);
    for (const Oid view : views_on(table)) {
        if (is_live_view_of(view, table)) {
            catalog::add_live_view(table, view);
        }
    }
}

} // namespace strata

// Keeping the catalog in step with what has been dropped.
#include <set>

#include "catalog/versions.h"
#include "ddl/ddl.h"
#include "define/forget.h"
#include "define/lost_query.h"
#include "define/replaced_inputs.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "storage/layer_tables.h"

namespace strata {
namespace {

struct Dropped {
    std::set<Oid> relations;
    std::set<Oid> narrowed; // have lost a column

    bool has(const std::optional<Oid>& relid) const { return relid && relations.contains(*relid); }
};

Dropped dropped_objects() {
    Dropped dropped;
    pg::stream(
        {.text =
             "SELECT classid, objid, objsubid, is_temporary FROM pg_catalog.pg_event_trigger_dropped_objects()"},
        [&](TupleTableSlot* row) {
            const Datum* values = row->tts_values;
            if (DatumGetObjectId(values[0]) == RelationRelationId && !DatumGetBool(values[3])) {
                (DatumGetInt32(values[2]) == 0 ? dropped.relations : dropped.narrowed)
                    .insert(DatumGetObjectId(values[1]));
            }
            return true;
        });
    return dropped;
}

// The lock was taken at the start of the statement, unless the model has been made since.
catalog::Definition locked_definition(Oid model) {
    pg::lock(model, pg::ModelLock::work);
    std::optional<catalog::Definition> definition = catalog::find_definition(model);
    if (!definition) {
        not_a_model(model);
    }
    return std::move(*definition);
}

// A model outlives its query, and says so until it is given another.
void forget_parts(catalog::Definition definition, const Dropped& dropped) {
    if (dropped.has(definition.history_table)) {
        definition.history_table = std::nullopt;
        definition.history = std::nullopt;
        catalog::forget_all_versions(definition.model);
    }
    const bool has_lost_query = dropped.has(definition.stored_query);
    if (has_lost_query) {
        definition.stored_query = std::nullopt;
        drop_layers(definition.model);
        if (Model model = load_model(definition.model, SnapshotMode::latest);
            model.ledger.needs_reshape) {
            model.ledger.needs_reshape = false; // it needs a query, of whatever shape
            model.save();
        }
    }
    catalog::save_definition(definition);
    if (has_lost_query && may_regain_query(definition.model)) {
        pg::notice(
            {.message = fmt("model \"{}\" will read the relations that now have its sources' names",
                            pg::name_of(definition.model))});
    } else if (has_lost_query) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message = fmt("model \"{}\" has lost its query", pg::name_of(definition.model)),
             .detail = "It keeps its rows and its progress, but cannot be refreshed.",
             .hint = "Define it again with strata.alter_model(), or with or_replace => true."});
    }
}

} // namespace

void after_drop() {
    const Dropped dropped = dropped_objects();
    if (dropped.relations.empty() && dropped.narrowed.empty()) {
        return;
    }
    for (const catalog::Definition& definition : catalog::all_definitions()) {
        if (dropped.has(definition.model)) {
            forget_model(locked_definition(definition.model));
        } else if (dropped.narrowed.contains(definition.model)) {
            refuse_ddl("drop a column of", definition.model, "Drop the model first.");
        } else if (dropped.has(definition.history_table) || dropped.has(definition.stored_query)) {
            forget_parts(locked_definition(definition.model), dropped);
        }
    }
    keep_declarations(dropped.relations);
    catalog::forget_relations(dropped.relations);
}

} // namespace strata

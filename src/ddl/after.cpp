// Following DDL that a model can live with.
#include <set>

#include "ddl/ddl.h"
#include "define/inputs.h"
#include "model/access.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "query/stored_query.h"
#include "storage/parts.h"
#include "tracking/tracking.h"

extern "C" {
#include <catalog/namespace.h>
}

namespace strata {
namespace {

// The view that CREATE OR REPLACE VIEW is replacing, if a model reads it, and its text's hash.
Oid replaced_view = InvalidOid;
std::size_t replaced_text = 0;

std::size_t text_hash(Oid view) {
    return std::hash<std::string>{}(stored_text(view));
}

// The models whose query is the view or reads it, through any number of others.
std::vector<Oid> models_reading(Oid view) {
    std::set<Oid> views;

    pg::stream({.text = "WITH RECURSIVE readers(oid) AS (SELECT $1 UNION "
                        "SELECT r.ev_class FROM readers, pg_depend d, pg_rewrite r "
                        "WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = readers.oid "
                        "AND d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid) TABLE readers",
                .args = {{OIDOID, view}}},
               [&](TupleTableSlot* row) {
                   views.insert(DatumGetObjectId(row->tts_values[0]));
                   return true;
               });
    std::vector<Oid> models;
    for (const catalog::Definition& definition : catalog::all_definitions()) {
        if (views.contains(definition.stored_query.value_or(InvalidOid))) {
            models.push_back(definition.model);
        }
    }
    return models;
}

void follow_view(Oid view) {
    if (view != std::exchange(replaced_view, InvalidOid) || view == InvalidOid ||
        text_hash(view) == replaced_text) {
        return;
    }
    for (const Oid relid : models_reading(view)) {
        Model model = lock_model(relid);
        as_owner(model.definition, [&] {
            derive_inputs(model, load_query(*model.definition.stored_query), Occasion::side_effect);
        });
        if (std::ranges::any_of(model.inputs, &catalog::Input::tracked)) {
            model.ledger.note_change(core::kAllIntervals);
        }
        catalog::save_definition(model.definition);
        model.save();
    }
}

void follow_table(Oid relid) {
    if (const auto definition = catalog::find_definition(relid)) {
        for (const Oid part : parts_of(*definition)) {
            sync_part(part, relid);
        }
    }
}

void follow_alter_table(const AlterTableStmt* alter) {
    const Oid relid = lookup(alter->relation);
    for (int i = 0; i < list_length(alter->cmds); ++i) {
        const AlterTableType type = static_cast<AlterTableCmd*>(list_nth(alter->cmds, i))->subtype;
        if (type == AT_ChangeOwner || type == AT_EnableRowSecurity ||
            type == AT_DisableRowSecurity) {
            follow_table(relid);
        }
        if (type == AT_ChangeOwner) {
            for (const catalog::LiveView& row : catalog::live_views_of(relid)) {
                give_to_owner_of(row.view, relid);
            }
        }
    }
}

void follow_schema_change(const AlterObjectSchemaStmt* move) {
    if (move->relation != nullptr) {
        const Oid schema = pg::call([&] { return get_namespace_oid(move->newschema, true); });
        const Oid relid = pg::find_relation(schema, move->relation->relname);
        follow_table(relid);
    }
}

// GRANT ON ALL TABLES IN SCHEMA cannot know which tables are parts of a model.
void follow_grant(const GrantStmt* grant) {
    if (!grant->is_grant || grant->objtype != OBJECT_TABLE ||
        grant->targtype != ACL_TARGET_ALL_IN_SCHEMA) {
        return;
    }
    for (const catalog::Definition& definition : catalog::all_definitions()) {
        if (pg::is_owner(definition.model)) {
            for (const Oid part : parts_of(definition)) {
                revoke_grants(part);
            }
        }
    }
}

// The rename may have been of a parent of the input, so the test is whether the name has moved.
void follow_column_rename(const RenameStmt* rename) {
    const auto has = [](Oid relid, const char* column) {
        return pg::call([&] { return get_attnum(relid, column); }) != InvalidAttrNumber;
    };
    for (const catalog::Input& input : catalog::all_inputs()) {
        if (input.time_column != rename->subname || has(input.input, rename->subname) ||
            !has(input.input, rename->newname)) {
            continue;
        }
        std::vector<catalog::Input> inputs = catalog::inputs_of(input.model);
        for (catalog::Input& row : inputs) {
            row.time_column = row.input == input.input ? rename->newname : row.time_column;
        }
        catalog::save_inputs(input.model, inputs);
        if (input.tracked && !catalog::is_model(input.input)) {
            tracking::update(input.input);
        }
    }
}

} // namespace

// pg_dump sometimes creates a view as a stand-in that reads nothing, and replaces it at the end.
// That is no change: the restored catalog describes the real one.
bool note_view_definition(Oid view) {
    replaced_view = InvalidOid;
    if (pg::relation_kind(view) == RELKIND_VIEW && pg::is_owner(view) &&
        !models_reading(view).empty() &&
        !analysis::find_inputs(load_query(view), nullptr).empty()) {
        replaced_text = text_hash(view);
        replaced_view = view;
    }
    return replaced_view != InvalidOid;
}

void after_ddl(Node* statement) {
    if (IsA(statement, AlterTableStmt)) {
        follow_alter_table(reinterpret_cast<AlterTableStmt*>(statement));
    } else if (IsA(statement, AlterObjectSchemaStmt)) {
        follow_schema_change(reinterpret_cast<AlterObjectSchemaStmt*>(statement));
    } else if (IsA(statement, GrantStmt)) {
        follow_grant(reinterpret_cast<GrantStmt*>(statement));
    } else if (IsA(statement, ViewStmt)) {
        follow_view(lookup(reinterpret_cast<ViewStmt*>(statement)->view));
    } else if (IsA(statement, RenameStmt)) {
        if (const auto* rename = reinterpret_cast<RenameStmt*>(statement);
            rename->renameType == OBJECT_COLUMN) {
            follow_column_rename(rename);
        }
    }
}

} // namespace strata

// Following DDL that a model can live with.

#include "catalog/lags.h"
#include "catalog/postponed.h"
#include "catalog/update.h"
#include "ddl/ddl.h"
#include "ddl/results.h"
#include "define/outside_changes.h"
#include "pg/dismantling.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "storage/layer_tables.h"
#include "storage/parts.h"
#include "storage/write_guard.h"
#include "tracking/tracking.h"

extern "C" {
#include <catalog/namespace.h>
#include <commands/trigger.h>
}

namespace strata {
namespace {

void follow_table(Oid relid) {
    if (const auto definition = catalog::find_definition(relid)) {
        for (const Oid part : parts_of(*definition)) {
            sync_part(part, relid);
        }
        for (const Oid layer : layer_tables_of(relid)) {
            give_to_owner_of(layer, relid);
        }
    }
}

// The guard goes on firing, whatever the command. One that was to be off becomes lenient.
void follow_trigger_switch(Oid table, const AlterTableCmd* command) {
    constexpr AlterTableType kSwitches[] = {
        AT_EnableTrig,     AT_EnableAlwaysTrig, AT_EnableReplicaTrig, AT_EnableTrigAll,
        AT_EnableTrigUser, AT_DisableTrig,      AT_DisableTrigAll,    AT_DisableTrigUser};
    const std::optional<pg::TriggerRow> guard = std::ranges::count(kSwitches, command->subtype) != 0
                                                    ? find_write_guard(table)
                                                    : std::nullopt;
    if (guard && (command->name == nullptr || guard->name == command->name) &&
        model_of_table(table) != InvalidOid && !pg::is_distributed(table)) {
        arm_write_guard(table, guard->fires == TRIGGER_DISABLED ||
                                   guard->fires == TRIGGER_FIRES_ON_REPLICA);
    }
}

void follow_alter_table(const AlterTableStmt* alter) {
    const Oid relid = lookup(alter->relation);
    for (int i = 0; i < list_length(alter->cmds); ++i) {
        const auto* command = list_nth_node(AlterTableCmd, alter->cmds, i);
        const AlterTableType type = command->subtype;
        follow_trigger_switch(relid, command);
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
            std::ranges::for_each(parts_of(definition), revoke_grants);
            std::ranges::for_each(layer_tables_of(definition.model), revoke_grants);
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
        pg::lock(input.model, pg::ModelLock::work);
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

// A restore makes a table's guard once it has loaded the table.
void follow_new_trigger(const CreateTrigStmt* create) {
    const Oid table = lookup(create->relation);
    if (const std::optional<pg::TriggerRow> guard = find_write_guard(table);
        guard && guard->name == create->trigname && model_of_table(table) != InvalidOid &&
        !pg::is_distributed(table)) {
        arm_write_guard(table, false);
        check_restored_table(table);
    }
}

// Models from an earlier version get their fingerprints. The update must wait for nobody, so a
// model whose tables are busy is left to its next refresh. No write has called the worker since
// the new library was installed, so the update does.
void follow_update() {
    catalog::call_worker();
    pg::with_settings({{"lock_timeout", "1"}}, [] {
        for (const Oid model : catalog::all_models()) {
            pg::attempt([&] { follow_dependencies(model); });
        }
    });
}

} // namespace

void after_ddl(Node* statement) {
    if (IsA(statement, AlterTableStmt)) {
        follow_alter_table(reinterpret_cast<AlterTableStmt*>(statement));
    } else if (IsA(statement, AlterObjectSchemaStmt)) {
        follow_schema_change(reinterpret_cast<AlterObjectSchemaStmt*>(statement));
    } else if (IsA(statement, GrantStmt)) {
        follow_grant(reinterpret_cast<GrantStmt*>(statement));

    } else if (IsA(statement, RenameStmt)) {
        if (const auto* rename = reinterpret_cast<RenameStmt*>(statement);
            rename->renameType == OBJECT_COLUMN) {
            follow_column_rename(rename);
        }
    }
    follow_subjects(statement);
    if (IsA(statement, CreateTrigStmt) && !catalog::awaits_update()) {
        follow_new_trigger(reinterpret_cast<CreateTrigStmt*>(statement));
    } else if (IsA(statement, AlterExtensionStmt) && !catalog::awaits_update() &&
               strcmp(reinterpret_cast<AlterExtensionStmt*>(statement)->extname, "pg_strata") ==
                   0) {
        follow_update();
    }
    if (pg::is_restoring() &&
        (IsA(statement, CreateTableAsStmt) || catalog::has_postponed_rows())) {
        admit_postponed_rows();
    }
}

} // namespace strata

// Refusing DDL that would break a model, when it is issued.
#include "catalog/lags.h"
#include "ddl/ddl.h"
#include "ddl/layers.h"
#include "ddl/lost_queries.h"
#include "ddl/results.h"
#include "model/distribution.h"
#include "pg/dismantling.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/storage.h"
#include "storage/parts.h"
#include "storage/write_guard.h"

extern "C" {
#include <catalog/dependency.h>
#include <catalog/namespace.h>
#include <commands/extension.h>
}

namespace strata {
namespace {

constexpr const char* kUseAlterModel =
    "Its columns are those of its query. Change that with strata.alter_model().";
constexpr const char* kColumnsStay =
    "Its columns are those of its query. To drop or retype one, give strata.reshape() a new query.";
constexpr const char* kPartitionsAreManaged =
    "Its partitions are made by refreshes, and dropped by its retention.";
constexpr const char* kPartsFollow = "Change the model's, and its parts follow.";
constexpr const char* kQueryIsManaged = "Change its query with strata.alter_model().";

template <typename T>
std::vector<T*> nodes_of(const List* list) {
    std::vector<T*> nodes(list_length(list));
    for (int i = 0; i < list_length(list); ++i) {
        nodes[i] = static_cast<T*>(list_nth(list, i));
    }
    return nodes;
}

void refuse_if_managed(Oid table, const char* action, const std::string& hint) {
    const Oid model = table == InvalidOid ? InvalidOid : model_of_table(table);
    if (model != InvalidOid && !pg::may_dismantle()) {
        refuse_ddl(action, model, hint);
    }
}

void refuse_if_part(Oid table, const char* action, const std::string& hint) {
    if (!catalog::is_model(table)) {
        refuse_if_managed(table, action, hint);
    }
}

void refuse_if_query(Oid view, const char* action, const std::string& hint) {
    if (pg::relation_kind(view) != RELKIND_VIEW || pg::may_dismantle()) {
        return;
    }
    for (const catalog::Definition& definition : catalog::all_definitions()) {
        if (definition.stored_query == view) {
            refuse_ddl(action, definition.model, hint);
        }
    }
}

bool is_guard_trigger(Oid table, const char* name) {
    const std::optional<pg::TriggerRow> guard = find_write_guard(table);
    return guard && guard->name == name;
}

void refuse_unguarding(Oid table) {
    refuse_if_managed(table, "remove the guard against writes to",
                      "To write to it directly, the owner can SET strata.allow_writes = on.");
}

// A column definition or a constraint.
void check_table_element(const Node* element) {
    if (element != nullptr && IsA(element, ColumnDef)) {
        const auto* column = reinterpret_cast<const ColumnDef*>(element);
        for (const Node* constraint : nodes_of<Node>(column->constraints)) {
            check_table_element(constraint);
        }
    } else if (element != nullptr && IsA(element, Constraint)) {
        refuse_if_managed(lookup(reinterpret_cast<const Constraint*>(element)->pktable),
                          "add a foreign key to",
                          "A refresh deletes and inserts its rows. Refer to its source instead.");
    }
}

void check_alter_command(Oid table, const AlterTableCmd* command) {
    switch (command->subtype) {
    case AT_DropColumn:
    case AT_AlterColumnType:
        refuse_if_managed(table, "add, drop or retype a column of", kColumnsStay);
        break;
    case AT_AddColumn:
    case AT_AddIdentity:
        refuse_if_managed(table, "add, drop or retype a column of", kUseAlterModel);
        check_table_element(command->def);
        break;
    case AT_AddConstraint:
        check_table_element(command->def);
        break;
    case AT_AttachPartition:
    case AT_DetachPartition:
        refuse_if_managed(table, "attach or detach a partition of", kPartitionsAreManaged);
        refuse_if_managed(lookup(reinterpret_cast<PartitionCmd*>(command->def)->name),
                          "make a partition out of", "Use a view with UNION ALL instead.");
        break;
    case AT_AddInherit:
        for (const Oid member : {table, lookup(reinterpret_cast<RangeVar*>(command->def))}) {
            refuse_if_managed(member, "use inheritance with", "Use a view with UNION ALL instead.");
        }
        break;
    case AT_SetUnLogged:
        refuse_if_managed(table, "stop logging",
                          "A crash would empty it, while its progress said otherwise.");
        break;
    case AT_ForceRowSecurity:
        if (pg::distribution_column(table) && catalog::is_model(table)) {
            refuse_feature(table, forced_row_security(table));
        }
        break;
    case AT_DisableTrig:
    case AT_EnableReplicaTrig:
    case AT_DisableTrigAll:
    case AT_DisableTrigUser:
        // On its shards, nothing would turn the guard on again.
        if (pg::is_distributed(table) &&
            (command->name == nullptr || is_guard_trigger(table, command->name))) {
            refuse_unguarding(table);
        }
        break;
    case AT_ChangeOwner:
        refuse_if_part(table, "change the owner of a part of", kPartsFollow);
        refuse_if_query(table, "change the owner of a part of", kPartsFollow);
        break;
    case AT_SetRelOptions:
    case AT_ResetRelOptions:
        refuse_if_query(table, "alter the view that holds the query of", kQueryIsManaged);
        break;
    default:
        break;
    }
}

// A model's own views are no reason to ask for CASCADE, when they read the model or a table that is
// dropped with it. The model is locked first, as a refresh does it, or the two could deadlock.
void drop_views_of(Oid model, DropBehavior behavior) {
    pg::lock(model, pg::ModelLock::work);
    pg::lock_relation(model, AccessExclusiveLock);
    const auto definition = catalog::find_definition(model);
    if (behavior == DROP_RESTRICT && definition &&
        pg::relation_kind(definition->stored_query.value_or(InvalidOid)) == RELKIND_VIEW) {
        pg::drop_relation(*definition->stored_query);
    }
    const std::vector<catalog::Audit> audits = catalog::audits_of(model);
    catalog::save_audits(model, {});
    for (const catalog::Audit& audit : audits) {
        if (audit.stored_query) {
            pg::drop_relation(*audit.stored_query);
        }
    }
}

void check_drop(const DropStmt* drop) {
    std::vector<Oid> tables;
    for (List* name : nodes_of<List>(drop->objects)) {
        const bool is_trigger = drop->removeType == OBJECT_TRIGGER;
        const Oid table = lookup(pg::call([&] {
            return makeRangeVarFromNameList(
                list_truncate(list_copy(name), list_length(name) - (is_trigger ? 1 : 0)));
        }));
        if (!is_trigger) {
            tables.push_back(table);
        } else if (table != InvalidOid &&
                   is_guard_trigger(table, static_cast<String*>(llast(name))->sval)) {
            refuse_unguarding(table);
        }
    }
    std::erase(tables, InvalidOid);
    for (const Oid table : tables) {
        const Oid model = model_of_table(table);
        if (model == InvalidOid) {
            refuse_if_query(table, "drop the view that holds the query of",
                            "Drop the model, or change its query with strata.alter_model().");
        } else if (std::count(tables.begin(), tables.end(), model) == 0) {
            refuse_if_managed(table, "drop a part of",
                              "Drop the model, or let its retention or history expire.");
        } else if (model == table && drop->removeType == OBJECT_TABLE && pg::is_owner(table)) {
            drop_views_of(model, drop->behavior);
        }
    }
}

void check_grant(const GrantStmt* grant) {
    if (grant->is_grant && grant->objtype == OBJECT_TABLE && grant->targtype == ACL_TARGET_OBJECT) {
        for (const RangeVar* name : nodes_of<RangeVar>(grant->objects)) {
            refuse_if_part(lookup(name), "grant privileges on a part of",
                           "Grant them on the model.");
        }
    }
}

void check_view(const ViewStmt* statement) {
    const Oid view = statement->replace ? lookup(statement->view) : InvalidOid;
    if (pg::is_owner(view)) {
        refuse_if_query(view, "replace the view that holds the query of", kQueryIsManaged);
    }
}

// pg_repack, for one, would copy a catalog table and rely on a trigger for what is written
// meanwhile.
void check_trigger(const CreateTrigStmt* create) {
    const Oid table = lookup(create->relation);
    if (pg::is_owner(table) && pg::call([&] {
            const Oid extension = getExtensionOfObject(RelationRelationId, table);
            return extension != InvalidOid && extension == get_extension_oid("pg_strata", true);
        })) {
        pg::raise(
            {.code = ERRCODE_FEATURE_NOT_SUPPORTED,
             .message = fmt("cannot create a trigger on {}", pg::sql_name(table)),
             .detail = "Extension pg_strata writes to its own tables without firing triggers.",
             .hint =
                 "To compact the table, use VACUUM FULL. For pg_repack, pass --exclude-extension pg_strata."});
    }
    if (create->replace && is_guard_trigger(table, create->trigname)) {
        refuse_unguarding(table);
    }
}

// The library finds its catalog by that name. Without it, tracked writes would go unheard.
// PostgreSQL itself refuses anyone but a superuser.
void check_rename(const RenameStmt* rename) {
    if (rename->renameType == OBJECT_SCHEMA && strcmp(rename->subname, "strata") == 0 &&
        pg::call([] { return superuser(); })) {
        pg::raise({.code = ERRCODE_FEATURE_NOT_SUPPORTED,
                   .message = "cannot rename schema \"strata\"",
                   .detail = "Extension pg_strata finds its tables by that name.",
                   .hint = "Leave it as it is, and add it to search_path for shorter names."});
    }
}

void check_statement(Node* statement) {
    if (IsA(statement, AlterTableStmt)) {
        const auto* alter = reinterpret_cast<AlterTableStmt*>(statement);
        const Oid table = lookup(alter->relation);
        for (const AlterTableCmd* command : nodes_of<AlterTableCmd>(alter->cmds)) {
            if (table != InvalidOid && alter->objtype != OBJECT_INDEX) {
                check_alter_command(table, command);
            }
        }
    } else if (IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt)) {
        const auto* create = reinterpret_cast<CreateStmt*>(statement);
        for (const RangeVar* parent : nodes_of<RangeVar>(create->inhRelations)) {
            refuse_if_managed(lookup(parent), "create a partition or child of",
                              kPartitionsAreManaged);
        }
        for (const Node* element : nodes_of<Node>(create->tableElts)) {
            check_table_element(element);
        }
    } else if (IsA(statement, DropStmt)) {
        const auto* drop = reinterpret_cast<DropStmt*>(statement);
        if (drop->removeType == OBJECT_TABLE || drop->removeType == OBJECT_VIEW ||
            drop->removeType == OBJECT_TRIGGER) {
            check_drop(drop);
        }
    } else if (IsA(statement, RuleStmt)) {
        refuse_if_managed(lookup(reinterpret_cast<RuleStmt*>(statement)->relation),
                          "create a rule on", "Use a trigger.");
    } else if (IsA(statement, GrantStmt)) {
        check_grant(reinterpret_cast<GrantStmt*>(statement));
    } else if (IsA(statement, ViewStmt)) {
        check_view(reinterpret_cast<ViewStmt*>(statement));
    } else if (IsA(statement, CreateTrigStmt)) {
        check_trigger(reinterpret_cast<CreateTrigStmt*>(statement));
    } else if (IsA(statement, AlterObjectSchemaStmt)) {
        // Dropping that schema would take the part, and leave a hole.
        refuse_if_part(lookup(reinterpret_cast<AlterObjectSchemaStmt*>(statement)->relation),
                       "change the schema of a part of", kPartsFollow);
    } else if (IsA(statement, RenameStmt)) {
        check_rename(reinterpret_cast<RenameStmt*>(statement));
    } else if (IsA(statement, CreateSchemaStmt)) {
        // Its elements fire no event of their own.
        for (Node* element :
             nodes_of<Node>(reinterpret_cast<CreateSchemaStmt*>(statement)->schemaElts)) {
            refuse_ddl_on_layers(element);
            check_statement(element);
        }
    }
}

} // namespace

Oid lookup(const RangeVar* name) {
    return name == nullptr ? InvalidOid : pg::call([&] {
        return RangeVarGetRelidExtended(name, NoLock, RVR_MISSING_OK, nullptr, nullptr);
    });
}

void refuse_ddl(const std::string& action, Oid model, const std::string& hint) {
    pg::raise({.code = ERRCODE_WRONG_OBJECT_TYPE,
               .message = fmt("cannot {} model \"{}\"", action, pg::name_of(model)),
               .hint = hint});
}

void before_ddl(Node* statement) {
    // pg_dump --clean takes a model apart piece by piece, and a worker would keep mending it.
    if (IsA(statement, DropStmt) && pg::is_restoring()) {
        catalog::leave_worker_asleep();
    }
    refuse_ddl_on_layers(statement);
    note_subjects(statement);
    if (IsA(statement, AlterDomainStmt)) {
        drop_layers_of_domain(castNode(AlterDomainStmt, statement));
    }
    check_statement(statement);
    watch_lost_queries(statement);
}

} // namespace strata

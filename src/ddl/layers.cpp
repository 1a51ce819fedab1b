#include "ddl/layers.h"

#include "catalog/models.h"
#include "pg/locks.h"
#include "pg/nodes.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "storage/layer_tables.h"

extern "C" {
#include <catalog/namespace.h>
#include <commands/typecmds.h>
#include <nodes/makefuncs.h>
#include <parser/parse_type.h>
#include <utils/syscache.h>
}

namespace strata {
namespace {

using Names = std::vector<RangeVar*>;

// A script that gives every table a new owner may go on to the layers. If it gives one another
// owner than the model's, the next build replaces it.
Names tables_altered_by(const AlterTableStmt* alter) {
    Names names;
    for (const AlterTableCmd* command : pg::elements<AlterTableCmd>(alter->cmds)) {
        if (command->subtype != AT_ChangeOwner) {
            names.push_back(alter->relation);
        }
        if (command->subtype == AT_AddInherit) {
            names.push_back(castNode(RangeVar, command->def));
        } else if (command->subtype == AT_AttachPartition) {
            names.push_back(castNode(PartitionCmd, command->def)->name);
        }
    }
    return names;
}

Names tables_dropped_from(const DropStmt* drop) {
    const bool is_trigger = drop->removeType == OBJECT_TRIGGER;
    Names names;
    for (List* name : is_trigger || drop->removeType == OBJECT_TABLE
                          ? pg::elements<List>(drop->objects)
                          : std::vector<List*>{}) {
        names.push_back(pg::call([&] {
            return makeRangeVarFromNameList(
                list_truncate(list_copy(name), list_length(name) - (is_trigger ? 1 : 0)));
        }));
    }
    return names;
}

Names tables_named_by(Node* statement) {
    switch (nodeTag(statement)) {
    case T_AlterTableStmt:
        return tables_altered_by(castNode(AlterTableStmt, statement));
    case T_DropStmt:
        return tables_dropped_from(castNode(DropStmt, statement));
    case T_AlterObjectSchemaStmt:
        return {castNode(AlterObjectSchemaStmt, statement)->relation};
    case T_RenameStmt:
        return {castNode(RenameStmt, statement)->relation};
    case T_RuleStmt:
        return {castNode(RuleStmt, statement)->relation};
    case T_CreatePolicyStmt:
        return {castNode(CreatePolicyStmt, statement)->table};
    case T_CreateStmt:
    case T_CreateForeignTableStmt:
        return pg::elements<RangeVar>(reinterpret_cast<CreateStmt*>(statement)->inhRelations);
    case T_GrantStmt: {
        const GrantStmt* grant = castNode(GrantStmt, statement);
        return grant->objtype == OBJECT_TABLE && grant->targtype == ACL_TARGET_OBJECT
                   ? pg::elements<RangeVar>(grant->objects)
                   : Names{};
    }
    default:
        return {};
    }
}

} // namespace

// A name in that schema is refused even if it is free, since a layer could get it meanwhile.
void refuse_ddl_on_layers(Node* statement) {
    for (const RangeVar* name : tables_named_by(statement)) {
        if (name == nullptr) {
            continue;
        }
        const Oid table = pg::call([&] { return RangeVarGetRelid(name, NoLock, true); });
        const bool is_in_schema =
            name->schemaname != nullptr && strcmp(name->schemaname, kSchemaOfLayers) == 0;
        if (is_in_schema || model_of_layer(table) != InvalidOid) {
            refuse_change_to_layer(name->relname);
        }
    }
}

void drop_layers_among(const pg::Objects& dropped) {
    for (const pg::Object& object : dropped) {
        const Oid model =
            object.catalog == RelationRelationId ? model_of_layer(object.id) : InvalidOid;
        if (model != InvalidOid) {
            pg::lock(model, pg::ModelLock::work);
            drop_layers(model);
        }
    }
}

void drop_layers_of_domain(const AlterDomainStmt* statement) {
    const Oid domain = pg::call([&] {
        Type row = typenameType(nullptr, makeTypeNameFromNameList(statement->typeName), nullptr);
        const Oid id = typeTypeId(row);
        checkDomainOwner(row);
        ReleaseSysCache(row);
        return id;
    });
    drop_layers_among(pg::dropped_with({{TypeRelationId, domain}}));
}

} // namespace strata

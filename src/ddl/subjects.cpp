#include "ddl/subjects.h"

#include "catalog/busy.h"
#include "ddl/ddl.h"
#include "ddl/shadowing.h"
#include "define/widening.h"
#include "pg/compat.h"
#include "pg/nodes.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "storage/parts.h"
#include "tracking/inheritance.h"

extern "C" {
#include <catalog/index.h>
#include <catalog/namespace.h>
#include <catalog/objectaddress.h>
#include <catalog/pg_cast.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_policy.h>
#include <catalog/pg_proc.h>
#include <nodes/makefuncs.h>
#include <parser/parse_type.h>
#include <storage/lmgr.h>
#include <utils/syscache.h>
}

namespace strata {
namespace {

// InvalidOid unless the current user owns it. An index stands for its table.
Oid own_relation(const RangeVar* name) {
    Oid relid = lookup(name);
    if (const char kind = pg::relation_kind(relid);
        kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX) {
        relid = pg::call([&] { return IndexGetRelation(relid, true); });
    }
    return pg::is_owner(relid) && tracking::persistence_of(relid) != RELPERSISTENCE_TEMP
               ? relid
               : InvalidOid;
}

// The same for a qualified name, less its last parts.
Oid own_relation(Node* name, int parts_to_drop) {
    List* parts = castNode(List, name);
    const int length = list_length(parts) - parts_to_drop;
    return length < 1 ? InvalidOid : own_relation(pg::call([&] {
        return makeRangeVarFromNameList(list_truncate(list_copy(parts), length));
    }));
}

// For an object that is no relation and belongs to none. The statement itself reports any error.
std::optional<pg::Object> own_object(ObjectType type, Node* name) {
    ObjectAddress address{};
    const bool failed =
        pg::attempt([&] {
            pg::call([&] {
                Relation none = nullptr;
                address = get_object_address(type, name, &none, AccessShareLock, true);
                if (address.objectId != InvalidOid) {
                    check_object_ownership(GetUserId(), type, address, name, nullptr);
                    UnlockDatabaseObject(address.classId, address.objectId, 0, AccessShareLock);
                }
            });
        }).has_value();
    return failed || address.objectId == InvalidOid
               ? std::nullopt
               : std::optional(pg::Object{address.classId, address.objectId});
}

// How many parts of the object's name follow its relation's; nothing if it has no relation.
std::optional<int> parts_after_relation(ObjectType type) {
    switch (type) {
    case OBJECT_TABLE:
    case OBJECT_VIEW:
    case OBJECT_MATVIEW:
    case OBJECT_FOREIGN_TABLE:
    case OBJECT_SEQUENCE:
    case OBJECT_INDEX:
        return 0;
    case OBJECT_COLUMN:
    case OBJECT_POLICY:
    case OBJECT_RULE:
    case OBJECT_TABCONSTRAINT:
    case OBJECT_TRIGGER:
        return 1;
    default:
        return std::nullopt;
    }
}

class SubjectFinder {
public:
    Subjects find(Node* statement) {
        switch (nodeTag(statement)) {
        case T_AlterTableStmt:
            alter_table(castNode(AlterTableStmt, statement));
            break;
        case T_RenameStmt:
            rename(castNode(RenameStmt, statement));
            break;
        case T_DropStmt:
            drop(castNode(DropStmt, statement));
            break;
        case T_DropOwnedStmt:
            drop_owned(castNode(DropOwnedStmt, statement));
            break;
        case T_ViewStmt:
            touch_relation(own_relation(castNode(ViewStmt, statement)->view));
            break;
        case T_RuleStmt:
            touch_relation(own_relation(castNode(RuleStmt, statement)->relation));
            break;
        case T_CreateFunctionStmt:
            touch_functions(castNode(CreateFunctionStmt, statement)->funcname);
            break;
        case T_DefineStmt:
            if (const auto* define = castNode(DefineStmt, statement);
                define->kind == OBJECT_AGGREGATE) {
                touch_functions(define->defnames);
            }
            break;
        case T_AlterFunctionStmt:
            touch_functions(castNode(AlterFunctionStmt, statement)->func->objname);
            break;
        case T_AlterTSConfigurationStmt:
            touch_named(OBJECT_TSCONFIGURATION,
                        castNode(AlterTSConfigurationStmt, statement)->cfgname);
            break;
        case T_AlterTSDictionaryStmt:
            touch_named(OBJECT_TSDICTIONARY, castNode(AlterTSDictionaryStmt, statement)->dictname);
            break;
        case T_AlterEnumStmt: {
            const auto* alter = castNode(AlterEnumStmt, statement);
            touch_named(OBJECT_TYPE, alter->typeName);
            found_.effect = alter->oldVal == nullptr ? Effect::new_label : Effect::other_name;
            break;
        }
        case T_CreateCastStmt:
            touch_named(OBJECT_TYPE, castNode(CreateCastStmt, statement)->sourcetype);
            break;
        case T_CreatePolicyStmt:
            touch_relation(locks(own_relation(castNode(CreatePolicyStmt, statement)->table)));
            break;
        case T_AlterPolicyStmt:
            touch_relation(locks(own_relation(castNode(AlterPolicyStmt, statement)->table)));
            break;
        case T_IndexStmt:
            if (const auto* index = castNode(IndexStmt, statement); !index->concurrent) {
                locks(own_relation(index->relation));
            }
            break;
        case T_CreateTrigStmt:
            locks(own_relation(castNode(CreateTrigStmt, statement)->relation));
            break;
        case T_AlterObjectSchemaStmt: {
            const auto* move = castNode(AlterObjectSchemaStmt, statement);
            rename_object(move->objectType, move->relation, move->object);
            break;
        }
        case T_CreateStatsStmt:
            for (Node* from : pg::elements<Node>(castNode(CreateStatsStmt, statement)->relations)) {
                locks(IsA(from, RangeVar) ? own_relation(castNode(RangeVar, from)) : InvalidOid);
            }
            break;
        case T_CommentStmt: {
            const auto* comment = castNode(CommentStmt, statement);
            if (const std::optional<int> parts = parts_after_relation(comment->objtype)) {
                locks(own_relation(comment->object, *parts));
            }
            break;
        }
        default:
            break;
        }
        follow_cascade();
        touch_shadowed(shadowing_by(statement));
        return std::move(found_);
    }

private:
    Oid locks(Oid table) {
        if (table != InvalidOid) {
            found_.locked.insert(table);
        }
        return table;
    }

    void touch(const pg::Object& object) {
        if (object.id != InvalidOid && found_.touched.insert(object).second &&
            found_.name.empty()) {
            found_.name = pg::describe_object(object);
        }
    }

    void touch_relation(Oid relid) { touch({RelationRelationId, relid}); }

    void touch_shadowed(const Shadowing& shadowing) {
        for (const Oid view : shadowing.stored_queries) {
            found_.name = fmt("what \"{}\" names", shadowing.name);
            touch_relation(view);
        }
    }

    void touch_columns_of(Oid relid) {
        touch_relation(relid);
        touch({TypeRelationId, pg::class_row(relid).reltype});
    }

    template <typename Name>
    void touch_named(ObjectType type, Name* name) {
        Node* node = pg::as_node(name);
        if ((type == OBJECT_TYPE || type == OBJECT_DOMAIN) && IsA(node, List)) {
            node = pg::as_node(
                pg::call([&] { return makeTypeNameFromNameList(castNode(List, node)); }));
        }
        if (const std::optional<pg::Object> object = own_object(type, node)) {
            touch(*object);
        }
    }

    // Every function of that name, and those that may come to call a new one.
    void touch_functions(List* name) {
        // A restore makes every function before it has any model, and need not search them each
        // time.
        if (!catalog::is_busy() && catalog::all_models().empty()) {
            return;
        }
        const char* last = strVal(llast(name));
        std::vector<pg::Object> functions;
        pg::stream(
            {.text = "SELECT oid FROM pg_proc WHERE proname = $1",
             .args = {pg::Arg::parse(NAMEOID, last)}},
            [&](TupleTableSlot* row) {
                functions.push_back({ProcedureRelationId, DatumGetObjectId(row->tts_values[0])});
                return true;
            });
        std::ranges::copy(pg::functions_naming(last), std::back_inserter(functions));
        found_.name = fmt("function {}", last);
        for (const pg::Object& function : functions) {
            const Oid owner =
                atooid(pg::catalog_text(PROCOID, function.id, Anum_pg_proc_proowner).c_str());
            if (pg::call([&] { return has_privs_of_role(GetUserId(), owner); })) {
                touch(function);
            }
        }
    }

    // A change to a column recurses to the table's children.
    static std::vector<Oid> with_heirs(Oid table) {
        return pg::to_vector(pg::call([&] { return find_all_inheritors(table, NoLock, nullptr); }));
    }

    static std::optional<pg::Object> column_of(Oid table, const char* name) {
        const AttrNumber number = pg::call([&] { return get_attnum(table, name); });
        return number > 0 ? std::optional(pg::Object{RelationRelationId, table, number})
                          : std::nullopt;
    }

    void rewrite_column(Oid table, const char* name) {
        if (const std::optional<pg::Object> column = column_of(table, name)) {
            touch(*column);
            touch_columns_of(table);
            found_.rewritten.insert(*column);
        }
    }

    // Whether the command leaves every value as it is. Django casts the column to its new type.
    static bool only_lengthens(const pg::Object& column, const AlterTableCmd* command) {
        const auto* wanted = castNode(ColumnDef, command->def);
        Node* value = wanted->raw_default;
        bool is_longer = false;
        pg::attempt([&] {
            pg::call([&] {
                const List* own = list_make1(makeString(command->name));
                if (value != nullptr && IsA(value, TypeCast) &&
                    equal(castNode(TypeCast, value)->typeName, wanted->typeName)) {
                    value = castNode(TypeCast, value)->arg;
                }
                if (wanted->collClause != nullptr ||
                    (value != nullptr &&
                     !(IsA(value, ColumnRef) && equal(castNode(ColumnRef, value)->fields, own)))) {
                    return;
                }
                FormData_pg_attribute from{};
                FormData_pg_attribute to{};
                get_atttypetypmodcoll(column.id, static_cast<AttrNumber>(column.column),
                                      &from.atttypid, &from.atttypmod, &from.attcollation);
                typenameTypeIdAndMod(nullptr, wanted->typeName, &to.atttypid, &to.atttypmod);
                to.attcollation = get_typcollation(to.atttypid);
                is_longer = is_longer_varchar(from, to);
            });
        });
        return is_longer;
    }

    void alter_column(Oid table, const AlterTableCmd* command) {
        const bool retypes = command->subtype == AT_AlterColumnType;
        const bool drops = command->subtype == AT_DropColumn;
        for (const Oid member : with_heirs(table)) {
            if (command->subtype == AT_AddColumn) {
                touch_columns_of(member);
                continue;
            }
            const std::optional<pg::Object> column = column_of(member, command->name);
            if (!column) {
                continue;
            }
            if (drops) {
                found_.dropped.insert(*column);
            } else if (retypes && only_lengthens(*column, command)) {
                touch(*column);
            } else {
                rewrite_column(member, command->name);
            }
            if ((retypes || (drops && command->behavior == DROP_RESTRICT)) &&
                model_of_table(member) == InvalidOid) {
                found_.retyped.insert(*column);
            }
        }
    }

    void alter_table(const AlterTableStmt* alter) {
        const Oid table = locks(own_relation(alter->relation));
        if (table == InvalidOid || alter->objtype == OBJECT_INDEX) {
            return;
        }
        found_.effect = Effect::table;
        for (const AlterTableCmd* command : pg::elements<AlterTableCmd>(alter->cmds)) {
            switch (command->subtype) {
            case AT_AddColumn:
            case AT_DropColumn:
            case AT_AlterColumnType:
                alter_column(table, command);
                break;
            case AT_ChangeOwner:
                if (const auto definition = catalog::find_definition(table)) {
                    touch_relation(definition->stored_query.value_or(InvalidOid));
                }
                touch_relation(table);
                break;
            case AT_EnableRowSecurity:
            case AT_DisableRowSecurity:
            case AT_ForceRowSecurity:
            case AT_NoForceRowSecurity:
                touch_relation(table);
                break;
            case AT_SetRelOptions:
            case AT_ResetRelOptions: // security_invoker
                touch_relation(pg::relation_kind(table) == RELKIND_VIEW ? table : InvalidOid);
                break;
            default:
                if (pg::compat::is_set_expression(command)) {
                    alter_column(table, command);
                    for (const Oid parent : tracking::with_ancestors(table)) {
                        rewrite_column(parent, command->name);
                    }
                }
            }
        }
    }

    void rename(const RenameStmt* statement) {
        const ObjectType type = statement->renameType;
        if (type == OBJECT_SCHEMA) {
            rename_object(type, nullptr,
                          pg::as_node(pg::call([&] { return makeString(statement->subname); })));
            found_.touched = pg::dropped_with(found_.touched);
        } else if (type != OBJECT_COLUMN && type != OBJECT_ATTRIBUTE) {
            rename_object(type, statement->relation, statement->object);
        } else if (const Oid table = locks(own_relation(statement->relation));
                   table != InvalidOid) {
            found_.effect = Effect::column_name;
            for (const Oid member : with_heirs(table)) {
                touch_columns_of(member);
            }
        }
    }

    void rename_object(ObjectType type, const RangeVar* relation, Node* name) {
        constexpr ObjectType kNamedInQueries[] = {
            OBJECT_AGGREGATE, OBJECT_COLLATION,       OBJECT_DOMAIN,
            OBJECT_FUNCTION,  OBJECT_OPERATOR,        OBJECT_ROUTINE,
            OBJECT_SCHEMA,    OBJECT_TSCONFIGURATION, OBJECT_TYPE};
        const Oid table = locks(own_relation(relation));
        if (parts_after_relation(type) == 0 && type != OBJECT_INDEX) {
            touch_relation(table);
        } else if (std::ranges::count(kNamedInQueries, type) != 0) {
            touch_named(type, name);
        }
        found_.effect = relation != nullptr || type == OBJECT_SCHEMA ? Effect::relation_name
                                                                     : Effect::other_name;
    }

    void drop(const DropStmt* statement) {
        const ObjectType type = statement->removeType;
        const std::optional<int> parts = parts_after_relation(type);
        for (Node* name : pg::elements<Node>(statement->objects)) {
            if (!parts) {
                // A layer's column may still have a type that its source has given up.
                const bool may_matter =
                    statement->behavior == DROP_CASCADE || type == OBJECT_CAST ||
                    type == OBJECT_FUNCTION || type == OBJECT_ROUTINE || type == OBJECT_TYPE ||
                    type == OBJECT_DOMAIN || type == OBJECT_COLLATION || type == OBJECT_EXTENSION;
                if (const auto object = may_matter ? own_object(type, name) : std::nullopt) {
                    found_.dropped.insert(*object);
                }
            } else if (const Oid table =
                           statement->concurrent ? InvalidOid : locks(own_relation(name, *parts));
                       type == OBJECT_POLICY) {
                touch_relation(table);
            } else if (table != InvalidOid && *parts == 0 && type != OBJECT_INDEX) {
                found_.dropped.insert({RelationRelationId, table});
            }
        }
    }

    void drop_owned(const DropOwnedStmt* statement) {
        found_.name = "what a role owned";
        for (const RoleSpec* name : pg::elements<RoleSpec>(statement->roles)) {
            const Oid role = pg::call([&] { return get_rolespec_oid(name, true); });
            if (!pg::call([&] { return has_privs_of_role(GetUserId(), role); })) {
                continue;
            }
            pg::stream({.text = "SELECT classid, objid FROM pg_shdepend "
                                "WHERE dbid = $1 AND refobjid = $2 AND deptype IN ('o', 'r')",
                        .args = {{OIDOID, MyDatabaseId}, {OIDOID, role}}},
                       [&](TupleTableSlot* row) {
                           // A policy that names the role loses it, and goes if it names no other.
                           const pg::Object object{DatumGetObjectId(row->tts_values[0]),
                                                   DatumGetObjectId(row->tts_values[1])};
                           (object.catalog == PolicyRelationId ? found_.touched : found_.dropped)
                               .insert(object);
                           return true;
                       });
        }
    }

    static bool is_named_in_body(const pg::Object& object) {
        const std::string name = pg::catalog_text(RELOID, object.id, Anum_pg_class_relname);
        return object.catalog == RelationRelationId && !catalog::is_busy() &&
               (pg::relation_kind(object.id) == RELKIND_VIEW ||
                !catalog::readers_of(object.id).empty()) &&
               !pg::functions_naming(name.c_str()).empty();
    }

    // A drop may take a column or a policy from a table that stays, or a function or a table from
    // the bodies that name it.
    void follow_cascade() {
        found_.dropped = pg::dropped_with(found_.dropped);
        for (const pg::Object& object : found_.dropped) {
            if (object.catalog == RelationRelationId && object.column != 0) {
                touch_columns_of(object.id);
                found_.effect = Effect::table;
            } else if (object.catalog == PolicyRelationId || object.catalog == CastRelationId ||
                       object.catalog == ProcedureRelationId || is_named_in_body(object)) {
                touch(object);
            }
        }
    }

    Subjects found_;
};

} // namespace

Subjects subjects_of(Node* statement) {
    return SubjectFinder().find(statement);
}

} // namespace strata

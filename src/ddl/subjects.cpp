#include "ddl/subjects.h"

#include "ddl/ddl.h"
#include "pg/compat.h"
#include "pg/dismantling.h"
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
#include <catalog/pg_inherits.h>
#include <catalog/pg_policy.h>
#include <catalog/pg_proc.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <storage/lmgr.h>
#include <utils/fmgroids.h>
}

namespace strata {
namespace {

using Aspect = Subject::Aspect;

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
            if (const auto* view = castNode(ViewStmt, statement); view->replace) {
                replace_view(view->view);
            }
            break;
        case T_RuleStmt:
            replace_view(castNode(RuleStmt, statement)->relation);
            break;
        case T_CreateFunctionStmt:
            if (const auto* create = castNode(CreateFunctionStmt, statement); create->replace) {
                replace_function(create->funcname);
            }
            break;
        case T_DefineStmt:
            if (const auto* define = castNode(DefineStmt, statement); define->replace) {
                replace_function(define->defnames);
            }
            break;
        case T_AlterFunctionStmt:
            replace_function(castNode(AlterFunctionStmt, statement)->func->objname);
            break;
        case T_AlterTSConfigurationStmt:
            add_named(OBJECT_TSCONFIGURATION,
                      castNode(AlterTSConfigurationStmt, statement)->cfgname, Aspect::code);
            break;
        case T_AlterTSDictionaryStmt:
            add_named(OBJECT_TSDICTIONARY, castNode(AlterTSDictionaryStmt, statement)->dictname,
                      Aspect::code);
            break;
        case T_AlterEnumStmt: {
            const auto* alter = castNode(AlterEnumStmt, statement);
            add_named(OBJECT_TYPE,
                      pg::call([&] { return makeTypeNameFromNameList(alter->typeName); }),
                      alter->oldVal != nullptr ? Aspect::shape : Aspect::members);
            break;
        }
        case T_CreatePolicyStmt:
            change_access(locks(own_relation(castNode(CreatePolicyStmt, statement)->table)));
            break;
        case T_AlterPolicyStmt:
            change_access(locks(own_relation(castNode(AlterPolicyStmt, statement)->table)));
            break;
        case T_IndexStmt:
            if (const auto* index = castNode(IndexStmt, statement); !index->concurrent) {
                locks(own_relation(index->relation));
            }
            break;
        case T_CreateTrigStmt:
            locks(own_relation(castNode(CreateTrigStmt, statement)->relation));
            break;
        case T_AlterObjectSchemaStmt:
            locks(own_relation(castNode(AlterObjectSchemaStmt, statement)->relation));
            break;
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
        return std::move(found_);
    }

private:
    Oid locks(Oid table) {
        if (table != InvalidOid) {
            found_.locked.insert(table);
        }
        return table;
    }

    template <typename Name>
    void add_named(ObjectType type, Name* name, Aspect aspect) {
        if (const std::optional<pg::Object> object = own_object(type, pg::as_node(name))) {
            found_.changed.push_back({*object, aspect});
        }
    }

    // A restore creates policies after it has loaded the models that were built under them.
    void change_access(Oid relid) {
        if (relid != InvalidOid && !pg::is_restoring()) {
            found_.changed.push_back({{RelationRelationId, relid}, Aspect::access});
        }
    }

    void change_shape(Oid relid, bool is_rewritten) {
        if (const Oid type = pg::class_row(relid).reltype; type != InvalidOid) {
            found_.changed.push_back({{TypeRelationId, type}, Aspect::shape, is_rewritten});
        }
    }

    // The restored catalog describes the real view, not its stand-in.
    void replace_view(const RangeVar* name) {
        const Oid view = own_relation(name);
        if (pg::relation_kind(view) == RELKIND_VIEW &&
            !(pg::is_restoring() && pg::is_stand_in(view))) {
            found_.changed.push_back({{RelationRelationId, view}, Aspect::view});
        }
    }

    // Takes every function of that name. Their fingerprints tell afterwards which one was meant.
    void replace_function(List* name) {
        pg::stream(
            {.text =
                 "SELECT oid FROM pg_proc WHERE proname = $1 AND pg_has_role(proowner, 'USAGE')",
             .args = {pg::Arg::parse(NAMEOID, strVal(llast(name)))}},
            [&](TupleTableSlot* row) {
                found_.changed.push_back(
                    {{ProcedureRelationId, DatumGetObjectId(row->tts_values[0])}, Aspect::code});
                return true;
            });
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
            found_.changed.push_back({*column, Aspect::values});
            change_shape(table, true);
        }
    }

    void alter_column(Oid table, const AlterTableCmd* command) {
        for (const Oid member : with_heirs(table)) {
            if (command->subtype == AT_AddColumn) {
                change_shape(member, false);
            } else if (command->subtype != AT_DropColumn) {
                rewrite_column(member, command->name);
                if (const auto column = column_of(member, command->name);
                    column && command->subtype == AT_AlterColumnType &&
                    model_of_table(member) == InvalidOid) {
                    found_.retyped.insert(*column);
                }
            } else if (const std::optional<pg::Object> column = column_of(member, command->name)) {
                found_.dropped.insert(*column);
            }
        }
    }

    void alter_table(const AlterTableStmt* alter) {
        const Oid table = locks(own_relation(alter->relation));
        if (table == InvalidOid || alter->objtype == OBJECT_INDEX) {
            return;
        }
        for (const AlterTableCmd* command : pg::elements<AlterTableCmd>(alter->cmds)) {
            switch (command->subtype) {
            case AT_AddColumn:
            case AT_DropColumn:
            case AT_AlterColumnType:
                alter_column(table, command);
                break;
            case AT_ChangeOwner:
                if (const auto definition = catalog::find_definition(table)) {
                    change_access(definition->stored_query.value_or(InvalidOid));
                }
                change_access(table);
                break;
            case AT_EnableRowSecurity:
            case AT_DisableRowSecurity:
            case AT_ForceRowSecurity:
            case AT_NoForceRowSecurity:
                change_access(table);
                break;
            case AT_SetRelOptions:
            case AT_ResetRelOptions: // security_invoker
                change_access(pg::relation_kind(table) == RELKIND_VIEW ? table : InvalidOid);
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
        const Oid table = locks(own_relation(statement->relation));
        if (table == InvalidOid ||
            (statement->renameType != OBJECT_COLUMN && statement->renameType != OBJECT_ATTRIBUTE)) {
            return;
        }
        for (const Oid member : with_heirs(table)) {
            if (const std::optional<pg::Object> column = column_of(member, statement->subname)) {
                found_.changed.push_back({*column, Aspect::name});
                change_shape(member, false);
            }
        }
    }

    void drop(const DropStmt* statement) {
        const ObjectType type = statement->removeType;
        const std::optional<int> parts = parts_after_relation(type);
        for (Node* name : pg::elements<Node>(statement->objects)) {
            if (!parts) {
                if (const auto object = statement->behavior == DROP_CASCADE ? own_object(type, name)
                                                                            : std::nullopt) {
                    found_.dropped.insert(*object);
                }
            } else if (const Oid table =
                           statement->concurrent ? InvalidOid : locks(own_relation(name, *parts));
                       type == OBJECT_POLICY) {
                change_access(table);
            } else if (table != InvalidOid && *parts == 0 && type != OBJECT_INDEX) {
                found_.dropped.insert({RelationRelationId, table});
            }
        }
    }

    void drop_owned(const DropOwnedStmt* statement) {
        for (const RoleSpec* name : pg::elements<RoleSpec>(statement->roles)) {
            const Oid role = pg::call([&] { return get_rolespec_oid(name, true); });
            if (!pg::call([&] { return has_privs_of_role(GetUserId(), role); })) {
                continue;
            }
            pg::stream({.text = "SELECT classid, objid FROM pg_shdepend "
                                "WHERE dbid = $1 AND refobjid = $2 AND deptype = 'o'",
                        .args = {{OIDOID, MyDatabaseId}, {OIDOID, role}}},
                       [&](TupleTableSlot* row) {
                           found_.dropped.insert({DatumGetObjectId(row->tts_values[0]),
                                                  DatumGetObjectId(row->tts_values[1])});
                           return true;
                       });
        }
    }

    // A drop may take a column or a policy from a table that stays.
    void follow_cascade() {
        found_.dropped = pg::dropped_with(found_.dropped);
        for (const pg::Object& object : found_.dropped) {
            if (object.catalog == RelationRelationId && object.column != 0) {
                change_shape(object.id, false);
            } else if (object.catalog == PolicyRelationId && !pg::is_restoring()) {
                found_.changed.push_back({object, Aspect::access});
            }
        }
    }

    Subjects found_;
};

// Guarded. Every value in a query has its origin in a node of one of these kinds.
bool yields_one_of(Node* node, const std::set<Oid>& types) {
    return (IsA(node, Var) || IsA(node, Const) || IsA(node, FuncExpr) || IsA(node, OpExpr) ||
            IsA(node, Aggref) || IsA(node, RowExpr) || IsA(node, CoerceViaIO)) &&
           types.contains(exprType(node));
}

// Guarded.
bool lists_members_of(Node* node, Oid type) {
    const Oid function = IsA(node, FuncExpr) ? castNode(FuncExpr, node)->funcid : InvalidOid;
    return (function == F_ENUM_FIRST || function == F_ENUM_LAST ||
            function == F_ENUM_RANGE_ANYENUM || function == F_ENUM_RANGE_ANYENUM_ANYENUM) &&
           exprType(static_cast<Node*>(linitial(castNode(FuncExpr, node)->args))) == type;
}

} // namespace

Subjects subjects_of(Node* statement) {
    return SubjectFinder().find(statement);
}

std::optional<std::string> fingerprint(const Subject& subject) {
    const char* query = nullptr;
    if (subject.aspect == Aspect::view) {
        query = "SELECT ROW(pg_get_viewdef(oid), reloptions) FROM pg_class WHERE oid = $1";
    } else if (subject.object.catalog == ProcedureRelationId) {
        query =
            "SELECT ROW(prolang, prosrc, probin, pg_get_function_sqlbody(oid), pg_get_function_arguments(oid), "
            "proisstrict, prosecdef, provolatile, proconfig, (SELECT a FROM pg_aggregate a WHERE aggfnoid = $1)) "
            "FROM pg_proc WHERE oid = $1";
    } else if (subject.object.catalog == TypeRelationId && !subject.is_rewritten) {
        query =
            "SELECT ROW(ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = $1 ORDER BY enumsortorder), "
            "ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 ORDER BY attnum)) "
            "FROM pg_type WHERE oid = $1";
    }
    if (query == nullptr) {
        return std::nullopt;
    }
    return pg::select_value({.text = query, .args = {{OIDOID, subject.object.id}}}).value_or("");
}

pg::Objects reached_by(const Subject& subject) {
    if (subject.aspect != Aspect::shape && subject.aspect != Aspect::members) {
        return pg::computed_from({subject.object});
    }
    const std::set<Oid> types = pg::types_holding(subject.object.id);
    return pg::computed_from(pg::expressions_with(types, [&](Node* node) {
        return subject.aspect == Aspect::shape ? yields_one_of(node, types)
                                               : lists_members_of(node, subject.object.id);
    }));
}

} // namespace strata

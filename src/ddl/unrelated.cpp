#include "ddl/unrelated.h"

#include "catalog/busy.h"
#include "ddl/ddl.h"
#include "ddl/subjects.h"
#include "pg/dependencies.h"
#include "pg/dismantling.h"
#include "pg/nodes.h"
#include "pg/sql.h"
#include "tracking/inheritance.h"

extern "C" {
#include <catalog/namespace.h>
}

namespace strata {
namespace {

const Node* passing_statement = nullptr;

// Adds the tables that a part of CREATE TABLE or ALTER TABLE names.
void add_named_tables(const Node* part, std::set<Oid>& tables) {
    if (part == nullptr) {
        return;
    }
    if (IsA(part, List)) {
        for (const Node* element : pg::elements<Node>(reinterpret_cast<const List*>(part))) {
            add_named_tables(element, tables);
        }
    } else if (IsA(part, RangeVar)) {
        tables.insert(lookup(reinterpret_cast<const RangeVar*>(part)));
    } else if (IsA(part, AlterTableCmd)) {
        add_named_tables(reinterpret_cast<const AlterTableCmd*>(part)->def, tables);
    } else if (IsA(part, ColumnDef)) {
        add_named_tables(pg::as_node(reinterpret_cast<const ColumnDef*>(part)->constraints),
                         tables);
    } else if (IsA(part, Constraint)) {
        tables.insert(lookup(reinterpret_cast<const Constraint*>(part)->pktable));
    } else if (IsA(part, PartitionCmd)) {
        tables.insert(lookup(reinterpret_cast<const PartitionCmd*>(part)->name));
    }
}

// subjects_of() has only the user's own, but the owner of a schema may drop anybody's in it.
void add_dropped_relations(const DropStmt* drop, std::set<Oid>& relations) {
    constexpr std::array kKinds = {OBJECT_TABLE, OBJECT_VIEW, OBJECT_MATVIEW, OBJECT_FOREIGN_TABLE};
    if (std::ranges::count(kKinds, drop->removeType) > 0) {
        for (List* name : pg::elements<List>(drop->objects)) {
            relations.insert(lookup(pg::call([&] { return makeRangeVarFromNameList(name); })));
        }
    }
}

// Nothing for a kind of statement whose reach is not known.
std::optional<Subjects> touched_by(Node* statement) {
    Subjects touched;
    switch (nodeTag(statement)) {
    case T_CreateStmt:
        add_named_tables(pg::as_node(castNode(CreateStmt, statement)->inhRelations),
                         touched.locked);
        add_named_tables(pg::as_node(castNode(CreateStmt, statement)->tableElts), touched.locked);
        return touched;
    case T_AlterTableStmt:
        touched.locked.insert(lookup(castNode(AlterTableStmt, statement)->relation));
        add_named_tables(pg::as_node(castNode(AlterTableStmt, statement)->cmds), touched.locked);
        return touched;
    case T_GrantStmt:
        add_named_tables(pg::as_node(castNode(GrantStmt, statement)->objects), touched.locked);
        return castNode(GrantStmt, statement)->targtype == ACL_TARGET_OBJECT
                   ? std::optional(touched)
                   : std::nullopt;
    case T_CreateTrigStmt:
        touched.locked.insert(lookup(castNode(CreateTrigStmt, statement)->relation));
        return touched;
    case T_DropStmt:
        touched = subjects_of(statement);
        add_dropped_relations(castNode(DropStmt, statement), touched.locked);
        return touched;
    case T_RenameStmt:
        return castNode(RenameStmt, statement)->relation != nullptr
                   ? std::optional(subjects_of(statement))
                   : std::nullopt;
    case T_AlterEnumStmt:
    case T_AlterFunctionStmt:
    case T_CommentStmt:
    case T_CreateFunctionStmt:
    case T_CreatePolicyStmt:
    case T_IndexStmt:
    case T_ViewStmt:
        return subjects_of(statement);
    default:
        return std::nullopt;
    }
}

// All that could be dropped or changed along with the subjects.
pg::Objects reach_of(const Subjects& subjects) {
    pg::Objects objects = subjects.dropped;
    for (const Oid table : subjects.locked) {
        if (table == InvalidOid) {
            continue;
        }
        for (const Oid member : tracking::with_descendants(table, NoLock)) {
            for (const Oid relative : tracking::with_ancestors(member)) {
                objects.insert({RelationRelationId, relative});
            }
        }
    }
    objects = pg::dropped_with(objects);
    objects.insert(subjects.touched.begin(), subjects.touched.end());
    return pg::computed_from(objects);
}

bool may_be_known(const pg::Object& object) {
    return object.catalog == RelationRelationId &&
           pg::select_value(
               {.text = "SELECT true FROM pg_class WHERE oid = $1 AND ("
                        "relnamespace = 'strata'::regnamespace "
                        "OR array_to_string(reloptions, ',') LIKE '%security_invoker%' "
                        "OR EXISTS (SELECT FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid "
                        "WHERE tgrelid = $1 AND pronamespace = 'strata'::regnamespace))",
                .args = {{OIDOID, object.id}}});
}

} // namespace

// A restore loads the catalog before it creates the triggers.
bool let_pass_if_unrelated(Node* statement) {
    passing_statement = nullptr;
    if (catalog::is_busy() && !pg::is_restoring()) {
        const std::optional<Subjects> touched = touched_by(statement);
        if (touched && std::ranges::none_of(reach_of(*touched), may_be_known)) {
            passing_statement = statement;
        }
    }
    return passing_statement != nullptr;
}

bool is_let_pass(const Node* statement) {
    return statement == passing_statement && catalog::is_busy();
}

} // namespace strata

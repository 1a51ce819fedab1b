#include "ddl/lost_queries.h"

#include "catalog/busy.h"
#include "catalog/fingerprints.h"
#include "catalog/lags.h"
#include "catalog/update.h"
#include "ddl/subjects.h"
#include "define/lost_query.h"
#include "pg/dismantling.h"
#include "pg/locks.h"

namespace strata {
namespace {

void before_dropping_sources(Node* statement) {
    constexpr ObjectType kSources[] = {OBJECT_TABLE, OBJECT_VIEW, OBJECT_MATVIEW,
                                       OBJECT_FOREIGN_TABLE};
    const auto* drop = castNode(DropStmt, statement);
    if (drop->behavior != DROP_CASCADE || std::ranges::count(kSources, drop->removeType) == 0) {
        return;
    }
    const pg::Objects dropped = subjects_of(statement).dropped;
    for (const catalog::Definition& definition : catalog::all_definitions()) {
        if (dropped.contains({RelationRelationId, definition.stored_query.value_or(InvalidOid)})) {
            remember_relations(definition);
            catalog::call_worker_for(definition.model);
        }
    }
}

// Without a query there is no fingerprint that would show what the statement does to the rows.
void distrust_if_altered(Oid model, Node* statement) {
    const pg::Objects touched = subjects_of(statement).touched;
    if (std::ranges::none_of(catalog::inputs_of(model), [&](const catalog::Input& input) {
            return touched.contains({RelationRelationId, input.input});
        })) {
        return;
    }
    pg::lock(model, pg::ModelLock::work);
    if (std::optional<catalog::Fingerprints> row = catalog::find_fingerprints(model)) {
        row->before_renames = {};
        catalog::save_fingerprints(*row);
    }
}

} // namespace

void watch_lost_queries(Node* statement) {
    // Those that can put a relation under a name, or alter one.
    constexpr NodeTag kConcerned[] = {
        T_CreateStmt, T_CreateTableAsStmt,     T_CreateForeignTableStmt, T_ViewStmt,
        T_RenameStmt, T_AlterObjectSchemaStmt, T_AlterTableStmt};
    if (catalog::awaits_update() || pg::is_restoring()) {
        return;
    }
    if (IsA(statement, DropStmt)) {
        before_dropping_sources(statement);
    } else if (std::ranges::count(kConcerned, nodeTag(statement)) != 0 &&
               !(IsA(statement, CreateTableAsStmt) && catalog::is_busy())) {
        for (const catalog::Definition& definition : catalog::all_definitions()) {
            if (!definition.stored_query) {
                distrust_if_altered(definition.model, statement);
                catalog::call_worker_for(definition.model);
            }
        }
    }
}

} // namespace strata

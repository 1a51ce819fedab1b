#include "tracking/tracking.h"

#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/text.h"
#include "tracking/inheritance.h"
#include "tracking/triggers.h"

extern "C" {
#include <catalog/catalog.h>
#include <catalog/dependency.h>
}

namespace strata::tracking {
namespace {

// What the relation is, if that keeps triggers from seeing all that happens to it.
const char* untrackable_as(Oid relid) {
    switch (pg::relation_kind(relid)) {
    case RELKIND_RELATION:
    case RELKIND_PARTITIONED_TABLE:
    case RELKIND_MATVIEW: // an event trigger sees its REFRESH
        break;
    case RELKIND_FOREIGN_TABLE:
        return "a foreign table";
    default:
        return "not a table";
    }
    if (IsCatalogRelationOid(relid)) {
        return "a system catalog";
    }
    if (persistence_of(relid) == RELPERSISTENCE_UNLOGGED) {
        return "an unlogged table, which a crash empties";
    }
    if (pg::call([&] { return getExtensionOfObject(RelationRelationId, relid); }) != InvalidOid) {
        return "an extension's table, whose triggers a dump leaves out";
    }
    if (pg::is_distributed(relid)) {
        return "a distributed table, whose writes go to its shards";
    }
    return nullptr;
}

// Whether this transaction has given the source a reader, or changed how one reads it.
bool has_new_reader(Oid source) {
    std::vector<catalog::Input> committed;
    pg::with_snapshot(pg::SnapshotMode::latest, [&] {
        pg::call([] {
            PushCopiedSnapshot(GetActiveSnapshot());
            GetActiveSnapshot()->curcid = FirstCommandId;
        });
        committed = catalog::readers_of(source, pg::SnapshotMode::statement);
        pg::call([] { PopActiveSnapshot(); });
    });
    return std::ranges::any_of(catalog::readers_of(source), [&](const catalog::Input& input) {
        return input.tracked && std::ranges::find(committed, input) == committed.end();
    });
}

} // namespace

std::optional<std::string> obstacle(Oid source) {
    if (const char* what = untrackable_as(source)) {
        return fmt("it is {}", what);
    }
    for (const Oid parent : with_ancestors(source)) {
        if (parent != source && catalog::is_model(parent)) {
            return fmt("it is a partition of model \"{}\"", pg::name_of(parent));
        }
    }
    for (const Oid member : with_descendants(source, AccessShareLock)) {
        if (const char* what = untrackable_as(member)) {
            return fmt("it includes \"{}\", {}", pg::name_of(member), what);
        }
    }
    return std::nullopt;
}

void require_may_track(Oid source) {
    if (!pg::has_privilege(source, ACL_TRIGGER)) {
        pg::raise({.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
                   .message = fmt("permission denied to track table {}", pg::name_of(source)),
                   .detail = "Tracking puts triggers on the tables that the query reads.",
                   .hint = fmt("Ask its owner to GRANT TRIGGER ON {} TO {}.", pg::sql_name(source),
                               pg::quoted(pg::role_name(GetUserId())))});
    }
}

// A writer that does not know of a reader logs nothing for it. So a new reader waits for the open
// writers, and keeps others out until it has committed. One that leaves need not.
void update(Oid source) {
    if (pg::relation_kind(source) == '\0' || catalog::is_model(source)) {
        return;
    }

    // Or the last two readers could leave at once, and each keep the triggers for the other.
    pg::lock(source, pg::ModelLock::work);

    const LOCKMODE lock = has_new_reader(source) ? ShareRowExclusiveLock : AccessShareLock;
    for (const Oid member : with_descendants(source, lock)) {
        fit_triggers(member);
    }
}

} // namespace strata::tracking

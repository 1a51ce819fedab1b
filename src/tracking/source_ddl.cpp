// An event trigger is told that a table was dropped, but no longer whose partition it was or what
// it held; and a cascade names no table beforehand. So an object access hook writes down each move
// as it happens, and the event trigger at the end of the command acts on them, when the catalogs
// are consistent again.
//
// A restore creates and attaches tables before it loads the extension's catalog, and creates the
// triggers after. Nothing here reacts to what it does in between.
#include "tracking/source_ddl.h"

#include "pg/dismantling.h"
#include "pg/inherits.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/settings.h"
#include "tracking/bulk_changes.h"
#include "tracking/inheritance.h"
#include "tracking/tracking.h"
#include "tracking/triggers.h"

extern "C" {
#include <catalog/namespace.h>
#include <catalog/objectaccess.h>
#include <catalog/pg_inherits.h>
}

namespace strata::tracking {
namespace {

// A table that has joined or left a parent.
struct Move {
    TransactionId by;
    Membership membership;
    bool dropped_with_rows = false;
};

std::vector<Move>* moves = nullptr;
object_access_hook_type next_hook = nullptr;

void record(Oid table, Oid parent, bool dropped_with_rows) {
    if (!moves->empty() && !TransactionIdIsCurrentTransactionId(moves->back().by)) {
        std::erase_if(
            *moves, [](const Move& move) { return !TransactionIdIsCurrentTransactionId(move.by); });
    }
    moves->push_back({pg::call([] { return GetCurrentTransactionId(); }),
                      membership_of(table, parent), dropped_with_rows});
}

bool is_lasting_table(Oid relid) {
    const char kind = pg::relation_kind(relid);
    return (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
            kind == RELKIND_FOREIGN_TABLE) &&
           persistence_of(relid) != RELPERSISTENCE_TEMP;
}

// The tables below it were dropped first.
void record_drop(Oid table) {
    for (const Oid parent : pg::parents_of(table)) {
        record(table, parent,
               has_pages(table) || std::ranges::any_of(*moves, [&](const Move& move) {
                   return move.membership.parent == table && move.dropped_with_rows;
               }));
    }
}

void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* detail) {
    if (next_hook != nullptr) {
        next_hook(access, catalog, object, column, detail);
    }
    const bool moved = access == OAT_POST_ALTER && catalog == InheritsRelationId;
    if (!moved && (access != OAT_DROP || catalog != RelationRelationId || column != 0)) {
        return;
    }
    pg::entry([&] {
        if (!is_lasting_table(object)) {
            return;
        }
        if (moved) {
            record(object, static_cast<ObjectAccessPostAlter*>(detail)->auxiliary_id, false);
        } else {
            record_drop(object);
        }
    });
}

std::string opt_out(const catalog::Input& input) {
    return fmt("strata.set_input({}, {}, track => false)", pg::regclass_literal(input.model),
               pg::regclass_literal(input.input));
}

void require_trackable(Oid table) {
    const std::vector<catalog::Input> trackers = trackers_of(table);
    if (const auto why = trackers.empty() ? std::nullopt : obstacle(table)) {
        const catalog::Input& input = trackers.front();
        pg::raise({.code = ERRCODE_FEATURE_NOT_SUPPORTED,
                   .message = fmt("cannot track changes to \"{}\": {}", pg::name_of(table), *why),
                   .detail = fmt("Model \"{}\" tracks table \"{}\".", pg::name_of(input.model),
                                 pg::name_of(input.input)),
                   .hint = fmt("Stop tracking it first, with {}.", opt_out(input))});
    }
}

void follow(const Move& move) {
    const auto& [table, parent, bound] = move.membership;
    if (pg::relation_kind(parent) == '\0' || trackers_of(parent).empty()) {
        return;
    }
    if (pg::relation_kind(table) == '\0') {
        if (move.dropped_with_rows) {
            note_move(move.membership, true);
        }
        return;
    }
    const std::vector<Oid> parents = pg::parents_of(table);
    const bool joined = std::ranges::find(parents, parent) != parents.end();
    if (joined) {
        require_trackable(table);
    }
    for (const Oid member : with_descendants(table, ShareRowExclusiveLock)) {
        fit_triggers(member);
    }
    if (is_loaded(table)) {
        note_move(joined ? membership_of(table, parent) : move.membership, !joined);
    }
}

Oid find_table(const RangeVar* name) {
    return pg::call([&] { return RangeVarGetRelid(name, NoLock, true); });
}

void note_if_disabled(Oid table) {
    if (has_disabled_trigger(table)) {
        note_truncation(table);
    }
}

void refuse_tampering(const char* verb, const RangeVar* table_name, const char* trigger) {
    const Oid table = is_tracking_trigger(trigger) ? find_table(table_name) : InvalidOid;
    if (pg::relation_kind(table) != RELKIND_RELATION) {
        return;
    }
    if (pg::may_dismantle()) {
        note_truncation(table);
    } else if (const std::vector<catalog::Input> trackers = trackers_of(table); !trackers.empty()) {
        pg::raise(
            {.code = ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
             .message = fmt("cannot {} trigger {} on table {} because model {} tracks it", verb,
                            trigger, pg::name_of(table), pg::name_of(trackers.front().model)),
             .hint = fmt("Stop tracking it with {}. Or set strata.allow_writes, and the next "
                         "refresh restores the trigger and rebuilds the model.",
                         opt_out(trackers.front()))});
    }
}

// DISABLE TRIGGER ALL is how loaders, and pg_dump, get around foreign keys. It is not refused, and
// tracking goes on.
void after_alter_table(const AlterTableStmt* command) {
    for (int i = 0; i < list_length(command->cmds); ++i) {
        const auto* step = list_nth_node(AlterTableCmd, command->cmds, i);
        switch (step->subtype) {
        case AT_DisableTrig:
            refuse_tampering("disable", command->relation, step->name);
            break;
        case AT_EnableTrig:
        case AT_EnableReplicaTrig:
        case AT_EnableTrigAll:
        case AT_EnableTrigUser:
        case AT_DisableTrigAll:
        case AT_DisableTrigUser:
            if (const Oid table = find_table(command->relation);
                table != InvalidOid && !trackers_of(table).empty()) {
                rearm_triggers(table, step->name == nullptr && !pg::settings::allow_writes);
                note_if_disabled(table);
            }
            break;
        case AT_SetUnLogged:
            require_trackable(find_table(command->relation));
            break;
        default:
            break;
        }
    }
}

void guard_triggers(const Node* command) {
    if (IsA(command, AlterTableStmt)) {
        after_alter_table(reinterpret_cast<const AlterTableStmt*>(command));
    } else if (IsA(command, DropStmt)) {
        const auto* drop = reinterpret_cast<const DropStmt*>(command);
        if (drop->removeType == OBJECT_TRIGGER) {
            const List* names = linitial_node(List, drop->objects);
            const RangeVar* table = pg::call([&] {
                return makeRangeVarFromNameList(
                    list_truncate(list_copy(names), list_length(names) - 1));
            });
            refuse_tampering("drop", table, strVal(llast(names)));
        }
    } else if (IsA(command, RenameStmt)) {
        const auto* rename = reinterpret_cast<const RenameStmt*>(command);
        if (rename->renameType == OBJECT_TRIGGER) {
            refuse_tampering("rename", rename->relation, rename->subname);
        }
    } else if (IsA(command, CreateTrigStmt)) {
        const auto* create = reinterpret_cast<const CreateTrigStmt*>(command);
        if (create->replace) {
            refuse_tampering("replace", create->relation, create->trigname);
        }
    }
}

void before_alter_table(const AlterTableStmt* command) {
    // The command may turn on a trigger that was turned off without an event.
    note_if_disabled(find_table(command->relation));

    // DETACH CONCURRENTLY hides the rows in its first transaction, and may never reach its last.
    const auto* step = linitial_node(AlterTableCmd, command->cmds);
    const auto* detach = reinterpret_cast<const PartitionCmd*>(step->def);
    if (step->subtype != AT_DetachPartition || !detach->concurrent) {
        return;
    }
    const Oid table = find_table(detach->name);
    const Oid parent = pg::parent_of(table);
    if (parent != InvalidOid && parent == find_table(command->relation) && pg::is_owner(parent) &&
        !trackers_of(parent).empty()) {
        pg::lock_relation(parent, ShareUpdateExclusiveLock);
        note_move(membership_of(table, parent), true);
    }
}

} // namespace

void before_ddl(const Node* command) {
    if (moves == nullptr) {
        moves = new std::vector<Move>;
        next_hook = std::exchange(object_access_hook, on_object_access);
    }
    if (IsA(command, AlterTableStmt) && catalog::is_installed()) {
        before_alter_table(reinterpret_cast<const AlterTableStmt*>(command));
    }
}

void after_ddl(const Node* command) {
    const std::vector<Move> made =
        moves == nullptr ? std::vector<Move>() : std::exchange(*moves, {});
    if (!catalog::is_installed()) {
        return;
    }
    for (const Move& move : made) {
        if (TransactionIdIsCurrentTransactionId(move.by)) {
            follow(move);
        }
    }
    guard_triggers(command);
    if (IsA(command, RefreshMatViewStmt)) {
        note_truncation(find_table(reinterpret_cast<const RefreshMatViewStmt*>(command)->relation));
    }
}

} // namespace strata::tracking

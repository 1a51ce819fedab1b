#include "publish/direct_writes.h"

#include "capture/marks.h"
#include "catalog/change_log.h"
#include "model/input_mapping.h"
#include "model/lock_order.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/settings.h"
#include "pg/shards.h"
#include "plan/assessor.h"
#include "publish/history_writer.h"
#include "storage/layer_tables.h"
#include "storage/partitions.h"
#include "storage/parts.h"
#include "storage/write_guard.h"
#include "tracking/inheritance.h"
#include "tracking/readers.h"
#include "tracking/row_changes.h"

extern "C" {
#include <replication/logicalworker.h>
}

namespace strata {
namespace {

bool has_replica_role() {
    return SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;
}

// A worker knows nothing of the model, and Citus fires no trigger on the coordinator.
void check_write_to_shard(Oid shard) {
    if (!(pg::settings::allow_writes && pg::is_owner(shard)) && !has_replica_role()) {
        pg::raise(
            {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
             .message = fmt("cannot write directly to \"{}\", which is a shard of a model",
                            pg::name_of(shard)),
             .detail = "Its rows come from its query.",
             .hint =
                 "Correct the source and call strata.restate(). To repair or erase history, the owner can begin a transaction with SET LOCAL citus.propagate_set_commands = 'local' and SET LOCAL strata.allow_writes = on."});
    }
}

[[noreturn]] void refuse_write(Oid model, const std::string& detail, const std::string& hint) {
    pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
               .message = fmt("cannot write directly to model \"{}\"", pg::name_of(model)),
               .detail = detail,
               .hint = hint});
}

void owe_readers(const Model& model, Range intervals) {
    for (const catalog::Input& input : catalog::readers_of(model.id())) {
        if (!input.tracked) {
            continue;
        }
        const InputMapping mapping = load_input_mapping(input);
        const RangeSet stale =
            mapping.follows(model) ? mapping.touched_by(model, intervals) : core::kAllIntervals;
        for (const Range range : stale.ranges()) {
            catalog::log_change(input.model, range, {model.id(), true});
        }
    }
}

// Nothing is left to protect, so the intervals are as if they had never been built.
void start_over(Oid relid, Range intervals) {
    Model model = lock_to_change(relid);
    if (intervals == core::kAllIntervals) {
        core::Ledger blank;
        blank.is_chained = model.ledger.is_chained;
        blank.needs_reshape = model.ledger.needs_reshape;
        model.ledger = std::move(blank);
        model.progress.floor.reset();
        model.progress.next_floor.reset();
        model.progress.resume_at.reset();
    } else {
        model.ledger.forget(intervals);
    }
    model.save();
    tracking::invalidate_readers(model.definition);
}

void allow_write(Oid relid, Oid table, TriggerEvent event) {
    // A refresh compares the stored rows and then deletes some of them by address.
    pg::lock(relid, pg::ModelLock::work);
    restart_history(relid, table);
    const Model model = load_model(relid, SnapshotMode::latest);
    if (table == model.definition.history_table) {
        return;
    }
    const Range intervals = intervals_held_by(model, table);
    owe_readers(model, intervals);
    if (TRIGGER_FIRED_BY_TRUNCATE(event)) {
        start_over(relid, intervals);
    } else {
        capture::add_doubt(relid, intervals);
    }
}

// What the write could destroy that no refresh would bring back. Null if there is nothing.
const char* irreplaceable_part(const Model& model, Range intervals, TriggerEvent event) {
    if (model.definition.history) {
        return "Its history";
    }
    if (model.traits().accumulates) {
        return TRIGGER_FIRED_BY_INSERT(event) ? nullptr : "The rows of a cursor model";
    }
    Assessor assessor(pg::transaction_start(), SnapshotMode::latest, {}, IfLocked::peek);
    return (assessor.assess(model).uncovered & model.ledger.built & intervals).empty()
               ? nullptr
               : "Its sealed rows";
}

// A tool holds locks on other tables, which a refresh may be waiting for. So it must not wait for
// that refresh's work lock, and leaves a mark as a writer of a source does.
void tolerate_write(Oid relid, Oid table, TriggerEvent event) {
    const Model model = load_model(relid, SnapshotMode::latest);
    const Range intervals = intervals_held_by(model, table);
    if (tracking::has_rows(table, SnapshotMode::latest)) {
        if (const char* part = irreplaceable_part(model, intervals, event)) {
            refuse_write(relid, fmt("{} cannot be derived again.", part),
                         "To accept that loss, the owner can SET strata.allow_writes = on.");
        }
    } else if (!TRIGGER_FIRED_BY_INSERT(event) &&
               (table != relid || model.ledger.holdings.empty())) {
        return; // nothing is lost, and the purge guard has nothing to forget
    }
    if (table != model.definition.history_table) {
        owe_stored_rows(model, intervals);
    }
}

} // namespace

void check_direct_write(const TriggerData& trigger) {
    const Oid table = RelationGetRelid(trigger.tg_relation);
    if (is_being_written(table)) {
        // The rows may no longer equal the query, and its readers are not shown the difference.
        if (is_written_by_trigger() && catalog::is_model(table)) {
            capture::add_doubt(table, core::kAllIntervals);
            capture::doubt_readers(table);
        }
        return;
    }
    if (IsLogicalWorker()) {
        return;
    }
    if (const Oid model = model_of_layer(table); model != InvalidOid) {
        if (!TRIGGER_FIRED_BY_TRUNCATE(trigger.tg_event) || !pg::is_owner(model)) {
            refuse_change_to_layer(pg::name_of(table));
        }
        catalog::log_change(model, kWhole); // after a plain mark, the layers are filled again
        return;
    }
    const Oid model = model_of_table(table);
    if (model == InvalidOid) {
        pg::is_shard(table) ? check_write_to_shard(table) : tracking::warn_of_lost_model(table);
        return;
    }
    const bool is_by_tool = TRIGGER_FIRED_BY_TRUNCATE(trigger.tg_event) ||
                            trigger.tg_trigger->tgnargs > 0 || has_replica_role();
    if (pg::is_owner(model) && pg::settings::allow_writes) {
        allow_write(model, table, trigger.tg_event);
    } else if (pg::is_owner(model) && is_by_tool && !pg::is_distributed(model)) {
        tolerate_write(model, table, trigger.tg_event);
    } else {
        refuse_write(model, "Its rows come from its query.",
                     "Correct the source and call strata.restate(). To repair or erase history, "
                     "the owner can SET strata.allow_writes = on.");
    }
}

void owe_stored_rows(const Model& model, Range intervals) {
    catalog::log_change(model.id(), intervals, written_directly(model));
    owe_readers(model, intervals);
}

} // namespace strata

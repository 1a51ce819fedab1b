#include "keys/exactness.h"

#include "model/distribution.h"
#include "pg/dependencies.h"
#include "pg/relation.h"
#include "tracking/tracking.h"
#include "tracking/triggers.h"

extern "C" {
#include <access/genam.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_trigger.h>
#include <commands/trigger.h>
#include <common/hashfn.h>
#include <utils/fmgroids.h>
#include <utils/syscache.h>
}

namespace strata {
namespace {

std::vector<Oid> with_descendants(Oid table) {
    return pg::to_vector(pg::call([&] { return find_all_inheritors(table, NoLock, nullptr); }));
}

// Counts the table's triggers that pass the guarded test. The catalog tells without a lock on it.
int count_triggers(Oid table, bool (*test)(const FormData_pg_trigger&)) {
    return pg::call([&] {
        Relation triggers = table_open(TriggerRelationId, AccessShareLock);
        ScanKeyData key;
        ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(table));
        SysScanDesc scan =
            systable_beginscan(triggers, TriggerRelidNameIndexId, true, nullptr, 1, &key);
        int count = 0;
        while (HeapTuple row = systable_getnext(scan)) {
            count += test(*reinterpret_cast<Form_pg_trigger>(GETSTRUCT(row))) ? 1 : 0;
        }
        systable_endscan(scan);
        table_close(triggers, AccessShareLock);
        return count;
    });
}

// A partition may have triggers of its own.
bool has_before_row_trigger(const Model& model) {
    const auto is_before_row = [](const FormData_pg_trigger& trigger) {
        return TRIGGER_FOR_ROW(trigger.tgtype) && TRIGGER_FOR_BEFORE(trigger.tgtype);
    };
    return std::ranges::any_of(with_descendants(model.id()),
                               [&](Oid table) { return count_triggers(table, is_before_row) > 0; });
}

} // namespace

core::Upkeep upkeep_of(const catalog::Definition& definition) {
    if (traits_of(definition).accumulates ||
        core::parse_publish(definition.publish) == core::Publish::swap) {
        return core::Upkeep::whole;
    }
    return core::parse_upkeep(definition.upkeep).value_or(core::Upkeep::whole);
}

Obstacles unfollowed_influences(const Model& model, const Description& query) {
    Obstacles found;
    for (const Obstacle& each : shape::obstacles_in(query.dependencies())) {
        if (each.influence != shape::Influence::Kind::clock || !model.traits().mirrors_inputs) {
            found.add(each);
        }
    }
    return found;
}

Obstacles obstacles_to_exactness(const Model& model, const Description& query) {
    Obstacles found;
    const auto note = [&](Obstacle::Kind kind, Oid object = InvalidOid) {
        found.add(Obstacle{kind, object});
    };
    if (model.ledger.is_chained) {
        note(Obstacle::Kind::previous_rows);
    }
    for (const Oid relid : distributed_models_around(model)) {
        note(Obstacle::Kind::distributed, relid);
    }
    if (!model.definition.self_contained) {
        found.add(unfollowed_influences(model, query));
    }
    for (const catalog::Input& input : model.inputs) {
        if (!input.tracked) {
            const bool is_trackable =
                catalog::is_model(input.input) || !tracking::obstacle(input.input);
            note(is_trackable ? Obstacle::Kind::untracked : Obstacle::Kind::untrackable,
                 input.input);
        } else if (!tracking::unarmed_tables(input).empty()) {
            note(Obstacle::Kind::tracking_trigger_off, input.input);
        }
    }
    if (found.empty() && !model.hears_every_change()) {
        note(Obstacle::Kind::no_input);
    }
    if (has_before_row_trigger(model)) {
        note(Obstacle::Kind::before_trigger);
    }
    return found;
}

bool may_alter_new_rows(const Model& model) {
    const auto alters = [](const FormData_pg_trigger& trigger) {
        return TRIGGER_FOR_ROW(trigger.tgtype) && TRIGGER_FOR_BEFORE(trigger.tgtype) &&
               TRIGGER_FOR_INSERT(trigger.tgtype);
    };
    return std::ranges::any_of(with_descendants(model.id()),
                               [&](Oid table) { return count_triggers(table, alters) > 0; });
}

std::int64_t digest_of(const Model& model, const Description& query) {
    std::string text = fmt("{} {}", pg::owner_of(model.id()), query.text());
    for (const Oid function : query.dependencies().functions) {
        if (function >= FirstNormalObjectId) {
            text += pg::catalog_text(PROCOID, function, Anum_pg_proc_prosrc) +
                    pg::catalog_text(PROCOID, function, Anum_pg_proc_prosqlbody);
        }
    }
    return static_cast<std::int64_t>(hash_bytes_extended(
        reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()), 0));
}

bool has_unreported_writes(const Model& model) {
    return std::ranges::any_of(model.inputs, [](const catalog::Input& input) {
        return std::ranges::any_of(with_descendants(input.input), [](Oid table) {
            return pg::call([&] { return AfterTriggerPendingOnRel(table); });
        });
    });
}

} // namespace strata

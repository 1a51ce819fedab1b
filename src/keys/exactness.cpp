#include "keys/exactness.h"

#include "model/distribution.h"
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
#include <lib/stringinfo.h>
#include <nodes/nodeFuncs.h>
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

// Guarded.
bool add_function_body(Oid function, void* description) {
    HeapTuple row = function < FirstNormalObjectId
                        ? nullptr
                        : SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    if (row == nullptr) {
        return false;
    }
    for (const AttrNumber column : {Anum_pg_proc_prosrc, Anum_pg_proc_prosqlbody}) {
        bool is_null = false;
        const Datum body = SysCacheGetAttr(PROCOID, row, column, &is_null);
        appendStringInfoString(static_cast<StringInfo>(description),
                               is_null ? "" : TextDatumGetCString(body));
    }
    ReleaseSysCache(row);
    return false;
}

} // namespace

core::Upkeep upkeep_of(const catalog::Definition& definition) {
    if (traits_of(definition).accumulates ||
        core::parse_publish(definition.publish) == core::Publish::swap) {
        return core::Upkeep::whole;
    }
    return core::parse_upkeep(definition.upkeep).value_or(core::Upkeep::whole);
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
        found.add(shape::obstacles_in(query.dependencies()));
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

std::int64_t digest_of(const Model& model, const Description& query) {
    const Oid owner = pg::owner_of(model.id());
    StringInfo text = pg::call([&] {
        StringInfo made = makeStringInfo();
        appendStringInfo(made, "%u %s", owner, nodeToString(query.query()));
        return made;
    });
    pg::find_nodes(pg::as_node(query.query()), pg::Depth::all_queries, [&](Node* node) {
        return check_functions_in_node(node, add_function_body, text);
    });
    return static_cast<std::int64_t>(
        hash_bytes_extended(reinterpret_cast<const unsigned char*>(text->data), text->len, 0));
}

bool has_unreported_writes(const Model& model) {
    return std::ranges::any_of(model.inputs, [](const catalog::Input& input) {
        return std::ranges::any_of(with_descendants(input.input), [](Oid table) {
            return pg::call([&] { return AfterTriggerPendingOnRel(table); });
        });
    });
}

} // namespace strata

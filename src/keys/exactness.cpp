#include "keys/exactness.h"

#include "model/distribution.h"
#include "pg/relation.h"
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

std::vector<Oid> with_all_parts(Oid table) {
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
    return std::ranges::any_of(with_all_parts(model.id()),
                               [&](Oid table) { return count_triggers(table, is_before_row) > 0; });
}

// Under strata.allow_writes, either of a table's two tracking triggers may be disabled or dropped.
bool lacks_tracking_trigger(Oid input) {
    const auto is_armed = [](const FormData_pg_trigger& trigger) {
        return tracking::is_tracking_trigger(NameStr(trigger.tgname)) &&
               trigger.tgenabled == TRIGGER_FIRES_ALWAYS;
    };
    return !catalog::is_model(input) && std::ranges::any_of(with_all_parts(input), [&](Oid table) {
        return pg::relation_kind(table) == RELKIND_RELATION && count_triggers(table, is_armed) < 2;
    });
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

Obstacle obstacle_to_exactness(const Model& model, Query* query) {
    if (model.ledger.is_chained) {
        return {"previous_rows() makes each interval depend on all of the one before",
                "To make each rebuild cheap, read a model that sums up each interval."};
    }
    for (const Oid relid : distributed_models_around(model)) {
        return {fmt("model \"{}\" is distributed, and its rows stay on the workers",
                    pg::name_of(relid)),
                model.time_axis
                    ? "A finer grain makes each rebuild cheaper."
                    : "To make each rebuild cheap, use a time-range model with a fine grain."};
    }
    const std::string name = pg::regclass_literal(model.id());
    if (const std::optional<std::string> outside =
            model.definition.self_contained ? std::nullopt : analysis::outside_dependency(query)) {
        return {
            fmt("the result depends on {}, and not only on the inputs' rows", *outside),
            "Move that into a view over the model. If it is your own function of its arguments alone, declare it IMMUTABLE."};
    }
    for (const catalog::Input& input : model.inputs) {
        if (!input.tracked) {
            return {fmt("changes to \"{}\" are not tracked", pg::name_of(input.input)),
                    input.track || model.definition.track
                        ? fmt("SELECT strata.set_input({}, {}, track => true)", name,
                              pg::regclass_literal(input.input))
                        : fmt("SELECT strata.alter_model({}, track => true)", name)};
        }
        if (lacks_tracking_trigger(input.input)) {
            const std::string source = pg::regclass_literal(input.input);
            return {fmt("a trigger that tracks \"{}\" is disabled or dropped",
                        pg::name_of(input.input)),
                    fmt("SELECT strata.set_input({}, {}, track => false), "
                        "strata.set_input({}, {}, track => true)",
                        name, source, name, source)};
        }
    }
    if (!model.hears_every_change()) {
        return {"the query reads no table that can be tracked", "Name the tables in the query."};
    }
    if (has_before_row_trigger(model)) {
        return {"a BEFORE row trigger can change what the model stores",
                "Make the change in the query, and drop the trigger."};
    }
    return {};
}

std::int64_t digest_of(const Model& model, Query* query) {
    const Oid owner = pg::owner_of(model.id());
    StringInfo text = pg::call([&] {
        StringInfo made = makeStringInfo();
        appendStringInfo(made, "%u %s", owner, nodeToString(query));
        return made;
    });
    pg::find_nodes(pg::as_node(query), pg::Depth::all_queries, [&](Node* node) {
        return check_functions_in_node(node, add_function_body, text);
    });
    return static_cast<std::int64_t>(
        hash_bytes_extended(reinterpret_cast<const unsigned char*>(text->data), text->len, 0));
}

bool has_unreported_writes(const Model& model) {
    return std::ranges::any_of(model.inputs, [](const catalog::Input& input) {
        return std::ranges::any_of(with_all_parts(input.input), [](Oid table) {
            return pg::call([&] { return AfterTriggerPendingOnRel(table); });
        });
    });
}

} // namespace strata

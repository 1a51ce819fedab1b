#include "tracking/triggers.h"

#include "pg/locks.h"
#include "pg/relation.h"
#include "pg/triggers.h"
#include "tracking/inheritance.h"

extern "C" {
#include <catalog/pg_trigger.h>
#include <commands/trigger.h>
#include <utils/inval.h>
}

namespace strata::tracking {
namespace {

// Before TRUNCATE, it can still be seen whether the table holds anything.
constexpr std::array<pg::TriggerSpec, 2> kTriggers{
    {{"strata_track_rows", "track_writes", TRIGGER_TYPE_AFTER,
      TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE, true},
     {"strata_track_truncate", "track_writes", TRIGGER_TYPE_BEFORE, TRIGGER_TYPE_TRUNCATE, false}}};

std::vector<pg::TriggerRow> tracking_triggers_of(Oid table) {
    std::vector<pg::TriggerRow> triggers = pg::triggers_of(table);
    std::erase_if(triggers,
                  [](const pg::TriggerRow& row) { return !is_tracking_trigger(row.name); });
    return triggers;
}

} // namespace

bool is_tracking_trigger(std::string_view name) {
    return std::ranges::count(kTriggers, name, &pg::TriggerSpec::name) != 0;
}

void fit_triggers(Oid table) {
    if (pg::relation_kind(table) != RELKIND_RELATION) {
        return;
    }
    pg::call([&] {
        CacheInvalidateRelcacheByRelid(table);
        CommandCounterIncrement();
    });
    const bool is_wanted = !trackers_of(table).empty();
    if (is_wanted ? are_triggers_armed(table) : tracking_triggers_of(table).empty()) {
        return;
    }

    // A reader may come or go while we wait.
    pg::lock_relation(table, is_wanted ? ShareRowExclusiveLock : AccessExclusiveLock);
    if (trackers_of(table).empty()) {
        for (const pg::TriggerRow& row : tracking_triggers_of(table)) {
            pg::drop_trigger(row.id);
        }
    } else if (!are_triggers_armed(table)) {
        for (const pg::TriggerSpec& spec : kTriggers) {
            pg::put_trigger(table, spec);
        }
    }
}

void rearm_triggers(Oid table, bool even_disabled) {
    for (const pg::TriggerRow& row : tracking_triggers_of(table)) {
        if (row.fires != TRIGGER_FIRES_ALWAYS && (even_disabled || row.fires != TRIGGER_DISABLED)) {
            pg::put_trigger(table, *std::ranges::find(kTriggers, row.name, &pg::TriggerSpec::name));
        }
    }
}

bool are_triggers_armed(Oid table) {
    return std::ranges::count(tracking_triggers_of(table), TRIGGER_FIRES_ALWAYS,
                              &pg::TriggerRow::fires) == std::ssize(kTriggers);
}

bool has_disabled_trigger(Oid table) {
    return std::ranges::count(tracking_triggers_of(table), TRIGGER_DISABLED,
                              &pg::TriggerRow::fires) != 0;
}

std::vector<Oid> unarmed_tables(const catalog::Input& input) {
    if (!input.tracked || catalog::is_model(input.input)) {
        return {};
    }
    std::vector<Oid> tables = with_descendants(input.input, NoLock);
    std::erase_if(tables, [](Oid table) {
        return pg::relation_kind(table) != RELKIND_RELATION || are_triggers_armed(table);
    });
    return tables;
}

} // namespace strata::tracking

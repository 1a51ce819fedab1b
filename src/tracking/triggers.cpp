#include "tracking/triggers.h"

#include "pg/locks.h"
#include "pg/nodes.h"
#include "pg/relation.h"
#include "tracking/inheritance.h"

extern "C" {
#include <catalog/dependency.h>
#include <catalog/pg_authid.h>
#include <catalog/pg_trigger.h>
#include <commands/trigger.h>
#include <utils/inval.h>
}

namespace strata::tracking {
namespace {

struct Kind {
    const char* name;
    int16 timing;
    int16 events;
    bool for_rows;
};

// Before TRUNCATE, it can still be seen whether the table holds anything.
constexpr std::array<Kind, 2> kKinds{
    {{"strata_track_rows", TRIGGER_TYPE_AFTER,
      TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE, true},
     {"strata_track_truncate", TRIGGER_TYPE_BEFORE, TRIGGER_TYPE_TRUNCATE, false}}};

struct Existing {
    Oid id = InvalidOid;
    char fires = TRIGGER_DISABLED;

    bool fits(bool wanted) const {
        return wanted ? fires == TRIGGER_FIRES_ALWAYS : id == InvalidOid;
    }
};

Existing find_trigger(Oid table, const Kind& kind) {
    Existing found;
    pg::with_relation(table, AccessShareLock, [&](Relation opened) {
        for (int i = 0; opened->trigdesc != nullptr && i < opened->trigdesc->numtriggers; ++i) {
            const Trigger& trigger = opened->trigdesc->triggers[i];
            if (strcmp(trigger.tgname, kind.name) == 0) {
                found = {trigger.tgoid, trigger.tgenabled};
            }
        }
    });
    return found;
}

// Whoever adds a partition, or drops the last model, may have no right to the table's triggers. So
// this is done as the bootstrap superuser, and below SQL, where no event trigger runs as that role.
void create_trigger(Oid table, const Kind& kind) {
    pg::as_role(BOOTSTRAP_SUPERUSERID, {}, [&] {
        pg::call([&] {
            CreateTrigStmt* statement = makeNode(CreateTrigStmt);
            statement->replace = true;
            statement->trigname = pstrdup(kind.name);
            statement->funcname = pg::own_function_name("track_writes");
            statement->timing = kind.timing;
            statement->events = kind.events;
            statement->row = kind.for_rows;
            CreateTriggerFiringOn(statement, nullptr, table, InvalidOid, InvalidOid, InvalidOid,
                                  InvalidOid, InvalidOid, nullptr, false, false,
                                  TRIGGER_FIRES_ALWAYS);
            CommandCounterIncrement();
        });
    });
}

void drop_trigger(Oid trigger) {
    pg::call([&] {
        const ObjectAddress address{TriggerRelationId, trigger, 0};
        performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
        CommandCounterIncrement();
    });
}

} // namespace

bool is_tracking_trigger(std::string_view name) {
    return std::ranges::any_of(kKinds, [&](const Kind& kind) { return name == kind.name; });
}

void fit_triggers(Oid table) {
    if (pg::relation_kind(table) != RELKIND_RELATION) {
        return;
    }
    pg::call([&] {
        CacheInvalidateRelcacheByRelid(table);
        CommandCounterIncrement();
    });
    bool wanted = !trackers_of(table).empty();
    if (std::ranges::all_of(
            kKinds, [&](const Kind& kind) { return find_trigger(table, kind).fits(wanted); })) {
        return;
    }

    // A reader may come or go while we wait.
    pg::lock_relation(table, wanted ? ShareRowExclusiveLock : AccessExclusiveLock);
    wanted = !trackers_of(table).empty();
    for (const Kind& kind : kKinds) {
        const Existing trigger = find_trigger(table, kind);
        if (trigger.fits(wanted)) {
            continue;
        }
        if (wanted) {
            create_trigger(table, kind);
        } else {
            drop_trigger(trigger.id);
        }
    }
}

void rearm_triggers(Oid table, bool even_disabled) {
    for (const Kind& kind : kKinds) {
        const Existing trigger = find_trigger(table, kind);
        if (trigger.id != InvalidOid && trigger.fires != TRIGGER_FIRES_ALWAYS &&
            (even_disabled || trigger.fires != TRIGGER_DISABLED)) {
            create_trigger(table, kind);
        }
    }
}

bool are_triggers_armed(Oid table) {
    return std::ranges::all_of(
        kKinds, [&](const Kind& kind) { return find_trigger(table, kind).fits(true); });
}

} // namespace strata::tracking

// The triggers and event triggers that keep models whole.
#include "api/call.h"
#include "ddl/ddl.h"
#include "pg/sql.h"
#include "publish/direct_writes.h"

extern "C" {
#include <commands/event_trigger.h>
#include <commands/trigger.h>
}

namespace strata::api {
namespace {

[[noreturn]] void refuse_call() {
    pg::raise({.code = ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
               .message = "function must be called by the trigger that pg_strata made for it",
               .hint = "Drop the trigger that calls it."});
}

const TriggerData& trigger_of(const Call& call) {
    if (!CALLED_AS_TRIGGER(call.info())) {
        refuse_call();
    }
    return *reinterpret_cast<TriggerData*>(call.info()->context);
}

} // namespace

STRATA_ENTRY(guard_writes) {
    check_direct_write(RelationGetRelid(trigger_of(call).tg_relation));
}

STRATA_ENTRY(check_restored_row) {
    const TriggerData& trigger = trigger_of(call);
    if (!TRIGGER_FIRED_FOR_ROW(trigger.tg_event)) {
        refuse_call();
    }
    if (admit_restored_row(trigger.tg_relation, trigger.tg_trigtuple)) {
        call.returns({PointerGetDatum(trigger.tg_trigtuple), false});
    }
}

STRATA_ENTRY(watch_ddl) {
    if (!CALLED_AS_EVENT_TRIGGER(call.info())) {
        refuse_call();
    }
    if (pg::in_own_ddl() || catalog::in_own_script() || !catalog::is_installed()) {
        return;
    }
    const auto* event = reinterpret_cast<EventTriggerData*>(call.info()->context);
    const std::string_view name = event->event;
    pg::with_scratch([&] {
        pg::with_snapshot(pg::SnapshotMode::latest, [&] {
            if (name == "ddl_command_start") {
                before_ddl(event->parsetree);
            } else if (name == "ddl_command_end") {
                after_ddl(event->parsetree);
            } else if (name == "sql_drop") {
                after_drop();
            }
        });
    });
}

} // namespace strata::api

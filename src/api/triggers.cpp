// The triggers and event triggers that keep models whole.
#include "api/call.h"
#include "ddl/ddl.h"
#include "ddl/unrelated.h"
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

// Models are told that they lose their queries, which takes the current catalog. But they are about
// to become plain tables, and a database need not be updated for that.
bool drops_old_extension(const Node* statement) {
    const auto* drop = reinterpret_cast<const DropStmt*>(statement);
    return IsA(statement, DropStmt) && drop->removeType == OBJECT_EXTENSION &&
           catalog::awaits_update() &&
           pg::call([&] { return list_member(drop->objects, makeString(pstrdup("pg_strata"))); });
}

} // namespace

STRATA_ENTRY_BEFORE_UPDATE(guard_writes) {
    check_direct_write(trigger_of(call));
}

STRATA_ENTRY_BEFORE_UPDATE(check_restored_row) {
    const TriggerData& trigger = trigger_of(call);
    if (!TRIGGER_FIRED_FOR_ROW(trigger.tg_event)) {
        refuse_call();
    }
    if (admit_restored_row(trigger.tg_relation, trigger.tg_trigtuple)) {
        call.returns({PointerGetDatum(trigger.tg_trigtuple), false});
    }
}

STRATA_ENTRY_BEFORE_UPDATE(watch_ddl) {
    if (!CALLED_AS_EVENT_TRIGGER(call.info())) {
        refuse_call();
    }
    const auto* event = reinterpret_cast<EventTriggerData*>(call.info()->context);
    if (pg::in_own_ddl() || catalog::in_own_script() || !catalog::is_installed() ||
        drops_old_extension(event->parsetree)) {
        return;
    }
    const std::string_view name = event->event;
    pg::with_scratch([&] {
        pg::with_snapshot(pg::SnapshotMode::latest, [&] {
            const bool is_start = name == "ddl_command_start";
            if (is_start ? let_pass_if_unrelated(event->parsetree)
                         : is_let_pass(event->parsetree)) {
                return;
            }
            if (is_start) {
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

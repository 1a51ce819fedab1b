// The functions behind the tracking triggers.
#include "api/call.h"
#include "catalog/lags.h"
#include "ddl/unrelated.h"
#include "tracking/bulk_changes.h"
#include "tracking/inheritance.h"
#include "tracking/row_changes.h"
#include "tracking/source_ddl.h"

extern "C" {
#include <commands/event_trigger.h>
#include <commands/trigger.h>
#include <utils/inval.h>
}

using namespace strata;

namespace {

[[noreturn]] void refuse_call(const char* function) {
    pg::raise({.code = ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
               .message = fmt("strata.{}() can be called only by a tracking trigger", function),
               .hint = "Create a model with track => true, which makes the triggers."});
}

// Every session must look its tables' readers up again. One that still has an older library then
// fails, where it would log changes in a form that nobody reads. And lags resume.
void follow_update(const Node* statement) {
    if (IsA(statement, AlterExtensionStmt) &&
        strcmp(reinterpret_cast<const AlterExtensionStmt*>(statement)->extname, "pg_strata") == 0) {
        pg::call([] { CacheInvalidateRelcacheAll(); });
        catalog::call_worker();
    }
}

} // namespace

STRATA_ENTRY_BEFORE_UPDATE(track_writes) {
    if (!CALLED_AS_TRIGGER(call.info())) {
        refuse_call("track_writes");
    }
    const auto* trigger = reinterpret_cast<const TriggerData*>(call.info()->context);
    const TriggerEvent event = trigger->tg_event;
    const Oid table = RelationGetRelid(trigger->tg_relation);
    if (TRIGGER_FIRED_FOR_ROW(event) && TRIGGER_FIRED_AFTER(event)) {
        const bool is_insert = TRIGGER_FIRED_BY_INSERT(event);
        TupleTableSlot* updated = TRIGGER_FIRED_BY_UPDATE(event) ? trigger->tg_newslot : nullptr;
        tracking::note_row(table, is_insert ? nullptr : trigger->tg_trigslot,
                           is_insert ? trigger->tg_trigslot : updated);
    } else if (!TRIGGER_FIRED_BY_TRUNCATE(event)) {
        refuse_call("track_writes");
    } else if (tracking::has_pages(table)) {
        tracking::note_truncation(table);
    }
}

STRATA_ENTRY_BEFORE_UPDATE(track_ddl) {
    if (!CALLED_AS_EVENT_TRIGGER(call.info())) {
        refuse_call("track_ddl");
    }
    if (catalog::in_own_script()) {
        return;
    }
    const auto* trigger = reinterpret_cast<const EventTriggerData*>(call.info()->context);
    if (std::string_view(trigger->event) == "ddl_command_start") {
        tracking::before_ddl(trigger->parsetree);
    } else if (!is_let_pass(trigger->parsetree)) {
        tracking::after_ddl(trigger->parsetree);
        follow_update(trigger->parsetree);
    }
}

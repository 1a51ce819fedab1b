// Keeping models up to date.
#include "refresh/refresh.h"

#include "api/call.h"
#include "define/lost_query.h"
#include "define/schedules.h"
#include "read/explain.h"
#include "read/verify.h"
#include "refresh/restate.h"
#include "run/cron.h"
#include "run/run.h"

namespace strata::api {
namespace {

using core::Instant;

std::vector<Cell> cells_of(const Work& work) {
    return {relation(work.model), maybe(work.period, period), text(name_of(work.reason)),
            text(name_of(work.method)), integer(work.rows)};
}

} // namespace

STRATA_ENTRY(plan) {
    call.begin_rows();
    plan(call.required<Oid>("model"), call.required<Instant>("until"),
         [&](const Work& work) { call.add_row([&] { return cells_of(work); }); });
}

STRATA_ENTRY(refresh) {
    call.begin_rows();
    refresh(
        call.required<Oid>("model"), call.required<Instant>("until"),
        call.required<bool>("upstream"), [](Oid model) { return catch_up_with_ddl(model); },
        [&](const Work& work) { call.add_row([&] { return cells_of(work); }); });
}

STRATA_ENTRY(run) {
    const Node* context = call.info()->context;
    if (context == nullptr || !IsA(context, CallContext) ||
        reinterpret_cast<const CallContext*>(context)->atomic) {
        pg::raise(
            {.code = ERRCODE_ACTIVE_SQL_TRANSACTION,
             .message = "strata.run() cannot run inside a transaction block or a function",
             .detail = "It commits after each batch.",
             .hint = "Send CALL strata.run() as a command of its own, or use strata.refresh()."});
    }
    run(call.optional<Oid>("model"), call.required<Instant>("until"));
}

STRATA_ENTRY(restate) {
    call.returns(
        integer(restate(call.required<Oid>("model"), call.optional<Instant>("from_time"),
                        call.optional<Instant>("to_time"), call.required<bool>("discard"))));
}

STRATA_ENTRY(verify) {
    call.begin_rows();
    for (const Discrepancy& found :
         verify(call.required<Oid>("model"), call.optional<Instant>("from_time"),
                call.optional<Instant>("to_time"))) {
        call.add_row([&] {
            return std::vector{maybe(found.period, period), integer(found.missing_rows),
                               integer(found.extra_rows)};
        });
    }
}

STRATA_ENTRY(explain) {
    call.begin_rows();
    for (const std::string& line :
         explain(call.required<Oid>("model"), call.optional<Instant>("from_time"),
                 call.optional<Instant>("to_time"))) {
        call.add_row([&] { return std::vector{text(line)}; });
    }
}

STRATA_ENTRY(add_schedule) {
    add_schedule(call.required<Oid>("model"), call.optional<core::Span>("every"),
                 call.optional<Instant>("aligned_to"), call.optional<Instant>("at"));
}

STRATA_ENTRY(clear_schedules) {
    clear_schedules(call.required<Oid>("model"));
}

STRATA_ENTRY(next_refresh) {
    call.returns(
        maybe(next_refresh(call.required<Oid>("model"), call.required<Instant>("after")), integer));
}

STRATA_ENTRY(enable_cron) {
    call.returns(integer(enable_cron(call.required<std::string>("tick"))));
}

STRATA_ENTRY(disable_cron) {
    disable_cron();
}

} // namespace strata::api

// The functions that return a model's own rows: past ones, live ones, and those being audited.
#include "api/call.h"
#include "engine/audit.h"
#include "engine/history.h"
#include "engine/live.h"
#include "pg/locks.h"
#include "pg/relation.h"

extern "C" {
#include <funcapi.h>
}

namespace strata::api {
namespace {

// Locked first, so that it cannot gain a column between the look at its type and the rows.
Oid begin_model_rows(Call& call) {
    const Oid model = call.relation_of_row_type();
    pg::lock_relation(model, AccessShareLock);
    call.begin_rows();
    return model;
}

auto into_result(const Call& call) {
    return [&call](TupleTableSlot* row) {
        call.add_row(row->tts_values, row->tts_isnull);
        return true;
    };
}

} // namespace

STRATA_ENTRY(as_of) {
    const Oid model = begin_model_rows(call);
    engine::read_as_of(model, call.required<std::int64_t>("version"), into_result(call));
}

STRATA_ENTRY(version_at) {
    call.returns(integer(
        engine::version_at(call.required<Oid>("model"), call.required<core::Instant>("at"))));
}

STRATA_ENTRY(changes) {
    const Oid model = begin_model_rows(call);
    TupleDesc columns = pg::columns_of(model);
    engine::read_changes(
        model, call.optional<std::int64_t>("after_version"), [&](TupleTableSlot* row) {
            HeapTuple data = heap_form_tuple(columns, row->tts_values, row->tts_isnull);
            Datum values[] = {row->tts_values[columns->natts], row->tts_values[columns->natts + 1],
                              HeapTupleGetDatum(data)};
            bool nulls[] = {false, false, false};
            call.add_row(values, nulls);
            return true;
        });
}

STRATA_ENTRY(create_live_view) {
    call.returns(relation(
        engine::create_live_view(call.required<Oid>("model"), call.required<std::string>("name"))));
}

STRATA_ENTRY(live_rows) {
    engine::read_live_rows(begin_model_rows(call), into_result(call));
}

STRATA_ENTRY(stale_times) {
    const Oid type = pg::call([&] { return get_fn_expr_argtype(call.info()->flinfo, 1); });
    call.returns({engine::stale_times(call.relation_of_row_type(), type), false});
}

STRATA_ENTRY(audited_rows) {
    call.begin_rows();
    engine::read_audited_rows(call.required<bool>("is_new"),
                              reinterpret_cast<ReturnSetInfo*>(call.info()->resultinfo)->setDesc,
                              into_result(call));
}

} // namespace strata::api

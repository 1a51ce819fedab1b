// The functions that return a model's own rows: past ones, live ones, and those being audited.
#include "api/call.h"
#include "pg/locks.h"
#include "query/auditor.h"
#include "read/history_reader.h"
#include "read/live_call.h"
#include "read/live_view.h"

extern "C" {
#include <funcapi.h>
#include <nodes/pathnodes.h>
#include <nodes/supportnodes.h>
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
    read_as_of(model, call.required<std::int64_t>("version"), into_result(call));
}

STRATA_ENTRY(version_at) {
    call.returns(
        integer(version_at(call.required<Oid>("model"), call.required<core::Instant>("at"))));
}

STRATA_ENTRY(changes) {
    const Oid model = begin_model_rows(call);
    TupleDesc columns = Columns(model).row();
    read_changes(model, call.optional<std::int64_t>("after_version"), [&](TupleTableSlot* row) {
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
        create_live_view(call.required<Oid>("model"), call.required<std::string>("name"))));
}

STRATA_ENTRY(live_rows) {
    const Reading reading = reading_for_rows(call.info(), begin_model_rows(call));
    LivePatch::of(reading).read_rows(reading.condition, planned_partitions(call.info()),
                                     into_result(call));
}

// Few stored rows are superseded.
STRATA_ENTRY(live_rows_support) {
    Node* request = reinterpret_cast<Node*>(DatumGetPointer(call.info()->args[0].value));
    if (IsA(request, SupportRequestSelectivity)) {
        reinterpret_cast<SupportRequestSelectivity*>(request)->selectivity = 0;
        call.returns({PointerGetDatum(request), false});
    } else if (const auto* simplify = reinterpret_cast<SupportRequestSimplify*>(request);
               IsA(request, SupportRequestSimplify) && simplify->fcall->funcretset &&
               simplify->root != nullptr && simplify->root->parse != nullptr) {
        call.returns({PointerGetDatum(plan_live_call(simplify->root, simplify->fcall)), false});
    }
}

STRATA_ENTRY(stale_times) {
    FmgrInfo* function = call.info()->flinfo;
    const Oid type = pg::call([&] { return get_fn_expr_argtype(function, 1); });
    call.returns({stale_times(function->fn_mcxt, call.relation_of_row_type(), type), false});
}

// This is called for each row, so it looks nothing up after the first.
STRATA_ENTRY(is_superseded) {
    const NullableDatum* args = call.info()->args;
    FmgrInfo* function = call.info()->flinfo;
    if (function->fn_extra == nullptr) {
        const Oid type = pg::call([&] { return get_fn_expr_argtype(function, 3); });
        function->fn_extra = const_cast<LivePatch*>(
            &patch_for_times(reading_for_test(call.info(), call.relation_of_row_type()), type));
    }
    const auto* patch = static_cast<const LivePatch*>(function->fn_extra);
    const auto* address = reinterpret_cast<ItemPointer>(DatumGetPointer(args[2].value));
    call.returns(boolean(!args[2].isnull && patch->supersedes(DatumGetObjectId(args[1].value),
                                                              *address, args[3].value)));
}

STRATA_ENTRY(audited_rows) {
    call.begin_rows();
    read_audited_rows(call.required<bool>("is_new"), call.row_columns(), into_result(call));
}

} // namespace strata::api

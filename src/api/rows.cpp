// The functions that return a model's own rows: past ones, live ones, and those being audited.
#include "api/call.h"
#include "pg/locks.h"
#include "pg/new_partitions.h"
#include "pg/nodes.h"
#include "pg/relation.h"
#include "query/auditor.h"
#include "read/history_reader.h"
#include "read/live_view.h"

extern "C" {
#include <funcapi.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <nodes/pathnodes.h>
#include <nodes/supportnodes.h>
#include <parser/parse_func.h>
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

// Guarded. The same call of planned_live_rows(). SQL can give no array for its argument of type
// internal, so no reader can have current intervals computed anew.
FuncExpr* with_partitions(const FuncExpr* call, const std::vector<Oid>& partitions) {
    List* name = pg::own_function_name("planned_live_rows");
    const Oid declared[] = {ANYELEMENTOID, INTERNALOID};
    const oidvector* list = buildoidvector(partitions.data(), static_cast<int>(partitions.size()));

    auto* planned = static_cast<FuncExpr*>(copyObjectImpl(call));
    planned->funcid = LookupFuncName(name, 2, declared, false);
    planned->args = lappend(planned->args, makeConst(OIDVECTOROID, -1, InvalidOid, -1,
                                                     PointerGetDatum(list), false, false));
    return planned;
}

std::optional<std::vector<Oid>> partitions_given(const Call& call) {
    FunctionCallInfo info = call.info();
    if (pg::call([&] { return get_fn_expr_argtype(info->flinfo, 1); }) != OIDVECTOROID) {
        return std::nullopt;
    }
    const auto* list = reinterpret_cast<oidvector*>(DatumGetPointer(info->args[1].value));
    return std::vector<Oid>(list->values, list->values + list->dim1);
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
    read_live_rows(begin_model_rows(call), partitions_given(call), into_result(call));
}

STRATA_ENTRY(live_rows_support) {
    const auto* request =
        reinterpret_cast<SupportRequestSimplify*>(DatumGetPointer(call.info()->args[0].value));
    if (!IsA(request, SupportRequestSimplify) || request->root == nullptr ||
        request->root->parse == nullptr) {
        return;
    }
    const Oid model = pg::call([&] {
        return get_typ_typrelid(exprType(static_cast<Node*>(linitial(request->fcall->args))));
    });
    if (pg::relation_kind(model) == RELKIND_PARTITIONED_TABLE) {
        const std::vector<Oid> partitions = pg::planned_partitions(request->root, model);
        const FuncExpr* planned =
            pg::call([&] { return with_partitions(request->fcall, partitions); });
        call.returns({PointerGetDatum(planned), false});
    }
}

STRATA_ENTRY(stale_times) {
    const Oid type = pg::call([&] { return get_fn_expr_argtype(call.info()->flinfo, 1); });
    call.returns({stale_times(call.relation_of_row_type(), type), false});
}

STRATA_ENTRY(audited_rows) {
    call.begin_rows();
    read_audited_rows(call.required<bool>("is_new"), call.row_columns(), into_result(call));
}

} // namespace strata::api

#include "layers/partial_aggregates.h"

#include "pg/nodes.h"
#include "shape/edits.h"

extern "C" {
#include <access/transam.h>
#include <catalog/pg_aggregate.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <parser/parse_coerce.h>
#include <parser/parse_func.h>
#include <parser/parser.h>
#include <utils/fmgroids.h>
}

namespace strata::layers {
namespace {

bool is_named(const Aggref* call, const char* name) {
    return strcmp(get_func_name(call->aggfnoid), name) == 0;
}

// Its value over all the rows is its own value over its values for parts of them.
bool is_own_combiner(const Aggref* call) {
    constexpr const char* kNames[] = {"min",   "max",     "bool_and", "bool_or",
                                      "every", "bit_and", "bit_or",   "bit_xor"};
    return std::ranges::any_of(kNames, [&](const char* name) { return is_named(call, name); });
}

Node* argument_of(const Aggref* call) {
    return pg::as_node(linitial_node(TargetEntry, call->args)->expr);
}

Aggref* with_argument(const Aggref* call, Node* argument) {
    Aggref* copy = shape::copy_of(call);
    TargetEntry* first = makeTargetEntry(reinterpret_cast<Expr*>(argument), 1, nullptr, false);
    first->ressortgroupref =
        call->args == NIL ? 0 : linitial_node(TargetEntry, call->args)->ressortgroupref;
    copy->args = lappend(NIL, first);
    copy->aggstar = false;
    copy->aggfilter = nullptr;
    return copy;
}

// The call with another of the built-in functions, which takes that type.
Aggref* with_function(Aggref* call, const char* name, Oid declared_type) {
    call->aggfnoid = LookupFuncName(SystemFuncName(pstrdup(name)), 1, &declared_type, false);
    call->aggtype = get_func_rettype(call->aggfnoid);
    call->aggargtypes = lappend_oid(NIL, exprType(argument_of(call)));
    call->aggcollid = call->inputcollid = InvalidOid;
    return call;
}

Node* cast_to(Node* value, Oid type) {
    return coerce_to_target_type(nullptr, value, exprType(value), type, -1, COERCION_EXPLICIT,
                                 COERCE_EXPLICIT_CAST, -1);
}

Node* sum_of(const Aggref* like, Node* column) {
    return pg::as_node(with_function(with_argument(like, column), "sum", exprType(column)));
}

Node* sum_of_terms(const Aggref* call) {
    return pg::as_node(with_function(shape::copy_of(call), "sum", linitial_oid(call->aggargtypes)));
}

Node* count_of_terms(const Aggref* call) {
    return pg::as_node(with_function(shape::copy_of(call), "count", ANYOID));
}

} // namespace

bool can_regroup(const Aggref* call) {
    if (call->aggfnoid >= FirstGenbkiObjectId || call->aggorder != NIL ||
        call->aggkind != AGGKIND_NORMAL) {
        return false;
    }
    if (is_named(call, "count") || is_own_combiner(call)) {
        return true;
    }
    const Oid type = linitial_oid(call->aggargtypes);
    const bool is_exact_number =
        type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID;
    return is_named(call, "sum") ? is_exact_number || type == INTERVALOID || type == MONEYOID
                                 : is_exact_number && is_named(call, "avg");
}

// avg() divides the sum by the count in just this way, so the result has its scale.
Node* combine_partials(const Aggref* call, pg::FunctionRef<Node*(Node*)> hold) {
    if (is_named(call, "avg")) {
        List* operands = NIL;
        for (Node* partial : {sum_of_terms(call), count_of_terms(call)}) {
            operands = lappend(operands, cast_to(sum_of(call, hold(partial)), NUMERICOID));
        }

        return pg::as_node(makeFuncExpr(F_NUMERIC_DIV, NUMERICOID, operands, InvalidOid, InvalidOid,
                                        COERCE_EXPLICIT_CALL));
    }
    Node* column = hold(pg::as_node(shape::copy_of(call)));
    if (is_own_combiner(call)) {
        return pg::as_node(with_argument(call, column));
    }
    Node* sum = cast_to(sum_of(call, column), call->aggtype);
    if (is_named(call, "sum")) {
        return sum;
    }
    CoalesceExpr* count = makeNode(CoalesceExpr);
    count->coalescetype = INT8OID;
    count->args = lappend(lappend(NIL, sum), makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
                                                       Int64GetDatum(0), false, true));
    count->location = -1;
    return pg::as_node(count);
}

Node* distinct_argument(const Aggref* call) {
    Node* argument = shape::copy_of(argument_of(call));
    return call->aggfilter == nullptr
               ? argument
               : pg::as_node(shape::make_case(pg::as_node(call->aggfilter),
                                              reinterpret_cast<Expr*>(argument)));
}

Node* aggregate_distinct_column(const Aggref* call, Node* column, bool may_repeat) {
    Aggref* copy = with_argument(call, column);
    copy->aggdistinct = may_repeat ? copy->aggdistinct : NIL;
    return pg::as_node(copy);
}

void for_each_companion(const Aggref* call, pg::FunctionRef<void(Node*)> visit) {
    if (can_regroup(call) && call->aggdistinct == NIL &&
        (is_named(call, "sum") || is_named(call, "avg"))) {
        visit(sum_of_terms(call));
        visit(count_of_terms(call));
    }
}

Node* count_of_rows() {
    Aggref* count = makeNode(Aggref);
    count->aggfnoid = F_COUNT_;
    count->aggtype = INT8OID;
    count->aggstar = true;
    count->aggkind = AGGKIND_NORMAL;
    count->aggsplit = AGGSPLIT_SIMPLE;
    count->aggno = count->aggtransno = count->location = -1;
    return pg::as_node(count);
}

} // namespace strata::layers

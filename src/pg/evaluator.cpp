#include "pg/evaluator.h"

#include "pg/fixed_clock.h"
#include "pg/images.h"
#include "pg/nodes.h"

extern "C" {
#include <access/transam.h>
#include <executor/executor.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <utils/datum.h>
}

namespace strata::pg {
namespace {

// Guarded.
ExprState* plan_expression(Node* expression) {
    return ExecInitExpr(expression_planner(reinterpret_cast<Expr*>(expression)), nullptr);
}

// Such a function may read the clock and yet be labelled IMMUTABLE, or call one that is. The plan
// then holds its result as of the time of planning.
bool calls_users_function(Node* expression) {
    const auto is_call = [](Node* node) {
        return check_functions_in_node(
            node, [](Oid function, void*) { return function >= FirstNormalObjectId; }, nullptr);
    };
    return !find_nodes(expression, Depth::this_query, is_call).empty();
}

} // namespace

Evaluator::Evaluator(Node* expression)
    : expression_(expression), null_(call([&] {
          return makeNullConst(exprType(expression), exprTypmod(expression),
                               exprCollation(expression));
      })),
      state_(calls_users_function(expression) ? nullptr
                                              : call([&] { return plan_expression(expression); })),
      context_(call([] { return CreateStandaloneExprContext(); })) {
}

// Outside any CASE, the executor takes this node's value from the expression's context.
Node* Evaluator::variable(Oid type) {
    return call([&] {
        CaseTestExpr* variable = makeNode(CaseTestExpr);
        variable->typeId = type;
        variable->typeMod = -1;
        return as_node(variable);
    });
}

NullableDatum Evaluator::evaluate(core::Instant clock, Datum argument) const {
    NullableDatum result{};
    with_clock(clock, [&] {
        call([&] {
            CHECK_FOR_INTERRUPTS();
            ResetExprContext(context_);
            context_->caseValue_datum = argument;
            context_->caseValue_isNull = false;
            MemoryContext callers = MemoryContextSwitchTo(context_->ecxt_per_tuple_memory);
            ExprState* state = state_ != nullptr ? state_ : plan_expression(expression_);
            result.value = ExecEvalExpr(state, context_, &result.isnull);
            MemoryContextSwitchTo(callers);
        });
    });
    return result;
}

Const* Evaluator::value_at(core::Instant clock) const {
    const NullableDatum result = evaluate(clock, 0);
    return call([&] {
        auto* value = static_cast<Const*>(copyObjectImpl(null_));
        if (!result.isnull) {
            value->constisnull = false;
            value->constvalue = datumCopy(result.value, value->constbyval, value->constlen);
        }
        return value;
    });
}

std::string Evaluator::image_at(core::Instant clock) const {
    const NullableDatum result = evaluate(clock, 0);
    std::string image;
    call([&] {
        append_image(image, result.value, result.isnull,
                     {static_cast<int16>(null_->constlen), null_->constbyval});
    });
    return image;
}

bool Evaluator::is_true_at(core::Instant clock, Datum argument) const {
    const NullableDatum result = evaluate(clock, argument);
    return !result.isnull && DatumGetBool(result.value);
}

} // namespace strata::pg

#include "read/live_condition.h"

#include "bounds/condition.h"
#include "pg/partitioning.h"
#include "shape/edits.h"
#include "shape/expressions.h"

extern "C" {
#include <catalog/pg_proc.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <parser/parse_coerce.h>
#include <utils/rls.h>
#include <utils/typcache.h>
}

namespace strata {
namespace {

// A call can have no more than FUNC_MAX_ARGS arguments.
constexpr int kMostEqualities = 8;
constexpr int kMostTimes = FUNC_MAX_ARGS - kMostEqualities - 8;

struct Shapes {
    Node* time;       // see bounds/condition.h. Its values come first
    int time_values;  // how many those are
    bool time_lasts;  // no value changes while the statement runs
    List* equalities; // each has a Param that holds the position of its value

    // Guarded.
    Datum encode() const {
        List* numbers = lappend_int(lappend_int(NIL, time_values), time_lasts ? 1 : 0);
        List* parts = lappend(lappend(lappend(NIL, time), numbers), equalities);
        return CStringGetTextDatum(nodeToString(parts));
    }

    static Shapes decode(Datum encoded) {
        return pg::call([&] {
            const auto* parts = static_cast<List*>(stringToNode(TextDatumGetCString(encoded)));
            const auto* numbers = static_cast<List*>(lsecond(parts));
            return Shapes{static_cast<Node*>(linitial(parts)), linitial_int(numbers),
                          lsecond_int(numbers) != 0, static_cast<List*>(lthird(parts))};
        });
    }
};

// Guarded. Of the functions that are not immutable, only those of the clock and the calendar pass.
// A statement can change a setting as it runs, and a function scan's rows are kept for a rescan.
bool may_read_setting(Node* node) {
    const auto is_mutable = [](Oid function, void* /*context*/) {
        return func_volatile(function) != PROVOLATILE_IMMUTABLE;
    };
    const auto is_users = [](Oid function, void* /*context*/) {
        return function >= FirstNormalObjectId || func_volatile(function) == PROVOLATILE_VOLATILE;
    };
    if (!IsA(node, SQLValueFunction) && !check_functions_in_node(node, is_mutable, nullptr)) {
        return false;
    }
    const TYPCATEGORY gives = TypeCategory(exprType(node));
    return check_functions_in_node(node, is_users, nullptr) ||
           (gives != TYPCATEGORY_DATETIME && gives != TYPCATEGORY_TIMESPAN);
}

bool is_steady(Node* value) {
    return pg::find_nodes(value, pg::Depth::this_query, &may_read_setting).empty();
}

// An outer query's row comes as a parameter that the executor sets.
bool lasts_for_statement(Node* value) {
    const auto varies = [](Node* node) {
        return IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, SubPlan) ||
               (IsA(node, Param) && castNode(Param, node)->paramkind != PARAM_EXTERN);
    };
    return pg::find_nodes(value, pg::Depth::this_query, varies).empty() && is_steady(value);
}

bounds::Condition condition_on_time(List* quals, Oid model) {
    const std::vector<int> key = pg::range_key(model);
    if (key.empty()) {
        return {};
    }
    const auto condition_of = [&](List* some) {
        return bounds::condition_on(some, static_cast<AttrNumber>(key.front()), kMostTimes);
    };
    List* steady = NIL;
    for (Node* qual : pg::elements<Node>(quals)) {
        if (is_steady(
                pg::as_node(condition_of(pg::call([&] { return lappend(NIL, qual); })).values))) {
            steady = pg::call([&] { return lappend(steady, qual); });
        }
    }
    return condition_of(steady);
}

// Guarded. Whether the operand is a column that is grouped by just that equality.
bool is_grouped_by(Node* operand, Oid equality, Oid collation) {
    if (IsA(operand, RelabelType)) {
        operand = pg::as_node(castNode(RelabelType, operand)->arg);
    }
    if (!IsA(operand, Var) || castNode(Var, operand)->varattno <= 0 ||
        castNode(Var, operand)->varcollid != collation) {
        return false;
    }
    const Oid own = lookup_type_cache(exprType(operand), TYPECACHE_EQ_OPR)->eq_opr;
    return own != InvalidOid && op_volatile(equality) == PROVOLATILE_IMMUTABLE &&
           (op_mergejoinable(equality, exprType(operand)) ||
            op_hashjoinable(equality, exprType(operand))) &&
           equality_ops_are_compatible(own, equality);
}

// Guarded. The other operand, if the qual is such an equality. The owner will evaluate it, and so
// it must never run a function of the reader's choosing. Only a superuser defines an operator
// class.
Node* value_in_equality(Node* qual) {
    if (IsA(qual, ScalarArrayOpExpr)) {
        const auto* test = castNode(ScalarArrayOpExpr, qual);
        return test->useOr && is_grouped_by(static_cast<Node*>(linitial(test->args)), test->opno,
                                            test->inputcollid)
                   ? static_cast<Node*>(lsecond(test->args))
                   : nullptr;
    }
    if (IsA(qual, OpExpr) && list_length(castNode(OpExpr, qual)->args) == 2) {
        const auto* test = castNode(OpExpr, qual);
        for (const int side : {0, 1}) {
            if (is_grouped_by(static_cast<Node*>(list_nth(test->args, side)), test->opno,
                              test->inputcollid)) {
                return static_cast<Node*>(list_nth(test->args, 1 - side));
            }
        }
    }
    return nullptr;
}

Node* placeholder_for(Node* value, int position) {
    return pg::call([&] {
        Param* placeholder = makeNode(Param);
        placeholder->paramkind = PARAM_EXTERN;
        placeholder->paramid = position;
        placeholder->paramtype = exprType(value);
        placeholder->paramtypmod = -1;
        placeholder->paramcollid = exprCollation(value);
        return pg::as_node(placeholder);
    });
}

Node* constant_for(const Param* placeholder, NullableDatum value) {
    return pg::call([&] {
        int16 length = 0;
        bool by_value = false;
        get_typlenbyval(placeholder->paramtype, &length, &by_value);
        return pg::as_node(makeConst(placeholder->paramtype, -1, placeholder->paramcollid, length,
                                     value.value, value.isnull, by_value));
    });
}

RangeSet intervals_by(const Shapes& shapes, const NullableDatum* values,
                      const std::optional<TimeAxis>& time_axis) {
    return shapes.time == nullptr || !time_axis
               ? core::kAllIntervals
               : bounds::intervals_meeting(shapes.time, values, *time_axis);
}

} // namespace

List* LiveCondition::arguments_for(List* quals, Oid model) {
    const bounds::Condition time = condition_on_time(quals, model);
    List* values = time.values;
    Shapes shapes{time.shape, list_length(values),
                  std::ranges::all_of(pg::elements<Node>(values), lasts_for_statement), NIL};
    for (Node* qual : pg::elements<Node>(quals)) {
        Node* value = pg::call([&] { return value_in_equality(qual); });
        if (value == nullptr || !lasts_for_statement(value) ||
            list_length(shapes.equalities) == kMostEqualities) {
            continue;
        }
        Node* equality =
            shape::with_replacements(qual, {{value, placeholder_for(value, list_length(values))}});
        pg::call([&] {
            shapes.equalities = lappend(shapes.equalities, equality);
            values = lappend(values, value);
        });
    }
    if (shapes.time == nullptr && shapes.equalities == NIL) {
        return NIL;
    }
    return pg::call([&] {
        return lcons(makeConst(TEXTOID, -1, InvalidOid, -1, shapes.encode(), false, false), values);
    });
}

RangeSet LiveCondition::planned_intervals(List* arguments,
                                          const std::optional<TimeAxis>& time_axis) {
    const Shapes shapes =
        arguments == NIL ? Shapes{} : Shapes::decode(linitial_node(Const, arguments)->constvalue);
    return intervals_by(shapes.time_values == 0 ? shapes : Shapes{}, nullptr, time_axis);
}

RangeSet LiveCondition::intervals(const std::optional<TimeAxis>& time_axis) const {
    return arguments_ == nullptr || !time_axis
               ? core::kAllIntervals
               : intervals_by(Shapes::decode(arguments_->value), arguments_ + 1, time_axis);
}

RangeSet LiveCondition::lasting_intervals(const std::optional<TimeAxis>& time_axis) const {
    return arguments_ != nullptr && time_axis && Shapes::decode(arguments_->value).time_lasts
               ? intervals(time_axis)
               : core::kAllIntervals;
}

// Under row security, the reader could otherwise ask which of the hidden keys makes the query fail.
Focus LiveCondition::focus(Oid model) const {
    if (arguments_ == nullptr ||
        pg::call([&] { return check_enable_rls(model, InvalidOid, false); }) == RLS_ENABLED) {
        return {};
    }
    std::vector<Node*> equalities =
        pg::elements<Node>(Shapes::decode(arguments_->value).equalities);
    for (Node*& equality : equalities) {
        Param* placeholder = shape::nodes_tagged<Param>(T_Param, equality).front();
        equality = shape::with_replacements(
            equality, {{pg::as_node(placeholder),
                        constant_for(placeholder, arguments_[1 + placeholder->paramid])}});
    }
    return Focus(std::move(equalities));
}

} // namespace strata

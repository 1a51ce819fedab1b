#include "bounds/condition.h"

#include "bounds/builtin.h"
#include "bounds/prover.h"
#include "pg/time.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/clauses.h>
#include <optimizer/optimizer.h>
#include <rewrite/rewriteManip.h>
#include <utils/array.h>
#include <utils/fmgroids.h>
#include <utils/rangetypes.h>
#include <utils/typcache.h>
}

namespace strata::bounds {
namespace {

using core::RangeSet;
using core::TimeType;
using Order = TimeOperator::Kind;

// The operator and the two operands of "a op b", "a op ANY (b)" or "a <@ b". Nothing for other
// nodes.
std::optional<std::pair<Oid, List*>> operation_of(Node* node) {
    if (IsA(node, ScalarArrayOpExpr) && castNode(ScalarArrayOpExpr, node)->useOr) {
        return std::pair(castNode(ScalarArrayOpExpr, node)->opno,
                         castNode(ScalarArrayOpExpr, node)->args);
    }
    if (IsA(node, OpExpr) && list_length(castNode(OpExpr, node)->args) == 2) {
        return std::pair(castNode(OpExpr, node)->opno, castNode(OpExpr, node)->args);
    }
    return std::nullopt;
}

bool is_range_test(Oid op) {
    return pg::call([&] { return get_opcode(op); }) == F_ELEM_CONTAINED_BY_RANGE;
}

class Extractor {
public:
    Extractor(AttrNumber column, int most_values) : column_(column), most_values_(most_values) {}

    List* values() const { return values_; }

    // Each comparison in the result has the time on its left. Null stands for true.
    Node* shape_of(Node* qual) {
        if (!is_andclause(qual) && !is_orclause(qual)) {
            return comparison(qual);
        }
        pg::call([] { check_stack_depth(); });
        List* parts = NIL;
        for (Node* argument : elements<Node>(castNode(BoolExpr, qual)->args)) {
            if (Node* part = shape_of(argument)) {
                parts = pg::call([&] { return lappend(parts, part); });
            } else if (is_orclause(qual)) {
                return nullptr;
            }
        }
        return parts == NIL ? nullptr : pg::call([&] {
            return as_node(makeBoolExpr(castNode(BoolExpr, qual)->boolop, parts, -1));
        });
    }

private:
    Node* comparison(Node* qual) {
        const auto operation = operation_of(qual);
        if (!operation) {
            return nullptr;
        }
        Oid op = operation->first;
        auto* time = static_cast<Node*>(linitial(operation->second));
        auto* value = static_cast<Node*>(lsecond(operation->second));
        if (IsA(qual, OpExpr) && is_fixed(time)) {
            std::swap(time, value);
            op = pg::call([&] { return get_commutator(op); });
        }
        if (op == InvalidOid || !(time_operator(op) || is_range_test(op)) ||
            !is_of_the_time(time) || !is_fixed(value) ||
            (!IsA(value, Const) && list_length(values_) == most_values_)) {
            return nullptr;
        }
        return pg::call([&] {
            // The shape is read as a condition of a query that has one relation.
            time = static_cast<Node*>(copyObjectImpl(time));
            const Var* column = linitial_node(Var, pull_var_clause(time, 0));
            ChangeVarNodes(time, static_cast<int>(column->varno), 1, 0);
            return as_node(make_opclause(op, BOOLOID, false, reinterpret_cast<Expr*>(time),
                                         stand_in_for(value), InvalidOid, InvalidOid));
        });
    }

    // Guarded.
    Expr* stand_in_for(Node* value) {
        if (IsA(value, Const)) {
            return reinterpret_cast<Expr*>(value);
        }
        values_ = lappend(values_, copyObjectImpl(value));
        Param* parameter = makeNode(Param);
        parameter->paramid = list_length(values_);
        parameter->paramtype = exprType(value);
        return &parameter->xpr;
    }

    // Whether it is the column, or some functions of it and of constants.
    bool is_of_the_time(Node* expression) const {
        const auto count = [&](pg::FunctionRef<bool(Node*)> test) {
            return pg::find_nodes(expression, pg::Depth::this_query, test).size();
        };
        const auto is_column = [&](Node* node) {
            return IsA(node, Var) && castNode(Var, node)->varattno == column_;
        };
        return count(is_column) == 1 && count([&](Node* node) {
                                            return !is_column(node) && !IsA(node, Const) &&
                                                   !IsA(node, FuncExpr) && !IsA(node, OpExpr) &&
                                                   !IsA(node, RelabelType) && !IsA(node, List);
                                        }) == 0;
    }

    // Whether it has one value throughout a scan.
    static bool is_fixed(Node* expression) {
        return pg::call([&] {
            return !contain_var_clause(expression) && !contain_volatile_functions(expression) &&
                   !contain_subplans(expression);
        });
    }

    AttrNumber column_;
    int most_values_;
    List* values_ = NIL;
};

// The first interval whose key, as a timestamp, lies above the value.
core::IntervalNo first_above(const TimeAxis& time_axis, std::int64_t value) {
    const TimeType type = time_axis.type == TimeType::date ? TimeType::wall_clock : time_axis.type;
    core::Range candidates = core::kAllIntervals;
    while (!candidates.empty()) {
        const core::IntervalNo middle = candidates.first + candidates.size() / 2;
        candidates = time_axis.grid.key(middle, type) > value
                         ? core::Range{candidates.first, middle}
                         : core::Range{middle + 1, candidates.end};
    }
    return candidates.first;
}

class Evaluator {
public:
    Evaluator(const NullableDatum* values, const TimeAxis& time_axis)
        : values_(values), time_axis_(time_axis), scope_(pg::call([] {
              Query* query = makeNode(Query);
              RangeTblEntry* entry = makeNode(RangeTblEntry);
              entry->rtekind = RTE_RESULT;
              query->rtable = lappend(NIL, entry);
              query->jointree = makeFromExpr(NIL, nullptr);
              return query;
          })) {}

    RangeSet meeting(Node* shape) const {
        if (IsA(shape, OpExpr)) {
            return comparison(castNode(OpExpr, shape));
        }
        pg::call([] { check_stack_depth(); });
        RangeSet result = is_orclause(shape) ? core::Range{} : core::kAllIntervals;
        for (Node* part : elements<Node>(castNode(BoolExpr, shape)->args)) {
            result = is_orclause(shape) ? result | meeting(part) : result & meeting(part);
        }
        return result;
    }

private:
    RangeSet comparison(const OpExpr* shape) const {
        auto* time = static_cast<Node*>(linitial(shape->args));
        auto* operand = static_cast<Node*>(lsecond(shape->args));
        const NullableDatum value = IsA(operand, Const)
                                        ? NullableDatum{castNode(Const, operand)->constvalue,
                                                        castNode(Const, operand)->constisnull}
                                        : values_[castNode(Param, operand)->paramid - 1];
        if (value.isnull) {
            return {};
        }
        const Oid type = pg::call([&] { return getBaseType(exprType(operand)); });
        const std::optional<TimeOperator> op = time_operator(shape->opno);
        if (!op) {
            return within(time, type, value.value);
        }
        if (pg::time_type_of(type)) {
            return compared(time, *op, value.value);
        }

        Datum* items = nullptr;
        bool* nulls = nullptr;
        int count = 0;
        pg::call([&] {
            ArrayType* array = DatumGetArrayTypeP(value.value);
            const TypeCacheEntry* item = lookup_type_cache(ARR_ELEMTYPE(array), 0);
            deconstruct_array(array, item->type_id, item->typlen, item->typbyval, item->typalign,
                              &items, &nulls, &count);
        });
        RangeSet any;
        for (int n = 0; n < count; ++n) {
            any.add(nulls[n] ? core::Range{} : compared(time, *op, items[n]));
        }
        return any;
    }

    // A range type of the user's may order times in its own way.
    core::Range within(Node* time, Oid range_type, Datum range) const {
        if (range_type != TSTZRANGEOID && range_type != TSRANGEOID && range_type != DATERANGEOID) {
            return core::kAllIntervals;
        }
        const TimeType type =
            pg::time_type_of(pg::call([&] { return get_range_subtype(range_type); })).value();
        RangeBound lower;
        RangeBound upper;
        bool is_empty = false;
        pg::call([&] {
            range_deserialize(lookup_type_cache(range_type, TYPECACHE_RANGE_INFO),
                              DatumGetRangeTypeP(range), &lower, &upper, &is_empty);
        });
        const auto beside = [&](const RangeBound& end, Order relation) {
            return end.infinite ? core::kAllIntervals
                                : compared(time, {relation, type, type}, end.val);
        };
        return is_empty ? core::Range{}
                        : core::overlap(
                              beside(lower, lower.inclusive ? Order::at_least : Order::greater),
                              beside(upper, upper.inclusive ? Order::at_most : Order::less));
    }

    // The prover's limits are relative to a grid's boundaries, so it is given a grid that has a
    // boundary at the value.
    core::Range compared(Node* time, TimeOperator op, Datum value) const {
        pg::check_for_interrupts();
        const pg::TimeZone& zone = pg::TimeZone::of_session();
        const core::TimeKey key = pg::time_key(value, op.right);
        const core::Instant at = core::instant_of(key, op.right, zone);
        const bool starts_month = is_start_of_month(zone.wall_clock(at));
        const core::Grid grid(starts_month ? core::Span{.months = 1} : core::Span{.days = 1}, zone,
                              at);
        if (!core::is_finite(at) || grid.key(0, op.right) != key) {
            return core::kAllIntervals;
        }
        Prover prover(scope_, {grid, 1, op.right, at}, Parameters::unknown);
        const Axis& axis = prover.axis();
        const Term* term = prover.terms().of(scope_.query(), time);
        Window point = axis.boundary(op.right);
        if (op.left == TimeType::instant && op.right != TimeType::instant) {
            point =
                axis.image(point, {.kind = Step::Kind::to_instant, .clock = axis.model_clock()});
        } else if (op.right == TimeType::instant) {
            term = prover.terms().cast(term, op.left, TimeType::instant);
        }

        Window window;
        if (op.kind != Order::less && op.kind != Order::at_most) {
            window.lower = later(point.lower, op.kind == Order::greater ? 1 : 0);
        }
        if (op.kind != Order::greater && op.kind != Order::at_least) {
            window.upper = later(point.upper, op.kind == Order::less ? -1 : 0);
        }
        for (; term->kind == Term::Kind::step; term = term->first) {
            window = axis.preimage(window, term->step);
        }
        core::Range intervals = core::kAllIntervals;
        if (term->kind == Term::Kind::column && window.lower) {
            intervals.first = std::max(first_above(time_axis_, axis.value_at(*window.lower, 0)) - 1,
                                       core::kBeforeAll);
        }
        if (const std::int64_t to =
                window.upper ? axis.value_at(*window.upper, 0) : core::kDistantFuture;
            term->kind == Term::Kind::column && core::is_finite(to)) {
            intervals.end = first_above(time_axis_, to - 1);
        }
        return intervals;
    }

    const NullableDatum* values_;
    const TimeAxis& time_axis_;
    shape::Shape scope_; // a query with one relation, in which the condition is read
};

} // namespace

Condition condition_on(List* quals, AttrNumber column, int most_values) {
    Extractor extractor(column, most_values);
    Node* shape = extractor.shape_of(pg::call([&] { return as_node(make_andclause(quals)); }));
    return {shape, extractor.values()};
}

core::RangeSet intervals_meeting(Node* shape, const NullableDatum* values,
                                 const TimeAxis& time_axis) {
    return Evaluator(values, time_axis).meeting(shape);
}

} // namespace strata::bounds

// Times that are kept as a number of seconds, milliseconds or any other unit since 1970.
#include <cmath>

#include "bounds/builtin.h"
#include "bounds/term.h"
#include "pg/time.h"

extern "C" {
#include <access/transam.h>
#include <utils/fmgroids.h>
}

namespace strata::bounds {
namespace {

// No unit, and no shift, is longer. That keeps the arithmetic from overflowing.
constexpr std::int64_t kLongestUnit = 5 * 366 * core::kDay;

// One operation on a number, whose other operand, if any, is a whole constant.
struct Arithmetic {
    enum class Kind {
        same, // a cast that keeps the value
        floor,
        round, // a cast of a numeric to an integer
        plus,
        times,
        over,     // a division that keeps the fraction
        quotient, // one that drops it
        multiple, // x - x % constant
    };

    Kind kind;
    Node* operand;
    std::int64_t constant = 1;
};

std::optional<std::int64_t> whole(std::optional<double> number) {
    const bool is_whole = number && std::abs(*number) < 1e15 && *number == std::floor(*number);
    return is_whole ? std::optional(static_cast<std::int64_t>(*number)) : std::nullopt;
}

bool is_floor_call(Node* node) {
    return IsA(node, FuncExpr) && (castNode(FuncExpr, node)->funcid == F_FLOOR_NUMERIC ||
                                   castNode(FuncExpr, node)->funcid == F_FLOOR_FLOAT8);
}

// The name of a built-in operator on two numbers. Empty for any other node.
std::string_view number_operator(Node* node) {
    const OpExpr* op = IsA(node, OpExpr) ? castNode(OpExpr, node) : nullptr;
    const bool is_one =
        op != nullptr && op->opno < FirstGenbkiObjectId && list_length(op->args) == 2 &&
        std::ranges::all_of(elements<Node>(op->args),
                            [](Node* operand) { return is_number_type(base_type_of(operand)); });
    return is_one ? pg::call([&] { return get_opname(op->opno); }) : "";
}

// A cast from double precision rounds in ways that are not followed here, unless the value is
// whole.
std::optional<Arithmetic> cast_arithmetic(Node* argument, Oid to) {
    const Oid from = base_type_of(argument);
    if (from == to || to == FLOAT8OID || pg::is_integer_type(from) || is_floor_call(argument)) {
        return Arithmetic{Arithmetic::Kind::same, argument};
    }
    return from == NUMERICOID ? std::optional(Arithmetic{Arithmetic::Kind::round, argument})
                              : std::nullopt;
}

std::optional<Arithmetic> arithmetic_of(Node* number) {
    using enum Arithmetic::Kind;
    if (Node* argument = number_cast_from(number)) {
        return cast_arithmetic(argument, base_type_of(number));
    }
    if (is_floor_call(number)) {
        return Arithmetic{floor, static_cast<Node*>(linitial(castNode(FuncExpr, number)->args))};
    }
    const std::string_view name = number_operator(number);
    if (name.empty()) {
        return std::nullopt;
    }
    const Oid type = base_type_of(number);
    std::vector<Node*> sides = elements<Node>(castNode(OpExpr, number)->args);
    if ((name == "+" || name == "*") && constant_number(sides[0])) {
        std::swap(sides[0], sides[1]);
    }
    if (name == "-" && number_operator(sides[1]) == "%") {
        const std::vector<Node*> rest = elements<Node>(castNode(OpExpr, sides[1])->args);
        const std::int64_t width = whole(constant_number(rest[1])).value_or(0);
        const bool is_own_remainder =
            width > 0 && IsA(sides[0], Var) && pg::call([&] { return equal(sides[0], rest[0]); });
        return is_own_remainder ? std::optional(Arithmetic{multiple, sides[0], width})
                                : std::nullopt;
    }

    const std::optional<double> value = constant_number(sides[1]);
    const std::optional<std::int64_t> constant = whole(value);
    if (constant && (name == "+" || name == "-")) {
        return Arithmetic{plus, sides[0], name == "+" ? *constant : -*constant};
    }
    if (constant > 0 && (name == "*" || name == "/")) {
        return Arithmetic{name == "*"                 ? times
                          : pg::is_integer_type(type) ? quotient
                                                      : over,
                          sides[0], *constant};
    }

    // A numeric holds 0.001 exactly.
    const auto divisor =
        name == "*" && type == NUMERICOID && value > 0 ? whole(1 / *value) : std::nullopt;
    return divisor > 0 ? std::optional(Arithmetic{over, sides[0], *divisor}) : std::nullopt;
}

// The unit multiplied by the factor, or divided by it. Nothing unless that is whole microseconds.
std::optional<std::int64_t> scaled(std::int64_t unit, std::int64_t factor, bool multiplies) {
    if (multiplies) {
        return std::abs(factor) <= kLongestUnit / unit ? std::optional(unit * factor)
                                                       : std::nullopt;
    }
    return unit % factor == 0 ? std::optional(unit / factor) : std::nullopt;
}

Step floor_to_count(std::int64_t unit) {
    return {.kind = Step::Kind::floor, .span = {.micros = unit}, .origin = pg::kUnixEpoch};
}

} // namespace

// to_timestamp(number), or 'epoch' + number * interval.
const Term* Terms::from_epoch(Query* scope, Node* expression) {
    if (IsA(expression, FuncExpr) &&
        castNode(FuncExpr, expression)->funcid == F_TO_TIMESTAMP_FLOAT8) {
        return of_count(scope, static_cast<Node*>(linitial(castNode(FuncExpr, expression)->args)),
                        core::kSecond);
    }
    const OpExpr* sum = IsA(expression, OpExpr) ? castNode(OpExpr, expression) : nullptr;
    if (sum == nullptr ||
        (sum->opfuncid != F_TIMESTAMPTZ_PL_INTERVAL && sum->opfuncid != F_TIMESTAMP_PL_INTERVAL) ||
        !IsA(lsecond(sum->args), OpExpr) ||
        constant_timestamp(static_cast<Node*>(linitial(sum->args))) != pg::kUnixEpoch) {
        return nullptr;
    }
    const OpExpr* product = lsecond_node(OpExpr, sum->args);
    if (product->opfuncid != F_MUL_D_INTERVAL && product->opfuncid != F_INTERVAL_MUL) {
        return nullptr;
    }
    const int at = product->opfuncid == F_MUL_D_INTERVAL ? 0 : 1;
    const std::vector<Node*> factors = elements<Node>(product->args);
    const core::Span unit = constant_interval(factors[1 - at]).value_or(core::Span{});
    const bool is_elapsed =
        unit == core::Span{.micros = unit.micros} && unit.micros > 0 && unit.micros <= kLongestUnit;
    const Term* instant = is_elapsed ? of_count(scope, factors[at], unit.micros) : nullptr;
    return instant == nullptr || sum->opfuncid == F_TIMESTAMPTZ_PL_INTERVAL
               ? instant
               : apply(instant, {.kind = Step::Kind::to_reading, .clock = axis_.clocks().fixed(0)});
}

const Term* Terms::of_count(Query* scope, Node* number, std::int64_t unit) {
    budget_.spend();
    const auto [home, value] = shape_.resolved(scope, number);
    if (!is_number_type(base_type_of(value))) {
        return nullptr;
    }
    if (IsA(value, Var)) {
        return of_counting_column(home, castNode(Var, value), unit);
    }
    if (const auto extraction = extraction_of(value);
        extraction && extraction->field == "epoch" && unit == core::kSecond) {
        const Term* time = of(home, extraction->time);
        return base_type_of(extraction->time) == TIMESTAMPTZOID
                   ? time
                   : apply(time,
                           {.kind = Step::Kind::to_instant, .clock = axis_.clocks().fixed(0)});
    }
    const std::optional<Arithmetic> operation = arithmetic_of(value);
    if (!operation) {
        return nullptr;
    }

    // If x / 1000 counts seconds, x counts milliseconds.
    using enum Arithmetic::Kind;
    const Arithmetic::Kind kind = operation->kind;
    const auto other = scaled(unit, operation->constant, kind != over && kind != quotient);
    const Term* term =
        other ? of_count(home, operation->operand, kind == plus || kind == multiple ? unit : *other)
              : nullptr;
    if (term == nullptr) {
        return nullptr;
    }
    switch (kind) {
    case floor:
        return apply(term, floor_to_count(unit));
    case round:
        return unit % 2 == 0 ? toward_zero(term, value, unit, unit / 2) : nullptr;
    case quotient:
        return toward_zero(term, value, unit, 0);
    case multiple:
        return toward_zero(term, value, *other, 0);
    case plus:
        return apply(term, {.kind = Step::Kind::add, .span = {.micros = *other}});
    default:
        return term;
    }
}

// Only an integer column of a table counts: to_timestamp() would round a fraction.
const Term* Terms::of_counting_column(Query* scope, const Var* var, std::int64_t unit) {
    const RangeTblEntry* entry = entry_at(scope, var->varno);
    if (entry->rtekind != RTE_RELATION) {
        return of_encoded_column(scope, var, unit);
    }
    if (var->varattno <= 0 || !pg::is_integer_type(var->vartype) ||
        column_units_.try_emplace({entry->relid, var->varattno}, unit).first->second != unit) {
        return nullptr;
    }
    return intern({.kind = Term::Kind::column,
                   .scope = scope,
                   .entry = static_cast<int>(var->varno),
                   .column = var->varattno});
}

// Moves a count away from zero by the bias, then drops its fraction. From 1970 on, that is a floor.
// A model that may read earlier times knows only that the result is less than a unit away.
const Term* Terms::toward_zero(const Term* term, Node* call, std::int64_t unit, std::int64_t bias) {
    const bool is_floor = axis_.earliest() > pg::kUnixEpoch + unit;
    if (const std::int64_t shift = is_floor ? bias : unit; shift != 0) {
        term = apply(term, {.kind = Step::Kind::add, .span = {.micros = shift}});
    }
    return apply(term,
                 is_floor
                     ? floor_to_count(unit)
                     : Step{.kind = Step::Kind::floor, .span = {.micros = 2 * unit}, .call = call});
}

// The unit that a number has by the way it is computed, or by how its column is read elsewhere.
std::optional<std::int64_t> Terms::unit_of(Query* scope, Node* number) {
    budget_.spend();
    const auto [home, value] = shape_.resolved(scope, number);
    if (!is_number_type(base_type_of(value))) {
        return std::nullopt;
    }
    if (IsA(value, Var)) {
        const Var* var = castNode(Var, value);
        const std::vector<Placed> outputs = outputs_behind(home, var);
        if (outputs.empty()) {
            return unit_of(entry_at(home, var->varno)->relid, var->varattno);
        }
        const auto known = output_units_.find(outputs.front().expression);
        return known != output_units_.end() && known->second != kCalendar
                   ? known->second
                   : unit_of(outputs.front().scope, outputs.front().expression);
    }
    if (const auto extraction = extraction_of(value)) {
        return extraction->field == "epoch" ? std::optional(core::kSecond) : std::nullopt;
    }
    using enum Arithmetic::Kind;
    const std::optional<Arithmetic> operation = arithmetic_of(value);
    const std::optional<std::int64_t> unit =
        operation ? unit_of(home, operation->operand) : std::nullopt;
    if (!unit || operation->kind == plus || operation->kind == multiple) {
        return unit;
    }
    return scaled(*unit, operation->constant, operation->kind != times);
}

std::optional<std::int64_t> Terms::unit_of(Oid relid, AttrNumber column) const {
    const auto known = column_units_.find({relid, column});
    return known == column_units_.end() ? std::nullopt : std::optional(known->second);
}

} // namespace strata::bounds

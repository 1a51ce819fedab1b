#include "bounds/trend.h"

#include "bounds/builtin.h"
#include "core/turns.h"
#include "pg/time.h"

extern "C" {
#include <access/transam.h>
#include <utils/fmgroids.h>
}

namespace strata::bounds {
namespace {

// A zone may move across the date line. The last four days of a month may all become February 28.
constexpr std::int64_t kSwingOfZone = 26 * core::kHour;
constexpr std::int64_t kSwingOfMonth = 4 * core::kDay;

// Built-in functions that keep the order of a number or a time in their first argument.
constexpr std::string_view kOrderKeeping[] = {
    "ceil", "ceiling", "date",  "float8",    "floor",       "int2",         "int4",
    "int8", "numeric", "round", "timestamp", "timestamptz", "to_timestamp", "trunc"};

bool is_timestamp_type(Oid type) {
    return type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

bool is_ordered_type(Oid type) {
    return is_timestamp_type(type) || type == DATEOID || is_number_type(type);
}

// A search would miss a jump that does not come on a quarter of an hour.
std::optional<Trend> with_swing(Trend trend, std::int64_t swing) {
    trend.swing += swing;
    return swing == 0 || trend.is_aligned ? std::optional(trend) : std::nullopt;
}

// For a function that reads the time on the wall clock.
std::optional<Trend> in_local_time(Trend trend, Oid type) {
    return with_swing(trend, type == TIMESTAMPTZOID ? kSwingOfZone : 0);
}

std::optional<Trend> trend_of_shift(Trend trend, Oid type, Node* interval) {
    const core::Span span = constant_interval(interval).value_or(core::Span{1, 1, 1});
    const bool is_local = type == TIMESTAMPTZOID && (span.months != 0 || span.days != 0);
    std::optional<Trend> shifted =
        with_swing(trend, (span.months != 0 ? kSwingOfMonth : 0) + (is_local ? kSwingOfZone : 0));
    if (shifted) {
        shifted->is_aligned &= span.micros % core::kQuarterHour == 0;
    }
    return shifted;
}

std::optional<Trend> trend_of_operator(const OpExpr* op, Node* argument, Trend trend) {
    const std::string_view name = pg::call([&] { return get_opname(op->opno); });
    const bool is_first = linitial(op->args) == argument;
    Node* other = as_node(is_first ? llast(op->args) : linitial(op->args));
    const Oid type = base_type_of(argument);
    const Oid other_type = base_type_of(other);
    if (const auto kind = comparison_kind(op->opno); kind && kind != TimeOperator::Kind::equal) {
        const bool is_converted = type == TIMESTAMPOID && other_type == TIMESTAMPTZOID;
        return with_swing(trend, is_converted ? kSwingOfZone : 0);
    }
    if (name == "+" || name == "-") {
        if (is_timestamp_type(type) && other_type == INTERVALOID) {
            return trend_of_shift(trend, type, other);
        }
        const bool keeps_order =
            type == INTERVALOID ? other_type == INTERVALOID : is_ordered_type(type);
        return keeps_order ? std::optional(trend) : std::nullopt;
    }
    trend.may_wrap |= name == "<<";
    const bool keeps_order =
        name == "*" || (is_first && (name == "/" || name == ">>" || name == "<<"));
    return keeps_order && is_number_type(type) && is_number_type(other_type) ? std::optional(trend)
                                                                             : std::nullopt;
}

std::optional<Trend> trend_of_function(const FuncExpr* call, Node* argument, Trend trend) {
    const std::string_view name = pg::call([&] { return get_func_name(call->funcid); });
    const Oid type = base_type_of(argument);
    Node* first = as_node(linitial(call->args));
    if (first == argument) {
        if (std::ranges::count(kOrderKeeping, name) == 0 || !is_ordered_type(type)) {
            return std::nullopt;
        }
        const Oid result = call->funcresulttype;
        const bool changes_zone = is_timestamp_type(type) && type != result &&
                                  (type == TIMESTAMPTZOID || result == TIMESTAMPTZOID);
        trend.is_aligned &= !is_number_type(type);
        return with_swing(trend, changes_zone ? kSwingOfZone : 0);
    }
    if (lsecond(call->args) != argument) {
        return std::nullopt;
    }
    std::string field = constant_text(first).value_or("");
    std::ranges::transform(field, field.begin(), pg_ascii_tolower);
    if (name == "extract" || name == "date_part") {
        if (field == "year" && is_ordered_type(type)) {
            return in_local_time(trend, type);
        }
        const bool keeps_order = (field == "epoch" && is_ordered_type(type)) ||
                                 (type == INTERVALOID && (field == "epoch" || field == "day"));
        return keeps_order ? std::optional(trend) : std::nullopt;
    }
    if (!is_timestamp_type(type)) {
        return std::nullopt;
    }
    if (name == "date_trunc") {
        return field == "second" || field == "minute" ? trend : in_local_time(trend, type);
    }
    if (name == "date_bin") {
        trend.is_aligned = false;
        return trend;
    }
    return name == "timezone" ? with_swing(trend, kSwingOfZone) : std::nullopt;
}

} // namespace

std::optional<Trend> trend_of_clock(Node* call) {
    if (IsA(call, SQLValueFunction)) {
        const Oid type = castNode(SQLValueFunction, call)->type;
        return !is_ordered_type(type) ? std::nullopt
                                      : with_swing({}, type == TIMESTAMPTZOID ? 0 : kSwingOfZone);
    }
    const Oid function = IsA(call, FuncExpr) ? castNode(FuncExpr, call)->funcid : InvalidOid;
    return function == F_NOW || function == F_TRANSACTION_TIMESTAMP ||
                   function == F_STATEMENT_TIMESTAMP
               ? std::optional(Trend{})
               : std::nullopt;
}

std::optional<Trend> trend_through(Node* call, Node* argument, Trend trend) {
    if (IsA(call, OpExpr) && castNode(OpExpr, call)->opno < FirstGenbkiObjectId) {
        return trend_of_operator(castNode(OpExpr, call), argument, trend);
    }
    if (IsA(call, FuncExpr) && castNode(FuncExpr, call)->funcid < FirstGenbkiObjectId) {
        return trend_of_function(castNode(FuncExpr, call), argument, trend);
    }
    return IsA(call, RelabelType) && base_type_of(call) == base_type_of(argument)
               ? std::optional(trend)
               : std::nullopt;
}

std::optional<Trend> trend_up(std::span<Node* const> path, std::optional<Trend> trend) {
    for (std::size_t n = path.size() - 1; trend && n > 0; --n) {
        trend = trend_through(path[n - 1], path[n], *trend);
    }
    return trend;
}

// A zone's offset and its name come back sooner than that.
std::optional<Trend> trend_of_field(Node* call, Node* argument, Trend trend) {
    std::optional<std::string> fields;
    if (const std::optional<Extraction> extraction = extraction_of(call)) {
        fields = extraction->field;
    } else if (IsA(call, FuncExpr) &&
               (castNode(FuncExpr, call)->funcid == F_TO_CHAR_TIMESTAMP_TEXT ||
                castNode(FuncExpr, call)->funcid == F_TO_CHAR_TIMESTAMPTZ_TEXT)) {
        fields = constant_text(as_node(lsecond(castNode(FuncExpr, call)->args)));
    }
    if (!fields) {
        return std::nullopt;
    }
    std::ranges::transform(*fields, fields->begin(), pg_ascii_tolower);
    const bool shows_zone = std::ranges::any_of(std::array{"timezone", "tz", "of"}, [&](auto word) {
        return fields->find(word) != std::string::npos;
    });
    return shows_zone ? std::nullopt : in_local_time(trend, base_type_of(argument));
}

} // namespace strata::bounds

#include "bounds/builtin.h"

#include "pg/time.h"

extern "C" {
#include <access/transam.h>
#include <catalog/dependency.h>
#include <catalog/pg_proc.h>
#include <commands/extension.h>
#include <nodes/nodeFuncs.h>
#include <parser/scansup.h>
#include <utils/datetime.h>
#include <utils/fmgroids.h>
#include <utils/fmgrprotos.h>
}

namespace strata::bounds {
namespace {

std::optional<Datum> constant(Node* expression, Oid type) {
    const Const* value = fold(expression);
    if (value == nullptr || value->constisnull || value->consttype != type) {
        return std::nullopt;
    }
    return value->constvalue;
}

} // namespace

// Version 17's infinite intervals have extreme months. No sum of times needs anything near that.
std::optional<core::Span> constant_interval(Node* expression) {
    constexpr std::int64_t kMostDays = 1000 * 366;
    const auto value = constant(expression, INTERVALOID);
    if (!value) {
        return std::nullopt;
    }
    const core::Span span = pg::span_of(*value);
    const bool is_moderate = std::abs(std::int64_t{span.months} * 30) <= kMostDays &&
                             std::abs(std::int64_t{span.days}) <= kMostDays &&
                             std::abs(span.micros / core::kDay) <= kMostDays;
    return is_moderate ? std::optional(span) : std::nullopt;
}

std::optional<std::int64_t> constant_timestamp(Node* expression) {
    // These casts are only stable, but what they depend on is the model's zone.
    Oid cast = InvalidOid;
    if (IsA(expression, FuncExpr)) {
        const FuncExpr* call = castNode(FuncExpr, expression);
        if (call->funcid == F_TIMESTAMPTZ_DATE || call->funcid == F_TIMESTAMPTZ_TIMESTAMP) {
            cast = call->funcid;
            expression = static_cast<Node*>(linitial(call->args));
        }
    }
    const Const* value = fold(expression);
    if (value == nullptr || value->constisnull) {
        return std::nullopt;
    }
    const std::int64_t time = DatumGetTimestamp(pg::call([&] {
        return OidIsValid(cast) ? OidFunctionCall1(cast, value->constvalue) : value->constvalue;
    }));
    return core::is_finite(time) ? std::optional(time) : std::nullopt;
}

std::optional<core::Span> constant_days(Node* expression) {
    const auto value = constant(expression, INT4OID);
    if (!value || DatumGetInt32(*value) == PG_INT32_MIN) {
        return std::nullopt;
    }
    return core::Span{.days = DatumGetInt32(*value)};
}

std::optional<Step> truncation(const std::string& unit) {
    int field = 0;
    const int kind = pg::call([&] {
        const int length = static_cast<int>(unit.size());
        return DecodeUnits(0, downcase_truncate_identifier(unit.c_str(), length, false), &field);
    });
    if (kind != UNITS) {
        return std::nullopt;
    }

    // 2001 began on a Monday, and began a century and a millennium. Decades count from 2000.
    const auto floor = [](core::Span span, core::WallClock origin = 366 * core::kDay) {
        return Step{.kind = Step::Kind::floor, .span = span, .origin = origin};
    };
    switch (field) {
    case DTK_MICROSEC:
        return floor({.micros = 1});
    case DTK_MILLISEC:
        return floor({.micros = 1000});
    case DTK_SECOND:
        return floor({.micros = core::kSecond});
    case DTK_MINUTE:
        return floor({.micros = core::kMinute});
    case DTK_HOUR:
        return floor({.micros = core::kHour});
    case DTK_DAY:
        return kFloorToDay;
    case DTK_WEEK:
        return floor({.days = 7});
    case DTK_MONTH:
        return floor({.months = 1});
    case DTK_QUARTER:
        return floor({.months = 3});
    case DTK_YEAR:
        return floor({.months = 12});
    case DTK_DECADE:
        return floor({.months = 120}, 0);
    case DTK_CENTURY:
        return floor({.months = 1200});
    case DTK_MILLENNIUM:
        return floor({.months = 12000});
    default:
        return std::nullopt;
    }
}

std::optional<TimeOperator::Kind> comparison_kind(Oid op) {
    using enum TimeOperator::Kind;
    constexpr std::pair<std::string_view, TimeOperator::Kind> kNames[] = {
        {"<", less}, {"<=", at_most}, {"=", equal}, {">=", at_least}, {">", greater}};

    if (op >= FirstGenbkiObjectId) {
        return std::nullopt;
    }
    const std::string_view name = pg::call([&] { return get_opname(op); });
    const auto* known =
        std::ranges::find(kNames, name, [](const auto& entry) { return entry.first; });
    return known == std::end(kNames) ? std::nullopt : std::optional(known->second);
}

std::optional<TimeOperator> time_operator(Oid op) {
    const std::optional<TimeOperator::Kind> kind = comparison_kind(op);
    if (!kind) {
        return std::nullopt;
    }
    Oid left_type = InvalidOid;
    Oid right_type = InvalidOid;
    pg::call([&] { op_input_types(op, &left_type, &right_type); });
    const auto left = pg::time_type_of(left_type);
    const auto right = pg::time_type_of(right_type);
    return left && right ? std::optional(TimeOperator{*kind, *left, *right}) : std::nullopt;
}

std::vector<Node*> in_position(const List* arguments) {
    std::vector<Node*> placed;
    for (Node* argument : elements<Node>(arguments)) {
        std::size_t position = placed.size();
        if (IsA(argument, NamedArgExpr)) {
            position = castNode(NamedArgExpr, argument)->argnumber;
            argument = as_node(castNode(NamedArgExpr, argument)->arg);
        }
        placed.resize(std::max(placed.size(), position + 1));
        placed[position] = argument;
    }
    return placed;
}

bool is_time_bucket(Oid function) {
    return function >= FirstNormalObjectId && pg::call([&] {
               if (strcmp(get_func_name(function), "time_bucket") != 0) {
                   return false;
               }
               const Oid extension = getExtensionOfObject(ProcedureRelationId, function);
               return extension != InvalidOid &&
                      extension == get_extension_oid("timescaledb", true);
           });
}

bool is_number_type(Oid base) {
    return base == INT2OID || base == INT4OID || base == INT8OID || base == NUMERICOID ||
           base == FLOAT8OID;
}

Node* number_cast_from(Node* expression) {
    if (IsA(expression, RelabelType)) {
        Node* argument = as_node(castNode(RelabelType, expression)->arg);
        return base_type_of(argument) == base_type_of(expression) ? argument : nullptr;
    }
    const FuncExpr* call = IsA(expression, FuncExpr) ? castNode(FuncExpr, expression) : nullptr;
    if (call == nullptr || call->funcid >= FirstGenbkiObjectId || list_length(call->args) != 1 ||
        (call->funcformat != COERCE_EXPLICIT_CAST && call->funcformat != COERCE_IMPLICIT_CAST)) {
        return nullptr;
    }
    auto* argument = static_cast<Node*>(linitial(call->args));
    return is_number_type(call->funcresulttype) && is_number_type(base_type_of(argument)) ? argument
                                                                                          : nullptr;
}

std::optional<double> constant_number(Node* expression) {
    const Const* value = fold(expression);
    if (value == nullptr || value->constisnull) {
        return std::nullopt;
    }
    switch (value->consttype) {
    case INT2OID:
        return DatumGetInt16(value->constvalue);
    case INT4OID:
        return DatumGetInt32(value->constvalue);
    case INT8OID:
        return static_cast<double>(DatumGetInt64(value->constvalue));
    case FLOAT8OID:
        return DatumGetFloat8(value->constvalue);
    case NUMERICOID:
        return DatumGetFloat8(pg::call(
            [&] { return DirectFunctionCall1(numeric_float8_no_overflow, value->constvalue); }));
    default:
        return std::nullopt;
    }
}

std::optional<Extraction> extraction_of(Node* expression) {
    constexpr std::array<Oid, 6> kFunctions = {
        F_EXTRACT_TEXT_DATE,   F_EXTRACT_TEXT_TIMESTAMP,   F_EXTRACT_TEXT_TIMESTAMPTZ,
        F_DATE_PART_TEXT_DATE, F_DATE_PART_TEXT_TIMESTAMP, F_DATE_PART_TEXT_TIMESTAMPTZ};
    if (!IsA(expression, FuncExpr) ||
        std::ranges::count(kFunctions, castNode(FuncExpr, expression)->funcid) == 0) {
        return std::nullopt;
    }
    const std::vector<Node*> arguments = elements<Node>(castNode(FuncExpr, expression)->args);
    std::optional<std::string> field = constant_text(arguments[0]);
    if (!field) {
        return std::nullopt;
    }
    std::ranges::transform(*field, field->begin(), pg_ascii_tolower);
    return Extraction{*field, arguments[1]};
}

} // namespace strata::bounds

#include "analysis/builtin.h"

#include "analysis/tree.h"
#include "pg/time.h"

extern "C" {
#include <access/transam.h>
#include <optimizer/optimizer.h>
#include <parser/scansup.h>
#include <utils/datetime.h>
#include <utils/fmgroids.h>
}

namespace strata::analysis {
namespace {

std::optional<Datum> constant(Node* expression, Oid type) {
    const Const* value = fold(expression);
    if (value == nullptr || value->constisnull || value->consttype != type) {
        return std::nullopt;
    }
    return value->constvalue;
}

} // namespace

const Const* fold(Node* expression) {
    const auto varies = [](Node* node) {
        return IsA(node, Var) || IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
               IsA(node, GroupingFunc) || parameter_of(node) != Parameter::none;
    };
    if (!IsA(expression, Const) && find_nodes(expression, Depth::this_query, varies).empty()) {
        expression = pg::call([&] { return eval_const_expressions(nullptr, expression); });
    }
    return IsA(expression, Const) ? castNode(Const, expression) : nullptr;
}

std::optional<std::string> constant_text(Node* expression) {
    const auto value = constant(expression, TEXTOID);
    if (!value) {
        return std::nullopt;
    }
    return pg::call([&] { return TextDatumGetCString(*value); });
}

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

std::optional<TimeOperator> time_operator(Oid op) {
    using enum TimeOperator::Kind;
    constexpr std::pair<std::string_view, TimeOperator::Kind> kNames[] = {
        {"<", less}, {"<=", at_most}, {"=", equal}, {">=", at_least}, {">", greater}};

    if (op >= FirstGenbkiObjectId) {
        return std::nullopt;
    }
    Oid left_type = InvalidOid;
    Oid right_type = InvalidOid;
    const std::string_view name = pg::call([&] {
        op_input_types(op, &left_type, &right_type);
        return get_opname(op);
    });
    for (const auto& [known, kind] : kNames) {
        if (name != known) {
            continue;
        }
        const auto left = pg::time_type_of(left_type);
        const auto right = pg::time_type_of(right_type);
        if (left && right) {
            return TimeOperator{kind, *left, *right};
        }
    }
    return std::nullopt;
}

} // namespace strata::analysis

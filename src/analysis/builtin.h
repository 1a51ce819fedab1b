// Reading the constants and built-in operators that expressions on times are made of.
#pragma once

#include "analysis/axis.h"

namespace strata::analysis {

// The value of an expression that is the same in every row and every run, or else null. A null
// value is a Const.
const Const* fold(Node* expression);

// Nothing, unless the expression folds to a value of that type which is finite and not null.
std::optional<std::string> constant_text(Node* expression);
std::optional<core::Span> constant_interval(Node* expression);
std::optional<std::int64_t> constant_timestamp(Node* expression);
std::optional<core::Span> constant_days(Node* expression);

// What date_trunc does to a timestamp for this unit.
std::optional<Step> truncation(const std::string& unit);

struct TimeOperator {
    enum class Kind { less, at_most, equal, at_least, greater };

    Kind kind;
    core::TimeType left;
    core::TimeType right;
};

// Nothing, unless it is a built-in comparison of two times.
std::optional<TimeOperator> time_operator(Oid op);

} // namespace strata::analysis

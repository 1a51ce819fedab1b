// Reading the constants and built-in operators that expressions on times are made of.
#pragma once

#include "bounds/axis.h"
#include "shape/expressions.h"

namespace strata::bounds {

using shape::as_node;
using shape::base_type_of;
using shape::constant_text;
using shape::elements;
using shape::fold;

// Nothing, unless the expression folds to a value of that type which is finite and not null.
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

// The same for any two types.
std::optional<TimeOperator::Kind> comparison_kind(Oid op);

// A call's arguments in the order of the function's parameters. One that is left to its default is
// null, or missing from the end.
std::vector<Node*> in_position(const List* arguments);

// Whether it is TimescaleDB's function of that name.
bool is_time_bucket(Oid function);

// The integer types, numeric and double precision. A real has too few digits to hold a time.
bool is_number_type(Oid base);

// The argument of a cast from one of those types to another, or null.
Node* number_cast_from(Node* expression);

std::optional<double> constant_number(Node* expression);

// extract(field FROM time), or date_part().
struct Extraction {
    std::string field; // in lower case
    Node* time;
};

std::optional<Extraction> extraction_of(Node* expression);

} // namespace strata::bounds

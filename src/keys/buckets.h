// Keys that are buckets of time, in a model that has no intervals of its own.
//
// No index finds the rows of date_trunc('day', at) = x. So such keys are placed on a grid, and the
// tables get the limits that a time-range model's would.
#pragma once

#include "bounds/bounds.h"
#include "keys/routes.h"

namespace strata {

// A time that tells which interval of the grid a key lies in, as an expression of a route.
struct Bucket {
    Node* time;
    core::Span width;
    std::vector<std::size_t> keys; // which of the route's values it decides
    std::string format{};          // of to_char(), since two formats can spell two days alike
};

// Nothing, unless one of the values is a bucket of time, or spells one with to_char() or extract().
std::optional<Bucket> find_bucket(const shape::Shape& shape, const std::vector<Node*>& values,
                                  const core::Zone& zone);

// Conditions on the columns of the time's one table that admit every row whose time lies in the
// intervals, with the table as range table entry 1. Null if none is proved.
Node* limits_for(const shape::Shape& shape, Node* time, const bounds::TimeAxis& grid,
                 const core::RangeSet& intervals);

// Widens such conditions to the years BC, since to_char() spells 2024 BC as it does 2024.
Node* or_before_christ(Node* limits, const shape::Shape& shape, Node* time,
                       const bounds::TimeAxis& grid);

} // namespace strata

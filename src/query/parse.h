// Parsing a user's query, and refusing what a model cannot be made of.
#pragma once

#include "core/grid.h"
#include "pg/guard.h"

namespace strata {

// The text of the one SELECT in the user's text, without its semicolon.
std::string single_select(const std::string& text);

// The names in FROM, at any level, less those that can only be of a CTE. Analyses nothing, and so
// runs nobody's code.
std::vector<const RangeVar*> relations_named_in(const std::string& text);

// Refuses anything but a SELECT that only reads, and reads nothing temporary. $1 and $2 are allowed
// only if they are given a type.
Query* parse_query(const std::string& text, std::optional<core::TimeType> parameters);

// Refuses names and types that a table's columns cannot have.
TupleDesc output_columns(Query* parsed);

} // namespace strata

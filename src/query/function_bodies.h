// What users' functions bring into a query.
//
// PostgreSQL records nothing about a body that is a string. So a body is taken to call each
// function that it names before a parenthesis, in its dynamic SQL too, and every overload of that
// name.
#pragma once

#include <set>

#include "pg/guard.h"

namespace strata {

struct FunctionUses {
    std::set<Oid> functions{};        // the users' own, at any depth
    std::set<std::string> settings{}; // that they read and do not set, in lower case
};

// Names are looked up in the current search path, and in those that the functions set.
FunctionUses follow_function_bodies(const std::set<Oid>& functions);

std::string in_lower_case(std::string text);

} // namespace strata

// What users' functions bring into a query.
//
// shape/dependencies.h says what the bodies read, where they can be parsed. This finds the
// definitions and settings that any body may use, in its dynamic SQL too: all that its tokens could
// name, of functions, operators, types, relations and text search objects, and every cast between
// the types that it meets. Of a function's overloads it takes those that the parser has chosen, or
// else those that take as many arguments. The views and policies that a body reaches are printed
// and read in the same way.
#pragma once

#include <set>

#include "model/pinned_settings.h"
#include "query/descriptions.h"

namespace strata {

// At any depth, and without what is built in.
struct FunctionUses {
    std::set<Oid> functions{};
    std::set<Oid> types{};
    std::set<Oid> text_search{};
    std::set<Oid> relations{};
    std::map<Oid, std::set<Oid>> secured{}; // tables, with the roles that their policies bind
    std::set<std::string> bindings{};       // a text for each operator and cast
    SharedSettings settings{}; // the query's own too; none that a function sets for itself
    bool lists_labels = false; // the query or a body calls enum_range() or the like
};

// As the owner. Names are looked up in the current search path, and in those that functions set.
// `also_called` has functions that the query calls without naming them.
FunctionUses follow_function_bodies(const Description& query,
                                    const std::set<Oid>& also_called = {});

} // namespace strata

// What depends on an object, and what a view is made of. Nothing here locks a user's relation.
#pragma once

#include <compare>
#include <set>

#include "pg/guard.h"

namespace strata::pg {

// An object as pg_depend names it.
struct Object {
    Oid catalog;
    Oid id;
    int column = 0;

    auto operator<=>(const Object&) const = default;
};

using Objects = std::set<Object>;

// The objects, and all that DROP ... CASCADE of them could drop or alter.
Objects dropped_with(const Objects& objects);

// The objects, and the functions, operators, views and tables under row security whose results
// they have a part in, at any depth. A function whose body is a string counts if it names one.
Objects computed_from(const Objects& objects);

// The type, and the arrays, domains, ranges and row types that hold it, at any depth.
std::set<Oid> types_holding(Oid type);

// The rules and policies that have a node which passes the test, a guarded body. Only those are
// looked at that could come by a value of one of the types.
Objects expressions_with(const std::set<Oid>& types, FunctionRef<bool(Node*)> test);

// For messages: 'function f(integer)'.
std::string describe_object(const Object& object);

// Whether the view reads a table or a materialized view, itself or through other views.
bool reads_a_table(Oid view);

// Whether the view selects only NULLs, from nothing. pg_dump creates such a view in place of one
// that it cannot create yet, and replaces it after loading the data.
bool is_stand_in(Oid view);

} // namespace strata::pg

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

// The objects, and the types, functions, operators, views and tables under row security whose
// values they may have a part in, at any depth. A function whose body is a string counts if it
// names one.
Objects computed_from(const Objects& objects);

// The users' functions whose body has that name, or that operator.
std::vector<Object> functions_naming(const char* name);

// A column of the row that a system cache has for the OID, without some characters. A function is
// given as its OID. Empty for a NULL, or if there is no such row.
std::string catalog_text(int cache, Oid id, int column, std::string_view left_out = "");

// A view's query as the catalog stores it. Empty for any other relation.
std::string stored_view_text(Oid view);

// For messages: 'function f(integer)'.
std::string describe_object(const Object& object);

// Whether the view reads a table or a materialized view, itself or through other views.
bool reads_a_table(Oid view);

} // namespace strata::pg

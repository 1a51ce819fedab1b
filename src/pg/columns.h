// The names and types of a relation's columns.
#pragma once

#include <set>

#include "pg/guard.h"

namespace strata::pg {

// A copy, made under ACCESS SHARE, which is kept.
TupleDesc columns_of(Oid relid);
std::string column_name(TupleDesc columns, int position);
std::string column_name(Oid relid, int position);
Oid column_type(Oid relid, int position);

// The type of a column as CREATE TABLE takes it, with its collation.
std::string column_type_sql(TupleDesc columns, int position);
std::string type_name(Oid type);

// The quoted names of the columns, separated by commas.
std::string column_list(TupleDesc columns, const std::string& prefix = "");

// The column that a user means by a name: the one spelled so, or else the one that the name would
// be in SQL. Raises an error that lists the columns if there is none.
int find_column(TupleDesc columns, const std::string& name, const std::string& of_what);

// The position of the column with just that name; 0 if there is none.
int position_named(TupleDesc columns, const std::string& name);

// False for a virtual generated column, whose value a trigger is not given, and for a missing one.
bool is_stored_column(Oid relid, const std::string& name);

// The column itself, or those that a virtual one is computed from. 0 stands for a system column.
std::set<AttrNumber> stored_bases_of(Oid relid, AttrNumber column);

} // namespace strata::pg

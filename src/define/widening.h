// Giving a model's columns wider types in place, when those of its sources have been widened.
//
// A reshape would do it too, but runs the query, and ALTER TABLE holds the source's lock meanwhile.
#pragma once

#include "model/model.h"

namespace strata {

// Such a change cannot alter what a query gives. Raises no error.
bool is_longer_varchar(const FormData_pg_attribute& from, const FormData_pg_attribute& to);

// Whether all the types that differ are longer varchars. Both have the same number of columns.
bool are_longer_varchars(TupleDesc given, TupleDesc held);

// Whether some types differ, and each of those is built in and holds every value of the old one.
bool are_wider(TupleDesc given, TupleDesc held);

// Alters the model's table and its history, which no view may be reading. Raises an error if that
// cannot be done in place.
void widen_tables(const Model& model, TupleDesc given);

} // namespace strata

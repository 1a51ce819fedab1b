// The trigger that keeps users from writing to a model or its parts.
#pragma once

#include "model/model.h"

namespace strata {

// Readies a table that was just made to be a model or a part of one. It gets the trigger and a
// replica identity; a part also gets what sync_part() does.
void add_write_guard(Oid table, Oid model);

// Whether the trigger's function is the one that add_write_guard() uses.
bool is_write_guard(Oid function);

// Lets the body write to the table.
void with_writes_to(Oid table, pg::Body body);

// Lets the body write to the shards of a distributed model, each of which has the trigger. As the
// model's owner.
void with_writes_to_shards(pg::Body body);

// Whether with_writes_to() is going on now.
bool is_being_written(Oid table);

// For the guard, during with_writes_to(): whether the statement that fired it is not one of the
// body's own, but comes from a trigger that one of those fired.
bool is_written_by_trigger();

} // namespace strata

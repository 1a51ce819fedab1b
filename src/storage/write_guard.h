// The trigger on a model and its parts that hears of every write which no refresh makes.
//
// It fires always. DISABLE TRIGGER does not stop it, but makes it lenient: publish/direct_writes.h
// says what it then lets through.
#pragma once

#include "model/model.h"
#include "pg/triggers.h"

namespace strata {

// Readies a table that was just made to be a model or a part of one. It gets the trigger and a
// replica identity; a part also gets what sync_part() does.
void add_write_guard(Oid table, Oid model);

// Whether the trigger's function is the one that add_write_guard() uses.
bool is_write_guard(Oid function);

// The table's trigger, under whatever name.
std::optional<pg::TriggerRow> find_write_guard(Oid table);

// Makes the trigger fire always, and creates it if it is missing. A lenient one has an argument.
void arm_write_guard(Oid table, bool is_lenient);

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

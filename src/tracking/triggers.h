// The triggers of one table.
//
// Every table that stores rows of a tracked source has two of its own, for rows and for TRUNCATE;
// partitioned tables need none. They are ordinary triggers, which pg_dump dumps, and fire always,
// so that logical replication is heard too.
//
// A WHEN clause could spare a bulk load the queueing of an event for each row. But it is parsed and
// planned for every statement, which costs a single-row insert more than all the rest of tracking.
#pragma once

#include "model/model.h"

namespace strata::tracking {

bool is_tracking_trigger(std::string_view name);

// Creates or drops the table's triggers as its readers require, and has every backend
// look its readers up again. Triggers that are right already are left alone, and cost no lock.
void fit_triggers(Oid table);

// Makes the triggers that ALTER TABLE has enabled fire always, and the disabled ones too if asked.
void rearm_triggers(Oid table, bool even_disabled);

// Whether both are there and fire always.
bool are_triggers_armed(Oid table);

bool has_disabled_trigger(Oid table);

// The tables of a tracked source whose triggers are not armed. Takes no lock.
std::vector<Oid> unarmed_tables(const catalog::Input& input);

} // namespace strata::tracking

// The triggers of one table.
//
// Every table that stores rows of a tracked source has four of its own; partitioned tables need
// none. They are ordinary triggers, which pg_dump dumps, and fire always, so that logical
// replication is heard too. The three for rows do their work in their WHEN clause, which is given
// just the time columns and is never true, so that a bulk load queues no events.
#pragma once

#include "engine/model.h"

namespace strata::tracking {

bool is_tracking_trigger(std::string_view name);

// Creates, replaces or drops the table's triggers as its readers require, and has every backend
// look its readers up again. Triggers that are right already are left alone, and cost no lock.
void fit_triggers(Oid table);

// Makes the triggers that ALTER TABLE has enabled fire always, and the disabled ones too if asked.
void rearm_triggers(Oid table, bool even_disabled);

} // namespace strata::tracking

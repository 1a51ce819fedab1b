// When DDL may take a model, or the tracking of its sources, apart.
#pragma once

namespace strata::pg {

// Whether the connection has the settings with which pg_dump's scripts begin.
bool is_restoring();

// True under strata.allow_writes, and in a script of pg_dump's: with --clean, that drops triggers
// and partitions one by one before it comes to their models.
bool may_dismantle();

} // namespace strata::pg

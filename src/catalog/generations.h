// Two counts of invalidation messages, for code that keeps what it has learnt until they move. Each
// reads the messages that are waiting.
#pragma once

#include <cstdint>

namespace strata::catalog {

// Moves when a relation, function, type, role or the like may have changed.
std::uint64_t schema_generation();

// Moves when entries of the change log have been deleted, and their transaction has said so.
std::uint64_t log_generation();
void announce_deleted_entries();

} // namespace strata::catalog

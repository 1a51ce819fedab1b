// Changes to all of a table's rows at once: it is truncated, or joins or leaves a source. The rows
// are not read. The table's partition bounds say which intervals they can have touched.
#pragma once

#include "model/model.h"

namespace strata::tracking {

// A table's place below a parent.
struct Membership {
    Oid table;
    Oid parent;
    std::optional<std::string> bound; // as pg_class has it, if it is a partition
};

Membership membership_of(Oid table, Oid parent);

// Also for a table whose triggers are off, since any of its rows may change unseen.
void note_truncation(Oid table);

// For a table that holds rows. It may be gone by now, if it has left.
void note_move(const Membership& membership, bool leaving);

} // namespace strata::tracking

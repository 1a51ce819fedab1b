// What a DDL statement is about to change, as far as a model could care.
#pragma once

#include "define/outside_changes.h"
#include "pg/dependencies.h"

namespace strata {

struct Subjects {
    pg::Objects touched;   // what it may alter. Fingerprints tell afterwards whether that matters
    pg::Objects rewritten; // columns whose values it computes anew, which no fingerprint shows
    pg::Objects dropped;   // what it may drop, by CASCADE too
    pg::Objects retyped;   // sources' columns that it retypes, or drops without CASCADE
    std::set<Oid> locked;  // the tables that it locks against a refresh's writes
    Effect effect = Effect::none;
    std::string name; // of the first object that it touches, for messages
};

// To be called before the statement runs. Leaves out what the current user does not own, since the
// statement is going to be refused.
Subjects subjects_of(Node* statement);

} // namespace strata

// Following a model's captured rows along their routes, to the intervals and keys that they
// reach.
#pragma once

#include "keys/captured_rows.h"
#include "keys/key_values.h"

namespace strata {

// Some keys in some intervals. In a full model they are intervals of the buckets' grid, and none
// for keys that lie on no grid.
struct KeyedIntervals {
    RangeSet intervals;
    KeyValues keys;
};

struct Reached {
    std::vector<KeyedIntervals> keyed{}; // in order, and disjoint
    RangeSet whole{};                    // reached, but not by key

    // The model's intervals that each input's changes have reached, or were logged for by time.
    std::map<Oid, RangeSet> by_input{};

    RangeSet all() const;
};

// Reads the tables under the active snapshot, which must be the one that the marks were read with.
// The keys last as long as the split.
Reached follow_changes(const Model& model, const Split& split, const CapturedRows& captured);

} // namespace strata

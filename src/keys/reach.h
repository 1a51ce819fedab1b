// shape::Following a model's captured rows along their routes, to the intervals and keys that they
// reach.
#pragma once

#include "capture/marks.h"
#include "keys/key_values.h"
#include "keys/split.h"

namespace strata {

// The captured rows of each input that has any.
struct CapturedRows {
    std::map<Oid, pg::Spool> rows{}; // as capture::RowReader gives them
    std::map<Oid, RangeSet> intervals{};
    RangeSet lost{}; // intervals that have a mark whose rows cannot be had
};

// Reads the captures of the marks that concern the intervals, under the active snapshot.
CapturedRows load_captured_rows(const Model& model, const Split& split,
                                const std::vector<capture::Mark>& marks, const RangeSet& intervals);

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
Reached follow_changes(const Model& model, const Split& split, const CapturedRows& captured);

} // namespace strata

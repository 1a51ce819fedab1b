// The rows that have changed in a model's inputs, for following them to keys.
//
// A row that went and a row that came cancel if they are the same in all that the model reads, and
// if their marks have the same intervals. Otherwise some interval may have been built in between.
#pragma once

#include "capture/marks.h"
#include "keys/split.h"

namespace strata {

// The captured rows of each input that has any.
struct CapturedRows {
    std::map<Oid, pg::Spool> rows{}; // as capture::RowReader gives them
    std::map<Oid, RangeSet> intervals{};
    RangeSet lost{}; // intervals that have a mark whose rows cannot be had

    // Set if a row may have led to other keys at the clock of the last build, which this is.
    std::optional<Instant> earlier_clock{};
};

// Reads the captures of the marks that concern the intervals, under the active snapshot.
CapturedRows load_captured_rows(const Model& model, const Split& split,
                                const std::vector<capture::Mark>& marks, const RangeSet& intervals);

// Whether so many rows of some input have changed that they are not worth following.
bool is_bulk_change(const Model& model, const std::vector<capture::Mark>& marks);

} // namespace strata

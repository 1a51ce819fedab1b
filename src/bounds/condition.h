// Which intervals can hold a row that meets a reader's condition on the time column.
#pragma once

#include "bounds/bounds.h"

namespace strata::bounds {

// A condition, with the values that it compares the time to taken out: they may be parameters, or
// read the clock, and so be known only when the statement runs.
struct Condition {
    Node* shape = nullptr; // has $n for the nth value; null if nothing is known of the time
    List* values = NIL;
};

// What the planner's quals on one relation say about a column of it. Whatever is not understood is
// left out, so the result admits every row that they do.
Condition condition_on(List* quals, AttrNumber column, int most_values);

// The session's time zone must be the reader's, since that is what casts in the condition go by.
core::RangeSet intervals_meeting(Node* shape, const NullableDatum* values,
                                 const TimeAxis& time_axis);

} // namespace strata::bounds

// How a time-range model's query depends on the passing of time, where bounds.h proves no bounds.
//
// These are findings, not proofs: a query in which nothing is found is merely unproved.
#pragma once

#include "bounds/bounds.h"

namespace strata::bounds {

// An input that has a column from which the model's time is computed, or to which it is compared.
struct TimeSource {
    Oid relid = InvalidOid;
    AttrNumber column = 0;   // of any type
    bool gives_time = false; // the model's time is computed from the column

    // Set if an interval depends on the input's earlier rows without bound, as a running total or
    // a first-seen date does. It names the construct, for a message: "sum() OVER".
    std::optional<std::string> reads_whole_past{};
};

// Of the inputs for which find_inputs() proves no time column.
std::vector<TimeSource> find_time_sources(const Description& query, const TimeAxis& time_axis);

// Whether a WHERE, ON, HAVING or FILTER clause reads the clock.
bool filters_by_clock(const Description& query);

} // namespace strata::bounds

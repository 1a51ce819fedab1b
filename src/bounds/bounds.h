// What can be proved about the time of a model's query. Whatever is not understood is not proved,
// and the caller then takes the safe, slow way. README.md beside this file works through an
// example.
//
// Every function expects the session's time zone to be the model's.
#pragma once

#include "core/reach.h"
#include "shape/description.h"

namespace strata::bounds {

using shape::Description;

// How a time-range model cuts its query's output.
struct TimeAxis {
    core::Grid grid;
    AttrNumber column; // of the output, counting from 1
    core::TimeType type;

    // What is proved holds for the intervals from here on, so that a zone's older clock changes do
    // not widen margins. By default, 1970.
    core::Instant start = -10'957 * core::kDay;
};

// A table, partitioned table, materialized view or foreign table that the query reads.
struct InputUse {
    Oid relid = InvalidOid;

    // Set if it is proved that the rows of interval [a, b) depend only on the rows of this input
    // whose value in this column lies in [a - before, b + after), wherever the query reads it.
    std::optional<std::string> time_column;
    core::Margins margins;

    // The zone in which the query reads a timestamp or date column, if not the model's.
    std::optional<std::string> time_zone;

    // For an integer column, which counts from 1970: the time that one stands for.
    std::optional<core::Span> unit;
};

// Each input once, in the order of first use. Without a time axis, no time columns are looked for.
std::vector<InputUse> find_inputs(const Description& query, const TimeAxis* time_axis);

// The unit in which the query takes an integer column to count from 1970, as to_timestamp(n / 1000)
// takes milliseconds. Nothing if it makes no time of the column.
std::optional<core::Span> epoch_unit(const Description& query, Oid relid,
                                     const std::string& column);

// Whether calling it for [a, c) is proved to give what [a, b) and [b, c) give together. A query
// without parameters always does.
bool is_batchable(const Description& query, const TimeAxis& time_axis);

// If the time column is visibly bucketed more coarsely than the grain, that bucket's width.
std::optional<core::Span> coarser_bucket(const Description& query, const TimeAxis& time_axis);

struct BoundQuery {
    Query* query;

    // Whether limiting its inputs may make it compute, and then drop, rows that the query as
    // written never has: a moving sum over half its frame, say. Those can raise an error of their
    // own.
    bool has_stray_rows;
};

// A copy of the query that gives the rows of the intervals, which may go on to core::kAfterAll. The
// parameters become constants. A query without any has its output filtered, and the inputs for
// which find_inputs proves a time column get limits that an index or partition pruning can use.
// Only a batchable query may be given several ranges.
BoundQuery bind_ranges(const Description& query, const TimeAxis& time_axis,
                       const core::RangeSet& intervals);

// The same for a query without parameters, with only its output filtered.
Query* filter_output(const Description& query, const TimeAxis& time_axis,
                     const core::RangeSet& intervals);

} // namespace strata::bounds

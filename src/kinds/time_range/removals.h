// What tracking has seen of the rows that a time-range model's tables have lost.
#pragma once

#include "plan/watched_tables.h"

namespace strata {

// The intervals in which a table may have lost rows since they were built.
struct Removals {
    RangeSet seen{};        // by tracking
    RangeSet deleted{};     // those, without the ones that DDL or a doubt has marked
    RangeSet possible{};    // the seen ones, or all if tracking cannot vouch for the others
    RangeSet corrected{};   // the intervals that its INSERTs and UPDATEs have reached
    std::int64_t bytes = 0; // of the captures that hold removed rows
};

Removals removals_from(const Model& model, const WatchedTable& table);

// How many rows the table has lost, if they are not many and all changes to the intervals were
// captured. Of a table with a time column, only the rows that those intervals read count.
std::optional<std::int64_t> count_removed(const Model& model, const WatchedTable& table,
                                          const RangeSet& intervals);

} // namespace strata

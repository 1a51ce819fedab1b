// The one rule that protects history: "this table has lost its oldest rows".
//
// Tables lose their oldest rows to housekeeping far more often than to corrections. So a model
// remembers how each of its tables began, and looks again when rows may have been removed. A table
// has been purged if it has lost
//
//  - nine tenths of its rows below some time, and those were of several intervals, or ten or more
//    and a tenth of its first day;
//  - or its lowest partition.
//
// The loss is measured against a census of the table. Where there is none, because the table has no
// time column or the model has not seen it yet, the model's own oldest rows stand in for it. They
// also tell when ten or more deleted rows were all that the query read of its oldest intervals.
//
// What lies below the table's frontier does not count. The built intervals that read the lost rows
// become suspect, and a rebuild may not change them until the user has raised the frontier or has
// let them go.
#pragma once

#include <map>
#include <string>

#include "core/grid.h"

namespace strata::core {

// A table had so many rows up to and including this time.
struct Tally {
    TimeKey time = 0;
    std::int64_t rows = 0;

    bool operator==(const Tally&) const = default;
};

// Tallies of a table's oldest rows, in order, each about a tenth above the one before. One of them
// closes the table's first day, which ends early if its first interval does.
using Census = std::vector<Tally>;

constexpr std::int64_t kCensusRows = 10'000;
constexpr std::int64_t kFewestPurged = 10;

// From the times of the oldest rows, in order. A loss that was too small to be a purge stays on
// record from the `earlier` census, so that a table cannot be purged a few rows at a time.
Census take_census(const std::vector<TimeKey>& oldest, TimeKey day_end, const Census& earlier = {});

// Whether the first day, which now has so many rows, has had back nearly all that it lost. Then
// they were loaded again with other times.
bool is_day_reloaded(const Census& census, TimeKey day_end, std::int64_t rows);

// Counts what is left of the rows of a census. They may be given in any order.
class Recount {
public:
    // Leaves out the rows before `first`, and the tallies of more than `most_rows`. The table's
    // first day ends at `day_end`, and its first interval at `interval_end`.
    Recount(const Census& census, TimeKey first, TimeKey day_end, TimeKey interval_end,
            std::int64_t most_rows);

    // The times of the rows to give. The range is empty if no loss could be a purge.
    TimeKey from() const { return from_; }
    TimeKey through() const { return open_ == 0 ? kDistantPast : tallies_[open_ - 1].time; }

    // Returns false once enough rows have been seen to rule out a purge.
    bool add(TimeKey time);

    // How far a purge went: surely, if it was a clean cut, and at most. Both are kDistantFuture if
    // it went on to the end of the census.
    struct Purge {
        TimeKey surely;
        TimeKey at_most;
    };
    std::optional<Purge> purge() const;

private:
    bool looks_purged(std::size_t n) const;
    void rule_out();

    TimeKey from_;
    TimeKey interval_end_;
    std::int64_t fewest_; // that are a purge within one interval
    Census tallies_;
    std::vector<std::int64_t> left_;  // for each tally
    std::vector<TimeKey> first_left_; // after the tally before
    std::size_t open_;                // the tallies from here on show no purge
};

// How much an interval of a model holds: its rows, and the total magnitude of each column. A rollup
// may keep all its rows through a purge, but not its counts and sums.
using Weight = std::vector<double>;

// An interval without rows has no entry.
using Weights = std::map<IntervalNo, Weight>;

// What a model's oldest intervals would lose by a rebuild. All are empty if that is no purge.
struct Shrinkage {
    Range lost{};    // together, nine tenths by one of the measures of the oldest
    Range reduced{}; // those, and the next that has rows if it would lose anything
    Range reach{};   // those, and the next that has rows in any case
};

// The fresh weights are known below `end`.
Shrinkage find_shrinkage(const Weights& stored, const Weights& fresh, IntervalNo end);

// Whether the stored intervals from `end` on could begin or prolong such a loss.
bool may_have_shrunk(const Weights& stored, const Weights& fresh, IntervalNo end);

// What a build finds of one table.
struct Sighting {
    Instant since = kDistantPast;
    std::optional<Instant> oldest_needed{};
    RangeSet bare{};    // the intervals above its frontier, and yet below its oldest row
    RangeSet purged{};  // those that read the rows which a recount has missed
    RangeSet dropped{}; // those that may have read its lowest partition, if that is gone
};

// What a model's last build knew of one table.
struct Holding {
    std::uint32_t table = 0; // 0 once it is dropped
    std::string name{};      // for the table that may take its place

    Instant since = kDistantPast;
    std::string lowest_bound{}; // of its lowest range partition, as SQL

    // A column keeps its name in a dump, and its number when it is renamed.
    std::string column{};
    int column_number = 0;
    Census census{};

    // Set if every interval depends on all the table's earlier rows: the time of the oldest.
    std::optional<Instant> oldest_needed{};

    RangeSet suspect{};

    // Raising the frontier excuses one dropped partition, whether the drop comes before or after.
    bool is_drop_excused = false;

    bool operator==(const Holding&) const = default;

    // Whether such a frontier takes away rows that every interval needs.
    bool is_cut_by(Instant frontier) const {
        return oldest_needed && frontier > std::max(since, *oldest_needed);
    }

    // Takes in what is found now, and returns the intervals that a rebuild may not change. If each
    // of them needs all the table's past, none may even be built.
    RangeSet judge(const Sighting& now);
};

} // namespace strata::core

// What a model's builds have cost, and how that keeps 'auto' from losing much to 'whole'.
//
// The planner's estimates for keys and deltas can be wrong by any factor. So that work is a trial,
// which is given up once it has cost most of what a whole build would. After two losses in a row,
// changes of that size go whole at once, for a pause that grows with each further loss. One loss
// proves little: it may have been one very large key. So ten like builds waste at most one and a
// half whole ones.
//
// A whole build's time is taken to follow the planner's cost of the whole query, at the pace of the
// last one. That allows for sources that have grown, and for intervals of different sizes.
//
// Time is measured, and so varies. A trial of few steps is never held against a model, however long
// it takes, so small models behave the same on every machine.
#pragma once

#include <cstdint>

namespace strata::core {

struct Effort {
    std::int64_t micros = 0; // of CPU
    std::int64_t steps = 0;  // rows that a plan's node has given, and pages that were looked at

    Effort operator+(Effort other) const { return {micros + other.micros, steps + other.steps}; }
    Effort operator-(Effort other) const { return {micros - other.micros, steps - other.steps}; }

    // Too little to be worth an estimate of anything else.
    bool is_brief() const;
    bool is_slight() const;
};

// What going through so many bytes of captured rows counts for.
Effort effort_of_reading(std::int64_t bytes);

// The size of a change is in bytes of captured rows, and a cost is the planner's for a whole build.
struct Experience {
    std::int64_t pace = 0;        // nanoseconds for each unit of cost; 0 if not known
    std::int64_t lost_change = 0; // in the last trial that lost
    int losses = 0;               // in a row
    int pause = 0;                // builds that are yet to go whole without a trial

    bool operator==(const Experience&) const = default;

    bool is_paused_for(std::int64_t change) const;
    bool is_overrun(Effort trial, double cost) const;

    // Whether a build that went by delta or key took longer than a whole one would have.
    bool is_slower_than_whole(Effort build, double cost) const;

    void note_whole_build(Effort whole, double cost);
    void note_trial(std::int64_t change, bool has_lost);
};

// Whether a trial that ended in a whole build has added much to it.
bool is_wasteful(Effort trial, Effort whole);

} // namespace strata::core

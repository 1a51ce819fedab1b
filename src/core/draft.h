// The marks on intervals that a transaction has made and not yet written.
//
// They behave as rows would: rolling back a subtransaction undoes its part, and a statement does
// not see what later commands did. Each step records just what it altered, so undoing it costs no
// more than taking it did.
#pragma once

#include <map>

#include "core/ranges.h"

namespace strata::core {

class Draft {
public:
    struct Key {
        std::uint32_t model;
        std::int64_t tag; // sets a model's marks apart; the caller gives it its meaning

        auto operator<=>(const Key&) const = default;
    };

    // When a step is taken. Subtransactions are numbered in the order in which they begin.
    struct Moment {
        std::uint32_t subtransaction;
        std::uint32_t command;

        bool operator==(const Moment&) const = default;
    };

    using Marks = std::map<Key, RangeSet>;

    static constexpr std::uint32_t kAfterEveryCommand = UINT32_MAX;

    // Past this many steps, add() marks more than it is asked to, so that memory stays bounded.
    static constexpr std::size_t kMostExactSteps = 200'000;

    bool empty() const { return steps_.empty(); }
    bool covers(Key key, Range intervals) const;

    void clear();
    void add(Key key, Range intervals, Moment moment);
    void remove(Key key, const RangeSet& intervals, Moment moment);

    // Undoes the steps of this subtransaction and of those within it.
    void roll_back(std::uint32_t subtransaction);

    Marks marks() const;
    Marks marks_of(std::uint32_t model, std::uint32_t before_command = kAfterEveryCommand) const;

private:
    // Disjoint and not adjacent, from first to end. A tree, since a step may land anywhere.
    using Ranges = std::map<IntervalNo, IntervalNo>;

    struct Step {
        Key key;
        Moment moment;
        Range intervals;
        bool adds;
    };

    static RangeSet held_within(const Ranges& ranges, Range within);
    static void apply(Ranges& ranges, Range intervals, bool adds);
    void take(const Step& step);

    std::vector<Step> steps_;
    std::map<Key, Ranges> current_;
};

// Closes the narrowest gaps, until the set has at most so many ranges.
void coarsen(RangeSet& intervals, std::size_t most_ranges);

bool covers(const RangeSet& intervals, Range range);

} // namespace strata::core

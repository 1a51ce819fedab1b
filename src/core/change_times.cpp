#include "core/change_times.h"

#include <functional>
#include <queue>

namespace strata::core {

void note_time(ChangeTimes& times, const RangeSet& intervals, Instant time) {
    RangeSet earlier;
    for (const auto& [range, known] : times.around(intervals.hull())) {
        if (known <= time) {
            earlier.add(range);
        }
    }
    if (const RangeSet rest = intervals - earlier; !rest.empty()) {
        times.set(rest, time);
    }
}

void note_times(ChangeTimes& times, const ChangeTimes& more) {
    for (const auto& [range, time] : more.entries()) {
        note_time(times, range, time);
    }
}

ChangeTimes earliest_times(std::vector<ChangeTimes::Entry> entries, std::size_t most_entries) {
    std::ranges::sort(entries, {}, [](const ChangeTimes::Entry& e) { return e.range.first; });

    // The time and the end of each entry that has begun, the earliest time on top.
    using Begun = std::pair<Instant, IntervalNo>;
    std::priority_queue<Begun, std::vector<Begun>, std::greater<>> begun;
    ChangeTimes times;
    for (std::size_t n = 0; n < entries.size(); ++n) {
        begun.emplace(entries[n].value, entries[n].range.end);
        const IntervalNo next = n + 1 < entries.size() ? entries[n + 1].range.first : kAfterAll;
        for (IntervalNo at = entries[n].range.first; at < next && !begun.empty();) {
            if (const auto [time, end] = begun.top(); end <= at) {
                begun.pop();
            } else {
                times.set(Range{at, std::min(end, next)}, time);
                at = std::min(end, next);
            }
        }
    }
    coarsen(times, most_entries);
    return times;
}

Instant earliest(const ChangeTimes& times, const RangeSet& intervals) {
    Instant first = kDistantFuture;
    for (const auto& [range, time] : times.around(intervals.hull())) {
        if (time < first && !(intervals & range).empty()) {
            first = time;
        }
    }
    return first;
}

void coarsen(ChangeTimes& times, std::size_t most_entries) {
    while (times.entries().size() > most_entries) {
        const std::vector<ChangeTimes::Entry>& entries = times.entries();
        ChangeTimes joined;
        for (std::size_t n = 0; n < entries.size(); n += 2) {
            const ChangeTimes::Entry& next = entries[std::min(n + 1, entries.size() - 1)];
            joined.set(Range{entries[n].range.first, next.range.end},
                       std::min(entries[n].value, next.value));
        }
        times = std::move(joined);
    }
}

} // namespace strata::core

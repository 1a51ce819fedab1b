#include "core/change_times.h"

namespace strata::core {

void note_time(ChangeTimes& times, const RangeSet& intervals, Instant time) {
    RangeSet earlier;
    for (const auto& [range, known] : times.entries()) {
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

Instant earliest(const ChangeTimes& times, const RangeSet& intervals) {
    Instant first = kDistantFuture;
    for (const auto& [range, time] : times.entries()) {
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

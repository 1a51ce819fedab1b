#include "kinds/time_range/census.h"

#include "plan/source_frontier.h"

namespace strata {

using core::TimeKey;

TimeKey day_end(const core::Grid& grid, const InputMapping& mapping, TimeKey oldest) {
    const Instant time = mapping.instant(oldest);
    return mapping.first_key(
        std::min(grid.boundary(grid.floor(time) + 1), core::advance(time, {.micros = core::kDay})));
}

std::int64_t count_rows(const catalog::Input& timed, pg::Keys times) {
    std::int64_t rows = 0;
    read_times(timed, times, std::nullopt, [&](TimeKey) { return ++rows > 0; });
    return rows;
}

core::Census take_census(const catalog::Input& timed, const core::Grid& grid,
                         const InputMapping& mapping, TimeKey first, const core::Census& earlier) {
    std::vector<TimeKey> oldest;
    read_times(timed, {first, core::kDistantFuture}, core::kCensusRows, [&](TimeKey time) {
        oldest.push_back(time);
        return true;
    });
    if (oldest.empty()) {
        return {};
    }
    const TimeKey end = day_end(grid, mapping, oldest.front());
    core::Census census = core::take_census(oldest, end, earlier);
    if (std::ssize(oldest) < core::kCensusRows) {
        return census;
    }

    // In a column of dates, the limit may have cut off most rows of the last one.
    const TimeKey last = oldest.back();
    if (const auto ties = std::ranges::count(oldest, last); ties > core::kCensusRows / 10) {
        census.back().rows += count_rows(timed, {last, last + 1}) - ties;
    }
    if (last + 1 < end) {
        census.push_back({end - 1, census.back().rows + count_rows(timed, {last + 1, end})});
    }
    return census;
}

} // namespace strata

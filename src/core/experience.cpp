#include "core/experience.h"

#include <algorithm>

namespace strata::core {
namespace {

constexpr std::int64_t kBriefMicros = 8'000;
constexpr std::int64_t kFewSteps = 20'000;
constexpr std::int64_t kBytesPerStep = 5;

// Of a whole build: what a trial may cost, and what it may add without counting as a loss.
constexpr double kShareForTrial = 0.75;
constexpr double kTolerableShare = 0.1;

// What any build spends besides its query, in the planner's units; and a usual pace.
constexpr double kCostOfBuild = 500;
constexpr std::int64_t kUsualPace = 10'000;

constexpr int kLossesBeforePause = 2;
constexpr int kShortestPause = 8;
constexpr int kMostDoublings = 2;

double micros_of_whole(std::int64_t pace, double cost) {
    return static_cast<double>(pace > 0 ? pace : kUsualPace) * (cost + kCostOfBuild) / 1'000;
}

bool exceeds(Effort effort, double micros) {
    return !effort.is_slight() && static_cast<double>(effort.micros) > micros;
}

} // namespace

bool Effort::is_brief() const {
    return micros < kBriefMicros;
}

bool Effort::is_slight() const {
    return is_brief() || steps < kFewSteps;
}

Effort effort_of_reading(std::int64_t bytes) {
    return {.steps = bytes / kBytesPerStep};
}

bool Experience::is_paused_for(std::int64_t change) const {
    return pause > 0 && 2 * change >= lost_change;
}

bool Experience::is_overrun(Effort trial, double cost) const {
    return exceeds(trial, kShareForTrial * micros_of_whole(pace, cost));
}

bool Experience::is_slower_than_whole(Effort build, double cost) const {
    return pace > 0 && exceeds(build, kBriefMicros + micros_of_whole(pace, cost));
}

void Experience::note_whole_build(Effort whole, double cost) {
    const double nanos = 1'000 * static_cast<double>(whole.micros);
    pace = 1 + static_cast<std::int64_t>(nanos / (cost + kCostOfBuild));
}

// That a much smaller change has won says nothing of the size that lost.
void Experience::note_trial(std::int64_t change, bool has_lost) {
    if (has_lost) {
        lost_change = change;
        losses = std::min(losses + 1, kLossesBeforePause + kMostDoublings);
        pause = losses < kLossesBeforePause ? 0 : kShortestPause << (losses - kLossesBeforePause);
    } else if (2 * change >= lost_change) {
        *this = {.pace = pace};
    }
}

bool is_wasteful(Effort trial, Effort whole) {
    return exceeds(trial, kTolerableShare * static_cast<double>(whole.micros));
}

} // namespace strata::core

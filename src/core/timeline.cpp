#include "core/timeline.h"

namespace strata::core {

std::string_view name_of(IntervalState state) {
    constexpr std::array<std::string_view, 5> kNames = {"built", "sealed", "unavailable", "owed",
                                                        "failed"};
    return kNames.at(static_cast<std::size_t>(state));
}

RangeMap<IntervalState> interval_states(const Ledger& ledger, const Debt& debt,
                                        const RangeSet& uncovered) {
    const RangeSet owed = debt.keys() - uncovered;
    RangeMap<IntervalState> states;
    states.set(uncovered & (ledger.built | owed).hull(), IntervalState::unavailable);
    states.set(ledger.built, IntervalState::built);
    states.set(ledger.built & uncovered, IntervalState::sealed);
    states.set(owed, IntervalState::owed);
    states.set(owed & ledger.failures.keys(), IntervalState::failed);
    return states;
}

std::string draw_timeline(const RangeMap<IntervalState>& states, int width) {
    constexpr std::string_view kSymbols = "#=_.!";
    if (width <= 0) {
        return {};
    }
    const Range all = states.keys().hull();
    const std::int64_t cells = std::min<std::int64_t>(all.size(), width);
    const auto cell_of = [&](IntervalNo n) {
        return static_cast<std::size_t>(Wide{n - all.first} * cells / all.size());
    };

    std::vector<IntervalState> worst(static_cast<std::size_t>(cells), IntervalState::built);
    RangeMap<IntervalState> without_holes = states;
    without_holes.set(RangeSet(all) - states.keys(), IntervalState::unavailable);
    for (const auto& [range, state] : without_holes.entries()) {
        for (std::size_t cell = cell_of(range.first); cell <= cell_of(range.end - 1); ++cell) {
            worst[cell] = std::max(worst[cell], state);
        }
    }
    std::string picture;
    for (const IntervalState state : worst) {
        picture.push_back(kSymbols[static_cast<std::size_t>(state)]);
    }
    return picture;
}

} // namespace strata::core

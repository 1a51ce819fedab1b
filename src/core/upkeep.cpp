#include "core/upkeep.h"

#include <algorithm>
#include <array>

namespace strata::core {
namespace {

// Keys are held in memory, at some tens of bytes each.
constexpr std::int64_t kMostRowsFollowed = 1'000'000;

// Below this many rows or keys, either way takes a few milliseconds.
constexpr std::int64_t kFewRows = 5'000;

// Measured by the benchmark's sweep: at about these shares the whole rebuild catches up.
constexpr double kLargestShareOfRows = 0.2;
constexpr double kLargestShareOfKeys = 0.15;

// Reading so many rows takes longer than keeping a group's partial aggregates does.
constexpr std::int64_t kLargeGroup = 100;

// The partial aggregates of so many groups take a few megabytes, however small the groups are.
constexpr double kFewGroups = 50'000;
constexpr double kGroupsInPage = 32;

// Planning a call and setting it up, in the planner's units.
constexpr double kCostOfCall = 100;

} // namespace

std::optional<Upkeep> parse_upkeep(std::string_view name) {
    constexpr std::array<std::string_view, 3> kNames = {"auto", "finest", "whole"};
    const auto* found = std::ranges::find(kNames, name == "flat" ? "auto" : name);
    return found == kNames.end() ? std::nullopt
                                 : std::optional(static_cast<Upkeep>(found - kNames.begin()));
}

std::string_view name_of(Extent extent) {
    constexpr std::array<std::string_view, 4> kNames = {"delta", "keys", "whole", "everything"};
    return kNames.at(static_cast<std::size_t>(extent));
}

bool reaches_too_far(Upkeep upkeep, std::int64_t reached, double table_rows) {
    return reached > kMostRowsFollowed ||
           (upkeep == Upkeep::automatic && reached > kFewRows &&
            static_cast<double>(reached) > kLargestShareOfRows * table_rows);
}

bool are_too_many_keys(Upkeep upkeep, std::int64_t keys, double stored_rows) {
    return upkeep == Upkeep::automatic && keys > kFewRows &&
           static_cast<double>(keys) > kLargestShareOfKeys * stored_rows;
}

// Keys win where the difference is less than the cost of a call, since they leave less to write.
KeyPlan choose_key_plan(Upkeep upkeep, const KeyCosts& costs) {
    const double separate =
        static_cast<double>(costs.calls) * (costs.typical_call + kCostOfCall) - kCostOfCall;
    if (upkeep != Upkeep::finest &&
        costs.whole + kCostOfCall < std::min(separate, costs.one_call_for_all)) {
        return KeyPlan::whole;
    }
    return separate <= costs.one_call_for_all ? KeyPlan::separate_calls : KeyPlan::one_call;
}

std::uint32_t count_pages_of_partials(double groups) {
    return 1 + static_cast<std::uint32_t>(std::clamp(groups / kGroupsInPage, 0.0, 1e6));
}

bool earns_partials(Upkeep upkeep, std::int64_t rows, std::optional<double> full_model_groups) {
    return upkeep == Upkeep::finest || rows >= kLargeGroup ||
           (full_model_groups && *full_model_groups <= kFewGroups);
}

bool are_few_groups(double groups, std::int64_t intervals) {
    return groups <= std::min<double>(kFewRows, static_cast<double>(kMostCachedGroups) *
                                                    static_cast<double>(intervals));
}

} // namespace strata::core

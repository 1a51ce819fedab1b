// How finely a model follows its inputs, and the choice by cost between the ways to rebuild.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace strata::core {

// What the owner asked for. 'flat' is automatic, but allows no layers.
enum class Upkeep { automatic, finest, whole };

// How much a build computes, from the least to the most.
enum class Extent { delta, keys, whole, everything };

std::optional<Upkeep> parse_upkeep(std::string_view name);
std::string_view name_of(Extent extent);

// Whether to give up following changed rows, having reached so many of a table's.
bool reaches_too_far(Upkeep upkeep, std::int64_t reached, double table_rows);

// Whether so many keys among a model's rows are sure to be slower than a whole rebuild and its
// swap.
bool are_too_many_keys(Upkeep upkeep, std::int64_t keys, double stored_rows);

// The partial aggregates of a page of groups are read and written together. An interval of a
// time-range model is one page, and a full model has so many that a change touches a small share.
constexpr std::size_t kMostCachedGroups = 2'000; // in a page
std::uint32_t count_pages_of_partials(double groups);

// Whether a group of so many rows is worth keeping them for. `full_model_groups` is how many groups
// the model has, if it is a full model.
bool earns_partials(Upkeep upkeep, std::int64_t rows, std::optional<double> full_model_groups);

// Whether the intervals' groups are few enough to be computed in one go and all be kept.
bool are_few_groups(double groups, std::int64_t intervals);

// What a whole rebuild spends on each stored row besides its query, in the planner's units.
constexpr double kCostOfComparing = 0.05;

// What the planner expects. Each call of the query is for some intervals and their keys.
struct KeyCosts {
    std::int64_t calls;
    double typical_call;
    double one_call_for_all; // every key in every interval
    double whole;
};

enum class KeyPlan { separate_calls, one_call, whole };

KeyPlan choose_key_plan(Upkeep upkeep, const KeyCosts& costs);

// Whether a model that has failed so many times in a row runs its whole query, although its changed
// keys still fail. It does so now and then, in case the keys' error is not the query's own.
inline bool is_rescan_due(std::int64_t failures) {
    return failures % 16 == 0;
}

} // namespace strata::core

#include "core/method.h"

#include <algorithm>
#include <array>

namespace strata::core {
namespace {

// Writing a row in place, with its index entries, costs about five times as much as its share of a
// bulk load, and leaves a dead row behind besides.
constexpr std::int64_t kRowWriteCost = 5;

// Making and dropping a staging table costs as much as writing this many rows in place.
constexpr std::int64_t kStageCost = 1'000;

} // namespace

std::string_view name_of(Publish publish) {
    constexpr std::array<std::string_view, 3> kNames = {"auto", "swap", "rows"};
    return kNames.at(static_cast<std::size_t>(publish));
}

std::string_view name_of(Method method) {
    constexpr std::array<std::string_view, 3> kNames = {"swap", "rows", "unchanged"};
    return kNames.at(static_cast<std::size_t>(method));
}

std::optional<Publish> parse_publish(std::string_view name) {
    for (const Publish publish : {Publish::automatic, Publish::swap, Publish::rows}) {
        if (name == name_of(publish)) {
            return publish;
        }
    }
    return std::nullopt;
}

std::optional<std::int64_t> swap_threshold(Publish publish, std::int64_t partition_rows) {
    if (publish == Publish::rows) {
        return std::nullopt;
    }
    return publish == Publish::swap ? 1 : kStageCost + partition_rows / kRowWriteCost;
}

} // namespace strata::core

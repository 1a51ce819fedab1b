#include "core/method.h"

#include <algorithm>
#include <array>

namespace strata::core {
namespace {

// On the benchmark's wide model, a row deleted or inserted in place takes twice the time and three
// times the WAL of a row loaded in bulk. Scattered ones take several times that again, since each
// dirties pages of its own, and all leave work for vacuum.
constexpr std::int64_t kRowWriteCost = 5;

// Making, syncing and dropping a staging table takes some milliseconds, as does writing so many
// rows.
constexpr std::int64_t kStagingCost = 1'000;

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
    return publish == Publish::swap ? 1 : kStagingCost + partition_rows / kRowWriteCost;
}

} // namespace strata::core

// The choice between the ways to publish.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace strata::core {

// What the owner asked for.
enum class Publish { automatic, swap, rows };

// What happened to an interval.
enum class Method { swap, rows, unchanged };

std::string_view name_of(Publish publish);
std::string_view name_of(Method method);
std::optional<Publish> parse_publish(std::string_view name);

// The number of rows to delete or insert in a partition of the given size from which it is better
// to swap it. Nothing, if it never is.
std::optional<std::int64_t> swap_threshold(Publish publish, std::int64_t partition_rows);

} // namespace strata::core

// String building for messages and SQL text, until every supported compiler has <format>.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace strata {

std::string fill_in(std::string_view pattern, std::initializer_list<std::string> values);

template <typename T>
std::string to_text(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
        return std::to_string(value);
    } else {
        return std::string(value);
    }
}

// Replaces each "{}" of the pattern with the next value. Values are never scanned for "{}".
template <typename... Values>
std::string fmt(std::string_view pattern, const Values&... values) {
    return fill_in(pattern, {to_text(values)...});
}

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// "1 interval", "2 intervals".
std::string counted(std::int64_t count, std::string_view noun);

} // namespace strata

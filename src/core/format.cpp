#include "core/format.h"

namespace strata {

std::string fill_in(std::string_view pattern, std::initializer_list<std::string> values) {
    std::string result;
    for (const std::string& value : values) {
        const std::size_t hole = pattern.find("{}");
        if (hole == std::string_view::npos) {
            break;
        }
        result.append(pattern.substr(0, hole)).append(value);
        pattern.remove_prefix(hole + 2);
    }
    return result.append(pattern);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
    std::string result;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        result.append(i == 0 ? "" : separator).append(parts[i]);
    }
    return result;
}

std::string counted(std::int64_t count, std::string_view noun) {
    return fmt("{} {}{}", count, noun, count == 1 ? "" : "s");
}

} // namespace strata

// What made a mark in a model's change log: which input, and whether rows were removed from it.
//
// It fits in a few bits of an entry's id, since 0.1.0's table has no column for it. So two inputs
// can be taken for each other, which at worst names one too many in strata.builds.
#pragma once

#include <cstdint>
#include <map>

#include "core/ranges.h"

namespace strata::core {

class Cause {
public:
    static constexpr int kBits = 14;

    // Something other than a write, such as DDL.
    Cause() = default;
    Cause(std::uint32_t input, bool removes)
        : code_(static_cast<int>(1 + input % kInputCodes) * 2 + (removes ? 1 : 0)) {}

    // From the low bits of a number.
    static Cause decode(std::int64_t number) {
        Cause cause;
        cause.code_ = static_cast<int>(number & ((1 << kBits) - 1));
        return cause;
    }

    int code() const { return code_; }
    bool is_of(std::uint32_t input) const { return code_ / 2 == Cause(input, false).code_ / 2; }

    // False only for an INSERT or an UPDATE, or for what those have made of an upstream model.
    bool may_remove_rows() const { return code_ % 2 != 0 || code_ == 0; }

    auto operator<=>(const Cause&) const = default;

private:
    static constexpr std::uint32_t kInputCodes = (1 << (kBits - 1)) - 1;

    int code_ = 0;
};

using Changes = std::map<Cause, RangeSet>;

inline RangeSet all_intervals_of(const Changes& changes) {
    RangeSet all;
    for (const auto& [cause, intervals] : changes) {
        all |= intervals;
    }
    return all;
}

} // namespace strata::core

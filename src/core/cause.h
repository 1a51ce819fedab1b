// What made a mark in a model's change log: which input, and whether rows were removed from it.
//
// The input is stored as a bare OID, so that a pending change outlives it. After a restore it may
// therefore be none of the model's inputs.
#pragma once

#include <cstdint>
#include <map>

#include "core/ranges.h"

namespace strata::core {

class Cause {
public:
    // Something other than a write, such as DDL.
    Cause() = default;
    Cause(std::uint32_t input, bool removes) : input_(input), removes_(removes) {}

    // As one number, for the tag of a draft.
    std::int64_t code() const { return std::int64_t{input_} * 2 + (removes_ ? 1 : 0); }
    static Cause decode(std::int64_t code) {
        return {static_cast<std::uint32_t>(code / 2), code % 2 != 0};
    }

    std::uint32_t input() const { return input_; }
    bool is_of(std::uint32_t input) const { return input_ == input; }

    // False only for an INSERT or an UPDATE, or for what those have made of an upstream model.
    bool may_remove_rows() const { return removes_; }

    auto operator<=>(const Cause&) const = default;

private:
    std::uint32_t input_ = 0;
    bool removes_ = true;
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

// What one build covers, and how finely.
#pragma once

#include "core/upkeep.h"
#include "publish/in_place.h"

namespace strata {

// A difference between some of a leaf's rows and what they should be.
struct Patch {
    Leaf leaf;
    Delta delta;
};

struct Scope {
    // Intervals that are yet to be computed, whole.
    RangeSet whole{};

    // Intervals of which only some keys were computed, and the difference that makes.
    RangeSet patched{};
    std::vector<Patch> patches{};

    // Of those, the ones that changed rows were merged into, the ones whose every key was computed,
    // and the ones that no change has reached.
    RangeSet merged{};
    RangeSet recomputed{};
    RangeSet untouched{};

    // For a build through layers: the coarsest with which one of the model's own inputs was read.
    std::optional<core::Extent> extent_of_inputs{};

    RangeSet all() const { return whole | patched; }
    core::Extent extent_at(IntervalNo n) const {
        if (extent_of_inputs) {
            return *extent_of_inputs;
        }
        return whole.contains(n) || recomputed.contains(n) ? core::Extent::whole
               : merged.contains(n)                        ? core::Extent::delta
                                                           : core::Extent::keys;
    }
};

} // namespace strata

#include "core/scatter.h"

namespace strata::core {
namespace {

// As many as a first batch has in any case.
constexpr std::int64_t kFewIntervals = 8;

} // namespace

// A long stretch comes of a bulk change, or of one to a joined table, and either may be slow.
bool is_mere_scatter(const RangeSet& owed, const RangeSet& patchable) {
    std::int64_t others = owed.size();
    const RangeSet light = owed & patchable;
    for (const Range range : light.ranges()) {
        others -= range.size() <= kFewIntervals ? range.size() : 0;
    }
    return !light.empty() && others <= kFewIntervals;
}

} // namespace strata::core

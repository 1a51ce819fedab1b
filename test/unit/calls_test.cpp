#include "common/catch.h"
#include "core/calls.h"

using namespace strata::core;

namespace {

RangeSet every(IntervalNo step, IntervalNo first, IntervalNo end) {
    RangeSet set;
    for (IntervalNo n = first; n < end; n += step) {
        set.add(only(n));
    }
    return set;
}

} // namespace

TEST_CASE("ranges share a call where each would scan the whole source", "[calls]") {
    int plans = 0;
    const RangeSet intervals = every(2, 0, 8000);
    CHECK(group_into_calls(intervals, [&](Range) { return ++plans, 1000.0; }) ==
          std::vector{intervals});
    CHECK(plans < 20);
}

TEST_CASE("an index gives each range a call of its own", "[calls]") {
    int plans = 0;
    const auto by_index = [&](Range range) {
        return ++plans, 4.0 + 10.0 * static_cast<double>(range.size());
    };
    CHECK(group_into_calls(every(2, 0, 8000), by_index).size() == 4000);
    CHECK(plans < 30);
}

TEST_CASE("no call spans a partition that none of its ranges needs", "[calls]") {
    const auto by_partition = [](Range range) {
        const IntervalNo partitions = (range.end - 1) / 30 - range.first / 30 + 1;
        return static_cast<double>(partitions);
    };
    const std::vector<RangeSet> clusters{every(2, 0, 10), every(3, 185, 200), every(2, 331, 335)};
    CHECK(group_into_calls(clusters[0] | clusters[1] | clusters[2], by_partition) == clusters);
}

TEST_CASE("one range, or none, is not planned", "[calls]") {
    CHECK(group_into_calls({}, nullptr).empty());
    CHECK(group_into_calls(Range{3, 9}, nullptr) == std::vector<RangeSet>{Range{3, 9}});
}

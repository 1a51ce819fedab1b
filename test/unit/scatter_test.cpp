#include "core/scatter.h"

#include "common/catch.h"

using namespace strata::core;

TEST_CASE("scattered late rows are one batch, unless much else is owed", "[batches]") {
    RangeSet late;
    for (IntervalNo n = 0; n < 100; n += 2) {
        late.add(only(n));
    }
    CHECK(is_mere_scatter(late, late));
    CHECK(is_mere_scatter(late | Range{200, 208}, late));
    CHECK_FALSE(is_mere_scatter(late | Range{200, 209}, late));
    CHECK_FALSE(is_mere_scatter(late, {}));
    CHECK_FALSE(is_mere_scatter(Range{0, 100}, Range{0, 100}));
}

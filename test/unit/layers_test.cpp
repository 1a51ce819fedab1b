#include "core/layers.h"

#include "common/catch.h"

using namespace strata::core;

namespace {

std::vector<Cut> cuts_for(const LevelFacts& level) {
    std::vector<Cut> cuts;
    for (const Cut cut : {Cut::finer_groups, Cut::groups, Cut::keyed_rows, Cut::joined_rows}) {
        if (calls_for(cut, level)) {
            cuts.push_back(cut);
        }
    }
    return cuts;
}

} // namespace

TEST_CASE("a level is cut only where it does not split", "[layers]") {
    LevelFacts level{.reads_source = true, .is_grouped = true, .shows_groups = true};
    CHECK(cuts_for(level).empty());
    level.has_limit = true;
    CHECK(cuts_for(level) == std::vector{Cut::groups});
    level.has_grouping_sets = level.needs_finer_groups = true;
    CHECK(cuts_for(level) == std::vector{Cut::finer_groups});

    level = {.reads_source = true, .has_later_stage = true, .has_common_key = true};
    CHECK(cuts_for(level) == std::vector{Cut::keyed_rows});
    level.shows_key = true;
    CHECK(cuts_for(level).empty());
    level.has_common_key = level.shows_key = false;
    CHECK(cuts_for(level) == std::vector{Cut::joined_rows});

    CHECK(cuts_for({.reads_source = true}).empty());
    CHECK(cuts_for({.reads_source = true, .hides_probes = true}) == std::vector{Cut::joined_rows});
}

TEST_CASE("no cut loses an order that the query uses", "[layers]") {
    CHECK(
        cuts_for({.reads_source = true, .has_later_stage = true, .relies_on_order = true}).empty());
    CHECK(cuts_for({.reads_source = true, .is_grouped = true, .owes_order = true}).empty());
    CHECK(cuts_for({.reads_source = true, .is_grouped = true, .relies_on_order = true}) ==
          std::vector{Cut::groups});
}

TEST_CASE("groups are judged by the rows that they turn out to have", "[layers]") {
    LayerProspect groups{Cut::groups, false, true, {9'000, 400'000}, {10'000, 100}};
    CHECK(is_worth_filling(Upkeep::automatic, groups));
    CHECK_FALSE(is_worth_keeping(Upkeep::automatic, groups));
    CHECK(is_worth_keeping(Upkeep::finest, groups));
    groups.layer.rows = 400;
    CHECK(is_worth_keeping(Upkeep::automatic, groups));

    const LayerProspect copy{Cut::keyed_rows, false, true, {6'000, 400'000}, {20'000, 100}};
    CHECK_FALSE(is_worth_filling(Upkeep::automatic, copy));
}

TEST_CASE("layers that no change uses are filled twice, and then put off", "[layers]") {
    const auto task = [](LayerHistory history, bool is_exact) {
        return choose_layer_task(Upkeep::automatic, history, is_exact);
    };
    CHECK(choose_layer_task(Upkeep::automatic, std::nullopt, true) == LayerTask::fill);
    CHECK(task({true, false, 1, 0}, true) == LayerTask::follow);
    CHECK(task({true, false, 1, 0}, false) == LayerTask::fill);
    CHECK(task({true, false, 2, 0}, false) == LayerTask::put_off);
    CHECK(task({true, false, 0, 0, 1e6}, false) == LayerTask::fill);
    CHECK(task({true, false, 1, 0, 1e6}, false) == LayerTask::put_off);
    CHECK(task({false, false, 1, 0}, false) == LayerTask::put_off);
    CHECK(task({false, false, 2, 0}, true) == LayerTask::fill);
    CHECK(task({false, false, 0, 0}, false) == LayerTask::none);
    CHECK(task({false, false, 0, 3}, true) == LayerTask::none);
    CHECK(task({false, true, 0, 0}, true) == LayerTask::fill);
}

TEST_CASE("cuts are chosen again when an input has doubled", "[layers]") {
    CHECK_FALSE(has_outgrown({0, 1'000}, {10, 1'900}));
    CHECK(has_outgrown({0, 1'000}, {100, 1'000}));
    CHECK(has_outgrown({0, 1'000}, {0, 2'100}));
}

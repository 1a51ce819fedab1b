#include "core/draft.h"

#include "common/catch.h"
#include "unit/fixtures.h"

using namespace strata::test;

namespace {

// Keeps a whole copy of the marks for each command and each savepoint.
struct NaiveDraft {
    struct Savepoint {
        std::uint32_t subtransaction;
        Draft::Marks marks;
        std::uint32_t command;
    };

    Draft::Marks marks;
    std::vector<Draft::Marks> before_command{{}};
    std::vector<Savepoint> savepoints;

    std::uint32_t command() const { return static_cast<std::uint32_t>(before_command.size() - 1); }

    Draft::Moment now() const {
        return {savepoints.empty() ? 1 : savepoints.back().subtransaction, command()};
    }

    void next_command() { before_command.push_back(marks); }

    void roll_back() {
        marks = savepoints.back().marks;
        std::fill(before_command.begin() + savepoints.back().command, before_command.end(), marks);
        savepoints.pop_back();
    }
};

Draft::Marks drafted_for(Draft::Marks marks, std::optional<std::uint32_t> model) {
    std::erase_if(marks, [&](const auto& mark) {
        return mark.second.empty() || (model && mark.first.model != *model);
    });
    return marks;
}

} // namespace

TEST_CASE("a draft agrees with whole copies of its marks", "[draft]") {
    for (int seed = 0; seed < 40; ++seed) {
        INFO("seed " << seed);
        Random random(seed);
        Draft draft;
        NaiveDraft naive;
        std::uint32_t last_subtransaction = 1;
        for (int step = 0; step < 80; ++step) {
            const Draft::Key key{static_cast<std::uint32_t>(random.between(1, 2)),
                                 random.between(-1, 0)};
            const IntervalNo first = random.between(-15, 15);
            const Range range{first, first + random.between(1, 6)};
            REQUIRE(draft.covers(key, range) == (RangeSet(range) - naive.marks[key]).empty());
            REQUIRE(covers(naive.marks[key], range) == draft.covers(key, range));

            const std::int64_t action = random.between(0, 9);
            if (action < 4) {
                draft.add(key, range, naive.now());
                naive.marks[key].add(range);
            } else if (action < 6) {
                const RangeSet intervals = RangeSet(range) | only(range.end + 1);
                draft.remove(key, intervals, naive.now());
                naive.marks[key] -= intervals;
            } else if (action == 6) {
                naive.next_command();
            } else if (action == 7 || naive.savepoints.empty()) {
                naive.next_command();
                naive.savepoints.push_back({++last_subtransaction, naive.marks, naive.command()});
            } else if (action == 8) {
                draft.roll_back(naive.savepoints.back().subtransaction);
                naive.roll_back();
            } else {
                naive.savepoints.pop_back();
            }

            REQUIRE(draft.marks() == drafted_for(naive.marks, std::nullopt));
            REQUIRE(draft.marks_of(key.model) == drafted_for(naive.marks, key.model));
            const auto command = static_cast<std::uint32_t>(random.between(0, naive.command()));
            REQUIRE(draft.marks_of(key.model, command) ==
                    drafted_for(naive.before_command[command], key.model));
        }
    }
}

TEST_CASE("a long draft widens its marks, and loses none", "[draft]") {
    constexpr Draft::Key kKey{1, 0};
    constexpr auto kExact = static_cast<IntervalNo>(Draft::kMostExactSteps);
    Draft draft;
    for (IntervalNo n = 0; n < kExact; ++n) {
        draft.add(kKey, only(2 * n), {1, 0});
    }
    CHECK(!draft.covers(kKey, only(1)));

    draft.add(kKey, only(2 * kExact), {2, 1});
    CHECK(draft.covers(kKey, {0, 4 * kExact}));
    draft.roll_back(2);
    CHECK(std::ssize(draft.marks().at(kKey).ranges()) == kExact);
}

TEST_CASE("coarsening closes the narrowest gaps", "[draft]") {
    const RangeSet scattered = RangeSet(only(0)) | only(2) | only(10) | only(13);
    const auto coarsened = [&](std::size_t most) {
        RangeSet intervals = scattered;
        coarsen(intervals, most);
        return intervals;
    };
    CHECK(coarsened(4) == scattered);
    CHECK(coarsened(3) == (RangeSet(Range{0, 3}) | only(10) | only(13)));
    CHECK(coarsened(2) == (RangeSet(Range{0, 3}) | Range{10, 14}));
    CHECK(coarsened(1) == RangeSet(Range{0, 14}));
}

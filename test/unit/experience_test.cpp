#include "core/experience.h"

#include "common/catch.h"

using namespace strata::core;

namespace {

constexpr double kCost = 100'000;
constexpr Effort kWholeBuild{.micros = 1'000'000, .steps = 1'000'000};

Experience after_whole_build() {
    Experience experience;
    experience.note_whole_build(kWholeBuild, kCost);
    return experience;
}

// What a build takes whose keys would take so long, to the millisecond.
std::int64_t build(Experience& experience, std::int64_t keys_micros, std::int64_t change) {
    if (experience.is_paused_for(change)) {
        experience.pause -= 1;
        return kWholeBuild.micros;
    }
    for (Effort trial; trial.micros < keys_micros; trial = trial + Effort{1'000, 1'000}) {
        if (experience.is_overrun(trial, kCost)) {
            experience.note_trial(change, is_wasteful(trial, kWholeBuild));
            return trial.micros + kWholeBuild.micros;
        }
    }
    experience.note_trial(change, false);
    return keys_micros;
}

} // namespace

TEST_CASE("any ten like builds stay within a quarter more than whole ones", "[experience]") {
    for (const std::int64_t keys_micros : {1'000, 700'000, 800'000, 1'300'000, 600'000'000}) {
        Experience experience = after_whole_build();
        std::vector<std::int64_t> totals{0};
        for (std::size_t n = 1; n <= 100; ++n) {
            totals.push_back(totals.back() + build(experience, keys_micros, 100));
            REQUIRE((n < 10 || totals[n] - totals[n - 10] <= 12'500'000));
        }
    }
}

TEST_CASE("a pause is for changes as large as those that lost, and a win ends it", "[experience]") {
    Experience experience = after_whole_build();
    experience.note_trial(1'000, true);
    CHECK_FALSE(experience.is_paused_for(1'000));
    experience.note_trial(1'000, true);
    CHECK(experience.is_paused_for(900));
    CHECK_FALSE(experience.is_paused_for(100));
    experience.note_trial(100, false);
    CHECK(experience.is_paused_for(900));
    experience.note_trial(900, false);
    CHECK(experience == after_whole_build());
}

TEST_CASE("a trial's allowance grows with the sources", "[experience]") {
    CHECK(after_whole_build().is_overrun(kWholeBuild, kCost));
    CHECK_FALSE(after_whole_build().is_overrun(kWholeBuild, 2 * kCost));
}

TEST_CASE("a trial of few steps never loses", "[experience]") {
    const Effort slow{.micros = 60'000'000, .steps = 1'000};
    CHECK_FALSE(after_whole_build().is_overrun(slow, kCost));
    CHECK_FALSE(after_whole_build().is_slower_than_whole(slow, kCost));
    CHECK_FALSE(is_wasteful(slow, kWholeBuild));
}

#include "core/purge.h"

#include <utility>

namespace strata::core {
namespace {

constexpr std::int64_t kFewestPurged = 10;

} // namespace

Census take_census(const std::vector<TimeKey>& oldest, const Census& earlier) {
    Census census;
    for (const Tally& tally : earlier) {
        if (tally.rows < kFewestPurged && !oldest.empty() && tally.time < oldest.front()) {
            census.push_back(tally);
        }
    }
    std::int64_t rows = census.empty() ? 0 : census.back().rows;
    for (auto time = oldest.begin(); time != oldest.end(); ++time) {
        ++rows;
        const bool is_due = census.empty() || rows * 10 >= census.back().rows * 11;
        if (time + 1 == oldest.end() || (time[1] != *time && is_due)) {
            census.push_back({*time, rows});
        }
    }
    return census;
}

Recount::Recount(const Census& census, TimeKey first, TimeKey interval_end, std::int64_t most_rows)
    : from_(first), interval_end_(interval_end) {
    // How many rows lay before `first` is known only at a tally, so the count begins after one.
    auto tally = census.begin();
    std::int64_t skipped = 0;
    for (bool is_early = !census.empty() && tally->time < first; is_early && tally != census.end();
         ++tally) {
        skipped = tally->rows;
        from_ = tally->time + 1;
        is_early = from_ < first;
    }
    for (; tally != census.end() && tally->rows - skipped <= most_rows; ++tally) {
        tallies_.push_back({tally->time, tally->rows - skipped});
    }
    left_.resize(open_ = tallies_.size());
    first_left_.resize(open_, kDistantFuture);
    rule_out();
}

bool Recount::looks_purged(std::size_t n) const {
    const std::int64_t lost = tallies_[n].rows - left_[n];
    return lost * 10 >= tallies_[n].rows * 9 &&
           (lost >= kFewestPurged || (n > 0 && tallies_[n].time >= interval_end_));
}

void Recount::rule_out() {
    while (open_ > 0 && !looks_purged(open_ - 1)) {
        --open_;
    }
}

bool Recount::add(TimeKey time) {
    std::size_t n = tallies_.size();
    while (n > 0 && time <= tallies_[n - 1].time) {
        ++left_[--n];
    }
    if (n < tallies_.size()) {
        first_left_[n] = std::min(first_left_[n], time);
    }
    rule_out();
    return open_ > 0;
}

// The purge ended where the losses cease to grow: at the latest, with the first tally that is
// sound.
std::optional<Recount::Purge> Recount::purge() const {
    if (open_ == 0) {
        return std::nullopt;
    }
    const auto lost = [&](std::size_t n) { return tallies_[n].rows - left_[n]; };
    std::size_t last = std::min(open_, tallies_.size() - 1);
    while (last > 0 && lost(last - 1) >= lost(last)) {
        --last;
    }
    if (last + 1 == open_ && open_ == tallies_.size()) {
        return Purge{kDistantFuture, kDistantFuture};
    }
    return Purge{std::min(first_left_[last] - 1, tallies_[last].time), tallies_[last].time};
}

RangeSet Holding::judge(const Sighting& now) {
    const bool is_cut = is_cut_by(now.since);
    if (now.since != since) {
        is_drop_excused = now.since > since && suspect.empty();
        suspect = now.since > since ? suspect & now.bare : suspect;
    }
    suspect |= now.purged;
    if (!now.dropped.empty() && !std::exchange(is_drop_excused, false)) {
        suspect |= now.dropped;
    }
    since = now.since;
    oldest_needed = now.oldest_needed;
    if (!oldest_needed) {
        return suspect;
    }
    return std::exchange(suspect, {}).empty() && !is_cut ? Range{} : kAllIntervals;
}

} // namespace strata::core

#include "core/purge.h"

#include <utility>

namespace strata::core {
namespace {

std::int64_t rows_before(const Census& census, TimeKey end) {
    const auto next = std::ranges::lower_bound(census, end, {}, &Tally::time);
    return next == census.begin() ? 0 : next[-1].rows;
}

// One customer may well have the first dozen rows of a busy day.
std::int64_t fewest_purged(std::int64_t rows_of_day) {
    return std::clamp(rows_of_day / 10, kFewestPurged, kCensusRows / 10);
}

double weight_at(const Weights& weights, IntervalNo n, std::size_t measure) {
    const auto found = weights.find(n);
    return found == weights.end() ? 0 : found->second[measure];
}

} // namespace

Census take_census(const std::vector<TimeKey>& oldest, TimeKey day_end, const Census& earlier) {
    const std::int64_t fewest = fewest_purged(rows_before(earlier, day_end));
    Census census;
    for (const Tally& tally : earlier) {
        if (tally.rows < fewest && !oldest.empty() && tally.time < oldest.front()) {
            census.push_back(tally);
        }
    }
    std::int64_t rows = census.empty() ? 0 : census.back().rows;
    for (auto time = oldest.begin(); time != oldest.end(); ++time) {
        ++rows;
        const bool is_due = census.empty() || rows * 10 >= census.back().rows * 11;
        if (time + 1 == oldest.end() || (time[1] != *time && is_due) ||
            (*time < day_end && time[1] >= day_end)) {
            census.push_back({*time, rows});
        }
    }
    return census;
}

bool is_day_reloaded(const Census& census, TimeKey day_end, std::int64_t rows) {
    const std::int64_t earlier = rows_before(census, day_end);
    const bool is_whole = !census.empty() && census.back().time >= day_end - 1;
    return is_whole && rows > 0 && (earlier - rows) * 2 < std::max(earlier / 10, kFewestPurged);
}

Recount::Recount(const Census& census, TimeKey first, TimeKey day_end, TimeKey interval_end,
                 std::int64_t most_rows)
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
        if (tally->rows >= kCensusRows) {
            break; // any further tally only closes the first day
        }
    }
    fewest_ = fewest_purged(rows_before(census, day_end) - skipped);
    left_.resize(open_ = tallies_.size());
    first_left_.resize(open_, kDistantFuture);
    rule_out();
}

bool Recount::looks_purged(std::size_t n) const {
    const std::int64_t lost = tallies_[n].rows - left_[n];
    return lost * 10 >= tallies_[n].rows * 9 &&
           (lost >= fewest_ || (n > 0 && tallies_[n].time >= interval_end_));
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

Shrinkage find_shrinkage(const Weights& stored, const Weights& fresh, IntervalNo end) {
    Shrinkage found;
    if (stored.empty()) {
        return found;
    }
    const auto& [first, oldest] = *stored.begin();
    for (std::size_t measure = 0; measure < oldest.size(); ++measure) {
        double held = 0;
        double left = 0;
        for (auto each = stored.begin();
             oldest[measure] > 0 && each != stored.end() && each->first < end; ++each) {
            const auto& [n, weight] = *each;
            held += weight[measure];
            left += weight_at(fresh, n, measure);
            const bool is_enough = measure == 0 || n > first || held - left >= kFewestPurged;
            if (left * 10 > held || !is_enough ||
                weight_at(fresh, n, measure) * 2 >= weight[measure] ||
                (!found.lost.empty() && n + 1 < found.lost.end)) {
                continue;
            }
            const auto next = std::next(each);
            const bool is_last = next == stored.end();
            found.lost = {first, n + 1};
            found.reach = {first, is_last ? kAfterAll : next->first + 1};
            const bool is_reduced =
                !is_last && weight_at(fresh, next->first, measure) < next->second[measure];
            found.reduced = {first, std::max(is_reduced ? found.reach.end : n + 1,
                                             found.reduced.empty() ? first : found.reduced.end)};
        }
    }
    return found;
}

bool may_have_shrunk(const Weights& stored, const Weights& fresh, IntervalNo end) {
    for (std::size_t measure = 0; !stored.empty() && measure < stored.begin()->second.size();
         ++measure) {
        double held = 0;
        double left = 0;
        for (const auto& [n, weight] : stored) {
            held += weight[measure];
            left += n < end ? weight_at(fresh, n, measure) : 0;
        }
        if (stored.begin()->second[measure] > 0 && left * 10 <= held) {
            return true;
        }
    }
    return false;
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

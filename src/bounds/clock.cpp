#include "bounds/clock.h"

#include <numeric>

extern "C" {
#include <pgtime.h>
#include <utils/timestamp.h>
}

namespace strata::bounds {
namespace {

constexpr pg_time_t kUnixTimeOfZero =
    pg_time_t{POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE} * SECS_PER_DAY;

// By 2040 a zone only repeats its yearly rule, so a few years beyond that show all there is.
constexpr core::Instant kSettled = 40 * 366 * core::kDay;
constexpr core::Instant kRepeats = 12 * 366 * core::kDay;

pg_time_t unix_time(core::Instant time) {
    return core::floor_div(time, core::kSecond) + kUnixTimeOfZero;
}

// Whether two closed stretches have a time of day in common.
bool meet(core::WallClock from, core::WallClock to, core::WallClock first, core::WallClock last) {
    return floor_mod(core::Wide{from} - first, core::kDay) <= last - first ||
           floor_mod(core::Wide{first} - from, core::kDay) <= to - from;
}

} // namespace

Clock::Clock(pg_tz* rules, core::Instant since) : rules_(rules), since_(since) {
    first_ = least_ = greatest_ = offset_at(since);

    const pg_time_t end = unix_time(std::max(since, kSettled) + kRepeats);
    long before = 0;
    long after = 0;
    int was_summer = 0;
    int is_summer = 0;
    pg_time_t next = 0;
    for (pg_time_t time = unix_time(since);
         time < end &&
         pg_next_dst_boundary(&time, &before, &was_summer, &next, &after, &is_summer, rules) == 1;
         time = next) {
        if (before != after) {
            changes_.push_back({(next - kUnixTimeOfZero) * core::kSecond, before * core::kSecond,
                                after * core::kSecond});
            least_ = std::min(least_, changes_.back().after);
            greatest_ = std::max(greatest_, changes_.back().after);
        }
    }
}

std::int64_t Clock::offset_at(core::Instant time) const {
    const pg_time_t seconds = unix_time(time);
    const pg_tm* local = rules_ == nullptr ? nullptr : pg_localtime(&seconds, rules_);
    return local == nullptr ? first_ : local->tm_gmtoff * core::kSecond;
}

std::string Clock::name() const {
    return pg_get_timezone_name(rules_);
}

std::int64_t Clock::common_jump() const {
    std::int64_t jump = 0;
    for (const Change& change : changes_) {
        jump = std::gcd(jump, change.after - change.before);
    }
    return jump;
}

bool Clock::disturbs(core::WallClock from, core::WallClock to) const {
    return std::ranges::any_of(changes_, [&](const Change& change) {
        return meet(from, to, change.at + std::min(change.before, change.after) + 1,
                    change.at + std::max(change.before, change.after) - 1);
    });
}

bool Clock::moves_skipped_to(core::WallClock from, core::WallClock to) const {
    return std::ranges::any_of(changes_, [&](const Change& change) {
        const core::WallClock resumed = change.at + change.after;
        const std::int64_t gap = change.after - change.before;
        return gap > 0 && meet(from, to, resumed, resumed + gap - 1);
    });
}

bool Clock::repeats(core::WallClock reading) const {
    return std::ranges::any_of(changes_, [&](const Change& change) {
        return change.after < change.before &&
               meet(reading, reading, change.at + change.after, change.at + change.before - 1);
    });
}

bool Clock::is_meant_by(const char* name) const {
    if (strchr(name, '/') != nullptr) {
        return true;
    }
    const auto agrees_at = [&](core::Instant time) {
        return wall_clock(time) == pg::call([&] {
                   return DatumGetTimestamp(DirectFunctionCall2(
                       timestamptz_zone, CStringGetTextDatum(name), TimestampTzGetDatum(time)));
               });
    };
    return agrees_at(since_) && std::ranges::all_of(changes_, [&](const Change& change) {
               return agrees_at(change.at);
           });
}

Clocks::Clocks(core::Instant since) : since_(since) {
    clocks_.emplace_back(session_timezone, since);
}

const Clock* Clocks::fixed(std::int64_t offset) {
    return intern(Clock(offset));
}

const Clock* Clocks::named(const char* name) {
    pg_tz* rules = pg::call([&] { return pg_tzset(name); });
    return rules == nullptr ? nullptr : intern(Clock(rules, since_));
}

const Clock* Clocks::intern(const Clock& clock) {
    const auto known = std::ranges::find(clocks_, clock);
    return known != clocks_.end() ? &*known : &clocks_.emplace_back(clock);
}

} // namespace strata::bounds

// Made-up zones, dates by way of the C library, and seeded random numbers.
#pragma once

#include <algorithm>
#include <ctime>
#include <random>
#include <vector>

#include "core/ledger.h"

namespace strata::test {

using namespace core;

// The first and the last of PostgreSQL's timestamps.
constexpr Instant kFirstInstant = -211'813'488'000'000'000;
constexpr Instant kLastInstant = 9'223'371'331'199'999'999;

constexpr std::time_t kUnixEpochOffset = 946'684'800;

// A wall-clock reading, which is also that instant in UTC. Fields that overflow carry over.
inline WallClock at(int year, int month, int day, int hour = 0, int minute = 0) {
    std::tm fields{};
    fields.tm_year = year - 1900;
    fields.tm_mon = month - 1;
    fields.tm_mday = day;
    return (timegm(&fields) - kUnixEpochOffset) * kSecond + hour * kHour + minute * kMinute;
}

inline std::tm fields_of(WallClock reading) {
    const std::time_t seconds = reading / kSecond - (reading % kSecond < 0) + kUnixEpochOffset;
    std::tm fields{};
    gmtime_r(&seconds, &fields);
    return fields;
}

// reading + months + days, as SQL adds them to a timestamp.
inline WallClock shifted(WallClock reading, int months, int days) {
    const std::tm from = fields_of(reading);
    const int year = from.tm_year + 1900;
    const int month = from.tm_mon + 1;
    const WallClock date =
        std::min(at(year, month + months, from.tm_mday), at(year, month + months + 1, 0));
    return date + days * kDay + (reading - at(year, month, from.tm_mday));
}

// A zone with two offsets, which take turns at the given instants.
class TestZone final : public Zone {
public:
    explicit TestZone(std::int64_t usual, std::int64_t other = 0, std::vector<Instant> changes = {})
        : usual_(usual), other_(other), changes_(std::move(changes)) {}

    std::int64_t offset_at(Instant time) const override {
        bool changed = false;
        for (const Instant *c = changes_.data(), *end = c + changes_.size(); c != end; ++c) {
            changed ^= *c <= time;
        }
        return changed ? other_ : usual_;
    }

    const std::vector<Instant>& changes() const { return changes_; }

    // When the clock shows the reading, earliest first; if it never does, when it would have.
    std::vector<Instant> showings(WallClock reading) const {
        std::vector<Instant> found;
        for (const std::int64_t offset : {std::max(usual_, other_), std::min(usual_, other_)}) {
            if (offset_at(reading - offset) == offset) {
                found.push_back(reading - offset);
            }
        }
        return found.empty() ? std::vector{reading - std::min(usual_, other_)} : found;
    }

private:
    std::int64_t usual_;
    std::int64_t other_;
    std::vector<Instant> changes_;
};

inline const TestZone kUtc(0);
inline const TestZone kKathmandu(5 * kHour + 45 * kMinute);

// The clock changes of 2025 and 2026.
inline const TestZone kLondon(0, kHour,
                              {at(2025, 3, 30, 1), at(2025, 10, 26, 1), at(2026, 3, 29, 1),
                               at(2026, 10, 25, 1)});
inline const TestZone kVienna(kHour, 2 * kHour, kLondon.changes());
inline const TestZone kNewYork(-5 * kHour, -4 * kHour,
                               {at(2025, 3, 9, 7), at(2025, 11, 2, 6), at(2026, 3, 8, 7),
                                at(2026, 11, 1, 6)});

// 2025-03-30 begins at 01:00.
inline const TestZone kSkipsMidnight(-3 * kHour, -2 * kHour, {at(2025, 3, 30, 3)});

// On 2025-11-02, 01:00 becomes 00:00.
inline const TestZone kRepeatsMidnight(-4 * kHour, -5 * kHour, {at(2025, 11, 2, 5)});

// There is no 2025-12-30.
inline const TestZone kSkipsADay(-10 * kHour, 14 * kHour, {at(2025, 12, 30, 10)});

inline const std::vector<const TestZone*> kZones = {
    &kUtc,     &kKathmandu,     &kLondon,          &kVienna,
    &kNewYork, &kSkipsMidnight, &kRepeatsMidnight, &kSkipsADay};

// Gives the same numbers with every standard library, which the distributions do not.
class Random {
public:
    explicit Random(int seed) : engine_(static_cast<std::uint64_t>(seed)) {}

    // Both ends included.
    std::int64_t between(std::int64_t low, std::int64_t high) {
        return low +
               static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
    }

    bool one_in(int n) { return between(1, n) == 1; }

    template <typename T>
    T pick(const std::vector<T>& choices) {
        return choices[engine_() % choices.size()];
    }

    // A time within `spread` of one of the zone's clock changes, or of a short month's end.
    Instant awkward_time(const TestZone& zone, std::int64_t spread) {
        const Instant centre =
            zone.changes().empty() || one_in(4) ? at(2025, 3, 1) : pick(zone.changes());
        return centre + between(-spread, spread);
    }

private:
    std::mt19937_64 engine_;
};

inline Outlook outlook_at(IntervalNo horizon, std::int64_t lookback = 0) {
    return {{0, kAfterAll}, horizon, lookback, false, {}};
}

} // namespace strata::test

// What a proof needs to know about a time zone: its offsets, and at what times of day they change.
#pragma once

#include <deque>

#include "core/calendar.h"
#include "pg/guard.h"

struct pg_tz;

namespace strata::bounds {

// The remainder that is never negative.
constexpr std::int64_t floor_mod(core::Wide value, std::int64_t divisor) {
    return static_cast<std::int64_t>(value - core::floor_div(value, divisor) * divisor);
}

// A zone's rules from some time on.
class Clock final : public core::Zone {
public:
    Clock(pg_tz* rules, core::Instant since);
    explicit Clock(std::int64_t offset) : first_(offset), least_(offset), greatest_(offset) {}

    bool operator==(const Clock& other) const {
        return first_ == other.first_ && changes_ == other.changes_;
    }

    std::int64_t offset_at(core::Instant time) const override;
    std::string name() const;
    bool has_name() const { return rules_ != nullptr; }

    std::int64_t least_offset() const { return least_; }
    std::int64_t greatest_offset() const { return greatest_; }
    std::int64_t spread() const { return greatest_ - least_; }

    // Any two offsets differ by a multiple of this. Zero if there is only one.
    std::int64_t common_jump() const;

    // Whether on some day a time of day in [from, to] lies strictly within the readings that a
    // change repeats or skips.
    bool disturbs(core::WallClock from, core::WallClock to) const;

    // Whether on some day a skipped reading is taken for a time of day in [from, to].
    bool moves_skipped_to(core::WallClock from, core::WallClock to) const;

    // Whether on some day a change repeats this time of day.
    bool repeats(core::WallClock reading) const;

    // Whether AT TIME ZONE with this name follows these rules. It prefers an abbreviation, such as
    // CET, to the zone of the same name.
    bool is_meant_by(const char* name) const;

private:
    struct Change {
        core::Instant at;
        std::int64_t before;
        std::int64_t after;

        bool operator==(const Change&) const = default;
    };

    pg_tz* rules_ = nullptr;
    core::Instant since_ = 0;
    std::int64_t first_ = 0;
    std::int64_t least_ = 0;
    std::int64_t greatest_ = 0;
    std::vector<Change> changes_;
};

// The clocks of one proof. Zones that agree from `since` on are one object.
class Clocks {
public:
    explicit Clocks(core::Instant since);

    const Clock* of_model() const { return &clocks_.front(); }
    const Clock* fixed(std::int64_t offset);

    // Null if there is no such zone.
    const Clock* named(const char* name);

private:
    const Clock* intern(const Clock& clock);

    core::Instant since_;
    std::deque<Clock> clocks_;
};

} // namespace strata::bounds

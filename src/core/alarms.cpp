#include "core/alarms.h"

#include <algorithm>
#include <span>

namespace strata::core {
namespace {

// Starting a worker costs some tens of milliseconds.
constexpr std::int64_t kTurn = kSecond / 2;
constexpr std::int64_t kShortestAbsence = kSecond;

constexpr std::int64_t kFirstPauseForSlot = kSecond / 200;

} // namespace

std::size_t Alarms::position_of(std::uint32_t database) const {
    const std::span used(all_.data(), count_);
    return std::ranges::find(used, database, &Alarm::database) - used.begin();
}

bool Alarms::set(Alarm alarm) {
    if (const std::optional<Alarm> earlier = take(alarm.database)) {
        alarm = {alarm.database, alarm.is_queued || earlier->is_queued,
                 std::min(alarm.due, earlier->due)};
    }
    auto* const place =
        count_ < kMost ? &all_[count_++] : std::ranges::find(all_, kDistantFuture, &Alarm::due);
    if (place == all_.end()) {
        return false;
    }
    *place = alarm;
    return true;
}

std::optional<Alarm> Alarms::find(std::uint32_t database) const {
    const std::size_t position = position_of(database);
    return position < count_ ? std::optional(all_[position]) : std::nullopt;
}

std::optional<Alarm> Alarms::take(std::uint32_t database) {
    const std::size_t position = position_of(database);
    if (position == count_) {
        return std::nullopt;
    }
    std::swap(all_[position], all_[--count_]);
    return all_[count_];
}

std::optional<Alarm> Alarms::first() const {
    const std::span used(all_.data(), count_);
    const auto found = std::ranges::min_element(used, {}, &Alarm::due);
    return found == used.end() || found->due == kDistantFuture ? std::nullopt
                                                               : std::optional(*found);
}

bool Alarms::has_queue() const {
    return std::ranges::any_of(std::span(all_.data(), count_), &Alarm::is_queued);
}

void Rests::set(std::uint32_t database, std::uint32_t model, Instant until) {
    auto* const own = std::ranges::find(all_, std::pair(database, model), &Rest::of);
    *(own != all_.end() ? own : std::ranges::min_element(all_, {}, &Rest::until)) = {
        {database, model}, until};
}

Instant Rests::end_of(std::uint32_t database, std::uint32_t model) const {
    const auto* const own = std::ranges::find(all_, std::pair(database, model), &Rest::of);
    return own != all_.end() ? own->until : kDistantPast;
}

std::int64_t pause_for_slot(std::int64_t waited) {
    return std::clamp(waited / 8, kFirstPauseForSlot, kSecond);
}

Instant Stay::idle_from(Instant now) const {
    return must_keep_looking || next_due < now + kShortestAbsence ? kDistantFuture
                                                                  : active_at + idle_time;
}

Instant Stay::end_of_turn() const {
    return started + kTurn;
}

} // namespace strata::core

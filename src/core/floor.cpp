#include "core/floor.h"

#include <utility>

namespace strata::core {
namespace {

// PREPARE TRANSACTION gives a transaction a new key, so an awaited transaction that seems to have
// ended may be any of the prepared ones. Those are awaited in a second round, which this key marks.
// There is no third round, or steady two-phase traffic would hold the floor for ever.
constexpr TransactionKey kSecondRound = 0;

// A mark has no room for every bigint, so those above this share one with their neighbours.
constexpr std::int64_t kExactCursors = std::int64_t{1} << 57;
constexpr std::int64_t kCursorsInOneMark = 128;
constexpr IntervalNo kMarkOfZero = kBeforeAll / 2;

std::set<TransactionKey> still_awaited(const std::set<TransactionKey>& before,
                                       const std::vector<Writer>& open) {
    std::set<TransactionKey> awaited;
    std::set<TransactionKey> prepared;
    for (const Writer& writer : open) {
        if (before.contains(writer.key)) {
            awaited.insert(writer.key);
        } else if (writer.may_be_prepared) {
            prepared.insert(writer.key);
        }
    }
    bool is_second_round = before.contains(kSecondRound);
    if (awaited.empty() && !before.empty() && !is_second_round) {
        awaited = prepared;
        is_second_round = true;
    }
    if (!awaited.empty() && is_second_round) {
        awaited.insert(kSecondRound);
    }
    return awaited;
}

// The earliest now() that a row yet to be committed can hold. A transaction that is not awaited
// counts too: its now() is when the client's message arrived, and one message may hold several
// transactions. The refresh's own transaction may also go on to write.
Instant oldest_start(const std::vector<Writer>& open, Instant own_start) {
    Instant oldest = own_start;
    for (const Writer& writer : open) {
        if (writer.began != kDistantPast) {
            oldest = std::min(oldest, writer.began);
        }
    }
    return oldest;
}

} // namespace

CursorValue Floor::before_scan(const CursorType& type, const CursorValue& highest,
                               const std::vector<Writer>& open, Instant own_start) {
    awaited = next ? still_awaited(awaited, open) : std::set<TransactionKey>{};
    if (!awaited.empty()) {
        return std::nullopt;
    }

    CursorValue safe = std::exchange(next, std::nullopt);
    if (open.empty()) {
        safe = type.is_below(safe, highest) ? highest : safe;
    } else if (highest) {
        next = highest;
        for (const Writer& writer : open) {
            awaited.insert(writer.key);
        }
    }
    safe = type.no_later_than(safe, oldest_start(open, own_start));
    return type.is_below(value, safe) ? safe : std::nullopt;
}

void Floor::after_scan(const CursorType& type, const CursorValue& safe,
                       const CursorValue& through) {
    if (through && type.is_below(through, safe)) {
        value = through;
        next = safe;
        awaited.clear();
    } else if (safe) {
        value = safe;
    }
}

Range mark_for(std::int64_t cursor) {
    const std::int64_t exact = std::clamp(cursor, -kExactCursors, kExactCursors);
    return {kMarkOfZero + exact + (cursor > exact ? (cursor - exact) / kCursorsInOneMark : 0), 1};
}

std::optional<std::int64_t> cursor_at(IntervalNo mark) {
    const std::int64_t steps = std::min(mark, mark_for(INT64_MAX).first) - kMarkOfZero;
    if (steps <= -kExactCursors) {
        return std::nullopt;
    }
    return steps <= kExactCursors ? steps
                                  : kExactCursors + (steps - kExactCursors) * kCursorsInOneMark;
}

} // namespace strata::core

// The floor of a cursor model: a value of the cursor below which no new row will ever turn up.
//
// The floor cannot simply be the highest value seen, because values are drawn in one order and
// committed in another. So a refresh reads the highest value, then notes which transactions are
// open, and then scans. Whoever drew a lower value had begun by then. Once those transactions have
// ended, one more scan sees all that they wrote, and the floor may rise to that value. No refresh
// waits for a writer: it only reads from a lower floor.
//
// For example, with the floor at 9:
//
//     T1 draws 10 and stays open. T2 draws 11 and commits.
//     Refresh 1   sees 11, and T1 open. It takes row 11.     floor 9, next 11, awaiting T1
//     Refresh 2   sees T1 still open. It finds nothing new.  floor 9, next 11, awaiting T1
//     T1 commits.
//     Refresh 3   reads from 9, and so takes row 10.         floor 11
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/ledger.h"

namespace strata::core {

// A value of the cursor as text, whatever its type. A missing value is lower than any other.
using CursorValue = std::optional<std::string>;

// What the rules need to know about the cursor's type.
class CursorType {
public:
    virtual bool is_below(const CursorValue& a, const CursorValue& b) const = 0;

    // For a time: the value, lowered if need be to the earliest that a clock can show from the
    // given instant on. For a number: the value.
    virtual CursorValue no_later_than(const CursorValue& value, Instant time) const = 0;

protected:
    ~CursorType() = default;
};

// An open transaction, which may have drawn a value that it has yet to commit.
struct Writer {
    TransactionKey key;
    Instant began; // kDistantPast if unknown
    bool may_be_prepared;
};

struct Floor {
    CursorValue value;

    // What the floor may rise to once the awaited transactions have ended.
    CursorValue next;
    std::set<TransactionKey> awaited;

    // Returns the value that the floor may rise to after a scan that begins after this call, or
    // nothing if it must stay. `highest` must have been read before `open`. `own_start` is when the
    // refresh's own transaction began.
    CursorValue before_scan(const CursorType& type, const CursorValue& highest,
                            const std::vector<Writer>& open, Instant own_start);

    // Raises the floor to `safe`, which before_scan() returned. If the scan stopped at `through`,
    // the floor rises no further than that, and the rest is kept for the next scan.
    void after_scan(const CursorType& type, const CursorValue& safe, const CursorValue& through);
};

// A tracked row may arrive below the floor all the same. A cursor model is interval 0, so its mark
// for such a row is a range that holds 0, and begins the lower the lower the row's cursor is. Marks
// then merge as any do, and a writer of rising values leaves only its first.
Range mark_for(std::int64_t cursor);

// At most the cursor for which a mark begins there. Nothing if it may be any.
std::optional<std::int64_t> cursor_at(IntervalNo mark);

} // namespace strata::core

// What a model has built, and the rule that derives from it what is owed.
//
// Only successes reduce the debt. A failure need not be recorded for its work to stay owed: the
// record of it serves to order the work and to explain it, and nothing else.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "core/calendar.h"
#include "core/ranges.h"

namespace strata::core {

// Why an interval is owed. The first that applies is the one reported.
enum class Reason { restated, missing, changed, lookback, unsettled, partial, untracked };

std::string_view name_of(Reason reason);

using Debt = RangeMap<Reason>;

// Tells a transaction from every other, of any server, before or since.
using TransactionKey = std::int64_t;

// The transactions seen open, each with the first interval that had not ended when it began.
using OpenTransactions = std::map<TransactionKey, IntervalNo>;

struct Failure {
    std::int64_t attempts = 0;
    std::string message;

    bool operator==(const Failure&) const = default;
};

// A model's options and the time of the call, in intervals.
struct Outlook {
    Range lifetime = kAllIntervals; // from start to stop
    IntervalNo horizon = 0;         // every interval below it has ended
    std::int64_t lookback = 0;
    bool allow_partial = false;
    OpenTransactions open; // as seen before any snapshot of the work was taken

    Range ended() const { return overlap(lifetime, {kBeforeAll, horizon}); }
};

struct Ledger {
    RangeSet built; // whole, at least once
    RangeSet restated;
    RangeSet discardable; // restated with leave to lose their rows
    RangeSet changed;

    // For built intervals that still await a lookback: the horizon at which each was last built.
    RangeMap<IntervalNo> provisional;

    // Intervals that were built while a transaction that began before their end was open.
    std::map<TransactionKey, RangeSet> awaiting;

    RangeMap<std::int64_t> query_versions;
    RangeMap<Failure> failures;

    bool operator==(const Ledger&) const = default;

    Debt owed(const Outlook& outlook) const;

    // Built intervals that are owed, or will be without anything further happening to the inputs.
    RangeSet unfinished() const;

    // Of the given intervals, only those that have ended are recorded as whole.
    void record_success(const RangeSet& intervals, const Outlook& outlook,
                        std::int64_t query_version);
    void record_failure(const RangeSet& intervals, const std::string& message);

    void restate(const RangeSet& intervals, bool discard);

    // An interval that was never built has nothing to correct: its build will see the change.
    void note_change(const RangeSet& intervals) { changed |= intervals & built; }

    // Lowering lookback settles the intervals that have had as much as is now asked.
    void settle(std::int64_t lookback);

    void forget(const RangeSet& intervals);

private:
    void clear_debts(const RangeSet& intervals);
};

// The order of work: what failed before goes first, the least tried ahead; then oldest first.
std::vector<Range> order_of_work(const RangeSet& intervals, const RangeMap<Failure>& failures);

} // namespace strata::core

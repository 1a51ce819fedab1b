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
#include "core/cause.h"
#include "core/change_times.h"
#include "core/purge.h"
#include "core/ranges.h"

namespace strata::core {

// Why an interval is owed. The first that applies is the one reported.
enum class Reason { restated, missing, changed, lookback, unsettled, partial, clock, untracked };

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

// One look at the open transactions. It lets the next look date those whose start the server does
// not report: the prepared ones, and those of a backend without track_activities.
struct Look {
    // A transaction that the look did not list began at this time or later...
    Instant at = kDistantPast;

    // ...unless it has been prepared since, which changes its key. Then it began no earlier than
    // the oldest transaction that was running.
    Instant oldest_running = kDistantPast;

    // The listed transactions of unknown start, each with the earliest time it can have begun.
    std::map<TransactionKey, Instant> undated{};

    bool operator==(const Look&) const = default;

    // For a transaction of unknown start that a later look lists.
    Instant earliest_start(TransactionKey key, bool is_prepared) const;
};

// A model's options and the time of the call, in intervals.
struct Outlook {
    Range lifetime = kAllIntervals; // from start to stop
    IntervalNo horizon = 0;         // every interval below it has ended
    std::int64_t lookback = 0;
    bool allow_partial = false;
    OpenTransactions open; // as seen before any snapshot of the work was taken
    Look look{};
    std::optional<Instant> clock{}; // for a full model: what now() gives in its query

    Range ended() const { return overlap(lifetime, {kBeforeAll, horizon}); }
};

struct Ledger {
    RangeSet built; // whole, at least once
    RangeSet restated;
    RangeSet discardable; // restated with discard => true
    RangeSet changed;

    // Built intervals that are sealed whatever the inputs' frontiers say. Their source rows were
    // gone when the model was adopted, or when it read other inputs. See define/kept_seals.h.
    RangeSet sealed;

    // Intervals that equalled their query at their last build, and have had no plain mark since,
    // each with a digest of what the query then meant. The open interval may be one. See
    // keys/exactness.h.
    RangeMap<std::int64_t> exact;

    // Built intervals that have refined marks. The marks stay in the change log until a build
    // consumes them, so this is not stored.
    RangeSet refined;

    // What has changed since each interval was last built.
    Changes causes;

    // When each of those intervals first changed, or was restated.
    ChangeTimes changed_at;

    // The first interval of any mark that began below all that was built. A cursor model reads down
    // to it, and an adopted model moves its start back to it if that is open.
    std::optional<IntervalNo> earliest_mark;
    bool has_open_start = false;

    // For a cursor model: tells the sequence that feeds its cursor from a restart of it.
    std::optional<std::int64_t> sequence_file;

    // Since when nothing has been built, if that is so.
    std::optional<Instant> empty_since;

    // For built intervals that still await a lookback: the horizon at which each was last built.
    RangeMap<IntervalNo> provisional;

    // Intervals that were built while a transaction that began before their end was open.
    std::map<TransactionKey, RangeSet> awaiting;

    RangeMap<std::int64_t> query_versions;
    RangeMap<Failure> failures;

    Look last_look;

    // How each table that the history comes from began at the last build.
    std::vector<Holding> holdings;

    // Whether the next build may go on from whatever is left of a past that every interval needs.
    bool may_lose_past = false;

    // Intervals that seal_after has sealed. They go on collecting debts, which show what they
    // ignore.
    RangeSet closed;

    // Whether the query reads previous_rows(), and the intervals that were built with no interval
    // before them. Retention leaves those on record. See core/chain.h.
    bool is_chained = false;
    RangeSet chain_starts;

    // The query has ceased to give the table's columns. What is stored of it must not be run.
    bool needs_reshape = false;

    // For a full model whose query may read the clock: the clock of its last build, and the first
    // moment after that at which time alone could change a row.
    std::optional<Instant> clock;
    Instant clock_due = kDistantFuture;

    bool operator==(const Ledger&) const = default;

    Debt owed(const Outlook& outlook) const;

    // Whether the rows could be different at the outlook's clock, with no change to an input.
    bool is_outdated_by_clock(const Outlook& outlook) const;

    // Built intervals that are owed, or will be without anything further happening to the inputs.
    RangeSet unfinished() const;

    // The intervals that hold the result of a build: the built ones, and perhaps the open one.
    RangeSet filled() const { return built | query_versions.keys(); }

    // The times that are worth storing. A debt that has none began now.
    ChangeTimes times_to_store(Instant now) const;

    // Of the given intervals, only those that have ended are recorded as whole.
    void record_success(const RangeSet& intervals, const Outlook& outlook,
                        std::int64_t query_version);
    void record_failure(const RangeSet& intervals, const std::string& message);

    void restate(const RangeSet& intervals, bool discard);

    // An interval that was never built has nothing to correct: its build will see the change.
    void note_change(const RangeSet& intervals);
    void note_changes(const Changes& changes);
    void note_refined(const Changes& changes);

    // For refined intervals that the changed rows turn out not to reach.
    void dismiss(const RangeSet& intervals);

    RangeSet exact_under(std::int64_t digest) const;

    // Of those, the ones for which recomputing the changed keys pays all that is owed.
    RangeSet patchable(const Outlook& outlook, std::int64_t digest) const;

    // Whether each of the intervals is known to have changed, and only by INSERT and UPDATE.
    bool has_lost_no_rows(const RangeSet& intervals) const;

    // Lowering lookback settles the intervals that have had as much as is now asked.
    void settle(std::int64_t lookback);

    void forget(const RangeSet& intervals);

private:
    void note_causes(const Changes& changes);
    void clear_debts(const RangeSet& intervals);
};

// The order of work: what failed before goes first, the least tried ahead; then oldest first.
std::vector<Range> order_of_work(const RangeSet& intervals, const RangeMap<Failure>& failures);

} // namespace strata::core

#include "core/ledger.h"

namespace strata::core {

std::string_view name_of(Reason reason) {
    constexpr std::array<std::string_view, 8> kNames = {
        "restated", "missing", "changed", "lookback", "unsettled", "partial", "clock", "untracked"};
    return kNames.at(static_cast<std::size_t>(reason));
}

Instant Look::earliest_start(TransactionKey key, bool is_prepared) const {
    if (const auto listed = undated.find(key); listed != undated.end()) {
        return listed->second;
    }
    return is_prepared ? oldest_running : at;
}

Debt Ledger::owed(const Outlook& outlook) const {
    RangeSet unsettled;
    for (const auto& [transaction, intervals] : awaiting) {
        if (!outlook.open.contains(transaction)) {
            unsettled |= intervals;
        }
    }

    // Interval n is owed if it was last built at a horizon below both the present one and
    // n + 1 + lookback.
    RangeSet lookback;
    for (const auto& [range, built_at] : provisional.entries()) {
        if (built_at < outlook.horizon) {
            lookback.add(overlap(range, {built_at - outlook.lookback, kAfterAll}));
        }
    }

    // Weakest reason first, so that a stronger one overwrites it.
    const RangeSet ended = outlook.ended();
    Debt debt;
    if (is_outdated_by_clock(outlook)) {
        debt.set(built, Reason::clock);
    }
    debt.set(unsettled & ended, Reason::unsettled);
    debt.set(lookback & ended, Reason::lookback);
    debt.set((changed | refined) & ended, Reason::changed);
    debt.set(ended - built, Reason::missing);
    if (outlook.allow_partial && outlook.lifetime.contains(outlook.horizon) &&
        !built.contains(outlook.horizon)) {
        debt.set(only(outlook.horizon), Reason::partial);
    }
    debt.set(restated & (ended | debt.keys()), Reason::restated);
    return debt;
}

bool Ledger::is_outdated_by_clock(const Outlook& outlook) const {
    return outlook.clock && (*outlook.clock >= clock_due || outlook.clock < clock);
}

RangeSet Ledger::unfinished() const {
    RangeSet result = restated | changed | refined | provisional.keys();
    for (const auto& [transaction, intervals] : awaiting) {
        result |= intervals;
    }
    return result;
}

ChangeTimes Ledger::times_to_store(Instant now) const {
    const RangeSet stale = restated | changed;
    ChangeTimes times = changed_at;
    times.erase(times.keys() - stale - (query_versions.keys() - built));
    times.set(stale - times.keys(), now);
    return times;
}

void Ledger::record_success(const RangeSet& intervals, const Outlook& outlook,
                            std::int64_t query_version) {
    const RangeSet whole = intervals & outlook.ended();

    // A rebuild for an earlier horizon does not undo the lookbacks that an interval has had.
    RangeSet advanced = whole - built;
    for (const auto& [range, built_at] : provisional.entries()) {
        if (built_at < outlook.horizon) {
            advanced |= whole & range;
        }
    }
    provisional.set(advanced, outlook.horizon);
    settle(outlook.lookback);

    clear_debts(intervals);
    built |= whole;
    query_versions.set(intervals, query_version);
    if (outlook.look.at >= last_look.at) {
        last_look = outlook.look;
    }
    for (const auto& [transaction, first] : outlook.open) {
        const RangeSet exposed = whole & Range{first, kAfterAll};
        if (!exposed.empty()) {
            awaiting[transaction] |= exposed;
        }
    }
}

void Ledger::record_failure(const RangeSet& intervals, const std::string& message) {
    const RangeMap<Failure> earlier = failures;
    failures.set(intervals, {1, message});
    for (const auto& [range, failure] : earlier.entries()) {
        failures.set(intervals & range, {failure.attempts + 1, message});
    }
}

void Ledger::restate(const RangeSet& intervals, bool discard) {
    restated |= intervals;
    if (discard) {
        discardable |= intervals;
    }
}

void Ledger::note_change(const RangeSet& intervals) {
    changed |= intervals & built;
    exact.erase(intervals);
}

void Ledger::note_changes(const Changes& changes) {
    for (const auto& [cause, intervals] : changes) {
        const IntervalNo first = intervals.hull().first;
        if (first > kBeforeAll && first < built.hull().first) {
            earliest_mark = std::min(first, earliest_mark.value_or(first));
        }
    }
    note_causes(changes);
    note_change(all_intervals_of(changes));
}

void Ledger::note_refined(const Changes& changes) {
    note_causes(changes);
    refined |= all_intervals_of(changes) & built;
}

void Ledger::note_causes(const Changes& changes) {
    const RangeSet known = changes.empty() ? RangeSet() : filled();
    for (const auto& [cause, intervals] : changes) {
        if (const RangeSet concerned = intervals & known; !concerned.empty()) {
            causes[cause] |= concerned;
        }
    }
}

void Ledger::dismiss(const RangeSet& intervals) {
    refined -= intervals;
    for (auto& [cause, concerned] : causes) {
        concerned -= intervals;
    }
    std::erase_if(causes, [](const auto& entry) { return entry.second.empty(); });
}

RangeSet Ledger::exact_under(std::int64_t digest) const {
    RangeSet intervals;
    for (const auto& [range, built_under] : exact.entries()) {
        intervals.add(built_under == digest ? range : Range{});
    }
    return intervals;
}

// A lookback or a restatement is a request to look again at everything.
RangeSet Ledger::patchable(const Outlook& outlook, std::int64_t digest) const {
    Ledger without_marks = *this;
    without_marks.refined = {};
    const Debt debt = without_marks.owed(outlook);
    RangeSet intervals = exact_under(digest) - restated;
    for (const auto& [range, reason] : debt.entries()) {
        if (reason != Reason::missing && reason != Reason::partial && reason != Reason::clock) {
            intervals -= range;
        }
    }
    return intervals;
}

bool Ledger::has_lost_no_rows(const RangeSet& intervals) const {
    RangeSet unexplained = intervals;
    for (const auto& [cause, changed_by_it] : causes) {
        if (cause.may_remove_rows() && !(changed_by_it & intervals).empty()) {
            return false;
        }
        unexplained -= changed_by_it;
    }
    return unexplained.empty() && (restated & intervals).empty();
}

void Ledger::settle(std::int64_t lookback) {
    RangeSet settled;
    for (const auto& [range, built_at] : provisional.entries()) {
        settled.add(overlap(range, {kBeforeAll, built_at - lookback}));
    }
    provisional.erase(settled);
}

void Ledger::forget(const RangeSet& intervals) {
    clear_debts(intervals);
    built -= intervals;
    closed -= intervals;
    sealed -= intervals;
    exact.erase(intervals);
    provisional.erase(intervals);
    query_versions.erase(intervals);
}

void Ledger::clear_debts(const RangeSet& intervals) {
    restated -= intervals;
    discardable -= intervals;
    changed -= intervals;
    changed_at.erase(intervals);
    dismiss(intervals);
    failures.erase(intervals);
    for (Holding& holding : holdings) {
        holding.suspect -= intervals;
    }
    for (auto& [transaction, exposed] : awaiting) {
        exposed -= intervals;
    }
    std::erase_if(awaiting, [](const auto& entry) { return entry.second.empty(); });
}

std::vector<Range> order_of_work(const RangeSet& intervals, const RangeMap<Failure>& failures) {
    std::map<std::int64_t, RangeSet> by_attempts;
    for (const auto& [range, failure] : failures.entries()) {
        by_attempts[failure.attempts] |= intervals & range;
    }
    std::vector<Range> order;
    for (const auto& [attempts, failed] : by_attempts) {
        order.insert(order.end(), failed.ranges().begin(), failed.ranges().end());
    }
    const RangeSet untried = intervals - failures.keys();
    order.insert(order.end(), untried.ranges().begin(), untried.ranges().end());
    return order;
}

} // namespace strata::core

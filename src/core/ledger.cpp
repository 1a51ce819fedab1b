#include "core/ledger.h"

namespace strata::core {

std::string_view name_of(Reason reason) {
    constexpr std::array<std::string_view, 7> kNames = {
        "restated", "missing", "changed", "lookback", "unsettled", "partial", "untracked"};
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
    debt.set(unsettled & ended, Reason::unsettled);
    debt.set(lookback & ended, Reason::lookback);
    debt.set(changed & ended, Reason::changed);
    debt.set(ended - built, Reason::missing);
    if (outlook.allow_partial && outlook.lifetime.contains(outlook.horizon) &&
        !built.contains(outlook.horizon)) {
        debt.set(only(outlook.horizon), Reason::partial);
    }
    debt.set(restated & (ended | debt.keys()), Reason::restated);
    return debt;
}

RangeSet Ledger::unfinished() const {
    RangeSet result = restated | changed | provisional.keys();
    for (const auto& [transaction, intervals] : awaiting) {
        result |= intervals;
    }
    return result;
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
    provisional.erase(intervals);
    query_versions.erase(intervals);
}

void Ledger::clear_debts(const RangeSet& intervals) {
    restated -= intervals;
    discardable -= intervals;
    changed -= intervals;
    failures.erase(intervals);
    for (auto& [table, lowest] : lowest_partitions) {
        lowest.suspect -= intervals;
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

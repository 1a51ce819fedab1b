#include "core/ledger.h"

#include <set>

#include "common/catch.h"
#include "core/batches.h"
#include "unit/fixtures.h"

using namespace strata::test;

namespace {

constexpr IntervalNo kIntervals = 40;

// All that has happened to one interval.
struct History {
    std::optional<IntervalNo> built_at; // the highest horizon of a whole build
    bool had_its_lookback = false;
    bool restated = false;
    bool discardable = false;
    bool changed = false;
    std::set<TransactionKey> unseen; // open at its last build, and begun before its end
    std::optional<std::int64_t> query_version;
    std::int64_t attempts = 0;
};

// The table of reasons, row by row.
std::optional<Reason> reason_for(IntervalNo n, const History& past, const Outlook& now) {
    const bool ended = n < now.horizon;
    const bool open = n == now.horizon && now.allow_partial && !past.built_at;
    if (n < now.lifetime.first || n >= now.lifetime.end || !(ended || open)) {
        return std::nullopt;
    }
    if (past.restated) {
        return Reason::restated;
    }
    if (!past.built_at) {
        return ended ? Reason::missing : Reason::partial;
    }
    if (past.changed) {
        return Reason::changed;
    }
    if (!past.had_its_lookback && *past.built_at < std::min(now.horizon, n + 1 + now.lookback)) {
        return Reason::lookback;
    }
    for (const TransactionKey transaction : past.unseen) {
        if (!now.open.contains(transaction)) {
            return Reason::unsettled;
        }
    }
    return std::nullopt;
}

// Does the same things to a ledger and to a history of each interval.
class Simulation {
public:
    explicit Simulation(int seed) : random_(seed) {
        now_.lifetime = {random_.between(0, 3), random_.between(15, kIntervals)};
        now_.lookback = random_.between(0, 4);
        now_.allow_partial = random_.one_in(2);
    }

    void step() {
        const IntervalNo first = random_.between(0, now_.horizon);
        const Range range{first, std::min(first + random_.between(1, 5), kIntervals)};
        const bool discard = random_.one_in(2);
        switch (random_.between(0, 11)) {
        case 0:
            ledger_.restate(range, discard);
            each(range, [&](History& past) {
                past.restated = true;
                past.discardable |= discard;
            });
            break;
        case 1:
            ledger_.note_change(range);
            each(range, [](History& past) { past.changed = past.built_at.has_value(); });
            break;
        case 2:
            now_.open[++transactions_] = random_.one_in(5) ? kBeforeAll : now_.horizon;
            break;
        case 3:
            std::erase_if(now_.open, [&](const auto&) { return random_.one_in(2); });
            break;
        case 4:
            now_.lookback = random_.between(0, 4);
            ledger_.settle(now_.lookback);
            settle();
            break;
        case 5:
            ledger_.forget(only(first));
            each(only(first), [](History& past) { past = {}; });
            break;
        case 6:
            run(random_.between(0, now_.horizon), true);
            break;
        default:
            now_.horizon = std::min(now_.horizon + random_.between(0, 3), kIntervals - 1);
            run(now_.horizon, true);
        }
    }

    void compare() const {
        const Debt debt = ledger_.owed(now_);
        const RangeSet unfinished = ledger_.unfinished();
        std::vector<IntervalNo> wrong_debts;
        std::vector<IntervalNo> wrong_records;
        for (IntervalNo n = 0; n < kIntervals; ++n) {
            const History& past = histories_[n];
            if (debt.at(n) != reason_for(n, past, now_)) {
                wrong_debts.push_back(n);
            }
            const bool pending =
                past.restated || past.changed || !past.had_its_lookback || !past.unseen.empty();
            if (ledger_.built.contains(n) != past.built_at.has_value() ||
                ledger_.discardable.contains(n) != past.discardable ||
                ledger_.query_versions.at(n) != past.query_version ||
                ledger_.failures.at(n).value_or(Failure{}).attempts != past.attempts ||
                (past.built_at && unfinished.contains(n) != pending)) {
                wrong_records.push_back(n);
            }
        }
        CAPTURE(wrong_debts, wrong_records);
        REQUIRE(wrong_debts.empty());
        REQUIRE(wrong_records.empty());
        REQUIRE((debt.keys() - now_.lifetime).empty());
    }

    // Only the open interval is owed again after a run in which nothing fails.
    void finish() {
        run(now_.horizon, false);
        REQUIRE((ledger_.owed(now_).keys() - only(now_.horizon)).empty());
    }

private:
    void run(IntervalNo horizon, bool may_fail) {
        Outlook outlook = now_;
        outlook.horizon = horizon;
        const RangeSet owed = ledger_.owed(outlook).keys();
        Batches batches(order_of_work(owed, ledger_.failures), ledger_.failures.keys(),
                        random_.between(1, 5));
        while (const std::optional<RangeSet> batch = batches.next()) {
            for (const Range range : batch->ranges()) {
                if (!may_fail || !random_.one_in(4)) {
                    succeed(range, outlook);
                } else if (random_.one_in(2)) {
                    ledger_.record_failure(range, "failed");
                    each(range, [](History& past) { ++past.attempts; });
                }
            }
        }
    }

    void succeed(Range batch, const Outlook& outlook) {
        const std::int64_t version = random_.between(1, 2);
        ledger_.record_success(batch, outlook, version);
        for (IntervalNo n = batch.first; n < batch.end; ++n) {
            History& past = histories_[n];
            REQUIRE(reason_for(n, past, outlook).has_value());
            past.restated = past.discardable = past.changed = false;
            past.attempts = 0;
            past.query_version = version;
            past.unseen.clear();
            if (n < outlook.horizon) {
                past.built_at = std::max(past.built_at.value_or(0), outlook.horizon);
                for (const auto& [transaction, began_in] : outlook.open) {
                    if (began_in <= n) {
                        past.unseen.insert(transaction);
                    }
                }
            }
        }
        settle();
    }

    void settle() {
        for (IntervalNo n = 0; n < kIntervals; ++n) {
            History& past = histories_[n];
            past.had_its_lookback |= past.built_at && *past.built_at >= n + 1 + now_.lookback;
        }
    }

    template <typename Action>
    void each(Range range, const Action& action) {
        std::for_each(histories_.begin() + range.first, histories_.begin() + range.end, action);
    }

    Random random_;
    Outlook now_;
    Ledger ledger_;
    std::array<History, kIntervals> histories_;
    TransactionKey transactions_ = 0;
};

// Does all that is owed, and says what that was.
RangeSet refresh(Ledger& ledger, const Outlook& outlook) {
    RangeSet owed = ledger.owed(outlook).keys();
    ledger.record_success(owed, outlook, 1);
    return owed;
}

} // namespace

TEST_CASE("nothing owed is lost and nothing settled is redone", "[ledger]") {
    for (int seed = 0; seed < 50; ++seed) {
        CAPTURE(seed);
        Simulation simulation(seed);
        for (int step = 0; step < 50; ++step) {
            CAPTURE(step);
            simulation.step();
            simulation.compare();
        }
        simulation.finish();
    }
}

TEST_CASE("a lookback rebuilds the intervals before each new one, once", "[ledger]") {
    Ledger ledger;
    CHECK(refresh(ledger, outlook_at(4, 2)) == Range{0, 4});
    CHECK(refresh(ledger, outlook_at(5, 2)) == Range{2, 5});
    CHECK(refresh(ledger, outlook_at(5, 2)).empty());
    CHECK(refresh(ledger, outlook_at(12, 2)) == Range{3, 12});
}

TEST_CASE("a lookback that fails unrecorded stays owed after the window has moved on", "[ledger]") {
    Ledger ledger;
    refresh(ledger, outlook_at(4, 2));
    for (IntervalNo horizon = 5; horizon <= 12; ++horizon) {
        const Outlook outlook = outlook_at(horizon, 2);
        ledger.record_success(ledger.owed(outlook).keys() - only(2), outlook, 1);
    }
    CHECK(ledger.owed(outlook_at(12, 2)).at(2) == Reason::lookback);
    CHECK(refresh(ledger, outlook_at(12, 2)) == only(2));
}

TEST_CASE("a lookback holds past the stop", "[ledger]") {
    Ledger ledger;
    const auto refresh_at = [&](IntervalNo horizon) {
        return refresh(ledger, {{0, 5}, horizon, 2, true, {}});
    };
    CHECK(refresh_at(5) == Range{0, 5});
    CHECK(refresh_at(6) == Range{3, 5});
    CHECK(refresh_at(7) == Range{4, 5});
    CHECK(refresh_at(8).empty());
}

TEST_CASE("raising the lookback leaves settled history alone", "[ledger]") {
    Ledger ledger;
    refresh(ledger, outlook_at(20, 1));
    CHECK(refresh(ledger, outlook_at(21, 10)) == Range{19, 21});
}

TEST_CASE("an interval is rebuilt once a transaction that could write to it ends", "[ledger]") {
    Ledger ledger;
    Outlook outlook = outlook_at(5);
    outlook.open = {{77, 4}};
    refresh(ledger, outlook);
    CHECK(ledger.owed(outlook).empty());
    CHECK(ledger.owed(outlook_at(5)).at(4) == Reason::unsettled);
    CHECK(refresh(ledger, outlook_at(5)) == only(4));
    CHECK(ledger.awaiting.empty());
}

TEST_CASE("the open interval is never whole, and says when it was restated", "[ledger]") {
    Ledger ledger;
    Outlook outlook = outlook_at(3);
    outlook.allow_partial = true;
    CHECK(refresh(ledger, outlook) == Range{0, 4});
    ledger.restate(only(3), false);
    CHECK(ledger.owed(outlook).at(3) == Reason::restated);
    CHECK(refresh(ledger, outlook) == only(3));
    CHECK(ledger.owed(outlook).at(3) == Reason::partial);
    CHECK(ledger.owed(outlook_at(4)).at(3) == Reason::missing);
}

TEST_CASE("a ledger's size follows its irregularities", "[ledger]") {
    Ledger ledger;
    Outlook outlook = outlook_at(1'000'000'000, 3);
    for (int tick = 0; tick < 300; ++tick, ++outlook.horizon) {
        outlook.open = {{0, kBeforeAll}, {tick + 1, outlook.horizon - 1}};
        ledger.record_success(ledger.owed(outlook).keys() - only(500), outlook, 1);
        ledger.record_failure(only(500), "attempt " + std::to_string(tick + 1));
    }
    CHECK(ledger.built.ranges().size() == 2);
    CHECK(ledger.query_versions.entries().size() == 2);
    CHECK(ledger.provisional.entries().size() == 1);
    CHECK(ledger.awaiting.size() == 2);
    CHECK(ledger.awaiting.at(0).ranges().size() == 2);
    CHECK(ledger.failures.entries().size() == 1);
    CHECK(ledger.failures.at(500) == Failure{300, "attempt 300"});

    ledger.forget(kAllIntervals);
    CHECK(ledger == Ledger{});
}

TEST_CASE("what failed goes first, the least tried ahead", "[ledger]") {
    Ledger ledger;
    ledger.record_failure(RangeSet({2, 4}) | Range{7, 20}, "first");
    ledger.record_failure(only(2), "second");
    CHECK(order_of_work(Range{0, 9}, ledger.failures) ==
          std::vector<Range>{{3, 4}, {7, 9}, {2, 3}, {0, 2}, {4, 7}});
}

TEST_CASE("reasons have the names that plan shows", "[ledger]") {
    CHECK(name_of(Reason::restated) == "restated");
    CHECK(name_of(Reason::missing) == "missing");
    CHECK(name_of(Reason::changed) == "changed");
    CHECK(name_of(Reason::lookback) == "lookback");
    CHECK(name_of(Reason::unsettled) == "unsettled");
    CHECK(name_of(Reason::partial) == "partial");
}

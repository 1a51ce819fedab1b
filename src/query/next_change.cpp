#include "query/next_change.h"

#include "bounds/trend.h"
#include "pg/time.h"
#include "query/bound_rows.h"

namespace strata {
namespace {

using core::Instant;

// What a look for the nearest row may cost, in the planner's units. It is paid in every build, so
// it takes an index unless the table is small.
constexpr double kMostCostOfLook = 2'000;

// A search ends a year from now, and the model is then looked at again.
Instant first_time(Instant clock, std::int64_t swing, const core::Test& has_changed) {
    const Instant limit = std::max(clock, pg::clock_now()) + 366 * core::kDay;
    return core::first_passing(clock, limit, swing, has_changed).value_or(limit);
}

// A reading is a function of the largest expressions around its calls that can be searched.
Instant next_step_around(const shape::ClockUses& uses, std::vector<Node*> path, Instant clock) {
    std::optional<bounds::Trend> trend = bounds::trend_of_clock(path.back());
    if (!trend) {
        return clock + 1;
    }
    for (bool is_ordered = true;
         is_ordered && path.size() > 1 && uses.calls_in(path.end()[-2]).size() == 1;) {
        auto above = bounds::trend_through(path.end()[-2], path.back(), *trend);
        is_ordered = above.has_value();
        above = above ? above : bounds::trend_of_field(path.end()[-2], path.back(), *trend);
        if (above) {
            trend = above;
            path.pop_back();
        }
    }
    const pg::Evaluator value(path.back());
    const std::string image = value.image_at(clock);
    return first_time(clock, trend->swing,
                      [&](Instant time) { return value.image_at(time) != image; });
}

// When the reading may next have another value.
Instant next_step(const shape::ClockUses& uses, Node* reading, Instant clock) {
    Instant first = core::kDistantFuture;
    for (Node* call : uses.calls_in(reading)) {
        first = std::min(first, next_step_around(uses, shape::path_to(reading, call), clock));
    }
    return first;
}

// The subjects of the rows on either side of a value. Nothing if they are too dear to find.
std::optional<std::vector<std::int64_t>> nearest_rows(const OrderedBound& bound,
                                                      std::int64_t value) {
    if (pg::estimate(bound.select_nearest(value, true), {}).cost > kMostCostOfLook) {
        return std::nullopt;
    }
    std::vector<std::int64_t> subjects;
    for (const bool is_above : {false, true}) {
        pg::stream(bound.select_nearest(value, is_above), {.snapshot = pg::SnapshotMode::statement},
                   [&](TupleTableSlot* row) {
                       subjects.push_back(bound.subject_in(row));
                       return true;
                   });
    }
    return subjects;
}

// When the bound next reaches a row. Where its subject is out of order, the nearest row need not be
// the first to be reached, and there is no answer.
std::optional<Instant> next_row(const shape::ClockUses& uses, const shape::MovingBound& bound,
                                Instant clock) {
    const std::vector<Node*> calls = uses.calls_in(bound.readings.front());
    const std::optional<OrderedBound> ordered =
        bound.readings.size() == 1 && calls.size() == 1 && may_look_up(bound)
            ? OrderedBound::of(bound)
            : std::nullopt;
    const std::optional<bounds::Trend> trend =
        ordered ? bounds::trend_up(shape::path_to(ordered->inequality(), calls.front()),
                                   bounds::trend_of_clock(calls.front()))
                : std::nullopt;
    if (!trend) {
        return std::nullopt;
    }
    Instant first = core::kDistantFuture;
    for (std::size_t cut = 0; cut < ordered->cuts(); ++cut) {
        const std::optional<core::Turn> turn = ordered->turn(cut, clock);
        const auto rows =
            turn && turn->is_sharp() ? nearest_rows(*ordered, turn->first) : std::nullopt;
        if (!rows) {
            return std::nullopt;
        }
        std::vector<std::pair<std::int64_t, bool>> answers;
        for (const std::int64_t subject : *rows) {
            answers.emplace_back(subject, ordered->answer(cut, subject, clock));
        }
        const Instant reached = first_time(clock, trend->swing, [&](Instant time) {
            return std::ranges::any_of(answers, [&](const auto& row) {
                return ordered->answer(cut, row.first, time) != row.second;
            });
        });
        if (const auto last = ordered->turn(cut, reached - 1); !last || !last->is_sharp()) {
            return std::nullopt;
        }
        first = std::min(first, reached);
    }
    return first;
}

// A bound that moves in long steps is not worth a look at the table in every build.
Instant next_change_of(const shape::ClockUses& uses, const shape::MovingBound& bound,
                       Instant clock) {
    Instant step = core::kDistantFuture;
    for (Node* reading : bound.readings) {
        step = std::min(step, next_step(uses, reading, clock));
    }
    return step - clock > core::kMinute ? step : next_row(uses, bound, clock).value_or(step);
}

} // namespace

bool changes_constantly(const shape::ClockUses& uses, Node* reading) {
    std::int64_t length = 0;
    pg::attempt([&] {
        const Instant step = next_step(uses, reading, pg::transaction_start());
        length = next_step(uses, reading, step) - step;
    });
    return length <= core::kSecond;
}

// An expression may fail for a time or a value that the query itself never gives it.
Instant next_change(const shape::Description& query, Instant clock) {
    const shape::ClockUses& uses = query.inlined().clock();
    if (!uses.is_read()) {
        return core::kDistantFuture;
    }
    const Instant soonest = clock + 1;
    Instant first = core::kDistantFuture;
    const auto search = [&] {
        for (const auto& [call, reading, level] : uses.free_calls()) {
            first = std::min(first, reading == nullptr ? soonest : next_step(uses, reading, clock));
        }
        for (const shape::MovingBound& bound : uses.bounds()) {
            first = first == soonest ? first : std::min(first, next_change_of(uses, bound, clock));
        }
    };
    return pg::attempt([&] { pg::with_scratch(search); }) ? soonest : first;
}

} // namespace strata

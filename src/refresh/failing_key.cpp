#include "refresh/failing_key.h"

#include "catalog/log.h"
#include "core/upkeep.h"
#include "pg/fixed_clock.h"

namespace strata {
namespace {

constexpr std::size_t kMostBytesOfValue = 200;

std::optional<pg::Report> error_of(const KeyedQuery& query, const KeyedIntervals& call) {
    return pg::attempt([&] {
        for (const RangeSet& batch : query.batches_of(call.intervals)) {
            pg::with_scratch([&] {
                for (const Restricted& each :
                     query.restricted().bound(call.keys, batch, as_it_is)) {
                    pg::stream(each.query, each.statement, [](TupleTableSlot*) { return true; });
                }
            });
        }
    });
}

// The changed keys, whatever it costs to compute them. None if they cannot be found.
std::vector<KeyedIntervals> changed_keys(const BuildPlan& plan) {
    const Model& model = plan.query->model();
    std::vector<KeyedIntervals> calls;
    pg::attempt([&] {
        pg::with_scratch([&] {
            const CapturedRows rows =
                load_captured_rows(model, *plan.split, plan.marks, plan.patchable);
            calls = follow_changes(model, *plan.split, rows).keyed;
        });
    });
    if (model.time_axis) {
        for (KeyedIntervals& call : calls) {
            call.intervals = call.intervals & plan.patchable;
        }
        std::erase_if(calls, [](const KeyedIntervals& call) { return call.intervals.empty(); });
    }
    return calls;
}

// Halves the keys until one is left, keeping a half that fails. Returns that key as PostgreSQL
// shows one: (a, b)=(1, 2). Nothing if it does not fail by itself.
std::optional<std::string> find_failing_key(const BuildPlan& plan, KeyedIntervals call) {
    TupleDesc columns = call.keys.columns();
    while (call.keys.size() > 1) {
        std::array halves{KeyedIntervals{call.intervals, KeyValues(columns)},
                          KeyedIntervals{call.intervals, KeyValues(columns)}};
        const std::int64_t half = call.keys.size() / 2;
        std::int64_t count = 0;
        call.keys.for_each([&](const Datum* values, const bool* nulls) {
            halves[count++ < half ? 0 : 1].keys.add(values, nulls);
        });
        call = std::move(halves[error_of(*plan.query, halves[0]) ? 0 : 1]);
    }
    if (!error_of(*plan.query, call)) {
        return std::nullopt;
    }
    std::vector<std::string> names;
    for (const AttrNumber position : plan.split->key()) {
        names.push_back(plan.query->model().columns().quoted(position));
    }
    std::vector<std::string> texts;
    call.keys.for_each([&](const Datum* values, const bool* nulls) {
        for (int n = 0; n < columns->natts; ++n) {
            texts.push_back(
                nulls[n] ? "null" : pg::value_text(values[n], TupleDescAttr(columns, n)->atttypid));
            if (texts.back().size() > kMostBytesOfValue) {
                texts.back() = "...";
            }
        }
    });
    return fmt("({})=({})", join(names, ", "), join(texts, ", "));
}

// Whether the whole query has failed for these intervals with this code, and is not due again.
bool is_known_to_fail(const Model& model, const RangeSet& intervals, int code) {
    if (core::is_rescan_due(model.progress.failures) ||
        (intervals & model.ledger.failures.keys()).empty()) {
        return false;
    }
    const std::vector<catalog::LogEntry> log = catalog::log_of(model.id());
    const auto last = std::find_if(log.rbegin(), log.rend(), [](const catalog::LogEntry& entry) {
        return entry.sqlstate.has_value();
    });
    return last != log.rend() && last->sqlstate == unpack_sql_state(code);
}

// Adds a line to the detail of the body's error, if it has the code.
void with_detail(int code, const std::string& line, pg::Body body) {
    try {
        body();
    } catch (const pg::Error& error) {
        if (ErrorData& data = *error.data; data.sqlerrcode == code) {
            const std::string detail =
                data.detail != nullptr ? fmt("{}\n{}", data.detail, line) : line;
            data.detail =
                pg::call([&] { return MemoryContextStrdup(data.assoc_context, detail.c_str()); });
        }
        throw;
    }
}

// The code of an error that the changed keys raise, and a key that raises it.
std::optional<std::pair<int, std::string>> try_changed_keys(const BuildPlan& plan, bool may_skip) {
    for (const KeyedIntervals& call : changed_keys(plan)) {
        std::optional<pg::Report> error = error_of(*plan.query, call);
        if (!error) {
            continue;
        }
        if (may_skip &&
            is_known_to_fail(plan.query->model(), plan.query->intervals_of(call), error->code)) {
            error->hint =
                "Only the changed keys were tried. An earlier entry of strata.log names one "
                "that fails. strata.refresh() runs the whole query.";
            pg::raise(*error);
        }
        const std::optional<std::string> key = find_failing_key(plan, call);
        return key ? std::optional(std::pair(error->code, *key)) : std::nullopt;
    }
    return std::nullopt;
}

} // namespace

void fall_back_to_whole(const BuildPlan& plan, bool may_skip, pg::Body build_whole) {
    std::optional<std::pair<int, std::string>> failing;
    if (plan.query) {
        pg::with_clock(plan.clock, [&] { failing = try_changed_keys(plan, may_skip); });
    }
    if (failing) {
        with_detail(failing->first, fmt("The query fails for key {}.", failing->second),
                    build_whole);
    } else {
        build_whole();
    }
}

} // namespace strata

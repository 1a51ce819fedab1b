#include "refresh/failing_key.h"

#include <span>

#include "catalog/log.h"
#include "core/upkeep.h"

extern "C" {
#include <utils/array.h>
}

namespace strata {
namespace {

constexpr std::size_t kMostBytesOfValue = 200;

// One call of the query for some keys, which can be narrowed. For each column of the key it has two
// arguments (keys/key_values.h): an array of values, and whether NULL is among them.
class Probe {
public:
    Probe(const KeyedQuery& query, const KeyedIntervals& call)
        : query_(query), intervals_(call.intervals),
          statement_(query.restricted().statement_for(call.keys)) {}

    std::optional<pg::Report> run() const {
        return pg::attempt([&] {
            for (const RangeSet& batch : query_.batches_of(intervals_)) {
                pg::with_scratch([&] {
                    pg::stream(query_.restricted().bound(batch), statement_,
                               [](TupleTableSlot*) { return true; });
                });
            }
        });
    }

    // Halves a column's values until one is left, keeping a half that fails. Returns it as text.
    std::string narrow(std::size_t column) {
        const std::vector<pg::Arg> all = values_of(column);
        std::span<const pg::Arg> left = all;
        while (left.size() > 1) {
            const std::size_t half = left.size() / 2;
            set_values(column, left.first(half));
            left = run() ? left.first(half) : left.subspan(half);
        }
        set_values(column, left);
        if (left.empty() || left.front().is_null) {
            return "null";
        }
        const std::string text = pg::value_text(left.front().value, left.front().type);
        return text.size() > kMostBytesOfValue ? "..." : text;
    }

private:
    std::vector<pg::Arg> values_of(std::size_t column) const {
        std::vector<pg::Arg> values;
        pg::call([&] {
            ArrayType* array = DatumGetArrayTypeP(statement_.args[2 * column].value);
            ArrayIterator elements = array_create_iterator(array, 0, nullptr);
            pg::Arg value{ARR_ELEMTYPE(array), 0};
            while (array_iterate(elements, &value.value, &value.is_null)) {
                values.push_back(value);
            }
        });
        if (DatumGetBool(statement_.args[2 * column + 1].value)) {
            values.push_back({InvalidOid, 0, true});
        }
        return values;
    }

    void set_values(std::size_t column, std::span<const pg::Arg> values) {
        pg::Arg& array = statement_.args[2 * column];
        array.value = pg::call([&] {
            const Oid type = get_element_type(array.type);
            ArrayBuildState* state = initArrayResult(type, CurrentMemoryContext, false);
            for (const pg::Arg& value : values) {
                if (!value.is_null) {
                    accumArrayResult(state, value.value, false, type, CurrentMemoryContext);
                }
            }
            return makeArrayResult(state, CurrentMemoryContext);
        });
        statement_.args[2 * column + 1].value =
            BoolGetDatum(std::ranges::any_of(values, &pg::Arg::is_null));
    }

    const KeyedQuery& query_;
    RangeSet intervals_;
    pg::Statement statement_;
};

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

// As PostgreSQL shows a key: (a, b)=(1, 2). Nothing if no single key turns out to fail.
std::optional<std::string> find_failing_key(const BuildPlan& plan, Probe& probe) {
    std::vector<std::string> names;
    std::vector<std::string> values;
    for (const AttrNumber position : plan.split->key()) {
        values.push_back(probe.narrow(names.size()));
        names.push_back(plan.query->model().columns().quoted(position));
    }
    return !names.empty() && probe.run()
               ? std::optional(fmt("({})=({})", join(names, ", "), join(values, ", ")))
               : std::nullopt;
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

} // namespace

void fall_back_to_whole(const BuildPlan& plan, bool may_skip, pg::Body build_whole) {
    for (const KeyedIntervals& call :
         plan.query ? changed_keys(plan) : std::vector<KeyedIntervals>{}) {
        Probe probe(*plan.query, call);
        std::optional<pg::Report> error = probe.run();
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
        if (const std::optional<std::string> key = find_failing_key(plan, probe)) {
            with_detail(error->code, fmt("The query fails for key {}.", *key), build_whole);
            return;
        }
        break;
    }
    build_whole();
}

} // namespace strata

// The inputs of a query, and the stretch of each that an interval reads.
#include "bounds/bounds.h"

#include "bounds/demand.h"
#include "pg/time.h"

namespace strata::bounds {
namespace {

core::Span longer(core::Span a, core::Span b) {
    return {std::max(a.months, b.months), std::max(a.days, b.days), std::max(a.micros, b.micros)};
}

core::Wide width(const core::Margins& margins) {
    return margins.before.nominal() + margins.after.nominal();
}

// The zone that every limit on a timestamp or date column was converted from, or else the model's.
const Clock* reading_clock(const Axis& axis, const std::vector<Window>& windows) {
    const Clock* clock = windows.front().lower->read_in;
    const bool is_agreed = std::ranges::all_of(windows, [&](const Window& window) {
        return window.lower->read_in == clock && window.upper->read_in == clock;
    });

    // The name is stored, and must mean the same to SET TIME ZONE, which reads offsets otherwise.
    const bool is_named = clock != nullptr && clock->has_name() &&
                          isalpha(static_cast<unsigned char>(clock->name()[0])) != 0;
    return is_agreed && is_named ? clock : axis.model_clock();
}

// Nothing, unless the column is limited on both sides in every one of the demands.
std::optional<InputUse> use_by_column(Prover& prover, Oid relid, AttrNumber column,
                                      const std::vector<Demand>& demands) {
    std::vector<Window> windows;
    for (const Demand& demand : demands) {
        const auto window = demand.find(column);
        if (window == demand.end() || !window->second.is_closed()) {
            return std::nullopt;
        }
        windows.push_back(window->second);
    }
    InputUse use;
    if (const std::optional<std::int64_t> unit = prover.terms().unit_of(relid, column)) {
        use.unit = core::Span{.micros = *unit};
    }
    const core::TimeType type =
        pg::TimeEncoding::of(pg::call([&] { return get_atttype(relid, column); }), use.unit)
            .value()
            .type;
    const Axis& axis = prover.axis();
    use.relid = relid;
    use.time_column = pg::call([&] { return get_attname(relid, column, false); });
    const Clock* clock = reading_clock(axis, windows);
    if (clock != axis.model_clock() && !use.unit) {
        use.time_zone = clock->name();
    }
    for (const Window& window : windows) {
        const auto margins = axis.margins(window, type, clock);
        if (!margins) {
            return std::nullopt;
        }
        use.margins = {longer(use.margins.before, margins->before),
                       longer(use.margins.after, margins->after)};
    }
    return use;
}

// Of the columns that are limited in every scan of the input, takes the one with the narrowest
// margins, and a time in preference to an integer.
void find_time_column(InputUse& use, Prover& prover, const Trace& trace) {
    std::vector<Demand> demands;
    for (const Rel* scan : prover.shape().scans_of(use.relid)) {
        const auto own = trace.tables.find(scan);
        if (own == trace.tables.end()) {
            return;
        }
        std::ranges::copy(own->second, std::back_inserter(demands));
    }
    for (const auto& [column, window] : demands.front()) {
        const auto found = use_by_column(prover, use.relid, column, demands);
        const auto rank = [](const InputUse& u) {
            return std::pair(u.unit.has_value(), width(u.margins));
        };
        if (found && (!use.time_column || rank(*found) < rank(use))) {
            use = *found;
        }
    }
}

} // namespace

std::vector<InputUse> find_inputs(const Description& query, const TimeAxis* time_axis) {
    std::vector<InputUse> uses;
    for (const Oid table : query.dependencies().tables) {
        uses.emplace_back().relid = table;
    }
    const shape::ReadColumns& in_functions = query.dependencies().tables_in_functions;
    for (const auto& [table, columns] : in_functions) {
        if (query.shape().scans_of(table).empty()) {
            uses.emplace_back().relid = table;
        }
    }
    if (time_axis == nullptr) {
        return uses;
    }

    // A query with parameters limits itself. Any other has its output cut to the range.
    const bool limits_itself = query.has_parameters();
    Prover prover(query.shape(), *time_axis,
                  limits_itself ? Parameters::known : Parameters::unknown);
    const Demand range{{time_axis->column, prover.axis().range(time_axis->type)}};
    const Trace trace = trace_demand(prover, limits_itself ? Demand{} : range);
    for (InputUse& use : uses) {
        if (!in_functions.contains(use.relid)) {
            find_time_column(use, prover, trace);
        }
    }
    return uses;
}

std::optional<core::Span> epoch_unit(const Description& query, Oid relid,
                                     const std::string& column) {
    // Any grid will do, since nothing is proved.
    const core::Grid grid({.days = 1}, pg::TimeZone::of_session());
    Prover prover(query.shape(), {grid, 1, core::TimeType::instant}, Parameters::unknown);
    const auto is_call = [](Node* node) { return IsA(node, FuncExpr) || IsA(node, OpExpr); };
    try {
        for (const shape::Level& level : query.shape().levels()) {
            for (Node* call :
                 pg::find_nodes(as_node(level.query), pg::Depth::this_query, is_call)) {
                prover.terms().of(level.query, call);
                prover.terms().comparisons(level.query, {call});
            }
        }
    } catch (const Budget::Exhausted&) {
        return std::nullopt;
    }
    const std::optional<std::int64_t> unit =
        prover.terms().unit_of(relid, pg::call([&] { return get_attnum(relid, column.c_str()); }));
    return unit ? std::optional(core::Span{.micros = *unit}) : std::nullopt;
}

} // namespace strata::bounds

// The inputs of a query, and the stretch of each that an interval reads.
#include "analysis/analysis.h"

#include "analysis/demand.h"
#include "pg/time.h"

namespace strata::analysis {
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
std::optional<InputUse> use_by_column(const Axis& axis, Oid relid, AttrNumber column,
                                      const std::vector<Demand>& demands) {
    std::vector<Window> windows;
    for (const Demand& demand : demands) {
        const auto window = demand.find(column);
        if (window == demand.end() || !window->second.is_closed()) {
            return std::nullopt;
        }
        windows.push_back(window->second);
    }
    const auto type = pg::time_type_of(pg::call([&] { return get_atttype(relid, column); }));
    if (!type) {
        return std::nullopt;
    }

    InputUse use;
    use.relid = relid;
    use.time_column = pg::call([&] { return get_attname(relid, column, false); });
    const Clock* clock = reading_clock(axis, windows);
    if (clock != axis.model_clock()) {
        use.time_zone = clock->name();
    }
    for (const Window& window : windows) {
        const auto margins = axis.margins(window, *type, clock);
        if (!margins) {
            return std::nullopt;
        }
        use.margins = {longer(use.margins.before, margins->before),
                       longer(use.margins.after, margins->after)};
    }
    return use;
}

// Of the columns that are limited in every scan of the input, takes the one with the narrowest margins.
void find_time_column(InputUse& use, const Axis& axis, const Trace& trace,
                      const std::vector<RangeTblEntry*>& scans) {
    std::vector<Demand> demands;
    for (const RangeTblEntry* entry : scans) {
        if (entry->relid != use.relid) {
            continue;
        }
        const auto scan = trace.scans.find(entry);
        if (scan == trace.scans.end()) {
            return;
        }
        std::ranges::copy(scan->second.demands, std::back_inserter(demands));
    }
    for (const auto& [column, window] : demands.front()) {
        const auto found = use_by_column(axis, use.relid, column, demands);
        if (found && (!use.time_column || width(found->margins) < width(use.margins))) {
            use = *found;
        }
    }
}

} // namespace

std::vector<InputUse> find_inputs(Query* query, const TimeAxis* time_axis) {
    const std::vector<RangeTblEntry*> scans = find_scans(query);
    std::vector<InputUse> uses;
    for (const RangeTblEntry* entry : scans) {
        if (std::ranges::count(uses, entry->relid, &InputUse::relid) == 0) {
            uses.emplace_back().relid = entry->relid;
        }
    }
    if (time_axis == nullptr) {
        return uses;
    }

    // A query with parameters limits itself. Any other has its output cut to the range.
    const bool limits_itself = has_parameters(query);
    Prover prover(query, *time_axis, limits_itself ? Parameters::known : Parameters::unknown);
    const Demand range{{time_axis->column, prover.axis().range(time_axis->type)}};
    const Trace trace = trace_demand(prover, query, limits_itself ? Demand{} : range);
    for (InputUse& use : uses) {
        find_time_column(use, prover.axis(), trace, scans);
    }
    return uses;
}

} // namespace strata::analysis

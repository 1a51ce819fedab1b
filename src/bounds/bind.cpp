// Making a query give the rows of a range of intervals.
#include "bounds/bounds.h"

#include "bounds/demand.h"
#include "bounds/limits.h"
#include "pg/compat.h"
#include "pg/time.h"
#include "shape/edits.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <optimizer/optimizer.h>
}

namespace strata::bounds {
namespace {

using core::TimeType;
using shape::Edit;
using shape::Parameter;

// The functions down to the next rule are guarded bodies.

Const* make_time(core::TimeKey key, core::TimeType type) {
    const int length = type == core::TimeType::date ? sizeof(int32) : sizeof(int64);
    return makeConst(pg::type_oid(type), -1, InvalidOid, length, pg::time_datum(key, type), false,
                     true);
}

Var* make_column(int index, Oid relid, AttrNumber column) {
    Oid type = InvalidOid;
    int32 typmod = -1;
    Oid collation = InvalidOid;
    get_atttypetypmodcoll(relid, column, &type, &typmod, &collation);
    return makeVar(index, column, type, typmod, collation, 0);
}

struct Binding {
    const core::Grid* grid;
    core::Range range;
};

// A parameter of any other type is not one that was stored, and is left to raise its own error.
Node* bind_parameters(Node* node, void* context) {
    if (node == nullptr) {
        return nullptr;
    }
    check_stack_depth();
    if (IsA(node, Query)) {
        return as_node(
            pg::compat::mutate_query(castNode(Query, node), bind_parameters, context, 0));
    }
    if (const Parameter which = shape::parameter_of(node); which != Parameter::none) {
        const auto* binding = static_cast<const Binding*>(context);
        const auto n = which == Parameter::start ? binding->range.first : binding->range.end;
        for (const TimeType type : {TimeType::instant, TimeType::wall_clock, TimeType::date}) {
            if (pg::type_oid(type) == getBaseType(exprType(node))) {
                Const* value = make_time(binding->grid->key(n, type), type);
                value->consttype = exprType(node);
                return as_node(value);
            }
        }
    }
    return pg::compat::mutate_expression(node, bind_parameters, context);
}

// ------------------------------------------------------------------------------------------------

// The values of a column that any of the demands needs for any of the intervals.
core::RangeSet needed(const Axis& axis, const std::vector<Demand>& demands, AttrNumber column,
                      pg::TimeEncoding encoding, const core::RangeSet& intervals) {
    // The least value of the column that stands for this time or a later one.
    const auto key = [&](std::int64_t time) {
        if (encoding.unit != 0) {
            return encoding.count_from(time);
        }
        return encoding.type == TimeType::date ? -core::floor_div(-time, core::kDay) : time;
    };
    core::RangeSet keys;
    for (const core::Range range : intervals.ranges()) {
        core::Period all{core::kDistantFuture, core::kDistantPast};
        for (const Demand& demand : demands) {
            const auto found = demand.find(column);
            const Window window = found == demand.end() ? Window{} : found->second;
            all.from = std::min(all.from, window.lower ? axis.value_at(*window.lower, range.first)
                                                       : core::kDistantPast);
            all.to = std::max(all.to, window.upper ? axis.value_at(*window.upper, range.end)
                                                   : core::kDistantFuture);
        }

        // A limit that lies beyond the range of timestamps is no limit.
        keys.add({core::is_finite(all.from) ? key(all.from) : core::kDistantPast,
                  core::is_finite(all.to) ? key(all.to) : core::kDistantFuture});
    }
    return keys;
}

// A column that can be limited.
struct Limited {
    Node* value;
    pg::TimeEncoding encoding;
};

// A condition that is met by every row that any of the demands asks for, or null.
Node* limits_for(const Axis& axis, const std::vector<Demand>& demands,
                 const core::RangeSet& intervals,
                 pg::FunctionRef<std::optional<Limited>(AttrNumber)> column_at) {
    Node* all = nullptr;
    for (const auto& [position, window] : demands.front()) {
        if (const std::optional<Limited> column = column_at(position)) {
            Node* limits = make_limits(column->value,
                                       needed(axis, demands, position, column->encoding, intervals),
                                       Infinity::admitted);
            all = pg::call([&] { return make_and_qual(all, limits); });
        }
    }
    return all;
}

// Whether the query makes one row's values depend on which other rows are there, other than by
// grouping.
bool relates_rows(const shape::Shape& shape) {
    return std::ranges::any_of(shape.rels(), [](const Rel& rel) {
        const Query* query = rel.query();
        return rel.kind == Rel::Kind::outer_join || rel.kind == Rel::Kind::set_operation ||
               (rel.kind == Rel::Kind::select &&
                (query->hasDistinctOn || query->hasWindowFuncs || query->hasSubLinks ||
                 rel.is_run_for_each_row() || rel.level->readers.size() > 1));
    });
}

// Restricts the table to what is needed of it. Says whether that took any limit.
bool limit_table(Prover& prover, Edit& edit, const Rel& table, const std::vector<Demand>& demands,
                 const core::RangeSet& intervals) {
    const Oid relid = table.entry->relid;
    Node* limits = limits_for(prover.axis(), demands, intervals, [&](AttrNumber column) {
        Var* value = pg::call([&] { return make_column(table.index, relid, column); });
        const core::Span unit{.micros = prover.terms().unit_of(relid, column).value_or(0)};
        return std::optional(
            Limited{as_node(value), pg::TimeEncoding::of(value->vartype, unit).value()});
    });
    if (limits != nullptr) {
        edit.filter(table, limits);
    }
    return limits != nullptr;
}

// The rows in a window's margin are read only to fill the frames of others, and their own frames
// are cut short. This gives them NULL for whatever is computed from a frame, so that v / sum(v)
// OVER w does not divide by a partial sum that happens to be zero.
void blank_margins(const Axis& axis, Query* query, const std::vector<Demand>& demands,
                   const core::RangeSet& intervals) {
    const auto has_margin = [](const WindowClause* clause) {
        return clause->startOffset != nullptr || clause->endOffset != nullptr;
    };
    if (query->hasDistinctOn || query->hasTargetSRFs || query->groupingSets != NIL ||
        std::ranges::none_of(elements<WindowClause>(query->windowClause), has_margin)) {
        return;
    }
    const auto has = [](Node* expression, NodeTag tag) {
        return !shape::nodes_tagged<Node>(tag, expression).empty();
    };
    Node* matters = limits_for(axis, demands, intervals, [&](AttrNumber column) {
        Node* value = output_at(query, column);
        const bool is_repeatable = value != nullptr && !has(value, T_WindowFunc) &&
                                   !has(value, T_SubLink) &&
                                   !pg::call([&] { return contain_volatile_functions(value); });
        const auto type = is_repeatable ? pg::time_type_of(base_type_of(value)) : std::nullopt;
        return type ? std::optional(Limited{value, *type}) : std::nullopt;
    });
    for (TargetEntry* target : elements<TargetEntry>(query->targetList)) {
        if (matters != nullptr && has(as_node(target->expr), T_WindowFunc)) {
            target->expr = pg::call([&] { return shape::make_case(matters, target->expr); });
        }
    }
}

// Limits what the query reads to what the intervals need. Says whether that can make stray rows.
bool limit_inputs(const shape::Shape& shape, Edit& edit, const TimeAxis& time_axis,
                  const core::RangeSet& intervals) {
    Prover prover(shape, time_axis, Parameters::unknown);
    const Trace trace =
        trace_demand(prover, {{time_axis.column, prover.axis().range(time_axis.type)}});
    bool is_limited = false;
    for (const Rel* table : shape.scans()) {
        if (const auto demands = trace.tables.find(table); demands != trace.tables.end()) {
            is_limited |= limit_table(prover, edit, *table, demands->second, intervals);
        }
    }
    if (!is_limited) {
        return false;
    }
    for (const auto& [level, demands] : trace.windowed) {
        blank_margins(prover.axis(), edit.query_of(*level), demands, intervals);
    }

    // Pushed down to scans that have their limits, the filter on the output would bucket every row
    // twice more and make the planner expect a fraction of them. OFFSET 0 keeps it on top, and
    // plans no node.
    if (!trace.met_unknown) {
        pg::call([&] { shape::add_fence(edit.query()); });
    }
    return !prover.is_exact() || relates_rows(shape);
}

Query* with_parameters(Query* query, const TimeAxis& time_axis, core::Range range) {
    Binding binding{&time_axis.grid, range};
    return castNode(Query, pg::call([&] { return bind_parameters(as_node(query), &binding); }));
}

// SELECT * FROM (query) WHERE the time lies in the intervals.
Query* make_filter(Query* query, const TimeAxis& time_axis, const core::RangeSet& intervals) {
    Query* filter = pg::call([&] { return shape::select_all_from(query); });
    filter->jointree->quals =
        make_limits(output_at(filter, time_axis.column), time_axis, intervals);
    return filter;
}

} // namespace

BoundQuery bind_ranges(const Description& query, const TimeAxis& time_axis,
                       const core::RangeSet& intervals) {
    if (query.has_parameters() && intervals.ranges().size() == 1) {
        return {with_parameters(query.copy_of_query(), time_axis, intervals.hull()), false};
    }
    Edit edit(query.shape());
    const bool has_stray_rows = limit_inputs(query.shape(), edit, time_axis, intervals);
    if (!query.has_parameters()) {
        return {make_filter(edit.query(), time_axis, intervals), has_stray_rows};
    }

    // The parameters span the gaps too, so any row that is computed for a gap is a stray one.
    return {make_filter(with_parameters(edit.query(), time_axis, intervals.hull()), time_axis,
                        intervals),
            true};
}

Query* filter_output(const Description& query, const TimeAxis& time_axis,
                     const core::RangeSet& intervals) {
    return make_filter(query.copy_of_query(), time_axis, intervals);
}

} // namespace strata::bounds

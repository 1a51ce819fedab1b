#include "refresh/crossings.h"

#include "keys/exactness.h"
#include "pg/relation.h"

namespace strata {
namespace {

// Returns false, having stopped, if the spool comes to have too many rows to be worth following.
bool read_crossing(const BuildPlan& plan, const Crossing& crossing,
                   const std::vector<AttrNumber>& columns, pg::Spool rows) {
    const core::Upkeep upkeep = upkeep_of(plan.query->model().definition);
    const double table_rows = pg::estimated_rows(crossing.table->entry->relid);
    const auto has_room = [&] { return !core::reaches_too_far(upkeep, rows.rows(), table_rows); };
    crossing.read(columns, [&](TupleTableSlot* row) {
        rows.put(row);
        return has_room();
    });
    return has_room();
}

// Whether the key that a row leads to can depend on a bound, as with GROUP BY at > now().
bool has_moving_route(const BuildPlan& plan) {
    const auto moves = [&](Node* expression) { return plan.passage.changes(expression); };
    for (const RoutedTable& routed : plan.split->tables()) {
        for (const Route& route : routed.routes) {
            if (std::ranges::any_of(route.values, moves) ||
                std::ranges::any_of(route.hops, [&](const Hop& hop) {
                    return std::ranges::any_of(hop.conditions, moves);
                })) {
                return true;
            }
        }
    }
    return false;
}

} // namespace

// A row that leaves its group's partial aggregates as they are can still change the group's answer.
bool merges_crossings(const BuildPlan& plan) {
    return std::ranges::all_of(plan.passage.crossings, [&](const Crossing& crossing) {
        return !crossing.is_after_grouping && plan.merge->merges(crossing.table->entry->relid);
    });
}

std::optional<Changes> load_crossings(const BuildPlan& plan) {
    Changes changes;
    for (const Crossing& crossing : plan.passage.crossings) {
        const Oid input = crossing.table->entry->relid;
        const std::vector<AttrNumber>& columns = *plan.merge->columns_of(input);
        TupleDesc shape = capture::captured_row_columns(input, columns);
        const ChangedRows rows{columns, pg::Spool(shape), pg::Spool(shape)};
        if (!read_crossing(plan, crossing, columns, rows.added)) {
            return std::nullopt;
        }
        changes.emplace(crossing.table, rows);
    }
    return changes;
}

void add_crossings(const BuildPlan& plan, CapturedRows& captured) {
    for (const Crossing& crossing : plan.passage.crossings) {
        const Oid input = crossing.table->entry->relid;
        const auto& columns = plan.split->extent_of(input).captured;
        if (columns && !captured.rows.contains(input)) {
            captured.rows.emplace(input, capture::captured_row_columns(input, *columns));
        }
        const bool is_read =
            columns && read_crossing(plan, crossing, *columns, captured.rows.at(input));
        (is_read ? captured.intervals[input] : captured.lost) |= kWhole;
    }
    if (has_moving_route(plan)) {
        captured.earlier_clock = plan.passage.from;
    }
}

} // namespace strata

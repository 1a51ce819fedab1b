#include "refresh/crossings.h"

#include "keys/exactness.h"
#include "pg/relation.h"

namespace strata {
namespace {

// Returns false, having stopped, if the spool comes to have too many rows to be worth following.
bool read_crossing(const Model& model, const Crossing& crossing,
                   const std::vector<AttrNumber>& columns, pg::Spool rows) {
    const core::Upkeep upkeep = upkeep_of(model.definition);
    const double table_rows = pg::estimated_rows(crossing.table->entry->relid);
    const auto has_room = [&] { return !core::reaches_too_far(upkeep, rows.rows(), table_rows); };
    crossing.read(columns, [&](TupleTableSlot* row) {
        rows.put(row);
        return has_room();
    });
    return has_room();
}

// Whether the key that a row leads to can depend on a bound, as with GROUP BY at > now().
bool has_moving_route(const Split& split, const Passage& passage) {
    const auto moves = [&](Node* expression) { return passage.changes(expression); };
    for (const RoutedTable& routed : split.tables()) {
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
bool merges_crossings(const Merge& merge, const Passage& passage) {
    return std::ranges::all_of(passage.crossings, [&](const Crossing& crossing) {
        return !crossing.is_after_grouping && merge.merges(crossing.table->entry->relid);
    });
}

std::optional<Changes> load_crossings(const Model& model, const Merge& merge,
                                      const Passage& passage) {
    Changes changes;
    for (const Crossing& crossing : passage.crossings) {
        const Oid input = crossing.table->entry->relid;
        const std::vector<AttrNumber>& columns = *merge.columns_of(input);
        TupleDesc shape = capture::captured_row_columns(input, columns);
        const ChangedRows rows{columns, pg::Spool(shape), pg::Spool(shape)};
        if (!read_crossing(model, crossing, columns, rows.added)) {
            return std::nullopt;
        }
        changes.emplace(crossing.table, rows);
    }
    return changes;
}

void add_crossings(const Model& model, const Split& split, const Passage& passage,
                   CapturedRows& captured) {
    for (const Crossing& crossing : passage.crossings) {
        const Oid input = crossing.table->entry->relid;
        const auto& columns = split.extent_of(input).captured;
        if (columns && !captured.rows.contains(input)) {
            captured.rows.emplace(input, capture::captured_row_columns(input, *columns));
        }
        const bool is_read =
            columns && read_crossing(model, crossing, *columns, captured.rows.at(input));
        (is_read ? captured.intervals[input] : captured.lost) |= kWhole;
    }
    if (has_moving_route(split, passage)) {
        captured.earlier_clock = passage.from;
    }
}

} // namespace strata

#include "keys/reach.h"

#include "core/draft.h"
#include "keys/exactness.h"
#include "model/input_mapping.h"
#include "pg/diff.h"
#include "pg/fixed_clock.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "shape/edits.h"

extern "C" {
#include <executor/executor.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
}

namespace strata {
namespace {

// A column of a table in a route: the rel's id, and the column's number.
using RouteColumn = std::pair<int, AttrNumber>;

// The witnesses found so far, as their values of the columns that are still needed.
struct Witnesses {
    pg::Spool rows;
    std::vector<RouteColumn> columns;
    std::vector<Node*> filters{}; // that they have yet to pass
};

std::vector<RouteColumn> columns_of(const Rel& table, const std::vector<AttrNumber>& captured) {
    std::vector<RouteColumn> columns;
    columns.reserve(captured.size());
    for (const AttrNumber column : captured) {
        columns.emplace_back(table.id, column);
    }
    return columns;
}

// None if they need a column that the rows lack.
std::vector<Node*> filters_for(const Description& query, const Witnesses& rows, const Rel& table) {
    std::vector<Node*> filters = filters_on(query, table);
    for (Node* filter : filters) {
        for (const Var* var : shape::columns_in(filter)) {
            if (std::ranges::count(rows.columns, RouteColumn(table.id, var->varattno)) == 0) {
                return {};
            }
        }
    }
    return filters;
}

// Runs the routes of the changed tables, one small query for each hop. So the planner knows how
// many rows each hop starts from, and a change that has no partners ends at once.
class RouteRunner {
public:
    RouteRunner(const Model& model, const Split& split, const CapturedRows& captured)
        : model_(model), split_(split), captured_(captured) {}

    // Gives the sink the route's values. Returns false if it has reached too many rows to go on.
    bool run(const RoutedTable& routed, const Route& route, pg::RowSink sink) const {
        Witnesses known = *captured_of(*routed.table);
        known.filters = filters_for(split_.query(), known, *routed.table);
        if (route.hops.empty() && known.rows.rows() > 0) {
            select(route.values, known, nullptr, nullptr, sink);
        }
        for (auto hop = route.hops.begin(); hop != route.hops.end() && known.rows.rows() > 0;
             ++hop) {
            if (hop + 1 == route.hops.end()) {
                return join(route.values, known, *hop, sink);
            }
            const std::optional<Witnesses> next =
                advance(known, *hop, {{hop + 1, route.hops.end()}, route.values});
            if (!next) {
                return false;
            }
            known = *next;
        }
        return true;
    }

private:
    std::optional<Witnesses> captured_of(const Rel& table) const {
        const auto rows = captured_.rows.find(table.entry->relid);
        if (rows == captured_.rows.end()) {
            return std::nullopt;
        }
        return Witnesses{rows->second, columns_of(table, *split_.extent_of(rows->first).captured)};
    }

    // SELECT outputs FROM known [, the hop's table or else `partners`] WHERE the hop's conditions.
    void select(const std::vector<Node*>& outputs, const Witnesses& known, const Hop* hop,
                const Witnesses* partners, pg::RowSink sink) const {
        pg::Statement statement{.text = "SELECT FROM known",
                                .tables = {{"known", known.rows}},
                                .snapshot = SnapshotMode::statement};
        if (partners != nullptr) {
            statement.text += ", partners";
            statement.tables.emplace_back("partners", partners->rows);
        } else if (hop != nullptr) {
            statement.text += fmt(", {} AS partners", pg::sql_name(hop->table->entry->relid));
        }
        std::vector<Node*> conditions = known.filters;
        if (hop != nullptr) {
            std::ranges::copy(hop->conditions, std::back_inserter(conditions));
            std::ranges::copy(partners != nullptr
                                  ? filters_for(split_.query(), *partners, *hop->table)
                                  : filters_on(split_.query(), *hop->table),
                              std::back_inserter(conditions));
        }
        const auto in_query = [&](Node* expression) {
            Node* copy = pg::call([&] { return shape::copy_of(expression); });
            for (Var* var : shape::columns_in(copy)) {
                const bool is_partner = hop != nullptr && var->varno == hop->table->id;
                if (const Witnesses* from = is_partner ? partners : &known) {
                    var->varattno = static_cast<AttrNumber>(
                        1 +
                        (std::ranges::find(from->columns, RouteColumn(var->varno, var->varattno)) -
                         from->columns.begin()));
                }
                var->varattnosyn = var->varattno;
                var->varnosyn = var->varno = is_partner ? 2 : 1;
            }
            return copy;
        };
        pg::with_scratch([&] {
            Query* query = pg::prepare(statement);
            for (Node* output : outputs) {
                Node* value = in_query(output);
                pg::call([&] { shape::add_output(query, value); });
            }
            for (Node* condition : conditions) {
                Node* qual = in_query(condition);
                query->jointree->quals =
                    pg::call([&] { return make_and_qual(query->jointree->quals, qual); });
            }
            pg::stream(query, statement, sink);
        });
    }

    // A partner is a row that the table has, or one that it had at some time since the last build.
    bool join(const std::vector<Node*>& outputs, const Witnesses& known, const Hop& hop,
              pg::RowSink sink) const {
        const core::Upkeep upkeep = upkeep_of(model_.definition);
        const double table_rows = pg::estimated_rows(hop.table->entry->relid);
        std::int64_t count = 0;
        const auto counting = [&](TupleTableSlot* row) {
            return !core::reaches_too_far(upkeep, ++count, table_rows) && sink(row);
        };
        select(outputs, known, &hop, nullptr, counting);
        if (const std::optional<Witnesses> earlier = captured_of(*hop.table);
            earlier && earlier->rows.rows() > 0) {
            select(outputs, known, &hop, &*earlier, counting);
        }
        return !core::reaches_too_far(upkeep, count, table_rows);
    }

    // Takes a hop, and keeps once each combination of the values that the rest of the route needs.
    std::optional<Witnesses> advance(const Witnesses& known, const Hop& hop,
                                     const Route& rest) const {
        std::vector<Node*> needs = rest.values;
        for (const Hop& later : rest.hops) {
            needs.insert(needs.end(), later.conditions.begin(), later.conditions.end());
        }
        std::vector<Node*> outputs;
        std::vector<RouteColumn> columns;
        List* expressions = NIL;
        for (Node* need : needs) {
            for (Var* var : shape::columns_in(need)) {
                const RouteColumn column(var->varno, var->varattno);
                if ((var->varno == hop.table->id ||
                     std::ranges::count(known.columns, column) != 0) &&
                    std::ranges::count(columns, column) == 0) {
                    outputs.push_back(pg::as_node(var));
                    columns.push_back(column);
                    expressions = pg::call([&] { return lappend(expressions, var); });
                }
            }
        }
        const pg::Spool found(pg::call([&] {
            TupleDesc shape = ExecTypeFromExprList(expressions);
            for (int n = 0; n < shape->natts; ++n) {
                namestrcpy(&TupleDescAttr(shape, n)->attname, psprintf("c%d", n));
            }
            return shape;
        }));
        bool is_complete = false;
        found.fill([&](pg::RowSink sink) { is_complete = join(outputs, known, hop, sink); });
        const Witnesses next{pg::Spool(found.columns()), columns};
        if (is_complete) {
            next.rows.fill([&](pg::RowSink sink) { pg::distinct(found, sink); });
        }
        found.release();
        return is_complete ? std::optional(next) : std::nullopt;
    }

    const Model& model_;
    const Split& split_;
    const CapturedRows& captured_;
};

// The intervals that the values of a table's routes lie in. Empty for a key that lies on no grid.
class Placer {
public:
    Placer(const Model& model, const Split& split, const RoutedTable& routed)
        : axis_(model.time_axis ? model.time_axis : split.buckets()),
          is_for_buckets_(!model.time_axis),
          column_(!routed.gives_time  ? -1
                  : routed.gives_keys ? static_cast<int>(split.key().size())
                                      : 0) {
        if (routed.timed_input != InvalidOid) {
            mapping_.emplace(
                model.time_axis, model.zone(),
                *std::ranges::find(model.inputs, routed.timed_input, &catalog::Input::input));
        }
    }

    // A guarded body.
    Range place(TupleTableSlot* row) {
        if (column_ < 0) {
            return is_for_buckets_ ? Range{} : core::kAllIntervals;
        }
        if (row->tts_isnull[column_]) {
            return {};
        }
        if (mapping_) {
            return mapping_->touched_by_value(row->tts_values[column_]);
        }
        const core::TimeKey time = pg::time_key(row->tts_values[column_], axis_->type);
        if (time < from_ || time >= to_) {
            const Instant instant = core::instant_of(time, axis_->type, axis_->grid.zone());
            if (!core::is_finite(instant) || instant < axis_->start) {
                return {};
            }
            recent_ = axis_->grid.floor(instant);
            from_ = axis_->grid.key(recent_, axis_->type);
            to_ = axis_->grid.key(recent_ + 1, axis_->type);
        }
        // A reading that a clock change skips may belong to a neighbour.
        const bool is_within = from_ <= time && time < to_;
        return is_within         ? core::only(recent_)
               : is_for_buckets_ ? Range{}
                                 : Range{recent_ - 1, recent_ + 2};
    }

private:
    const std::optional<TimeAxis>& axis_;
    bool is_for_buckets_;
    int column_;
    std::optional<InputMapping> mapping_;
    IntervalNo recent_ = 0;
    core::TimeKey from_ = 0;
    core::TimeKey to_ = 0;
};

using KeysByRange = std::map<std::pair<IntervalNo, IntervalNo>, KeyValues>;

// Cuts ranges that overlap into pieces that do not, and joins neighbours that have the same keys.
std::vector<KeyedIntervals> make_disjoint(const KeysByRange& found, const Split& split,
                                          const RangeSet& within) {
    // A key that lies on no grid is looked for at all times, and the others may as well go along.
    if (found.contains({Range{}.first, Range{}.end})) {
        KeyValues all = split.no_keys();
        for (const auto& [range, keys] : found) {
            all.add(keys);
        }
        return {{{}, all}};
    }
    std::map<IntervalNo, std::optional<KeyValues>> pieces; // each goes on to the next
    for (const auto& [range, keys] : found) {
        pieces.insert({{range.first, std::nullopt}, {range.second, std::nullopt}});
    }
    std::vector<KeyedIntervals> keyed;
    for (const auto& [range, keys] : found) {
        for (auto piece = pieces.find(range.first); piece->first < range.second; ++piece) {
            pg::check_for_interrupts();
            (piece->second ? *piece->second : piece->second.emplace(split.no_keys())).add(keys);
        }
    }
    std::vector<std::size_t> timeless;
    for (std::size_t n = 0; n < split.key().size(); ++n) {
        if (std::ranges::count(split.bucket_keys(), n) == 0) {
            timeless.push_back(n);
        }
    }
    const auto differs_only_in_time = [&](const KeyValues& a, const KeyValues& b) {
        return split.bucket_keys().size() < 2 &&
               a.only(timeless).is_small_and_same_as(b.only(timeless));
    };
    for (auto piece = pieces.begin(); piece != pieces.end(); ++piece) {
        const RangeSet intervals =
            piece->second ? within & Range{piece->first, std::next(piece)->first} : RangeSet();
        if (intervals.empty()) {
            continue;
        }
        // An index on a bucket's time would be read across the gap between two pieces.
        if (!keyed.empty() &&
            (!split.buckets() || keyed.back().intervals.hull().end == piece->first) &&
            differs_only_in_time(keyed.back().keys, *piece->second)) {
            keyed.back().intervals |= intervals;
            keyed.back().keys.add(*piece->second);
        } else {
            keyed.push_back({intervals, std::move(*piece->second)});
        }
    }
    return keyed;
}

} // namespace

RangeSet Reached::all() const {
    RangeSet intervals = whole;
    for (const auto& [input, reached] : by_input) {
        intervals |= reached;
    }
    return intervals;
}

Reached follow_changes(const Model& model, const Split& split, const CapturedRows& captured) {
    Reached reached{.whole = captured.lost};
    const RouteRunner runner(model, split, captured);
    KeysByRange found;
    RangeSet marked_anywhere;
    for (const RoutedTable& routed : split.tables()) {
        const Oid input = routed.table->entry->relid;
        const auto marks = captured.intervals.find(input);
        if (marks == captured.intervals.end()) {
            continue;
        }
        const RangeSet& marked = marks->second;
        marked_anywhere |= marked;
        RangeSet placed;
        Placer placer(model, split, routed);
        const auto note = [&](TupleTableSlot* row) {
            const Range range = placer.place(row);
            if (range.empty() && model.time_axis) {
                return true;
            }
            if (const Range intervals = model.time_axis ? range : kWhole;
                !core::covers(placed, intervals)) {
                placed.add(intervals);
            }
            if (routed.gives_keys) {
                found.try_emplace({range.first, range.end}, split.no_keys())
                    .first->second.add(row->tts_values, row->tts_isnull);
            }
            return true;
        };
        bool is_complete = !core::reaches_too_far(
            upkeep_of(model.definition), captured.rows.at(input).rows(), pg::estimated_rows(input));
        const auto run_routes = [&] {
            for (const Route& route : routed.routes) {
                is_complete = is_complete && runner.run(routed, route, note);
            }
        };
        run_routes();
        if (captured.earlier_clock) {
            pg::with_clock(captured.earlier_clock, run_routes);
        }
        const RangeSet intervals = is_complete ? placed & marked : marked;
        reached.whole |= is_complete && routed.gives_keys ? RangeSet() : intervals;

        // Whoever only looks at the marks takes these for owed, so a build does too.
        const bool is_marked_by_time =
            routed.timed_input == input ||
            (!model.time_axis && std::ranges::all_of(routed.routes, [](const Route& route) {
                return route.hops.empty();
            }));
        reached.by_input[input] |= is_marked_by_time ? marked : intervals;
    }
    if (model.time_axis || reached.whole.empty()) {
        reached.keyed =
            make_disjoint(found, split,
                          model.time_axis ? (marked_anywhere & reached.all()) - reached.whole
                                          : core::kAllIntervals);
    }
    return reached;
}

} // namespace strata

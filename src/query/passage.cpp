#include "query/passage.h"

#include "bounds/builtin.h"
#include "pg/columns.h"
#include "pg/relation.h"
#include "query/bound_rows.h"
#include "shape/edits.h"

extern "C" {
#include <catalog/pg_operator.h>
#include <nodes/makefuncs.h>
}

namespace strata {
namespace {

using core::Instant;

Node* make_junction(BoolExprType kind, const std::vector<Node*>& conditions) {
    return pg::call([&] {
        List* arguments = NIL;
        for (Node* condition : conditions) {
            arguments = lappend(arguments, condition);
        }
        return kind != NOT_EXPR && conditions.size() == 1
                   ? conditions.front()
                   : pg::as_node(makeBoolExpr(kind, arguments, -1));
    });
}

// The values of some readings at the two times.
class Readings {
public:
    Readings(const std::vector<Node*>& readings, Instant from, Instant to) {
        for (Node* reading : readings) {
            const pg::Evaluator evaluator(reading);
            Const* was = evaluator.value_at(from);
            Const* is = evaluator.value_at(to);
            before[reading] = pg::as_node(was);
            after[reading] = pg::as_node(is);
            has_changed |= !pg::call([&] { return equal(was, is); });
            has_null |= was->constisnull || is->constisnull;
        }
    }

    std::map<Node*, Node*> before;
    std::map<Node*, Node*> after;
    bool has_changed = false;
    bool has_null = false;
};

// The side of a built-in comparison that is compared with the bound's one reading, or null.
Node* side_against_reading(const shape::MovingBound& bound) {
    const OpExpr* op = IsA(bound.comparison, OpExpr) ? castNode(OpExpr, bound.comparison) : nullptr;
    if (op == nullptr || !bounds::comparison_kind(op->opno) || bound.readings.size() != 1) {
        return nullptr;
    }
    Node* left = pg::as_node(linitial(op->args));
    Node* right = pg::as_node(lsecond(op->args));
    return left == bound.readings[0] ? right : right == bound.readings[0] ? left : nullptr;
}

// Conditions on the subject that every crossing row meets. There are none unless each turn is
// found.
std::vector<Node*> range_between(const OrderedBound& bound, Instant from, Instant to) {
    core::Turn hull{INT64_MAX, INT64_MIN};
    for (std::size_t cut = 0; cut < bound.cuts(); ++cut) {
        for (const Instant clock : {from, to}) {
            const std::optional<core::Turn> turn = bound.turn(cut, clock);
            if (!turn) {
                return {};
            }
            hull = {std::min(hull.first, turn->first), std::max(hull.last, turn->last)};
        }
    }
    return {bound.compared(">=", hull.first), bound.compared("<", hull.last)};
}

Node* crossing_condition(const shape::MovingBound& bound, const Readings& readings, Instant from,
                         Instant to) {
    Node* was = shape::with_replacements(bound.comparison, readings.before);
    Node* is = shape::with_replacements(bound.comparison, readings.after);
    Node* side = readings.has_null ? nullptr : side_against_reading(bound);
    std::vector<Node*> conditions;

    // A comparison with NULL has no turn, and a search for one would run off the type's range.
    if (const std::optional<OrderedBound> ordered = OrderedBound::of(bound);
        ordered && ordered->subject() != side && !readings.has_null) {
        conditions = range_between(*ordered, from, to);
    }
    if (side != nullptr) {
        // The planner makes two ranges of this, for an index on that side.
        conditions.push_back(make_junction(
            OR_EXPR, {make_junction(AND_EXPR, {was, make_junction(NOT_EXPR, {is})}),
                      make_junction(AND_EXPR, {is, make_junction(NOT_EXPR, {was})})}));
    } else {
        conditions.push_back(pg::call([&] {
            Node* differs = pg::as_node(
                make_opclause(BooleanEqualOperator, BOOLOID, false, reinterpret_cast<Expr*>(was),
                              reinterpret_cast<Expr*>(is), InvalidOid, InvalidOid));
            NodeSetTag(differs, T_DistinctExpr);
            return differs;
        }));
    }
    return make_junction(AND_EXPR, conditions);
}

void add_crossing(std::vector<Crossing>& crossings, const Crossing& more) {
    const auto known = std::ranges::find(crossings, more.table, &Crossing::table);
    if (known == crossings.end()) {
        crossings.push_back(more);
        return;
    }
    known->condition = make_junction(OR_EXPR, {known->condition, more.condition});
    known->is_after_grouping |= more.is_after_grouping;
}

bool has_rows(const Crossing& crossing) {
    bool is_found = false;
    crossing.read({}, [&](TupleTableSlot*) { return !(is_found = true); });
    return is_found;
}

} // namespace

void Crossing::read(const std::vector<AttrNumber>& columns, pg::RowSink sink) const {
    const Oid relid = table->entry->relid;
    pg::Statement statement{.text = "SELECT ", .snapshot = pg::SnapshotMode::statement};
    for (const AttrNumber column : columns) {
        statement.text += pg::quoted(pg::column_name(relid, column)) + ", ";
    }
    statement.text += "1 FROM " + pg::sql_name(relid);
    pg::with_scratch([&] {
        Query* query = pg::prepare(statement);
        query->jointree->quals = pg::call([&] { return shape::copy_of(condition); });
        pg::stream(query, statement, sink);
    });
}

bool Passage::changes(Node* expression) const {
    const auto has_moved = [&](Node* node) {
        return std::ranges::any_of(moved, [&](Node* reading) { return equal(node, reading); });
    };
    return !moved.empty() && !pg::find_nodes(expression, pg::Depth::this_query, has_moved).empty();
}

Passage passage_of(const shape::Description& query, std::optional<Instant> from,
                   std::optional<Instant> to) {
    const shape::ClockUses& uses = query.inlined().clock();
    if (!uses.is_read() || from == to) {
        return {};
    }
    const auto may_have_changed = [&](const shape::ClockUses::FreeCall& free) {
        return free.reading == nullptr || Readings({free.reading}, *from, *to).has_changed;
    };
    if (!from || !to || std::ranges::any_of(uses.free_calls(), may_have_changed)) {
        return {.reaches_everything = true};
    }
    Passage passage;
    for (const shape::MovingBound& bound : uses.bounds()) {
        const Readings readings(bound.readings, *from, *to);
        if (!readings.has_changed) {
            continue;
        }
        if (!may_look_up(bound)) {
            return {.reaches_everything = true};
        }
        passage.from = from;
        passage.moved.insert(passage.moved.end(), bound.readings.begin(), bound.readings.end());
        const Crossing crossing{bound.table, crossing_condition(bound, readings, *from, *to),
                                bound.is_after_grouping};
        if (has_rows(crossing)) {
            add_crossing(passage.crossings, crossing);
        }
    }
    return passage;
}

} // namespace strata

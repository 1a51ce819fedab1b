#include "layers/cuts.h"

#include "pg/compat.h"
#include "pg/nodes.h"
#include "pg/relation.h"
#include "shape/edits.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
}

namespace strata::layers {
namespace {

using pg::as_node;
using pg::elements;

// Guarded. Whether it has a part that stands for a value of the expression around it, as the WHEN
// of a simple CASE does.
bool has_placeholder(Node* node, void* context) {
    return node != nullptr && (IsA(node, CaseTestExpr) || IsA(node, Param) ||
                               pg::compat::walk_expression(node, has_placeholder, context));
}

// The level's order, if all of it is in the layer's columns and the rest takes just the first rows.
List* order_in_layer(const Query* level, List* targets) {
    List* order = NIL;
    for (SortGroupClause* clause : elements<SortGroupClause>(level->sortClause)) {
        Node* key = pg::call([&] { return get_sortgroupclause_expr(clause, targets); });
        if (level->limitCount == nullptr || !IsA(key, Var)) {
            return NIL;
        }
        order = pg::call([&] { return lappend(order, shape::copy_of(clause)); });
        llast_node(SortGroupClause, order)->tleSortGroupRef = castNode(Var, key)->varattno;
    }
    return order;
}

} // namespace

// The layer computes as much of each expression as it can. It shows each aggregate too, so that
// rows can be added to a group without reading the group again.
Query* cut_below_stages(const OpenLevel& level, core::Cut cut, TableSource table_for) {
    const Query* query = level.query();
    Held held;
    bool is_possible = query->setOperations == nullptr;
    const auto replacer = [&](Node* node) -> Node* {
        if (level.is_group(node) || IsA(node, Aggref) || IsA(node, Var)) {
            return held.column_for(node);
        }
        if (is_correlated_subquery(node) || IsA(node, GroupingFunc)) {
            is_possible &= !level.is_for_rest(node);
            return held.column_for(node);
        }
        const bool can_hold = depends_on_rows(node) && !level.is_for_rest(node) &&
                              !has_placeholder(node, nullptr) && can_be_stored(node);
        return can_hold ? held.column_for(node) : nullptr;
    };
    List* targets = replaced(query->targetList, replacer);

    Query* layer = joined_rows_of(query);
    Node* later_conditions = nullptr;
    for (Node* condition : level.having()) {
        const bool is_later = pg::call([&] { return level.is_for_rest(condition); });
        Node* placed = is_later ? replaced(condition, replacer) : condition;
        Node*& conditions = is_later ? later_conditions : layer->havingQual;
        conditions = pg::call([&] { return make_and_qual(conditions, shape::copy_of(placed)); });
    }
    for (Aggref* call : level.aggregates()) {
        pg::call([&] { held.index_of(as_node(call)); });
    }
    if (cut == core::Cut::joined_rows) {
        for (Node* column : level.probed_columns()) {
            pg::call([&] { held.index_of(column); });
        }
    }
    for (Node* value : held.values()) {
        pg::call([&] { shape::add_output(layer, shape::copy_of(value)); });
    }
    if (cut == core::Cut::groups) {
        layer->groupClause = pg::call([&] { return shape::copy_of(query->groupClause); });
        for (std::size_t n = 0; n < level.groups().size(); ++n) {
            const auto index =
                static_cast<int>(pg::call([&] { return held.index_of(level.groups()[n]); }));
            list_nth_node(TargetEntry, layer->targetList, index)->ressortgroupref = index + 1;
            list_nth_node(SortGroupClause, layer->groupClause, static_cast<int>(n))
                ->tleSortGroupRef = index + 1;
        }
        add_counts(layer);
    }

    const bool takes_top = !query->hasWindowFuncs && query->distinctClause == NIL;
    const Candidate candidate{cut, layer, takes_top ? order_in_layer(query, targets) : NIL};
    const Oid table = is_possible ? table_if_storable(candidate, table_for) : InvalidOid;
    if (table == InvalidOid) {
        return nullptr;
    }
    Query* rest = select_from(pg::sql_name(table), targets);
    rest->jointree->quals = later_conditions;
    take_later_stages(query, rest);
    return rest;
}

// The layer shows the entries that serve only for sorting or partitioning too, which gives it its
// key. The rest sorts in either cut, since a level above may use the order.
Query* cut_above_stages(const Query* level, core::Cut cut, TableSource table_for) {
    Query* layer = pg::call([&] { return shape::copy_of(level); });
    List* targets = pg::call([&] { return shape::copy_of(level->targetList); });
    for (TargetEntry* target : elements<TargetEntry>(targets)) {
        TargetEntry* held = list_nth_node(TargetEntry, layer->targetList, target->resno - 1);
        pg::call([&] {
            held->resjunk = false;
            held->resname = psprintf("c%d", held->resno);
            target->expr = &makeVarFromTargetEntry(1, held)->xpr;
        });
    }
    const bool keeps_limit = cut == core::Cut::result;
    if (!keeps_limit) {
        layer->limitCount = layer->limitOffset = nullptr;
        layer->limitOption = LIMIT_OPTION_COUNT;
        layer->sortClause = layer->hasDistinctOn ? layer->sortClause : NIL;
    }
    const Oid table = table_if_storable(
        {cut, layer, keeps_limit ? NIL : order_in_layer(level, targets)}, table_for);
    if (table == InvalidOid) {
        return nullptr;
    }
    Query* rest = select_from(pg::sql_name(table), targets);
    rest->sortClause = level->sortClause;
    if (!keeps_limit) {
        take_order_and_limit(level, rest);
    }
    return rest;
}

} // namespace strata::layers

#include "layers/levels.h"

#include "keys/natural_key.h"
#include "pg/compat.h"
#include "pg/guard.h"
#include "pg/nodes.h"
#include "shape/edits.h"
#include "shape/expressions.h"
#include "shape/stages.h"

extern "C" {
#include <access/transam.h>
#include <nodes/makefuncs.h>
#include <optimizer/optimizer.h>
}

namespace strata::layers {
namespace {

using pg::as_node;
using pg::elements;
using shape::nodes_tagged;
using shape::Rel;
using shape::Stage;

// The context is the number of queries that the walk is within.
bool reaches_outside(Node* node, void* context) {
    auto* depth = static_cast<Index*>(context);
    switch (node == nullptr ? T_Invalid : nodeTag(node)) {
    case T_Invalid:
        return false;
    case T_Var:
        return castNode(Var, node)->varlevelsup >= *depth;
    case T_RangeTblEntry:
        return castNode(RangeTblEntry, node)->rtekind == RTE_CTE &&
               castNode(RangeTblEntry, node)->ctelevelsup >= *depth;
    case T_Query: {
        Index deeper = *depth + 1;
        return pg::compat::walk_query(castNode(Query, node), reaches_outside, &deeper,
                                      QTW_EXAMINE_RTES_BEFORE);
    }
    default:
        return pg::compat::walk_expression(node, reaches_outside, context);
    }
}

// Guarded. Those that PostgreSQL brings all have "agg" in their names, and no other has.
bool collects_values(Oid aggregate) {
    return aggregate >= FirstNormalObjectId || strstr(get_func_name(aggregate), "agg") != nullptr;
}

Query* opened(const Query* level) {
    Query* copy = pg::call([&] {
        Query* made = shape::copy_of(level);
        pg::compat::expand_grouped_columns(made);
        return made;
    });
    const std::vector<Stage> stages = shape::stages_of(copy);
    const auto is_other = [](const Stage& stage) {
        return stage.kind != Stage::Kind::distinct && stage.kind != Stage::Kind::limit;
    };
    if (!copy->hasDistinctOn && !copy->hasTargetSRFs && std::ranges::none_of(stages, is_other)) {
        copy->groupClause = std::exchange(copy->distinctClause, NIL);
    }
    return copy;
}

// Guarded.
bool is_among(const std::vector<Node*>& expressions, Node* wanted) {
    return std::ranges::any_of(expressions, [&](Node* known) { return equal(known, wanted); });
}

bool reads_source_in(const Rel& rel, const std::set<Oid>& layers) {
    return (rel.kind == Rel::Kind::table && !layers.contains(rel.entry->relid)) ||
           std::ranges::any_of(rel.children,
                               [&](const Rel* child) { return reads_source_in(*child, layers); });
}

} // namespace

bool is_closed(Query* query) {
    Index depth = 0;
    return !reaches_outside(as_node(query), &depth);
}

bool relies_on_order(Query* level) {
    const auto takes_rows_as_they_come = [&](Node* node) {
        if (IsA(node, WindowFunc)) {
            const WindowFunc* call = castNode(WindowFunc, node);
            const auto* window = list_nth_node(WindowClause, level->windowClause,
                                               static_cast<int>(call->winref) - 1);
            return window->orderClause == NIL &&
                   (!call->winagg || collects_values(call->winfnoid) ||
                    (window->frameOptions & FRAMEOPTION_ROWS) != 0);
        }
        const Aggref* call = IsA(node, Aggref) ? castNode(Aggref, node) : nullptr;
        return call != nullptr && call->aggorder == NIL && call->aggdistinct == NIL &&
               collects_values(call->aggfnoid);
    };
    const bool takes_first =
        level->limitCount != nullptr || level->limitOffset != nullptr || level->hasDistinctOn;
    return (takes_first && level->sortClause == NIL) ||
           !pg::find_nodes(as_node(level), pg::Depth::this_query, takes_rows_as_they_come).empty();
}

bool has_stages(const Query* level) {
    return !shape::stages_of(level).empty();
}

OpenLevel::OpenLevel(const Query* level) : description_(opened(level)) {
    for (SortGroupClause* clause : elements<SortGroupClause>(query()->groupClause)) {
        groups_.push_back(
            pg::call([&] { return get_sortgroupclause_expr(clause, query()->targetList); }));
    }
    for (Node* part : {as_node(query()->targetList), query()->havingQual}) {
        std::ranges::copy(nodes_tagged<Aggref>(T_Aggref, part), std::back_inserter(aggregates_));
        for (SubLink* link : nodes_tagged<SubLink>(T_SubLink, part)) {
            if (pg::call([&] { return is_closed(castNode(Query, link->subselect)); })) {
                moving_.insert(as_node(link));
            }
        }
    }
    for (const shape::Influence& influence : description_.dependencies().influences) {
        if (description_.clock().reads_freely(influence.node)) {
            moving_.insert(influence.node);
        }
    }
    find_probed_columns();
}

void OpenLevel::find_probed_columns() {
    const auto add = [&](Node* column) {
        pg::call([&] {
            if (!is_group(column) && !is_among(probed_, column) &&
                castNode(Var, column)->varattno > 0 &&
                shape::default_equality(column) != InvalidOid) {
                probed_.push_back(column);
            }
        });
    };
    for (SubLink* link : nodes_tagged<SubLink>(T_SubLink, as_node(query()->jointree))) {
        for (Var* var :
             elements<Var>(pg::call([&] { return pull_vars_of_level(as_node(link), 0); }))) {
            Var* own = pg::call([&] { return shape::copy_of(var); });
            own->varlevelsup = 0;
            add(as_node(own));
        }
    }
    const shape::Shape& shape = description_.shape();
    for (const Rel& rel : shape.rels()) {
        // Below an outer join a column may be NULL for want of a partner, which its Var must say.
        const bool is_own_subquery = rel.entry != nullptr && rel.parent != nullptr &&
                                     rel.parent->kind == Rel::Kind::inner_join &&
                                     rel.parent->parent == &shape.root();
        if (is_own_subquery && !rel.stages().empty()) {
            for (const AttrNumber column : natural_key(shape, rel)) {
                add(as_node(pg::call([&] {
                    return makeVarFromTargetEntry(
                        rel.index, list_nth_node(TargetEntry, rel.query()->targetList, column - 1));
                })));
            }
        }
    }
}

bool OpenLevel::is_group(Node* expression) const {
    return is_among(groups_, expression);
}

bool OpenLevel::is_late(Node* node) const {
    return is_moving(node) || IsA(node, WindowFunc) || IsA(node, GroupingFunc) ||
           (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcretset) ||
           (IsA(node, OpExpr) && castNode(OpExpr, node)->opretset);
}

// Guarded. A group and an aggregate are taken as they are, whatever they have in them.
bool OpenLevel::has_part(Node* expression, bool (OpenLevel::*test)(Node*) const) const {
    struct Search {
        const OpenLevel* level;
        bool (OpenLevel::*test)(Node*) const;
        static bool walk(Node* node, void* context) {
            const auto* search = static_cast<const Search*>(context);
            return node != nullptr && !IsA(node, Aggref) && !search->level->is_group(node) &&
                   ((search->level->*search->test)(node) ||
                    pg::compat::walk_expression(node, walk, context));
        }
    } search{this, test};
    return Search::walk(expression, &search);
}

bool OpenLevel::has_moving_values() const {
    return pg::call([&] {
        return has_part(as_node(query()->targetList), &OpenLevel::is_moving) ||
               has_part(query()->jointree->quals, &OpenLevel::is_moving);
    });
}

bool OpenLevel::is_for_rest(Node* expression) const {
    return has_part(expression, &OpenLevel::is_late);
}

core::LevelFacts OpenLevel::facts(const Place& place, const std::set<Oid>& layers) const {
    const shape::Level& level = *description_.shape().root().level;
    const auto is_shown = [&](Node* expression, bool in_any_column) {
        return std::ranges::any_of(
            elements<TargetEntry>(query()->targetList), [&](const TargetEntry* target) {
                return !target->resjunk &&
                       (in_any_column || (place.shown && place.shown->contains(target->resno))) &&
                       pg::call([&] { return equal(target->expr, expression); });
            });
    };
    std::optional<std::vector<Node*>> common;
    for (const Stage& stage : level.stages) {
        if (stage.kind != Stage::Kind::grouping && stage.kind != Stage::Kind::limit) {
            common = common.value_or(stage.keys);
            std::erase_if(*common, [&](Node* key) {
                return !pg::call([&] { return is_among(stage.keys, key); });
            });
        }
    }
    const bool has_sets = query()->groupingSets != NIL;
    return {.reads_source = reads_source_in(*level.rel, layers),
            .is_grouped = level.stage(Stage::Kind::grouping) != nullptr,
            .has_grouping_sets = has_sets,
            .needs_finer_groups =
                has_sets || !probed_.empty() ||
                std::ranges::any_of(aggregates_,
                                    [](const Aggref* call) { return call->aggdistinct != NIL; }),
            .has_later_stage = common.has_value(),
            .has_common_key = common && !common->empty(),
            .has_limit = level.stage(Stage::Kind::limit) != nullptr,
            .has_moving_output = pg::call([&] {
                return has_part(as_node(query()->targetList), &OpenLevel::is_moving) ||
                       has_part(query()->havingQual, &OpenLevel::is_moving);
            }),
            .shows_groups =
                place.shown && !query()->hasTargetSRFs &&
                std::ranges::all_of(groups_, [&](Node* group) { return is_shown(group, false); }),
            .shows_key = common &&
                         std::ranges::any_of(
                             *common, [&](Node* key) { return is_shown(key, place.is_regrouped); }),
            .hides_probes = !std::ranges::all_of(
                probed_, [&](Node* column) { return is_shown(column, false); }),
            .relies_on_order = relies_on_order(query()),
            .owes_order = place.is_order_used && query()->sortClause == NIL};
}

} // namespace strata::layers

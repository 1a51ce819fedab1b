#include "keys/restricted_query.h"

#include "pg/relation.h"
#include "shape/edits.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <parser/parse_node.h>
#include <parser/parse_relation.h>
#include <rewrite/rewriteManip.h>
}

namespace strata {
namespace {

// The select whose FROM the planner joins the rel in.
const Rel& top_of_join(const Rel& rel) {
    const Rel* top = &rel;
    while (top->parent != nullptr && top->stages().empty() &&
           top->parent->kind != Rel::Kind::set_operation) {
        top = top->parent;
    }
    return *top;
}

// Whether every row of the join has a row of the table, so that filtering the table filters the
// join.
bool is_required(const Rel& table, const Rel& top) {
    for (const Rel* rel = &table; rel != &top; rel = rel->parent) {
        if (rel->is_nullable_side() || rel->kind == Rel::Kind::sublink) {
            return false;
        }
    }
    return true;
}

// Such a subquery is run only for the rows of the query around it, which are filtered already.
bool is_run_for_each_row(const Rel& select) {
    for (const Rel* rel = &select; rel != nullptr; rel = rel->parent) {
        if (rel->is_run_for_each_row()) {
            return true;
        }
    }
    return false;
}

} // namespace

OwnValue own_value(const RoutedTable& routed, std::size_t position) {
    OwnValue own;
    for (const Route& route : routed.routes) {
        Node* value = route.values[position];
        if (shape::is_null_constant(value)) {
            own.null_key = NullKey::may_be_any_row;
        } else if (tables_in(value) != std::set{routed.table->id} ||
                   (own.value != nullptr && !pg::call([&] { return equal(own.value, value); }))) {
            return {};
        } else {
            own.value = value;
        }
    }
    return own;
}

RestrictedQuery::RestrictedQuery(const Model& model, const Split& split)
    : model_(model), split_(split) {
    for (const AttrNumber column : split.key()) {
        outputs_.push_back(shape::output_at(split.query().query(), column));
    }
    std::map<int, std::vector<const RoutedTable*>> joins;
    for (const RoutedTable& routed : split.tables()) {
        if (routed.gives_keys) {
            joins[top_of_join(*routed.table).id].push_back(&routed);
        }
    }
    for (const auto& [top, tables] : joins) {
        restrict_join(split.query().shape().rel(top), tables);
    }
}

void RestrictedQuery::restrict_join(const Rel& top, const std::vector<const RoutedTable*>& tables) {
    bool is_restricted = false;
    for (std::size_t column = 0; column < outputs_.size(); ++column) {
        std::vector<const RoutedTable*> holders = tables;
        std::erase_if(holders, [&](const RoutedTable* routed) {
            return own_value(*routed, column).value == nullptr;
        });
        if (const auto required = std::ranges::find_if(
                holders,
                [&](const RoutedTable* routed) { return is_required(*routed->table, top); });
            required != holders.end()) {
            holders = {*required};
            is_restricted = true;
        }
        for (const RoutedTable* routed : holders) {
            const OwnValue own = own_value(*routed, column);
            Node* value = in_place(*routed, own.value, 0);
            conditions_.emplace(routed, pg::call([&] {
                                    return key_condition(value, outputs_[column], column,
                                                         own.null_key);
                                }));
        }
    }
    const RoutedTable* nearest = nullptr;
    for (const RoutedTable* routed :
         is_restricted || is_run_for_each_row(top) ? std::vector<const RoutedTable*>{} : tables) {
        const bool has_one_way = routed->routes.size() == 1 &&
                                 !routed->routes.front().hops.empty() &&
                                 is_required(*routed->table, top);
        if (has_one_way && (nearest == nullptr || routed->routes.front().hops.size() <
                                                      nearest->routes.front().hops.size())) {
            nearest = routed;
        }
    }
    if (nearest != nullptr) {
        conditions_.emplace(nearest, has_route_to_keys(*nearest));
    }
}

// A route's expression as it is written at the routed, or in a subquery there that reads its hops.
Node* RestrictedQuery::in_place(const RoutedTable& routed, Node* expression, int levels_up) const {
    const std::vector<Hop>& hops = routed.routes.front().hops;
    Node* copy = pg::call([&] { return shape::copy_of(expression); });
    for (Var* var : shape::columns_in(copy)) {
        const bool is_own = var->varno == routed.table->id;
        const auto hop =
            std::ranges::find(hops, var->varno, [](const Hop& each) { return each.table->id; });
        var->varnosyn = var->varno =
            is_own ? routed.table->index : static_cast<int>(1 + (hop - hops.begin()));
        var->varlevelsup = is_own ? levels_up : 0;
    }
    return copy;
}

// EXISTS (SELECT FROM the route's tables WHERE its conditions hold and its values are among the
// keys)
Node* RestrictedQuery::has_route_to_keys(const RoutedTable& routed) const {
    const Route& route = routed.routes.front();
    std::vector<std::string> tables;
    std::vector<Node*> conditions;
    for (const Hop& hop : route.hops) {
        tables.push_back(fmt("{} AS hop{}", pg::sql_name(hop.table->entry->relid), tables.size()));
        for (Node* condition : hop.conditions) {
            conditions.push_back(in_place(routed, condition, 1));
        }
    }
    for (std::size_t column = 0; column < outputs_.size(); ++column) {
        Node* value = in_place(routed, route.values[column], 1);
        conditions.push_back(
            pg::call([&] { return key_condition(value, outputs_[column], column); }));
    }
    Query* select = pg::prepare({.text = "SELECT FROM " + join(tables, ", ")});
    return pg::call([&] {
        for (Node* condition : conditions) {
            select->jointree->quals = make_and_qual(select->jointree->quals, condition);
        }
        SubLink* exists = makeNode(SubLink);
        exists->subLinkType = EXISTS_SUBLINK;
        exists->subselect = pg::as_node(select);
        exists->location = -1;
        return pg::as_node(exists);
    });
}

pg::Statement RestrictedQuery::statement_for(const KeyValues& keys) const {
    return {.text = model_.definition.query,
            .args = keys.as_args(outputs_),
            .snapshot = SnapshotMode::statement};
}

void RestrictedQuery::filter(Query* select) const {
    pg::call([&] {
        for (std::size_t column = 0; column < outputs_.size(); ++column) {
            Node* value = pg::as_node(
                list_nth_node(TargetEntry, select->targetList, split_.key()[column] - 1)->expr);
            select->jointree->quals = make_and_qual(select->jointree->quals,
                                                    key_condition(value, outputs_[column], column));
        }
    });
}

Query* RestrictedQuery::bound(const RangeSet& intervals) const {
    return bound(intervals, [](Query* query) { return query; });
}

Query* RestrictedQuery::bound(const RangeSet& intervals,
                              pg::FunctionRef<Query*(Query*)> reshape) const {
    // The keys stand for every combination of their years and months, and so for further buckets.
    const bool are_all_buckets =
        split_.bucket_keys().size() == 1 ? !intervals.empty() : intervals.size() == 1;
    const shape::Shape& original = split_.query().shape();
    shape::Edit edit(original);
    const RoutedTable* last = nullptr;
    for (const auto& [routed, condition] : conditions_) {
        edit.filter(*routed->table, condition);
        const bool is_first = std::exchange(last, routed) != routed;
        Node* time = is_first && split_.buckets() && are_all_buckets
                         ? own_value(*routed, outputs_.size()).value
                         : nullptr;
        Node* limits =
            time == nullptr ? nullptr : limits_for(original, time, *split_.buckets(), intervals);
        if (limits != nullptr && split_.are_buckets_formatted()) {
            limits = or_before_christ(limits, original, time, *split_.buckets());
        }
        if (limits != nullptr) {
            pg::call([&, index = routed->table->index] { ChangeVarNodes(limits, 1, index, 0); });
            edit.filter(*routed->table, limits);
        }
    }
    Query* query = reshape(edit.query());
    if (model_.time_axis) {
        query = bounds::bind_ranges(Description(query), *model_.time_axis, intervals).query;
    }

    // Pushed down to tables that are filtered, the filter would make the planner count it twice.
    Query* select = pg::call([&] {
        if (!conditions_.empty()) {
            shape::add_fence(query);
        }
        return shape::select_all_from(query);
    });
    filter(select);
    return select;
}

} // namespace strata

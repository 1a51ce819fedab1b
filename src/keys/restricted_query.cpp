#include "keys/restricted_query.h"

#include <numeric>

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

bool is_in_correlated_subquery(const Rel& table, const Rel& top) {
    const Rel* rel = &table;
    while (rel != &top && !rel->level->is_correlated) {
        rel = rel->parent;
    }
    return rel->level->is_correlated;
}

// A route's expression as it is written at the table, or in a subquery there that reads its hops.
Node* in_place(const RoutedTable& routed, Node* expression, int levels_up) {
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

// Guarded.
void add_qual(Query* select, Node* condition) {
    select->jointree->quals = make_and_qual(select->jointree->quals, condition);
    select->hasSubLinks |= checkExprHasSubLink(condition);
}

// EXISTS (SELECT FROM the route's tables WHERE its conditions hold and this one does)
Node* exists_on_route(const RoutedTable& routed, Node* condition) {
    std::vector<std::string> tables;
    std::vector<Node*> conditions{condition};
    for (const Hop& hop : routed.routes.front().hops) {
        tables.push_back(fmt("{} AS hop{}", pg::sql_name(hop.table->entry->relid), tables.size()));
        for (Node* link : hop.conditions) {
            conditions.push_back(in_place(routed, link, 1));
        }
    }
    Query* select = pg::prepare({.text = "SELECT FROM " + join(tables, ", ")});
    return pg::call([&] {
        for (Node* each : conditions) {
            add_qual(select, each);
        }
        SubLink* exists = makeNode(SubLink);
        exists->subLinkType = EXISTS_SUBLINK;
        exists->subselect = pg::as_node(select);
        exists->location = -1;
        return pg::as_node(exists);
    });
}

} // namespace

KeyOperand own_value(const RoutedTable& routed, std::size_t position) {
    KeyOperand own;
    for (const Route& route : routed.routes) {
        Node* value = route.values[position];
        if (shape::is_null_constant(value)) {
            own.may_be_padded = true;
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
    std::map<int, std::vector<const RoutedTable*>> joins;
    for (const RoutedTable& routed : split.tables()) {
        const Rel& top = top_of_join(*routed.table);
        if (routed.gives_keys && !is_in_correlated_subquery(*routed.table, top)) {
            joins[top.id].push_back(&routed);
        }
    }
    for (const auto& [top, tables] : joins) {
        restrict_join(split.query().shape().rel(top), tables);
    }
}

// The table that has the most of the key's columns is filtered first, so that tuples stay whole.
void RestrictedQuery::restrict_join(const Rel& top, const std::vector<const RoutedTable*>& tables) {
    std::vector<std::size_t> left(split_.key().size());
    std::iota(left.begin(), left.end(), 0);
    const auto on_own_values = [&](const RoutedTable* routed) {
        Filter filter{routed, left};
        std::erase_if(filter.columns, [&](std::size_t column) {
            return own_value(*routed, column).value == nullptr;
        });
        return filter;
    };
    std::vector<const RoutedTable*> required = tables;
    std::erase_if(required,
                  [&](const RoutedTable* routed) { return !is_required(*routed->table, top); });
    while (!required.empty()) {
        const Filter best = on_own_values(std::ranges::max(required, {}, [&](const auto* routed) {
            return on_own_values(routed).columns.size();
        }));
        if (best.columns.empty()) {
            break;
        }
        filters_.push_back(best);
        std::erase_if(left,
                      [&](std::size_t n) { return std::ranges::count(best.columns, n) != 0; });
    }

    // Filtering a table that a row of the join may lack does not filter the others.
    for (const RoutedTable* routed : tables) {
        if (const Filter filter = on_own_values(routed); !filter.columns.empty()) {
            filters_.push_back(filter);
        }
    }
    std::erase_if(required, [](const RoutedTable* routed) {
        return routed->routes.size() != 1 || routed->routes.front().hops.empty();
    });
    if (left.size() == split_.key().size() && !required.empty()) {
        const RoutedTable* nearest = std::ranges::min(
            required, {}, [](const auto* routed) { return routed->routes.front().hops.size(); });
        filters_.push_back({nearest, left, true});
    }
}

Node* RestrictedQuery::condition_of(const Filter& filter, const KeyCondition& among_keys) const {
    const RoutedTable& routed = *filter.routed;
    std::vector<KeyOperand> operands;
    for (const std::size_t column : filter.columns) {
        KeyOperand operand = filter.is_by_route ? KeyOperand{routed.routes.front().values[column]}
                                                : own_value(routed, column);
        operand.value = in_place(routed, operand.value, filter.is_by_route ? 1 : 0);
        operands.push_back(operand);
    }
    Node* condition = among_keys.on(operands);
    return filter.is_by_route ? exists_on_route(routed, condition) : condition;
}

// Bounds on the table's own time, which an index can use. Null if there are none.
Node* RestrictedQuery::limits_of(const RoutedTable& routed, const RangeSet& buckets) const {
    const shape::Shape& original = split_.query().shape();
    Node* time = split_.buckets() && !buckets.empty() ? own_value(routed, split_.key().size()).value
                                                      : nullptr;
    Node* limits =
        time == nullptr ? nullptr : limits_for(original, time, *split_.buckets(), buckets);
    if (limits != nullptr && split_.are_buckets_formatted()) {
        limits = or_before_christ(limits, original, time, *split_.buckets());
    }
    if (limits != nullptr) {
        pg::call([&] { ChangeVarNodes(limits, 1, routed.table->index, 0); });
    }
    return limits;
}

void RestrictedQuery::filter(Query* select, const KeyCondition& condition) const {
    std::vector<KeyOperand> operands;
    for (const AttrNumber column : split_.key()) {
        operands.push_back({shape::output_at(select, column)});
    }
    Node* qual = condition.on(operands);
    pg::call([&] { add_qual(select, qual); });
}

std::vector<Restricted> RestrictedQuery::bound(const KeyValues& keys, const RangeSet& intervals,
                                               Reshape reshape) const {
    std::vector<Restricted> queries;
    for (const KeyValues& set : testable_sets(keys)) {
        pg::Statement statement{.text = model_.definition.query,
                                .snapshot = SnapshotMode::statement};
        const KeyCondition whole_key(set, statement);
        shape::Edit edit(split_.query().shape());
        for (const Filter& filter : filters_) {
            const Rel& table = *filter.routed->table;
            edit.filter(table, condition_of(filter, filter.columns.size() == split_.key().size()
                                                        ? whole_key
                                                        : KeyCondition(set.only(filter.columns),
                                                                       statement)));
            if (Node* limits = limits_of(*filter.routed, intervals)) {
                edit.filter(table, limits);
            }
        }
        Query* query = reshape(edit.query());
        if (model_.time_axis) {
            query = bounds::bind_ranges(Description(query), *model_.time_axis, intervals).query;
        }

        // Pushed down to tables that are filtered, the filter would make the planner count it
        // twice.
        Query* select = pg::call([&] {
            if (!filters_.empty()) {
                shape::add_fence(query);
            }
            return shape::select_all_from(query);
        });
        filter(select, whole_key);
        queries.push_back({select, statement});
    }
    return queries;
}

} // namespace strata

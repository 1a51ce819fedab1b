#include "keys/restricted_query.h"

#include "keys/trees.h"
#include "pg/relation.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <parser/parse_node.h>
#include <parser/parse_relation.h>
#include <rewrite/rewriteManip.h>
}

namespace strata {
namespace {

// The select whose FROM the planner joins the part in.
const Part& top_of_join(const Part& part) {
    const Part* top = &part;
    while (top->parent != nullptr && top->stages.empty() &&
           top->parent->kind != Part::Kind::set_operation) {
        top = top->parent;
    }
    return *top;
}

// Whether every row of the join has a row of the table, so that filtering the table filters the
// join.
bool is_required(const Part& table, const Part& top) {
    for (const Part* part = &table; part != &top; part = part->parent) {
        if (part->is_nullable_side() || part->kind == Part::Kind::sublink) {
            return false;
        }
    }
    return true;
}

// Such a subquery is run only for the rows of the query around it, which are filtered already.
bool is_run_for_each_row(const Part& select) {
    for (const Part* part = &select; part != nullptr; part = part->parent) {
        if (part->kind == Part::Kind::sublink || (part->entry != nullptr && part->entry->lateral)) {
            return true;
        }
    }
    return false;
}

int index_of(const Part& table) {
    int index = 1;
    while (analysis::entry_at(table.query, index) != table.entry) {
        ++index;
    }
    return index;
}

} // namespace

OwnValue own_value(const Scan& scan, std::size_t position) {
    OwnValue own;
    for (const Route& route : scan.routes) {
        Node* value = route.values[position];
        if (is_null_constant(value)) {
            own.null_key = NullKey::may_be_any_row;
        } else if (tables_in(value) != std::set{scan.table->id} ||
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
        outputs_.push_back(analysis::output_at(split.lineage().query(), column));
    }
    std::map<int, std::vector<const Scan*>> joins;
    for (const Scan& scan : split.scans()) {
        if (scan.gives_keys) {
            joins[top_of_join(*scan.table).id].push_back(&scan);
        }
    }
    for (const auto& [top, scans] : joins) {
        restrict_join(split.lineage().part(top), scans);
    }
}

void RestrictedQuery::restrict_join(const Part& top, const std::vector<const Scan*>& scans) {
    bool is_restricted = false;
    for (std::size_t column = 0; column < outputs_.size(); ++column) {
        std::vector<const Scan*> holders = scans;
        std::erase_if(holders,
                      [&](const Scan* scan) { return own_value(*scan, column).value == nullptr; });
        if (const auto required = std::ranges::find_if(
                holders, [&](const Scan* scan) { return is_required(*scan->table, top); });
            required != holders.end()) {
            holders = {*required};
            is_restricted = true;
        }
        for (const Scan* scan : holders) {
            const OwnValue own = own_value(*scan, column);
            Node* value = in_place(*scan, own.value, 0);
            add_condition(*scan, pg::call([&] {
                return key_condition(value, outputs_[column], column, own.null_key);
            }));
        }
    }
    const Scan* nearest = nullptr;
    for (const Scan* scan :
         is_restricted || is_run_for_each_row(top) ? std::vector<const Scan*>{} : scans) {
        const bool has_one_way = scan->routes.size() == 1 && !scan->routes.front().hops.empty() &&
                                 is_required(*scan->table, top);
        if (has_one_way && (nearest == nullptr || scan->routes.front().hops.size() <
                                                      nearest->routes.front().hops.size())) {
            nearest = scan;
        }
    }
    if (nearest != nullptr) {
        add_condition(*nearest, has_route_to_keys(*nearest));
        nearest->table->query->hasSubLinks = true;
    }
}

// A route's expression as it is written at the scan, or in a subquery there that reads its hops.
Node* RestrictedQuery::in_place(const Scan& scan, Node* expression, int levels_up) const {
    const std::vector<Hop>& hops = scan.routes.front().hops;
    Node* copy = pg::call([&] { return copy_of(expression); });
    for (Var* var : columns_in(copy)) {
        const bool is_own = var->varno == scan.table->id;
        const auto hop =
            std::ranges::find(hops, var->varno, [](const Hop& each) { return each.table->id; });
        var->varnosyn = var->varno =
            is_own ? index_of(*scan.table) : static_cast<int>(1 + (hop - hops.begin()));
        var->varlevelsup = is_own ? levels_up : 0;
    }
    return copy;
}

// EXISTS (SELECT FROM the route's tables WHERE its conditions hold and its values are among the
// keys)
Node* RestrictedQuery::has_route_to_keys(const Scan& scan) const {
    const Route& route = scan.routes.front();
    std::vector<std::string> tables;
    std::vector<Node*> conditions;
    for (const Hop& hop : route.hops) {
        tables.push_back(fmt("{} AS hop{}", pg::sql_name(hop.table->entry->relid), tables.size()));
        for (Node* condition : hop.conditions) {
            conditions.push_back(in_place(scan, condition, 1));
        }
    }
    for (std::size_t column = 0; column < outputs_.size(); ++column) {
        Node* value = in_place(scan, route.values[column], 1);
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

void RestrictedQuery::add_condition(const Scan& scan, Node* condition) {
    auto filtered = std::ranges::find(filtered_, &scan, &Filtered::scan);
    if (filtered == filtered_.end()) {
        Node** place = scan.table->place;
        FromExpr* from = pg::call([&] { return makeFromExpr(lappend(NIL, *place), nullptr); });
        *place = pg::as_node(from);
        filtered = filtered_.insert(filtered, {&scan, from, nullptr});
    }
    filtered->conditions = pg::call([&] { return make_and_qual(filtered->conditions, condition); });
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
    for (const auto& [scan, from, conditions] : filtered_) {
        Node* time =
            split_.buckets() && are_all_buckets ? own_value(*scan, outputs_.size()).value : nullptr;
        Node* limits = time == nullptr
                           ? nullptr
                           : limits_for(split_.lineage(), time, *split_.buckets(), intervals);
        if (limits != nullptr && split_.are_buckets_formatted()) {
            limits = or_before_christ(limits, split_.lineage(), time, *split_.buckets());
        }
        from->quals = pg::call([&, index = index_of(*scan->table), conditions = conditions] {
            ChangeVarNodes(limits, 1, index, 0);
            return make_and_qual(conditions, limits);
        });
    }
    Query* query = reshape(pg::call([&] { return copy_of(split_.lineage().query()); }));
    if (model_.time_axis) {
        query = analysis::bind_ranges(query, *model_.time_axis, intervals).query;
    }

    // Pushed down to tables that are filtered, the filter would make the planner count it twice.
    Query* select = pg::call([&] {
        if (!filtered_.empty()) {
            analysis::add_fence(query);
        }
        return analysis::select_all_from(query);
    });
    filter(select);
    return select;
}

} // namespace strata

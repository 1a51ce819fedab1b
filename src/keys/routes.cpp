#include "keys/routes.h"

#include "shape/edits.h"

extern "C" {
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <rewrite/rewriteManip.h>
}

namespace strata {
namespace {

// Beyond so many combinations of choices, a query is not worth following.
constexpr int kMostWitnesses = 200;

// Guarded. COALESCE of one value with itself or with NULL, as the key of a full join becomes.
Node* simplified(Node* expression) {
    if (!IsA(expression, CoalesceExpr)) {
        return expression;
    }
    List* distinct = NIL;
    const List* arguments = castNode(CoalesceExpr, expression)->args;
    for (int n = 0; n < list_length(arguments); ++n) {
        Node* argument = simplified(static_cast<Node*>(list_nth(arguments, n)));
        distinct =
            shape::is_null_constant(argument) ? distinct : list_append_unique(distinct, argument);
    }
    return list_length(distinct) > 1
               ? expression
               : static_cast<Node*>(linitial(distinct == NIL ? arguments : distinct));
}

// Guarded. Whether a column has the very value of an expression of another table, if the equality
// holds between them.
bool is_same_value(const OpExpr* equality, Var* column, Node* other) {
    return exprType(other) == column->vartype && exprCollation(other) == column->varcollid &&
           equality->inputcollid == column->varcollid &&
           equality->opno == shape::default_equality(other) && shape::equal_means_same(other) &&
           shape::equal_means_same(pg::as_node(column));
}

// Spares a hop by taking a column from the changed row, where that row has its very value.
Node* from_changed_row(Witness& witness, const Rel& changed, Node* value) {
    std::map<Node*, Node*> replacements;
    for (Var* column : shape::columns_in(value)) {
        if (column->varno == changed.id) {
            continue;
        }
        for (const Link* link : witness.links_on({changed.id})) {
            for (int side = 0; side < 2 && !replacements.contains(pg::as_node(column)); ++side) {
                Node* own = shape::without_relabeling(link->sides[1 - side]);
                const std::set<int>& owners = link->tables[1 - side];
                if (owners.size() == 1 && owners.contains(changed.id) && pg::call([&] {
                        return equal(column, shape::without_relabeling(link->sides[side])) &&
                               is_same_value(castNode(OpExpr, link->condition), column, own);
                    })) {
                    replacements[pg::as_node(column)] = own;
                    witness.rely_on(*link);
                }
            }
        }
    }
    Node* replaced = shape::with_replacements(value, replacements);
    return pg::call([&] { return simplified(replaced); });
}

// The new table that a link leads to when it is followed from the given side, or else 0.
int leads_from(const Link& link, int side, const std::set<int>& known) {
    const std::set<int>& to = link.tables[1 - side];
    return to.size() == 1 && !known.contains(*to.begin()) && !link.tables[side].empty() &&
                   std::ranges::all_of(link.tables[side],
                                       [&](int id) { return known.contains(id); })
               ? *to.begin()
               : 0;
}

// Names the innermost thing around the changed table that is likely to have cut it off. A stage
// that an equality has been followed through is not to blame.
Obstacles explain_missing_link(Witness& witness, const shape::Shape& shape, const Rel& changed,
                               const Rel& table) {
    const auto is_passed = [&, links = witness.links_on({changed.id})](const Rel& rel) {
        return std::ranges::any_of(links, [&](const Link* link) {
            return std::ranges::any_of(tables_in(link->condition),
                                       [&](int id) { return !shape.rel(id).is_below(rel); });
        });
    };
    Obstacles stage;
    for (const Rel* rel = &changed; !table.is_below(*rel); rel = rel->parent) {
        if (rel->is_negated_in) {
            return Obstacle{Obstacle::Kind::not_in};
        }
        if (rel->kind == Rel::Kind::sublink) {
            const bool is_tied =
                rel->children.front()->level->is_correlated || !rel->equalities.empty();
            return !is_tied ? Obstacle{Obstacle::Kind::uncorrelated_subquery}
                            : Obstacle{Obstacle::Kind::no_equality, table.entry->relid};
        }
        if (stage.empty() && !rel->stages().empty() && !is_passed(*rel)) {
            stage = shape::obstacle_at(rel->stages().back());
        }
    }
    return stage.empty() ? Obstacle{Obstacle::Kind::no_equality, table.entry->relid} : stage;
}

// Searches outward from the changed row, and then keeps the hops that lead to a wanted table.
Routes hops_to(Witness& witness, const shape::Shape& shape, const Rel& changed,
               std::set<int> wanted) {
    std::set<int> known{changed.id};
    std::vector<std::pair<int, std::set<int>>> found; // each table, with those it was found from
    std::set<int> newest = known;
    for (const int table : wanted) {
        while (!known.contains(table) && !newest.empty()) {
            for (const Link* link : witness.links_on(std::exchange(newest, {}))) {
                for (int side = 0; side < 2; ++side) {
                    if (const int next = leads_from(*link, side, known);
                        next != 0 && newest.insert(next).second) {
                        found.emplace_back(next, link->tables[side]);
                    }
                }
            }
            known.insert(newest.begin(), newest.end());
        }
        if (!known.contains(table)) {
            return {.obstacles = explain_missing_link(witness, shape, changed, shape.rel(table))};
        }
    }
    for (auto step = found.rbegin(); step != found.rend(); ++step) {
        if (wanted.contains(step->first)) {
            wanted.insert(step->second.begin(), step->second.end());
        }
    }

    // A hop takes every link from the tables before it, and not only the one that it was found by.
    std::vector<Hop> hops;
    std::multimap<int, const Link*> leading_to;
    known.clear();
    for (const auto& [table, from] : found) {
        if (!wanted.contains(table)) {
            continue;
        }
        const int previous = hops.empty() ? changed.id : hops.back().table->id;
        known.insert(previous);
        for (const Link* link : witness.links_on({previous})) {
            leading_to.emplace(std::max(leads_from(*link, 0, known), leads_from(*link, 1, known)),
                               link);
        }
        Hop& hop = hops.emplace_back(Hop{&shape.rel(table), {}});
        for (auto [link, end] = leading_to.equal_range(table); link != end; ++link) {
            hop.conditions.push_back(link->second->condition);
            witness.rely_on(*link->second);
        }
    }
    return {.all = {{hops, {}}}};
}

Routes route_to(Witness& witness, const shape::Shape& shape, const Rel& changed,
                const std::vector<Target>& targets) {
    std::vector<Node*> values;
    std::set<int> wanted;
    for (const Target& target : targets) {
        Node* value = witness.value_of_target(target);
        if (value == nullptr) {
            return {.obstacles = witness.obstacles()};
        }
        values.push_back(from_changed_row(witness, changed, value));
        wanted.merge(tables_in(values.back()));
    }
    Routes found = hops_to(witness, shape, changed, wanted);
    for (Route& route : found.all) {
        route.values = values;
    }
    return found;
}

bool is_same_route(const Route& a, const Route& b) {
    const auto are_equal = [](const std::vector<Node*>& x, const std::vector<Node*>& y) {
        return std::ranges::equal(
            x, y, [](Node* m, Node* n) { return pg::call([&] { return equal(m, n); }); });
    };
    return are_equal(a.values, b.values) &&
           std::ranges::equal(a.hops, b.hops, are_equal, &Hop::conditions, &Hop::conditions);
}

// A function that reads the clock may be labelled IMMUTABLE.
bool is_of_row_alone(const Description& query, Node* condition, const Rel& table) {
    const std::vector<Node*> nodes =
        pg::find_nodes(condition, pg::Depth::this_query, [](Node*) { return true; });
    if (!query.dependencies().among(nodes).empty()) {
        return false;
    }
    const std::vector<Var*> columns = shape::columns_in(condition);
    return !columns.empty() && std::ranges::all_of(columns, [&](const Var* var) {
        return var->varlevelsup == 0 && var->varno == table.index && var->varattno > 0;
    }) && pg::call([&] {
        return !checkExprHasSubLink(condition) && !contain_mutable_functions(condition);
    });
}

} // namespace

// Takes the first alternative of every open choice. The other combinations are then those that
// differ from it in a choice that the route rests on.
Routes find_routes(const Description& query, const Rel& changed, const std::vector<Target>& targets,
                   shape::Budget& budget) try {
    Routes routes;
    std::vector<Choices> pending{{}};
    for (int witnesses = 1; !pending.empty();) {
        Choices choices = std::move(pending.back());
        pending.pop_back();
        Witness witness(query, changed, choices, budget);
        const Routes found = route_to(witness, query.shape(), changed, targets);
        if (found.obstacles.has(Obstacle::Kind::too_many_outer_joins) ||
            (found.all.empty() && !witness.is_impossible(query.shape().root()))) {
            return found;
        }
        for (const Route& route : found.all) {
            if (std::ranges::none_of(
                    routes.all, [&](const Route& known) { return is_same_route(known, route); })) {
                routes.all.push_back(route);
            }
        }
        for (const int id : witness.dependence()) {
            if (choices.contains(id)) {
                continue;
            }
            const int count = count_choices(query.shape().rel(id));
            if ((witnesses += count - 1) > kMostWitnesses) {
                return {.obstacles = Obstacle{Obstacle::Kind::too_many_outer_joins}};
            }
            for (int other = 1; other < count; ++other) {
                pending.emplace_back(choices)[id] = other;
            }
            choices[id] = 0;
        }
    }
    return routes;
} catch (const shape::Budget::Exhausted&) {
    return {.obstacles = Obstacle{Obstacle::Kind::too_intricate}};
}

// Above an outer join that pads the table, a condition is not on the table's rows any more.
std::vector<Node*> filters_on(const Description& query, const Rel& table) {
    std::vector<Node*> filters;
    for (const Rel* rel = &table; rel->parent != nullptr && rel->parent->is_join();
         rel = rel->parent) {
        const Rel& join = *rel->parent;
        if (join.kind == Rel::Kind::inner_join || (rel->is_nullable_side() && !join.is_full)) {
            std::ranges::copy_if(join.conditions, std::back_inserter(filters),
                                 [&](Node* each) { return is_of_row_alone(query, each, table); });
        }
        if (rel->is_nullable_side()) {
            break;
        }
    }
    for (Node*& filter : filters) {
        filter = pg::call([&] { return shape::copy_of(filter); });
        for (Var* var : shape::columns_in(filter)) {
            var->varno = table.id;
        }
    }
    return filters;
}

} // namespace strata

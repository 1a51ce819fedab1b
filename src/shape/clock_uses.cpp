#include "shape/clock_uses.h"

#include <span>

#include "pg/compat.h"
#include "shape/edits.h"

extern "C" {
#include <access/transam.h>
#include <nodes/makefuncs.h>
#include <optimizer/clauses.h>
#include <utils/fmgroids.h>
}

namespace strata::shape {
namespace {

struct PathSearch {
    Node* root;
    Node* wanted;
    List* path; // innermost first
};

bool path_walker(Node* node, void* context) {
    auto* search = static_cast<PathSearch*>(context);
    const bool is_found =
        node != nullptr &&
        (node == search->wanted ||
         (IsA(node, Query)
              ? node == search->root && pg::compat::walk_query(castNode(Query, node), path_walker,
                                                               context, QTW_IGNORE_JOINALIASES)
              : pg::compat::walk_expression(node, path_walker, context)));
    if (is_found && !IsA(node, List)) {
        search->path = lappend(search->path, node);
    }
    return is_found;
}

// Whether the node gives one value for one row. The planner can evaluate such a node anywhere.
bool is_scalar(Node* node) {
    switch (nodeTag(node)) {
    case T_FuncExpr:
        return !castNode(FuncExpr, node)->funcretset;
    case T_OpExpr:
        return !castNode(OpExpr, node)->opretset;
    case T_ArrayExpr:
    case T_BoolExpr:
    case T_BooleanTest:
    case T_CaseExpr:
    case T_CoalesceExpr:
    case T_CoerceToDomain:
    case T_CoerceViaIO:
    case T_CollateExpr:
    case T_Const:
    case T_DistinctExpr:
    case T_MinMaxExpr:
    case T_NullIfExpr:
    case T_NullTest:
    case T_RelabelType:
    case T_SQLValueFunction:
    case T_ScalarArrayOpExpr:
        return true;
    default:
        return false;
    }
}

// These are parts of a scalar expression, and no expressions by themselves.
bool is_scalar_part(Node* node) {
    return IsA(node, List) || IsA(node, CaseWhen) || IsA(node, NamedArgExpr);
}

bool is_boolean(Node* node) {
    return is_scalar(node) && pg::call([&] { return exprType(node); }) == BOOLOID;
}

// age(x) is measured from the last midnight.
bool is_age(Node* call) {
    return IsA(call, FuncExpr) && (castNode(FuncExpr, call)->funcid == F_AGE_TIMESTAMP ||
                                   castNode(FuncExpr, call)->funcid == F_AGE_TIMESTAMPTZ);
}

Node* make_current_date() {
    return pg::call([] {
        SQLValueFunction* today = makeNode(SQLValueFunction);
        today->op = SVFOP_CURRENT_DATE;
        today->type = DATEOID;
        today->typmod = today->location = -1;
        return as_node(today);
    });
}

// Whether the last node of a path from a query is evaluated once for each of the query's groups.
bool is_over_groups(const Level& level, std::span<Node* const> path) {
    if (level.stage(Stage::Kind::grouping) == nullptr ||
        std::ranges::any_of(path, [](Node* node) { return IsA(node, Aggref); })) {
        return false;
    }
    if (!IsA(path[1], TargetEntry)) {
        return path[1] == level.query->havingQual;
    }
    return std::ranges::count(elements<SortGroupClause>(level.query->groupClause),
                              castNode(TargetEntry, path[1])->ressortgroupref,
                              &SortGroupClause::tleSortGroupRef) == 0;
}

// Rewrites a comparison in terms of the table that its values come from.
class BoundTracer {
public:
    // One way in which an expression gets its value. A set operation has one for each arm.
    struct Source {
        const Rel* table;
        Node* value;
    };

    BoundTracer(const Shape& shape, const std::set<Node*>& influences, Budget& budget)
        : shape_(shape), influences_(influences), budget_(budget) {}

    // Empty unless every value of the expression is that of some one row of a table, or NULL.
    std::vector<Source> trace(Placed placed, const std::vector<Node*>& readings = {}) {
        std::map<Node*, Node*> replacements;
        for (Node* reading : readings) {
            replacements[reading] = reading;
        }
        const std::optional<std::vector<Node*>> leaves = leaves_of(placed.expression, readings);
        if (!leaves || leaves->empty()) {
            return {};
        }
        const bool is_one_value = std::ranges::all_of(*leaves, [&](Node* leaf) {
            return pg::call([&] { return equal(leaf, leaves->front()); });
        });
        std::vector<Source> sources = trace_leaf({placed.scope, leaves->front()});
        for (Source& source : sources) {
            for (Node* leaf : *leaves) {
                const std::vector<Source> own =
                    is_one_value ? std::vector{source} : trace_leaf({placed.scope, leaf});
                if (own.size() != 1 || own.front().table != source.table ||
                    (!is_one_value && has_passed_aggregate)) {
                    return {};
                }
                replacements[leaf] = own.front().value;
            }
            source.value = with_replacements(placed.expression, replacements);
            nodes_of(source.value); // which has grown, and is paid for by its size
        }
        return sources;
    }

    bool has_passed_aggregate = false;
    bool has_passed_grouping = false;
    bool has_passed_outer_join = false;

private:
    std::vector<Node*> nodes_of(Node* root) {
        std::vector<Node*> nodes = find_nodes(root, Depth::this_query, [](Node*) { return true; });
        std::ranges::for_each(nodes, [&](Node*) { budget_.spend(); });
        return nodes;
    }

    // The columns and aggregates of a scalar expression that has no influence but its readings.
    std::optional<std::vector<Node*>> leaves_of(Node* expression,
                                                const std::vector<Node*>& readings) {
        std::vector<Node*> leaves;
        const std::vector<Node*> nodes = nodes_of(expression);
        for (auto next = nodes.begin(); next != nodes.end();) {
            Node* node = *next;
            const bool is_leaf = IsA(node, Var) || IsA(node, Aggref);
            if (is_leaf) {
                leaves.push_back(node);
            }
            if (is_leaf || std::ranges::count(readings, node) != 0) {
                next += std::ssize(nodes_of(node));
            } else if (influences_.contains(node) || !(is_scalar(node) || is_scalar_part(node))) {
                return std::nullopt;
            } else {
                ++next;
            }
        }
        return leaves;
    }

    // The result of min() or max() is one of its arguments.
    std::vector<Source> trace_leaf(Placed leaf) {
        if (IsA(leaf.expression, Var)) {
            return trace_column(leaf.scope, castNode(Var, leaf.expression));
        }
        const Aggref* call = castNode(Aggref, leaf.expression);
        const std::string_view name = pg::call([&] { return get_func_name(call->aggfnoid); });
        if (call->aggfnoid >= FirstGenbkiObjectId || (name != "min" && name != "max") ||
            call->agglevelsup != 0) {
            return {};
        }
        has_passed_aggregate = has_passed_grouping = true;
        return trace({leaf.scope, as_node(linitial_node(TargetEntry, call->args)->expr)});
    }

    std::vector<Source> trace_column(Query* scope, const Var* column) {
        scope = shape_.ancestor(scope, column->varlevelsup);
        has_passed_grouping |= column->varlevelsup > 0 && is_grouped(scope);
        const RangeTblEntry* entry = entry_at(scope, column->varno);
        const Rel* rel = shape_.rel_of(entry);
        if (column->varattno <= 0) {
            return {};
        }
        if (Node* alias = alias_of(entry, column->varattno)) {
            return trace({scope, alias});
        }
        for (const Rel* side = rel; side != nullptr && side != shape_.level_of(scope).rel;
             side = side->parent) {
            has_passed_outer_join |= side->is_nullable_side();
        }
        if (entry->rtekind == RTE_SUBQUERY) {
            return trace_output(entry->subquery, column);
        }

        // Its rows are to be looked up by a plain query of the table.
        if (rel == nullptr || rel->kind != Rel::Kind::table || !entry->inh ||
            entry->securityQuals != NIL || rel->level->is_behind_barrier) {
            return {};
        }
        return {{rel, as_node(pg::call([&] {
                     return makeVar(1, column->varattno, column->vartype, column->vartypmod,
                                    column->varcollid, 0);
                 }))}};
    }

    std::vector<Source> trace_output(Query* subquery, const Var* column) {
        std::vector<Source> sources;
        for (const Placed output : outputs_of(subquery, column->varattno)) {
            has_passed_grouping |= is_grouped(output.scope);
            const std::vector<Source> own = trace(output);
            if (own.empty() ||
                pg::call([&] { return exprType(output.expression); }) != column->vartype) {
                return {};
            }
            sources.insert(sources.end(), own.begin(), own.end());
        }
        return sources;
    }

    bool is_grouped(const Query* query) const {
        return shape_.level_of(query).stage(Stage::Kind::grouping) != nullptr;
    }

    const Shape& shape_;
    const std::set<Node*>& influences_;
    Budget& budget_;
};

class ClockSearch {
public:
    ClockSearch(const Shape& shape, const Dependencies& dependencies)
        : shape_(shape), budget_(shape) {
        for (const Influence& each : dependencies.influences) {
            influences_.insert(each.node);
            if (each.kind != Influence::Kind::clock) {
                others_.insert(each.node);
            }
        }
    }

    // The reading that the last node of the path belongs to, or null.
    Node* reading_on(const std::vector<Node*>& path) const {
        Node* reading = nullptr;
        for (auto node = path.rbegin(); node != path.rend() && is_of_clock_alone(*node); ++node) {
            reading = is_scalar(*node) ? *node : reading;
        }
        return reading;
    }

    // The position on the path of the nearest condition around the reading, or 0.
    static std::size_t comparison_on(const std::vector<Node*>& path, Node* reading) {
        std::size_t at = std::ranges::find(path, reading) - path.begin();
        do {
            --at;
        } while (!is_boolean(path[at]) && (is_scalar(path[at]) || is_scalar_part(path[at])));
        return is_boolean(path[at]) && !IsA(path[at], BoolExpr) ? at : 0;
    }

    // The bounds that the last node of the path makes. `calls` are the clock's within it.
    std::vector<MovingBound> bounds_of(const Level& level, std::span<Node* const> path,
                                       const std::vector<Node*>& calls) try {
        std::vector<Node*> readings;
        for (Node* call : calls) {
            Node* reading = reading_on(path_to(path.back(), call));
            if (reading != nullptr && std::ranges::count(readings, reading) == 0) {
                readings.push_back(reading);
            }
        }
        BoundTracer tracer(shape_, influences_, budget_);
        std::vector<MovingBound> bounds;
        for (const auto& [table, comparison] : tracer.trace({level.query, path.back()}, readings)) {
            bounds.push_back({table, comparison, readings,
                              tracer.has_passed_grouping || is_over_groups(level, path)});

            // The NULLs that these make up are no row's, so time must not change their answer.
            if ((tracer.has_passed_outer_join || bounds.back().is_after_grouping) &&
                pg::call([&] { return contain_nonstrict_functions(bounds.back().comparison); })) {
                return {};
            }
        }
        return bounds;
    } catch (const Budget::Exhausted&) {
        return {};
    }

private:
    bool is_of_clock_alone(Node* root) const {
        return find_nodes(root, Depth::this_query,
                          [&](Node* node) {
                              return others_.contains(node) ||
                                     !(is_scalar(node) || is_scalar_part(node));
                          })
            .empty();
    }

    const Shape& shape_;
    Budget budget_;
    std::set<Node*> influences_;
    std::set<Node*> others_; // those that are not the clock
};

} // namespace

ClockUses::ClockUses(const Shape& shape, const Dependencies& dependencies) {
    for (const Influence& each : dependencies.influences) {
        if (each.kind == Influence::Kind::clock) {
            calls_.insert(each.node);
        }
    }
    if (calls_.empty()) {
        return;
    }
    ClockSearch search(shape, dependencies);
    std::set<Node*> comparisons; // that have made bounds
    for (const Level& level : shape.levels()) {
        for (Node* call : calls_in(as_node(level.query))) {
            const std::vector<Node*> path = path_to(as_node(level.query), call);
            Node* reading = search.reading_on(path);
            const std::size_t at = reading == nullptr ? 0 : search.comparison_on(path, reading);
            if (at != 0 && !comparisons.contains(path[at])) {
                for (const MovingBound& bound :
                     search.bounds_of(level, std::span(path).first(at + 1), calls_in(path[at]))) {
                    bounds_.push_back(bound);
                    comparisons.insert(path[at]);
                }
            }
            if (at != 0 && comparisons.contains(path[at])) {
                continue;
            }
            if (reading == nullptr && is_age(call)) {
                reading = *calls_.insert(make_current_date()).first;
            }
            free_calls_.push_back({call, reading, &level});
        }
    }
}

std::vector<Node*> ClockUses::calls_in(Node* expression) const {
    return find_nodes(expression, Depth::this_query,
                      [&](Node* node) { return calls_.contains(node); });
}

bool ClockUses::reads_freely(Node* expression) const {
    return !find_nodes(expression, Depth::all_queries, [&](Node* node) {
                return std::ranges::count(free_calls_, node, &FreeCall::call) != 0;
            }).empty();
}

bool ClockUses::reads_freely(const Level& level) const {
    return std::ranges::count(free_calls_, &level, &FreeCall::level) != 0;
}

std::vector<Node*> path_to(Node* root, Node* node) {
    PathSearch search{root, node, NIL};
    pg::call([&] { path_walker(root, &search); });
    std::vector<Node*> path = elements<Node>(search.path);
    std::ranges::reverse(path);
    return path;
}

} // namespace strata::shape

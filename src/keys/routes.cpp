#include "keys/routes.h"

#include "keys/trees.h"
#include "pg/relation.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <parser/parse_coerce.h>
}

namespace strata {
namespace {

using Kind = Part::Kind;

// Beyond so many combinations of choices, a query is not worth following.
constexpr int kMostWitnesses = 200;

constexpr const char* kSeveralSpellings =
    "the key is computed from a value that has several spellings";

// For an outer join. For a set operation, a choice is the number of an arm.
constexpr int kPaired = 0;
constexpr int kSecondIsNull = 1;
constexpr int kFirstIsNull = 2;

using Choices = std::map<int, int>; // by the part's id; a missing one is 0
using Dependence = std::set<int>;   // the parts whose choice something rests on

int count_choices(const Part& part) {
    return part.kind == Kind::set_operation ? static_cast<int>(part.children.size())
           : part.is_full                   ? 3
                                            : 2;
}

// An equality of the witness, with each side in terms of tables' columns.
struct Link {
    Node* condition;
    std::array<Node*, 2> sides;
    std::array<std::set<int>, 2> tables;
    Dependence dependence;
};

// The collation under which a value is compared by its type's own equality, if that is all that is
// done with it. Then an equal value may serve as well.
using Comparison = std::optional<Oid>;

// Guarded. An operator such as *= tells apart what its type's own equality does not.
Comparison comparison_by(const OpExpr* equality, Node* argument) {
    return equality_ops_are_compatible(equality->opno, default_equality(argument))
               ? Comparison(equality->inputcollid)
               : std::nullopt;
}

// Guarded. Whether two values of the expression that are equal are so in the comparison too.
bool stay_equal(Node* expression, Comparison comparison) {
    const Oid own = exprCollation(expression);
    return comparison &&
           (own == InvalidOid || own == *comparison || get_collation_isdeterministic(own));
}

// An operand of a set operation is an arm, or a further set operation.
bool has_arm(Node* operand, const Part& arm) {
    return !pg::find_nodes(operand, pg::Depth::this_query, [&](Node* node) {
                return IsA(node, RangeTblRef) &&
                       analysis::entry_at(arm.parent->query,
                                          castNode(RangeTblRef, node)->rtindex) == arm.entry;
            }).empty();
}

// An expression with the type and the collation of a column of an operand that has the arm.
Node* column_of_operand(Node* operand, const Part& arm, AttrNumber column) {
    if (IsA(operand, RangeTblRef)) {
        return analysis::output_at(arm.query, column);
    }
    const SetOperationStmt* operation = castNode(SetOperationStmt, operand);
    return pg::as_node(pg::call([&] {
        return makeNullConst(list_nth_oid(operation->colTypes, column - 1),
                             list_nth_int(operation->colTypmods, column - 1),
                             list_nth_oid(operation->colCollations, column - 1));
    }));
}

// Guarded. COALESCE of one value with itself or with NULL, as the key of a full join becomes.
Node* simplified(Node* expression) {
    if (!IsA(expression, CoalesceExpr)) {
        return expression;
    }
    List* distinct = NIL;
    const List* arguments = castNode(CoalesceExpr, expression)->args;
    for (int n = 0; n < list_length(arguments); ++n) {
        Node* argument = simplified(static_cast<Node*>(list_nth(arguments, n)));
        distinct = is_null_constant(argument) ? distinct : list_append_unique(distinct, argument);
    }
    return list_length(distinct) > 1
               ? expression
               : static_cast<Node*>(linitial(distinct == NIL ? arguments : distinct));
}

// The witnesses that one combination of choices gives.
class Witness {
public:
    Witness(const Lineage& lineage, const Part& changed, const Choices& choices)
        : lineage_(lineage), changed_(changed), choices_(choices) {}

    // Nothing if the targets cannot be found, or if there is no such witness.
    std::optional<Route> route_to(const std::vector<Target>& targets);

    bool is_impossible();
    const std::string& obstacle() const { return obstacle_; }

    // All the choices that the answers so far rest on.
    const Dependence& dependence() const { return dependence_; }

private:
    bool holds_change(const Part& part) const { return changed_.is_below(part); }
    int choice_at(const Part& part, Dependence& dependence) const;
    bool is_padded(const Part& side, Dependence& dependence) const;
    bool is_present(const Part& part, Dependence& dependence) const;
    bool has_equalities_of(const Part& part, Dependence& dependence) const;

    // These return null for what does not follow from the witness.
    Node* value_of(Node* expression, Query* scope, const Part& seen_from, Comparison comparison,
                   Dependence& dependence);
    Node* value_of_column(Var* var, Query* scope, const Part& seen_from, Comparison comparison,
                          Dependence& dependence);
    Node* value_of_output(const Part& select, AttrNumber column, Comparison comparison,
                          Dependence& dependence);
    Node* value_of_operand(Node* operand, const Part& arm, AttrNumber column, Comparison comparison,
                           Dependence& dependence);
    Node* value_of_target(const Target& target);
    Node* give_up(const std::string& obstacle);

    void gather_links(const Part& part);
    Node* from_changed_row(Node* value);
    std::optional<std::vector<Hop>> hops_to(std::set<int> wanted);
    std::string explain_missing_link(const Part& table) const;

    const Lineage& lineage_;
    const Part& changed_;
    const Choices& choices_;
    std::vector<Link> links_;
    Dependence dependence_;
    std::string obstacle_;
};

int Witness::choice_at(const Part& part, Dependence& dependence) const {
    dependence.insert(part.id);
    const auto found = choices_.find(part.id);
    return found == choices_.end() ? 0 : found->second;
}

// Whether the outer join above gives NULLs for this side.
bool Witness::is_padded(const Part& side, Dependence& dependence) const {
    return side.is_nullable_side() &&
           choice_at(*side.parent, dependence) ==
               (side.parent->children.back() == &side ? kSecondIsNull : kFirstIsNull);
}

// Whether the witness has a row of the part. It always has of those that hold the changed row: if
// such a side is padded, the witness is the partner that lost or gained its null-extended row.
bool Witness::is_present(const Part& part, Dependence& dependence) const {
    for (const Part* child = &part; !holds_change(*child); child = child->parent) {
        const Part& parent = *child->parent;
        const bool is_other_arm =
            parent.kind == Kind::set_operation &&
            (holds_change(parent) || parent.children[choice_at(parent, dependence)] != child);
        if (is_other_arm || child->kind == Kind::sublink || is_padded(*child, dependence) ||
            std::ranges::any_of(child->stages, &Stage::invents_rows)) {
            return false;
        }
    }
    return true;
}

bool Witness::has_equalities_of(const Part& part, Dependence& dependence) const {
    const auto is_missing = [&](const Part* side) {
        return !holds_change(*side) && is_padded(*side, dependence);
    };
    return is_present(part, dependence) &&
           (part.kind != Kind::outer_join || std::ranges::none_of(part.children, is_missing));
}

Node* Witness::give_up(const std::string& obstacle) {
    obstacle_ = obstacle;
    return nullptr;
}

Node* Witness::value_of(Node* expression, Query* scope, const Part& seen_from,
                        Comparison comparison, Dependence& dependence) {
    pg::call([] { check_stack_depth(); });
    const auto is_leaf = [](Node* node) {
        return IsA(node, Var) || IsA(node, Param) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
               IsA(node, GroupingFunc) || IsA(node, SubLink) ||
               (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcretset) ||
               (IsA(node, OpExpr) && castNode(OpExpr, node)->opretset) ||
               analysis::parameter_of(node) != analysis::Parameter::none;
    };
    std::map<Node*, Node*> values;
    for (Node* leaf : pg::find_nodes(expression, pg::Depth::this_query, is_leaf)) {
        const Comparison of_leaf = leaf == expression ? comparison : std::nullopt;
        Node*& value = values[leaf];
        if (IsA(leaf, Var)) {
            value = value_of_column(castNode(Var, leaf), scope, seen_from, of_leaf, dependence);
        } else if (IsA(leaf, Param) && seen_from.kind == Kind::sublink) {
            value = value_of_output(*seen_from.children.front(),
                                    static_cast<AttrNumber>(castNode(Param, leaf)->paramid),
                                    of_leaf, dependence);
        } else {
            give_up("the key is computed from more than one row");
        }
        if (value == nullptr) {
            return nullptr;
        }
    }
    return with_replacements(expression, values);
}

Node* Witness::value_of_column(Var* var, Query* scope, const Part& seen_from, Comparison comparison,
                               Dependence& dependence) {
    scope = lineage_.tree().ancestor(scope, var->varlevelsup);
    const RangeTblEntry* entry = analysis::entry_at(scope, var->varno);
    if (var->varattno <= 0) {
        return give_up("the key comes from a whole row or a system column");
    }
    if (Node* alias = analysis::alias_of(entry, var->varattno)) {
        return value_of(alias, scope, seen_from, comparison, dependence);
    }
    const Part* part = lineage_.part_of(entry);
    if (part == nullptr || part->kind == Kind::opaque) {
        return give_up("the key comes from a function, VALUES or a recursive CTE");
    }
    for (const Part* side = part; !seen_from.is_below(*side->parent); side = side->parent) {
        if (is_padded(*side, dependence)) {
            return pg::as_node(pg::call(
                [&] { return makeNullConst(var->vartype, var->vartypmod, var->varcollid); }));
        }
    }
    if (part->kind != Kind::table) {
        return value_of_output(*part, var->varattno, comparison, dependence);
    }
    return pg::as_node(pg::call([&] {
        return makeVar(part->id, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);
    }));
}

// A change passes through a select only to the rows that share its keys with the changed one. A
// select that is merely joined has some row below it for each of its own, whatever its stages.
Node* Witness::value_of_output(const Part& select, AttrNumber column, Comparison comparison,
                               Dependence& dependence) {
    Node* output = analysis::output_at(select.query, column);
    if (holds_change(select) || select.query->groupingSets != NIL) {
        const Following following = how_it_follows(select, output, &obstacle_);
        if (following == Following::not_at_all) {
            return nullptr;
        }
        if (following == Following::up_to_equality &&
            !pg::call([&] { return stay_equal(output, comparison); })) {
            return give_up(kSeveralSpellings);
        }
    }
    if (select.kind == Kind::select) {
        return value_of(output, select.query, select, comparison, dependence);
    }
    const auto changed_arm =
        std::ranges::find_if(select.children, [&](const Part* arm) { return holds_change(*arm); });
    const Part& arm = changed_arm != select.children.end()
                          ? **changed_arm
                          : *select.children[choice_at(select, dependence)];
    return value_of_operand(select.query->setOperations, arm, column, comparison, dependence);
}

// Each operation on the arm's way up has a type and a collation of its own. An integer that passes
// through real is rounded, though the result be double precision.
Node* Witness::value_of_operand(Node* operand, const Part& arm, AttrNumber column,
                                Comparison comparison, Dependence& dependence) {
    if (IsA(operand, RangeTblRef)) {
        return value_of_output(arm, column, comparison, dependence);
    }
    const SetOperationStmt* operation = castNode(SetOperationStmt, operand);
    Node* output = column_of_operand(operand, arm, column);
    if (holds_change(arm) && !is_union_all(operation) &&
        !pg::call([&] { return equal_means_same(output) || stay_equal(output, comparison); })) {
        return give_up(kSeveralSpellings);
    }
    Node* inner = has_arm(operation->larg, arm) ? operation->larg : operation->rarg;
    Node* input = column_of_operand(inner, arm, column);
    const Oid type = pg::call([&] { return exprType(output); });
    const bool is_cast = type != pg::call([&] { return exprType(input); });
    Node* value =
        value_of_operand(inner, arm, column, is_cast ? std::nullopt : comparison, dependence);
    return value == nullptr || !is_cast
               ? value
               : pg::call([&] { return coerce_to_common_type(nullptr, value, type, "UNION"); });
}

Node* Witness::value_of_target(const Target& target) {
    if (target.table == nullptr) {
        Node* output = analysis::output_at(lineage_.query(), target.column);
        return value_of_output(lineage_.root(), target.column,
                               pg::call([&] { return exprCollation(output); }), dependence_);
    }
    if (!is_present(*target.table, dependence_)) {
        return give_up("a row need not have a partner with a time");
    }
    return pg::as_node(pg::call([&] {
        Var* var = makeVar(target.table->id, target.column, InvalidOid, -1, InvalidOid, 0);
        get_atttypetypmodcoll(target.table->entry->relid, target.column, &var->vartype,
                              &var->vartypmod, &var->varcollid);
        return var;
    }));
}

void Witness::gather_links(const Part& part) {
    for (const OpExpr* equality : part.equalities) {
        Link link{};
        if (!has_equalities_of(part, link.dependence)) {
            break;
        }
        for (int side = 0; side < 2; ++side) {
            auto* argument = static_cast<Node*>(list_nth(equality->args, side));
            const Comparison comparison =
                pg::call([&] { return comparison_by(equality, argument); });
            link.sides[side] = value_of(argument, part.query, part, comparison, link.dependence);
            link.tables[side] = tables_in(link.sides[side]);
        }
        if (link.sides[0] != nullptr && link.sides[1] != nullptr) {
            link.condition = pg::as_node(pg::call([&] {
                OpExpr* condition = copy_of(equality);
                condition->args = lappend(lappend(NIL, link.sides[0]), link.sides[1]);
                return condition;
            }));
            links_.push_back(std::move(link));
        }
    }
    for (const Part* child : part.children) {
        gather_links(*child);
    }
}

// Spares a hop by taking a column from the changed row, where that row has its very value.
Node* Witness::from_changed_row(Node* value) {
    std::map<Node*, Node*> replacements;
    for (Var* column : columns_in(value)) {
        for (const Link& link : links_) {
            for (int side = 0; side < 2 && !replacements.contains(pg::as_node(column)); ++side) {
                Node* own = without_relabeling(link.sides[1 - side]);
                const bool is_same =
                    link.tables[1 - side] == std::set{changed_.id} &&
                    column->varno != changed_.id && pg::call([&] {
                        const OpExpr* equality = castNode(OpExpr, link.condition);
                        return equal(column, without_relabeling(link.sides[side])) &&
                               exprType(own) == column->vartype &&
                               exprCollation(own) == column->varcollid &&
                               equality->inputcollid == column->varcollid &&
                               equality->opno == default_equality(own) && equal_means_same(own) &&
                               equal_means_same(pg::as_node(column));
                    });
                if (is_same) {
                    replacements[pg::as_node(column)] = own;
                    dependence_.insert(link.dependence.begin(), link.dependence.end());
                }
            }
        }
    }
    Node* replaced = with_replacements(value, replacements);
    return pg::call([&] { return simplified(replaced); });
}

// Searches outward from the changed row, and then keeps the hops that lead to a wanted table.
std::optional<std::vector<Hop>> Witness::hops_to(std::set<int> wanted) {
    // The new table that a link leads to when it is followed from the given side, or else 0.
    const auto leads_from = [](const Link& link, int side, const std::set<int>& known) {
        const std::set<int>& to = link.tables[1 - side];
        return !link.tables[side].empty() && std::ranges::includes(known, link.tables[side]) &&
                       to.size() == 1 && !known.contains(*to.begin())
                   ? *to.begin()
                   : 0;
    };
    std::set<int> known{changed_.id};
    std::vector<std::pair<int, std::set<int>>> found; // each table, with those it was found from
    for (std::size_t count = 0; count != known.size();) {
        const std::set<int> before = known;
        count = before.size();
        for (const Link& link : links_) {
            for (int side = 0; side < 2; ++side) {
                if (const int table = leads_from(link, side, before);
                    table != 0 && known.insert(table).second) {
                    found.emplace_back(table, link.tables[side]);
                }
            }
        }
    }
    for (const int table : wanted) {
        if (!known.contains(table)) {
            give_up(explain_missing_link(lineage_.part(table)));
            return std::nullopt;
        }
    }
    for (auto step = found.rbegin(); step != found.rend(); ++step) {
        if (wanted.contains(step->first)) {
            wanted.insert(step->second.begin(), step->second.end());
        }
    }

    std::vector<Hop> hops;
    known = {changed_.id};
    for (const auto& [table, from] : found) {
        if (!wanted.contains(table)) {
            continue;
        }
        Hop& hop = hops.emplace_back(Hop{&lineage_.part(table), {}});
        for (const Link& link : links_) {
            if (leads_from(link, 0, known) == table || leads_from(link, 1, known) == table) {
                hop.conditions.push_back(link.condition);
                dependence_.insert(link.dependence.begin(), link.dependence.end());
            }
        }
        known.insert(table);
    }
    return hops;
}

// Names the innermost thing around the changed table that is likely to have cut it off.
std::string Witness::explain_missing_link(const Part& table) const {
    std::string stage;
    for (const Part* part = &changed_; !table.is_below(*part); part = part->parent) {
        if (part->kind == Kind::sublink) {
            return part->is_negated_in ? "NOT IN depends on every row of its subquery"
                                       : "it is read in an uncorrelated subquery";
        }
        if (stage.empty() && !part->stages.empty()) {
            stage = part->stages.back().obstacle;
        }
    }
    return stage.empty() ? fmt("no equality joins it to \"{}\"", pg::name_of(table.entry->relid))
                         : stage;
}

std::optional<Route> Witness::route_to(const std::vector<Target>& targets) {
    gather_links(lineage_.root());
    Route route;
    std::set<int> wanted;
    for (const Target& target : targets) {
        Node* value = value_of_target(target);
        if (value == nullptr) {
            return std::nullopt;
        }
        route.values.push_back(from_changed_row(value));
        wanted.merge(tables_in(route.values.back()));
    }
    std::optional<std::vector<Hop>> hops = hops_to(wanted);
    if (!hops) {
        return std::nullopt;
    }
    route.hops = std::move(*hops);
    return route;
}

// No row passes an equality with a padded column.
bool Witness::is_impossible() {
    for (const Link& link : links_) {
        if (std::ranges::any_of(link.sides, is_null_constant)) {
            dependence_ = link.dependence;
            return true;
        }
    }
    return false;
}

bool is_same_route(const Route& a, const Route& b) {
    const auto are_equal = [](const std::vector<Node*>& x, const std::vector<Node*>& y) {
        return std::ranges::equal(
            x, y, [](Node* m, Node* n) { return pg::call([&] { return equal(m, n); }); });
    };
    return are_equal(a.values, b.values) &&
           std::ranges::equal(a.hops, b.hops, are_equal, &Hop::conditions, &Hop::conditions);
}

} // namespace

// Takes the first alternative of every open choice. The other combinations are then those that
// differ from it in a choice that the route rests on.
Routes find_routes(const Lineage& lineage, const Part& changed,
                   const std::vector<Target>& targets) {
    Routes routes;
    std::vector<Choices> pending{{}};
    for (int count = 0; !pending.empty(); ++count) {
        if (count == kMostWitnesses) {
            return {.obstacle = "the query has too many outer joins and unions"};
        }
        Choices choices = std::move(pending.back());
        pending.pop_back();
        Witness witness(lineage, changed, choices);
        const std::optional<Route> route = witness.route_to(targets);
        if (!route && !witness.is_impossible()) {
            return {.obstacle = witness.obstacle()};
        }
        if (route && std::ranges::none_of(routes.all, [&](const Route& known) {
                return is_same_route(known, *route);
            })) {
            routes.all.push_back(*route);
        }
        for (const int id : witness.dependence()) {
            if (choices.contains(id)) {
                continue;
            }
            for (int other = 1; other < count_choices(lineage.part(id)); ++other) {
                pending.emplace_back(choices)[id] = other;
            }
            choices[id] = 0;
        }
    }
    return routes;
}

std::vector<Var*> columns_in(Node* expression) {
    std::vector<Var*> columns;
    for (Node* node : pg::find_nodes(expression, pg::Depth::this_query,
                                     [](Node* node) { return IsA(node, Var); })) {
        columns.push_back(castNode(Var, node));
    }
    return columns;
}

std::set<int> tables_in(Node* expression) {
    std::set<int> tables;
    for (const Var* column : columns_in(expression)) {
        tables.insert(column->varno);
    }
    return tables;
}

} // namespace strata

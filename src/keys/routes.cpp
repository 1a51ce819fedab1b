#include "keys/routes.h"

#include "shape/edits.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <parser/parse_coerce.h>
}

namespace strata {
namespace {

using Kind = Rel::Kind;
using Cause = Obstacle::Kind;

// Beyond so many combinations of choices, a query is not worth following.
constexpr int kMostWitnesses = 200;

// Each full join that a value passes trebles them, so five are known to be too many.
constexpr int kMostFullJoins = 4;

// For an outer join. For a set operation, a choice is the number of an arm.
constexpr int kPaired = 0;
constexpr int kSecondIsNull = 1;
constexpr int kFirstIsNull = 2;

using Choices = std::map<int, int>; // by the rel's id; a missing one is 0
using Dependence = std::set<int>;   // the rels whose choice something rests on

int count_choices(const Rel& rel) {
    return rel.kind == Kind::set_operation ? static_cast<int>(rel.children.size())
           : rel.is_full                   ? 3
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
    return equality_ops_are_compatible(equality->opno, shape::default_equality(argument))
               ? Comparison(equality->inputcollid)
               : std::nullopt;
}

// Guarded. Whether two values of the expression that are equal are so in the comparison too.
bool stay_equal(Node* expression, Comparison comparison) {
    const Oid own = exprCollation(expression);
    return comparison &&
           (own == InvalidOid || own == *comparison || get_collation_isdeterministic(own));
}

// An expression with the type and the collation of a column, once it has come so far up from the
// arm: as the result of the arm's operation number `step`, or of the arm itself if there is no such
// one.
Node* column_above(const Rel& arm, std::size_t step, AttrNumber column) {
    if (step == arm.operations.size()) {
        return shape::output_at(arm.query(), column);
    }
    const SetOperationStmt* operation = arm.operations[step];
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
        distinct =
            shape::is_null_constant(argument) ? distinct : list_append_unique(distinct, argument);
    }
    return list_length(distinct) > 1
               ? expression
               : static_cast<Node*>(linitial(distinct == NIL ? arguments : distinct));
}

// Guarded. Whether a column has the very value of an expression of another table, if the equality
// holds between them. Equal values of character(3) and character(5) differ in their padding.
bool is_same_value(const OpExpr* equality, Var* column, Node* other) {
    return exprType(other) == column->vartype && exprCollation(other) == column->varcollid &&
           equality->inputcollid == column->varcollid &&
           equality->opno == shape::default_equality(other) && shape::equal_means_same(other) &&
           shape::equal_means_same(pg::as_node(column)) &&
           (column->vartype != BPCHAROID || exprTypmod(other) == column->vartypmod);
}

// The witnesses that one combination of choices gives. Equalities are looked at only as the search
// comes to them, so a route costs what lies along it, and not the whole query.
class Witness {
public:
    Witness(const Description& query, const Rel& changed, const Choices& choices,
            shape::Budget& budget)
        : shape_(query.shape()), origins_(query.origins()), changed_(changed), choices_(choices),
          budget_(budget) {}

    Routes route_to(const std::vector<Target>& targets);

    // Whether there is no such witness, going by the equalities of the rel and of those below it.
    bool is_impossible(const Rel& rel);

    // All the choices that the answers so far rest on.
    const Dependence& dependence() const { return dependence_; }

private:
    bool holds_change(const Rel& rel) const { return changed_.is_below(rel); }
    int choice_at(const Rel& rel, Dependence& dependence) const;
    const Rel& arm_of(const Rel& set_operation, Dependence& dependence) const;
    bool is_padded(const Rel& side, Dependence& dependence) const;
    bool is_present(const Rel& rel, Dependence& dependence) const;
    bool has_equalities_of(const Rel& rel, Dependence& dependence) const;

    // These return null for what does not follow from the witness.
    Node* value_of(Node* expression, Query* scope, const Rel& seen_from, Comparison comparison,
                   Dependence& dependence);
    Node* value_of_column(Var* var, Query* scope, const Rel& seen_from, Comparison comparison,
                          Dependence& dependence);
    Node* value_of_output(const Rel& select, AttrNumber column, Comparison comparison,
                          Dependence& dependence);
    Node* value_through_stages(const Rel& select, AttrNumber column, Comparison comparison,
                               Dependence& dependence);
    Node* value_above_arm(const Rel& arm, std::size_t step, AttrNumber column,
                          Comparison comparison, Dependence& dependence);
    Node* value_of_target(const Target& target);
    Node* give_up(Obstacles obstacles);

    // Null if the witness need not satisfy the equality, or if its sides do not follow.
    const Link* link_of(shape::Equality equality);
    std::vector<const Link*> links_on(const std::set<int>& tables);
    Node* from_changed_row(Node* value);
    std::optional<std::vector<Hop>> hops_to(std::set<int> wanted);
    Obstacles explain_missing_link(const Rel& table);

    const shape::Shape& shape_;
    const shape::Origins& origins_;
    const Rel& changed_;
    const Choices& choices_;
    shape::Budget& budget_;
    std::map<shape::Equality, std::optional<Link>> links_;
    std::map<std::tuple<int, AttrNumber, Comparison>, std::pair<Node*, Dependence>> outputs_;
    std::map<const Node*, std::int64_t>
        widths_; // of values: how many columns they are written with
    Dependence dependence_;
    Obstacles obstacles_; // to the value that last failed
};

int Witness::choice_at(const Rel& rel, Dependence& dependence) const {
    dependence.insert(rel.id);
    const auto found = choices_.find(rel.id);
    return found == choices_.end() ? 0 : found->second;
}

// The arm that the witness has a row of.
const Rel& Witness::arm_of(const Rel& set_operation, Dependence& dependence) const {
    return holds_change(set_operation)
               ? set_operation.child_toward(changed_)
               : *set_operation.children[choice_at(set_operation, dependence)];
}

// Whether the outer join above gives NULLs for this side.
bool Witness::is_padded(const Rel& side, Dependence& dependence) const {
    return side.is_nullable_side() &&
           choice_at(*side.parent, dependence) ==
               (side.parent->children.back() == &side ? kSecondIsNull : kFirstIsNull);
}

// Whether the witness has a row of the rel. It always has of those that hold the changed row: if
// such a side is padded, the witness is the partner that lost or gained its null-extended row.
bool Witness::is_present(const Rel& rel, Dependence& dependence) const {
    for (const Rel* child = &rel; !holds_change(*child); child = child->parent) {
        const bool is_other_arm = child->parent->kind == Kind::set_operation &&
                                  &arm_of(*child->parent, dependence) != child;
        if (is_other_arm || child->kind == Kind::sublink || is_padded(*child, dependence) ||
            std::ranges::any_of(child->stages(), &shape::Stage::invents_rows)) {
            return false;
        }
    }
    return true;
}

bool Witness::has_equalities_of(const Rel& rel, Dependence& dependence) const {
    const auto is_missing = [&](const Rel* side) {
        return !holds_change(*side) && is_padded(*side, dependence);
    };
    return is_present(rel, dependence) &&
           (rel.kind != Kind::outer_join || std::ranges::none_of(rel.children, is_missing));
}

Node* Witness::give_up(Obstacles obstacles) {
    obstacles_ = std::move(obstacles);
    return nullptr;
}

// A value that uses a column three times, at each of a dozen levels, is written with that column
// half a million times. Its pieces are shared here, but they would not be in a plan.
Node* Witness::value_of(Node* expression, Query* scope, const Rel& seen_from, Comparison comparison,
                        Dependence& dependence) {
    budget_.spend();
    const auto is_leaf = [](Node* node) {
        return IsA(node, Var) || IsA(node, Param) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
               IsA(node, GroupingFunc) || IsA(node, SubLink) ||
               (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcretset) ||
               (IsA(node, OpExpr) && castNode(OpExpr, node)->opretset) ||
               shape::parameter_of(node) != shape::Parameter::none;
    };
    std::map<Node*, Node*> values;
    std::int64_t width = 0;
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
            give_up(Obstacle{Cause::key_of_many_rows});
        }
        if (value == nullptr) {
            return nullptr;
        }
        width += widths_.try_emplace(value, 1).first->second;
    }
    if (width > shape_.size()) {
        return give_up(Obstacle{Cause::too_intricate});
    }
    Node* result = shape::with_replacements(expression, values);
    widths_.try_emplace(result, width);
    return result;
}

Node* Witness::value_of_column(Var* var, Query* scope, const Rel& seen_from, Comparison comparison,
                               Dependence& dependence) {
    scope = shape_.ancestor(scope, var->varlevelsup);
    const RangeTblEntry* entry = shape::entry_at(scope, var->varno);
    if (var->varattno <= 0) {
        return give_up(Obstacle{Cause::key_of_whole_row});
    }
    if (Node* alias = shape::alias_of(entry, var->varattno)) {
        return value_of(alias, scope, seen_from, comparison, dependence);
    }
    const Rel* rel = shape_.rel_of(entry);
    if (rel == nullptr || rel->kind == Kind::other) {
        return give_up(Obstacle{Cause::key_of_no_table});
    }
    int full_joins = 0;
    for (const Rel* side = rel; !seen_from.is_below(*side->parent); side = side->parent) {
        if (side->parent->is_full && ++full_joins > kMostFullJoins) {
            return give_up(Obstacle{Cause::too_many_outer_joins});
        }
        if (is_padded(*side, dependence)) {
            return pg::as_node(pg::call(
                [&] { return makeNullConst(var->vartype, var->vartypmod, var->varcollid); }));
        }
    }
    if (rel->kind != Kind::table) {
        return value_of_output(*rel, var->varattno, comparison, dependence);
    }
    return pg::as_node(pg::call([&] {
        return makeVar(rel->id, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);
    }));
}

Node* Witness::value_of_output(const Rel& select, AttrNumber column, Comparison comparison,
                               Dependence& dependence) {
    auto& [value, rests_on] = outputs_[{select.id, column, comparison}];
    if (value == nullptr) {
        value = value_through_stages(select, column, comparison, rests_on);
    }
    dependence.insert(rests_on.begin(), rests_on.end());
    return value;
}

// A change passes through a select only to the rows that share its keys with the changed one. A
// select that is merely joined has some row below it for each of its own, whatever its stages.
Node* Witness::value_through_stages(const Rel& select, AttrNumber column, Comparison comparison,
                                    Dependence& dependence) {
    Node* output = shape::output_at(select.query(), column);
    Obstacles found;
    if (holds_change(select) || select.query()->groupingSets != NIL) {
        for (const shape::Stage& stage : select.stages()) {
            const shape::Following following = shape::how_it_follows(stage, output);
            if (following == shape::Following::not_at_all) {
                found.add(shape::obstacle_at(stage));
                pg::assume(!found.empty(), "a set operation has its whole output for a key");
            } else if (following == shape::Following::up_to_equality &&
                       !pg::call([&] { return stay_equal(output, comparison); })) {
                found.add(Obstacle{Cause::key_with_several_spellings});
            }
        }
    }
    if (!found.empty()) {
        return give_up(found);
    }
    return select.kind == Kind::select
               ? value_of(output, select.query(), select, comparison, dependence)
               : value_above_arm(arm_of(select, dependence), 0, column, comparison, dependence);
}

// Each operation on the arm's way up has a type and a collation of its own. An integer that passes
// through real is rounded, though the result be double precision.
Node* Witness::value_above_arm(const Rel& arm, std::size_t step, AttrNumber column,
                               Comparison comparison, Dependence& dependence) {
    if (step == arm.operations.size()) {
        return value_of_output(arm, column, comparison, dependence);
    }
    budget_.spend();
    Node* output = column_above(arm, step, column);
    if (holds_change(arm) && !shape::is_union_all(arm.operations[step]) && !pg::call([&] {
            return shape::equal_means_same(output) || stay_equal(output, comparison);
        })) {
        return give_up(Obstacle{Cause::key_with_several_spellings});
    }
    Node* input = column_above(arm, step + 1, column);
    const Oid type = pg::call([&] { return exprType(output); });
    const bool is_cast = type != pg::call([&] { return exprType(input); });
    Node* value =
        value_above_arm(arm, step + 1, column, is_cast ? std::nullopt : comparison, dependence);
    if (value == nullptr || !is_cast) {
        return value;
    }
    Node* cast = pg::call([&] { return coerce_to_common_type(nullptr, value, type, "UNION"); });
    widths_.try_emplace(cast, widths_[value]);
    return cast;
}

Node* Witness::value_of_target(const Target& target) {
    if (target.table == nullptr) {
        Node* output = shape::output_at(shape_.query(), target.column);
        return value_of_output(shape_.root(), target.column,
                               pg::call([&] { return exprCollation(output); }), dependence_);
    }
    if (!is_present(*target.table, dependence_)) {
        return give_up(Obstacle{Cause::no_partner_with_time});
    }
    return pg::as_node(pg::call([&] {
        Var* var = makeVar(target.table->id, target.column, InvalidOid, -1, InvalidOid, 0);
        get_atttypetypmodcoll(target.table->entry->relid, target.column, &var->vartype,
                              &var->vartypmod, &var->varcollid);
        return var;
    }));
}

const Link* Witness::link_of(shape::Equality equality) {
    budget_.spend();
    const auto [known, is_new] = links_.try_emplace(equality);
    if (!is_new) {
        return known->second ? &*known->second : nullptr;
    }
    const Rel& rel = shape_.rel(equality.rel);
    const OpExpr* op = rel.equalities[equality.position];
    Link link{};
    if (!has_equalities_of(rel, link.dependence)) {
        return nullptr;
    }
    for (int side = 0; side < 2; ++side) {
        auto* argument = static_cast<Node*>(list_nth(op->args, side));
        const Comparison comparison = pg::call([&] { return comparison_by(op, argument); });
        link.sides[side] = value_of(argument, rel.query(), rel, comparison, link.dependence);
        if (link.sides[side] == nullptr) {
            return nullptr;
        }
        link.tables[side] = tables_in(link.sides[side]);
    }
    link.condition = pg::as_node(pg::call([&] {
        OpExpr* condition = shape::copy_of(op);
        condition->args = lappend(lappend(NIL, link.sides[0]), link.sides[1]);
        return condition;
    }));
    return &known->second.emplace(std::move(link));
}

// In the order of the query.
std::vector<const Link*> Witness::links_on(const std::set<int>& tables) {
    std::set<shape::Equality> equalities;
    for (const int table : tables) {
        const std::set<shape::Equality>& own = origins_.equalities_on(shape_.rel(table));
        equalities.insert(own.begin(), own.end());
    }
    std::vector<const Link*> links;
    for (const shape::Equality equality : equalities) {
        if (const Link* link = link_of(equality)) {
            links.push_back(link);
        }
    }
    return links;
}

// Spares a hop by taking a column from the changed row, where that row has its very value.
Node* Witness::from_changed_row(Node* value) {
    std::map<Node*, Node*> replacements;
    for (Var* column : shape::columns_in(value)) {
        if (column->varno == changed_.id) {
            continue;
        }
        for (const Link* link : links_on({changed_.id})) {
            for (int side = 0; side < 2 && !replacements.contains(pg::as_node(column)); ++side) {
                Node* own = shape::without_relabeling(link->sides[1 - side]);
                const std::set<int>& owners = link->tables[1 - side];
                if (owners.size() == 1 && owners.contains(changed_.id) && pg::call([&] {
                        return equal(column, shape::without_relabeling(link->sides[side])) &&
                               is_same_value(castNode(OpExpr, link->condition), column, own);
                    })) {
                    replacements[pg::as_node(column)] = own;
                    dependence_.insert(link->dependence.begin(), link->dependence.end());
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

// Searches outward from the changed row, and then keeps the hops that lead to a wanted table.
std::optional<std::vector<Hop>> Witness::hops_to(std::set<int> wanted) {
    std::set<int> known{changed_.id};
    std::vector<std::pair<int, std::set<int>>> found; // each table, with those it was found from
    std::set<int> newest = known;
    for (const int table : wanted) {
        while (!known.contains(table) && !newest.empty()) {
            for (const Link* link : links_on(std::exchange(newest, {}))) {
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
            give_up(explain_missing_link(shape_.rel(table)));
            return std::nullopt;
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
        const int previous = hops.empty() ? changed_.id : hops.back().table->id;
        known.insert(previous);
        for (const Link* link : links_on({previous})) {
            leading_to.emplace(std::max(leads_from(*link, 0, known), leads_from(*link, 1, known)),
                               link);
        }
        Hop& hop = hops.emplace_back(Hop{&shape_.rel(table), {}});
        for (auto [link, end] = leading_to.equal_range(table); link != end; ++link) {
            hop.conditions.push_back(link->second->condition);
            dependence_.insert(link->second->dependence.begin(), link->second->dependence.end());
        }
    }
    return hops;
}

// Names the innermost thing around the changed table that is likely to have cut it off. A stage
// that an equality has been followed through is not to blame.
Obstacles Witness::explain_missing_link(const Rel& table) {
    const auto is_passed = [&, links = links_on({changed_.id})](const Rel& rel) {
        return std::ranges::any_of(links, [&](const Link* link) {
            return std::ranges::any_of(tables_in(link->condition),
                                       [&](int id) { return !shape_.rel(id).is_below(rel); });
        });
    };
    Obstacles stage;
    for (const Rel* rel = &changed_; !table.is_below(*rel); rel = rel->parent) {
        if (rel->is_negated_in) {
            return Obstacle{Cause::not_in};
        }
        if (rel->kind == Kind::sublink) {
            const bool is_tied =
                rel->children.front()->level->is_correlated || !rel->equalities.empty();
            return !is_tied ? Obstacle{Cause::uncorrelated_subquery}
                            : Obstacle{Cause::no_equality, table.entry->relid};
        }
        if (stage.empty() && !rel->stages().empty() && !is_passed(*rel)) {
            stage = shape::obstacle_at(rel->stages().back());
        }
    }
    return stage.empty() ? Obstacle{Cause::no_equality, table.entry->relid} : stage;
}

Routes Witness::route_to(const std::vector<Target>& targets) {
    Route route;
    std::set<int> wanted;
    for (const Target& target : targets) {
        Node* value = value_of_target(target);
        if (value == nullptr) {
            return {.obstacles = obstacles_};
        }
        route.values.push_back(from_changed_row(value));
        wanted.merge(tables_in(route.values.back()));
    }
    std::optional<std::vector<Hop>> hops = hops_to(wanted);
    if (!hops) {
        return {.obstacles = obstacles_};
    }
    route.hops = std::move(*hops);
    return {.all = {route}};
}

// No row passes an equality with a padded column.
bool Witness::is_impossible(const Rel& rel) {
    budget_.spend();
    for (int position = 0; position < std::ssize(rel.equalities); ++position) {
        if (const Link* link = link_of({rel.id, position});
            link != nullptr && std::ranges::any_of(link->sides, shape::is_null_constant)) {
            dependence_ = link->dependence;
            return true;
        }
    }
    if (Dependence unused; rel.kind == Kind::set_operation) {
        return is_impossible(arm_of(rel, unused));
    }
    return std::ranges::any_of(rel.children,
                               [&](const Rel* child) { return is_impossible(*child); });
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
Routes find_routes(const Description& query, const Rel& changed, const std::vector<Target>& targets,
                   shape::Budget& budget) try {
    Routes routes;
    std::vector<Choices> pending{{}};
    for (int witnesses = 1; !pending.empty();) {
        Choices choices = std::move(pending.back());
        pending.pop_back();
        Witness witness(query, changed, choices, budget);
        const Routes found = witness.route_to(targets);
        if (found.obstacles.has(Cause::too_many_outer_joins) ||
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
                return {.obstacles = Obstacle{Cause::too_many_outer_joins}};
            }
            for (int other = 1; other < count; ++other) {
                pending.emplace_back(choices)[id] = other;
            }
            choices[id] = 0;
        }
    }
    return routes;
} catch (const shape::Budget::Exhausted&) {
    return {.obstacles = Obstacle{Cause::too_intricate}};
}

std::set<int> tables_in(Node* expression) {
    std::set<int> tables;
    for (const Var* column : shape::columns_in(expression)) {
        tables.insert(column->varno);
    }
    return tables;
}

} // namespace strata

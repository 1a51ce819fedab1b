#include "keys/witness.h"

#include "shape/edits.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <parser/parse_coerce.h>
}

namespace strata {
namespace {

using Kind = Rel::Kind;
using Cause = Obstacle::Kind;

// Each full join that a value passes trebles the witnesses, so five are known to give too many.
constexpr int kMostFullJoins = 4;

// For an outer join. For a set operation, a choice is the number of an arm.
constexpr int kPaired = 0;
constexpr int kSecondIsNull = 1;
constexpr int kFirstIsNull = 2;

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

} // namespace

int count_choices(const Rel& rel) {
    return rel.kind == Kind::set_operation ? static_cast<int>(rel.children.size())
           : rel.is_full                   ? 3
                                           : 2;
}

std::set<int> tables_in(Node* expression) {
    std::set<int> tables;
    for (const Var* column : shape::columns_in(expression)) {
        tables.insert(column->varno);
    }
    return tables;
}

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

} // namespace strata

// What is known of the rows that a changed row was joined to.
//
// Take a row of the result that a change adds, removes or alters. It has a witness: the changed row
// together with a row of each table that it was joined to, before the change or after. Which tables
// a witness has depends on choices: whether an outer join found a partner, and which arm of a union
// gave a row.
//
// In a witness's expressions, a Var is a column of a table, and its varno is that rel's id.
#pragma once

#include "shape/description.h"
#include "shape/obstacles.h"

namespace strata {

using shape::Description;
using shape::Obstacle;
using shape::Obstacles;
using shape::Rel;

using Choices = std::map<int, int>; // by the rel's id; a missing one is 0
using Dependence = std::set<int>;   // the rels whose choice something rests on

int count_choices(const Rel& rel);

// A column of the query's output; or, if a table is given, a column of the witness's row of it.
struct Target {
    AttrNumber column;
    const Rel* table = nullptr;
};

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

// The ids of the tables whose columns the expression has.
std::set<int> tables_in(Node* expression);

// The witnesses that one combination of choices gives. An equality is looked at only when it is
// asked for, so a route costs what lies along it, and not the whole query.
class Witness {
public:
    Witness(const Description& query, const Rel& changed, const Choices& choices,
            shape::Budget& budget)
        : shape_(query.shape()), origins_(query.origins()), changed_(changed), choices_(choices),
          budget_(budget) {}

    // Null if it does not follow from the witness, and obstacles() then says why.
    Node* value_of_target(const Target& target);
    const Obstacles& obstacles() const { return obstacles_; }

    // The equalities on any of the tables that the witness satisfies, in the order of the query.
    std::vector<const Link*> links_on(const std::set<int>& tables);

    // Whether there is no such witness, going by the equalities of the rel and of those below it.
    bool is_impossible(const Rel& rel);

    // All the choices that the answers so far rest on, with the links that have been relied on.
    const Dependence& dependence() const { return dependence_; }
    void rely_on(const Link& link) {
        dependence_.insert(link.dependence.begin(), link.dependence.end());
    }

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
    Node* give_up(Obstacles obstacles);
    const Link* link_of(shape::Equality equality);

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
    Obstacles obstacles_;
};

} // namespace strata

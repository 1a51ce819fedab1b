// Where the values of a query come from, through its subqueries, CTEs, joins and set operations.
//
// Each expression is taken apart once. An answer then costs as much as the expressions that it
// passes, however many ways lead to them.
#pragma once

#include <set>

#include "shape/shape.h"

namespace strata::shape {

// A column of a table, or of a function in FROM.
struct Origin {
    const RangeTblEntry* entry;
    AttrNumber column;
    Oid type;
};

// What some values are computed from. A condition only chooses among values, and is no part of it.
struct Provenance {
    std::vector<Origin> columns{};   // the nearest first
    std::vector<Node*> operations{}; // every node on the way that is no column: calls, constants
};

// By table. Column 0 stands for all of them: the query reads a whole row or a system column.
using ReadColumns = std::map<Oid, std::set<AttrNumber>>;

// One of a rel's equalities.
struct Equality {
    int rel;
    int position;

    auto operator<=>(const Equality&) const = default;
};

class Origins {
public:
    explicit Origins(const Shape& shape) : shape_(shape) {}

    Provenance of(std::vector<Placed> values) const;

    // All that the query's result depends on, its conditions included. A column that a view or a
    // subquery selects, and that nothing above it uses, is not read.
    const ReadColumns& read_columns() const;

    // The outputs of its views and subqueries that nothing above them uses.
    std::vector<TargetEntry*> unread_outputs() const;

    // The equalities in the query's own tree that have a side which comes from the table.
    const std::set<Equality>& equalities_on(const Rel& table) const;

private:
    // What one expression has in it.
    struct Contents {
        Provenance own;
        std::vector<Placed> sources; // the expressions, one step down, whose values it takes
        std::vector<Placed> subqueries;
    };

    Provenance follow(std::vector<Placed> pending, bool enters_subqueries,
                      std::set<const Node*>& seen) const;
    Provenance follow_result(std::set<const Node*>& seen) const;
    const Contents& contents_of(Placed placed) const;
    void take_apart(Query* scope, Node* root, Contents& contents) const;
    void add_column(Query* scope, const Var* var, Contents& contents) const;

    const Shape& shape_;
    mutable std::map<const Node*, Contents> contents_;
    mutable std::optional<ReadColumns> read_columns_;
    mutable std::optional<std::map<const RangeTblEntry*, std::set<Equality>>> equalities_;
};

} // namespace strata::shape

// The shape of a query: its levels, and the tree of rels through which rows reach each of them.
//
//     SELECT c.city, count(*) FROM customers c LEFT JOIN orders o ON o.customer = c.id
//     WHERE c.active GROUP BY 1
//
//     select                      one level, with a grouping stage
//       inner_join                c.active
//         outer_join              o.customer = c.id
//           inner_join
//             table customers
//           inner_join
//             table orders
//
// A shape points into PostgreSQL's own Query, as the rewriter leaves it, and never changes it.
#pragma once

#include <deque>

#include "shape/stages.h"

namespace strata::shape {

struct Rel;

// One SELECT or set operation: the query itself, a subquery, a view or a CTE.
struct Level {
    Query* query;
    const Level* outer; // the level that it is written in
    const Rel* rel = nullptr;
    std::vector<Stage> stages{};
    std::vector<Node*> having{};         // the conjuncts of HAVING
    std::vector<const Level*> readers{}; // the levels that have it in FROM, or as an arm
    bool is_correlated = false;          // it refers to a column of an outer level
    bool is_behind_barrier = false;      // it is a security_barrier view, or lies in one

    // The first of that kind, or null.
    const Stage* stage(Stage::Kind kind) const;
};

// Anything that gives rows, as the planner uses the word.
struct Rel {
    enum class Kind {
        table,
        inner_join,    // of any number of children
        outer_join,    // of a preserved child and a nullable one; in a full join both are nullable
        select,        // its one child is its FROM
        set_operation, // its children are its arms
        sublink,       // a subquery in an expression, as a child of the join whose rows it serves
        other,         // a function, VALUES, or a reference to a CTE
    };

    Kind kind;
    int id;             // from 1, each rel before its descendants
    int last;           // the id of its last descendant
    const Rel* parent;  // null at the top of a tree
    const Level* level; // in which its Vars are looked up
    std::vector<const Rel*> children{};

    std::vector<Node*> conditions{}; // of a join: the conjuncts of its WHERE or ON

    // Those that are strict equalities, and so lead from a row to its partners. For a sublink, the
    // test of an IN that must be true.
    std::vector<OpExpr*> equalities{};

    // Of whatever stands in FROM, and of an arm: its range table entry, and that entry's number.
    RangeTblEntry* entry = nullptr;
    int index = 0;

    // Of an arm: the set operations above it, outermost first. Like ones in a row count as one.
    std::vector<const SetOperationStmt*> operations{};

    bool is_full = false;       // of an outer join
    bool is_negated_in = false; // of a sublink: NOT IN, or <> ALL

    Query* query() const { return level->query; }

    // None, unless it is a select or a set operation.
    const std::vector<Stage>& stages() const;

    // A rel counts as being below itself.
    bool is_below(const Rel& other) const { return other.id <= id && id <= other.last; }

    bool is_join() const { return kind == Kind::inner_join || kind == Kind::outer_join; }
    bool is_nullable_side() const;

    // A sublink or a LATERAL item is run again for each row of the query around it.
    bool is_run_for_each_row() const;

    // Whether the two lie in different arms of a set operation, so that their rows never meet.
    bool is_in_other_arm_than(const Rel& other) const;

    // The child that the given rel is below.
    const Rel& child_toward(const Rel& descendant) const;
};

class Shape {
public:
    explicit Shape(Query* query);
    Shape(const Shape&) = delete;
    Shape& operator=(const Shape&) = delete;

    Query* query() const { return root().query(); }

    // The number of nodes in the query.
    std::int64_t size() const { return size_; }

    const std::deque<Level>& levels() const { return levels_; }
    const Level& level_of(const Query* query) const { return *by_query_.at(query); }

    // The top of the query's tree. A CTE has a tree of its own, and so has a subquery that serves
    // no join's rows, such as one in a policy, in LIMIT or in a function's argument.
    const Rel& root() const { return rels_.front(); }
    const std::deque<Rel>& rels() const { return rels_; }
    const Rel& rel(int id) const { return rels_.at(id - 1); }

    // Null for the entry of a join, or of the grouping step.
    const Rel* rel_of(const RangeTblEntry* entry) const;

    // Each read of a table, a materialized view or a foreign table, in the order of the text.
    const std::vector<const Rel*>& scans() const { return scans_; }
    const std::vector<const Rel*>& scans_of(Oid table) const;

    Query* ancestor(Query* query, Index levels) const;

    // The CTE that the entry reads, or null.
    CommonTableExpr* cte_of(Query* scope, const RangeTblEntry* entry) const;

    // The query behind a subquery, a view or a CTE, or else null.
    Query* body_of(Query* scope, const RangeTblEntry* entry) const;

    // The same, but null for a recursive CTE.
    Query* plain_body_of(Query* scope, const RangeTblEntry* entry) const;

    // The expression, or what it is another name for if it is a column of a join or of the grouping
    // step. If the result is a Var, its scope is the query whose range table has that column.
    Placed resolved(Query* scope, Node* expression) const;

private:
    Rel& add(Rel::Kind kind, Rel* parent, const Level* level);
    Rel& add_level(Query* query, const Level* outer, Rel* parent);
    void add_arms(Node* operand, std::vector<const SetOperationStmt*> above, Rel& top);
    void add_from_item(Node* item, Rel& join);
    void add_outer_join(JoinExpr* expression, Rel& join);
    void add_conditions(Node* quals, Rel& join, Rel* host_of_sublinks);
    void add_sublinks(Node* expression, Rel& join, bool must_be_true);
    void attach(Rel& rel, const Level& level, int index);
    void complete(const Level& level);

    std::int64_t size_ = 0;
    std::deque<Level> levels_;
    std::deque<Rel> rels_;
    std::vector<const Rel*> scans_;
    std::map<const Query*, Level*> by_query_;
    std::map<const RangeTblEntry*, const Rel*> by_entry_;
    std::map<Oid, std::vector<const Rel*>> by_table_;
};

// Limits the work of one analysis to what the size of the query warrants. CTEs that each read the
// one before twice, for example, would make it exponential. docs/reference.md states these numbers.
class Budget {
public:
    struct Exhausted {};

    explicit Budget(const Shape& shape) : left_(kSteps + kStepsPerNode * shape.size()) {}

    // Also checks the depth of the stack, and for interrupts.
    void spend();

private:
    static constexpr std::int64_t kSteps = 50'000;
    static constexpr std::int64_t kStepsPerNode = 100;

    std::int64_t left_;
};

} // namespace strata::shape

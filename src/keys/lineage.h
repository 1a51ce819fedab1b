// A query as a tree of the parts through which a table's row can reach the result.
//
// Of all conditions only the equalities are kept, because only they lead from a row to its
// partners. Leaving a condition out makes more rows seem to be reached, never fewer.
#pragma once

#include <deque>

#include "analysis/tree.h"

namespace strata {

// A step of a SELECT at which rows meet: grouping, a window, DISTINCT or LIMIT. Rows that differ in
// one of its keys have no effect on each other there.
struct Stage {
    std::vector<Node*> keys{};
    bool is_plain_grouping = false; // every column that may follow it is the same in all of a group
    bool invents_rows = false;      // it can give a row that comes from none
    std::vector<Node*> omitted{};   // what some grouping set lacks, and so gives as NULL
    std::string obstacle{};         // what to tell a user about a column that is not among the keys
};

struct Part {
    enum class Kind {
        table,
        join,          // of any number of children, inner, with the conditions of WHERE and ON
        outer_join,    // of a preserved child and a nullable one; or full
        select,        // its one child is its FROM
        set_operation, // its children are its arms
        sublink,       // a subquery in an expression, as a child of the join whose rows it serves
        opaque,        // a function, VALUES or a recursive CTE
    };

    Kind kind;
    int id; // from 1
    const Part* parent;
    Query* query; // in which its Vars are looked up

    std::vector<const Part*> children{};
    std::vector<OpExpr*> equalities{};
    std::vector<Stage> stages{};    // of a select or a set operation
    bool is_full = false;           // of an outer join
    RangeTblEntry* entry = nullptr; // of whatever stands in FROM
    Node** place = nullptr;         // of a table: where the join tree refers to it
    bool is_negated_in = false;     // of a sublink: NOT IN, or <> ALL

    bool is_below(const Part& other) const; // or is it
    bool is_nullable_side() const;
};

class Lineage {
public:
    // Works on a copy of the rewritten query, with its CTEs inlined.
    explicit Lineage(const Query* query);
    Lineage(const Lineage&) = delete;
    Lineage& operator=(const Lineage&) = delete;

    Query* query() const { return query_; }
    const analysis::Tree& tree() const { return tree_; }
    const Part& root() const { return parts_.front(); }
    const Part& part(int id) const { return parts_.at(id - 1); }

    // Null for an entry that is read in some other place, such as a policy or a function's
    // argument.
    const Part* part_of(const RangeTblEntry* entry) const;

private:
    Part& add(Part::Kind kind, Part* parent, Query* query);
    Part& add_query(Query* query, Part* parent);
    void add_from_item(Node** place, Part& join);
    void add_outer_join(JoinExpr* expression, Part& join);
    void add_conditions(Node* quals, Part& part, Part* host_of_sublinks);
    void add_sublinks(Node* expression, Part& join, bool must_be_true);

    Query* query_;
    analysis::Tree tree_;
    std::deque<Part> parts_;
    std::map<const RangeTblEntry*, const Part*> by_entry_;
};

// How a column of a select's or a set operation's output follows from a row that goes into it.
enum class Following {
    exactly,
    up_to_equality, // it may have an equal value from another row, such as 1.00 for 1.0
    not_at_all,
};

// If not at all, `obstacle` is set to the reason.
Following how_it_follows(const Part& select, Node* output, std::string* obstacle = nullptr);

} // namespace strata

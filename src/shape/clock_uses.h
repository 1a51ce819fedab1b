// How a query reads the clock.
//
// A reading is an expression of the clock alone, and no part of a larger one: current_date - 7.
// While no reading changes its value, time changes nothing. A reading that is compared with the
// values of one table's row is a moving bound, and when it changes, only the rows for which the
// comparison has another answer are affected. Any other reading is free, and may affect all rows.
#pragma once

#include "shape/dependencies.h"

namespace strata::shape {

struct MovingBound {
    const Rel* table;

    // In terms of the table, as range table entry 1. The readings are the query's own nodes.
    Node* comparison;
    std::vector<Node*> readings;

    // The query compares what a group has from the row, such as max(at), and not the row itself.
    bool is_after_grouping;
};

class ClockUses {
public:
    ClockUses(const Shape& shape, const Dependencies& dependencies);

    bool is_read() const { return !calls_.empty(); }

    const std::vector<MovingBound>& bounds() const { return bounds_; }

    // The calls that are in no bound, in the order of the query.
    struct FreeCall {
        Node* call;

        // Null if the call also takes a row's values, so that nothing tells when its result
        // changes.
        Node* reading;

        const Level* level;
    };
    const std::vector<FreeCall>& free_calls() const { return free_calls_; }

    // The nodes of an expression that read the clock, such as now().
    std::vector<Node*> calls_in(Node* expression) const;

    // Whether it reads the clock other than in a moving bound. An expression counts with its
    // subqueries, and a level without.
    bool reads_freely(Node* expression) const;
    bool reads_freely(const Level& level) const;

private:
    std::set<Node*> calls_;
    std::vector<MovingBound> bounds_;
    std::vector<FreeCall> free_calls_;
};

// The nodes from `root` down to `node`, without lists. It does not enter a subquery.
std::vector<Node*> path_to(Node* root, Node* node);

} // namespace strata::shape

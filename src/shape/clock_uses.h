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
    const std::vector<Node*>& free_readings() const { return free_readings_; }

    // Whether a function takes a row's values and reads the clock, so that no reading tells when
    // its result changes.
    bool has_hidden_reading() const { return has_hidden_reading_; }

    // The nodes of an expression that read the clock, such as now().
    std::vector<Node*> calls_in(Node* expression) const;

    // Whether it reads the clock other than in a moving bound. An expression counts with its
    // subqueries, and a level without.
    bool reads_freely(Node* expression) const;
    bool reads_freely(const Level& level) const;

private:
    std::set<Node*> calls_;
    std::map<Node*, const Level*> free_calls_;
    std::vector<MovingBound> bounds_;
    std::vector<Node*> free_readings_;
    bool has_hidden_reading_ = false;
};

// The nodes from `root` down to `node`, without lists. It does not enter a subquery.
std::vector<Node*> path_to(Node* root, Node* node);

} // namespace strata::shape

// Questions about one level of a query that is being cut.
#pragma once

#include "core/layers.h"
#include "pg/postgres.h"
#include "shape/description.h"

#include <set>
#include <vector>

namespace strata::layers {

// A guarded body. Whether the query refers to nothing outside itself, and so can be run by itself.
bool is_closed(Query* query);

// What the levels above a level make of its rows.
struct Place {
    // Its columns that reach the model's rows, with nothing but filters and expressions between.
    std::optional<std::set<AttrNumber>> shown{};
    // The level above groups its rows, and can keep finer groups by any key that it gives.
    bool is_regrouped = false;
    bool is_order_used = false;
};

// Whether the level takes the rows of its FROM in the order in which they come.
bool relies_on_order(Query* level);

// Whether the level has a stage at which rows meet.
bool has_stages(const Query* level);

// A closed level, as the cuts take it apart: a copy in which grouped expressions stand in place,
// and in which a plain DISTINCT is a GROUP BY.
class OpenLevel {
public:
    explicit OpenLevel(const Query* level);

    Query* query() const { return description_.query(); }
    core::LevelFacts facts(const Place& place, const std::set<Oid>& layers) const;

    const std::vector<Node*>& groups() const { return groups_; }
    const std::vector<Node*>& having() const { return description_.shape().root().level->having; }
    const std::vector<Aggref*>& aggregates() const { return aggregates_; }

    // The columns by which subqueries choose or compute the level's rows. A change to such a
    // subquery reaches the rows with some values of these, whichever groups they are in.
    const std::vector<Node*>& probed_columns() const { return probed_; }

    // Whether its output or its WHERE has a value that moves.
    bool has_moving_values() const;

    // These two are guarded bodies.

    bool is_group(Node* expression) const;

    // Whether the expression has a part that only the rest of the level can compute: a window, a
    // set-returning function, or a value that moves.
    bool is_for_rest(Node* expression) const;

private:
    void find_probed_columns();
    bool has_part(Node* expression, bool (OpenLevel::*test)(Node*) const) const;
    bool is_moving(Node* node) const { return moving_.contains(node); }
    bool is_late(Node* node) const;

    shape::Description description_;
    std::vector<Node*> groups_;
    std::vector<Aggref*> aggregates_;
    std::vector<Node*> probed_;
    std::set<Node*> moving_;
};

} // namespace strata::layers

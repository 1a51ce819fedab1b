// What keeps a change from being followed finely. read/obstacle_words.h has the words for users.
#pragma once

#include "shape/dependencies.h"

namespace strata::shape {

struct Obstacle {
    enum class Kind {
        // A stage at which the rows of different keys meet. For a window, `object` is a function.
        no_group_by,
        not_grouped_by_key,
        grouping_set_without_key,
        unpartitioned_window,
        window_without_key,
        distinct_without_key,
        limit,

        // The key.
        no_unique_key,
        key_not_in_output,
        key_without_equality,
        key_of_many_rows,
        key_of_whole_row,
        key_of_no_table,
        key_with_several_spellings,

        // The way from a changed row to the key.
        not_in,
        uncorrelated_subquery,
        no_equality, // to the table `object`
        no_partner_with_time,
        read_outside_joins,
        read_in_function,
        materialized_view, // `object`
        too_many_outer_joins,
        too_intricate,

        // What the owner may see of the table `object`, or of its column `name`.
        row_security,
        security_barrier,
        unreadable_column,
        virtual_column,

        // The model as a whole. `object` is the input or the model that is at fault.
        influence,
        previous_rows,
        distributed,
        untracked,
        untrackable,
        tracking_trigger_off,
        no_input,
        before_trigger,
        published_by_swap,
        kept_whole,
        cursor,
    };

    Kind kind;
    Oid object = InvalidOid;
    std::string name{};
    Influence::Kind influence{};

    bool operator==(const Obstacle&) const = default;
};

// Each obstacle once, in the order in which they were found.
class Obstacles {
public:
    Obstacles() = default;
    Obstacles(Obstacle only) : all_{std::move(only)} {}

    void add(const Obstacles& more);

    bool empty() const { return all_.empty(); }
    bool has(Obstacle::Kind kind) const {
        return std::ranges::count(all_, kind, &Obstacle::kind) != 0;
    }
    auto begin() const { return all_.begin(); }
    auto end() const { return all_.end(); }

private:
    std::vector<Obstacle> all_;
};

// What to blame if the rows of different keys meet at the stage. Nothing for a set operation, which
// keeps all different rows apart.
Obstacles obstacle_at(const Stage& stage);

Obstacles obstacles_in(const Dependencies& dependencies);

// What lies between a table and the output, and lets one of the table's rows bear on every key,
// whichever the key may be.
Obstacles obstacles_above(const Rel& table);

} // namespace strata::shape

#include "shape/obstacles.h"

namespace strata::shape {

void Obstacles::add(const Obstacles& more) {
    for (const Obstacle& obstacle : more) {
        if (std::ranges::count(all_, obstacle) == 0) {
            all_.push_back(obstacle);
        }
    }
}

Obstacles obstacle_at(const Stage& stage) {
    using enum Obstacle::Kind;
    switch (stage.kind) {
    case Stage::Kind::grouping:
        return Obstacle{stage.has_grouping_sets ? grouping_set_without_key
                        : stage.invents_rows    ? no_group_by
                                                : not_grouped_by_key};
    case Stage::Kind::window:
        return Obstacle{stage.window->partitionClause == NIL ? unpartitioned_window
                                                             : window_without_key,
                        stage.calls.front()->winfnoid};
    case Stage::Kind::distinct:
        return Obstacle{distinct_without_key};
    case Stage::Kind::limit:
        return Obstacle{limit};
    case Stage::Kind::set_operation:
        break;
    }
    return {};
}

Obstacles obstacles_in(const Dependencies& dependencies) {
    Obstacles found;
    for (const Influence& each : dependencies.influences) {
        found.add(Obstacle{Obstacle::Kind::influence, InvalidOid, each.name, each.kind});
    }
    return found;
}

// The stages of a correlated subquery meet only the rows that belong to one outer row.
Obstacles obstacles_above(const Rel& table) {
    Obstacles found;
    for (const Rel* rel = &table; rel != nullptr; rel = rel->parent) {
        if (rel->kind == Rel::Kind::sublink && rel->equalities.empty() &&
            !rel->children.front()->level->is_correlated) {
            found.add(Obstacle{rel->is_negated_in ? Obstacle::Kind::not_in
                                                  : Obstacle::Kind::uncorrelated_subquery});
        }
        const bool is_in_expression =
            rel->parent != nullptr && rel->parent->kind == Rel::Kind::sublink;
        for (const Stage& stage : rel->stages()) {
            if (stage.keys.empty() && !rel->level->is_correlated && !is_in_expression) {
                found.add(obstacle_at(stage));
            }
        }
    }
    return found;
}

} // namespace strata::shape

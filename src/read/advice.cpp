#include "read/advice.h"

#include "keys/exactness.h"
#include "keys/indexes.h"
#include "keys/merge.h"
#include "model/access.h"
#include "pg/relation.h"
#include "query/bound_rows.h"
#include "query/descriptions.h"
#include "query/next_change.h"
#include "query/stored_query.h"

namespace strata {
namespace {

// What keeps every input's changes from being followed by key, whatever the query's shape.
Obstacles general_obstacles(const Model& model, const Description& query) {
    Obstacles found = obstacles_to_exactness(model, query);
    if (core::parse_publish(model.definition.publish) == core::Publish::swap) {
        found.add(Obstacle{Obstacle::Kind::published_by_swap});
    }
    if (core::parse_upkeep(model.definition.upkeep) == core::Upkeep::whole) {
        found.add(Obstacle{Obstacle::Kind::kept_whole});
    }
    return found;
}

// What makes the passing of time recompute all of a full model.
struct ClockObstacles {
    Obstacles always;   // between any two builds
    Obstacles in_steps; // as at each midnight
};

ClockObstacles clock_obstacles(const Model& model, const Description& query) {
    const Description& inlined = query.inlined();
    const shape::ClockUses& uses = inlined.clock();
    ClockObstacles found;
    const auto note = [&](Node* call, bool is_always, Oid table = InvalidOid) {
        for (const shape::Influence& each : inlined.dependencies().among({call})) {
            (is_always ? found.always : found.in_steps)
                .add(Obstacle{Obstacle::Kind::influence, table, each.name, each.kind});
        }
    };
    if (!model.traits().mirrors_inputs) {
        return found;
    }
    for (const auto& [call, reading, level] : uses.free_calls()) {
        note(call, reading == nullptr || changes_constantly(uses, reading));
    }
    for (const shape::MovingBound& bound : uses.bounds()) {
        for (Node* reading : may_look_up(bound) ? std::vector<Node*>{} : bound.readings) {
            note(uses.calls_in(reading).front(), changes_constantly(uses, reading),
                 bound.table->entry->relid);
        }
    }
    return found;
}

// An input that is not tracked holds back all the others. So that a hundred such inputs do not each
// list the other ninety-nine, each of them is told only of its own tracking.
Obstacles concerning(const catalog::Input& input, const Obstacles& general) {
    Obstacles found;
    for (const Obstacle& obstacle : general) {
        const bool is_of_tracking = obstacle.kind == Obstacle::Kind::untracked ||
                                    obstacle.kind == Obstacle::Kind::untrackable;
        if (input.tracked || !is_of_tracking || obstacle.object == input.input) {
            found.add(obstacle);
        }
    }
    return found;
}

std::vector<Advice> advise_as_owner(const Model& model) {
    check_stored_query(model);
    const Description& query = description_of(model.definition);
    const ClockObstacles of_clock = clock_obstacles(model, query);
    Obstacles general = general_obstacles(model, query);
    general.add(of_clock.always);
    const Split split(model, query);
    const std::optional<Merge> merge = Merge::of(model, split);
    const bool is_bag = merge && merge->is_bag();
    std::vector<Advice> advice;
    for (const catalog::Input& input : model.inputs) {
        InputExtent best = merge && merge->columns_of(input.input)
                               ? InputExtent{core::Extent::delta}
                               : split.extent_of(input.input);
        if (!general.empty()) {
            const bool is_timed = model.time_axis && input.tracked && may_learn_times(input);
            best.extent =
                std::max(best.extent, is_timed ? core::Extent::whole : core::Extent::everything);
            best.obstacles.add(concerning(input, general));
        }
        if (best.obstacles.empty()) {
            advice.push_back({input.input, best.extent, {}});
        }
        for (const Obstacle& obstacle : best.obstacles) {
            advice.push_back({input.input, best.extent, in_words(obstacle, model)});
        }
    }
    for (const Obstacle& obstacle : of_clock.in_steps) {
        advice.push_back({model.id(), core::Extent::everything, in_words(obstacle, model)});
    }
    for (const MissingIndex& index : general.empty() ? find_missing_indexes(model, split, is_bag)
                                                     : std::vector<MissingIndex>{}) {
        const std::string columns = join(index.columns, ", ");
        const std::string rows = index.table == index.relation
                                     ? "its rows"
                                     : fmt("the rows of \"{}\"", pg::name_of(index.table));
        advice.push_back(
            {index.relation,
             index.relation == model.id()
                 ? (is_bag ? core::Extent::delta : core::Extent::keys)
                 : std::ranges::find(advice, index.relation, &Advice::relation)->extent,
             {fmt("no index finds {} by {}", rows, columns),
              fmt("CREATE INDEX ON {} ({})", pg::sql_name(index.table), columns)}});
    }
    return advice;
}

} // namespace

std::vector<Advice> advise(Oid relid) {
    const Model model = read_model(relid);
    std::vector<Advice> advice;
    if (model.traits().accumulates) {
        for (const catalog::Input& input : model.inputs) {
            advice.push_back(
                {input.input, core::Extent::whole, in_words({Obstacle::Kind::cursor}, model)});
        }
    } else {
        as_owner(model.definition, [&] { advice = advise_as_owner(model); });
    }
    return advice;
}

} // namespace strata

#include "read/advice.h"

#include "keys/exactness.h"
#include "keys/indexes.h"
#include "keys/merge.h"
#include "layers/layered_query.h"
#include "layers/layering.h"
#include "model/access.h"
#include "pg/relation.h"
#include "query/bound_rows.h"
#include "query/descriptions.h"
#include "query/next_change.h"
#include "query/stored_query.h"
#include "storage/layer_tables.h"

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

// Whether the query has a cut, whatever has become of it.
bool could_have_layers(const Model& model, const Description& query) {
    bool has_cut = false;
    if (model.traits().mirrors_inputs && upkeep_of(model.definition) != core::Upkeep::whole) {
        layers::cut_into_layers(query, [&](const layers::Candidate&) {
            has_cut = true;
            return InvalidOid;
        });
    }
    return has_cut;
}

LackOfLayers why_no_layers(const Model& model, const Description& query) {
    const auto record = catalog::find_layers(model.id(), SnapshotMode::statement);
    return !record || record->digest != digest_of(model, query) || record->are_expected()
               ? LackOfLayers::unfilled
           : record->builds_to_skip > 0 ? LackOfLayers::failed
                                        : LackOfLayers::declined;
}

// No rows are captured of the first two, so it does not matter where theirs would lead.
InputExtent extent_of_change(const Split& split, const std::optional<Merge>& merge, Oid input) {
    if (pg::relation_kind(input) == RELKIND_MATVIEW) {
        return {core::Extent::everything, Obstacle{Obstacle::Kind::materialized_view, input}};
    }
    if (split.query().dependencies().tables_in_functions.contains(input)) {
        return {core::Extent::everything, Obstacle{Obstacle::Kind::read_in_function}};
    }
    return merge && merge->merges(input) ? InputExtent{core::Extent::delta}
                                         : split.extent_of(input);
}

// What the steps of a model's build cost between them. A query without layers is one step.
class Costs {
public:
    explicit Costs(const Model& model) : model_(model) {}

    // A change to a layer costs the inputs behind it whatever it makes the step read of any input.
    void add(const Model& step, const Description& query) {
        const ClockObstacles of_clock = clock_obstacles(step, query);
        const Split split(step, query);
        const std::optional<Merge> merge = Merge::of(step, split);
        const bool is_bag = merge && merge->is_bag();
        const bool reads_source = (step.inputs.empty() && step.id() == model_.id()) ||
                                  std::ranges::any_of(step.inputs, [&](const auto& input) {
                                      return !behind_.contains(input.input);
                                  });
        for (const catalog::Input& input : step.inputs) {
            const std::set<Oid> sources =
                behind_.contains(input.input) ? behind_[input.input] : std::set{input.input};
            behind_[step.id()].insert(sources.begin(), sources.end());
            const InputExtent own = extent_of_change(split, merge, input.input);
            for (const Oid source : reads_source ? sources : std::set<Oid>{}) {
                InputExtent& worst = of_input(source);
                worst.extent = std::max(
                    worst.extent, of_clock.always.empty() ? own.extent : core::Extent::everything);
                worst.obstacles.add(own.obstacles);
                worst.obstacles.add(of_clock.always);
            }
        }
        if (reads_source) {
            of_time.add(of_clock.in_steps);
            of_time.add(model_.inputs.empty() ? of_clock.always : Obstacles());
        }
        for (MissingIndex& index : of_clock.always.empty()
                                       ? find_missing_indexes(step, split, is_bag)
                                       : std::vector<MissingIndex>{}) {
            const auto is_alike = [&](const MissingIndex& other) {
                return other.table == index.table && other.columns.front() == index.columns.front();
            };
            if (model_of_layer(index.table) == InvalidOid &&
                std::ranges::none_of(indexes, is_alike)) {
                indexes.push_back(std::move(index));
            }
        }
        of_own_index = is_bag ? core::Extent::delta : core::Extent::keys;
    }

    InputExtent& of_input(Oid input) {
        return by_input_.try_emplace(input, InputExtent{core::Extent::delta}).first->second;
    }

    Obstacles of_time;
    std::vector<MissingIndex> indexes;
    core::Extent of_own_index = core::Extent::keys;

private:
    const Model& model_;
    std::map<Oid, InputExtent> by_input_;
    std::map<Oid, std::set<Oid>> behind_; // each layer's inputs, through other layers too
};

std::vector<Advice> advise_as_owner(const Model& model) {
    check_stored_query(model);
    const Description& query = description_of(model.definition);
    const Obstacles general = general_obstacles(model, query);
    const auto layered = layers::find_filled_layers(model, query);
    Costs costs(model);
    if (layered) {
        for (const layers::Step& step : layered->steps) {
            costs.add(step.model, step.query);
        }
    } else {
        costs.add(model, query);
    }
    std::optional<LackOfLayers> lack;
    if (!layered && general.empty() && could_have_layers(model, query)) {
        lack = why_no_layers(model, query);
    }

    std::vector<Advice> advice;
    for (const catalog::Input& input : model.inputs) {
        InputExtent best = costs.of_input(input.input);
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
            advice.push_back({input.input, best.extent,
                              lack ? in_words_without_layers(obstacle, model, *lack)
                                   : in_words(obstacle, model)});
        }
    }
    costs.of_time.add(model.inputs.empty() ? general : Obstacles());
    for (const Obstacle& obstacle : costs.of_time) {
        advice.push_back({model.id(), core::Extent::everything, in_words(obstacle, model)});
    }
    for (const MissingIndex& index :
         general.empty() ? costs.indexes : std::vector<MissingIndex>{}) {
        const std::string columns = join(index.columns, ", ");
        const std::string rows = index.table == index.relation
                                     ? "its rows"
                                     : fmt("the rows of \"{}\"", pg::name_of(index.table));
        advice.push_back({index.relation,
                          index.relation == model.id() ? costs.of_own_index
                                                       : costs.of_input(index.relation).extent,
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

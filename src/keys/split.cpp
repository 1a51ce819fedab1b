#include "keys/split.h"

#include "keys/key_condition.h"
#include "keys/natural_key.h"
#include "model/access.h"
#include "model/input_mapping.h"
#include "pg/privileges.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <utils/typcache.h>
}

namespace strata {
namespace {

// A key's values are passed in an array, and looked up by equality.
bool can_be_key(Node* output) {
    return pg::call([&] {
        const Oid type = getBaseType(exprType(output));
        return shape::default_equality(output) != InvalidOid &&
               get_array_type(type) != InvalidOid && !type_is_rowtype(type) &&
               (exprCollation(output) != InvalidOid || !type_is_collatable(type));
    });
}

std::vector<Target> targets_for(const std::vector<AttrNumber>& columns) {
    std::vector<Target> targets;
    targets.reserve(columns.size());
    for (const AttrNumber column : columns) {
        targets.push_back({column});
    }
    return targets;
}

} // namespace

std::map<int, std::set<AttrNumber>> columns_used(const Rel& changed, const Route& route) {
    std::vector<Node*> expressions = route.values;
    for (const Hop& hop : route.hops) {
        expressions.insert(expressions.end(), hop.conditions.begin(), hop.conditions.end());
    }
    std::map<int, std::set<AttrNumber>> used{{changed.id, {}}};
    for (Node* expression : expressions) {
        for (const Var* column : shape::columns_in(expression)) {
            used[column->varno].insert(column->varattno);
        }
    }
    return used;
}

Split::Split(const Model& model, const Description& query)
    : model_(&model), query_(query.inlined()), budget_(query_.shape()) {
    assume_owner(model);
    for (const Rel* table : query_.shape().scans()) {
        if (!table->is_below(query_.shape().root())) {
            continue;
        }
        tables_.push_back({table});
        const auto input =
            std::ranges::find(model.inputs, table->entry->relid, &catalog::Input::input);
        if (const AttrNumber column =
                model.time_axis && input != model.inputs.end()
                    ? InputMapping(model.time_axis, model.zone(), *input).column()
                    : 0) {
            timed_.push_back({column, table});
        }
    }
    choose_key();
    no_keys_.emplace(key_columns(query_.query(), key_));
    for (RoutedTable& routed : tables_) {
        find_routes_of(routed);
    }
    if (!model.time_axis) {
        find_buckets();
    }
    assess_inputs();
}

void Split::reuse_for(const Model& model) {
    model_ = &model;
    no_keys_ = KeyValues(no_keys_->columns());
}

// A route evaluates the owner's expressions on rows that the query may have filtered out.
Obstacles Split::obstacles_to_reading(const Rel& table, const std::set<AttrNumber>& columns) const {
    const Oid relid = table.entry->relid;
    Obstacles found;
    if (table.entry->securityQuals != NIL || !pg::may_see_all_rows(relid, GetUserId())) {
        found.add(Obstacle{Obstacle::Kind::row_security, relid});
    }
    if (table.level->is_behind_barrier) {
        found.add(Obstacle{Obstacle::Kind::security_barrier, relid});
    }
    for (const AttrNumber column : columns) {
        const std::string name = pg::column_name(relid, column);
        if (!pg::may_read_column(relid, name, GetUserId())) {
            found.add(Obstacle{Obstacle::Kind::unreadable_column, relid, name});
        }
        if (!pg::is_stored_column(relid, name)) {
            found.add(Obstacle{Obstacle::Kind::virtual_column, relid, name});
        }
    }
    return found;
}

// There are none unless the owner may read all that they pass.
Routes Split::routes_from(const Rel& table, const std::vector<Target>& targets) {
    Routes found = find_routes(query_, table, targets, budget_);
    for (const Route& route : found.all) {
        for (const auto& [id, columns] : columns_used(table, route)) {
            found.obstacles.add(obstacles_to_reading(query_.shape().rel(id), columns));
        }
    }
    return found.obstacles.empty() ? found : Routes{.obstacles = found.obstacles};
}

// Some of a key's columns are a key too. So a table that leads to only some of them narrows the key
// to those.
void Split::choose_key() {
    key_ = natural_key(query_.shape(), query_.shape().root());
    if (key_.empty()) {
        lack_of_key_ = explain_lack_of_key(query_.shape().root());
        return;
    }
    is_keyed_by_time_ = model_->time_axis && std::erase(key_, model_->time_axis->column) != 0;
    if (key_.empty()) {
        return;
    }
    std::erase_if(key_, [&](AttrNumber column) {
        return !can_be_key(shape::output_at(query_.query(), column));
    });
    lack_of_key_ = Obstacle{Obstacle::Kind::key_without_equality};
    for (const RoutedTable& routed : tables_) {
        if (key_.size() < 2 || routes_from(*routed.table, targets_for(key_)).obstacles.empty()) {
            continue;
        }
        std::vector<AttrNumber> reached = key_;
        std::erase_if(reached, [&](AttrNumber column) {
            return !routes_from(*routed.table, {{column}}).obstacles.empty();
        });
        key_ = reached.empty() ? key_ : reached;
    }
}

// The time comes from the row itself if it can; or else from the output, or from a partner. Two
// arms of a set operation are never partners.
bool Split::try_times(RoutedTable& routed, std::vector<Target> targets) {
    targets.emplace_back();
    const auto try_time = [&](const Target& time) {
        targets.back() = time;
        Routes found = routes_from(*routed.table, targets);
        routed.routes = std::move(found.all);
        routed.timed_input = time.table == nullptr || !found.obstacles.empty()
                                 ? InvalidOid
                                 : time.table->entry->relid;
        return found.obstacles.empty();
    };
    const auto own = std::ranges::find(timed_, routed.table, &Target::table);
    return (own != timed_.end() && try_time(*own)) || try_time({model_->time_axis->column}) ||
           std::ranges::any_of(timed_, [&](const Target& time) {
               return time.table != routed.table &&
                      !time.table->is_in_other_arm_than(*routed.table) && try_time(time);
           });
}

void Split::find_routes_of(RoutedTable& routed) {
    const std::vector<Target> keys = targets_for(key_);
    if (model_->time_axis && !keys.empty() && try_times(routed, keys)) {
        routed.gives_keys = routed.gives_time = true;
        return;
    }
    Routes found =
        keys.empty() ? Routes{.obstacles = lack_of_key_} : routes_from(*routed.table, keys);
    routed.routes = std::move(found.all);
    routed.obstacles = std::move(found.obstacles);
    routed.gives_keys = !keys.empty() && routed.obstacles.empty();
    routed.gives_time = model_->time_axis && !routed.gives_keys && try_times(routed, {});
    if (model_->time_axis && !routed.gives_time && !routed.gives_keys && routed.obstacles.empty()) {
        routed.obstacles = routes_from(*routed.table, {{model_->time_axis->column}}).obstacles;
    }

    // The search for a route ends at the first obstacle. These would have come next.
    if (!routed.obstacles.empty()) {
        routed.obstacles.add(shape::obstacles_above(*routed.table));
        routed.obstacles.add(obstacles_to_reading(*routed.table, {}));
    }
}

// Every route must agree on the buckets, or one key could be placed in two intervals.
void Split::find_buckets() {
    std::optional<Bucket> agreed;
    std::map<Route*, Node*> times;
    for (RoutedTable& routed : tables_) {
        for (Route& route : routed.routes) {
            const std::optional<Bucket> bucket =
                find_bucket(query_.shape(), route.values, model_->zone());
            const auto differs = [&] {
                return bucket->width != agreed->width || bucket->keys != agreed->keys ||
                       bucket->format != agreed->format ||
                       exprType(bucket->time) != exprType(agreed->time);
            };
            if (bucket && agreed && pg::call(differs)) {
                return;
            }
            agreed = agreed ? agreed : bucket;
            times[&route] = bucket ? bucket->time : nullptr;
        }
    }
    for (auto& [route, time] : times) {
        if (time == nullptr && agreed &&
            shape::is_null_constant(route->values[agreed->keys.front()])) {
            time = pg::as_node(
                pg::call([&] { return makeNullConst(exprType(agreed->time), -1, InvalidOid); }));
        } else if (time == nullptr) {
            return;
        }
    }
    if (!agreed) {
        return;
    }
    for (const auto& [route, time] : times) {
        route->values.push_back(time);
    }
    for (RoutedTable& routed : tables_) {
        routed.gives_time = routed.gives_keys;
    }
    buckets_ = TimeAxis{core::Grid(agreed->width, model_->zone()), 1,
                        *pg::time_type_of(pg::call([&] { return exprType(agreed->time); }))};
    bucket_keys_ = agreed->keys;
    are_buckets_formatted_ = !agreed->format.empty();
}

void Split::assess_inputs() {
    const shape::Shape& shape = query_.shape();
    std::map<Oid, std::set<AttrNumber>> used;
    std::map<const Rel*, const RoutedTable*> by_rel;
    for (const RoutedTable& routed : tables_) {
        by_rel.emplace(routed.table, &routed);
        for (const Route& route : routed.routes) {
            for (auto& [id, columns] : columns_used(*routed.table, route)) {
                used[shape.rel(id).entry->relid].merge(columns);
            }
        }
        std::set<AttrNumber> filtered;
        for (Node* filter :
             routed.gives_keys ? filters_on(query(), *routed.table) : std::vector<Node*>{}) {
            for (const Var* column : shape::columns_in(filter)) {
                filtered.insert(column->varattno);
            }
        }
        if (!filtered.empty() && obstacles_to_reading(*routed.table, filtered).empty()) {
            used[routed.table->entry->relid].merge(filtered);
        }
    }
    for (const catalog::Input& input : model_->inputs) {
        const bool is_timed = InputMapping(model_->time_axis, model_->zone(), input).is_timed() &&
                              may_learn_times(input);
        const core::Extent without_route =
            is_timed ? core::Extent::whole : core::Extent::everything;
        InputExtent& result = extents_[input.input] = {core::Extent::keys};
        for (const Rel* table : shape.scans_of(input.input)) {
            const RoutedTable* routed = by_rel[table];
            if (routed == nullptr) {
                result.extent = without_route;
                result.obstacles.add(Obstacle{Obstacle::Kind::read_outside_joins});
            } else if (!routed->gives_keys) {
                result.extent = std::max(result.extent,
                                         routed->gives_time ? core::Extent::whole : without_route);
                result.obstacles.add(routed->obstacles);
            }
        }

        // Rows that are not captured leave plain marks, so no route needs their old versions
        // either.
        if (result.extent != without_route) {
            result.captured.emplace(used[input.input].begin(), used[input.input].end());
        }
    }
}

} // namespace strata

#include "keys/split.h"

#include "keys/natural_key.h"
#include "keys/trees.h"
#include "model/access.h"
#include "model/input_mapping.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/text.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <utils/typcache.h>
}

namespace strata {
namespace {

Obstacle obstacle_in_query(const std::string& what) {
    return {what,
            what.starts_with("NOT IN")
                ? "Write it as NOT EXISTS."
                : "Make a model of the part of the query that splits, and a view of the rest."};
}

// A key's values are passed in an array, and looked up by equality.
bool can_be_key(Node* output) {
    return pg::call([&] {
        const Oid type = getBaseType(exprType(output));
        return default_equality(output) != InvalidOid && get_array_type(type) != InvalidOid &&
               !type_is_rowtype(type) &&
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

std::map<int, std::set<AttrNumber>> columns_used(const Part& changed, const Route& route) {
    std::vector<Node*> expressions = route.values;
    for (const Hop& hop : route.hops) {
        expressions.insert(expressions.end(), hop.conditions.begin(), hop.conditions.end());
    }
    std::map<int, std::set<AttrNumber>> used{{changed.id, {}}};
    for (Node* expression : expressions) {
        for (const Var* column : columns_in(expression)) {
            used[column->varno].insert(column->varattno);
        }
    }
    return used;
}

Split::Split(const Model& model, const Query* query) : model_(model), lineage_(query) {
    assume_owner(model);
    for (const RangeTblEntry* entry : analysis::find_scans(lineage_.query())) {
        if (const Part* table = lineage_.part_of(entry)) {
            scans_.push_back({table});
        }
    }
    choose_key();
    for (Scan& scan : scans_) {
        find_routes_of(scan);
    }
    if (!model.time_axis) {
        find_buckets();
    }
    for (const catalog::Input& input : model.inputs) {
        extents_.emplace(input.input, assess(input));
    }
}

// A route evaluates the owner's expressions on rows that the query may have filtered out.
Obstacle Split::obstacle_to_reading(const Part& table, const std::set<AttrNumber>& columns) const {
    const Oid relid = table.entry->relid;
    if (table.entry->securityQuals != NIL || !pg::may_see_all_rows(relid, GetUserId())) {
        return {fmt("row security applies to \"{}\"", pg::name_of(relid)),
                "Give the model an owner who sees all its rows, and filter them in the query."};
    }
    for (const Part* part = &table; part != nullptr; part = part->parent) {
        if (part->entry != nullptr && part->entry->security_barrier) {
            return {fmt("\"{}\" is read through a security barrier", pg::name_of(relid)),
                    "Read the table itself."};
        }
    }
    for (const AttrNumber column : columns) {
        const std::string name = pg::column_name(relid, column);
        if (!pg::may_read_column(relid, name, GetUserId())) {
            return {
                fmt("the model's owner may not select \"{}\" of \"{}\"", name, pg::name_of(relid)),
                fmt("GRANT SELECT ({}) ON {} TO {}", pg::quoted(name), pg::sql_name(relid),
                    pg::quoted(pg::role_name(GetUserId())))};
        }
        if (!pg::is_stored_column(relid, name)) {
            return {fmt("column \"{}\" of \"{}\" is virtual", name, pg::name_of(relid)),
                    "Write its expression in the query."};
        }
    }
    return {};
}

Obstacle Split::try_routes(const Part& table, const std::vector<Target>& targets,
                           std::vector<Route>& routes) const {
    Routes found = find_routes(lineage_, table, targets);
    if (!found.exist()) {
        return obstacle_in_query(found.obstacle);
    }
    for (const Route& route : found.all) {
        for (const auto& [id, columns] : columns_used(table, route)) {
            if (Obstacle obstacle = obstacle_to_reading(lineage_.part(id), columns);
                !obstacle.empty()) {
                return obstacle;
            }
        }
    }
    routes = std::move(found.all);
    return {};
}

// Any part of a key is a key. So a table that leads to only some of its columns narrows it to
// those.
void Split::choose_key() {
    key_ = natural_key(lineage_, lineage_.root());
    if (key_.empty()) {
        lack_of_key_ = obstacle_in_query(explain_lack_of_key(lineage_.root()));
        if (lack_of_key_.what.starts_with("the output")) {
            lack_of_key_.remedy =
                lack_of_key_.what.starts_with("the output lacks")
                    ? "Add those columns to the output."
                    : "Add an input's primary key to the output. If it has none, give it one.";
        }
        return;
    }
    is_keyed_by_time_ = model_.time_axis && std::erase(key_, model_.time_axis->column) != 0;
    if (key_.empty()) {
        return;
    }
    std::erase_if(key_, [&](AttrNumber column) {
        return !can_be_key(analysis::output_at(lineage_.query(), column));
    });
    lack_of_key_ = {"the key is an array or a row, or its type has no equality",
                    "Cast it to text."};

    for (Scan& scan : scans_) {
        std::vector<Route> unused;
        if (key_.size() < 2 || try_routes(*scan.table, targets_for(key_), unused).empty()) {
            continue;
        }
        std::vector<AttrNumber> reached = key_;
        std::erase_if(reached, [&](AttrNumber column) {
            return !try_routes(*scan.table, {{column}}, unused).empty();
        });
        key_ = reached.empty() ? key_ : reached;
    }
}

// The time comes from the row itself if it can; or else from the output, or from a partner.
bool Split::try_times(Scan& scan, std::vector<Target> targets) const {
    std::vector<Target> times{{model_.time_axis->column}};
    for (const Scan& other : scans_) {
        const auto input =
            std::ranges::find(model_.inputs, other.table->entry->relid, &catalog::Input::input);
        const AttrNumber column =
            input == model_.inputs.end()
                ? 0
                : InputMapping(model_.time_axis, model_.zone(), *input).column();
        if (column != 0) {
            times.insert(&other == &scan ? times.begin() : times.end(), {column, other.table});
        }
    }
    targets.emplace_back();
    for (const Target& time : times) {
        targets.back() = time;
        if (try_routes(*scan.table, targets, scan.routes).empty()) {
            scan.timed_input = time.table == nullptr ? InvalidOid : time.table->entry->relid;
            return true;
        }
    }
    return false;
}

void Split::find_routes_of(Scan& scan) const {
    const std::vector<Target> keys = targets_for(key_);
    if (model_.time_axis && !keys.empty() && try_times(scan, keys)) {
        scan.gives_keys = scan.gives_time = true;
        return;
    }
    scan.obstacle = keys.empty() ? lack_of_key_ : try_routes(*scan.table, keys, scan.routes);
    scan.gives_keys = !keys.empty() && scan.obstacle.empty();
    scan.gives_time = model_.time_axis && !scan.gives_keys && try_times(scan, {});
    if (std::vector<Route> unused;
        model_.time_axis && !scan.gives_time && !scan.gives_keys && scan.obstacle.empty()) {
        scan.obstacle = try_routes(*scan.table, {{model_.time_axis->column}}, unused);
    }
}

// Every route must agree on the buckets, or one key could be placed in two intervals.
void Split::find_buckets() {
    std::optional<Bucket> agreed;
    std::map<Route*, Node*> times;
    for (Scan& scan : scans_) {
        for (Route& route : scan.routes) {
            const std::optional<Bucket> bucket = find_bucket(lineage_, route.values, model_.zone());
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
        if (time == nullptr && agreed && is_null_constant(route->values[agreed->keys.front()])) {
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
    for (Scan& scan : scans_) {
        scan.gives_time = scan.gives_keys;
    }
    buckets_ = TimeAxis{core::Grid(agreed->width, model_.zone()), 1,
                        *pg::time_type_of(pg::call([&] { return exprType(agreed->time); }))};
    bucket_keys_ = agreed->keys;
    are_buckets_formatted_ = !agreed->format.empty();
}

InputExtent Split::assess(const catalog::Input& input) const {
    InputExtent result{core::Extent::keys};
    const auto limit = [&](core::Extent extent, const Obstacle& obstacle) {
        if (extent > result.extent) {
            result = {extent, obstacle};
        }
    };
    const bool is_timed =
        InputMapping(model_.time_axis, model_.zone(), input).is_timed() && may_learn_times(input);
    const core::Extent without_route = is_timed ? core::Extent::whole : core::Extent::everything;
    for (const RangeTblEntry* entry : analysis::find_scans(lineage_.query())) {
        const auto scan = std::ranges::find(scans_, lineage_.part_of(entry), &Scan::table);
        if (entry->relid == input.input && scan == scans_.end()) {
            limit(
                without_route,
                obstacle_in_query(
                    "it is read where no equality can be followed, such as in a recursive CTE, a policy or a function's argument"));
        } else if (entry->relid == input.input && !scan->gives_keys) {
            limit(scan->gives_time ? core::Extent::whole : without_route, scan->obstacle);
        }
    }

    // Rows that are not captured leave plain marks, so no route needs their old versions either.
    if (result.extent == without_route) {
        return result;
    }
    std::set<AttrNumber> captured;
    for (const Scan& scan : scans_) {
        for (const Route& route : scan.routes) {
            for (auto& [id, columns] : columns_used(*scan.table, route)) {
                if (lineage_.part(id).entry->relid == input.input) {
                    captured.merge(columns);
                }
            }
        }
    }
    result.captured.emplace(captured.begin(), captured.end());
    return result;
}

} // namespace strata

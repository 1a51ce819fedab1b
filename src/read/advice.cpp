#include "read/advice.h"

#include "keys/exactness.h"
#include "keys/indexes.h"
#include "keys/merge.h"
#include "model/access.h"
#include "pg/relation.h"
#include "query/stored_query.h"

namespace strata {
namespace {

// What keeps every input's changes from being followed by key, whatever the query's shape.
Obstacle obstacle_to_keys(const Model& model, Query* query) {
    const std::string name = pg::regclass_literal(model.id());
    if (Obstacle obstacle = obstacle_to_exactness(model, query); !obstacle.empty()) {
        return obstacle;
    }
    if (core::parse_publish(model.definition.publish) == core::Publish::swap) {
        return {"publish is 'swap'", fmt("SELECT strata.alter_model({}, publish => 'auto')", name)};
    }
    if (upkeep_of(model.definition) == core::Upkeep::whole) {
        return {"upkeep is 'whole'", fmt("SELECT strata.set_upkeep({}, 'auto')", name)};
    }
    return {};
}

std::vector<Advice> advise_as_owner(const Model& model) {
    check_stored_query(model);
    Query* query = load_query(*model.definition.stored_query);
    const Obstacle general = obstacle_to_keys(model, query);
    const Split split(model, query);
    const std::optional<Merge> merge = Merge::of(model, split);
    std::vector<Advice> advice;
    for (const catalog::Input& input : model.inputs) {
        const InputExtent best = merge && merge->columns_of(input.input)
                                     ? InputExtent{core::Extent::delta}
                                     : split.extent_of(input.input);
        const bool is_timed = model.time_axis && input.tracked && may_learn_times(input);
        const core::Extent plain = is_timed ? core::Extent::whole : core::Extent::everything;

        // A setting is not worth changing while the query's shape is in the way too.
        const bool is_shape_first = best.extent >= plain && !best.obstacle.empty() &&
                                    model.hears_every_change() && !model.ledger.is_chained;
        advice.push_back(general.empty() || is_shape_first
                             ? Advice{input.input, best.extent, best.obstacle}
                             : Advice{input.input, plain, general});
    }
    for (const MissingIndex& index :
         general.empty() ? find_missing_indexes(model, split) : std::vector<MissingIndex>{}) {
        const std::string columns = join(index.columns, ", ");
        const std::string rows = index.table == index.relation
                                     ? "its rows"
                                     : fmt("the rows of \"{}\"", pg::name_of(index.table));
        advice.push_back(
            {index.relation,
             index.relation == model.id()
                 ? core::Extent::keys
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
                {input.input,
                 core::Extent::whole,
                 {"a cursor model reads all the rows from its floor on",
                  "To follow deletions and updates by key, use a tracked full model."}});
        }
    } else {
        as_owner(model.definition, [&] { advice = advise_as_owner(model); });
    }
    return advice;
}

} // namespace strata

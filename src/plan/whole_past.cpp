#include "plan/whole_past.h"

#include <set>

#include "model/access.h"
#include "pg/relation.h"
#include "query/stored_query.h"

namespace strata {

std::vector<analysis::TimeSource> whole_past_inputs(const Model& model) {
    std::set<Oid> unproved;
    for (const catalog::Input& input : model.inputs) {
        if (!input.time_column) {
            unproved.insert(input.input);
        }
    }
    if (unproved.empty() || !model.time_axis || !model.definition.stored_query) {
        return {};
    }
    std::vector<analysis::TimeSource> sources =
        analysis::find_time_sources(load_query(*model.definition.stored_query), *model.time_axis);
    std::erase_if(sources, [&](const analysis::TimeSource& source) {
        return !source.reads_whole_past || !unproved.contains(source.relid);
    });
    return sources;
}

bool reads_whole_past(const Model& model, const catalog::Input& input) {
    if (input.time_column) {
        return false;
    }
    bool found = recorded_past(model, input).has_value();

    // A model that has not been built yet has no record. If its query cannot be loaded, that is
    // for its own refresh to report.
    if (!found) {
        pg::attempt([&] {
            as_owner(model.definition, [&] {
                found = std::ranges::count(whole_past_inputs(model), input.input,
                                           &analysis::TimeSource::relid) != 0;
            });
        });
    }
    return found;
}

std::optional<core::Past> recorded_past(const Model& model, const catalog::Input& input) {
    if (input.time_column || model.ledger.pasts.empty() || pg::relation_kind(input.input) == '\0') {
        return std::nullopt;
    }
    const auto found = model.ledger.pasts.find(pg::sql_name(input.input));
    return found == model.ledger.pasts.end() ? std::nullopt : std::optional(found->second);
}

pg::Report lost_past(const Model& model, Oid input) {
    const std::string self = pg::regclass_literal(model.id());
    return {
        .code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        .message =
            fmt("model \"{}\" depends on the whole past of \"{}\", which has lost its oldest rows",
                model.name(), pg::name_of(input)),
        .detail =
            "The model keeps what it has built. An interval built now would leave those rows out.",
        .hint = fmt(
            "Bring the rows back and lower any since that was declared. Or keep the model as it is: "
            "strata.alter_model({}, paused => true). Or compute it from the rows that are left: "
            "strata.restate({}, discard => true). strata.previous_rows() needs no old rows.",
            self, self)};
}

} // namespace strata

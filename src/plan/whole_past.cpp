#include "plan/whole_past.h"

#include <set>

#include "model/access.h"
#include "model/input_mapping.h"
#include "pg/relation.h"
#include "query/stored_query.h"

namespace strata {
namespace {

// Whether the input is read by time, but is a full model: one that keeps no history, and whose own
// query may depend on the whole past.
bool may_hide_past(const catalog::Input& input) {
    const auto upstream =
        input.time_column && !input.declared ? catalog::find_definition(input.input) : std::nullopt;
    return upstream && traits_of(*upstream).mirrors_inputs;
}

bool is_bounded(const catalog::Input& input) {
    return input.time_column && !may_hide_past(input);
}

// The construct by which a full model's rows of one time depend on all earlier rows of its input.
std::optional<std::string> hidden_past(Oid relid, const std::string& column,
                                       analysis::TimeAxis axis) {
    const std::optional<catalog::Definition> definition = catalog::find_definition(relid);
    if (!definition || !traits_of(*definition).mirrors_inputs || !definition->stored_query) {
        return std::nullopt;
    }
    const Columns columns(relid);
    axis.column = static_cast<AttrNumber>(pg::position_named(columns.row(), column));
    const auto type = axis.column != 0 ? pg::time_type_of(columns.type(axis.column)) : std::nullopt;
    if (!type) {
        return std::nullopt;
    }
    axis.type = *type;

    // If its query cannot be loaded, that is for its own refresh to report.
    std::optional<std::string> found;
    pg::attempt([&] {
        as_owner(*definition, [&] {
            Query* query = load_query(*definition->stored_query);
            for (const analysis::TimeSource& source : analysis::find_time_sources(query, axis)) {
                found = !found && source.gives_time ? source.reads_whole_past : found;
            }
            for (const analysis::InputUse& use : analysis::find_inputs(query, &axis)) {
                found = !found && use.time_column ? hidden_past(use.relid, *use.time_column, axis)
                                                  : found;
            }
        });
    });
    return found;
}

} // namespace

std::vector<analysis::TimeSource> whole_past_inputs(const Model& model) {
    if (!model.time_axis || !model.definition.stored_query) {
        return {};
    }
    std::vector<analysis::TimeSource> sources;
    std::set<Oid> unproved;
    for (const catalog::Input& input : model.inputs) {
        if (!input.time_column) {
            unproved.insert(input.input);
        } else if (const std::optional<std::string> construct =
                       may_hide_past(input)
                           ? hidden_past(input.input, *input.time_column, *model.time_axis)
                           : std::nullopt) {
            sources.push_back(
                {.relid = input.input,
                 .column = InputMapping(model.time_axis, model.zone(), input).column(),
                 .reads_whole_past = construct});
        }
    }
    if (!unproved.empty()) {
        std::ranges::copy_if(analysis::find_time_sources(load_query(*model.definition.stored_query),
                                                         *model.time_axis),
                             std::back_inserter(sources), [&](const analysis::TimeSource& source) {
                                 return source.reads_whole_past && unproved.contains(source.relid);
                             });
    }
    return sources;
}

bool reads_whole_past(const Model& model, const catalog::Input& input) {
    if (is_bounded(input)) {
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
    if (model.ledger.pasts.empty() || is_bounded(input) || pg::relation_kind(input.input) == '\0') {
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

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

// What a full model's rows of one time read of earlier times, also through other full models.
struct HiddenPast {
    std::optional<std::string> whole{}; // the construct that reads all of it
    core::Span margin{};
};

HiddenPast hidden_past(Oid relid, const std::string& column, analysis::TimeAxis axis) {
    const std::optional<catalog::Definition> definition = catalog::find_definition(relid);
    if (!definition || !traits_of(*definition).mirrors_inputs || !definition->stored_query) {
        return {};
    }
    const Columns columns(relid);
    axis.column = static_cast<AttrNumber>(pg::position_named(columns.row(), column));
    const auto type = axis.column != 0 ? pg::time_type_of(columns.type(axis.column)) : std::nullopt;
    if (!type) {
        return {};
    }
    axis.type = *type;

    HiddenPast found;
    const auto look = [&] {
        Query* query = load_query(*definition->stored_query);
        for (const analysis::TimeSource& source : analysis::find_time_sources(query, axis)) {
            found.whole = !found.whole && source.gives_time ? source.reads_whole_past : found.whole;
        }
        for (const analysis::InputUse& use : analysis::find_inputs(query, &axis)) {
            const HiddenPast further =
                use.time_column ? hidden_past(use.relid, *use.time_column, axis) : HiddenPast{};
            const core::Span margin = use.margins.before + further.margin;
            found.whole = found.whole ? found.whole : further.whole;
            found.margin = margin.nominal() > found.margin.nominal() ? margin : found.margin;
        }
    };
    // If its query cannot be loaded, that is for its own refresh to report.
    pg::attempt([&] { as_owner(*definition, look); });
    return found;
}

HiddenPast hidden_past(const Model& model, const catalog::Input& input) {
    return may_hide_past(input) ? hidden_past(input.input, *input.time_column, *model.time_axis)
                                : HiddenPast{};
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
        } else if (const std::optional<std::string> construct = hidden_past(model, input).whole) {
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

core::Span hidden_margin(const Model& model, const catalog::Input& input) {
    return hidden_past(model, input).margin;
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

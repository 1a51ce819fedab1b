#include "define/replaced_inputs.h"

#include "model/input_mapping.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "tracking/tracking.h"

namespace strata {
namespace {

using catalog::Frontier;
using catalog::Input;
using catalog::InputName;

// Copies what is declared for the relation, and lets go of it.
void detach(InputName& row) {
    for (const Input& input : catalog::inputs_of(row.model)) {
        if (input.input == row.input) {
            row.time_column = input.declared ? input.time_column : std::nullopt;
            row.before = input.before;
            row.after = input.after;
            row.track = input.track;
        }
    }
    const Frontier frontier = catalog::declared_frontier(*row.input);
    row.since = frontier.since;
    row.upper = frontier.upper;
    row.input = std::nullopt;
}

// These two return whether there was anything to inherit.

bool inherit_options(const Model& model, const Description& query, const InputName& old,
                     Input& input) {
    Input heir = input;
    heir.time_column = old.time_column;
    if (old.time_column != input.time_column) {
        heir.unit = old.time_column ? bounds::epoch_unit(query, input.input, *old.time_column)
                                    : std::nullopt;
    }
    if (InputMapping(model.time_axis, model.zone(), heir).column() != 0) {
        input.time_zone = input.time_column == old.time_column ? input.time_zone : std::nullopt;
        input.time_column = old.time_column;
        input.unit = heir.unit;
        input.before = old.before;
        input.after = old.after;
        input.declared = true;
    }
    if (old.track != true || catalog::is_model(input.input) || !tracking::obstacle(input.input)) {
        input.track = old.track;
    }
    return input.declared || input.track;
}

// What has been said of the new table itself stands.
bool inherit_frontier(const InputName& old, Oid source) {
    const auto inherited = [&](Frontier frontier) -> std::optional<Frontier> {
        const bool takes_since = !core::is_finite(frontier.since) && core::is_finite(old.since) &&
                                 old.since <= frontier.upper;
        const bool takes_upper = !core::is_finite(frontier.upper) && core::is_finite(old.upper) &&
                                 old.upper >= frontier.since;
        frontier.since = takes_since ? old.since : frontier.since;
        frontier.upper = takes_upper ? old.upper : frontier.upper;
        return takes_since || takes_upper ? std::optional(frontier) : std::nullopt;
    };
    if (catalog::is_model(source) || !inherited(catalog::declared_frontier(source))) {
        return false;
    }
    if (!pg::is_owner(source)) {
        pg::warn({.code = ERRCODE_WARNING,
                  .message = fmt("\"{}\" lacks the frontier of the table that it replaces",
                                 pg::name_of(source)),
                  .detail = "Sealed intervals may be rebuilt from the rows that it has.",
                  .hint = "Before the next refresh, have its owner call strata.set_frontier()."});
        return false;
    }
    pg::lock(source, pg::ModelLock::work);
    if (const std::optional<Frontier> frontier = inherited(catalog::declared_frontier(source))) {
        catalog::save_frontier(*frontier);
    }
    return true;
}

} // namespace

void keep_declarations(const std::set<Oid>& dropped) {
    for (const InputName& found : catalog::all_input_names()) {
        if (found.input && dropped.contains(*found.input)) {
            pg::lock(found.model, pg::ModelLock::work);
            std::vector<InputName> rows = catalog::input_names_of(found.model);
            for (InputName& row : rows) {
                if (row.input == found.input) {
                    detach(row);
                }
            }
            catalog::save_input_names(found.model, rows);
        }
    }
}

void inherit_declarations(const Model& model, const Description& query,
                          std::vector<Input>& inputs) {
    std::vector<InputName> earlier = catalog::input_names_of(model.id());
    std::vector<InputName> names;
    for (Input& input : inputs) {
        const std::string name = pg::sql_name(input.input);
        names.push_back({.model = model.id(), .name = name, .input = input.input});

        const auto old = std::find_if(earlier.begin(), earlier.end(),
                                      [&](const InputName& row) { return row.name == name; });
        const auto is_same = [&](const Input& known) { return known.input == input.input; };
        if (old == earlier.end() ||
            std::any_of(model.inputs.begin(), model.inputs.end(), is_same)) {
            continue;
        }
        if (old->input) {
            detach(*old);
        }
        const bool has_options = inherit_options(model, query, *old, input);
        if (inherit_frontier(*old, input.input) || has_options) {
            pg::notice({.message = fmt("\"{}\" takes over what was declared for the table that it "
                                       "replaces",
                                       pg::name_of(input.input)),
                        .hint = "strata.inputs shows it."});
        }
    }
    catalog::save_input_names(model.id(), names);
}

} // namespace strata

#include "define/outside_changes.h"

#include "catalog/change_log.h"
#include "catalog/update.h"
#include "define/inputs.h"
#include "model/access.h"
#include "model/lock_order.h"
#include "pg/locks.h"
#include "pg/nodes.h"
#include "pg/relation.h"
#include "query/stored_query.h"
#include "tracking/tracking.h"

namespace strata {
namespace {

// A policy that recurses, for one, makes the query fail. That is for a refresh to report, and not
// for somebody else's DDL.
bool can_load_query(const catalog::Definition& definition) {
    return !pg::attempt(
        [&] { as_owner(definition, [&] { load_query(*definition.stored_query); }); });
}

bool is_rebuilt_for(const Model& model, Effect effect) {
    const bool tracks =
        model.definition.track || std::ranges::any_of(model.inputs, &catalog::Input::tracked);
    return model.traits().mirrors_inputs || (effect == Effect::rows && tracks);
}

void warn_of_kept_rows(const Model& model, const std::string& cause) {
    pg::warn({.code = ERRCODE_WARNING,
              .message = fmt("model \"{}\" keeps the rows that it built before this change to {}",
                             model.name(), cause),
              .detail = "Its query may give other rows now.",
              .hint = restate_hint(model)});
}

// The ledger cannot be read before the update, so the change is logged as a write would be.
void log_outside_change(Oid relid, Effect effect, const std::string& cause) {
    const std::optional<catalog::Definition> definition = catalog::find_definition(relid);
    if (!definition || effect == Effect::names) {
        return;
    }
    const Model model{.definition = *definition,
                      .progress{},
                      .ledger{},
                      .inputs = catalog::inputs_of(relid),
                      .time_axis{}};
    const bool is_rebuilt = is_rebuilt_for(model, effect);
    if (is_rebuilt) {
        catalog::log_change(relid, core::kAllIntervals);
    }
    if (!is_rebuilt || model.traits().accumulates) {
        warn_of_kept_rows(model, cause);
    }
}

// The owner could not be refused here, as it is when it defines a query that cannot be tracked.
void warn_of_untracked_inputs(const Model& model, const std::vector<catalog::Input>& earlier) {
    for (const catalog::Input& input : model.inputs) {
        if (input.tracked || !input.track.value_or(model.definition.track) ||
            std::ranges::count(earlier, input.input, &catalog::Input::input) != 0) {
            continue;
        }
        const std::optional<std::string> obstacle = tracking::obstacle(input.input);
        pg::warn({.code = ERRCODE_WARNING,
                  .message = fmt("model \"{}\" now reads \"{}\", and does not track it",
                                 model.name(), pg::name_of(input.input)),
                  .detail = obstacle ? fmt("That cannot be tracked: {}.", *obstacle)
                                     : "The model's owner lacks the TRIGGER privilege on it.",
                  .hint = obstacle
                              ? "Use lookback, or strata.restate(), to pick up its changes."
                              : fmt("Grant that, and call strata.set_input({}, {}, track => true).",
                                    pg::regclass_literal(model.id()),
                                    pg::regclass_literal(input.input))});
    }
}

} // namespace

void follow_outside_change(Oid relid, Effect effect, const std::string& cause) {
    if (catalog::awaits_update()) {
        log_outside_change(relid, effect, cause);
        return;
    }
    pg::lock(relid, pg::ModelLock::work);
    const std::optional<Model> found = find_model(relid, SnapshotMode::latest);
    if (!found || !found->definition.stored_query || found->ledger.needs_reshape) {
        return;
    }
    Model model = lock_to_change(relid);
    if (can_load_query(model.definition)) {
        const std::vector<catalog::Input> earlier = model.inputs;
        as_owner(model.definition, [&] {
            derive_inputs(model, load_query(*model.definition.stored_query), Occasion::side_effect);
        });
        warn_of_untracked_inputs(model, earlier);
    }
    if (effect != Effect::names) {
        model.ledger.exact = {};
        const bool is_rebuilt = is_rebuilt_for(model, effect);
        if (is_rebuilt) {
            model.ledger.note_change(core::kAllIntervals);
        }
        if ((!is_rebuilt || model.traits().accumulates) && !model.ledger.built.empty()) {
            warn_of_kept_rows(model, cause);
        }
    }
    catalog::save_definition(model.definition);
    model.save();
}

std::string owners_view_of(const catalog::Definition& definition) {
    const auto has_row_security = [](const catalog::Input& input) {
        return pg::class_row(input.input).relrowsecurity;
    };
    if (definition.self_contained &&
        std::ranges::none_of(catalog::inputs_of(definition.model), has_row_security)) {
        return "";
    }
    std::string text;
    const auto describe = [&] {
        Query* query = load_query(*definition.stored_query);
        for (Node* node : pg::find_nodes(pg::as_node(query), pg::Depth::all_queries,
                                         [](Node*) { return true; })) {
            if (definition.track && IsA(node, SQLValueFunction) &&
                castNode(SQLValueFunction, node)->type == NAMEOID) {
                text += fmt("as {}\n", GetUserId());
            } else if (const auto* entry = reinterpret_cast<RangeTblEntry*>(node);
                       IsA(node, RangeTblEntry) && entry->securityQuals != NIL) {
                text += fmt("{} as {} where {}\n", entry->relid, GetUserId(),
                            pg::call([&] { return nodeToString(entry->securityQuals); }));
            }
        }
    };
    const std::optional<pg::Report> error = pg::attempt([&] { as_owner(definition, describe); });
    return error ? error->message : text;
}

std::string restate_hint(const Model& model) {
    return fmt("To rebuild them, call strata.restate({}{}).", pg::regclass_literal(model.id()),
               model.traits().accumulates ? ", discard => true" : "");
}

} // namespace strata

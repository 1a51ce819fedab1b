#include "define/inputs.h"

#include "capture/marks.h"
#include "catalog/change_log.h"
#include "catalog/fingerprints.h"
#include "catalog/input_columns.h"
#include "core/graph.h"
#include "define/kept_seals.h"
#include "define/replaced_inputs.h"
#include "keys/exactness.h"
#include "keys/writers.h"
#include "model/access.h"
#include "model/input_mapping.h"
#include "model/lock_order.h"
#include "model/options.h"
#include "model/pinned_settings.h"
#include "pg/locks.h"
#include "pg/nodes.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "plan/graph.h"
#include "plan/input_notices.h"
#include "query/descriptions.h"
#include "query/fingerprint.h"
#include "query/previous_rows.h"
#include "query/stored_query.h"
#include "tracking/tracking.h"

extern "C" {
#include <access/transam.h>
#include <catalog/namespace.h>
}

namespace strata {
namespace {

using catalog::Input;

const Input* find_input(const std::vector<Input>& inputs, Oid relid) {
    const auto found = std::find_if(inputs.begin(), inputs.end(),
                                    [&](const Input& input) { return input.input == relid; });
    return found == inputs.end() ? nullptr : &*found;
}

void report_missing_privilege(const Model& model, Oid source) {
    pg::notice(
        {.message = fmt("changes to \"{}\" cannot be tracked: the model's owner lacks the TRIGGER "
                        "privilege on it",
                        pg::name_of(source)),
         .hint = fmt("GRANT TRIGGER ON {} TO {}, and call strata.set_input({}, {}, track => true).",
                     pg::sql_name(source), pg::quoted(pg::role_name(pg::owner_of(model.id()))),
                     pg::regclass_literal(model.id()), pg::regclass_literal(source))});
}

bool decide_tracking(const Model& model, const Input& input, Occasion occasion, bool is_required) {
    if (catalog::is_model(input.input)) {
        return input.track.value_or(true);
    }
    if (!input.track.value_or(model.definition.track)) {
        return false;
    }
    if (input.tracked) {
        return true;
    }
    const std::optional<std::string> obstacle = tracking::obstacle(input.input);
    if (!obstacle && pg::relation_kind(input.input) == RELKIND_MATVIEW) {
        return true; // it takes no trigger
    }
    if (occasion == Occasion::side_effect) {
        return !obstacle && pg::has_privilege(input.input, ACL_TRIGGER);
    }
    if (obstacle) {
        const pg::Report report{
            .code = input.track ? ERRCODE_WRONG_OBJECT_TYPE : ERRCODE_SUCCESSFUL_COMPLETION,
            .message =
                fmt("changes to \"{}\" cannot be tracked: {}", pg::name_of(input.input), *obstacle),
            .hint = hint_for_untracked_input(model)};
        (input.track ? pg::raise : pg::notice)(report);
        return false;
    }
    if (!is_required && !input.track && !pg::has_privilege(input.input, ACL_TRIGGER)) {
        report_missing_privilege(model, input.input);
        return false;
    }
    tracking::require_may_track(input.input);
    return true;
}

void announce(const Model& model, const Input& input) {
    const std::string name = pg::name_of(input.input);
    const std::vector<catalog::InputColumns> told = catalog::input_columns_of(model.id());
    const auto columns = std::ranges::find(told, input.input, &catalog::InputColumns::input);
    if (model.time_axis && !input.time_column && (columns == told.end() || !columns->captured)) {
        pg::notice(
            {.message = fmt("any change to \"{}\" will rebuild every interval of model \"{}\"",
                            name, model.name()),
             .hint = hint_for_unproved_input(model, input.input)});
    } else if (!catalog::is_model(input.input)) {
        pg::notice({.message = model.time_axis && input.time_column
                                   ? fmt("tracking changes to \"{}\" by its column \"{}\"", name,
                                         *input.time_column)
                                   : fmt("tracking changes to \"{}\"", name)});
    }
}

// Whoever may call a function need not be allowed to track the tables that it reads.
bool is_named_by_query(const Model& model, const Input& input) {
    return !model.definition.stored_query || pg::has_privilege(input.input, ACL_TRIGGER) ||
           !description_of(model.definition).written().shape().scans_of(input.input).empty();
}

bool is_marked_alike(const Input& a, const Input& b) {
    return a.input == b.input && a.tracked == b.tracked && a.time_column == b.time_column &&
           a.unit == b.unit && a.before == b.before && a.after == b.after;
}

// If `only` one input has been set, the others stay as they are.
void store_inputs(Model& model, std::vector<Input> inputs, Occasion occasion,
                  TrackingRequest request, std::optional<Oid> only = std::nullopt) {
    const std::vector<Input> earlier = std::move(model.inputs);

    // A model that has heard of every change so far must not lose that to a mere notice.
    const bool is_required =
        request.is_explicit || (!earlier.empty() && std::ranges::all_of(earlier, &Input::tracked));
    std::set<Oid> upstream;
    std::set<Oid> affected;
    std::vector<Input> joined;
    bool has_started_tracking = false;
    for (Input& input : inputs) {
        const Input* was = find_input(earlier, input.input);
        if (!only || input.input == *only) {
            input.tracked = decide_tracking(model, input, occasion,
                                            is_required && is_named_by_query(model, input));
        }
        if (was != nullptr && *was == input) {
            continue;
        }
        if (catalog::is_model(input.input)) {
            upstream.insert(input.input);
        } else if (input.tracked || (was != nullptr && was->tracked)) {
            affected.insert(input.input);
        }
        if (input.tracked && was != nullptr && !was->tracked) {
            has_started_tracking = true;
        }
        // What a joined input's changes will cost is known only once all the inputs are stored.
        if (input.tracked && occasion == Occasion::definition) {
            const bool is_joined = model.time_axis && !input.time_column &&
                                   upkeep_of(model.definition) != core::Upkeep::whole;
            is_joined ? joined.push_back(input) : announce(model, input);
        }
    }
    for (const Input& input : earlier) {
        if (input.tracked && find_input(inputs, input.input) == nullptr &&
            !catalog::is_model(input.input)) {
            affected.insert(input.input);
        }
    }

    // Changes may have gone unmarked, or have marked other intervals than they will from now on.
    if (!std::ranges::is_permutation(inputs, earlier, is_marked_alike) &&
        !model.ledger.filled().empty()) {
        capture::add_doubt(model.id(), core::kAllIntervals);
    }

    // Changes from before tracking began are in no log.
    if (has_started_tracking && !(request.forward_only && model.time_axis)) {
        catalog::log_change(model.id(), core::kAllIntervals);
    }

    // A refresh of one that is under way would not know to tell this model of its changes. They are
    // locked in the order that a refresh takes.
    for (const Oid relid : upstream) {
        pg::lock(relid, pg::ModelLock::work, ShareLock);
    }
    model.inputs = std::move(inputs);
    catalog::save_inputs(model.id(), model.inputs);
    std::for_each(affected.begin(), affected.end(), tracking::update);
    tell_writers(model);
    for (const Input& input : joined) {
        announce(model, input);
    }
}

// For a time-range model that asks for tracking. Any other runs its query at each refresh.
void warn_of_unseen_tables(const Model& model, const Description& query) {
    const std::vector<shape::Influence>& influences = query.dependencies().influences;
    const auto call = std::ranges::find_if(influences, [](const shape::Influence& each) {
        return each.kind >= shape::Influence::Kind::opaque_function &&
               each.function >= FirstNormalObjectId && pg::call([&] {
                   return get_func_namespace(each.function) != get_namespace_oid("strata", true);
               });
    });
    if (call != influences.end()) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message = fmt("model \"{}\" does not track the tables that {} may read", model.name(),
                            call->name),
             .detail = "That function cannot be seen into.",
             .hint =
                 "Name the tables in the query, or in a view. Otherwise use lookback, or strata.restate(), to pick up their changes."});
    }
}

// A function may read the model itself, or a model that reads it. That cannot be an input.
bool closes_cycle(const Model& model, const Description& query, Oid table) {
    if (!query.written().shape().scans_of(table).empty()) {
        return false;
    }
    const auto inputs_of = [](Oid relid) {
        std::vector<Oid> inputs;
        std::ranges::transform(catalog::inputs_of(relid), std::back_inserter(inputs),
                               &Input::input);
        return inputs;
    };
    return std::ranges::count(core::dependency_order({table}, inputs_of).order, model.id()) != 0;
}

// A declaration outlives the query that it was made for.
void warn_if_contradicted(const Model& model, const Input& input, const bounds::InputUse& use) {
    const core::Margins proved = use.margins;
    if (!use.time_column || (use.time_column == input.time_column &&
                             proved.before.nominal() <= input.before.nominal() &&
                             proved.after.nominal() <= input.after.nominal())) {
        return;
    }
    pg::warn(
        {.code = ERRCODE_WARNING,
         .message = fmt("model \"{}\" reads other rows of \"{}\" than are declared", model.name(),
                        pg::name_of(input.input)),
         .detail = "The declaration decides which intervals a change makes stale.",
         .hint = fmt(
             "Unless it is still meant, call strata.set_input({}, {}, time_column => {}, before => {}, after => {}).",
             pg::regclass_literal(model.id()), pg::regclass_literal(input.input),
             pg::literal(*use.time_column), pg::literal(pg::describe(proved.before)),
             pg::literal(pg::describe(proved.after)))});
}

// The intervals that changes mark would give the column's values away.
void require_may_read(const Model& model, Oid source, const std::string& column) {
    const Oid owner = pg::owner_of(model.id());
    if (!pg::may_read_column(source, column, owner)) {
        pg::raise(
            {.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
             .message =
                 fmt("permission denied for column \"{}\" of \"{}\"", column, pg::name_of(source)),
             .detail = "A model's owner must be able to read the time column of an input.",
             .hint = fmt("Ask its owner to GRANT SELECT ({}) ON {} TO {}.", pg::quoted(column),
                         pg::sql_name(source), pg::quoted(pg::role_name(owner)))});
    }
}

// Only the query can say whether an integer counts seconds or milliseconds.
std::optional<core::Span> unit_for(const Model& model, const Input& input,
                                   const std::string& column) {
    std::optional<core::Span> unit = input.time_column == column ? input.unit : std::nullopt;
    if (!unit) {
        as_owner(model.definition, [&] {
            check_stored_query(model);
            unit = bounds::epoch_unit(description_of(model.definition), input.input, column);
        });
    }
    return unit;
}

void apply(const Model& model, Input& input, const InputOptions& options) {
    if (options.time_column) {
        TupleDesc columns = pg::columns_of(input.input);
        const int position =
            pg::find_column(columns, *options.time_column, fmt("\"{}\"", pg::name_of(input.input)));
        const std::string name = pg::column_name(columns, position);
        const Oid type = pg::column_type(input.input, position);
        const std::optional<core::Span> unit =
            pg::is_integer_type(type) ? unit_for(model, input, name) : std::nullopt;
        if (!pg::TimeEncoding::of(type, unit)) {
            pg::raise(
                {.code = ERRCODE_DATATYPE_MISMATCH,
                 .message = fmt("time column \"{}\" has type {}", name, pg::type_name(type)),
                 .hint =
                     pg::is_integer_type(type)
                         ? "An integer column serves only if the query makes a time of it, as with to_timestamp()."
                         : "Name a column of type timestamptz, timestamp or date."});
        }
        if (input.time_column != name) {
            require_may_read(model, input.input, name);
            input.time_column = name;
            input.time_zone = std::nullopt;
            input.unit = unit;
            input.before = input.after = {};
        }
    }
    if (options.before || options.after) {
        if (!model.time_axis) {
            refuse_value(fmt("{} model \"{}\" has no intervals to give margins to",
                             model.definition.kind, model.name()),
                         "Leave out before and after.");
        }
        if (!input.time_column) {
            refuse_value(fmt("no time column is known for input \"{}\"", pg::name_of(input.input)),
                         "Give time_column along with the margins.");
        }
    }
    input.before = options.before.value_or(input.before);
    input.after = options.after.value_or(input.after);
    input.declared = input.declared || options.time_column || options.before || options.after;
    input.track = options.track ? options.track : input.track;
}

// A new query has rules of its own for what is owed, so nothing from before it is compared.
void take_first_fingerprint(const catalog::Definition& definition) {
    const std::optional<catalog::Fingerprints> row = catalog::find_fingerprints(definition.model);
    if (!row || row->query_version != definition.query_version) {
        const std::vector<std::int64_t> now =
            take_fingerprint(definition, Printing::done).numbers();
        catalog::save_fingerprints({definition.model, definition.query_version, now, now});
    }
}

} // namespace

bool awaits_tracking(const Model& model, const Input& input) {
    return !input.tracked && input.track.value_or(model.definition.track) &&
           !tracking::obstacle(input.input);
}

void derive_inputs(Model& model, Occasion occasion, TrackingRequest request) {
    assume_owner_and_work_lock(model);
    const Description& query = description_of(model.definition);

    // The right to read a model is the right to hear of its changes and to hold back its retention.
    if (occasion == Occasion::definition) {
        pg::check_privileges(query.query());
        check_previous_rows(model, query);
    }
    derive_chaining(model, query);
    std::vector<bounds::InputUse> uses =
        bounds::find_inputs(query, model.time_axis ? &*model.time_axis : nullptr);
    const bool reads_itself = std::erase_if(uses, [&](const bounds::InputUse& use) {
                                  return closes_cycle(model, query, use.relid);
                              }) != 0;
    std::vector<Input> inputs;
    for (const bounds::InputUse& use : uses) {
        const Input* was = find_input(model.inputs, use.relid);
        Input input = was != nullptr ? *was : Input{.model = model.id(), .input = use.relid};
        if (!input.declared) {
            take_proof(input, use);
        } else if (occasion == Occasion::definition) {
            warn_if_contradicted(model, input, use);
        }
        if (input.declared && input.unit) {
            const std::optional<core::Span> unit =
                bounds::epoch_unit(query, input.input, *input.time_column);
            input.unit = unit ? unit : input.unit;
        }
        inputs.push_back(std::move(input));
    }
    inherit_declarations(model, query, inputs);
    save_shared_settings(model.id(), shared_settings_of(query));
    take_first_fingerprint(model.definition);
    model.definition.self_contained = !reads_itself && unfollowed_influences(model, query).empty();

    // An earlier version did not record the clock that it built the rows at.
    if (model.traits().mirrors_inputs && query.clock().is_read() && !model.ledger.clock) {
        model.ledger.note_change(kWhole);
    }

    const bool gains_upstream = std::any_of(inputs.begin(), inputs.end(), [&](const Input& input) {
        return catalog::is_model(input.input) && find_input(model.inputs, input.input) == nullptr;
    });
    if (gains_upstream && !catalog::readers_of(model.id()).empty()) {
        // Two transactions could each close half of a cycle, and neither see the other.
        pg::lock(InvalidOid, pg::ModelLock::work);
    }
    const std::vector<Input> departed = inputs_not_in(model.inputs, inputs);
    const RangeSet seals = sealed_by(model, departed);
    const std::vector<Input> arrived = inputs_not_in(inputs, model.inputs);
    store_inputs(model, std::move(inputs), occasion, request);
    if (const auto unset =
            occasion == Occasion::definition ? find_unset_setting(model.id()) : std::nullopt) {
        pg::raise(*unset);
    }
    if (gains_upstream) {
        all_in_order();
    }
    keep_seals(model, seals, arrived);
    if (!departed.empty() || !arrived.empty()) {
        keep_seals_of_readers(model);
    }
    if (occasion == Occasion::definition && model.definition.track && model.time_axis) {
        warn_of_unseen_tables(model, query);
    }
}

Model lock_with_upstream(Oid relid) {
    std::set<Oid> models{relid};
    for (const Input& input : catalog::inputs_of(relid)) {
        if (catalog::is_model(input.input)) {
            models.insert(input.input);
        }
    }
    for (const Oid model : models) {
        pg::lock(model, pg::ModelLock::work, model == relid ? ExclusiveLock : ShareLock);
    }
    return lock_to_change(relid);
}

void set_input(Oid relid, Oid source, const InputOptions& options) {
    require_own_model(relid, "set_input");
    require_length("before", options.before, true);
    require_length("after", options.after, true);
    Model model = lock_with_upstream(relid);

    std::vector<Input> inputs = model.inputs;
    const Input* found = find_input(inputs, source);
    if (found == nullptr) {
        pg::raise(
            {.code = ERRCODE_UNDEFINED_OBJECT,
             .message =
                 fmt("\"{}\" is not an input of model \"{}\"", pg::name_of(source), model.name()),
             .hint =
                 "strata.inputs lists them. A view is no input, but the tables that it reads are."});
    }
    apply(model, inputs[found - inputs.data()], options);
    if (std::exchange(model.progress.retry_at, std::nullopt)) {
        catalog::save_progress(model.progress);
    }
    as_owner(model.definition,
             [&] { store_inputs(model, inputs, Occasion::definition, {}, source); });
    if (options.before) {
        explain_since(model);
    }
}

const char* hint_for_untracked_input(const Model& model) {
    return model.time_axis
               ? "Use lookback, or strata.restate(), to pick up its changes."
               : "Each refresh reads it again, so give the model a lag, or CALL strata.run() regularly.";
}

} // namespace strata

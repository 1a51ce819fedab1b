#include "define/outside_changes.h"

#include "catalog/change_log.h"
#include "catalog/fingerprints.h"
#include "catalog/generations.h"
#include "catalog/input_columns.h"
#include "catalog/update.h"
#include "define/inputs.h"
#include "define/rebinding.h"
#include "model/access.h"
#include "model/lock_order.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "publish/direct_writes.h"
#include "query/function_bodies.h"
#include "storage/partitions.h"
#include "storage/parts.h"
#include "storage/write_guard.h"
#include "tracking/bulk_changes.h"
#include "tracking/inheritance.h"
#include "tracking/readers.h"
#include "tracking/tracking.h"
#include "tracking/triggers.h"

extern "C" {
#include <commands/trigger.h>
}

namespace strata {
namespace {

// An untracked model keeps its past, as it does when a source's rows change.
bool is_rebuilt_for_changes(const Model& model) {
    return model.traits().mirrors_inputs || model.definition.track ||
           std::ranges::any_of(model.inputs, &catalog::Input::tracked);
}

void warn_of_kept_rows(const Model& model, const std::string& cause) {
    pg::warn({.code = ERRCODE_WARNING,
              .message = fmt("model \"{}\" keeps the rows that it built before this change to {}",
                             model.name(), cause),
              .detail = "Its query may give other rows now.",
              .hint = restate_hint(model)});
}

// The cause of a change that no event has announced.
constexpr const char* kSomethingUsed = "what its query uses";

// A refresh that finds the change goes on to rebuild, so there is then nothing left to advise.
void announce_rebuild(const Model& model, const std::string& cause) {
    pg::notice(
        {.message = fmt("model \"{}\" will rebuild its unsealed intervals for this change to {}",
                        model.name(), cause),
         .hint =
             cause == kSomethingUsed
                 ? ""
                 : fmt("To keep them as they are, call strata.alter_model({}, forward_only => true) "
                       "before its next refresh; with a lag, in the transaction that makes the change.",
                       pg::regclass_literal(model.id()))});
}

// The ledger cannot be read before the update, so the change is logged as a write would be.
void log_outside_change(const catalog::Definition& definition, const std::string& cause) {
    const Model model{.definition = definition,
                      .progress{},
                      .ledger{},
                      .inputs = catalog::inputs_of(definition.model),
                      .time_axis{}};
    if (is_rebuilt_for_changes(model)) {
        catalog::log_change(model.id(), core::kAllIntervals);
    }
    if (!is_rebuilt_for_changes(model) || model.traits().accumulates) {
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
                              ? hint_for_untracked_input(model)
                              : fmt("Grant that, and call strata.set_input({}, {}, track => true).",
                                    pg::regclass_literal(model.id()),
                                    pg::regclass_literal(input.input))});
    }
}

bool lists_labels(const catalog::Definition& definition) {
    bool lists = false;
    as_owner(definition,
             [&] { lists = follow_function_bodies(description_of(definition)).lists_labels; });
    return lists;
}

bool has_lacking_body(const catalog::Definition& definition) {
    bool is_lacking = false;
    as_owner(definition,
             [&] { is_lacking = description_of(definition).dependencies().has_lacking_body; });
    return is_lacking;
}

// What deriving the inputs again has changed.
struct InputChanges {
    bool has_other_tables = false;
    bool has_other_marks = false; // writers watch other columns, or mark other intervals
};

InputChanges derive_inputs_again(Model& model) {
    const std::vector<catalog::Input> inputs = model.inputs;
    const std::vector<catalog::InputColumns> columns = catalog::input_columns_of(model.id());
    as_owner(model.definition, [&] { derive_inputs(model, Occasion::side_effect); });
    warn_of_untracked_inputs(model, inputs);
    return {!std::ranges::is_permutation(inputs, model.inputs, {}, &catalog::Input::input,
                                         &catalog::Input::input),
            !std::ranges::is_permutation(inputs, model.inputs) ||
                columns != catalog::input_columns_of(model.id())};
}

void follow_rename(Model& model, catalog::Fingerprints& row, Effect effect) {
    row.renamed_query = text_after_rename(model);
    if (row.renamed_query && effect != Effect::relation_name) {
        model.definition.query = *std::exchange(row.renamed_query, std::nullopt);
    }
}

// A change is reversible if the rows would be right again, should the definitions be put back.
void note_outside_change(Model& model, catalog::Fingerprints& row, const Fingerprint& now,
                         bool is_reversible, const std::string& cause) {
    model.ledger.exact = {};
    tracking::invalidate_readers(model.definition);
    const bool is_rebuilt = is_rebuilt_for_changes(model);
    const bool has_rows = !model.ledger.built.empty();
    if (is_reversible && is_rebuilt && has_rows && !model.traits().accumulates) {
        const Fingerprint built = Fingerprint::of(row.built);
        if (now.database == built.database && now.matches(built)) {
            row.outdated_since = std::nullopt;
        } else if (!row.outdated_since) {
            row.outdated_since = pg::clock_now();
            if (model.time_axis) {
                announce_rebuild(model, cause);
            }
        }
        return;
    }
    if (std::exchange(row.outdated_since, std::nullopt) || is_rebuilt) {
        model.ledger.note_change(core::kAllIntervals);
    }
    if ((!is_rebuilt || model.traits().accumulates) && has_rows) {
        warn_of_kept_rows(model, cause);
    }
}

// A partition that was attached by hand may never have had a guard.
std::vector<Oid> unguarded_tables(const catalog::Definition& definition) {
    std::vector<Oid> tables = parts_of(definition);
    tables.push_back(definition.model);
    std::erase_if(tables, [](Oid table) {
        const std::optional<pg::TriggerRow> guard = find_write_guard(table);
        return pg::relation_kind(table) == RELKIND_VIEW ||
               (guard && guard->fires == TRIGGER_FIRES_ALWAYS) || pg::is_distributed(table);
    });
    return tables;
}

void restore_triggers(const Model& model) {
    for (const catalog::Input& input : model.inputs) {
        for (const Oid table : tracking::unarmed_tables(input)) {
            pg::lock(input.input, pg::ModelLock::work);
            tracking::fit_triggers(table);
            tracking::note_truncation(table);
        }
    }
    for (const Oid table : unguarded_tables(model.definition)) {
        // Earlier versions made a guard that fires only on the origin.
        const std::optional<pg::TriggerRow> guard = find_write_guard(table);
        if ((!guard || guard->fires != TRIGGER_FIRES_ON_ORIGIN) &&
            table != model.definition.history_table) {
            owe_stored_rows(model, intervals_held_by(model, table));
        }
        arm_write_guard(table, guard && guard->fires != TRIGGER_FIRES_ON_ORIGIN);
    }
}

// A cursor model reads only new rows, so it must be reloaded.
void owe_rows_left_out(Model& model) {
    RangeSet lacking;
    for (const catalog::DumpedRows& row : catalog::dumped_rows_of(model.id())) {
        lacking.add({row.first, row.end});
    }
    if (lacking.empty()) {
        return;
    }
    catalog::forget_dumped_rows(model.id());
    for (const Range range : filled_ranges(model, SnapshotMode::latest)) {
        lacking -= range;
    }
    for (const Range range : lacking.ranges()) {
        owe_stored_rows(model, range);
        if (model.traits().accumulates) {
            model.ledger.restate(model.ledger.built, true);
        }
    }
}

// A writer can still add rows to such a partition. They leave marks, but the query does not see
// them.
bool reads_half_detached(const std::vector<catalog::Input>& inputs) {
    return std::ranges::any_of(inputs, tracking::has_pending_detach, &catalog::Input::input);
}

// Of models whose triggers were in order too. Nearly any invalidation empties it, since a change to
// anything that a fingerprint covers sends one, apart from a change to a shared setting.
std::map<Oid, Fingerprint>& known_fingerprints() {
    static auto* known = new std::map<Oid, Fingerprint>;
    static std::uint64_t generation = 0;
    if (const std::uint64_t now = catalog::schema_generation();
        std::exchange(generation, now) != now) {
        known->clear();
    }
    return *known;
}

} // namespace

void follow_outside_change(Oid relid, Effect effect, const std::string& cause,
                           std::optional<Fingerprint> before) {
    pg::lock(relid, pg::ModelLock::work);
    const std::optional<catalog::Definition> definition = catalog::find_definition(relid);
    if (!definition || !definition->stored_query) {
        return;
    }
    const Fingerprint now = take_fingerprint(*definition, Printing::done);
    const bool is_harmless =
        effect == Effect::new_label && now.is_loadable() && !lists_labels(*definition);
    bool has_changed = effect == Effect::rows || (before && !is_harmless && !now.matches(*before));
    if (catalog::awaits_update()) {
        if (has_changed) {
            log_outside_change(*definition, cause);
        }
        return;
    }

    const std::optional<catalog::Fingerprints> stored = catalog::find_fingerprints(relid);
    catalog::Fingerprints row =
        stored.value_or(catalog::Fingerprints{relid, definition->query_version});
    const Fingerprint seen = Fingerprint::of(row.seen);
    const bool was_unannounced = stored && !before.value_or(now).matches(seen);
    has_changed = has_changed || was_unannounced;
    const bool is_rename = effect == Effect::relation_name || effect == Effect::other_name ||
                           effect == Effect::column_name;
    if ((!has_changed && !is_rename && now.is_unchanged_from(seen)) ||
        !find_model(relid, SnapshotMode::latest)) {
        return;
    }
    Model model = lock_to_change(relid);
    if (model.ledger.needs_reshape) {
        return;
    }

    // A script that has dropped what a function calls may be about to make it again. So the inputs
    // and the stored fingerprint stay as they are, until the next statement or refresh.
    if (before && stored && has_changed && effect == Effect::none && now.is_loadable() &&
        has_lacking_body(*definition)) {
        note_outside_change(model, row, now, true, cause);
        catalog::save_fingerprints(row);
        model.save();
        return;
    }

    InputChanges inputs;
    if (now.is_loadable() &&
        (has_changed || effect == Effect::column_name || !now.is_unchanged_from(seen))) {
        inputs = derive_inputs_again(model);
    }
    if (is_rename) {
        follow_rename(model, row, effect);
    }
    if (has_changed || inputs.has_other_tables) {
        note_outside_change(model, row, now,
                            stored && effect < Effect::table && !inputs.has_other_marks, cause);
    }
    if (has_changed || effect != Effect::relation_name) {
        row.before_renames = {};
    } else if (row.before_renames.empty()) {
        row.before_renames = row.seen;
    }
    row.seen = now.numbers();
    row.built = row.outdated_since ? row.built : row.seen;
    catalog::save_fingerprints(row);
    catalog::save_definition(model.definition);
    model.save();
}

bool is_in_step(Oid relid) {
    const std::optional<catalog::Definition> definition = catalog::find_definition(relid);
    if (!definition || !definition->stored_query) {
        return true;
    }
    const std::optional<catalog::Fingerprints> row = catalog::find_fingerprints(relid);
    if (!row || !catalog::dumped_rows_of(relid).empty()) {
        return false;
    }
    std::map<Oid, Fingerprint>& known = known_fingerprints();
    const Fingerprint seen = Fingerprint::of(row->seen);
    if (const auto found = known.find(relid); found != known.end() && found->second.is_loadable()) {
        return found->second.is_unchanged_from(seen);
    }

    known[relid] = {}; // gone again if something changes meanwhile
    const std::vector<catalog::Input> inputs = catalog::inputs_of(relid);
    const auto is_armed = [](const catalog::Input& input) {
        return tracking::unarmed_tables(input).empty();
    };
    if (!unguarded_tables(*definition).empty() || !std::ranges::all_of(inputs, is_armed) ||
        reads_half_detached(inputs)) {
        return false;
    }
    const Fingerprint now = take_fingerprint(*definition, Printing::skipped);
    if (known_fingerprints().contains(relid) && !has_shared_settings(relid)) {
        known[relid] = now;
    }
    return now.is_unchanged_from(seen);
}

bool follow_dependencies(Oid relid) {
    if (is_in_step(relid)) {
        return false;
    }
    follow_outside_change(relid, Effect::none, kSomethingUsed);
    if (!find_model(relid, SnapshotMode::latest)) {
        return false;
    }
    Model model = lock_to_change(relid);
    restore_triggers(model);
    owe_rows_left_out(model);
    if (reads_half_detached(model.inputs)) {
        model.ledger.exact = {};
    }
    model.save();
    return true;
}

void check_restored_table(Oid table) {
    const std::optional<Model> model = find_model(model_of_table(table), SnapshotMode::latest);
    if (!model || table == model->definition.history_table ||
        pg::relation_kind(table) != RELKIND_RELATION) {
        return;
    }
    const Range intervals = intervals_held_by(*model, table);
    if (!catalog::dumped_rows_of(model->id(), intervals.first).empty() &&
        !tracking::has_rows(table, SnapshotMode::latest)) {
        owe_stored_rows(*model, intervals);
    }
}

std::string restate_hint(const Model& model) {
    return fmt("To rebuild them, call strata.restate({}{}).", pg::regclass_literal(model.id()),
               model.traits().accumulates ? ", discard => true" : "");
}

} // namespace strata

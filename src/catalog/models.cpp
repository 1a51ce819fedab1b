#include "catalog/models.h"

#include "catalog/blobs.h"
#include "catalog/change_log.h"
#include "catalog/experience.h"
#include "catalog/fingerprints.h"
#include "catalog/holdings.h"
#include "catalog/input_columns.h"
#include "catalog/lags.h"
#include "catalog/ledger.h"
#include "catalog/settings.h"
#include "catalog/table.h"
#include "catalog/update.h"
#include "pg/locks.h"

extern "C" {
#include <commands/extension.h>
}

namespace strata::catalog {
namespace {

// Two writers of one model's rows would overwrite each other, or fail on a concurrent update.
template <typename Record>
void store_locked(Oid relation, const std::vector<Record>& rows,
                  const char* function = __builtin_FUNCTION()) {
    pg::assume(pg::holds_lock(relation, pg::ModelLock::work), "holding the work lock", function);
    store(relation, rows);
}

Definition with_later_options(Definition definition, SnapshotMode snapshot) {
    const LaterOptions options =
        load_one<LaterOptions>({definition.model, snapshot}).value_or(LaterOptions{});
    definition.upkeep = options.upkeep;
    definition.lag = options.lag;
    definition.seal_after = options.seal_after;
    definition.key = options.key;
    return definition;
}

template <typename... Records>
void erase(Oid relation) {
    (take_rows(layout_of<Records>(), {relation}), ...);
}

// Rewrites the rows of each model of which one is affected. `edit` returns whether to keep a row.
template <typename Record>
void revise(pg::FunctionRef<bool(const Record&)> is_affected, pg::FunctionRef<bool(Record&)> edit) {
    for (const Record& found : load<Record>({})) {
        if (is_affected(found)) {
            pg::lock(found.model, pg::ModelLock::work);
            std::vector<Record> rows;
            for (Record& row : load<Record>({.relation = found.model})) {
                if (!is_affected(row) || edit(row)) {
                    rows.push_back(row);
                }
            }
            store(found.model, rows);
        }
    }
}

std::vector<Input> load_inputs(const Search& search) {
    std::vector<Input> inputs = load<Input>(search);
    for (Input& input : inputs) {
        if (input.time_column) {
            for (const InputUnit& row : load<InputUnit>({input.model, search.snapshot})) {
                input.unit = row.input == input.input ? row.unit : input.unit;
            }
        }
    }
    return inputs;
}

} // namespace

bool is_installed() {
    return !IsBinaryUpgrade && find_own_table(Definition::kTable) != InvalidOid;
}

bool in_own_script() {
    return creating_extension &&
           pg::call([] { return CurrentExtensionObject == get_extension_oid("pg_strata", true); });
}

bool is_model(Oid relid, SnapshotMode snapshot) {
    return load_one<Progress>({relid, snapshot}).has_value();
}

std::vector<Oid> all_models(SnapshotMode snapshot) {
    std::vector<Oid> models;
    for (const Progress& row : load<Progress>({.snapshot = snapshot})) {
        models.push_back(row.model);
    }
    return models;
}

std::optional<Definition> find_definition(Oid relid, SnapshotMode snapshot) {
    std::optional<Definition> found = load_one<Definition>({relid, snapshot});
    return found ? std::optional(with_later_options(std::move(*found), snapshot)) : std::nullopt;
}

std::vector<Definition> all_definitions() {
    std::vector<Definition> definitions = load<Definition>({});
    for (Definition& definition : definitions) {
        definition = with_later_options(std::move(definition), SnapshotMode::latest);
    }
    return definitions;
}

std::optional<Progress> find_progress(Oid relid, SnapshotMode snapshot) {
    return load_one<Progress>({relid, snapshot});
}

std::vector<Input> inputs_of(Oid model, SnapshotMode snapshot) {
    return load_inputs({model, snapshot});
}

std::vector<Input> all_inputs() {
    return load_inputs({});
}

std::vector<InputName> input_names_of(Oid model) {
    return load<InputName>({model});
}

std::vector<InputName> all_input_names() {
    return load<InputName>({});
}

std::vector<Audit> audits_of(Oid model, SnapshotMode snapshot) {
    return load<Audit>({model, snapshot});
}

std::vector<LiveView> live_views_of(Oid model) {
    return load<LiveView>({model});
}

std::vector<Input> readers_of(Oid relid, SnapshotMode snapshot) {
    return load_inputs({.relation = relid, .snapshot = snapshot, .column = 1});
}

Frontier declared_frontier(Oid source, SnapshotMode snapshot) {
    return load_one<Frontier>({source, snapshot}).value_or(Frontier{source});
}

void save_definition(const Definition& definition) {
    store_locked(definition.model, std::vector{definition});
    const LaterOptions options{definition.model, definition.upkeep, definition.lag,
                               definition.seal_after, definition.key};
    store(definition.model, options == LaterOptions{definition.model} ? std::vector<LaterOptions>{}
                                                                      : std::vector{options});
}

void save_progress(const Progress& progress) {
    store_locked(progress.model, std::vector{progress});
}

void save_inputs(Oid model, const std::vector<Input>& inputs) {
    std::vector<InputUnit> units;
    for (const Input& input : inputs) {
        if (input.time_column && input.unit) {
            units.push_back({model, input.input, *input.unit});
        }
    }
    store_locked(model, inputs);
    invalidate_lags();
    store_locked(model, units);
}

void save_input_names(Oid model, const std::vector<InputName>& names) {
    store_locked(model, names);
}

void save_audits(Oid model, const std::vector<Audit>& audits) {
    store_locked(model, audits);
}

void save_frontier(const Frontier& frontier) {
    const bool is_set = core::is_finite(frontier.since) || core::is_finite(frontier.upper);
    store_locked(frontier.source, is_set ? std::vector{frontier} : std::vector<Frontier>{});
}

void add_live_view(Oid model, Oid view) {
    pg::assume(pg::holds_lock(model, pg::ModelLock::work), "holding the work lock");
    insert(LiveView{model, view});
}

void erase_model(Oid model) {
    pg::assume(pg::holds_lock(model, pg::ModelLock::work), "holding the work lock");
    take_changes(model);
    erase_ledger(model);
    erase<Definition, LaterOptions, InputColumns, BuildEntry, Progress, Input, InputUnit, InputName,
          Timing, Audit, Version, LiveView, LogEntry, Setting, Fingerprints, DumpedRows>(model);
}

void forget_relations(const std::set<Oid>& dropped) {
    // The update empties these tables, or makes them.
    for (const Oid relid : awaits_update() ? std::set<Oid>() : dropped) {
        kCaptures.erase_all(relid);
        kPartials.erase_all(relid);
        erase_experience(relid);
    }
    const auto is_dropped = [&](std::optional<Oid> relid) {
        return relid && dropped.contains(*relid);
    };
    revise<Input>([&](const auto& row) { return is_dropped(row.input); },
                  [](auto&) { return false; });
    revise<InputUnit>([&](const auto& row) { return is_dropped(row.input); },
                      [](auto&) { return false; });
    if (!awaits_update()) {
        revise<HoldingRow>([&](const auto& row) { return is_dropped(row.input); },
                           [](auto& row) {
                               row.input = std::nullopt;
                               return true;
                           });
    }
    revise<LiveView>([&](const auto& row) { return is_dropped(row.view); },
                     [](auto&) { return false; });

    // A blocking audit goes on blocking: it must not vanish with a table that it read.
    revise<Audit>([&](const auto& row) { return is_dropped(row.stored_query); },
                  [](auto& row) {
                      row.stored_query = std::nullopt;
                      return true;
                  });
    for (const Frontier& frontier : load<Frontier>({})) {
        if (is_dropped(frontier.source)) {
            erase<Frontier>(frontier.source);
            store_default_rows(frontier.source, std::nullopt);
        }
    }
}

} // namespace strata::catalog

// What the catalog holds of each model and source, and the operations that change it.
#pragma once

#include <set>

#include "catalog/records.h"
#include "pg/session.h"

namespace strata::catalog {

using pg::SnapshotMode;

// False while pg_upgrade or CREATE EXTENSION has made only some of the extension.
bool is_installed();

// Whether the statement is one of the extension's own install or update scripts.
bool in_own_script();

// Reading.

bool is_model(Oid relid, SnapshotMode snapshot = SnapshotMode::latest);
std::vector<Oid> all_models(SnapshotMode snapshot = SnapshotMode::latest);
std::optional<Definition> find_definition(Oid relid, SnapshotMode snapshot = SnapshotMode::latest);
std::vector<Definition> all_definitions();
std::optional<Progress> find_progress(Oid relid, SnapshotMode snapshot = SnapshotMode::latest);
std::vector<Input> inputs_of(Oid model, SnapshotMode snapshot = SnapshotMode::latest);
std::vector<Input> all_inputs();
std::vector<InputName> input_names_of(Oid model);
std::vector<InputName> all_input_names();
std::vector<Audit> audits_of(Oid model, SnapshotMode snapshot = SnapshotMode::latest);
std::vector<LiveView> live_views_of(Oid model);

// The rows of catalog_inputs that name the relation as the input.
std::vector<Input> readers_of(Oid relid, SnapshotMode snapshot = SnapshotMode::latest);

// Both ends are infinite if nothing is declared.
Frontier declared_frontier(Oid source, SnapshotMode snapshot = SnapshotMode::latest);

// Writing. The caller holds the work lock of the model, or of the source.

void save_definition(const Definition& definition);
void save_progress(const Progress& progress);
void save_inputs(Oid model, const std::vector<Input>& inputs);
void save_input_names(Oid model, const std::vector<InputName>& names);
void save_audits(Oid model, const std::vector<Audit>& audits);
void save_frontier(const Frontier& frontier);
void add_live_view(Oid model, Oid view);

// Deletes every row about the model.
void erase_model(Oid model);

// Removes what other models' rows say of dropped inputs, live views and audits' queries.
void forget_relations(const std::set<Oid>& dropped);

} // namespace strata::catalog

// What was declared about a source passes to the table that takes its name.
//
// dbt rebuilds a table by renaming it away, renaming a new one into its place, and dropping the old
// one with CASCADE. If margins and frontiers went with the old table, defining the model again
// would rebuild sealed history from what the new one happens to hold. By the time of the drop the
// old table has another name, so each model remembers the names under which it found its inputs.
#pragma once

#include <set>

#include "model/model.h"

namespace strata {

// Before the catalog forgets dropped relations: keeps what it says of those that were inputs.
void keep_declarations(const std::set<Oid>& dropped);

// Gives those of `inputs` that are new to the model what was declared for their predecessors, and
// remembers the names of all. As the model's owner, before they replace the model's own.
void inherit_declarations(const Model& model, const Description& query,
                          std::vector<catalog::Input>& inputs);

} // namespace strata

// A model's versions, and with `history` the row differences between them.
//
// The history table has a row (version, diff, c1, c2, ...) for each row that a version added (+1)
// or removed (-1). An old version is the table's present rows less the differences since, so
// keeping history costs nothing for rows that do not change, and compacting it is a DELETE.
#pragma once

#include "publish/in_place.h"

namespace strata {

// Refuses a model that keeps no history.
Oid history_table(const Model& model);

// "c1, c2, ...". They are named by position, so that renaming a model's column leaves them alone.
std::string history_columns(const Model& model);

// False if the history table or the model has been altered by hand.
bool history_has_columns_of(const Model& model);

// The rest is to be called as the model's owner, under its work lock.

// Makes, widens or drops the history table, as the definition and the model's columns require.
void fit_history(Model& model);

// Records a difference as part of the version that raise_version() will make.
void record_history(const Model& model, const Delta& delta);
void raise_version(Model& model);

bool has_stale_history(const Model& model);
void compact_history(const Model& model);

// For a direct write to the model or a part of it, which leaves no differences: makes a version of
// it, before which none can be read. So consumers start again, and what was erased is gone.
void restart_history(Oid relid, Oid written);

} // namespace strata

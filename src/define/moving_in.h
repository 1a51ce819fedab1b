// What materialize, adopt and reshape do with a model that they have just made.
#pragma once

#include "model/model.h"

namespace strata {

// Whether a procedure may commit, or is inside a transaction block or a function.
enum class Commits { no, yes };

// Runs `define`, which returns the model, and then `fill`. If it may commit, it does so in between:
// putting triggers on a source keeps its writers out until then.
void define_and_fill(const char* procedure, Commits commits, pg::FunctionRef<Oid()> define,
                     pg::Body fill);

// Refreshes the model, and those that it reads if the caller may refresh them all.
void refresh_now(Oid model, const RangeSet& wanted = core::kAllIntervals);

// Indexes a full model's key, unless an index begins with a part of it.
void index_key(const Model& model);

// For a model that is committed before it is filled, since a cancel leaves the filling to some
// later refresh. If this fails, finish_moving_in() tries again and says why.
void index_key_quietly(Oid model);

// An index such as index_key() makes, or InvalidOid.
Oid find_key_index(const Model& model);

// Indexes the key, and says what a change costs.
void finish_moving_in(Oid model);

} // namespace strata

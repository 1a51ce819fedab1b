// The order in which locks are taken:
//
//  1. the work locks of models, all together;
//  2. locks on relations: a model's live views, then its table, then its parts; and its sources;
//  3. the work lock of a source, which guards its frontier and its triggers;
//  4. the lock on a change log.
//
// DDL locks its table by itself, so the event trigger at its start takes the work locks first. LOCK
// TABLE and TRUNCATE fire no such trigger. So a build takes the first two kinds together, and holds
// none while it waits for another (refresh/moment.h).
#pragma once

#include <set>

#include "model/model.h"

namespace strata {

// Takes the work locks of all the models. It holds none of them while it waits for another, so it
// cannot deadlock with a transaction that takes them one by one, in whatever order.
void lock_models(const std::set<Oid>& models);

// Takes the model's work lock, loads it, and moves its change log into its stored ledger.
Model lock_model(Oid relid);

// As lock_model(), for a caller that is not going to refresh the model. Its change may make work
// owed, or release work that was held back, so its commit calls the worker if a lag is concerned.
Model lock_to_change(Oid relid);

} // namespace strata

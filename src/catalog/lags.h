// Which commits call the background worker: those that log a change for a model with a lag, or for
// a model upstream of one.
#pragma once

#include "catalog/records.h"

namespace strata::catalog {

// The models that have a lag.
std::vector<Oid> lagging_models();

// The transaction has changes for the model. Once it has committed or prepared, it calls the worker
// if any lag depends on them. It does so for any model until this backend has reached a worker, so
// that lags resume after a restart or a lack of slots.
void call_worker_for(Oid model);

// The same, if any model has a lag.
void call_worker();

// The same, if no worker has seen to this database since the server started. It costs next to
// nothing after a backend's first time.
void resume_lags();

// The transaction calls no worker, whatever it changes. The next one that does makes up for it.
void leave_worker_asleep();

// For a transaction that changes a lag, or a model's inputs. Every backend looks them up again.
void invalidate_lags();

} // namespace strata::catalog

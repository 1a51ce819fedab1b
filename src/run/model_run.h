// A run's work on one model: all that it owes, batch by batch, each in a transaction of its own.
#pragma once

#include "plan/assessor.h"

namespace strata {

enum class Caller {
    user,   // has named a model
    tick,   // obeys schedules, pauses, and the rest after a failure
    worker, // has picked the models that are due
};

// A failure that the run goes on after, and raises at its end.
struct RunError {
    std::string what; // 'refresh model "name"', to follow "could not"
    pg::Report report;
};

// Runs a step that is to leave nothing behind if it fails, not even memory. The error's texts are
// cut to a size that is fit to store: they can quote a value of any length.
std::optional<pg::Report> try_step(pg::Body body);

// The caller holds the model's run lock throughout, and commits afterwards. The work lock is held
// for one transaction at a time, so that a restate or a new definition can get in between batches.
std::optional<RunError> run_model(Assessor& assessor, Oid relid, Caller caller);

} // namespace strata

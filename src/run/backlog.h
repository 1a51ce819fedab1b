// When a model with a lag is due, and what is refreshed then.
#pragma once

#include "plan/assessor.h"

namespace strata {

struct Backlog {
    // kDistantFuture if nothing waits that a refresh could take.
    Instant due = core::kDistantFuture;

    // The model, after those upstream that may be refreshed for its sake just now.
    std::vector<Oid> models{};

    // Whether only time can make it due now: the clock, a poll, the end of an interval, retention.
    bool is_for_time_alone = false;
};

// Runs as the model's owner. It takes no lock on any model, and writes nothing.
Backlog backlog_of(Assessor& assessor, const Model& model, core::Span lag);

} // namespace strata

// When the background worker refreshes a model, and when it looks for changes.
#pragma once

#include <map>
#include <optional>

#include "core/calendar.h"

namespace strata::core {

// The earliest time at which the worker tries a failing model again. A change since the last try
// may have mended the cause, so it shortens the rest. Without one, only a worker that is still
// there for other reasons tries again.
Instant time_to_retry(std::int64_t failures, Instant retry_at, Instant newest_change, Instant now);

// Keeps the worker from spinning on a model whose refresh leaves it just as due as before.
class Stalls {
public:
    void note_try(std::uint32_t model, Instant due, Instant now);

    // When to try a model that is due at the given time. kDistantFuture once it is given up.
    Instant postponed(std::uint32_t model, Instant due) const;

private:
    struct Try {
        Instant due = kDistantPast;
        Instant ended = kDistantPast;
        int repeats = 0;
    };

    std::map<std::uint32_t, Try> last_tries_;
};

// What a look at the models has found.
struct Findings {
    Instant began = 0;
    Instant ended = 0;
    Instant next_due = kDistantFuture;

    // The earliest that a change which the look has missed can be due.
    Instant soonest_new_due = kDistantFuture;

    // COMMIT PREPARED calls nobody, so its changes are found only by looking.
    bool has_prepared = false;
};

struct NextLook {
    Instant if_called;
    Instant at_latest;
};

NextLook next_look(const Findings& findings);

} // namespace strata::core

// When the background worker refreshes a model, and when it looks for changes.
#pragma once

#include <map>
#include <optional>

#include "core/grid.h"

namespace strata::core {

// The worker's pause after so many failures in a row. It doubles from a second to two minutes.
std::int64_t pause_after(std::int64_t failures);

// A failing model stores the time at which a tick may try it again. The worker does so sooner.
struct Retry {
    std::int64_t failures;
    Instant by_tick;

    Instant by_worker() const;
    bool has_failed_since(Instant time) const;

    // Has the pause begin at the end of the failed try, and lengthens it by the time that the try
    // took. So a slow query that always fails gets less than half of a worker's time.
    Retry after_try(Instant began, Instant ended) const;
};

// For time alone, the worker refreshes a model at most once a second, and for at most a tenth of
// the time. This is when it may do so again after such a refresh.
Instant end_of_rest(Instant began, Instant ended);

// When a model is due for something that time changes at `moment`, if it was last built at `built`.
Instant due_by_time(Instant moment, std::optional<Instant> built);

// The first time after `now` that lies `offset` after the start or the end of one of the intervals.
Instant next_boundary(const Grid& grid, Range intervals, Span offset, Instant now);

// Keeps the worker from spinning on a model whose refresh leaves it just as due as before, with no
// failure on record.
class Stalls {
public:
    void note_try(std::uint32_t model, Instant due, Instant now);

    // When to try a model that is due at the given time.
    Instant postponed(std::uint32_t model, Instant due) const;

private:
    struct Try {
        Instant due = kDistantFuture;
        Instant ended = kDistantPast;
        int repeats = 0;
    };

    std::map<std::uint32_t, Try> last_tries_;
};

// Assessing a model reads all its pending changes, which a long lag lets pile up. Further changes
// are due later than those, so the worker need not assess it at every look. This is until when it
// may rely on an assessment that found the model due at `due`, and a new change due at `new_due`.
Instant assessment_expires(Instant began, Instant ended, Instant due, Instant new_due);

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

#include "catalog/change_log.h"

#include "pg/locks.h"

extern "C" {
#include <common/pg_prng.h>
}

namespace strata::catalog {
namespace {

core::RangeSet intervals_of(const std::vector<Change>& entries) {
    core::RangeSet intervals;
    for (const Change& entry : entries) {
        intervals.add(core::overlap({entry.first, entry.end}, core::kAllIntervals));
    }
    return intervals;
}

} // namespace

// The id is random because it need only differ from those of the few other entries, which may have
// come from another cluster in a dump.
void log_change(Oid model, core::Range intervals) {
    insert(Change{model, pg_prng_int64(&pg_global_prng_state), intervals.first, intervals.end});
}

core::RangeSet peek_changes(Oid model, Sight sight) {
    return intervals_of(load<Change>({.relation = model, .sight = sight}));
}

core::RangeSet take_changes(Oid model) {
    pg::lock(model, pg::ModelLock::change_log);
    return intervals_of(take<Change>({.relation = model}));
}

} // namespace strata::catalog

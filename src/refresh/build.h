// Building what one model owes: the steps that `refresh` and `run` share.
//
// The caller holds the model's work lock, and the assessor has assessed the model under that lock.
// Afterwards the assessor knows what the model has become.
#pragma once

#include "kinds/kind.h"

namespace strata {

// An interval that is owed, or has been built.
struct Work {
    Oid model = InvalidOid;
    std::optional<core::Period> period{};
    core::Reason reason = core::Reason::missing;
    core::Method method = core::Method::unchanged;
    std::int64_t rows = 0;
};

using WorkSink = pg::FunctionRef<void(const Work&)>;

enum class Built {
    nothing, // was ready
    something,
    overtaken, // the snapshot is too old to build by, and no row has been written
};

// Plans, computes and publishes those of the wanted intervals that are ready. To be called within
// Moment::take(), after assess_at_moment().
Built build_ready(Assessor& assessor, Oid relid, const RangeSet& wanted, BuildOptions options,
                  BuildResult& result, WorkSink sink);

// Seals what seal_after asks for. A build does so too, before any further change can come in.
void seal_old_intervals(Assessor& assessor, Oid relid);

// Counts the sources' oldest rows again if a frontier has risen. A build does so too.
void keep_census(Assessor& assessor, Oid relid);

// Notes that the model has done all it could: its schedule is served and its failures are over.
void conclude(Assessor& assessor, Oid relid, bool has_built);

} // namespace strata

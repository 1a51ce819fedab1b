// Gathers what core/purge.h needs to know of a model's tables, and refuses the builds that it finds
// would lose history. To be called as the model's owner.
#pragma once

#include "kinds/kind.h"

namespace strata {

// Called once the rows are compared, so that nothing can go unnoticed between this and the query.
// Records in the ledger how the tables begin now.
void guard_against_purge(Build& build);

// A purged table from which some of these intervals were built, if there is one.
std::optional<Oid> suspected_of_purge(const Model& model, const RangeSet& intervals);

} // namespace strata

// Gathers what core/purge.h needs to know of a model's tables, and refuses the builds that it finds
// would lose history. To be called as the model's owner.
#pragma once

#include "kinds/kind.h"

namespace strata {

// Calls `publish`, and then looks at the tables, so that nothing can go unnoticed between the query
// and that look. Records in the ledger how they begin now. False if `publish` gives up.
bool guard_against_purge(Build& build, pg::FunctionRef<bool()> publish);

// A census is coarse far from its start, so it is taken again once a frontier has risen, even if
// there is nothing to build. So is the first, of a model that an earlier version built. Whether
// that is due may be asked by anyone.
bool is_census_outdated(Assessor& assessor, const ModelState& state);
void renew_census(Model& model);

// A purged table from which some of these intervals were built, if there is one.
std::optional<Oid> suspected_of_purge(const Model& model, const RangeSet& intervals);

} // namespace strata

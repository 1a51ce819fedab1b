// What adopt makes of a relation's rows: which intervals count as built, which of them are sealed
// because their source rows are gone, and whether the rows fit the model at all.
#pragma once

#include "model/model.h"

namespace strata {

// Loads the model, which is new and empty, and fills in its ledger. As the model's owner.
void adopt_rows(Model& model, Oid old);

} // namespace strata

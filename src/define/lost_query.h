// A model that has lost its query to DROP ... CASCADE gets it back once its sources are there
// again.
//
// dbt, for one, replaces a table or view at every run. The model's text is then read again, as its
// owner, though the owner has not asked for it. Whoever can make a relation under the old name
// could have a view run any function in that way. So each relation must have the schema and owner
// of one that the query named before.
#pragma once

#include "model/model.h"

namespace strata {

// For a locked model, before the drop.
void remember_relations(const catalog::Definition& definition);

// Whether the next refresh would define the model's query again. Writes nothing.
bool may_regain_query(Oid relid);

// For a refresh: does that, and then follow_dependencies(). Returns whether anything has changed.
bool catch_up_with_ddl(Oid relid);

} // namespace strata

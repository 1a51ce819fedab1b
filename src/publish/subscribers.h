// What logical replication needs of a model.
#pragma once

#include "model/model.h"

extern "C" {
#include <catalog/pg_publication.h>
}

namespace strata {

// For a guarded body. What the publications of the table, and of its parents, send.
PublicationActions published_actions(Relation table);

// A subscriber without a primary key finds a row to delete by comparing all its columns, and stops
// for good at a type that has no equality, such as json. Warns if deletions from `table`, which is
// the model or a partition of it, would do that.
void warn_if_subscribers_need_key(const Model& model, Oid table);

} // namespace strata

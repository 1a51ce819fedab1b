// A model's table without its rows in the catalog.
//
// A schema-only dump, such as Rails' structure.sql, has a model's table and parts but no row of the
// catalog. With or_replace, the script that defined the model takes that table back.
#pragma once

#include "model/model.h"

namespace strata {

// Whether the table has a model's write guard, but is no model or part of one.
bool is_leftover_model(Oid relid);

// The view that held its query, or InvalidOid.
Oid leftover_query(Oid table);

// Readies such a table to be the definition's model: drops its old parts, and records its live
// views. Refuses one that holds rows or was of another kind. Under the work lock.
void reclaim_leftover(const catalog::Definition& definition);

} // namespace strata

// What the extension's event triggers do about other people's DDL.
//
// During a restore they run while the catalog is empty or partly filled, and must then let
// everything that pg_dump writes pass.
#pragma once

#include "model/model.h"

namespace strata {

// Locks the models that the statement concerns, and refuses what would break one, unless
// strata.allow_writes is on.
void before_ddl(Node* statement);

// Carries a change over to a model's parts, and to the models whose result it alters.
void after_ddl(Node* statement);

// Forgets what has been dropped.
void after_drop();

// InvalidOid if there is no such relation. Takes no lock.
Oid lookup(const RangeVar* name);

[[noreturn]] void refuse_ddl(const std::string& action, Oid model, const std::string& hint);

// What the trigger on each catalog table does: whether to keep a row that is being restored.
bool admit_restored_row(Relation table, HeapTuple row);

// Inserts the rows from a dump that waited for a materialized view which now exists.
void admit_postponed_rows();

} // namespace strata

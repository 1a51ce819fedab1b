// What the extension's event triggers do about other people's DDL.
//
// During a restore they run while the catalog is empty or partly filled, and must then let
// everything that pg_dump writes pass.
#pragma once

#include "model/model.h"

namespace strata {

// Refuses what would break a model, unless strata.allow_writes is on.
void before_ddl(Node* statement);

// Carries a change of owner, schema, row security, column name or view over to what depends on it.
void after_ddl(Node* statement);

// Forgets what has been dropped.
void after_drop();

// Called by before_ddl(), so that after_ddl() can tell whether a view has changed. Returns whether
// a model depends on the view's definition.
bool note_view_definition(Oid view);

// InvalidOid if there is no such relation. Takes no lock.
Oid lookup(const RangeVar* name);

[[noreturn]] void refuse_ddl(const std::string& action, Oid model, const std::string& hint);

// What the trigger on each catalog table does: whether to keep a row that is being restored.
bool admit_restored_row(Relation table, HeapTuple row);

} // namespace strata

// What the system catalogs say about a relation.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// All zeros if there is no such relation.
FormData_pg_class class_row(Oid relid);

// '\0' if there is no such relation.
char relation_kind(Oid relid);

// InvalidOid if there is no such relation.
Oid owner_of(Oid relid);
Oid schema_of(Oid relid);

// For messages only: bare, as PostgreSQL's own have it, unless another schema has the same name.
std::string name_of(Oid relid);

// For SQL: quoted and qualified.
std::string sql_name(Oid relid);
std::string sql_name(Oid schema, const std::string& name);

// For hints: a literal that the caller can paste as a regclass argument.
std::string regclass_literal(Oid relid);

// A name that is free in the relation's schema: its own with a suffix, cut to fit if need be.
std::string unused_name(Oid relid, const std::string& suffix);

// InvalidOid if there is none.
Oid find_relation(Oid schema, const std::string& name);

std::string role_name(Oid role);
std::vector<Oid> to_vector(const List* oids);

// Where a new relation of this name, given as SQL has it, would go. Checks the CREATE privilege,
// and refuses a temporary one.
struct NewName {
    Oid schema;
    std::string name;
    Oid existing;
};
NewName place_new_relation(const std::string& name);

// The planner's idea of the number of rows; negative if it has none.
double estimated_rows(Oid relid);

// Opens the relation, runs a guarded body on it and closes it, keeping the lock.
void with_relation(Oid relid, LOCKMODE lock, FunctionRef<void(Relation)> body);

} // namespace strata::pg

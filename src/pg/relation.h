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

// For messages: bare, as PostgreSQL's own have it.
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

// InvalidOid if it is no partition.
Oid parent_of(Oid relid);

// By partitioning or by inheritance.
std::vector<Oid> parents_of(Oid relid);

// The same downwards, as of now. Unlike find_inheritance_children(), it believes no cache.
std::vector<Oid> committed_children(Oid relid);

// Whether Citus keeps its rows in shards, and so sends its writes past the table itself.
bool is_distributed(Oid relid);

// Whether it, or any partition or child of it, is a foreign or a distributed table.
bool has_remote_part(Oid relid);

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

// A copy, made under ACCESS SHARE, which is kept.
TupleDesc columns_of(Oid relid);

std::string column_name(TupleDesc columns, int position);
std::string column_name(Oid relid, int position);
Oid column_type(Oid relid, int position);

// The type of a column as CREATE TABLE takes it, with its collation.
std::string column_type_sql(TupleDesc columns, int position);
std::string type_name(Oid type);

// The quoted names of the columns, separated by commas.
std::string column_list(TupleDesc columns, const std::string& prefix = "");

// The column that a user means by a name: the one spelled so, or else the one that the name would
// be in SQL. Raises an error that lists the columns if there is none.
int find_column(TupleDesc columns, const std::string& name, const std::string& of_what);

// These concern the current user.
bool is_owner(Oid relid);
bool has_privilege(Oid relid, AclMode privilege);
bool may_read_any_column(Oid relid);
void require_owner(Oid relid);

// The planner's idea of the number of rows; negative if it has none.
double estimated_rows(Oid relid);

// Opens the relation, runs a guarded body on it and closes it, keeping the lock.
void with_relation(Oid relid, LOCKMODE lock, FunctionRef<void(Relation)> body);

} // namespace strata::pg

// The tables that hold a model's layers.
//
// Each is an unlogged member of the extension, so that it is neither dumped nor published. Its name
// says whose it is, since no row of ours would outlast a crash and no dependency pg_upgrade.
//
// Nothing may make such a table depend on another object as a whole. PostgreSQL turns a cascade
// that reaches a member of an extension into a DROP EXTENSION. ddl/layers.h sees to that.
#pragma once

#include "pg/rows.h"

#include <string>
#include <vector>

namespace strata {

constexpr const char* kSchemaOfLayers = "strata_parts";
constexpr std::size_t kMostLayers = 32;

// InvalidOid unless the table is a layer.
Oid model_of_layer(Oid table);

// Whether or not they are filled.
std::vector<Oid> layer_tables_of(Oid model);

[[noreturn]] void refuse_change_to_layer(const std::string& name);

// The rest needs the model's work lock.

// It belongs to the model's owner, and row security shuts out a role that needs no grant.
Oid create_layer_table(Oid model, TupleDesc columns);

// The columns are as CREATE INDEX takes them.
void index_layer(Oid table, const std::vector<std::string>& columns, bool is_unique = false);

// Each removed row ends with its address.
void write_to_layer(Oid table, pg::Spool removed, pg::Spool added);

void drop_layer_table(Oid table);

// Drops all the model's layers, and the record of them.
void drop_layers(Oid model);

} // namespace strata

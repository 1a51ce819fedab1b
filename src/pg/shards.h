// Calls of Citus, about the tables that it has distributed by a column.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// Moves the table's rows to new shards, which get its triggers too. Unless `colocate_with` is
// InvalidOid, each shard lies beside that table's shard for the same values.
void distribute_table(Oid table, const std::string& column, Oid colocate_with);

// Citus copies a table's triggers to its shards only within this, and otherwise refuses the table.
void with_triggers_on_shards(Body body);

std::int64_t shard_count(Oid table);

bool are_colocated(Oid table, Oid other);

// Whether the workers have a copy of the table or view. Citus follows a change to it only if that
// is made by a command.
bool is_on_workers(Oid relid);

// Whether it is a shard of a distributed table, on whichever node holds it.
bool is_shard(Oid relid);

// A worker on which a prepared transaction has written to a shard of the table, if there is one.
std::optional<std::string> worker_with_prepared_write(Oid table);

// Whether each worker would run the whole of an INSERT ... SELECT on its own shards. Consumes the
// tree.
bool is_pushed_down(Query* insert);

} // namespace strata::pg

// How a table is cut into partitions by time.
#pragma once

#include "pg/time.h"

namespace strata::pg {

// Values of a time column, from the first up to but not including the last.
struct Keys {
    core::TimeKey from = core::kDistantPast;
    core::TimeKey to = core::kDistantFuture;
};

struct Partition {
    Oid relid;
    Keys keys;
};

// The columns by whose ranges a table is partitioned, with 0 for an expression. Nothing for any
// other table.
std::vector<int> range_key(Oid relid);

// A partition's bound, as pg_class keeps it. Nothing for any other table.
std::optional<std::string> partition_bound(Oid relid);

// What a range bound says of the key's first column. Nothing for the default partition.
std::optional<Keys> keys_of(const std::string& bound, TimeEncoding type);

bool has_partitions(Oid relid);

// InvalidOid if it has none.
Oid default_partition(Oid relid);

bool has_only_default_partition(Oid relid);

// The partitions of a table, in order and with the default one last if they are ranges. Takes
// ACCESS SHARE, and keeps it.
std::vector<Oid> partitions_of(Oid relid);

// Whether a range partition with this bound, which has left the table, began below all that remain.
bool was_lowest(Oid relid, const std::string& bound);

// The lower bound of a range partition as SQL, such as "(100, 'a')". Nothing for any other table.
std::optional<std::string> lower_bound_text(Oid partition);

// The partitions of a table that is range-partitioned on just that column, in order and without
// the default one. Nothing for any other table. Takes ACCESS SHARE, and keeps it.
std::vector<Partition> range_partitions(Oid relid, int column, TimeEncoding type);

// The same without waiting: if the table is locked, as it was at the last commit.
std::vector<Partition> peek_at_partitions(Oid relid, int column, TimeEncoding type);

} // namespace strata::pg

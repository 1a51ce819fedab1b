// Tables at the level of their files: loading one, and giving its files to another.
#pragma once

#include "pg/rows.h"

namespace strata::pg {

// Which snapshots see loaded rows.
enum class Visibility {
    on_commit, // those that see this transaction, as after an INSERT
    frozen,    // all, however old
};

// Loads a table that this transaction made, which nobody else can see yet and which has no index.
// The rows must pass the constraints of `checked_as`.
void load(Oid table, Oid checked_as, Visibility visibility, RowSource rows);

// A table's next content, in a table of its own.
struct StagingTable {
    Oid table = InvalidOid;
    Oid heap = InvalidOid;
    std::vector<std::pair<Oid, Oid>>
        indexes{}; // the table's, each with its twin on the staging table
    std::int64_t rows = 0;
};

// Whether this backend is doing nothing with the table that an exchange would upset, and all its
// indexes can be twinned.
bool can_exchange(Oid table);

// Makes a staging table in the table's image, loads it, and builds its indexes.
StagingTable build_staging_table(Oid table, Visibility visibility, RowSource rows);

// Whether the table still has the staging table's columns, and just the indexes that it has twins
// for.
bool is_current(const StagingTable& staging);

// Does ahead of time the flush that commit would do, with a swap's locks held, for the staging
// tables' WAL.
void flush_wal();

// Gives the table and its indexes the staging table's files. Their OIDs, and so their grants,
// statistics and dependents, stay. The caller holds ACCESS EXCLUSIVE on the table, its indexes and
// its TOAST table.
void exchange_storage(const StagingTable& staging);

void drop_relation(Oid relid);

// Gathers rough planner statistics for the table itself, if that takes no waiting.
void analyze_roughly(Oid table);

} // namespace strata::pg

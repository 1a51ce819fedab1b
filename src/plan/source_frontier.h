// From when a source is complete: by what is declared of it, and by what its partitions show.
#pragma once

#include "model/model.h"
#include "pg/partitioning.h"
#include "pg/sql.h"

namespace strata {

// What to do if a partitioned source, whose bounds are needed, is locked.
enum class IfLocked {
    wait, // and keep the bounds still until the transaction ends
    peek, // for those who only report, or who ask again once their query holds the source
};

catalog::Frontier source_frontier(const catalog::Input& input, SnapshotMode snapshot,
                                  IfLocked if_locked);

// Just what its partitions show. A reader without intervals has no time column unless one is set,
// and goes by any time that cuts the input.
Instant partition_frontier(catalog::Input input, IfLocked if_locked);

// Rows in a source's default partition that are older than all its other partitions.
struct DefaultRows {
    core::TimeKey oldest;
    core::TimeKey end; // the lowest bound of the others
    core::TimeType type;
};

// Nothing, unless the source is cut by a time column and the current user can read such rows.
// For an integer column, it takes one of the readers to know the unit.
std::optional<DefaultRows> find_default_rows(Oid source,
                                             const std::vector<catalog::Input>& readers);

// The least value of a time column. Nothing if the column is no time, or if the current user may
// not read it; kDistantFuture if there is no row.
std::optional<core::TimeKey> oldest_key(Oid table, AttrNumber column,
                                        std::optional<core::Span> unit = std::nullopt);

// Gives a guarded body the input's times that lie in a range, as the active snapshot sees them: so
// many of the least in order, or all in any order. False if the current user may not read them.
bool read_times(const catalog::Input& input, pg::Keys range, std::optional<std::int64_t> least,
                pg::FunctionRef<bool(core::TimeKey)> sink);

// An SQL condition that the input's time lies in a range. Sets the statement's two arguments.
std::string time_within(const catalog::Input& input, const std::string& alias, pg::Keys range,
                        pg::Statement& statement);

} // namespace strata

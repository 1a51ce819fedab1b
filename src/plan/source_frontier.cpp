#include "plan/source_frontier.h"

#include "model/input_mapping.h"
#include "pg/inherits.h"
#include "pg/moment.h"
#include "pg/partitioning.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/sql.h"

extern "C" {
#include <utils/acl.h>
#include <utils/fmgrprotos.h>
}

namespace strata {
namespace {

// The lowest value that the table's partitions have room for, if it is cut by that column alone. A
// default partition does not count.
core::TimeKey lowest_key(Oid table, const std::string& column, pg::TimeEncoding type,
                         IfLocked if_locked) {
    const std::vector<int> key = pg::range_key(table);
    if (key.size() != 1 || key.front() == 0 || pg::column_name(table, key.front()) != column) {
        return core::kDistantPast;
    }
    const auto list = if_locked == IfLocked::wait ? pg::range_partitions : pg::peek_at_partitions;
    auto partitions = list(table, key.front(), type);

    // A build does not read a partition that its snapshot does not see attached.
    partitions.erase(partitions.begin(), std::ranges::find_if(partitions, [&](const auto& each) {
                         const auto& [partition, keys] = each;
                         return !pg::is_in_moment() ||
                                !pg::is_attached_after_snapshot(partition, table);
                     }));
    if (partitions.empty()) {
        return pg::has_partitions(table) ? core::kDistantPast : core::kDistantFuture;
    }
    const auto& [oldest, keys] = partitions.front();
    return std::max(keys.from, std::min(lowest_key(oldest, column, type, if_locked), keys.to));
}

// A query may have reached the table through somebody else's view.
bool may_query(Oid table, AttrNumber column) {
    const Oid schema = pg::schema_of(table);
    const bool may_select =
        pg::has_privilege(table, ACL_SELECT) || pg::call([&] {
            return pg_attribute_aclcheck(table, column, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
        });
    return may_select && pg::call([&] {
               return DatumGetBool(DirectFunctionCall2(has_schema_privilege_id,
                                                       ObjectIdGetDatum(schema),
                                                       CStringGetTextDatum("USAGE")));
           });
}

std::optional<core::TimeKey> least_value(Oid table, AttrNumber column,
                                         std::optional<core::Span> unit, core::TimeKey below) {
    const catalog::Input input{
        .input = table, .time_column = pg::column_name(table, column), .unit = unit};
    std::optional<core::TimeKey> least = core::kDistantFuture;
    const auto note = [&](core::TimeKey time) { return (least = time).has_value(); };
    pg::with_snapshot(SnapshotMode::latest, [&] {
        least = read_times(input, {.to = below}, 1, note) ? least : std::nullopt;
    });
    return least;
}

} // namespace

Instant partition_frontier(catalog::Input input, IfLocked if_locked) {
    const std::vector<int> key = pg::range_key(input.input);
    if (key.size() != 1 || key.front() == 0) {
        return core::kDistantPast;
    }
    if (!input.time_column && !load_input_mapping(input).reach()) {
        input.time_column = pg::column_name(input.input, key.front());
    }
    const InputMapping mapping = load_input_mapping(input);
    if (mapping.column() != key.front()) {
        return core::kDistantPast;
    }
    const core::TimeKey lowest =
        lowest_key(input.input, *input.time_column, mapping.type(), if_locked);

    // Declared rows in the default partition count until the partition that follows them goes.
    const bool has_older_rows =
        pg::default_partition(input.input) != InvalidOid &&
        lowest <= catalog::load_default_rows(input.input, SnapshotMode::statement);
    return has_older_rows ? core::kDistantPast : mapping.instant(lowest);
}

catalog::Frontier source_frontier(const catalog::Input& input, SnapshotMode snapshot,
                                  IfLocked if_locked) {
    catalog::Frontier frontier = catalog::declared_frontier(input.input, snapshot);

    // What is declared of a partitioned table holds for each of its partitions.
    for (Oid above = pg::parent_of(input.input); above != InvalidOid;
         above = pg::parent_of(above)) {
        frontier.since =
            std::max(frontier.since, catalog::declared_frontier(above, snapshot).since);
    }

    // Whether DETACH CONCURRENTLY has taken a partition yet depends on the snapshot.
    pg::with_snapshot(snapshot, [&] {
        frontier.since = std::max(frontier.since, partition_frontier(input, if_locked));
    });
    return frontier;
}

std::optional<DefaultRows> find_default_rows(Oid source,
                                             const std::vector<catalog::Input>& readers) {
    const std::vector<int> key = pg::range_key(source);
    if (key.size() != 1 || key.front() == 0 || pg::default_partition(source) == InvalidOid) {
        return std::nullopt;
    }
    const auto column = static_cast<AttrNumber>(key.front());
    std::optional<core::Span> unit;
    for (const catalog::Input& reader : readers) {
        unit = reader.time_column == pg::column_name(source, column) ? reader.unit : unit;
    }
    const auto type = pg::TimeEncoding::of(pg::column_type(source, column), unit);
    if (!type) {
        return std::nullopt;
    }
    const core::TimeKey end =
        lowest_key(source, pg::column_name(source, column), *type, IfLocked::wait);
    const core::TimeKey oldest = least_value(source, column, unit, end).value_or(end);
    return oldest < end ? std::optional(DefaultRows{oldest, end, type->type}) : std::nullopt;
}

std::optional<core::TimeKey> oldest_key(Oid table, AttrNumber column,
                                        std::optional<core::Span> unit) {
    return least_value(table, column, unit, core::kDistantFuture);
}

bool read_times(const catalog::Input& input, pg::Keys range, std::optional<std::int64_t> least,
                pg::FunctionRef<bool(core::TimeKey)> sink) {
    const InputMapping mapping(std::nullopt, pg::TimeZone::of_session(), input);
    if (mapping.column() == 0 || !may_query(input.input, mapping.column())) {
        return false;
    }
    pg::Statement statement{.snapshot = SnapshotMode::statement, .parallel = least.has_value()};
    statement.text = fmt("SELECT {} FROM {} t WHERE {}{}", pg::quoted(*input.time_column),
                         pg::sql_name(input.input), time_within(input, "t", range, statement),
                         least ? fmt(" ORDER BY 1 LIMIT {}", *least) : "");
    pg::stream(statement, [&](TupleTableSlot* row) {
        return sink(pg::time_key(row->tts_values[0], mapping.type()));
    });
    return true;
}

std::string time_within(const catalog::Input& input, const std::string& alias, pg::Keys range,
                        pg::Statement& statement) {
    const pg::TimeEncoding type =
        InputMapping(std::nullopt, pg::TimeZone::of_session(), input).type();
    const auto value = [&](core::TimeKey key) -> pg::Arg {
        return type.unit == 0 ? pg::Arg{pg::type_oid(type.type), pg::time_datum(key, type.type)}
                              : pg::Arg{INT8OID, Int64GetDatum(type.count_from(key))};
    };
    statement.args = {value(range.from), value(range.to)};
    const std::string column = alias + "." + pg::quoted(*input.time_column);
    return fmt("{} {} $1 AND {} < $2", column, core::is_finite(range.from) ? ">=" : ">", column);
}

} // namespace strata

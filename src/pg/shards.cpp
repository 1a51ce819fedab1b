#include "pg/shards.h"

#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/sql.h"

extern "C" {
#include <nodes/extensible.h>
#include <tcop/tcopprot.h>
}

namespace strata::pg {
namespace {

// A lock without a process is a prepared transaction's. Those of a partition's writers include one
// on its parent.
constexpr const char* kPreparedWrites = R"(
    SELECT format('%s:%s', node_name, node_port), success, result
    FROM (SELECT array_agg(nodename) AS names, array_agg(nodeport) AS ports, array_agg(command) AS commands
          FROM (SELECT nodename, nodeport, format(
                    'SELECT count(*) FROM pg_catalog.pg_locks WHERE pid IS NULL AND mode <> ''AccessShareLock'' '
                    'AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()) '
                    'AND relation IN (SELECT to_regclass(name) FROM unnest(%L::text[]) AS name)',
                    array_agg(shard_name(logicalrelid, shardid))) AS command
                FROM pg_dist_shard JOIN pg_dist_shard_placement USING (shardid)
                WHERE logicalrelid = $1 GROUP BY 1, 2) AS workers) AS tasks,
         master_run_on_worker(names, ports, commands, true)
    WHERE result <> '0')";

} // namespace

void distribute_table(Oid table, const std::string& column, Oid colocate_with) {
    const Arg relation{REGCLASSOID, ObjectIdGetDatum(table)};
    const std::string peer = colocate_with == InvalidOid ? "default" : sql_name(colocate_with);
    const auto create_shards = [&] {
        execute({.text = "SELECT create_distributed_table($1, $2, colocate_with => $3)",
                 .args = {relation, Arg::parse(TEXTOID, column), Arg::parse(TEXTOID, peer)}});
    };

    // Its notices ask for the truncation that follows.
    with_settings({{"client_min_messages", "warning"}},
                  [&] { with_triggers_on_shards(create_shards); });
    execute(
        {.text = "SELECT truncate_local_data_after_distributing_table($1)", .args = {relation}});
}

// Citus calls them unsafe because a trigger on a shard cannot rely on reaching other tables.
void with_triggers_on_shards(Body body) {
    with_settings({{"citus.enable_unsafe_triggers", "on"}}, body);
}

std::int64_t shard_count(Oid table) {
    return std::stoll(
        select_value({.text = "SELECT count(*) FROM pg_dist_shard WHERE logicalrelid = $1",
                      .args = {{REGCLASSOID, ObjectIdGetDatum(table)}}})
            .value());
}

bool are_colocated(Oid table, Oid other) {
    return select_value(
               {.text =
                    "SELECT true FROM pg_dist_partition a JOIN pg_dist_partition b USING (colocationid) "
                    "WHERE a.logicalrelid = $1 AND b.logicalrelid = $2",
                .args = {{REGCLASSOID, ObjectIdGetDatum(table)},
                         {REGCLASSOID, ObjectIdGetDatum(other)}}})
        .has_value();
}

bool is_on_workers(Oid relid) {
    return has_citus() &&
           select_value(
               {.text =
                    "SELECT true FROM pg_dist_object WHERE classid = 'pg_class'::regclass AND objid = $1",
                .args = {{OIDOID, ObjectIdGetDatum(relid)}}});
}

bool is_shard(Oid relid) {
    return has_citus() && select_value({.text = "SELECT relation_is_a_known_shard($1)",
                                        .args = {{REGCLASSOID, ObjectIdGetDatum(relid)}}}) == "t";
}

std::optional<std::string> worker_with_prepared_write(Oid table) {
    const std::vector<TextRow> rows =
        select_rows({.text = kPreparedWrites, .args = {{REGCLASSOID, ObjectIdGetDatum(table)}}});
    for (const TextRow& row : rows) {
        if (row[1] != "t") {
            raise({.code = ERRCODE_CONNECTION_FAILURE,
                   .message = fmt("could not reach the shards of \"{}\" on worker {}",
                                  name_of(table), *row[0]),
                   .detail = fmt("Citus reports: {}", *row[2]),
                   .hint = fmt("See that the worker is up, and that role \"{}\" may log in to it.",
                               role_name(GetUserId()))});
        }
    }
    return rows.empty() ? std::nullopt : rows.front()[0];
}

// Citus has a plan node of another name for the rows that it must move between nodes.
bool is_pushed_down(Query* insert) {
    return call([&] {
        Plan* plan = pg_plan_query(insert, "", 0, nullptr)->planTree;
        return IsA(plan, CustomScan) &&
               strcmp(castNode(CustomScan, plan)->methods->CustomName, "Citus Adaptive") == 0;
    });
}

} // namespace strata::pg

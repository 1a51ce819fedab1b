#include "engine/cron.h"

#include "pg/sql.h"

extern "C" {
#include <commands/dbcommands.h>
#include <commands/extension.h>
#include <utils/guc.h>
}

namespace strata::engine {
namespace {

constexpr const char* kJobName = "pg_strata";
constexpr const char* kCommand = "CALL strata.run()";
constexpr int kRunsKept = 1'000;

bool has_pg_cron() {
    return pg::call([] { return get_extension_oid("pg_cron", true); }) != InvalidOid;
}

std::optional<std::string> select(const std::string& text,
                                  const std::vector<std::string>& args = {}) {
    pg::Statement statement{.text = text};
    for (const std::string& arg : args) {
        statement.args.push_back(pg::Arg::parse(TEXTOID, arg));
    }
    std::optional<std::string> result;
    pg::with_settings({{"search_path", "pg_catalog, pg_temp"}},
                      [&] { result = pg::select_value(statement); });
    return result;
}

// Each role has its own.
std::optional<std::string> find_job() {
    return has_pg_cron()
               ? select("SELECT jobid FROM cron.job WHERE jobname = $1 AND username = current_user",
                        {kJobName})
               : std::nullopt;
}

[[noreturn]] void explain_absence(const std::string& tick) {
    const std::string database = pg::call([] { return get_database_name(MyDatabaseId); });
    const char* home = pg::call([] { return GetConfigOption("cron.database_name", true, false); });
    pg::Report report{.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                      .message = "pg_cron is not installed in this database"};
    if (home == nullptr) {
        report.detail = "The server has not loaded it.";
        report.hint =
            fmt("Add pg_cron to shared_preload_libraries, set cron.database_name = {}, restart, "
                "and CREATE EXTENSION pg_cron. Or have any scheduler run: {};",
                pg::literal(database), kCommand);
    } else if (database == home) {
        report.hint = "As a superuser, run: CREATE EXTENSION pg_cron;";
    } else {
        report.detail = fmt("It keeps its jobs in database \"{}\".", home);
        report.hint = fmt(
            "Connect to that database and run: SELECT cron.schedule_in_database({}, {}, {}, {});",
            pg::literal(fmt("{}_{}", kJobName, database)), pg::literal(tick), pg::literal(kCommand),
            pg::literal(database));
    }
    pg::raise(report);
}

} // namespace

std::int64_t enable_cron(const std::string& tick) {
    pg::require_writable("enable_cron");
    if (!has_pg_cron()) {
        explain_absence(tick);
    }
    return std::stoll(
        select("SELECT cron.schedule($1, $2, $3)", {kJobName, tick, kCommand}).value());
}

void disable_cron() {
    pg::require_writable("disable_cron");
    if (const std::optional<std::string> job = find_job()) {
        select("DELETE FROM cron.job_run_details WHERE jobid = $1::bigint", {*job});
        select("SELECT cron.unschedule($1::bigint)", {*job});
    }
}

void prune_cron_history() {
    if (const std::optional<std::string> job = find_job()) {
        select(
            fmt("DELETE FROM cron.job_run_details WHERE jobid = $1::bigint AND (end_time < now() - interval '7 days' OR "
                "runid <= (SELECT runid FROM cron.job_run_details WHERE jobid = $1::bigint "
                "ORDER BY runid DESC OFFSET {} LIMIT 1))",
                kRunsKept),
            {*job});
    }
}

} // namespace strata::engine

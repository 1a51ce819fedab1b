#include "run/cron.h"

#include "pg/sql.h"

extern "C" {
#include <commands/dbcommands.h>
#include <commands/extension.h>
#include <utils/guc.h>
}

namespace strata {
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
    return pg::select_value(statement);
}

std::string this_database() {
    return pg::call([] { return get_database_name(MyDatabaseId); });
}

std::string this_role() {
    return pg::call([] { return GetUserNameFromId(GetUserId(), false); });
}

// The one database in which pg_cron can be created, if the server has loaded it. A line of
// postgresql.conf alone makes a placeholder for the setting.
std::optional<std::string> home_of_cron() {
    const char* home = pg::call([]() -> const char* {
        const char* setting = "cron.database_name";
        return (GetConfigOptionFlags(setting, true) & GUC_CUSTOM_PLACEHOLDER) != 0
                   ? nullptr
                   : GetConfigOption(setting, true, false);
    });
    return home == nullptr ? std::nullopt : std::optional<std::string>(home);
}

// For a job that is kept in another database.
std::string remote_job_name() {
    return pg::literal(fmt("{}_{}", kJobName, this_database()));
}

bool may_use_cron() {
    return select("SELECT has_schema_privilege('cron', 'USAGE')") == "t";
}

// The current role's job. Each role has its own.
std::optional<std::string> find_job() {
    return select("SELECT jobid FROM cron.job WHERE jobname = $1 AND username = current_user",
                  {kJobName});
}

void remove_job(const std::string& job) {
    select("DELETE FROM cron.job_run_details WHERE jobid = $1::bigint", {job});
    select("SELECT cron.unschedule($1::bigint)", {job});
}

void require_may_use_cron() {
    if (!may_use_cron()) {
        pg::raise({.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
                   .message = "permission denied to use pg_cron",
                   .hint = fmt("As a superuser, run: GRANT USAGE ON SCHEMA cron TO {};",
                               pg::quoted(this_role()))});
    }
}

// cron.schedule() leaves an inactive job inactive. pg_cron lets only chosen roles alter a job, so
// for any other role the job is removed, to be made anew.
void revive_job() {
    const std::optional<std::string> job = find_job();
    if (!job || select("SELECT active FROM cron.job WHERE jobid = $1::bigint", {*job}) == "t") {
        return;
    }
    if (select("SELECT bool_and(has_function_privilege(oid, 'EXECUTE')) FROM pg_proc "
               "WHERE pronamespace = 'cron'::regnamespace AND proname = 'alter_job'") == "t") {
        select("SELECT cron.alter_job($1::bigint, active => true)", {*job});
    } else {
        remove_job(*job);
    }
}

[[noreturn]] void explain_absence(const std::string& tick) {
    const std::string database = this_database();
    const std::optional<std::string> home = home_of_cron();
    pg::Report report{.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                      .message = "pg_cron is not installed in this database"};
    if (!home) {
        report.detail = "The server has not loaded it.";
        report.hint =
            fmt("Add pg_cron to shared_preload_libraries, set cron.database_name = {}, restart, "
                "and CREATE EXTENSION pg_cron. Or have any scheduler run: {};",
                pg::literal(database), kCommand);
    } else if (database == *home) {
        report.hint = "As a superuser, run: CREATE EXTENSION pg_cron;";
    } else {
        report.detail = fmt("It keeps its jobs in database \"{}\".", *home);
        report.hint = fmt(
            "As a superuser in that database, run: CREATE EXTENSION IF NOT EXISTS "
            "pg_cron; SELECT cron.alter_job(cron.schedule_in_database({}, {}, {}, {}, {}), active => true);",
            remote_job_name(), pg::literal(tick), pg::literal(kCommand), pg::literal(database),
            pg::literal(this_role()));
    }
    pg::raise(report);
}

// Silence would let the caller believe that a job in another database had been stopped.
void point_to_remote_job() {
    if (const std::optional<std::string> home = home_of_cron(); home && *home != this_database()) {
        pg::notice({.message = fmt("pg_cron keeps its jobs in database \"{}\", so none was removed",
                                   *home),
                    .hint = fmt("As a superuser in that database, run: SELECT "
                                "cron.unschedule(jobid) FROM cron.job WHERE jobname = {};",
                                remote_job_name())});
    }
}

} // namespace

std::int64_t enable_cron(const std::string& tick) {
    pg::require_writable("enable_cron");
    if (!has_pg_cron()) {
        explain_absence(tick);
    }
    require_may_use_cron();
    revive_job();
    return std::stoll(
        select("SELECT cron.schedule($1, $2, $3)", {kJobName, tick, kCommand}).value());
}

void disable_cron() {
    pg::require_writable("disable_cron");
    if (!has_pg_cron()) {
        point_to_remote_job();
        return;
    }
    require_may_use_cron();
    if (const std::optional<std::string> job = find_job()) {
        remove_job(*job);
    }
}

void prune_cron_history() {
    if (const std::optional<std::string> job =
            has_pg_cron() && may_use_cron() ? find_job() : std::nullopt) {
        select("DELETE FROM cron.job_run_details WHERE jobid = $1::bigint AND runid <= "
               "(SELECT runid FROM cron.job_run_details WHERE jobid = $1::bigint "
               "ORDER BY runid DESC OFFSET $2::bigint LIMIT 1)",
               {*job, std::to_string(kRunsKept)});
    }
}

} // namespace strata

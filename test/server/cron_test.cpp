// The real pg_cron. Its jobs here tick at '@reboot', so that no test waits for a minute to pass.
#include "support/harness.h"

using namespace strata::test;

namespace {

const std::string kLoadCron = "shared_preload_libraries = 'pg_cron'";
const std::string kCronInTest = "cron.database_name = 'test'";

// A job that was made before the launcher's first look would count as there at the reboot.
void wait_for_launcher(Connection& db) {
    db.wait_until_true("SELECT count(*) > 0 FROM pg_stat_activity "
                       "WHERE backend_type = 'pg_cron launcher' AND wait_event = 'Extension'");
}

// The server can load pg_cron only once its database exists.
void add_cron(Database& db, const std::string& setting = "") {
    db.cluster().configure({kLoadCron, kCronInTest, setting});
    db.cluster().restart();
    db.reconnect();
    wait_for_launcher(db);
    db.exec("CREATE EXTENSION pg_cron");
}

// Has pg_cron tick once, and returns the status of that run. "home" is where it keeps its jobs.
std::string tick(Cluster& cluster, Connection& home) {
    const long long earlier =
        home.number("SELECT coalesce(max(runid), 0) FROM cron.job_run_details");
    cluster.restart();
    home.reconnect();
    const std::string ended =
        " FROM cron.job_run_details WHERE runid > $1 AND status IN ('succeeded', 'failed')";
    home.wait_until_true("SELECT count(*) > 0" + ended, {earlier});
    return home.value("SELECT status" + ended, {earlier});
}

void create_daily_model(Connection& db) {
    db.exec(R"(
        CREATE TABLE orders AS SELECT at, '10' AS amount
            FROM generate_series('2025-01-01'::timestamptz, '2025-01-05', '1 day') at;
        SELECT strata.create_model('daily', 'SELECT at FROM orders WHERE at >= $1 AND at < $2',
            'at', '1 day', '2025-01-01', stop => '2025-01-06', batch_size => 2, track => false))");
}

std::string command_in(const std::string& hint) {
    return hint.substr(hint.find("run: ") + 5);
}

} // namespace

TEST_CASE("pg_cron refreshes models, and a failing one fails the job but no other model",
          "[cron]") {
    SKIP_WITHOUT_EXTENSION("pg_cron");
    const std::string workers = GENERATE("off", "on");
    CAPTURE(workers);
    Cluster cluster;
    Database db(cluster);
    add_cron(db, "cron.use_background_workers = " + workers);
    db.exec(R"(CREATE TABLE amounts AS SELECT 'ten' AS amount;
               SELECT strata.create_full_model('total', 'SELECT sum(amount::int) FROM amounts'))");
    create_daily_model(db);
    db.exec("SELECT strata.enable_cron('@reboot')");

    CHECK(tick(cluster, db) == "failed");
    CHECK_THAT(db.value("SELECT return_message FROM cron.job_run_details"),
               contains("could not refresh model \"total\": invalid input syntax"));
    CHECK(db.number("SELECT count(*) FROM daily") == 5);
    CHECK(db.rows("SELECT model, state FROM strata.status ORDER BY model::text") ==
          Rows{"daily|current", "total|failing"});

    db.exec("UPDATE amounts SET amount = '10'; SELECT strata.restate('total')");
    CHECK(tick(cluster, db) == "succeeded");
    CHECK(db.rows("TABLE total") == Rows{"10"});
}

TEST_CASE("there is one job for a role, and its history is pruned", "[cron]") {
    SKIP_WITHOUT_EXTENSION("pg_cron");
    Cluster cluster;
    Database db(cluster);
    add_cron(db);

    db.exec("BEGIN");
    const long long job = db.number("SELECT strata.enable_cron()");
    CHECK(db.rows("SELECT jobid = $1, schedule, command FROM cron.job", {job}) ==
          Rows{"t|* * * * *|CALL strata.run()"});
    CHECK(db.number("SELECT strata.enable_cron('@reboot')") == job);
    db.exec("COMMIT");
    CHECK(db.error("SELECT strata.enable_cron('now and then')").sqlstate == "22023");
    CHECK(db.rows("SELECT schedule FROM cron.job") == Rows{"@reboot"});

    const long long other = db.number("SELECT cron.schedule('other', '0 0 30 2 *', 'SELECT 1')");
    db.exec(R"(INSERT INTO cron.job_run_details (jobid, username, status)
               SELECT jobid, username, 'succeeded' FROM generate_series(1, 10000), cron.job)");
    const std::string runs = "SELECT count(*) FROM cron.job_run_details WHERE jobid = $1";
    CHECK(tick(cluster, db) == "succeeded");
    CHECK(db.number(runs, {job}) <= 1001);
    CHECK(db.number(runs, {job}) >= 1000);

    db.exec("SELECT strata.disable_cron(); SELECT strata.disable_cron()");
    CHECK(db.rows("SELECT jobname FROM cron.job") == Rows{"other"});
    CHECK(db.number(runs, {job}) == 0);
    CHECK(db.number(runs, {other}) == 10000);
}

TEST_CASE("a role that is no superuser is told what it lacks, and then has a job", "[cron]") {
    SKIP_WITHOUT_EXTENSION("pg_cron");
    Cluster cluster;
    Database db(cluster);
    add_cron(db);
    db.exec(R"(CREATE ROLE "Analyst" LOGIN; GRANT CREATE ON SCHEMA public TO "Analyst")");
    Connection analyst = db.connect_as("Analyst");
    create_daily_model(analyst);
    analyst.exec("CALL strata.run(until => '2025-01-02')");

    const Report refusal = analyst.error("SELECT strata.enable_cron('@reboot')");
    CHECK(refusal.sqlstate == "42501");
    db.exec(command_in(refusal.hint));
    analyst.exec("SELECT strata.enable_cron('@reboot')");
    CHECK(tick(cluster, db) == "succeeded");
    CHECK(db.number("SELECT count(*) FROM daily") == 5);

    analyst.reconnect();
    analyst.exec("SELECT strata.disable_cron()");
    CHECK(db.number("SELECT count(*) FROM cron.job") == 0);
}

TEST_CASE("with pg_cron in another database, the hints are the commands to run there", "[cron]") {
    SKIP_WITHOUT_EXTENSION("pg_cron");
    Cluster cluster({.settings = {kLoadCron}});
    Database db(cluster);
    create_daily_model(db);

    const Report refusal = db.error("SELECT strata.enable_cron('@reboot')");
    CHECK(refusal.sqlstate == "55000");
    CHECK(refusal.detail == "It keeps its jobs in database \"postgres\".");
    Connection home = cluster.connect();
    wait_for_launcher(home);
    home.exec(command_in(refusal.hint));
    home.exec("SELECT cron.alter_job(jobid, active => false) FROM cron.job");
    home.exec(command_in(refusal.hint));
    CHECK(tick(cluster, home) == "succeeded");
    db.reconnect();
    CHECK(db.number("SELECT count(*) FROM daily") == 5);

    db.take_notices();
    db.exec("SELECT strata.disable_cron()");
    home.exec(command_in(db.take_notices().at(0).hint));
    CHECK(home.number("SELECT count(*) FROM cron.job") == 0);
}

TEST_CASE("where pg_cron is loaded but not created, the hint creates it", "[cron]") {
    SKIP_WITHOUT_EXTENSION("pg_cron");
    Cluster cluster({.settings = {kLoadCron}});
    Connection db = cluster.connect();
    db.exec("CREATE EXTENSION pg_strata");
    db.exec(command_in(db.error("SELECT strata.enable_cron('@reboot')").hint));
    CHECK(db.number("SELECT strata.enable_cron('@reboot')") == 1);
}

TEST_CASE("where pg_cron is configured but not loaded, the hint says to load it", "[cron]") {
    Cluster cluster({.settings = {kCronInTest}});
    Database db(cluster);
    const Report refusal = db.error("SELECT strata.enable_cron()");
    CHECK(refusal.sqlstate == "55000");
    CHECK_THAT(refusal.hint, contains("Add pg_cron to shared_preload_libraries"));
    CHECK_THAT(refusal.hint, contains("CALL strata.run()"));
}

TEST_CASE("enable_cron makes an inactive job active", "[cron]") {
    SKIP_WITHOUT_EXTENSION("pg_cron");
    Cluster cluster;
    Database db(cluster);
    add_cron(db);
    db.exec("CREATE ROLE analyst LOGIN; GRANT USAGE ON SCHEMA cron TO analyst");
    Connection analyst = db.connect_as("analyst");
    const std::string enable = "SELECT strata.enable_cron('0 0 30 2 *')";
    const long long job = db.number(enable);
    analyst.exec(enable);
    db.exec("SELECT cron.alter_job(jobid, active => false) FROM cron.job");

    CHECK(db.number(enable) == job);
    analyst.exec(enable);
    CHECK(db.rows("SELECT username, active FROM cron.job ORDER BY 1") ==
          Rows{"analyst|t", "postgres|t"});
}

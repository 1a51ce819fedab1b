// What a refresh costs a Citus coordinator, with the model local and with it distributed.
#include <algorithm>
#include <ctime>

#include "cases.h"
#include "support/citus.h"

namespace strata::bench {
namespace {

constexpr const char* kDailySales =
    "SELECT at::date AS day, tenant, sum(amount) AS total FROM sales GROUP BY 1, 2";
constexpr int kDays = 10;

// User and system time, which other work on the machine does not add to.
double cpu_seconds_of(int pid) {
    clockid_t clock{};
    timespec time{};
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
        throw std::runtime_error("cannot read the CPU time of a backend");
    }
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

double cpu_seconds_of_rebuild(Connection& db, const std::string& model) {
    db.exec("SELECT strata.restate($1)", {model});
    const double before = cpu_seconds_of(db.pid());
    db.exec("SELECT count(*) FROM strata.refresh($1, '2024-02-01')", {model});
    return cpu_seconds_of(db.pid()) - before;
}

double median_of(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

} // namespace

void distributed(Bench& bench) {
    if (bench.new_database().number(
            "SELECT count(*) FROM pg_available_extensions WHERE name = 'citus'") == 0) {
        Report::remark("Citus is not installed, so the case \"distributed\" is skipped.");
        return;
    }
    const int tenants = bench.scaled(30'000);

    // Without parallel workers, one backend does all of the coordinator's share.
    test::Citus citus(2, {"max_parallel_workers = 0"});
    Connection db = citus.coordinator().connect();
    db.set_timeout(kTimeoutSeconds);
    db.exec("CREATE TABLE sales (tenant int, at timestamptz, amount int);"
            "SELECT create_distributed_table('sales', 'tenant', shard_count => 8)");
    db.exec("INSERT INTO sales SELECT tenant, date '2024-01-01' + day, day "
            "FROM generate_series(0, $1 - 1) day, generate_series(1, $2) tenant",
            {kDays, tenants});
    db.exec(
        "SELECT strata.create_model(name, $1, 'day', '1 day', '2024-01-01', stop => date '2024-01-01' + $2::int, track => false) "
        "FROM unnest('{here, spread}'::text[]) name",
        {kDailySales, kDays});
    db.exec("SELECT strata.distribute('spread', 'tenant')");
    db.exec("CALL strata.run()");

    std::vector<double> local;
    std::vector<double> spread;
    for (int round = 0; round < bench.rounds(); ++round) {
        db.exec("UPDATE sales SET amount = amount + 1");
        local.push_back(cpu_seconds_of_rebuild(db, "here"));
        spread.push_back(cpu_seconds_of_rebuild(db, "spread"));
    }
    require_rows(db, "here", kDailySales);
    require_rows(db, "spread", kDailySales);
    Report::remark("Rebuilding " + std::to_string(tenants * kDays) + " rows took " +
                   duration(median_of(local)) + " of the coordinator's CPU in a local model, and " +
                   duration(median_of(spread)) + " in a distributed one.");
    bench.report.at_most("a distributed model: coordinator's CPU, against a local model",
                         median_of(spread) / median_of(local), 0.1);
}

} // namespace strata::bench

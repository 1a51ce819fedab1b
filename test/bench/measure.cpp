#include "measure.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <map>
#include <thread>

namespace strata::bench {
namespace {

double private_memory(int pid) {
    std::ifstream status("/proc/" + std::to_string(pid) + "/status");
    double kilobytes = 0;
    for (std::string word; status >> word;) {
        if (word == "RssAnon:") {
            status >> kilobytes;
        }
    }
    return kilobytes * 1024;
}

Cost measure(Connection& db, const std::string& sql) {
    Cost cost;
    std::atomic<bool> done = false;
    std::thread sampler([&] {
        for (; !done; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
            cost.peak_bytes = std::max(cost.peak_bytes, private_memory(db.pid()));
        }
    });
    const std::string position = db.value("SELECT pg_current_wal_insert_lsn()");
    try {
        cost.seconds = seconds_of([&] { db.exec(sql); });
    } catch (...) {
        done = true;
        sampler.join();
        throw;
    }
    done = true;
    sampler.join();
    cost.wal_bytes =
        std::stod(db.value("SELECT pg_current_wal_insert_lsn() - $1::pg_lsn", {position}));
    return cost;
}

double median(const std::vector<Cost>& costs, double Cost::*figure) {
    std::vector<double> values;
    values.reserve(costs.size());
    for (const Cost& cost : costs) {
        values.push_back(cost.*figure);
    }
    return bench::median(values);
}

// The kernel adds to the figure when the process stops running, so this waits for that.
double cpu_seconds_so_far(int pid) {
    const std::string process = "/proc/" + std::to_string(pid);
    for (std::string state = "R"; state == "R"; std::this_thread::yield()) {
        std::string skipped;
        state.clear();
        std::ifstream(process + "/stat") >> skipped >> skipped >> state;
    }
    double nanoseconds = 0;
    std::ifstream(process + "/schedstat") >> nanoseconds;
    return nanoseconds / 1e9;
}

std::string digest(Connection& db, const std::string& query) {
    return db.value("SELECT count(*) || ' ' || sum(hash_record_extended(t, 0)) FROM (" + query +
                    ") t");
}

Connection& database_of(const Contender& contender, Connection& db) {
    return contender.db != nullptr ? *contender.db : db;
}

void require_same_rows(Connection& db, const Contest& contest) {
    std::string expected;
    for (const Contender& contender : contest.contenders) {
        if (contender.table.empty()) {
            continue;
        }
        const std::string found = digest(database_of(contender, db),
                                         "SELECT " + contest.columns + " FROM " + contender.table);
        if (!expected.empty() && found != expected) {
            throw std::runtime_error(contender.name + " ended with other rows than the rest");
        }
        expected = found;
    }
}

Cost measure_change(Connection& writer, const Contest& contest, int round) {
    if (!contest.change) {
        return {};
    }
    if (contest.checkpoint) {
        writer.exec("CHECKPOINT");
    }
    const Cost cost = measure(writer, contest.change(round));
    if (!contest.settle.empty()) {
        writer.exec(contest.settle);
    }
    return cost;
}

} // namespace

double seconds_of(const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values.at(values.size() / 2);
}

double cpu_seconds_of(Connection& db, const std::string& sql) {
    const double before = cpu_seconds_so_far(db.pid());
    db.exec(sql);
    return cpu_seconds_so_far(db.pid()) - before;
}

// A continuous aggregate is a view of a hypertable.
double size_of(Connection& db, const std::string& table) {
    if (db.value("SELECT relkind FROM pg_class WHERE oid = $1::regclass", {table}) == "v") {
        return std::stod(db.value("SELECT hypertable_size($1::regclass)", {table}));
    }
    return std::stod(db.value("SELECT pg_total_relation_size($1::regclass) + coalesce(sum("
                              "pg_total_relation_size(inhrelid)), 0) FROM pg_inherits "
                              "WHERE inhparent = $1::regclass",
                              {table}));
}

void require_rows(Connection& db, const std::string& table, const std::string& query) {
    if (digest(db, "TABLE " + table) != digest(db, query)) {
        throw std::runtime_error(table + " ended with other rows than its query");
    }
}

std::vector<Cost> hold(Connection& db, const Contest& contest) {
    const std::size_t count = contest.contenders.size();
    std::vector<Connection> connections;
    for (const Contender& contender : contest.contenders) {
        connections.push_back(database_of(contender, db).connect());
        connections.back().set_timeout(kTimeoutSeconds);
    }

    std::vector<std::vector<Cost>> samples(count);
    const int first = contest.warm_up ? 2 : 1;
    const int last = first + contest.rounds - 1;
    for (int round = 1; round <= last; ++round) {
        std::map<Connection*, Cost> changes;
        for (std::size_t turn = 0; turn < count; ++turn) {
            const std::size_t i = (turn + round) % count;
            const Contender& contender = contest.contenders[i];
            Connection& writer = database_of(contender, db);
            if (!changes.contains(&writer)) {
                changes[&writer] = measure_change(writer, contest, round);
            }
            if (last - round >= contender.most_rounds) {
                continue;
            }
            Cost cost = changes[&writer];
            cost.seconds = 0;
            if (!contender.before.empty()) {
                connections[i].exec(contender.before);
            }
            if (!contender.timed.empty()) {
                if (contest.checkpoint) {
                    db.exec("CHECKPOINT");
                }
                cost = measure(connections[i], contender.timed);
            }
            cost.write_seconds = changes[&writer].seconds;
            if (round >= first) {
                samples[i].push_back(cost);
            }
        }
    }
    require_same_rows(db, contest);

    std::vector<Cost> costs;
    for (std::size_t i = 0; i < count; ++i) {
        const Contender& contender = contest.contenders[i];
        costs.push_back(
            {contender.name, median(samples[i], &Cost::seconds),
             median(samples[i], &Cost::write_seconds), median(samples[i], &Cost::wal_bytes),
             median(samples[i], &Cost::peak_bytes),
             contender.table.empty() ? 0 : size_of(database_of(contender, db), contender.table)});
    }
    return costs;
}

} // namespace strata::bench

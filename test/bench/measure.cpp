#include "measure.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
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

Cost measure(Connection& db, Connection& own, const std::string& sql) {
    Cost cost;
    std::atomic<bool> done = false;
    std::thread sampler([&] {
        for (; !done; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
            cost.peak_bytes = std::max(cost.peak_bytes, private_memory(own.pid()));
        }
    });
    const std::string position = db.value("SELECT pg_current_wal_insert_lsn()");
    try {
        cost.seconds = seconds_of([&] { own.exec(sql); });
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
    std::sort(values.begin(), values.end());
    return values.at(values.size() / 2);
}

void require_same_rows(Connection& db, const std::vector<Contender>& contenders) {
    std::string expected;
    for (const Contender& contender : contenders) {
        if (contender.table.empty()) {
            continue;
        }
        const std::string digest =
            db.value("SELECT count(*) || ' ' || sum(hash_record_extended(t, 0)) FROM " +
                     contender.table + " t");
        if (!expected.empty() && digest != expected) {
            throw std::runtime_error(contender.name + " ended with other rows than the rest");
        }
        expected = digest;
    }
}

} // namespace

double seconds_of(const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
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

std::vector<Cost> hold(Connection& db, const Contest& contest) {
    const std::size_t count = contest.contenders.size();
    std::vector<Connection> connections;
    for (std::size_t i = 0; i < count; ++i) {
        connections.push_back(db.connect());
        connections.back().set_timeout(3600);
    }

    std::vector<std::vector<Cost>> samples(count);
    for (int round = 1; round <= contest.rounds; ++round) {
        contest.change(round);
        for (std::size_t turn = 0; turn < count; ++turn) {
            const std::size_t i = (turn + round) % count;
            const Contender& contender = contest.contenders[i];
            if (!contender.before.empty()) {
                connections[i].exec(contender.before);
            }
            if (contest.checkpoint) {
                db.exec("CHECKPOINT");
            }
            samples[i].push_back(measure(db, connections[i], contender.timed));
        }
    }
    require_same_rows(db, contest.contenders);

    std::vector<Cost> costs;
    for (std::size_t i = 0; i < count; ++i) {
        const Contender& contender = contest.contenders[i];
        costs.push_back({contender.name, median(samples[i], &Cost::seconds),
                         median(samples[i], &Cost::wal_bytes),
                         median(samples[i], &Cost::peak_bytes),
                         contender.table.empty() ? 0 : size_of(db, contender.table)});
    }
    return costs;
}

} // namespace strata::bench

// Timing contenders against each other.
#pragma once

#include <climits>
#include <functional>
#include <string>
#include <vector>

#include "support/database.h"

namespace strata::bench {

using test::Connection;

constexpr int kTimeoutSeconds = 3600;

struct Contender {
    std::string name;
    std::string timed{};  // the SQL that is measured; none if the writer does all the work
    std::string before{}; // SQL to run first, unmeasured
    std::string table{};  // where its rows end up, if anywhere

    // Its database, if not the contest's. One that puts triggers on the source needs its own.
    Connection* db = nullptr;

    // A slow contender that does the same work whatever has changed runs only in the last rounds.
    int most_rounds = INT_MAX;
};

// Medians over the rounds, but for the size, which is taken at the end.
struct Cost {
    std::string name;
    double seconds = 0;       // of the timed SQL
    double write_seconds = 0; // of the change to the source
    double wal_bytes = 0;     // of the timed SQL, or of the change if there is none
    double peak_bytes = 0;    // private memory of its backend, without parallel workers
    double size_bytes = 0;

    double total_seconds() const { return write_seconds + seconds; }
};

// The SQL that changes the source in a round. Rounds are numbered from 1.
using Change = std::function<std::string(int round)>;

struct Contest {
    std::vector<Contender> contenders{};
    int rounds = 5;
    Change change{};           // made and timed once a round in each contender's database
    std::string settle{};      // SQL to run after the change, unmeasured
    std::string columns = "*"; // those in which the contenders' tables must agree

    // So that each pays for the first write to a page, as it would a few minutes after the last.
    bool checkpoint = true;

    // Whether an unmeasured round comes first, to fill caches and partial aggregates.
    bool warm_up = true;
};

// Each contender has a connection of its own, and they take turns to go first. Throws if those that
// have a table do not end with the same rows.
std::vector<Cost> hold(Connection& db, const Contest& contest);

// Throws unless the table holds the query's rows.
void require_rows(Connection& db, const std::string& table, const std::string& query);

double seconds_of(const std::function<void()>& work);
double median(std::vector<double> values);

// What the connection's backend spends on the SQL. Other work on the machine hardly affects it.
double cpu_seconds_of(Connection& db, const std::string& sql);

double size_of(Connection& db, const std::string& table);

} // namespace strata::bench

// Timing contenders against each other.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/database.h"

namespace strata::bench {

using test::Connection;

struct Contender {
    std::string name;
    std::string timed;    // the SQL that is measured
    std::string before{}; // SQL to run first, unmeasured
    std::string table{};  // where its rows end up, if anywhere
};

// Medians over the rounds, but for the size, which is taken at the end.
struct Cost {
    std::string name;
    double seconds = 0;
    double wal_bytes = 0;
    double peak_bytes = 0; // private memory of its backend, without parallel workers
    double size_bytes = 0;
};

struct Contest {
    std::vector<Contender> contenders;
    int rounds = 5;
    std::function<void(int round)> change = [](int) {};

    // So that each pays for the first write to a page, as it would a few minutes after the last.
    bool checkpoint = true;
};

// Each contender has a connection of its own, and they take turns to go first. Throws if those that
// have a table do not end with the same rows.
std::vector<Cost> hold(Connection& db, const Contest& contest);

double seconds_of(const std::function<void()>& work);
double size_of(Connection& db, const std::string& table);

} // namespace strata::bench

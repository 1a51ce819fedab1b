// Playing seeded trials of random queries, for as long as the environment says.
//
//     STRATA_GENERATOR_QUERIES   how many queries to try
//     STRATA_GENERATOR_SECONDS   when to begin no further trial, however few have been tried
//     STRATA_GENERATOR_SEED      the first trial's seed; each further trial has the next
//     STRATA_GENERATOR_ROUNDS    how many rounds a trial has
//     STRATA_GENERATOR_KIND      the one kind of query to try; see support/query_kinds.cpp
#pragma once

#include <chrono>
#include <climits>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <string>

#include "common/catch.h"

namespace strata::test {

inline int generator_setting(const char* name, int otherwise) {
    const char* value = std::getenv(name);
    return value == nullptr ? otherwise : std::stoi(value);
}

using Tally = std::map<std::string, long long>;

// Plays trials until the environment's limits are reached, and prints the counts.
inline Tally play_trials(int usual_queries, const std::function<void(unsigned, Tally&)>& play) {
    const int queries = generator_setting("STRATA_GENERATOR_QUERIES", usual_queries);
    const auto end = std::chrono::steady_clock::now() +
                     std::chrono::seconds(generator_setting("STRATA_GENERATOR_SECONDS", INT_MAX));
    Tally tally;
    for (unsigned seed = generator_setting("STRATA_GENERATOR_SEED", 1);
         tally["queries"] < queries && std::chrono::steady_clock::now() < end; ++seed) {
        CAPTURE(seed);
        play(seed, tally);
    }
    for (const auto& [what, count] : tally) {
        std::cout << "  " << what << ": " << count << "\n";
    }
    return tally;
}

} // namespace strata::test

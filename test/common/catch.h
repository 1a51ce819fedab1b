// Catch2, version 2.13 or 3, and a way to skip a test that works in both.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#define STRATA_CATCH_VERSION 3
#else
#include <catch2/catch.hpp>
#define STRATA_CATCH_VERSION 2
#endif

#include <string>

#include "common/data.h"

namespace strata::test {

// For CHECK_THAT(error.hint, contains("lookback")) and CHECK_THROWS_WITH.
inline auto contains(const std::string& part) {
#if STRATA_CATCH_VERSION == 3
    return Catch::Matchers::ContainsSubstring(part);
#else
    return Catch::Matchers::Contains(part);
#endif
}

void record_skip(const std::string& reason);

} // namespace strata::test

// Ends the test case, which is then counted as skipped. Use it in the test case's own body.
#define SKIP_UNLESS(condition, reason)                                                             \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            ::strata::test::record_skip(reason);                                                   \
            return;                                                                                \
        }                                                                                          \
    } while (false)

#define SKIP_WITHOUT_DATA(name)                                                                    \
    SKIP_UNLESS(::strata::test::has_data(name), ::strata::test::data_path(name) + " is absent")

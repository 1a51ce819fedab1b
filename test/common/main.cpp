// The entry point of both test programs. It adds to Catch2's report one line for each test case,
// beginning "passed", "failed" or "skipped", which scripts/test counts.
#define CATCH_CONFIG_RUNNER
#include "common/catch.h"

#if STRATA_CATCH_VERSION == 3
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
using Listener = Catch::EventListenerBase;
#else
using Listener = Catch::TestEventListenerBase;
#endif

#include <chrono>
#include <iostream>

namespace {

std::string skip_reason;

class VerdictPrinter : public Listener {
public:
    using Listener::Listener;

    void testCaseStarting(const Catch::TestCaseInfo& info) override {
        name_ = info.name;
        start_ = Clock::now();
        skip_reason.clear();
    }

    void testCaseEnded(const Catch::TestCaseStats& stats) override {
        const bool failed = stats.totals.testCases.failed > 0;
        if (!failed && !skip_reason.empty()) {
            std::cout << "skipped: " << name_ << " (" << skip_reason << ")" << std::endl;
            return;
        }
        const auto elapsed = (Clock::now() - start_) / std::chrono::milliseconds(1);
        std::cout << (failed ? "failed:  " : "passed:  ") << name_ << " (" << elapsed << " ms)"
                  << std::endl;
    }

private:
    using Clock = std::chrono::steady_clock;

    std::string name_;
    Clock::time_point start_;
};

} // namespace

CATCH_REGISTER_LISTENER(VerdictPrinter)

void strata::test::record_skip(const std::string& reason) {
    skip_reason = reason;
}

int main(int argc, char** argv) {
    return Catch::Session().run(argc, argv);
}

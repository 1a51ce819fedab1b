#include "support/poll.h"

#include <algorithm>
#include <ctime>
#include <stdexcept>
#include <unistd.h>

namespace strata::test {

void wait_until(const std::string& what, const std::function<bool()>& condition, int seconds) {
    const std::time_t deadline = std::time(nullptr) + seconds;
    for (useconds_t pause = 1'000; !condition(); pause = std::min(2 * pause, 20'000U)) {
        if (std::time(nullptr) > deadline) {
            throw std::runtime_error("timed out waiting for " + what);
        }
        usleep(pause);
    }
}

} // namespace strata::test

// Waiting for something to happen, in place of sleeping for a guessed time.
#pragma once

#include <functional>
#include <string>

namespace strata::test {

// Returns as soon as the condition holds. Throws "timed out waiting for <what>" if it never does.
void wait_until(const std::string& what, const std::function<bool()>& condition, int seconds = 60);

} // namespace strata::test

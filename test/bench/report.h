// The benchmark's output: Markdown tables.
#pragma once

#include <string>
#include <vector>

#include "measure.h"

namespace strata::bench {

class Report {
public:
    // Prints the costs, with their ratios to the first contender's.
    static void table(const std::string& title, const std::vector<Cost>& costs);

    void at_least(const std::string& figure, double measured, double target);
    void at_most(const std::string& figure, double measured, double target);
    static void remark(const std::string& text);

    void print_targets() const;

private:
    std::vector<std::string> targets_;
};

// To three significant digits.
std::string rounded(double value);
std::string duration(double seconds);

} // namespace strata::bench

// The benchmark's output: Markdown tables, and a chart.
#pragma once

#include <string>
#include <vector>

#include "measure.h"

namespace strata::bench {

class Report {
public:
    // Prints the costs, with their ratios to the first contender's.
    static void table(const std::string& title, const std::vector<Cost>& costs);

    // The same, and keeps them for the chart.
    void charted_table(const std::string& title, const std::vector<Cost>& costs);

    void at_least(const std::string& figure, double measured, double target);
    void at_most(const std::string& figure, double measured, double target);
    static void remark(const std::string& text);

    void print_targets() const;
    void write_chart(const std::string& path) const;

private:
    std::vector<std::pair<std::string, std::vector<Cost>>> charted_;
    std::vector<std::string> targets_;
};

// To three significant digits.
std::string rounded(double value);

} // namespace strata::bench

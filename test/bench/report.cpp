#include "report.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>

namespace strata::bench {
namespace {

constexpr double kMegabyte = 1 << 20;

std::string with_ratio(const std::string& text, double value, double base) {
    return base == 0 || value == base ? text : text + " (" + rounded(value / base) + "×)";
}

std::string megabytes(double bytes, double base) {
    return bytes < 10'000
               ? ""
               : with_ratio(rounded(bytes / kMegabyte) + " MB", bytes, base < 10'000 ? 0 : base);
}

std::string verdict(const std::string& figure, double measured, const std::string& target,
                    bool met) {
    return "| " + figure + " | " + rounded(measured) + " | " + target + " | " +
           (met ? "met" : "**missed**") + " |";
}

} // namespace

std::string rounded(double value) {
    std::ostringstream text;
    const int decimals =
        value <= 0 ? 0 : std::max(0, 2 - static_cast<int>(std::floor(std::log10(value))));
    text << std::fixed << std::setprecision(decimals) << value;
    return text.str();
}

std::string duration(double seconds) {
    return seconds < 1 ? rounded(seconds * 1000) + " ms" : rounded(seconds) + " s";
}

void Report::table(const std::string& title, const std::vector<Cost>& costs) {
    const Cost& base = costs.front();
    const bool has_write = base.write_seconds > 0;
    std::cout << "\n| " << title << (has_write ? " | write | refresh | both" : " | time")
              << " | WAL | size | peak memory |\n"
              << (has_write ? "| --- | --- " : "") << "| --- | --- | --- | --- | --- |\n";
    for (const Cost& cost : costs) {
        std::cout << "| " << cost.name << " | ";
        if (has_write) {
            std::cout << duration(cost.write_seconds) << " | "
                      << (cost.seconds > 0
                              ? with_ratio(duration(cost.seconds), cost.seconds, base.seconds)
                              : "")
                      << " | ";
        }
        std::cout << with_ratio(duration(cost.total_seconds()), cost.total_seconds(),
                                base.total_seconds())
                  << " | " << megabytes(cost.wal_bytes, base.wal_bytes) << " | "
                  << megabytes(cost.size_bytes, base.size_bytes) << " | "
                  << megabytes(cost.peak_bytes, base.peak_bytes) << " |\n";
    }
    std::cout.flush();
}

void Report::at_least(const std::string& figure, double measured, double target) {
    targets_.push_back(verdict(figure, measured, "≥ " + rounded(target), measured >= target));
}

void Report::at_most(const std::string& figure, double measured, double target) {
    targets_.push_back(verdict(figure, measured, "≤ " + rounded(target), measured <= target));
}

void Report::remark(const std::string& text) {
    std::cout << '\n' << text << std::endl;
}

void Report::print_targets() const {
    std::cout << "\n| figure | measured | target | |\n| --- | --- | --- | --- |\n";
    for (const std::string& line : targets_) {
        std::cout << line << '\n';
    }
}

} // namespace strata::bench

#include "report.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>

namespace strata::bench {
namespace {

constexpr double kMegabyte = 1 << 20;

std::string duration(double seconds) {
    return seconds < 1 ? rounded(seconds * 1000) + " ms" : rounded(seconds) + " s";
}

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

void Report::table(const std::string& title, const std::vector<Cost>& costs) {
    const Cost& base = costs.front();
    std::cout << "\n| " << title
              << " | time | WAL | size | peak memory |\n| --- | --- | --- | --- | --- |\n";
    for (const Cost& cost : costs) {
        std::cout << "| " << cost.name << " | "
                  << with_ratio(duration(cost.seconds), cost.seconds, base.seconds) << " | "
                  << megabytes(cost.wal_bytes, base.wal_bytes) << " | "
                  << megabytes(cost.size_bytes, base.size_bytes) << " | "
                  << megabytes(cost.peak_bytes, base.peak_bytes) << " |\n";
    }
    std::cout.flush();
}

void Report::charted_table(const std::string& title, const std::vector<Cost>& costs) {
    table(title, costs);
    charted_.emplace_back(title, costs);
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

// A group of bars for each table, on a linear scale of its own.
void Report::write_chart(const std::string& path) const {
    constexpr int kRow = 22;
    constexpr int kLeft = 190;
    constexpr double kLongest = 440;
    std::ostringstream body;
    int y = 6;
    const auto label = [&](int x, const std::string& attributes, const std::string& text) {
        body << "<text x='" << x << "' y='" << y + 15 << "'" << attributes << ">" << text
             << "</text>\n";
    };
    for (auto [title, costs] : charted_) {
        std::sort(costs.begin(), costs.end(),
                  [](const Cost& a, const Cost& b) { return a.seconds < b.seconds; });
        label(10, " font-weight='bold'", title);
        y += kRow;
        for (const Cost& cost : costs) {
            const int width =
                std::max(1, static_cast<int>(kLongest * cost.seconds / costs.back().seconds));
            label(kLeft - 8, " text-anchor='end'", cost.name);
            body << "<rect x='" << kLeft << "' y='" << y + 3 << "' width='" << width
                 << "' height='16' fill='" << (cost.name == "pg_strata" ? "#1f6feb" : "#afb8c1")
                 << "'/>\n";
            label(kLeft + width + 6, "", duration(cost.seconds));
            y += kRow;
        }
        y += kRow / 2;
    }
    std::ofstream(path) << "<svg xmlns='http://www.w3.org/2000/svg' width='700' height='" << y
                        << "' font-family='sans-serif' font-size='13' fill='#1f2328'>\n"
                        << "<rect width='100%' height='100%' fill='white'/>\n"
                        << body.str() << "</svg>\n";
}

} // namespace strata::bench

#include "chart.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <stdexcept>

namespace strata::bench {
namespace {

constexpr int kLeft = 70;
constexpr int kTop = 40;
constexpr int kWidth = 300;
constexpr int kHeight = 240;

// The first line is wide and pale, so that it still shows where another runs along it.
constexpr const char* kStrokes[] = {"stroke='#80b3ff' stroke-width='6'",
                                    "stroke='#bc4c00' stroke-width='1.5'",
                                    "stroke='#1f2328' stroke-width='1.5' stroke-dasharray='5 3'"};

struct Axes {
    double most_rows;
    int lowest; // powers of ten of a millisecond
    int highest;

    double x(double rows) const { return kWidth * std::log(rows) / std::log(most_rows); }
    double y(double milliseconds) const {
        return kHeight * (highest - std::log10(milliseconds)) / (highest - lowest);
    }
};

Axes fit_axes(const std::vector<int>& rows, const std::vector<Panel>& panels) {
    Axes axes{std::max(10.0, static_cast<double>(rows.back())), 0, 1};
    for (const Panel& panel : panels) {
        for (const Line& line : panel.lines) {
            for (const double seconds : line.seconds) {
                const int power = static_cast<int>(std::floor(std::log10(seconds * 1000)));
                axes.lowest = std::min(axes.lowest, power);
                axes.highest = std::max(axes.highest, power + 1);
            }
        }
    }
    return axes;
}

void draw_text(std::ostream& svg, double x, double y, const char* anchor, const std::string& text) {
    svg << "<text x='" << x << "' y='" << y << "' text-anchor='" << anchor << "'>" << text
        << "</text>\n";
}

void draw_panel(std::ostream& svg, const Axes& axes, const std::vector<int>& rows,
                const Panel& panel) {
    draw_text(svg, kWidth / 2.0, -16, "middle", panel.title);
    for (int power = axes.lowest; power <= axes.highest; ++power) {
        const double milliseconds = std::pow(10, power);
        svg << "<path d='M0 " << axes.y(milliseconds) << "h" << kWidth << "' stroke='#d1d9e0'/>\n"
            << "<text x='-6' y='" << axes.y(milliseconds) + 4 << "' text-anchor='end'>"
            << milliseconds << " ms</text>\n";
    }
    for (int tick = 1; tick <= axes.most_rows; tick *= 10) {
        svg << "<path d='M" << axes.x(tick) << " 0v" << kHeight << "' stroke='#d1d9e0'/>\n";
        draw_text(svg, axes.x(tick), kHeight + 18, "middle", std::to_string(tick));
    }
    draw_text(svg, kWidth / 2.0, kHeight + 38, "middle",
              "changed rows, of " + std::to_string(rows.back()));

    for (std::size_t i = 0; i < panel.lines.size(); ++i) {
        svg << "<polyline fill='none' " << kStrokes[i] << " points='";
        for (std::size_t point = 0; point < rows.size(); ++point) {
            svg << axes.x(rows[point]) << ',' << axes.y(panel.lines[i].seconds[point] * 1000)
                << ' ';
        }
        const double left = static_cast<double>(i) * kWidth / 3;
        svg << "'/>\n<path d='M" << left << ' ' << kHeight + 60 << "h28' " << kStrokes[i] << "/>\n";
        draw_text(svg, left + 34, kHeight + 64, "start", panel.lines[i].name);
    }
}

} // namespace

void write_chart(const std::string& path, const std::vector<int>& rows,
                 const std::vector<Panel>& panels) {
    const Axes axes = fit_axes(rows, panels);
    std::ofstream svg(path);
    svg << "<svg xmlns='http://www.w3.org/2000/svg' width='"
        << panels.size() * (kLeft + kWidth) + 20 << "' height='" << kTop + kHeight + 80
        << "' font-family='sans-serif' font-size='13' fill='#1f2328'>\n"
        << "<rect width='100%' height='100%' fill='white'/>\n";
    for (std::size_t i = 0; i < panels.size(); ++i) {
        svg << "<g transform='translate(" << kLeft + i * (kLeft + kWidth) << ' ' << kTop << ")'>\n";
        draw_panel(svg, axes, rows, panels[i]);
        svg << "</g>\n";
    }
    if (!(svg << "</svg>" << std::endl)) {
        throw std::runtime_error("could not write " + path);
    }
}

} // namespace strata::bench

// A line chart of time against changed rows, as SVG.
#pragma once

#include <string>
#include <vector>

namespace strata::bench {

struct Line {
    std::string name;
    std::vector<double> seconds{}; // one for each number of rows
};

struct Panel {
    std::string title;
    std::vector<Line> lines; // at most three
};

// Draws the panels side by side, on the same logarithmic axes. `rows` rises from 1.
void write_chart(const std::string& path, const std::vector<int>& rows,
                 const std::vector<Panel>& panels);

} // namespace strata::bench

// Where tests find files.
#pragma once

#include <string>

namespace strata::test {

// The absolute path of a file of this repository, such as "README.md".
std::string repository_path(const std::string& name);

// The path of a reference data set, such as "flights.csv.gz". These are kept outside the
// repository: in $STRATA_DATA, or else in ../shared/data.
std::string data_path(const std::string& name);
bool has_data(const std::string& name);

} // namespace strata::test

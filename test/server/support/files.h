// Whole files as strings.
#pragma once

#include <string>

namespace strata::test {

// A file whose name ends in ".gz" is decompressed.
std::string read_file(const std::string& path);

// Creates the file if need be.
void append_file(const std::string& path, const std::string& text);

} // namespace strata::test

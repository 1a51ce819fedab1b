#include "support/files.h"

#include <fstream>
#include <sstream>
#include <stdexcept>

#include "support/process.h"

namespace strata::test {

std::string read_file(const std::string& path) {
    if (path.ends_with(".gz")) {
        return Process({"gzip", "--decompress", "--stdout", path}).finish();
    }
    const std::ifstream file(path, std::ios::binary);
    if (!file) {
        throw std::runtime_error("could not open " + path);
    }
    std::ostringstream text;
    text << file.rdbuf();
    return text.str();
}

void append_file(const std::string& path, const std::string& text) {
    std::ofstream file(path, std::ios::binary | std::ios::app);
    if (!(file << text << std::flush)) {
        throw std::runtime_error("could not write " + path);
    }
}

} // namespace strata::test

#include "common/data.h"

#include <cstdlib>
#include <unistd.h>

namespace strata::test {

std::string repository_path(const std::string& name) {
    return STRATA_REPOSITORY "/" + name;
}

std::string data_path(const std::string& name) {
    const char* directory = std::getenv("STRATA_DATA");
    return (directory != nullptr ? directory : repository_path("../shared/data")) + "/" + name;
}

bool has_data(const std::string& name) {
    return access(data_path(name).c_str(), R_OK) == 0;
}

} // namespace strata::test

#include "catalog/versions.h"

#include "catalog/table.h"

namespace strata::catalog {

void add_version(const Version& version) {
    insert(version);
}

void forget_versions(Oid model, std::int64_t through) {
    take<Version>({.relation = model, .up_to = through});
}

void forget_all_versions(Oid model) {
    take<Version>({model});
}

std::vector<Version> oldest_versions(Oid model, std::size_t limit, SnapshotMode snapshot) {
    return load<Version>({.relation = model, .snapshot = snapshot, .limit = limit});
}

std::optional<Version> newest_version(Oid model, SnapshotMode snapshot) {
    return load_one<Version>({.relation = model, .snapshot = snapshot, .backward = true});
}

} // namespace strata::catalog

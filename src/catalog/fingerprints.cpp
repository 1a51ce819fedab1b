#include "catalog/fingerprints.h"

#include "catalog/table.h"

namespace strata::catalog {

std::optional<Fingerprints> find_fingerprints(Oid model, pg::SnapshotMode snapshot) {
    return load_one<Fingerprints>({model, snapshot});
}

void save_fingerprints(const Fingerprints& row) {
    store(row.model, std::vector{row});
}

std::optional<Instant> take_outdating(Oid model) {
    std::optional<Fingerprints> row = find_fingerprints(model);
    if (!row || !row->outdated_since) {
        return std::nullopt;
    }
    const std::optional<Instant> since = std::exchange(row->outdated_since, std::nullopt);
    row->built = row->seen;
    save_fingerprints(*row);
    return since;
}

std::vector<DumpedRows> dumped_rows_of(Oid model, std::optional<std::int64_t> first) {
    return load<DumpedRows>({.relation = model, .from = first, .up_to = first});
}

void forget_dumped_rows(Oid model) {
    take<DumpedRows>({model});
}

} // namespace strata::catalog

#include "catalog/fingerprints.h"

#include "catalog/table.h"

extern "C" {
#include <access/xlog.h>
}

namespace strata::catalog {

std::optional<Fingerprints> find_fingerprints(Oid model, pg::SnapshotMode snapshot) {
    return load_one<Fingerprints>({model, snapshot});
}

std::uint64_t database_stamp(const Definition& definition) {
    return GetSystemIdentifier() + definition.stored_query.value_or(InvalidOid);
}

bool was_seen_here(Oid model) {
    const std::optional<Fingerprints> row = find_fingerprints(model);
    const std::optional<Definition> definition = load_one<Definition>({model});
    return row && definition && !row->seen.empty() &&
           static_cast<std::uint64_t>(row->seen.front()) == database_stamp(*definition);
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

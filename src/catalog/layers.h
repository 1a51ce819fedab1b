// Which layers a model has. The table is unlogged, as the layers are, so a crash empties both.
#pragma once

#include "catalog/records.h"
#include "pg/session.h"

namespace strata::catalog {

// While this row exists, the layers reflect just the marks that the model has consumed. So a build
// that does not bring them up to date must remove or replace it.
struct Layers {
    static constexpr const char* kTable = "catalog_layers";
    static constexpr int kKeyColumns = 1;

    Oid model = InvalidOid;
    std::int64_t digest = 0; // of the query that was cut

    // Each layer's table and the digest of its query. A layer reads only earlier ones.
    std::vector<std::int64_t> tables{};
    std::vector<std::int64_t> digests{};

    std::vector<std::int64_t> sizes{}; // of the inputs then; none if the query has no cut at all
    int unused_fills = 0;              // how often they were filled since a change was followed
    int builds_to_skip = 0;            // before a layer that has failed is tried again

    // If so, every column that the query reads is captured.
    bool are_expected() const { return !tables.empty() || unused_fills > 0; }

    void each_column(auto&& visit) {
        visit("model", model);
        visit("digest", digest);
        visit("tables", tables);
        visit("digests", digests);
        visit("sizes", sizes);
        visit("unused_fills", unused_fills);
        visit("builds_to_skip", builds_to_skip);
    }
};

// Nothing on a standby.
std::optional<Layers> find_layers(Oid model, pg::SnapshotMode snapshot = pg::SnapshotMode::latest);

// These need the model's work lock.
void save_layers(const Layers& layers);
void erase_layers(Oid model);

} // namespace strata::catalog

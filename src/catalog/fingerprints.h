// What each model's query depended on when it was last looked at. See query/fingerprint.h.
#pragma once

#include "catalog/records.h"
#include "pg/session.h"

namespace strata::catalog {

struct Fingerprints {
    static constexpr const char* kTable = "catalog_fingerprints";
    static constexpr int kKeyColumns = 1;

    Oid model = InvalidOid;
    std::int64_t query_version = 0;
    std::vector<std::int64_t> built{}; // what the ledger's intervals are reckoned against
    std::vector<std::int64_t> seen{};  // what was found at the last look

    // Set while those two differ, which makes every built interval owed. The debt enters the ledger
    // only at the next refresh, so a script may drop an object and make it again alike at no cost.
    std::optional<Instant> outdated_since{};

    // The query as it must be written now, if it names a relation that has been renamed.
    std::optional<std::string> renamed_query{};

    // What `seen` was before the relations that have been renamed since, if nothing else has
    // changed.
    std::vector<std::int64_t> before_renames{};

    // Once the query has gone with a relation: the schema and owner of each one that it named. See
    // define/lost_query.h.
    std::vector<std::string> lost_relations{};

    void each_column(auto&& visit) {
        visit("model", model);
        visit("query_version", query_version);
        visit("built", built);
        visit("seen", seen);
        visit("outdated_since", outdated_since);
        visit("renamed_query", renamed_query);
        visit("before_renames", before_renames);
        visit("lost_relations", lost_relations);
    }
};

// Nothing for a model from an earlier version, until it is looked at.
std::optional<Fingerprints> find_fingerprints(Oid model,
                                              pg::SnapshotMode snapshot = pg::SnapshotMode::latest);

// The first number of a fingerprint, which differs after a restore or pg_upgrade.
std::uint64_t database_stamp(const Definition& definition);

// False for a model that a dump has brought, until its first look here.
bool was_seen_here(Oid model);

// These two need the model's work lock.

void save_fingerprints(const Fingerprints& row);

// If the model is outdated, makes it no longer so, and returns since when it was.
std::optional<Instant> take_outdating(Oid model);

// A table of a model that held rows when it was dumped. Only a restore inserts these.
struct DumpedRows {
    static constexpr const char* kTable = "catalog_dumped_rows";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::int64_t first = 0;
    std::int64_t end = 0;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("first_interval", first);
        visit("end_interval", end);
    }
};

// All of the model's, or the one that begins at that interval.
std::vector<DumpedRows> dumped_rows_of(Oid model, std::optional<std::int64_t> first = {});
void forget_dumped_rows(Oid model);

} // namespace strata::catalog

#include "tracking/bulk_changes.h"

#include "capture/marks.h"
#include "catalog/change_log.h"
#include "model/input_mapping.h"
#include "pg/inherits.h"
#include "pg/locks.h"
#include "pg/partitioning.h"
#include "pg/relation.h"
#include "tracking/inheritance.h"

namespace strata::tracking {
namespace {

using pg::Keys;

// The values of the column that the bound admits.
Keys admitted(const Membership& membership, const std::string& column, pg::TimeEncoding type) {
    const std::vector<int> key = pg::range_key(membership.parent);
    if (!membership.bound || key.empty() || key.front() == 0 ||
        pg::column_name(membership.parent, key.front()) != column) {
        return {};
    }
    Keys keys = pg::keys_of(*membership.bound, type).value_or(Keys{});

    // With more columns in the key, the upper bound's own time is included.
    if (key.size() > 1 && core::is_finite(keys.to)) {
        ++keys.to;
    }
    return keys;
}

// The same under all the bounds from there up.
Keys extent(Membership membership, const std::string& column, pg::TimeEncoding type) {
    Keys keys;
    while (membership.parent != InvalidOid) {
        const Keys level = admitted(membership, column, type);
        keys = {std::max(keys.from, level.from), std::min(keys.to, level.to)};
        membership = membership_of(membership.parent, pg::parent_of(membership.parent));
    }
    return keys;
}

// Whether the source's `since`, which is its lowest bound, has risen past these values.
bool is_expired(Keys keys, Oid leaver, Oid source, const InputMapping& mapping) {
    for (const pg::Partition& rest :
         pg::range_partitions(source, mapping.column(), mapping.type())) {
        if (rest.relid != leaver) {
            return keys.to <= rest.keys.from;
        }
    }
    return false;
}

// A build notices that a lowest partition has gone by comparing with the build before. A model that
// was last built by 0.1.0 has no such record, so it is given one that no partition matches. If the
// model is locked, the build that is under way makes the record.
void record_lost_partition(Oid model, const Membership& membership) {
    const auto is_needed = [&](const catalog::StoredLedger& stored) {
        return stored.intact && !stored.ledger.built.empty() && stored.ledger.holdings.empty();
    };
    if (!membership.bound || !is_needed(catalog::load_ledger(model, SnapshotMode::latest)) ||
        !pg::was_lowest(membership.parent, *membership.bound) ||
        !pg::try_lock(model, pg::ModelLock::work)) {
        return;
    }
    if (catalog::StoredLedger stored = catalog::load_ledger(model, SnapshotMode::latest);
        is_needed(stored)) {
        stored.ledger.holdings = {{.table = membership.parent, .lowest_bound = "unknown"}};
        catalog::store_ledger(model, stored.ledger);
    }
}

void note(const std::vector<catalog::Input>& trackers, const Membership& membership, bool leaving) {
    for (const catalog::Input& input : trackers) {
        InputMapping mapping = load_input_mapping(input);
        if (leaving && mapping.reach() &&
            (mapping.column() == 0 ||
             pg::range_key(input.input) != std::vector<int>{mapping.column()} ||
             pg::has_only_default_partition(input.input))) {
            record_lost_partition(input.model, membership);
        }
        if (!input.time_column || mapping.column() == 0) {
            catalog::log_change(input.model, core::kAllIntervals, {input.input, true});
            continue;
        }
        const Keys keys = extent(membership, *input.time_column, mapping.type());
        if (keys.from >= keys.to) {
            continue;
        }
        core::Range touched = core::kAllIntervals;
        if (mapping.is_timed() && core::is_finite(keys.from)) {
            touched.first = mapping.touched_by(keys.from).first;
        }
        if (mapping.is_timed() && core::is_finite(keys.to)) {
            touched.end = mapping.touched_by(keys.to - 1).end;
        }
        // An expiry makes nothing owed, but the intervals that it seals may be unsealed some day.
        if (leaving && is_expired(keys, membership.table, input.input, mapping)) {
            capture::add_doubt(input.model, touched);
        } else {
            catalog::log_change(input.model, touched, {input.input, true});
        }
    }
}

} // namespace

Membership membership_of(Oid table, Oid parent) {
    return {table, parent, pg::partition_bound(table)};
}

void note_truncation(Oid table) {
    note(trackers_of(table), membership_of(table, pg::parent_of(table)), false);
}

void note_move(const Membership& membership, bool leaving) {
    note(trackers_of(membership.parent), membership, leaving);
}

} // namespace strata::tracking

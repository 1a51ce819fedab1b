#include "kinds/time_range/lost_partitions.h"

#include "pg/partitioning.h"
#include "pg/relation.h"

namespace strata {

std::vector<Oid> range_levels(Oid table) {
    std::vector<Oid> levels{table};
    std::vector<Oid> partitions = pg::partitions_of(table);
    partitions.resize(std::min(partitions.size(), pg::range_key(table).empty() ? SIZE_MAX : 1));
    for (const Oid partition : partitions) {
        if (pg::relation_kind(partition) == RELKIND_PARTITIONED_TABLE) {
            std::ranges::copy(range_levels(partition), std::back_inserter(levels));
        }
    }
    return levels;
}

bool has_lost_partition(core::Holding& holding) {
    const std::string earlier = std::exchange(holding.lowest_bound, "");
    for (const Oid partition : pg::range_key(holding.table).empty()
                                   ? std::vector<Oid>{}
                                   : pg::partitions_of(holding.table)) {
        const std::string bound = pg::lower_bound_text(partition).value_or("");
        holding.lowest_bound = holding.lowest_bound.empty() ? bound : holding.lowest_bound;
        if (bound == earlier || earlier.empty()) {
            return false;
        }
    }
    return !earlier.empty() && !pg::range_key(holding.table).empty();
}

RangeSet in_partition_gaps(Oid table, const InputMapping& mapping) {
    RangeSet gaps;
    if (mapping.is_timed() && !catalog::is_model(table) && !pg::range_key(table).empty() &&
        pg::default_partition(table) == InvalidOid) {
        const auto partitions = pg::range_partitions(table, mapping.column(), mapping.type());
        for (std::size_t n = 1; n < partitions.size(); ++n) {
            gaps.add({mapping.reach()->first_covered(mapping.instant(partitions[n - 1].keys.to)),
                      mapping.reach()->first_beyond(mapping.instant(partitions[n].keys.from))});
        }
    }
    return gaps;
}

} // namespace strata

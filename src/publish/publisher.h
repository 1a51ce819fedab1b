// Publishing: making computed and audited rows the model's, in one transaction.
//
// No reader may wait for work, nor queue behind a lock that is itself waited for. So everything
// slow comes first, under locks that readers do not notice: comparing, writing in place, loading
// staging tables, attaching new partitions. swap() comes last. It takes its locks only when all are
// free, and nothing after it waits for a lock: the catalog, which is still to be written, is locked
// first.
//
// A staging table is loaded frozen. Otherwise a reader whose snapshot is older than the swap would
// open the new files and find nothing in them that it may see. That reader sees the new rows
// instead of the old, so 'auto' swaps only where there is no such reader. A new partition, or a
// table that has never held a row, is not loaded frozen: to find nothing there is right.
#pragma once

#include "pg/storage.h"
#include "publish/dependents.h"
#include "publish/in_place.h"
#include "publish/scope.h"
#include "publish/slices.h"

namespace strata {

class Publisher {
public:
    // A swap's locks last until commit, so there is none if this call has more to do afterwards.
    Publisher(Model& model, const Scope& scope, bool is_last);

    // The tallies of the intervals that are built whole.
    Slices& slices() { return slices_; }

    // Those of all the scope's intervals, in order.
    std::vector<Slice> outcomes();

    // Writes the scope's patches. This comes before the rest, since a staging table copies the rows
    // that its partition keeps.
    void write_patches();

    // Makes `fresh` what the leaf holds in those of the intervals that are its own.
    void replace(const Leaf& leaf, pg::Spool fresh);

    // Makes a new partition that holds `fresh`.
    void add_partition(Range intervals, pg::Spool fresh);
    std::int64_t partitions_added() const { return partitions_added_; }

    // Writes a difference that is already known.
    void apply(const Leaf& leaf, const Delta& delta);

    // Takes note of intervals whose rows were replaced elsewhere, and whose tallies are filled in.
    void note_replaced(Range intervals);

    // If any row changed: raises the model's version and tells its dependents.
    void announce();

    // Puts the staging tables in place, writing in place instead where a reader is in the way.
    void swap();

private:
    struct Pending {
        Leaf leaf;
        pg::StagingTable staging;
    };

    bool would_swap_be_noticed(const Leaf& leaf) const;
    std::optional<std::int64_t> swap_threshold(const Leaf& leaf, pg::Spool fresh) const;
    bool sample_calls_for_swap(const Leaf& leaf, pg::Spool fresh, std::int64_t enough);
    bool compare(const Leaf& leaf, pg::Spool fresh, const Delta& delta,
                 std::optional<std::int64_t> enough);
    Delta write(const Leaf& leaf, const Delta& delta);
    void write_and_note(const Leaf& leaf, const Delta& delta);
    void fall_back(const Pending& pending);
    void keep_statistics_usable() const;

    Model& model_;
    const Scope& scope_;
    Slices slices_;
    Slices patched_;
    Dependents dependents_;
    core::Publish publish_;
    bool may_exchange_;
    bool has_written_in_place_ = false;
    std::vector<Pending> pending_;
    std::int64_t partitions_added_ = 0;
};

} // namespace strata

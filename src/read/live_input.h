// Making a query read an upstream model, or a layer, with computed rows in place of some stored
// ones.
#pragma once

#include "capture/marks.h"
#include "publish/scope.h"

namespace strata {

// How a model's stored rows differ from its query's.
struct Difference {
    RangeSet whole{};                // intervals none of whose stored rows count
    std::optional<pg::Spool> rows{}; // the query's rows for those, once they are computed
    std::vector<Patch> patches{};    // of other intervals

    bool empty() const { return whole.empty() && patches.empty(); }
};

class LiveInput {
public:
    // As the model's owner. The difference has all its rows, whatever the model's policies are.
    LiveInput(const Model& model, const Difference& difference);

    // What the statement must provide.
    pg::NamedSpool table() const { return {name_, rows_}; }

    // Changes each read of the model in the tree, and returns whether there was any. Privileges and
    // row security stay as the rewriter set them for that read, which for a read through a view are
    // those of the view's owner.
    bool substitute_in(Query* tree) const;

private:
    void substitute(Query* reader, int index) const;

    Oid model_;
    const char* name_;
    pg::Spool rows_;
    Query* select_ = nullptr;
};

// The inputs of a query that differ from what is stored of them, as if they had been written to.
struct LiveInputs {
    std::vector<LiveInput> tables{};
    std::vector<capture::Mark> marks{}; // one for each

    // As the input's owner. Adds nothing if the rows turn out to be the stored ones.
    void add(const Model& input, const Difference& difference);
    void add(const LiveInputs& others);

    // Within the body, every statement reads them live, also those that are added meanwhile.
    void read(pg::Body body) const;

    // Stored rows are told by their addresses, which hold for one snapshot only.
    SnapshotMode snapshot() const {
        return tables.empty() ? SnapshotMode::unless_reloaded : SnapshotMode::statement;
    }
};

// Whether the query can do with computed rows. They have no system columns, and a function's own
// statements do not see them. If one model must be read as stored, all are, lest a row mix moments.
bool can_read_live(const Description& query);

// The address that a removed row of a patch ends with. A guarded body.
ItemPointerData address_in(const TupleTableSlot* removed);

// Those of the intervals whose stored rows are newer than the active snapshot. A swap shows to all.
RangeSet swapped_intervals(const Model& model, const RangeSet& intervals);

} // namespace strata

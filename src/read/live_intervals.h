// The intervals of a time-range model that a live read has to compute, and their rows.
#pragma once

#include <functional>

#include "plan/assessor.h"
#include "read/live_input.h"
#include "refresh/focus.h"

namespace strata {

// reshape() puts a new table in a model's place, of which an older snapshot knows nothing.
[[noreturn]] void refuse_old_snapshot(Oid model);

// Whether the marks that the active snapshot sees may fail to tell how the model's rows have
// changed.
bool are_marks_in_doubt(const Model& model);

// Goes by the statement's snapshot and the transaction's start.
class Staleness {
public:
    // Gives the full models among a time-range model's inputs.
    using FullInputs = std::function<const LiveInputs&(const Model&)>;

    explicit Staleness(FullInputs full_inputs);

    const ModelState& state(Oid relid) { return assessor_.of(relid); }
    const LiveInputs& full_inputs_of(const Model& model) const { return full_inputs_(model); }

    const RangeSet& of(Oid relid) { return find(relid).all; }

    // The same for a model that another reads, with the intervals that are ahead of the snapshot.
    // None if a trigger alters its rows, since it is then read as stored.
    RangeSet of_input(Oid relid);

    // The intervals that are stale for no reason but what marks and the ledger say.
    const RangeSet& marked(Oid relid) { return find(relid).marked; }

    // The intervals whose stored rows count, unless they are stale.
    RangeSet unsealed(Oid relid) {
        return state(relid).model.ledger.filled() - state(relid).uncovered;
    }

private:
    struct Stale {
        RangeSet all;
        RangeSet marked;
    };

    const Stale& find(Oid relid);

    // With no transaction counted as open, whatever is unsettled is stale.
    Assessor assessor_{pg::transaction_start(), SnapshotMode::statement, {}};
    FullInputs full_inputs_;
    std::map<Oid, Stale> known_;
};

// The query's rows for some stale intervals. The models that it reads are read live too.
pg::Spool compute_intervals(Staleness& staleness, Oid relid, const RangeSet& intervals,
                            const Focus& focus);

// Locks what computing the stale ones among the intervals would read.
void lock_sources_of_intervals(Oid relid, pg::FunctionRef<RangeSet(const Model&)> wanted);

} // namespace strata

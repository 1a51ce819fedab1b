// Working out how a model's stored rows differ from its query's, without writing anything.
//
// A build commits its rows, its layers, its partial aggregates and the marks that it has consumed
// together. So any snapshot sees stored rows and just the marks that they lack, to which the
// reader's own transaction adds those of its earlier commands. A read plans and computes the build
// that would consume them, and publishes nothing. Where that is in doubt, it runs the query.
//
// An upstream model or a layer cannot be written to either. Its difference becomes a mark for
// whatever reads it, and stands in for its rows in every statement (read/live_input.h).
#pragma once

#include "read/live_intervals.h"

namespace strata {

// To be used as the reader, under its snapshot. All its spools belong to the current
// with_scratch().
class LiveRead {
public:
    LiveRead();
    LiveRead(const LiveRead&) = delete;
    LiveRead& operator=(const LiveRead&) = delete;

    const Model& model(Oid relid);

    // The difference holds for the rows within the focus. Only the given intervals are patched.
    Difference difference_of(const Model& model, const RangeSet& to_patch, const Focus& focus);

    // The query's rows.
    pg::Spool rows_of(const Model& model, const RangeSet& intervals, const Focus& focus);

    // The intervals of a time-range model whose stored rows count, unless they are stale.
    RangeSet unsealed(const Model& model) { return staleness_.unsealed(model.id()); }

    // The times of a transaction's start for which the differences so far would be the same.
    core::Period holds_for() const { return holds_for_; }

private:
    Difference difference_of_full(const Model& model, const Focus& focus);
    Difference patch(const Model& model, const core::Outlook& outlook, const RangeSet& intervals,
                     const Focus& focus);
    const LiveInputs& inputs_of(const Model& reader);
    const LiveInputs& as_input(const Model& upstream);

    Staleness staleness_;
    std::map<Oid, Model> full_models_;
    std::map<Oid, LiveInputs> by_reader_;
    std::map<Oid, LiveInputs> by_upstream_; // each has that one, or nothing
    core::Period holds_for_;
};

} // namespace strata

// Deciding how finely each owed interval is built, and consuming the marks that the build answers.
//
// The marks are read, followed and computed under one snapshot, so a patched interval equals its
// query as of that snapshot. An interval goes whole if anything about it is in doubt: it is not
// exact, it has a plain mark, its captured rows are gone, or computing its keys raised an error.
#pragma once

#include "plan/assessor.h"
#include "refresh/patches.h"

namespace strata {

class ScopeChoice {
public:
    // As the model's owner, under its work lock. Computes the patches, but writes nothing.
    ScopeChoice(Model& model, const Assessor& assessor, const core::Outlook& outlook,
                const RangeSet& owed);

    // It may have fewer intervals than are owed, since a joined change need not reach them all.
    const Scope& scope() const { return scope_; }

    std::int64_t query_micros() const { return query_micros_; }

    // The error that made intervals go whole, if one did.
    const std::optional<pg::Report>& error() const { return error_; }

    // Once the scope is built, and before the ledger is stored.
    void record();

private:
    void refine(const RangeSet& patchable);
    void recompute(Patcher& patcher, Reached reached, const RangeSet& intervals);
    bool keeps_partials() const;
    RangeSet overtaken() const;
    RangeSet marked_since() const;

    Model& model_;
    const Assessor& assessor_;
    RangeSet owed_;
    Range captured_before_;
    Scope scope_;
    std::optional<std::int64_t> digest_; // if what is built will be exact
    std::optional<Split> split_;
    std::optional<Merge> merge_;
    std::optional<PartialsCache> cache_;
    RangeSet cached_; // the patched intervals whose entries are up to date
    std::vector<capture::Mark> marks_;
    RangeSet dismissed_;
    std::int64_t query_micros_ = 0;
    std::optional<pg::Report> error_;
};

} // namespace strata

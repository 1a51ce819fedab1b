// The first step of a build: deciding how finely each owed interval is computed.
//
// A plan is a value. Making one writes nothing and takes no snapshot, so whoever may run the
// model's query can ask what a build would do. It holds for the snapshot that it was made under.
//
// An interval goes whole if anything about it is in doubt: it is not exact, it has a plain mark,
// its captured rows are gone, following them raised an error, or time may have changed any row.
#pragma once

#include <memory>

#include "keys/merge.h"
#include "query/passage.h"
#include "refresh/focus.h"
#include "refresh/keyed_query.h"
#include "refresh/trial.h"

namespace strata {

// What following the changed rows of some marked intervals has found.
struct KeyWork {
    RangeSet dismissed{};                // no change reaches them after all
    std::map<Oid, RangeSet> unreached{}; // the same for each input's changes alone

    // Of the owed intervals, the ones that are reached; and of those, the ones to be built whole.
    RangeSet reached{};
    RangeSet whole{};

    // The keys to recompute in the others, or intervals of which all keys are to be.
    std::vector<KeyedIntervals> calls{};
    RangeSet all_keys{};
};

struct BuildPlan {
    RangeSet owed{};
    std::vector<capture::Mark> marks{}; // all that the snapshot sees
    std::optional<Instant> clock{};     // of a full model

    // Set by a reader, who will store nothing. The patches are then right only within the focus.
    const Focus* focus = nullptr;

    // These are set if what is built will be exact.
    const Description* description = nullptr;
    std::optional<std::int64_t> digest{};
    RangeSet exact{}; // the intervals that are so now, owed or not

    std::unique_ptr<const Split> split{}; // unless the model is kept whole
    std::optional<Merge> merge{};
    Trial trial{};

    // The owed intervals that need not be built whole. What follows is set only if there are any.
    RangeSet patchable{};
    std::unique_ptr<const KeyedQuery> query{};
    bool keeps_partials = false;
    Passage passage{};

    RangeSet deltas{}; // the intervals in which all that has changed can be merged
    KeyWork keys{};

    std::optional<pg::Report> error{}; // why nothing is patchable, if that is for an error
    std::int64_t query_micros = 0;
};

// As the model's owner, under the active snapshot, which must be the one that the model was loaded
// under. The plan refers to the model.
BuildPlan plan_build(const Model& model, const core::Outlook& outlook, const RangeSet& owed);

// The same in two halves. The outline says which intervals are exact, and by itself is a plan to
// build all whole. Refining it looks at the query and at the changed rows.
BuildPlan outline_build(const Model& model, const core::Outlook& outlook, const RangeSet& owed);
void refine_plan(const Model& model, BuildPlan& plan);

// What merging has made of the intervals that a plan meant for deltas.
struct Merged {
    RangeSet intervals{};
    RangeSet with_groups{}; // those in which a changed row belongs to some group
    RangeSet too_large{};   // so much has changed that keys are not worth following either
};

// Plans keys for some marked intervals, also for those whose delta turns out not to serve.
KeyWork plan_keys(const BuildPlan& plan, const RangeSet& marked, const Merged& merged = {});

} // namespace strata

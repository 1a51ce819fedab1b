// The partial aggregates of a model's large groups, kept from one build to the next.
//
// It is a cache: a crash or a restore empties it, and a group that is missing is recomputed by key.
// An entry is right for the marks that the model has consumed, so every build of an interval must
// either bring its entries up to date or drop them.
#pragma once

#include <unordered_map>

#include "keys/key_values.h"
#include "keys/merge.h"

namespace strata {

// The bytes that tell a group from the others, for a subtotal or for a stored row. A guarded body.
void identify_group(const Merge& merge, TupleTableSlot* row, std::string& identity);

class PartialsCache {
public:
    // Entries that were made under another digest do not count.
    PartialsCache(const Model& model, const Split& split, const Merge& merge, std::int64_t digest)
        : model_(model), split_(split), merge_(merge), digest_(digest) {}

    // Sets the subtotal's row count and partials, if the group has an entry.
    bool find(IntervalNo interval, const std::string& identity, Datum* subtotal, bool* nulls);

    // Keeps a complete subtotal, as long as there is room.
    void put(IntervalNo interval, TupleTableSlot* subtotal);

    // Drops the entries of groups that are about to be recomputed: those with the keys, or all.
    void forget(const RangeSet& intervals, const KeyValues* keys);

    // Writes what has changed for those intervals, and drops the entries of the others.
    void store(const RangeSet& kept, const RangeSet& dropped) const;

private:
    struct Interval {
        std::unordered_map<std::string, std::string> groups{};
        bool has_changed = false;
    };

    Interval& load(IntervalNo interval);
    bool has_key_among(const std::string& identity, const KeyValues& keys) const;

    const Model& model_;
    const Split& split_;
    const Merge& merge_;
    std::int64_t digest_;
    std::map<IntervalNo, Interval> intervals_;
};

void drop_partials(Oid model, const RangeSet& intervals);

} // namespace strata

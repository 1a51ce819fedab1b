// The subtotals of a model's groups, kept from one build to the next.
//
// It is a cache: a crash or a restore empties it, and a group that is missing is recomputed by key.
// An entry is right for the marks that the model has consumed, so every build of an interval must
// either bring its entries up to date or drop them. Nothing is written before store().
#pragma once

#include <unordered_map>

#include "keys/merge.h"

namespace strata {

// Whether a build that recomputes groups should fill the cache with them, if the model has so many.
bool are_partials_worth_keeping(const Model& model, const Merge& merge, double groups);

class PartialsCache {
public:
    using IntervalOf = pg::FunctionRef<IntervalNo(TupleTableSlot*)>;

    // Entries that were made under another digest do not count.
    PartialsCache(const Model& model, const Merge& merge, std::int64_t digest)
        : model_(model), merge_(merge), digest_(digest), identity_(merge.identity()) {}

    // Moves the subtotals of a row's group to the spool. Returns false if it has no entry.
    bool take(IntervalNo interval, TupleTableSlot* row, pg::Spool subtotals);

    // Makes the entries of some groups from all their subtotals, as long as there is room.
    void keep(pg::Spool subtotals, IntervalOf interval_of);

    void forget(IntervalNo interval, TupleTableSlot* row);
    void forget_all(const RangeSet& intervals);

    // Groups that HAVING hides have no stored row to be forgotten by. So before any keys of an
    // interval are recomputed, all its entries go, unless each changed group's has been taken.
    void forget_hidden_groups(const RangeSet& intervals);
    void note_changed_groups_taken(const RangeSet& intervals) { without_stale_ |= intervals; }

    // Writes what has changed for those intervals, and drops the entries of the others.
    void store(const RangeSet& kept, const RangeSet& dropped) const;

private:
    struct Entry {
        std::string subtotals{};

        // For an entry that this build has made: by which call of keep(), and for how many rows.
        int call = 0;
        std::int64_t rows = 0;
    };

    struct Page {
        std::unordered_map<std::string, Entry> groups{};
        bool has_changed = false;
    };

    void open(std::int64_t new_groups);
    std::pair<Page&, std::string> locate(IntervalNo interval, TupleTableSlot* row);
    Page& load(std::int64_t number);
    bool is_worth_storing(const Entry& entry, std::optional<double> groups) const;

    const Model& model_;
    const Merge& merge_;
    std::int64_t digest_;
    GroupIdentity identity_;
    std::map<std::int64_t, Page> pages_; // by interval, or in a full model by the groups' hashes
    RangeSet without_stale_;
    int calls_ = 0;

    // Of a full model. A cache that starts afresh replaces all pages that are stored.
    std::uint32_t page_count_ = 0;
    bool is_fresh_ = false;
};

void drop_partials(const Model& model, const RangeSet& intervals);

} // namespace strata

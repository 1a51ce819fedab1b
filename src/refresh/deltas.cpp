#include "refresh/deltas.h"

#include <memory>
#include <numeric>
#include <unordered_map>

#include "keys/exactness.h"
#include "pg/diff.h"
#include "pg/fixed_clock.h"
#include "pg/relation.h"
#include "publish/slices.h"
#include "refresh/stored_rows.h"

extern "C" {
#include <jit/jit.h>
#include <optimizer/cost.h>
#include <optimizer/optimizer.h>
}

namespace strata {
namespace {

// The planner takes each probe of an index for a read from disk, and so would rather scan a table
// than look up a few hundred partners in it. But the partners of rows that have just been written
// are mostly in memory. And compiling takes longer than a delta does.
void with_cheap_probes(pg::Body body) {
    const pg::Override<double> cost(random_page_cost, std::min(random_page_cost, seq_page_cost));
    const pg::Override<bool> jit(jit_enabled, false);
    body();
}

Query* term_query(const BuildPlan& plan, const Terms& terms, std::size_t n,
                  const RangeSet& intervals) {
    Query* rows = plan.query->limit(
        terms.query(n, [&](Query* copy) { return plan.merge->rows_query(copy); }), intervals);
    if (plan.focus == nullptr) {
        return rows;
    }
    return plan.merge->is_bag() ? plan.focus->narrow(rows)
                                : plan.focus->narrow(rows, plan.merge->group_columns());
}

RangeSet intervals_with(pg::Spool rows, Slices& slices) {
    RangeSet found;
    rows([&](TupleTableSlot* row) {
        if (const IntervalNo n = slices.of(row).number; !found.contains(n)) {
            found.add(core::only(n));
        }
        return true;
    });
    return found;
}

// The patcher is given the stored rows that are like the removed ones, and the same without one
// copy for each of those.
void merge_bag(const BuildPlan& plan, const RangeSet& intervals, const NetRows& rows,
               Patcher& patcher, Merged& merged) {
    const Model& model = plan.query->model();
    Slices slices(model.time_axis, intervals);
    const RangeSet losing = intervals_with(rows.removed, slices);
    if (!losing.empty()) {
        std::vector<int> columns(rows.removed.columns()->natts);
        std::iota(columns.begin(), columns.end(), 0);
        const pg::Spool alike(model.columns().addressed_row());
        alike.fill([&](pg::RowSink sink) {
            read_stored_like(*plan.query, losing, rows.removed, columns, sink);
        });
        patcher.stored().fill(alike);
        patcher.fresh().fill([&](pg::RowSink stays) {
            pg::diff(rows.removed, alike, alike.columns(), stays, [](TupleTableSlot*) {
                pg::assume(false, "a removed row is stored");
                return false;
            });
        });
    }
    patcher.fresh().fill(rows.added);
    merged.intervals |= intervals;
    merged.with_groups |= losing | intervals_with(rows.added, slices);
}

class GroupMerger {
public:
    GroupMerger(const BuildPlan& plan, const RangeSet& intervals, PartialsCache* cache)
        : plan_(plan), model_(plan.query->model()), merge_(*plan.merge), intervals_(intervals),
          cache_(cache), slices_(model_.time_axis, intervals), identity_(merge_.identity()),
          subtotals_(merge_.subtotal_columns()), stored_(model_.columns().addressed_row()),
          values_(merge_.subtotal_columns()->natts),
          nulls_(std::make_unique<bool[]>(values_.size())) {}

    void run(const NetRows& rows, Patcher& patcher, Merged& merged) {
        const pg::Spool changed(merge_.subtotal_columns());
        changed.fill([&](pg::RowSink sink) {
            merge_.subtotal(rows.added, 1, sink);
            merge_.subtotal(rows.removed, -1, sink);
        });
        if (core::are_too_many_keys(upkeep_of(model_.definition), changed.rows() / 2,
                                    plan_.query->stored_rows(intervals_))) {
            return;
        }
        const RangeSet with_groups = intervals_with(changed, slices_);
        if (!with_groups.empty()) {
            add_earlier_subtotals(changed, with_groups);
            changed([&](TupleTableSlot* subtotal) {
                Group& group = group_of(subtotal);
                group.loses_spelled_row |=
                    is_removed(subtotal) && identity_.spelling_of(subtotal) == group.spelling;
                subtotals_.put(subtotal);
                return true;
            });
        }
        if (!(with_groups - failed_).empty()) {
            finish(add_up(), patcher);
        }
        if (cache_ != nullptr) {
            cache_->note_changed_groups_taken(intervals_);
        }
        merged.intervals |= intervals_ - failed_;
        merged.with_groups |= with_groups - failed_;
    }

private:
    enum class Known { nothing, enough_to_add, enough_unless_zero, all };

    struct Group {
        IntervalNo interval;
        Known known = Known::nothing; // of what it had before the change
        bool is_stored = false;
        bool loses_rows = false;

        std::string spelling{}; // of its stored row
        bool loses_spelled_row = false;
        std::string other_spelling{}; // the last that some row is left with
    };

    // They come from the cache, or else from the stored row.
    void add_earlier_subtotals(pg::Spool changed, const RangeSet& intervals) {
        changed([&](TupleTableSlot* subtotal) {
            const auto [place, is_new] = groups_.try_emplace(identity_.of(subtotal).bytes,
                                                             Group{slices_.of(subtotal).number});
            Group& group = place->second;
            group.loses_rows |= is_removed(subtotal);
            if (is_new && cache_ != nullptr && cache_->take(group.interval, subtotal, subtotals_)) {
                group.known = Known::all;
            }
            return true;
        });
        read_stored_like(*plan_.query, intervals, changed, merge_.group_columns(),
                         [&](TupleTableSlot* row) {
                             const auto group = groups_.find(identity_.of(row).bytes);
                             if (group != groups_.end()) {
                                 take_stored(row, group->second);
                             }
                             return true;
                         });
        for (auto& [name, group] : groups_) {
            if (!group.is_stored && merge_.shows_every_group()) {
                group.known = Known::all;
            }
            if (group.known <
                (group.loses_rows ? Known::enough_unless_zero : Known::enough_to_add)) {
                failed_.add(core::only(group.interval));
            }
        }
    }

    bool is_removed(TupleTableSlot* subtotal) const {
        return DatumGetInt32(subtotal->tts_values[merge_.sign()]) < 0;
    }

    // These are guarded bodies.
    Group& group_of(TupleTableSlot* sum) { return groups_.at(identity_.of(sum).bytes); }

    void take_stored(TupleTableSlot* row, Group& group) {
        group.is_stored = true;
        group.spelling = identity_.spelling_of(row);
        stored_.put(row);
        if (group.known == Known::nothing && merge_.can_resume()) {
            merge_.resume(row, values_.data(), nulls_.get());
            subtotals_.put(values_.data(), nulls_.get());
            group.known = !merge_.needs_partials()            ? Known::all
                          : merge_.can_subtract_unless_zero() ? Known::enough_unless_zero
                                                              : Known::enough_to_add;
        }
    }

    // The query spells a group as whichever row it meets first. If the rows that are left disagree,
    // and the stored spelling is in doubt, that is left to the query.
    bool is_spelling_in_doubt(TupleTableSlot* sum) {
        Group& group = group_of(sum);
        if (DatumGetInt64(sum->tts_values[merge_.row_count()]) == 0 ||
            (group.is_stored && !group.loses_spelled_row)) {
            return false;
        }
        const bool differs =
            !group.other_spelling.empty() && group.other_spelling != identity_.spelling_of(sum);
        group.other_spelling = identity_.spelling_of(sum);
        return differs;
    }

    bool may_be_null(TupleTableSlot* sum) {
        return DatumGetBool(sum->tts_values[merge_.sign() + 2]) && group_of(sum).loses_rows &&
               group_of(sum).known != Known::all;
    }

    pg::Spool add_up() {
        const pg::Spool sums(merge_.subtotal_columns());
        merge_.add_up(subtotals_, [&](TupleTableSlot* sum) {
            if (!DatumGetBool(sum->tts_values[merge_.sign() + 1]) || is_spelling_in_doubt(sum) ||
                may_be_null(sum)) {
                failed_.add(core::only(slices_.of(sum).number));
            }
            sums.put(sum);
            return true;
        });
        return sums;
    }

    // A hashed group is spelled as its first row is. So it keeps its spelling while any row has it.
    void finish(pg::Spool sums, Patcher& patcher) {
        const pg::Spool exact(sums.columns());
        const pg::Spool complete(sums.columns());
        for (const bool is_as_stored : {true, false}) {
            sums([&](TupleTableSlot* sum) {
                const Group& group = group_of(sum);
                if (!failed_.contains(group.interval) &&
                    (group.spelling == identity_.spelling_of(sum)) == is_as_stored) {
                    exact.put(sum);
                    if (cache_ != nullptr && group.known == Known::all) {
                        complete.put(sum);
                    }
                }
                return true;
            });
        }
        if (exact.rows() == 0) {
            return;
        }
        if (complete.rows() > 0) {
            cache_->keep(complete, [&](TupleTableSlot* sum) { return slices_.of(sum).number; });
        }
        const pg::Override<bool> sorts(enable_sort, false);
        patcher.fresh().fill([&](pg::RowSink sink) { merge_.finish(exact, sink); });
        stored_([&](TupleTableSlot* row) {
            if (!failed_.contains(slices_.of(row).number)) {
                patcher.stored().put(row);
            }
            return true;
        });
    }

    const BuildPlan& plan_;
    const Model& model_;
    const Merge& merge_;
    const RangeSet& intervals_;
    PartialsCache* cache_;
    Slices slices_;
    GroupIdentity identity_;

    std::unordered_map<std::string, Group> groups_; // those that the changed rows belong to
    RangeSet failed_;
    pg::Spool subtotals_;
    pg::Spool stored_;

    // Room for the guarded bodies, which may own nothing.
    std::vector<Datum> values_;
    std::unique_ptr<bool[]> nulls_;
};

} // namespace

DeltaRows::DeltaRows(const BuildPlan& plan, RangeSet intervals)
    : plan_(plan), intervals_(std::move(intervals)), removed_(plan.merge->row_columns()),
      added_(plan.merge->row_columns()) {
}

bool DeltaRows::add(const LoadedChanges& loaded) {
    bool is_complete = false;
    pg::with_clock(plan_.passage.from,
                   [&] { is_complete = add(loaded.changes, 1) && add(loaded.crossed, -1); });
    return is_complete && add(loaded.crossed, 1);
}

bool DeltaRows::add(const Changes& changes, int sign) {
    if (changes.empty()) {
        return true;
    }
    const Model& model = plan_.query->model();
    const core::Upkeep upkeep = upkeep_of(model.definition);
    double most_rows = 0;
    for (const catalog::Input& input : model.inputs) {
        most_rows = std::max(most_rows, pg::estimated_rows(input.input));
    }
    const auto keep = [&](TupleTableSlot* row) {
        const int own_sign = DatumGetInt32(row->tts_values[added_.columns()->natts]);
        (own_sign == sign ? added_ : removed_).put(row);
        are_too_many_ = core::reaches_too_far(upkeep, added_.rows() + removed_.rows(), most_rows);
        return !are_too_many_;
    };
    std::optional<Terms> terms;
    with_cheap_probes([&] {
        terms = plan_.merge->terms_of(changes);
        for (std::size_t n = 0; terms && n < terms->size() && !are_too_many_; ++n) {
            pg::with_scratch([&] {
                pg::stream(term_query(plan_, *terms, n, intervals_), terms->statement(), keep);
            });
        }
    });
    return terms && !are_too_many_;
}

void DeltaRows::merge(PartialsCache* cache, Patcher& patcher, Merged& merged) const {
    const NetRows rows = net(removed_, added_);
    with_cheap_probes([&] {
        plan_.merge->is_bag() ? merge_bag(plan_, intervals_, rows, patcher, merged)
                              : GroupMerger(plan_, intervals_, cache).run(rows, patcher, merged);
    });
}

Merged merge_changes(const BuildPlan& plan, PartialsCache* cache, Patcher& patcher) {
    Merged merged;
    for (const RangeSet& batch : batches_of_deltas(plan)) {
        pg::with_scratch([&] {
            const std::optional<LoadedChanges> loaded = load_changes(plan, batch);
            DeltaRows rows(plan, batch);
            if (loaded && !loaded->are_too_many && rows.add(*loaded)) {
                rows.merge(cache, patcher, merged);
            } else if (loaded && (loaded->are_too_many || rows.are_too_many())) {
                merged.too_large |= batch;
            }
        });
    }
    return merged;
}

RangeSet
explain_deltas(const BuildPlan& plan,
               pg::FunctionRef<void(const std::string&, const std::vector<std::string>&)> add) {
    RangeSet explained;
    for (const RangeSet& batch : batches_of_deltas(plan)) {
        with_cheap_probes([&] {
            const std::optional<LoadedChanges> loaded = load_changes(plan, batch);
            const auto explain = [&](const Changes& changes, const char* cause) {
                const std::optional<Terms> terms = plan.merge->terms_of(changes);
                for (std::size_t n = 0; terms && n < terms->size(); ++n) {
                    add(fmt("By delta of {}{}:", terms->describe(n), cause),
                        pg::explain(term_query(plan, *terms, n, batch), terms->statement()));
                }
                return terms.has_value();
            };
            if (loaded && !loaded->are_too_many && explain(loaded->changes, "") &&
                explain(loaded->crossed, ", for the rows that time has passed")) {
                explained |= batch;
            }
        });
    }
    return explained;
}

} // namespace strata

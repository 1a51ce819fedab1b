#include "refresh/deltas.h"

#include <memory>
#include <unordered_map>

#include "keys/exactness.h"
#include "model/input_mapping.h"
#include "pg/images.h"
#include "pg/relation.h"
#include "publish/slices.h"

namespace strata {
namespace {

// The captured rows of one input, and the intervals for which they are all that has changed.
struct ChangedRows {
    Oid input;
    pg::Spool added;
    pg::Spool removed;
    RangeSet intervals;
    bool are_too_many = false; // in which case the spools are incomplete
};

// By capture, since an UPDATE and a DELETE in one transaction leave a mark each.
using Captures = std::map<std::pair<bool, std::int64_t>, capture::Mark>;

// A row counts only for the intervals that its capture's marks still have. If its own time does not
// tell its interval, that takes marks which all have the same.
std::optional<ChangedRows> load_changed_rows(const Model& model, const catalog::Input& input,
                                             const std::vector<AttrNumber>& columns,
                                             const Captures& captures, const RangeSet& intervals) {
    InputMapping mapping(model.time_axis, model.zone(), input);
    const auto time = std::ranges::find(columns, mapping.column());
    const bool is_placed = mapping.is_timed() && time != columns.end() && input.before.is_zero() &&
                           input.after.is_zero() && !input.declared;
    TupleDesc shape = capture::captured_row_columns(input.input, columns);
    const core::Upkeep upkeep = upkeep_of(model.definition);
    const double table_rows = pg::estimated_rows(input.input);
    std::int64_t count = 0;
    ChangedRows changed{input.input, pg::Spool(shape), pg::Spool(shape), intervals};
    capture::RowReader reader(input.input, columns);
    for (const auto& entry : captures) {
        const RangeSet marked = entry.second.intervals & intervals;
        const auto keep = [&](const Datum* values, const bool* nulls) {
            if (changed.are_too_many) {
                return;
            }
            const auto at = time - columns.begin();
            const Range touched = !is_placed  ? marked.ranges().front()
                                  : nulls[at] ? Range{}
                                              : mapping.touched_by_value(values[at]);
            if (!touched.empty() &&
                (marked.contains(touched.first) || marked.contains(touched.end - 1))) {
                (DatumGetInt32(values[columns.size()]) > 0 ? changed.added : changed.removed)
                    .put(values, nulls);
                changed.are_too_many = core::reaches_too_far(upkeep, ++count, table_rows);
            }
        };
        if (marked.empty() || changed.are_too_many) {
            continue;
        }
        const std::optional<std::string> bytes =
            is_placed || marked == intervals ? capture::rows_of(entry.second) : std::nullopt;
        if (!bytes || !reader.read(*bytes, keep)) {
            return std::nullopt;
        }
    }
    return changed;
}

class Merger {
public:
    Merger(const Model& model, const Split& split, const Merge& merge, const ChangedRows& changed,
           PartialsCache& cache, Patcher& patcher)
        : model_(model), split_(split), merge_(merge), changed_(changed), cache_(cache),
          patcher_(patcher), slices_(model.time_axis, changed.intervals), keys_(split.key().size()),
          parts_(merge.part_columns()), stored_(model.columns().addressed_row()),
          values_(merge.part_columns()->natts), nulls_(std::make_unique<bool[]>(values_.size())) {}

    void run(Merged& merged) {
        aggregate(changed_.added, 1);
        aggregate(changed_.removed, -1);
        if (core::are_too_many_keys(upkeep_of(model_.definition), std::ssize(groups_),
                                    patcher_.stored_rows(changed_.intervals))) {
            return;
        }
        add_stored_parts();
        RangeSet with_groups;
        for (auto& [identity, group] : groups_) {
            with_groups.add(core::only(group.interval));
            if (!group.is_found && !add_earlier_part(identity, group, nullptr) &&
                !merge_.shows_every_group()) {
                failed_.add(core::only(group.interval));
            }
        }

        const pg::Spool sums(merge_.sum_columns());
        merge_.add_up(parts_, [&](TupleTableSlot* sum) {
            if (!DatumGetBool(sum->tts_values[merge_.is_complete() + 1]) ||
                DatumGetInt64(sum->tts_values[merge_.row_count()]) < 0) {
                failed_.add(core::only(slices_.of(sum).number));
            }
            sums.put(sum);
            return true;
        });
        const pg::Spool exact = of_merged_intervals(sums);
        exact([&](TupleTableSlot* sum) {
            cache_.put(slices_.of(sum).number, sum);
            return true;
        });
        patcher_.fresh().fill([&](pg::RowSink sink) { merge_.finish(exact, sink); });
        patcher_.stored().fill(of_merged_intervals(stored_));
        merged.intervals |= changed_.intervals - failed_;
        merged.with_groups |= with_groups - failed_;
    }

private:
    struct Group {
        IntervalNo interval;
        std::string decided{}; // the images of the columns that it decides
        bool is_found = false; // among the stored rows
    };

    void aggregate(pg::Spool rows, int sign) {
        if (rows.rows() == 0) {
            return;
        }
        const pg::Statement statement{.text = model_.definition.query,
                                      .tables = {{"changed", rows}},
                                      .snapshot = SnapshotMode::statement};
        Query* query = merge_.parts_query(changed_.input, statement);
        if (model_.time_axis) {
            query = analysis::bind_ranges(query, *model_.time_axis, changed_.intervals).query;
        }
        pg::stream(query, statement, [&](TupleTableSlot* part) {
            identify_group(merge_, part, identity_);
            if (const auto [group, is_new] =
                    groups_.try_emplace(identity_, Group{slices_.of(part).number});
                is_new) {
                keys_.add(part, split_.key());
                for (int column = merge_.first_decided(); column < merge_.row_count(); ++column) {
                    pg::append_image(group->second.decided, part->tts_values[column],
                                     part->tts_isnull[column],
                                     pg::Storage::of(part->tts_tupleDescriptor, column));
                }
            }
            std::copy_n(part->tts_values, values_.size(), values_.begin());
            values_[merge_.sign()] = Int32GetDatum(sign);
            parts_.put(values_.data(), part->tts_isnull);
            return true;
        });
    }

    void add_stored_parts() {
        if (groups_.empty()) {
            return;
        }
        patcher_.read_stored({changed_.intervals, keys_}, [&](TupleTableSlot* row) {
            identify_group(merge_, row, identity_);
            if (const auto group = groups_.find(identity_); group != groups_.end()) {
                group->second.is_found = true;
                stored_.put(row);
                if (!add_earlier_part(identity_, group->second, row)) {
                    failed_.add(core::only(group->second.interval));
                }
            }
            return true;
        });
    }

    // What the group had before the change. Returns false if that is not known.
    bool add_earlier_part(const std::string& identity, const Group& group, TupleTableSlot* stored) {
        const bool is_cached = cache_.find(group.interval, identity, values_.data(), nulls_.get());
        if (!is_cached && (stored == nullptr || !merge_.can_resume())) {
            return false;
        }
        pg::call([&] {
            if (!is_cached) {
                merge_.resume(stored, values_.data(), nulls_.get());
            }
            std::fill_n(nulls_.get(), merge_.first_decided(), true);
            const char* next = identity.data();
            for (const int column : merge_.group_columns()) {
                values_[column] = pg::read_image(next, nulls_[column]);
            }
            next = group.decided.data();
            for (int column = merge_.first_decided(); column < merge_.row_count(); ++column) {
                values_[column] = pg::read_image(next, nulls_[column]);
            }
            values_[merge_.sign()] = Int32GetDatum(1);
            values_[merge_.is_complete()] = BoolGetDatum(is_cached);
            parts_.put(values_.data(), nulls_.get());
        });
        return true;
    }

    pg::Spool of_merged_intervals(pg::Spool rows) {
        if (failed_.empty()) {
            return rows;
        }
        const pg::Spool kept(rows.columns());
        rows([&](TupleTableSlot* row) {
            if (!failed_.contains(slices_.of(row).number)) {
                kept.put(row);
            }
            return true;
        });
        return kept;
    }

    const Model& model_;
    const Split& split_;
    const Merge& merge_;
    const ChangedRows& changed_;
    PartialsCache& cache_;
    Patcher& patcher_;
    Slices slices_;

    std::unordered_map<std::string, Group> groups_; // those that the changed rows belong to
    KeyValues keys_;
    RangeSet failed_;
    pg::Spool parts_;
    pg::Spool stored_;

    // Room for the guarded bodies, which may own nothing.
    std::string identity_;
    std::vector<Datum> values_;
    std::unique_ptr<bool[]> nulls_;
};

} // namespace

Merged merge_changes(const Model& model, const Split& split, const Merge& merge,
                     const std::vector<capture::Mark>& marks, const RangeSet& intervals,
                     PartialsCache& cache, Patcher& patcher) {
    Merged merged;
    for (const catalog::Input& input : model.inputs) {
        Captures captures;
        RangeSet own;
        RangeSet others = model.ledger.ahead_of_marks;
        for (const capture::Mark& mark : marks) {
            (mark.input == input.input ? own : others) |= mark.intervals;
            if (mark.input == input.input) {
                captures.try_emplace({mark.is_drafted, mark.capture}, mark)
                    .first->second.intervals |= mark.intervals;
            }
        }
        const RangeSet alone = (own & intervals) - others;
        if (const auto& columns = merge.columns_of(input.input); columns && !alone.empty()) {
            pg::with_scratch([&] {
                const std::optional<ChangedRows> changed =
                    load_changed_rows(model, input, *columns, captures, alone);
                if (changed && changed->are_too_many) {
                    merged.too_large |= alone;
                } else if (changed) {
                    Merger(model, split, merge, *changed, cache, patcher).run(merged);
                }
            });
        }
    }
    return merged;
}

} // namespace strata

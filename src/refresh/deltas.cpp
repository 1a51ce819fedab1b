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

// A row counts only for the intervals that its capture's marks still have. If its own time does not
// tell its interval, that takes marks which all have the same.
std::optional<ChangedRows> load_changed_rows(const BuildPlan& plan, Oid relid) {
    const Model& model = plan.query->model();
    const catalog::Input& input = *std::ranges::find(model.inputs, relid, &catalog::Input::input);
    const std::vector<AttrNumber>& columns = *plan.merge->columns_of(relid);
    const RangeSet& intervals = plan.deltas.at(relid);

    // By capture, since an UPDATE and a DELETE in one transaction leave a mark each.
    std::map<std::pair<bool, std::int64_t>, capture::Mark> captures;
    for (const capture::Mark& mark : plan.marks) {
        if (mark.input == relid) {
            captures.try_emplace({mark.is_drafted, mark.capture}, mark).first->second.intervals |=
                mark.intervals;
        }
    }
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

// The query that gives the subtotals of some of the changed rows.
std::pair<Query*, pg::Statement> subtotals_of(const BuildPlan& plan, const ChangedRows& changed,
                                              pg::Spool rows) {
    const pg::Statement statement{.text = plan.query->model().definition.query,
                                  .tables = {{"changed", rows}},
                                  .snapshot = SnapshotMode::statement};
    return {
        plan.query->limit(plan.merge->subtotals_query(changed.input, statement), changed.intervals),
        statement};
}

class Merger {
public:
    Merger(const BuildPlan& plan, const ChangedRows& changed, PartialsCache& cache,
           Patcher& patcher)
        : plan_(plan), model_(plan.query->model()), merge_(*plan.merge), changed_(changed),
          cache_(cache), patcher_(patcher), slices_(model_.time_axis, changed.intervals),
          keys_(plan.split->key().size()), subtotals_(merge_.subtotal_columns()),
          stored_(model_.columns().addressed_row()), values_(merge_.subtotal_columns()->natts),
          nulls_(std::make_unique<bool[]>(values_.size())) {}

    void run(Merged& merged) {
        aggregate(changed_.added, 1);
        aggregate(changed_.removed, -1);
        if (core::are_too_many_keys(upkeep_of(model_.definition), std::ssize(groups_),
                                    plan_.query->stored_rows(changed_.intervals))) {
            return;
        }
        add_stored_subtotals();
        RangeSet with_groups;
        for (auto& [identity, group] : groups_) {
            with_groups.add(core::only(group.interval));
            if (!group.is_found && !add_earlier_subtotal(identity, group, nullptr) &&
                !merge_.shows_every_group()) {
                failed_.add(core::only(group.interval));
            }
        }

        const pg::Spool sums(merge_.sum_columns());
        merge_.add_up(subtotals_, [&](TupleTableSlot* sum) {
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
        const auto [query, statement] = subtotals_of(plan_, changed_, rows);
        pg::stream(query, statement, [&](TupleTableSlot* subtotal) {
            identify_group(merge_, subtotal, identity_);
            if (const auto [group, is_new] =
                    groups_.try_emplace(identity_, Group{slices_.of(subtotal).number});
                is_new) {
                keys_.add(subtotal, plan_.split->key());
                for (int column = merge_.first_decided(); column < merge_.row_count(); ++column) {
                    pg::append_image(group->second.decided, subtotal->tts_values[column],
                                     subtotal->tts_isnull[column],
                                     pg::Storage::of(subtotal->tts_tupleDescriptor, column));
                }
            }
            std::copy_n(subtotal->tts_values, values_.size(), values_.begin());
            values_[merge_.sign()] = Int32GetDatum(sign);
            subtotals_.put(values_.data(), subtotal->tts_isnull);
            return true;
        });
    }

    void add_stored_subtotals() {
        if (groups_.empty()) {
            return;
        }
        plan_.query->read_stored({changed_.intervals, keys_}, [&](TupleTableSlot* row) {
            identify_group(merge_, row, identity_);
            if (const auto group = groups_.find(identity_); group != groups_.end()) {
                group->second.is_found = true;
                stored_.put(row);
                if (!add_earlier_subtotal(identity_, group->second, row)) {
                    failed_.add(core::only(group->second.interval));
                }
            }
            return true;
        });
    }

    // What the group had before the change. Returns false if that is not known.
    bool add_earlier_subtotal(const std::string& identity, const Group& group,
                              TupleTableSlot* stored) {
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
            subtotals_.put(values_.data(), nulls_.get());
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

    const BuildPlan& plan_;
    const Model& model_;
    const Merge& merge_;
    const ChangedRows& changed_;
    PartialsCache& cache_;
    Patcher& patcher_;
    Slices slices_;

    std::unordered_map<std::string, Group> groups_; // those that the changed rows belong to
    KeyValues keys_;
    RangeSet failed_;
    pg::Spool subtotals_;
    pg::Spool stored_;

    // Room for the guarded bodies, which may own nothing.
    std::string identity_;
    std::vector<Datum> values_;
    std::unique_ptr<bool[]> nulls_;
};

} // namespace

void merge_changes(const BuildPlan& plan, Oid input, PartialsCache& cache, Patcher& patcher,
                   Merged& merged) {
    pg::with_scratch([&] {
        const std::optional<ChangedRows> changed = load_changed_rows(plan, input);
        if (changed && changed->are_too_many) {
            merged.too_large |= changed->intervals;
        } else if (changed) {
            Merger(plan, *changed, cache, patcher).run(merged);
        }
    });
}

std::vector<std::string> explain_delta(const BuildPlan& plan, Oid input) {
    const std::optional<ChangedRows> changed = load_changed_rows(plan, input);
    if (!changed || changed->are_too_many) {
        return {};
    }
    const auto [query, statement] =
        subtotals_of(plan, *changed, changed->added.rows() > 0 ? changed->added : changed->removed);
    return pg::explain(query, statement);
}

} // namespace strata

#include "refresh/changed_rows.h"

#include "keys/exactness.h"
#include "model/input_mapping.h"
#include "pg/diff.h"
#include "pg/relation.h"
#include "refresh/crossings.h"

namespace strata {
namespace {

// Each batch runs all its terms, so more than these are slower than keys.
constexpr std::size_t kMostBatches = 8;

// The captures of one input. A row counts only for the intervals that its capture's marks still
// have.
class InputCaptures {
public:
    InputCaptures(const BuildPlan& plan, const catalog::Input& input)
        : model_(plan.query->model()), input_(input.input),
          columns_(*plan.merge->columns_of(input_)),
          mapping_(model_.time_axis, model_.zone(), input),
          time_(std::ranges::find(columns_, mapping_.column()) - columns_.begin()),
          is_placed_(mapping_.is_timed() && time_ < columns_.size() && input.before.is_zero() &&
                     input.after.is_zero() && !input.declared) {
        // An UPDATE and a DELETE in one transaction leave a mark each.
        for (const capture::Mark& mark : plan.marks) {
            if (mark.input == input_) {
                captures_.try_emplace({mark.is_drafted, mark.capture}, mark)
                    .first->second.intervals |= mark.intervals;
            }
        }
    }

    // If a row's own time does not tell its interval, its capture must count for all of a batch or
    // for none of it.
    void divide(std::vector<RangeSet>& batches) const {
        for (auto entry = captures_.begin();
             !is_placed_ && entry != captures_.end() && batches.size() <= kMostBatches; ++entry) {
            for (std::size_t n = batches.size(); n-- > 0;) {
                if (const RangeSet marked = batches[n] & entry->second.intervals;
                    !marked.empty() && marked != batches[n]) {
                    batches[n] -= marked;
                    batches.push_back(marked);
                }
            }
        }
    }

    // Returns false if a capture is gone.
    bool load(const RangeSet& batch, const shape::Shape& shape, LoadedChanges& loaded) {
        TupleDesc signed_columns = capture::captured_row_columns(input_, columns_);
        const pg::Spool removed(signed_columns);
        const pg::Spool added(signed_columns);
        const core::Upkeep upkeep = upkeep_of(model_.definition);
        const double table_rows = pg::estimated_rows(input_);
        std::vector<Datum> row(columns_.size() + 1); // whose sign stays 0, so that twins are equal
        capture::RowReader reader(input_, columns_);
        for (const auto& entry : captures_) {
            const RangeSet marked = entry.second.intervals & batch;
            const auto keep = [&](const Datum* values, const bool* nulls) {
                if (!loaded.are_too_many && (!is_placed_ || lies_in(marked, values, nulls))) {
                    std::copy_n(values, columns_.size(), row.begin());
                    (DatumGetInt32(values[columns_.size()]) > 0 ? added : removed)
                        .put(row.data(), nulls);
                    loaded.are_too_many =
                        core::reaches_too_far(upkeep, added.rows() + removed.rows(), table_rows);
                }
            };
            if (marked.empty() || loaded.are_too_many) {
                continue;
            }
            const std::optional<std::string> bytes = capture::rows_of(entry.second);
            if (!bytes || !reader.read(*bytes, keep)) {
                return false;
            }
        }
        const NetRows rows = net(removed, added);
        for (const Rel* table : shape.scans_of(input_)) {
            loaded.changes.emplace(table, ChangedRows{columns_, rows.removed, rows.added});
        }
        return true;
    }

private:
    bool lies_in(const RangeSet& intervals, const Datum* values, const bool* nulls) {
        const Range touched = nulls[time_] ? Range{} : mapping_.touched_by_value(values[time_]);
        return !touched.empty() &&
               (intervals.contains(touched.first) || intervals.contains(touched.end - 1));
    }

    const Model& model_;
    Oid input_;
    const std::vector<AttrNumber>& columns_;
    InputMapping mapping_;
    std::size_t time_; // among the columns
    bool is_placed_;
    std::map<std::pair<bool, std::int64_t>, capture::Mark> captures_;
};

} // namespace

std::vector<RangeSet> batches_of_deltas(const BuildPlan& plan) {
    if (plan.deltas.empty()) {
        return {};
    }
    const Model& model = plan.query->model();
    std::vector<RangeSet> batches{plan.deltas};
    for (const catalog::Input& input : model.inputs) {
        if (model.time_axis && plan.merge->merges(input.input)) {
            InputCaptures(plan, input).divide(batches);
        }
    }
    return batches.size() > kMostBatches ? std::vector<RangeSet>{} : batches;
}

std::optional<LoadedChanges> load_changes(const BuildPlan& plan, const RangeSet& batch) {
    LoadedChanges loaded;
    for (const catalog::Input& input : plan.query->model().inputs) {
        if (plan.merge->merges(input.input) &&
            std::ranges::count(plan.marks, input.input, &capture::Mark::input) != 0 &&
            !InputCaptures(plan, input).load(batch, plan.split->query().shape(), loaded)) {
            return std::nullopt;
        }
    }
    const std::optional<Changes> crossed =
        load_crossings(plan.query->model(), *plan.merge, plan.passage);
    loaded.crossed = crossed.value_or(Changes());
    loaded.are_too_many |= !crossed;
    return loaded;
}

NetRows net(pg::Spool removed, pg::Spool added) {
    if (removed.rows() == 0 || added.rows() == 0) {
        return {removed, added};
    }
    const NetRows rows{pg::Spool(removed.columns()), pg::Spool(added.columns())};
    rows.removed.fill([&](pg::RowSink gone) {
        rows.added.fill(
            [&](pg::RowSink come) { pg::diff(added, removed, removed.columns(), gone, come); });
    });
    return rows;
}

} // namespace strata

#include "publish/dependents.h"

#include "catalog/change_log.h"
#include "model/access.h"

namespace strata {

Dependents::Dependents(const Model& model) : model_(model) {
    for (catalog::Input& input : catalog::readers_of(model.id())) {
        if (!may_learn_times(input)) {
            input.time_column.reset();
        }
        if (input.tracked) {
            readers_.push_back({input.model, load_input_mapping(input), {}});
        }
    }
}

bool Dependents::needs_rows(const Reader& reader) const {
    return reader.mapping.is_timed() && !reader.mapping.follows(model_);
}

bool Dependents::need_rows() const {
    return std::any_of(readers_.begin(), readers_.end(),
                       [&](const Reader& reader) { return needs_rows(reader); });
}

void Dependents::note_rows(pg::Spool changed) {
    for (Reader& reader : readers_) {
        if (!needs_rows(reader)) {
            continue;
        }
        const int column = model_.columns().position(reader.mapping.column()) - 1;
        changed([&](TupleTableSlot* row) {
            if (!row->tts_isnull[column]) {
                reader.stale.add(reader.mapping.touched_by(
                    pg::time_key(row->tts_values[column], reader.mapping.type())));
            }
            return true;
        });
    }
}

void Dependents::notify(const RangeSet& changed_intervals) {
    for (Reader& reader : readers_) {
        if (reader.mapping.follows(model_)) {
            reader.stale = reader.mapping.touched_by(model_, changed_intervals);
        } else if (!reader.mapping.is_timed()) {
            reader.stale = core::kAllIntervals;
        }
        for (const Range range : reader.stale.ranges()) {
            catalog::log_change(reader.model, range);
        }
    }
}

} // namespace strata

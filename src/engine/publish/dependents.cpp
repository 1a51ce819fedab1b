#include "engine/publish/dependents.h"

#include "catalog/change_log.h"

namespace strata::engine {

Dependents::Dependents(const Model& model) : model_(model) {
    for (const catalog::Input& input : catalog::readers_of(model.id())) {
        if (input.tracked) {
            readers_.push_back({input.model, load_link(input), {}});
        }
    }
}

bool Dependents::needs_rows(const Reader& reader) const {
    return reader.link.is_timed() && !reader.link.follows(model_);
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
        const int column = reader.link.column() - 1;
        changed([&](TupleTableSlot* row) {
            if (!row->tts_isnull[column]) {
                reader.stale.add(reader.link.touched_by(
                    pg::time_key(row->tts_values[column], reader.link.type())));
            }
            return true;
        });
    }
}

void Dependents::notify(const RangeSet& changed_intervals) {
    for (Reader& reader : readers_) {
        if (reader.link.follows(model_)) {
            reader.stale = reader.link.touched_by(model_, changed_intervals);
        } else if (!reader.link.is_timed()) {
            reader.stale = core::kAllIntervals;
        }
        for (const Range range : reader.stale.ranges()) {
            catalog::log_change(reader.model, range);
        }
    }
}

} // namespace strata::engine

#include "publish/dependents.h"

#include <memory>

#include "catalog/change_log.h"
#include "model/access.h"
#include "pg/diff.h"
#include "tracking/readers.h"

namespace strata {

Dependents::Dependents(const Model& model, const RangeSet& rebuilt)
    : model_(model),
      may_follow_purge_(model.time_axis ? !(rebuilt & model.ledger.discardable).empty()
                                        : !is_corrected(model, rebuilt)) {
    for (const catalog::Input& input : catalog::readers_of(model.id())) {
        catalog::Input as_known = input;
        if (!may_learn_times(input)) {
            as_known.time_column.reset();
        }
        if (input.tracked) {
            readers_.push_back(
                {input, load_input_mapping(as_known), tracking::columns_to_watch(input)});
        }
    }
}

bool Dependents::needs_rows(const Reader& reader) const {
    return reader.mapping.is_timed() && !reader.mapping.follows(model_);
}

bool Dependents::need_rows() const {
    return std::ranges::any_of(readers_, [&](const Reader& reader) { return needs_rows(reader); });
}

// Rows that were replaced by ones that are the same in the columns it reads are no change to it.
bool Dependents::differ_for(const Reader& reader, pg::Spool removed, pg::Spool added) const {
    const auto& names = reader.columns->read;
    if (!names || removed.rows() != added.rows()) {
        return true;
    }
    TupleDesc columns = added.columns();
    std::vector<bool> is_read(columns->natts);
    for (int n = 0; n < columns->natts; ++n) {
        is_read[n] = std::ranges::count(*names, model_.columns().name(n + 1)) != 0;
    }
    const auto nulls = std::make_unique<bool[]>(is_read.size());
    const auto as_read = [&](pg::Spool rows) {
        const pg::Spool blanked(columns);
        rows([&](TupleTableSlot* row) {
            for (int n = 0; n < columns->natts; ++n) {
                nulls[n] = row->tts_isnull[n] || !is_read[n];
            }
            blanked.put(row->tts_values, nulls.get());
            return true;
        });
        return blanked;
    };
    bool differ = std::ranges::count(is_read, true) != static_cast<std::ptrdiff_t>(names->size());
    pg::with_scratch([&] {
        const auto stop = [](TupleTableSlot*) { return false; };
        differ = differ || !pg::diff(as_read(added), as_read(removed), columns, stop, stop);
    });
    return differ;
}

void Dependents::note_times(Reader& reader, pg::Spool changed) {
    const int column = model_.columns().position(reader.mapping.column()) - 1;
    changed([&](TupleTableSlot* row) {
        if (!row->tts_isnull[column]) {
            reader.stale.add(reader.mapping.touched_by_value(row->tts_values[column]));
        }
        return true;
    });
}

void Dependents::note(pg::Spool removed, pg::Spool added) {
    std::vector<catalog::Input> shown;
    for (Reader& reader : readers_) {
        if (reader.columns && differ_for(reader, removed, added)) {
            shown.push_back(reader.input);
        } else if (!reader.columns && needs_rows(reader)) {
            note_times(reader, removed);
            note_times(reader, added);
        }
    }
    if (shown.empty()) {
        return;
    }
    tracking::Readers readers(model_.id(), shown);
    removed([&](TupleTableSlot* row) {
        readers.note(row, nullptr, may_follow_purge_);
        return true;
    });
    added([&](TupleTableSlot* row) {
        readers.note(nullptr, row, false);
        return true;
    });
}

RangeSet Dependents::reading(const Reader& reader, const RangeSet& intervals) const {
    return reader.mapping.follows(model_) ? reader.mapping.touched_by(model_, intervals)
                                          : core::kAllIntervals;
}

void Dependents::note_unknown_rows(const RangeSet& intervals) {
    for (Reader& reader : readers_) {
        reader.stale |= reading(reader, intervals);
    }
}

void Dependents::notify(const RangeSet& changed_intervals) {
    for (Reader& reader : readers_) {
        if (!reader.columns && !needs_rows(reader)) {
            reader.stale = reading(reader, changed_intervals);
        }
        for (const Range range : reader.stale.ranges()) {
            catalog::log_change(reader.input.model, range, {model_.id(), may_follow_purge_});
        }
    }
}

} // namespace strata

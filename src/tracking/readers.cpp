#include "tracking/readers.h"

#include "catalog/change_log.h"
#include "catalog/update.h"
#include "model/access.h"
#include "pg/images.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/transaction.h"

extern "C" {
#include <utils/datum.h>
#include <utils/inval.h>
}

namespace strata::tracking {
namespace {

constexpr std::size_t kMostRememberedRanges = 256;

// 0 unless it is stored.
AttrNumber stored_column(Oid table, const std::string& name) {
    return pg::is_stored_column(table, name)
               ? pg::call([&] { return get_attnum(table, name.c_str()); })
               : 0;
}

// Nothing, unless each of them is stored.
std::optional<std::vector<AttrNumber>>
stored_columns(Oid table, const std::optional<std::vector<std::string>>& names) {
    if (!names) {
        return std::nullopt;
    }
    std::vector<AttrNumber> columns;
    for (const std::string& name : *names) {
        columns.push_back(stored_column(table, name));
    }
    return std::ranges::count(columns, 0) == 0 ? std::optional(columns) : std::nullopt;
}

// A build has no use for the rows of an interval that it must compute whole in any case.
Range intervals_to_capture(const catalog::Definition& definition) {
    const Range hull =
        catalog::load_ledger(definition.model, SnapshotMode::latest).ledger.exact.keys().hull();
    return definition.paused || hull.empty() ? Range{} : hull;
}

Range touched_by_row(InputMapping& mapping, TupleTableSlot* row) {
    if (row == nullptr || !mapping.is_timed()) {
        return row == nullptr ? Range{} : core::kAllIntervals;
    }
    bool is_null = false;
    const Datum time = pg::call([&] { return slot_getattr(row, mapping.column(), &is_null); });
    return is_null ? Range{} : mapping.touched_by_value(time);
}

std::string identity_of(const catalog::Input& input, const catalog::Definition& definition,
                        Range captured) {
    const auto text = [](core::Span span) {
        return fmt("{} {} {}", span.months, span.days, span.micros);
    };
    return join({to_text(input.input), input.time_column.value_or(""), input.time_zone.value_or(""),
                 text(input.before), text(input.after), text(input.unit.value_or(core::Span{})),
                 definition.time_zone, text(definition.grain.value_or(core::Span{})),
                 to_text(definition.origin.value_or(core::kDistantPast)), to_text(captured.first),
                 to_text(captured.end),
                 to_text(definition.cursor_column ? definition.model : InvalidOid)},
                "\n");
}

} // namespace

Readers::Readers(Oid table, const std::vector<catalog::Input>& inputs)
    : table_(table), relations_{table} {
    for (const catalog::Input& input : inputs) {
        add(input);
    }
    is_changed_.resize(read_by_any_.empty() ? 0 : *read_by_any_.rbegin() + 1);
}

void Readers::add(const catalog::Input& input) {
    const std::optional<catalog::Definition> definition = catalog::find_definition(input.model);
    if (!definition) {
        return;
    }
    relations_.insert({input.input, input.model, definition->stored_query.value_or(InvalidOid)});
    const catalog::InputColumns columns = columns_to_watch(input).value_or(catalog::InputColumns{});
    const auto captured_columns = stored_columns(table_, columns.captured);
    const Range captured = captured_columns ? intervals_to_capture(*definition) : Range{};

    auto shape = std::ranges::find(shapes_, input.input, &capture::Shape::input);
    if (shape == shapes_.end()) {
        shape = shapes_.insert(shape, {input.input, table_, {}});
    }
    for (const AttrNumber column :
         captured.empty() ? std::vector<AttrNumber>{} : *captured_columns) {
        if (std::ranges::count(shape->columns, column) == 0) {
            shape->columns.push_back(column);
        }
    }

    // The table's columns may not be numbered as the input's.
    catalog::Input on_table = input;
    if (!may_learn_times(input) || stored_column(table_, *input.time_column) == 0) {
        on_table.time_column.reset();
    }
    const std::string identity = identity_of(on_table, *definition, captured);
    on_table.input = table_;
    auto group = std::ranges::find(groups_, identity, &Group::identity);
    if (group == groups_.end()) {
        group = groups_.insert(group, {identity, static_cast<std::size_t>(shape - shapes_.begin()),
                                       load_input_mapping(on_table), captured, std::nullopt});
        if (definition->cursor_column) {
            group->cursor.emplace(*definition, input, table_);
        }
    }
    const auto read = stored_columns(table_, columns.read);
    group->readers.push_back({input.model, read});
    if (read) {
        read_by_any_.insert(read->begin(), read->end());
    }
}

// A value that is stored anew counts as changed, even if it is the same.
void Readers::find_concerned(TupleTableSlot* old_row, TupleTableSlot* new_row) {
    const bool is_update = old_row != nullptr && new_row != nullptr;
    if (is_update) {
        pg::call([&] {
            for (const AttrNumber column : read_by_any_) {
                const pg::Storage storage =
                    pg::Storage::of(old_row->tts_tupleDescriptor, column - 1);
                bool was_null = false;
                bool is_null = false;
                const Datum before = slot_getattr(old_row, column, &was_null);
                const Datum after = slot_getattr(new_row, column, &is_null);
                is_changed_[column] =
                    was_null != is_null ||
                    (!is_null && !datumIsEqual(before, after, storage.by_value, storage.length));
            }
        });
    }
    for (Group& group : groups_) {
        if (!is_update && group.concerned.size() == group.readers.size()) {
            continue;
        }
        group.concerned.clear();
        for (const Reader& reader : group.readers) {
            if (!is_update || !reader.read ||
                std::ranges::any_of(*reader.read,
                                    [&](AttrNumber column) { return is_changed_[column]; })) {
                group.concerned.push_back(reader.model);
            }
        }
    }
}

void Readers::mark(Group& group, Range intervals, std::optional<int> capture, bool removes) {
    if (intervals.empty()) {
        return;
    }
    Marked& marked = group.marked[capture ? 1 : 0][removes ? 1 : 0];
    if (marked.epoch != pg::draft_epoch() || marked.capture != capture.value_or(-1) ||
        marked.intervals.ranges().size() > kMostRememberedRanges) {
        marked = {pg::draft_epoch(), capture.value_or(-1)};
    }
    if (core::covers(marked.intervals, intervals)) {
        return;
    }
    for (const Oid model : group.concerned) {
        if (capture) {
            capture::add_mark(model, intervals, *capture, removes);
        } else {
            catalog::log_change(model, intervals, {shapes_[group.shape].input, removes});
        }
    }
    if (group.concerned.size() == group.readers.size()) {
        marked.intervals.add(intervals);
    }
}

void Readers::mark_version(Group& group, Range touched, std::optional<int> capture, bool removes) {
    const Range refined = core::overlap(touched, group.captured);
    if (refined.empty() || !capture) {
        mark(group, touched, std::nullopt, removes);
        return;
    }
    mark(group, refined, capture, removes);
    if (group.mapping.reach() && refined != touched) {
        mark(group, {touched.first, refined.first}, std::nullopt, removes);
        mark(group, {refined.end, touched.end}, std::nullopt, removes);
    }
}

void Readers::note(TupleTableSlot* old_row, TupleTableSlot* new_row, bool removes) {
    find_concerned(old_row, new_row);
    for (std::size_t shape = 0; shape < shapes_.size(); ++shape) {
        std::optional<int> capture;
        bool has_tried = false;
        for (Group& group : groups_) {
            if (group.shape != shape || group.concerned.empty()) {
                continue;
            }
            if (group.cursor) {
                mark(group, new_row != nullptr ? group.cursor->of(new_row) : kWhole, std::nullopt,
                     removes);
                continue;
            }
            const Range was = touched_by_row(group.mapping, old_row);
            const Range is = touched_by_row(group.mapping, new_row);
            const bool is_wanted = !core::overlap(was, group.captured).empty() ||
                                   !core::overlap(is, group.captured).empty();
            if (is_wanted && !std::exchange(has_tried, true)) {
                capture = capture::add_row(shapes_[shape], old_row, new_row);
            }
            mark_version(group, was, capture, removes);
            mark_version(group, is, capture, false);
        }
    }
}

// By way of the view that holds its query, on which no reader's plan depends.
void invalidate_readers(const catalog::Definition& definition) {
    if (const Oid view = definition.stored_query.value_or(InvalidOid);
        pg::relation_kind(view) != '\0') {
        pg::call([&] {
            CacheInvalidateRelcacheByRelid(view);
            CommandCounterIncrement();
        });
    }
}

// An owner who may not see every row must not learn which rows change, or how.
std::optional<catalog::InputColumns> columns_to_watch(const catalog::Input& input) {
    if (catalog::awaits_update()) {
        return std::nullopt;
    }
    for (catalog::InputColumns& columns : catalog::input_columns_of(input.model)) {
        if (columns.input == input.input &&
            pg::may_see_all_rows(input.input, pg::owner_of(input.model))) {
            // Policies read columns too, and which of them apply can change with a role.
            columns.read = pg::class_row(input.input).relrowsecurity ? std::nullopt : columns.read;
            return columns;
        }
    }
    return std::nullopt;
}

} // namespace strata::tracking

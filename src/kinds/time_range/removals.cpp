#include "kinds/time_range/removals.h"

#include <set>

#include "capture/marks.h"
#include "catalog/change_log.h"
#include "model/input_mapping.h"

namespace strata {
namespace {

Removals removals_from(const Model& reader, const catalog::Input& input) {
    const auto removes = [&](core::Cause cause) {
        return cause.may_remove_rows() &&
               (cause.is_of(input.input) ||
                std::ranges::count(reader.inputs, cause.input(), &catalog::Input::input) == 0);
    };
    const std::vector<capture::Mark> marks = capture::marks_of(reader.id());
    Removals removals{capture::doubted(marks)};
    for (const core::Changes& changes :
         {reader.ledger.causes, capture::changes_in(marks),
          catalog::peek_changes(reader.id(), SnapshotMode::statement)}) {
        for (const auto& [cause, intervals] : changes) {
            if (removes(cause)) {
                removals.seen |= intervals;
                removals.deleted |= cause.input() == input.input ? intervals : RangeSet();
            } else if (cause.is_of(input.input)) {
                removals.corrected |= intervals;
            }
        }
    }
    for (const capture::Mark& mark : marks) {
        if (mark.input != InvalidOid && removes(mark.cause)) {
            removals.bytes += mark.bytes;
        }
    }
    const bool vouches = input.tracked && reader.ledger.restated.empty();
    removals.possible = vouches ? removals.seen : core::kAllIntervals;
    return removals;
}

} // namespace

// A full model in between may have yet to pass a removal on.
Removals removals_from(const Model& model, const WatchedTable& table) {
    Removals all;
    for (const catalog::Input& way : table.ways) {
        if (way.model == model.id()) {
            const Removals own = removals_from(model, way);
            all.seen |= own.seen;
            all.deleted |= own.deleted;
            all.possible |= own.possible;
            all.corrected |= own.corrected;
            all.bytes += own.bytes;
        } else if (!removals_from(load_model(way.model, SnapshotMode::statement), way)
                        .possible.empty()) {
            all.possible = core::kAllIntervals;
        }
    }
    return all;
}

std::optional<std::int64_t> count_removed(const Model& model, const WatchedTable& table,
                                          const RangeSet& intervals) {
    constexpr int kMostBytes = 100'000;
    const core::Ledger& ledger = model.ledger;
    if (table.ways.size() > 1 || !table.input.tracked ||
        !((ledger.changed | ledger.restated) & intervals).empty()) {
        return std::nullopt;
    }
    InputMapping mapping(model.time_axis, model.zone(), table.input);
    const std::vector<AttrNumber> times(mapping.is_timed() ? 1 : 0, mapping.column());
    capture::RowReader reader(table.input.input, times);
    std::set<std::pair<bool, std::int64_t>> captures;
    std::int64_t removed = 0;
    bool follows_removal = false;
    const auto is_read = [&](const Datum* values, const bool* nulls) {
        return times.empty() ||
               (!nulls[0] && !(intervals & mapping.touched_by_value(values[0])).empty());
    };

    // An UPDATE is captured as a row that went, directly followed by one that came.
    const auto count = [&](const Datum* values, const bool* nulls) {
        const bool went = DatumGetInt32(values[times.size()]) < 0;
        removed -= !went && follows_removal ? 1 : 0;
        follows_removal = went && is_read(values, nulls);
        removed += follows_removal ? 1 : 0;
    };
    for (const capture::Mark& mark : capture::marks_of(model.id())) {
        if (mark.input == InvalidOid && !(mark.intervals & intervals).empty()) {
            return std::nullopt;
        }
        if (mark.input == table.input.input && mark.cause.may_remove_rows() &&
            captures.emplace(mark.is_drafted, mark.capture).second) {
            const auto rows = mark.bytes <= kMostBytes ? capture::rows_of(mark) : std::nullopt;
            follows_removal = false;
            if (!rows || !reader.read(*rows, count)) {
                return std::nullopt;
            }
        }
    }
    return captures.empty() ? std::nullopt : std::optional(removed);
}

} // namespace strata

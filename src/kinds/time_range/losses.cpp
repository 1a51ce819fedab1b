#include "kinds/time_range/losses.h"

#include "capture/marks.h"
#include "catalog/change_log.h"

namespace strata {

RangeSet rewritten_by(Build& build) {
    RangeSet rewritten;
    for (const Slice& slice : build.publisher.outcomes()) {
        if (slice.changed()) {
            rewritten.add(core::only(slice.number));
        }
    }
    return (rewritten & build.model.ledger.built) - build.model.ledger.discardable;
}

bool has_seen_no_removal(const Model& model, Oid input) {
    const auto found = std::ranges::find(model.inputs, input, &catalog::Input::input);
    if (found == model.inputs.end() || !found->tracked || !model.ledger.restated.empty()) {
        return false;
    }
    const auto removes = [](const auto& change) { return change.first.may_remove_rows(); };
    std::vector<capture::Mark> marks;
    pg::with_snapshot(SnapshotMode::latest, [&] { marks = capture::marks_of(model.id()); });
    return capture::doubted(marks).empty() && std::ranges::none_of(model.ledger.causes, removes) &&
           std::ranges::none_of(capture::changes_in(marks), removes) &&
           std::ranges::none_of(catalog::peek_changes(model.id(), SnapshotMode::latest), removes);
}

} // namespace strata

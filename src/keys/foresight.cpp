#include "keys/foresight.h"

#include "keys/analysis.h"
#include "keys/exactness.h"
#include "keys/reach.h"
#include "model/access.h"
#include "query/descriptions.h"
#include "query/stored_query.h"

namespace strata {

void dismiss_unreached(Model& model, SnapshotMode snapshot) {
    const auto is_joined = [&](const catalog::Input& input) {
        return !input.time_column || !model.time_axis;
    };
    if (model.ledger.refined.empty() || upkeep_of(model.definition) == core::Upkeep::whole ||
        std::ranges::none_of(model.inputs, is_joined)) {
        return;
    }
    // After an error they stay owed, and the build that goes whole reports it if it is real.
    const auto dismiss = [&] {
        check_stored_query(model);
        const Description& query = description_of(model.definition);
        if (!obstacles_to_exactness(model, query).empty() || has_unreported_writes(model)) {
            return;
        }
        const std::vector<capture::Mark> marks = capture::marks_of(model.id());
        const RangeSet exact =
            (model.ledger.exact_under(digest_of(model, query)) & model.ledger.refined) -
            capture::doubted(marks);
        const Split split = analysis_of(model, query).split;
        model.ledger.dismiss(
            exact -
            follow_changes(model, split, load_captured_rows(model, split, marks, exact)).all());
    };
    pg::with_snapshot(snapshot, [&] {
        pg::attempt([&] { pg::with_scratch([&] { as_owner(model.definition, dismiss); }); });
    });
}

} // namespace strata

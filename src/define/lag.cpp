#include "define/lag.h"

#include "catalog/lags.h"
#include "define/alter.h"
#include "model/access.h"
#include "model/options.h"
#include "pg/relation.h"
#include "plan/graph.h"

namespace strata {
namespace {

void refuse_schedule(const Model& model) {
    if (!catalog::load_schedule(model.id(), model.zone()).entries().empty()) {
        pg::raise(
            {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
             .message = fmt("model \"{}\" has a schedule, and so cannot have a lag", model.name()),
             .hint = fmt("Remove it first, with strata.clear_schedules({}).",
                         pg::regclass_literal(model.id()))});
    }
}

// Says which changes will not arrive within the lag.
void warn_of_gaps(const Model& model) {
    for (const Oid relid : with_upstream(model.id(), SnapshotMode::latest)) {
        if (!may_see(relid)) {
            continue;
        }
        if (relid != model.id() && !may_refresh(relid) &&
            !catalog::find_definition(relid).value_or(catalog::Definition{}).lag) {
            pg::warn(
                {.code = ERRCODE_WARNING,
                 .message = fmt(
                     "the lag of model \"{}\" does not extend to model \"{}\", which its owner may not refresh",
                     model.name(), pg::name_of(relid)),
                 .hint = "Ask its owner to GRANT UPDATE on it, or to give it a lag of its own."});
            continue;
        }

        // A model without intervals polls what it does not track.
        const std::optional<catalog::Definition> definition = catalog::find_definition(relid);
        for (const catalog::Input& input : catalog::inputs_of(relid)) {
            if (!input.tracked && definition && traits_of(*definition).has_intervals) {
                pg::warn(
                    {.code = ERRCODE_WARNING,
                     .message = fmt(
                         "the lag of model \"{}\" does not cover late changes to \"{}\", which model \"{}\" does not track",
                         model.name(), pg::name_of(input.input), pg::name_of(relid)),
                     .hint =
                         "strata.inputs shows what is tracked. Use lookback, or strata.restate(), for the rest."});
            }
        }
    }
}

} // namespace

void set_lag(Oid relid, std::optional<core::Span> lag) {
    require_own_model(relid, "set_lag");
    require_length("lag", lag, true);
    alter_model(relid, {}, [&](catalog::Definition& wanted) {
        if (lag) {
            const Model model = load_model(relid, SnapshotMode::latest);
            refuse_schedule(model);
            as_owner(model.definition, [&] { warn_of_gaps(model); });
        }
        wanted.lag = lag;
    });
    catalog::invalidate_lags();
    catalog::call_worker();
}

} // namespace strata

#include "engine/restate.h"

#include "engine/kinds/kind.h"
#include "engine/status.h"
#include "pg/relation.h"

namespace strata::engine {
namespace {

// Why intervals are sealed, as a sentence.
std::string name_frontier(Survey& survey, const Model& model) {
    Oid latest = InvalidOid;
    Instant since = core::kDistantPast;
    for (const catalog::Input& input : model.inputs) {
        const Instant its = frontier_of(survey, input).since;
        if (its > since) {
            since = its;
            latest = input.input;
        }
    }
    if (latest == InvalidOid) {
        return "they lie outside its start and stop";
    }
    return fmt("\"{}\" is complete only since {}", pg::name_of(latest),
               pg::describe(since, model.zone()));
}

} // namespace

Range intervals_in(const Model& model, std::optional<Instant> from, std::optional<Instant> to) {
    if (!model.frame) {
        if (from || to) {
            pg::raise({.code = ERRCODE_INVALID_PARAMETER_VALUE,
                       .message = fmt("{} model \"{}\" has no intervals", model.definition.kind,
                                      model.name()),
                       .hint = "Leave out from_time and to_time."});
        }
        return kWhole;
    }
    const core::Period period{from.value_or(core::kDistantPast), to.value_or(core::kDistantFuture)};
    if (period.from >= period.to) {
        pg::raise({.code = ERRCODE_INVALID_PARAMETER_VALUE,
                   .message = "from_time must be before to_time",
                   .hint = "The range includes from_time and excludes to_time."});
    }
    return model.frame->grid.covering(period);
}

std::int64_t restate(Oid relid, std::optional<Instant> from, std::optional<Instant> to,
                     bool discard) {
    Model model = lock_own_model(relid, "restate");
    const RangeSet built = model.ledger.built & intervals_in(model, from, to);
    if (Kind::of(model.definition).accumulates() && !discard) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = fmt(
                       "reloading model \"{}\" would lose the rows that its source no longer has",
                       model.name()),
                   .hint = fmt("To accept that, call strata.restate({}, discard => true).",
                               pg::regclass_literal(relid))});
    }

    Survey survey(pg::transaction_start(), Sight::latest, {});
    const RangeSet marked = built - survey.assess(model).uncovered;
    if (const RangeSet sealed = built - marked; !sealed.empty()) {
        const std::string count = counted(sealed.size(), "sealed interval");
        if (marked.empty()) {
            pg::raise(
                {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                 .message = fmt("cannot restate {} of model \"{}\": {}", count, model.name(),
                                name_frontier(survey, model)),
                 .detail =
                     "A rebuild would replace whole intervals with what is left of their input.",
                 .hint =
                     "If the input has its old rows back, lower its frontier with strata.set_frontier()."});
        }
        pg::notice({.message = fmt("skipping {} of model \"{}\": {}", count, model.name(),
                                   name_frontier(survey, model))});
    }

    model.ledger.restate(marked, discard);
    model.progress.retry_at = std::nullopt;
    model.save();
    return marked.size();
}

} // namespace strata::engine

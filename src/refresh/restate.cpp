#include "refresh/restate.h"

#include "kinds/kind.h"
#include "model/access.h"
#include "model/input_mapping.h"
#include "pg/relation.h"
#include "plan/watched_tables.h"

namespace strata {
namespace {

struct Seal {
    std::string cause;
    std::string remedy;
};

// Why an interval is sealed. Of several inputs, names the one that seals the most.
Seal explain_seal(Assessor& assessor, const Model& model, IntervalNo sealed) {
    if (!model.lifetime().contains(sealed)) {
        return {"outside its start and stop", "Move start or stop with strata.alter_model()."};
    }
    if (model.ledger.closed.contains(sealed)) {
        return {"closed by seal_after",
                fmt("To reopen all that it has sealed, call strata.seal_after({}, NULL).",
                    pg::regclass_literal(model.id()))};
    }
    if (assessor.of(model.id()).model.ledger.sealed.contains(sealed)) {
        return {
            "built from rows that its sources may lack",
            fmt("If the sources have all the rows now, call strata.restate({}, from_time, to_time, discard => true) with both times.",
                pg::regclass_literal(model.id()))};
    }
    Seal seal{"a model that it reads has a gap there", "strata.gaps() of that model shows it."};
    if (model.ledger.is_chained && !model.ledger.built.contains(sealed - 1) &&
        !model.ledger.chain_starts.contains(sealed)) {
        seal = {"the rows of the interval before are gone", "Restate from the next interval on."};
    }
    IntervalNo furthest = sealed;
    for (const catalog::Input& input : model.inputs) {
        const Instant since = frontier_of(assessor, input).since;
        const IntervalNo first =
            InputMapping(model.time_axis, model.zone(), input).reach()->first_covered(since);
        if (first <= furthest) {
            continue;
        }
        furthest = first;
        seal.cause = core::is_finite(since)
                         ? fmt("\"{}\" is complete only since {}", pg::name_of(input.input),
                               pg::describe(since, model.zone()))
                         : fmt("\"{}\" is complete for no time", pg::name_of(input.input));
        seal.remedy = catalog::is_model(input.input)
                          ? "If that model's sources still have the rows, lower its start with "
                            "strata.alter_model()."
                          : "To rebuild, first bring the old rows or partitions back, and lower "
                            "any since that was set with strata.set_frontier().";
    }
    return seal;
}

} // namespace

std::int64_t restate(Oid relid, std::optional<Instant> from, std::optional<Instant> to,
                     bool discard) {
    Model model = lock_own_model(relid, "restate");
    const RangeSet built = model.ledger.built & intervals_in(model, from, to);
    if (model.traits().accumulates && !discard) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = fmt(
                       "reloading model \"{}\" would lose the rows that its source no longer has",
                       model.name()),
                   .hint = fmt("To accept that, call strata.restate({}, discard => true).",
                               pg::regclass_literal(relid))});
    }

    // Such history may be all that is left of its source, so it must be named to be given up.
    const RangeSet adopted = model.ledger.sealed;
    if (discard && from && to) {
        model.ledger.sealed -= built;
    }
    Assessor assessor(pg::transaction_start(), SnapshotMode::latest, {});
    const RangeSet marked = built - assessor.assess(model).uncovered;
    model.ledger.sealed = adopted - marked;
    // Every interval depends on a lost past, so only a restatement of all of them gives it up.
    const bool gives_up_past =
        discard && model.time_axis &&
        (model.ledger.built - built - assessor.of(relid).uncovered).empty() &&
        std::ranges::any_of(model.inputs, [&](const catalog::Input& input) {
            return reads_whole_past(model, input);
        });
    if (const RangeSet sealed = built - marked; !sealed.empty()) {
        const Seal seal = explain_seal(assessor, model, sealed.hull().first);
        const std::string what =
            fmt("{} of model \"{}\": {}", counted(sealed.size(), "sealed interval"), model.name(),
                seal.cause);
        if (marked.empty() && !gives_up_past) {
            pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                       .message = "cannot restate " + what,
                       .detail = "A sealed interval is kept as it is, and never rebuilt.",
                       .hint = seal.remedy});
        }
        pg::notice({.message = "skipping " + what});
    }

    model.ledger.restate(marked, discard);
    model.ledger.may_lose_past |= gives_up_past;
    model.progress.retry_at = std::nullopt;
    model.save();
    return marked.size();
}

} // namespace strata

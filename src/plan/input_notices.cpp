#include "plan/input_notices.h"

#include "bounds/past.h"
#include "model/access.h"
#include "model/input_mapping.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "plan/assessor.h"
#include "plan/graph.h"
#include "plan/watched_tables.h"
#include "query/descriptions.h"

namespace strata {
namespace {

// Whether the relation has a retention or a declared `since`, or is a full model of one that has.
bool is_expiring(Oid relid, std::set<Oid>& passed) {
    const auto definition = catalog::find_definition(relid);
    if (!definition) {
        return core::is_finite(catalog::declared_frontier(relid).since);
    }
    return definition->retention ||
           (traits_of(*definition).mirrors_inputs && passed.insert(relid).second &&
            std::ranges::any_of(catalog::inputs_of(relid), [&](const catalog::Input& input) {
                return is_expiring(input.input, passed);
            }));
}

void explain_expiring_input(const Model& model, const catalog::Input& input) {
    const std::string name = pg::name_of(input.input);
    if (model.traits().mirrors_inputs) {
        pg::notice(follows_expiry(model, input.input));
    } else if (!model.time_axis) {
        return;
    } else if (reads_whole_past(model, input)) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message =
                 fmt("model \"{}\" depends on the whole past of \"{}\", whose old rows expire",
                     model.name(), name),
             .detail =
                 "A retention waits for such a model. Any other loss of old rows makes it fail, and keep what it has built.",
             .hint =
                 "Carry the result forward with strata.previous_rows(), or compute it from a model that keeps its history, such as daily sums with no retention."});
    } else if (!input.time_column) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message =
                 fmt("it is not proved which rows of \"{}\" an interval of model \"{}\" reads",
                     name, model.name()),
             .detail =
                 "Intervals from that input's since on are taken to need none of its older rows.",
             .hint =
                 "If they do need some, declare a margin with strata.set_input(), or keep those rows."});
    }
}

void explain_default_rows(const Model& model, const catalog::Input& input) {
    const std::optional<DefaultRows> rows =
        catalog::is_model(input.input) ? std::nullopt : find_default_rows(input.input, {input});
    if (!rows || core::is_finite(catalog::declared_frontier(input.input).since)) {
        return;
    }
    const Instant since = source_frontier(input, SnapshotMode::latest, IfLocked::wait).since;
    if (since > *model.definition.start) {
        const core::Grid& grid = model.time_axis->grid;
        const Instant oldest =
            grid.boundary(grid.floor(core::instant_of(rows->oldest, rows->type, model.zone())));
        pg::notice(
            {.message = fmt(
                 "model \"{}\" leaves out the rows before {} in the default partition of \"{}\"",
                 model.name(), pg::describe(since, model.zone()), pg::name_of(input.input)),
             .hint = fmt("If they are complete, say so with strata.set_frontier({}, since => {}).",
                         pg::regclass_literal(input.input),
                         pg::literal(pg::describe(oldest, model.zone())))});
    }
}

// A full model passes on the frontier of a source that is partitioned by time, though it may be a
// lookup table that has lost nothing.
void explain_lookup(const Model& model, const catalog::Input& input) {
    const auto upstream = catalog::find_definition(input.input);
    if (input.time_column || !upstream || !traits_of(*upstream).mirrors_inputs) {
        return;
    }
    Assessor assessor(pg::transaction_start(), SnapshotMode::latest, {});
    const Instant since = frontier_of(assessor, input).since;
    if (core::is_finite(since) && since > *model.definition.start) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message = fmt("model \"{}\" can be built only since {}", model.name(),
                            pg::describe(since, model.zone())),
             .detail = fmt(
                 "Full model \"{}\" counts as complete only from then on, because one of its inputs does.",
                 pg::name_of(input.input)),
             .hint =
                 "If it is a lookup table that has lost no rows, read its sources directly, or give them a partition from MINVALUE."});
    }
}

// The model as it will be with the inputs of the query.
Model with_inputs_of(Model model, const Description& query) {
    const std::vector<catalog::Input> earlier = std::exchange(model.inputs, {});
    for (const bounds::InputUse& use :
         bounds::find_inputs(query, model.time_axis ? &*model.time_axis : nullptr)) {
        const auto was = std::ranges::find(earlier, use.relid, &catalog::Input::input);
        catalog::Input proved{model.id(), use.relid};
        take_proof(proved, use);
        model.inputs.push_back(was != earlier.end() && was->declared ? *was : proved);
    }
    model.ledger.holdings.clear();
    return model;
}

} // namespace

void explain_inputs(const Model& model, const Description& query) {
    // The notices tell of the inputs' rows.
    pg::check_privileges(query.query());
    const Model reader = with_inputs_of(model, query);
    for (const catalog::Input& input : reader.inputs) {
        if (std::set<Oid> passed; is_expiring(input.input, passed)) {
            explain_expiring_input(reader, input);
        }
        if (reader.time_axis) {
            explain_default_rows(reader, input);
            explain_lookup(reader, input);
        }
    }
    explain_since(reader);
}

void explain_since(const Model& model) {
    if (!model.time_axis || std::ranges::all_of(model.inputs, [](const catalog::Input& input) {
            return input.before.is_zero();
        })) {
        return;
    }
    const core::Grid& grid = model.time_axis->grid;
    Assessor assessor(pg::transaction_start(), SnapshotMode::latest, {});
    IntervalNo without_margins = model.lifetime().first;
    IntervalNo first = without_margins;
    std::string cause;
    for (const catalog::Input& input : model.inputs) {
        const Instant since = frontier_of(assessor, input).since;
        const IntervalNo covered =
            InputMapping(model.time_axis, model.zone(), input).reach()->first_covered(since);
        without_margins = std::max(without_margins, grid.ceil(since));
        if (covered > first && core::is_finite(since)) {
            first = covered;
            cause = fmt(
                "Each interval reads {} of \"{}\" before it, and that is complete only since {}.",
                pg::describe(input.before), pg::name_of(input.input),
                pg::describe(since, model.zone()));
        }
    }
    if (first > without_margins) {
        pg::notice(
            {.message = fmt("model \"{}\" can be built only since {}", model.name(),
                            pg::describe(grid.boundary(first), model.zone())),
             .detail = cause,
             .hint =
                 "To begin earlier, make that input go back further: lower its start if it is a model."});
    }
}

void explain_expiry(Oid relid) {
    for (const catalog::Input& input : readers_through_full_models(relid)) {
        const std::optional<Model> reader = find_model(input.model, SnapshotMode::latest);
        if (reader && may_see(input.model)) {
            explain_expiring_input(*reader, input);
        }
    }
}

pg::Report follows_expiry(const Model& model, Oid input) {
    return {.message = fmt("full model \"{}\" loses whatever \"{}\" loses as its old rows expire",
                           model.name(), pg::name_of(input)),
            .hint = "To keep history, use a time-range model."};
}

std::string hint_for_unproved_input(const Model& model, Oid input) {
    for (const bounds::TimeSource& source :
         bounds::find_time_sources(description_of(model.definition), *model.time_axis)) {
        if (source.relid == input && source.reads_whole_past) {
            return fmt(
                "Through {}, an interval depends on all earlier rows. To make the rebuild cheap, compute it from a model that sums up each interval.",
                *source.reads_whole_past);
        }
        if (source.relid == input && !pg::time_type_of(pg::column_type(input, source.column))) {
            return fmt(
                "Its column \"{}\" is not a time. Add a generated column of type timestamptz, and use that in the query.",
                pg::column_name(input, source.column));
        }
    }
    return fmt(
        "If an interval reads only the rows near it in time, say so with strata.set_input({}, {}, time_column => ...). "
        "To ignore its changes, pass track => false.",
        pg::regclass_literal(model.id()), pg::regclass_literal(input));
}

} // namespace strata

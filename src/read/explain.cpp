#include "read/explain.h"

#include "kinds/kind.h"
#include "model/access.h"
#include "model/distribution.h"
#include "query/insert_select.h"
#include "query/stored_query.h"
#include "read/verify.h"
#include "refresh/deltas.h"
#include "refresh/layered_build.h"
#include "refresh/patches.h"

namespace strata {
namespace {

using Lines = std::vector<std::string>;

void add_section(Lines& lines, const std::string& heading, const Lines& more) {
    lines.push_back(heading);
    for (const std::string& line : more) {
        lines.push_back("  " + line);
    }
}

// Adds the plans of the queries that a build would run on changed rows and for keys, each under a
// heading. Returns the owed intervals for which it would run the query as it is.
RangeSet explain_patches(const BuildPlan& plan, Lines& lines) {
    const auto add = [&](const std::string& heading, const Lines& more) {
        add_section(lines, heading, more);
    };
    RangeSet whole = (plan.owed - plan.patchable) | plan.keys.whole | plan.keys.all_keys;
    whole |= plan.deltas - explain_deltas(plan, add);
    if (const std::vector<KeyedIntervals>& calls = plan.keys.calls; !calls.empty()) {
        for (const Restricted& each : queries_for_keys(
                 plan, calls[0].keys, plan.query->batches_of(calls[0].intervals).front())) {
            add(calls.size() == 1 ? "By key:" : fmt("By key, the first of {} calls:", calls.size()),
                pg::explain(each.query, each.statement));
        }
    }
    return whole;
}

// How a layer changes is known only once it is built. So for a step that reads such a layer, the
// plan of its whole query shows the most that it may cost.
void explain_layers(const layers::LayeredQuery& layered, const BuildPlan& outline, Lines& lines) {
    std::vector<Oid> reached;
    int number = 0;
    for (const layers::Step& step : layered.steps) {
        Lines own;
        const std::unique_ptr<BuildPlan> plan = plan_step(step, outline, outline.marks);
        const bool is_whole = plan && !explain_patches(*plan, own).empty();
        if (is_whole ||
            std::ranges::any_of(reached, [&](Oid layer) { return step.reads(layer); })) {
            add_section(own, is_whole ? "Whole:" : "If its layers change, at most:",
                        pg::explain(step.query.copy_of_query()));
        }
        ++number;
        if (!own.empty()) {
            reached.push_back(step.model.id());
            add_section(lines, &step == &layered.rest() ? "The rest:" : fmt("Layer {}:", number),
                        own);
        }
    }
}

RangeSet explain_pending(const ModelState& state, Lines& lines) {
    BuildPlan plan = outline_build(state.model, state.outlook, state.ready());
    if (const auto layered = (plan.exact & plan.owed).empty()
                                 ? std::nullopt
                                 : layers::find_filled_layers(state.model, *plan.description)) {
        explain_layers(*layered, plan, lines);
        return {};
    }
    refine_plan(state.model, plan);
    return explain_patches(plan, lines);
}

} // namespace

std::vector<std::string> explain(Oid relid, std::optional<Instant> from,
                                 std::optional<Instant> to) {
    const ModelState state = open_to_run(relid);
    const Model& model = state.model;

    Range range = intervals_in(model, from, to);
    if (!from && !to) {
        range = core::only(std::max(state.outlook.ended().end - 1, model.lifetime().first));
    } else if (range.first == core::kBeforeAll) {
        range.first = std::min(model.lifetime().first, range.end - 1);
    } else if (range.end == core::kAfterAll) {
        range.end = std::max(state.outlook.ended().end, range.first + 1);
    }

    std::vector<std::string> lines;
    as_owner(model.definition, [&] {
        check_stored_query(model);
        pg::with_scratch([&] {
            const RangeSet whole = from || to ? RangeSet(range) : explain_pending(state, lines);
            if (!lines.empty() && whole.empty()) {
                return;
            }
            if (!lines.empty()) {
                lines.emplace_back("Whole:");
            }
            const std::string indent = lines.empty() ? "" : "  ";
            range = whole.empty() ? range : whole.ranges().front();
            for (const std::string& line : is_distributed(model)
                                               ? pg::explain(insert_statement(model, range))
                                               : Kind::of(model.definition).explain(model, range)) {
                lines.push_back(indent + line);
            }
        });
    });
    return lines;
}

} // namespace strata

#include "read/live_read.h"

#include "catalog/fingerprints.h"
#include "keys/exactness.h"
#include "model/access.h"
#include "pg/class_rows.h"
#include "pg/inherits.h"
#include "pg/locks.h"
#include "pg/moment.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "query/descriptions.h"
#include "query/stored_query.h"
#include "refresh/layered_build.h"

extern "C" {
#include <storage/lmgr.h>
#include <utils/acl.h>
}

namespace strata {
namespace {

constexpr core::Period kNever{core::kDistantFuture, core::kDistantPast};

// TRUNCATE, a rewrite, a swap, ATTACH and DETACH all show to older snapshots. The marks that those
// snapshots see then do not tell the whole difference.
bool is_as_in_snapshot(Oid table) {
    std::vector<Oid> children = pg::committed_children(table);
    std::vector<Oid> earlier = pg::children_in_snapshot(table);
    std::ranges::sort(children);
    std::ranges::sort(earlier);
    return !pg::has_new_files(table) && children == earlier &&
           std::ranges::all_of(children, is_as_in_snapshot);
}

// A trigger is not run on computed rows, and the reader's query is to see what it makes of them.
// SELECT on a full model is for its stored rows alone, until its owner makes a live view.
bool is_live_for(const Model& upstream, const Model& reader) {
    if (upstream.traits().accumulates || pg::is_distributed(upstream.id()) ||
        may_alter_new_rows(upstream)) {
        return false;
    }
    if (upstream.time_axis) {
        return !reader.time_axis; // which computes just those intervals of it that it needs
    }
    const Oid role = pg::owner_of(reader.id());
    const Oid owner = pg::owner_of(upstream.id());
    return pg::call([&] { return has_privs_of_role(role, owner); }) ||
           !catalog::live_views_of(upstream.id()).empty();
}

Difference difference_by(const BuildPlan& plan) {
    Scope scope = compute(plan).scope;

    // An address tells a row only within one table, and a partition may have partitions of its own.
    if (std::ranges::any_of(scope.patches, [](const Patch& patch) {
            return pg::relation_kind(patch.leaf.table) != RELKIND_RELATION;
        })) {
        return {.whole = plan.owed};
    }
    return {.whole = scope.whole, .patches = std::move(scope.patches)};
}

// A build that drops the layers holds their locks until it commits, and is not waited for.
std::optional<layers::LayeredQuery> layers_to_read(const Model& model, const BuildPlan& outline) {
    const auto record = catalog::find_layers(model.id(), SnapshotMode::statement);
    const auto is_free = [](Oid table) {
        return pg::call([&] { return ConditionalLockRelationOid(table, AccessShareLock); });
    };
    return record && !record->tables.empty() && record->digest == outline.digest &&
                   std::ranges::all_of(record->tables, is_free)
               ? layers::open_layers(model, *outline.description, *record)
               : std::nullopt;
}

Difference difference_of_step(const layers::Step& step, const BuildPlan& outline) {
    const std::unique_ptr<BuildPlan> plan = plan_step(step, outline, outline.marks);
    Difference difference = plan ? difference_by(*plan) : Difference{};
    if (!difference.whole.empty()) {
        difference.rows = rows_of_query(
            step.model, outline.focus->narrow(step.query.copy_of_query()), SnapshotMode::statement);
    }
    return difference;
}

// The reader's conditions are on the model's columns, and so concern only the rest.
Difference difference_through(const layers::LayeredQuery& query, BuildPlan& outline,
                              LiveInputs& inputs) {
    for (const layers::Step& layer : query.layers()) {
        const Focus all;
        const pg::Override<const Focus*> unfocused(outline.focus, &all);
        const std::size_t known = inputs.marks.size();
        inputs.add(layer.model, difference_of_step(layer, outline));
        if (inputs.marks.size() > known) {
            outline.marks.push_back(inputs.marks.back());
        }
    }
    return difference_of_step(query.rest(), outline);
}

} // namespace

LiveRead::LiveRead()
    : staleness_([this](const Model& reader) -> const LiveInputs& { return inputs_of(reader); }) {
}

// A full model does without the assessor, which looks at its sources.
const Model& LiveRead::model(Oid relid) {
    pg::lock_relation(relid, AccessShareLock);
    if (pg::relation_kind(relid) == RELKIND_PARTITIONED_TABLE) {
        holds_for_ = kNever;
        return staleness_.state(relid).model;
    }
    if (!full_models_.contains(relid)) {
        full_models_.emplace(relid, load_model(relid, SnapshotMode::statement));
    }
    return full_models_.at(relid);
}

Difference LiveRead::difference_of(const Model& model, const RangeSet& to_patch,
                                   const Focus& focus) {
    if (!model.time_axis) {
        return difference_of_full(model, focus);
    }
    const RangeSet swapped = swapped_intervals(
        model, model.hears_every_change() ? to_patch & unsealed(model) : RangeSet());
    const RangeSet patchable =
        (staleness_.marked(model.id()) & model.ledger.exact.keys() & to_patch) - swapped;
    Difference difference =
        patchable.empty() ? Difference{}
                          : patch(model, staleness_.state(model.id()).outlook, patchable, focus);
    difference.whole |= (staleness_.of(model.id()) | swapped) - patchable;
    return difference;
}

Difference LiveRead::difference_of_full(const Model& model, const Focus& focus) {
    const core::Ledger& ledger = model.ledger;
    if (!model.hears_every_change() || !ledger.exact.at(kWhole.first) ||
        are_marks_in_doubt(model) || pg::has_new_files(model.id())) {
        return {.whole = kWhole};
    }
    core::Outlook outlook;
    outlook.lifetime = kWhole;
    outlook.horizon = kWhole.end;
    outlook.clock = pg::transaction_start();
    if (ledger.owed(outlook).empty() && capture::marks_of(model.id()).empty() &&
        inputs_of(model).marks.empty()) {
        holds_for_ = {std::max(holds_for_.from, ledger.clock.value_or(core::kDistantPast)),
                      std::min(holds_for_.to, ledger.clock_due)};
        return {};
    }
    holds_for_ = kNever;
    return patch(model, outlook, kWhole, focus);
}

// A build that is under way in this backend may have written rows, and not yet consumed their
// marks. After any error the query is run, so that only its own errors reach the reader.
Difference LiveRead::patch(const Model& model, const core::Outlook& outlook,
                           const RangeSet& intervals, const Focus& focus) {
    const auto fingerprints = catalog::find_fingerprints(model.id(), SnapshotMode::statement);
    if (pg::is_in_moment() || upkeep_of(model.definition) == core::Upkeep::whole ||
        (fingerprints && fingerprints->outdated_since)) {
        return {.whole = intervals};
    }
    LiveInputs inputs = inputs_of(model);
    std::optional<Difference> found;
    const auto plan_and_compute = [&] {
        check_stored_query(model);
        discard_folded_calls(model.definition);
        BuildPlan plan = outline_build(model, outlook, intervals);
        plan.exact = plan.exact & intervals;
        if (plan.exact.empty()) {
            return;
        }
        plan.focus = &focus;
        plan.marks.insert(plan.marks.end(), inputs.marks.begin(), inputs.marks.end());
        if (const std::optional<layers::LayeredQuery> layered = layers_to_read(model, plan)) {
            found = difference_through(*layered, plan, inputs);
        } else {
            refine_plan(model, plan);
            found = difference_by(plan);
        }
    };
    const bool has_failed = pg::attempt([&] {
                                as_owner(model.definition, [&] { inputs.read(plan_and_compute); });
                            }).has_value();

    // The sources are looked at last, when all that was read of them is locked.
    return !has_failed && found &&
                   std::ranges::all_of(model.inputs, is_as_in_snapshot, &catalog::Input::input)
               ? std::move(*found)
               : Difference{.whole = intervals};
}

pg::Spool LiveRead::rows_of(const Model& model, const RangeSet& intervals, const Focus& focus) {
    if (model.time_axis) {
        return compute_intervals(staleness_, model.id(), intervals, focus);
    }
    const LiveInputs& inputs = inputs_of(model);
    std::optional<pg::Spool> rows;
    as_owner(model.definition, [&] {
        check_stored_query(model);
        discard_folded_calls(model.definition);
        inputs.read([&] {
            Query* query = focus.narrow(description_of(model.definition).copy_of_query());
            rows = rows_of_query(model, query, inputs.snapshot());
        });
    });
    return rows.value();
}

// No upstream query is run for an owner who may not read its result.
const LiveInputs& LiveRead::inputs_of(const Model& reader) {
    if (const auto known = by_reader_.find(reader.id()); known != by_reader_.end()) {
        return known->second;
    }
    std::vector<const Model*> upstreams;
    for (const catalog::Input& input : reader.inputs) {
        if (catalog::is_model(input.input, SnapshotMode::statement) &&
            pg::relation_kind(input.input) != '\0' && is_live_for(model(input.input), reader)) {
            upstreams.push_back(&model(input.input));
        }
    }
    if (!upstreams.empty()) {
        as_owner(reader.definition, [&] {
            check_stored_query(reader);
            const Description& query = description_of(reader.definition);
            pg::check_privileges(query.query());
            upstreams.resize(can_read_live(query) ? upstreams.size() : 0);
        });
    }
    LiveInputs inputs;
    for (const Model* upstream : upstreams) {
        inputs.add(as_input(*upstream));
    }
    return by_reader_[reader.id()] = std::move(inputs);
}

const LiveInputs& LiveRead::as_input(const Model& upstream) {
    if (const auto known = by_upstream_.find(upstream.id()); known != by_upstream_.end()) {
        return known->second;
    }
    LiveInputs input;
    Difference difference = difference_of(upstream, core::kAllIntervals, {});
    if (!difference.whole.empty() && !difference.rows) {
        difference.rows = rows_of(upstream, difference.whole, {});
    }
    if (!difference.empty()) {
        holds_for_ = kNever;
        as_owner(upstream.definition, [&] { input.add(upstream, difference); });
    }
    return by_upstream_[upstream.id()] = std::move(input);
}

} // namespace strata

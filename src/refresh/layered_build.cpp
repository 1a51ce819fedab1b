#include "refresh/layered_build.h"

#include "capture/rows.h"
#include "catalog/log.h"
#include "core/layers.h"
#include "keys/captured_rows.h"
#include "keys/exactness.h"
#include "layers/filling.h"
#include "pg/diff.h"
#include "pg/fixed_clock.h"
#include "pg/moment.h"
#include "pg/relation.h"
#include "pg/time.h"
#include "query/stored_query.h"
#include "refresh/log_entries.h"
#include "storage/layer_tables.h"

#include <numeric>

namespace strata {
namespace {

using core::LayerTask;
using layers::Step;

std::unique_ptr<BuildPlan> plan_with(const Step& step, const BuildPlan& outline, bool is_exact,
                                     std::vector<capture::Mark> marks) {
    auto plan = std::make_unique<BuildPlan>(BuildPlan{.owed = kWhole,
                                                      .marks = std::move(marks),
                                                      .clock = outline.clock,
                                                      .focus = outline.focus,
                                                      .description = &step.query,
                                                      .digest = step.digest,
                                                      .exact = is_exact ? kWhole : RangeSet()});
    refine_plan(step.model, *plan);
    return plan;
}

class LayerPass {
public:
    LayerPass(const Model& model, const BuildPlan& outline, LayeredBuild& result)
        : model_(model), outline_(outline), result_(result), marks_(outline.marks) {}

    // Returns false, having written nothing, if the layers do not fit the query any more.
    bool follow(const catalog::Layers& record) {
        result_.query = layers::open_layers(model_, *outline_.description, record);
        if (!result_.query) {
            return false;
        }
        for (const Step& layer : result_.query->layers()) {
            pg::with_own_writes([&] { pg::with_scratch([&] { follow_into(layer); }); });
        }
        pg::with_own_writes(
            [&] { compute_rest(plan_step(result_.query->rest(), outline_, marks_)); });
        return true;
    }

    void fill(catalog::Layers& record) {
        drop_layers(model_.id());
        result_.query = layers::fill_layers(model_, *outline_.description, record,
                                            [&](const Step& layer) { return first_rows(layer); });
        if (result_.query) {
            extent_ = core::Extent::whole;
            pg::with_own_writes(
                [&] { compute_rest(plan_with(result_.query->rest(), outline_, false, {})); });
        }
    }

private:
    Computed compute_step(const Step& step, const BuildPlan& plan) {
        Computed computed = compute(plan);
        if (!computed.scope.whole.empty()) {
            computed.rows =
                rows_of_query(step.model, step.query.copy_of_query(), SnapshotMode::statement);
        }
        if (step.reads_source() && !computed.scope.all().empty()) {
            extent_ = std::max(extent_.value_or(core::Extent::delta), computed.scope.extent_at(0));
        }
        error_ = error_ ? error_ : computed.error;
        return computed;
    }

    pg::Spool first_rows(const Step& layer) {
        const std::unique_ptr<BuildPlan> plan = plan_with(layer, outline_, false, {});
        const Computed computed = compute_step(layer, *plan);
        store_partials(layer.model, computed);
        computed.trial.conclude(computed.scope);
        return computed.rows                    ? *computed.rows
               : computed.scope.patches.empty() ? pg::Spool(layer.model.columns().row())
                                                : computed.scope.patches.front().delta.added;
    }

    void follow_into(const Step& layer) {
        const std::unique_ptr<BuildPlan> plan = plan_step(layer, outline_, marks_);
        if (!plan) {
            return;
        }
        const Model& model = layer.model;
        const Computed computed = compute_step(layer, *plan);
        store_partials(model, computed);
        const Delta delta =
            computed.scope.patches.empty() ? Delta(model) : computed.scope.patches.front().delta;
        if (computed.rows) {
            delta.added.fill([&](pg::RowSink come) {
                const auto stored = [&](pg::RowSink sink) {
                    read_stored(model, kWhole, SnapshotMode::statement, sink);
                };
                delta.removed.fill([&](pg::RowSink gone) {
                    pg::diff(*computed.rows, stored, delta.removed.columns(), gone, come);
                });
            });
        }
        if (delta.size() > 0) {
            write_to_layer(model.id(), delta.removed, delta.added);
            marks_.push_back(mark_for(model, delta));
        }
        computed.trial.conclude(computed.scope);
    }

    // A build that has changed no more than layers is still a build, and is logged as one.
    void compute_rest(std::unique_ptr<BuildPlan> plan) {
        result_.plan_of_rest = std::move(plan);
        Computed& computed = result_.computed.emplace(
            result_.plan_of_rest ? compute_step(result_.query->rest(), *result_.plan_of_rest)
                                 : Computed{.dismissed = kWhole});
        if (extent_ && computed.scope.all().empty()) {
            computed.dismissed = {};
            computed.scope.patched = computed.scope.untouched = computed.with_partials = kWhole;
        }
        computed.scope.extent_of_inputs = extent_.value_or(core::Extent::delta);
        computed.unreached.clear();
        computed.error = error_;
    }

    const Model& model_;
    const BuildPlan& outline_;
    LayeredBuild& result_;
    std::vector<capture::Mark> marks_;   // the model's own, and one for each layer that has changed
    std::optional<core::Extent> extent_; // the coarsest with which a user's input has been read
    std::optional<pg::Report> error_;    // the first that made a step go whole
};

std::optional<core::LayerHistory> history_of(const Model& model,
                                             const std::optional<catalog::Layers>& record) {
    if (!record) {
        return std::nullopt;
    }
    double rows = 0;
    for (const Oid table : record->tables) {
        rows += pg::relation_kind(table) == '\0' ? 0 : pg::estimated_rows(table);
    }
    return core::LayerHistory{.has_layers = !record->tables.empty(),
                              .is_outgrown =
                                  !record->sizes.empty() &&
                                  core::has_outgrown(record->sizes, layers::sizes_of_inputs(model)),
                              .unused_fills = record->unused_fills,
                              .builds_to_skip = record->builds_to_skip,
                              .rows = rows};
}

// Counts the builds that are to go without layers. After the last, they are chosen again.
void skip_build(catalog::Layers record) {
    if (record.builds_to_skip == 1) {
        catalog::erase_layers(record.model);
    } else if (record.builds_to_skip-- > 0) {
        catalog::save_layers(record);
    }
}

void take_task(LayerTask task, const Model& model, const BuildPlan& outline,
               std::optional<catalog::Layers> record, LayeredBuild& result) {
    if (task == LayerTask::follow && LayerPass(model, outline, result).follow(*record)) {
        if (std::exchange(record->unused_fills, 0) != 0) {
            catalog::save_layers(*record);
        }
        return;
    }
    catalog::Layers renewed{.model = model.id(), .digest = *outline.digest};
    if (task == LayerTask::put_off) {
        drop_layers(model.id());
        renewed.unused_fills = record->unused_fills;
    } else {
        LayerPass(model, outline, result).fill(renewed);
        renewed.unused_fills = !result.computed ? 0 : record ? record->unused_fills + 1 : 1;
    }
    catalog::save_layers(renewed);
    result.has_new_record = true;
}

void give_up_layers(const Model& model, const BuildPlan& outline, pg::Report error,
                    Instant started_at) {
    drop_layers(model.id());
    catalog::save_layers({.model = model.id(),
                          .digest = *outline.digest,
                          .builds_to_skip = core::kBuildsAfterFailedLayer});
    error.message = "could not build through layers, and so built whole: " + error.message;
    catalog::append_log(model.id(), {log_entry(model, kWhole, started_at, error)});
}

} // namespace

capture::Mark mark_for(const Model& model, const Delta& delta) {
    capture::Shape shape{model.id(), model.id(), std::vector<AttrNumber>(model.columns().count())};
    std::iota(shape.columns.begin(), shape.columns.end(), 1);
    std::string bytes = capture::header_for(shape, delta.added.columns());
    bool fits = true;
    const auto append = [&](TupleTableSlot* old_row, TupleTableSlot* new_row) {
        capture::append_change(bytes, shape, old_row, new_row);
        fits = bytes.size() <= std::size_t{1024} * work_mem;

        return fits;
    };
    delta.removed([&](TupleTableSlot* row) { return append(row, nullptr); });
    delta.added([&](TupleTableSlot* row) { return append(nullptr, row); });
    return {.input = model.id(),
            .cause = {model.id(), true},
            .intervals = kWhole,
            .capture = -static_cast<std::int64_t>(model.id()),
            .bytes = static_cast<int>(bytes.size()),
            .is_drafted = false,
            .held = fits ? std::make_shared<const std::string>(std::move(bytes)) : nullptr};
}

std::unique_ptr<BuildPlan> plan_step(const Step& step, const BuildPlan& outline,
                                     const std::vector<capture::Mark>& marks) {
    std::vector<capture::Mark> own;
    std::ranges::copy_if(marks, std::back_inserter(own),
                         [&](const capture::Mark& mark) { return step.reads(mark.input); });
    const bool has_time_passed =
        step.query.clock().is_read() && step.model.ledger.clock != outline.clock;
    return own.empty() && !has_time_passed ? nullptr
                                           : plan_with(step, outline, true, std::move(own));
}

LayeredBuild compute_through_layers(const Model& model, const BuildPlan& outline) {
    std::optional<catalog::Layers> record = catalog::find_layers(model.id());
    const core::Upkeep upkeep = upkeep_of(model.definition);
    if (!outline.digest || upkeep == core::Upkeep::whole ||
        !core::allows_layers(model.definition.upkeep)) {
        if (record) {
            drop_layers(model.id());
        }
        return {};
    }
    if (record && record->digest != *outline.digest) {
        record.reset();
    }
    const std::optional<core::LayerHistory> history = history_of(model, record);
    const bool is_bulk =
        history && core::are_dear_to_fill(*history) && is_bulk_change(model, outline.marks);
    const LayerTask task =
        core::choose_layer_task(upkeep, history, !outline.exact.empty() && !is_bulk);
    if (task == LayerTask::none) {
        skip_build(*record);
        return {};
    }

    LayeredBuild result;
    const Instant started_at = pg::clock_now();
    if (const std::optional<pg::Report> error = pg::attempt([&] {
            pg::with_clock(outline.clock, [&] { take_task(task, model, outline, record, result); });
        })) {
        give_up_layers(model, outline, *error, started_at);
        return {.has_failed = true};
    }
    if (result.computed) {
        result.computed->query_micros = pg::clock_now() - started_at;
    }
    return result;
}

} // namespace strata

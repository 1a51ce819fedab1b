#include "core/layers.h"

#include <algorithm>

namespace strata::core {
namespace {

// In the planner's units. A query that costs less takes about as long as keeping a layer does.
constexpr double kCostOfKeepingLayer = 500;

// Writing a row to a layer and to its indexes, and reading it back.
constexpr double kCostOfWritingRow = 0.08;
constexpr double kCostOfReadingRow = 0.02;

constexpr std::int64_t kPagesOfSmallInput = 16;
constexpr int kMostUnusedFills = 2;
constexpr double kRowsOfSmallLayers = 10'000;

} // namespace

bool calls_for(Cut cut, const LevelFacts& level) {
    if (level.owes_order) {
        return false;
    }
    const bool is_plain = !level.is_grouped && !level.relies_on_order;
    switch (cut) {
    case Cut::finer_groups:
        return level.is_grouped && level.needs_finer_groups;
    case Cut::groups:
        return level.is_grouped && !level.has_grouping_sets &&
               (!level.shows_groups || level.has_later_stage || level.has_limit ||
                level.has_moving_output);
    case Cut::keyed_rows:
        return is_plain && !level.has_moving_output &&
               (level.has_later_stage
                    ? level.has_common_key && (level.has_limit || !level.shows_key)
                    : level.has_limit && level.reads_source);
    case Cut::joined_rows:
        return is_plain && level.reads_source &&
               (level.has_moving_output ||
                (level.has_later_stage ? !level.has_common_key : level.hides_probes));
    case Cut::result:
        break;
    }
    return true;
}

bool is_worth_cutting(Upkeep upkeep, Estimate query) {
    return upkeep == Upkeep::finest || query.cost >= kCostOfKeepingLayer;
}

// A layer costs far more than its query if the query hands conditions down to that part. The
// planner's number of groups can be wrong by any factor, so only other rows are judged by estimate.
bool is_worth_filling(Upkeep upkeep, const LayerProspect& layer) {
    const bool is_of_groups = holds_groups(layer.cut);
    if (layer.is_query_followed && !is_of_groups) {
        return false;
    }
    const bool saves_work =
        layer.reads_source || layer.cut == Cut::result || layer.layer.cost >= kCostOfKeepingLayer;
    return upkeep == Upkeep::finest ||
           (saves_work && layer.layer.cost <= 3 * layer.query.cost &&
            (is_of_groups || layer.cut == Cut::result || is_worth_keeping(upkeep, layer)));
}

// Writing a layer may take as long as a build without it does. All the joined rows are read again
// at each change, so they must be cheaper to read than to join.
bool is_worth_keeping(Upkeep upkeep, const LayerProspect& layer) {
    const double rows = layer.layer.rows;
    return upkeep == Upkeep::finest ||
           ((rows - layer.query.rows) * kCostOfWritingRow <= layer.query.cost &&
            (layer.cut != Cut::joined_rows || 2 * rows * kCostOfReadingRow <= layer.layer.cost));
}

bool are_dear_to_fill(const LayerHistory& history) {
    return history.has_layers ? history.rows > kRowsOfSmallLayers : history.unused_fills > 0;
}

// Inputs that are reloaded before every refresh would have their layers filled for nothing.
LayerTask choose_layer_task(Upkeep upkeep, const std::optional<LayerHistory>& history,
                            bool is_exact) {
    if (!history || history->is_outgrown) {
        return LayerTask::fill;
    }
    if (history->builds_to_skip > 0 || (!history->has_layers && history->unused_fills == 0)) {
        return LayerTask::none;
    }
    if (is_exact) {
        return history->has_layers ? LayerTask::follow : LayerTask::fill;
    }
    const int most_fills = are_dear_to_fill(*history) ? 1 : kMostUnusedFills;
    return upkeep == Upkeep::finest || history->unused_fills < most_fills ? LayerTask::fill
                                                                          : LayerTask::put_off;
}

bool has_outgrown(const std::vector<std::int64_t>& then, const std::vector<std::int64_t>& now) {
    return !std::ranges::equal(then, now, [](std::int64_t before, std::int64_t after) {
        return after <= 2 * before + kPagesOfSmallInput;
    });
}

} // namespace strata::core

// Where a query is cut into layers, and whether a layer is worth keeping.
#pragma once

#include "core/batches.h"
#include "core/upkeep.h"

#include <cstdint>
#include <optional>
#include <vector>

namespace strata::core {

inline bool allows_layers(std::string_view upkeep) {
    return upkeep == "auto" || upkeep == "finest";
}

// What a layer holds of one level of a query. The rest of the level then reads the layer.
enum class Cut {
    finer_groups, // partial aggregates, of groups that are finer than the level's
    groups,       // its groups
    keyed_rows,   // all that it gives before ORDER BY and LIMIT, with the keys of its stages
    joined_rows,  // the rows of its FROM and WHERE, with the columns that its subqueries compare
    result,       // all that it gives, though that is recomputed whole
};

inline bool holds_groups(Cut cut) {
    return cut == Cut::finer_groups || cut == Cut::groups;
}

// The order in which a level's own cuts are tried. Each applies to what the earlier ones have left.
// Finer groups come twice, because one layer may stand for the subqueries that filter the rows,
// and the next for a DISTINCT aggregate.
constexpr Cut kCutsOfLevel[] = {Cut::finer_groups, Cut::finer_groups, Cut::groups, Cut::keyed_rows,
                                Cut::joined_rows};

struct LevelFacts {
    bool reads_source = false; // its FROM has a table that is no layer
    bool is_grouped = false;
    bool has_grouping_sets = false;
    bool needs_finer_groups = false; // a change cannot be merged into its own
    bool has_later_stage = false;    // a window, DISTINCT or a set operation
    bool has_common_key = false;     // those stages all keep the rows of some value apart
    bool has_limit = false;
    // A value in its output can change while its rows stay: the clock, an uncorrelated subquery.
    bool has_moving_output = false;
    // Whether the model's own rows show what it groups by, and the key of its later stages.
    bool shows_groups = false;
    bool shows_key = false;
    bool hides_probes = false; // they lack a column by which a subquery chooses the level's rows
    // A layer keeps no order. So it matters if the level takes its rows in the order in which they
    // come, or if a level above takes this one's so and this one does not sort them.
    bool relies_on_order = false;
    bool owes_order = false;
};

bool calls_for(Cut cut, const LevelFacts& level);

// What is known of a layer before it is kept.
struct LayerProspect {
    Cut cut;
    bool is_query_followed; // all that moves the uncut query already goes by key or delta
    bool reads_source;
    Estimate layer;
    Estimate query;
};

// Whether the query takes long enough to be worth any layer.
bool is_worth_cutting(Upkeep upkeep, Estimate query);

bool is_worth_filling(Upkeep upkeep, const LayerProspect& layer);

// Once the prospect has the number of rows that the layer has turned out to hold.
bool is_worth_keeping(Upkeep upkeep, const LayerProspect& layer);

// What a build knows of the layers that were chosen for its query.
struct LayerHistory {
    bool has_layers;
    bool is_outgrown;   // by the inputs
    int unused_fills;   // since a change was last followed through them
    int builds_to_skip; // since one of them failed
    double rows = 0;    // in all of them
};

enum class LayerTask {
    follow,  // take the pending changes through the layers
    fill,    // choose them, and fill them
    put_off, // drop them, until a build has changes that could be followed
    none,
};

// Whether filling the layers may take longer than the query does, or that is not known. A bulk
// change is then no use of them, since it writes them anew too.
bool are_dear_to_fill(const LayerHistory& history);

// A build is exact if every change since the last one has left its rows.
LayerTask choose_layer_task(Upkeep upkeep, const std::optional<LayerHistory>& history,
                            bool is_exact);

// Whether the inputs, whose sizes are in pages, have grown enough for the cuts to be chosen again.
bool has_outgrown(const std::vector<std::int64_t>& then, const std::vector<std::int64_t>& now);

// So many builds go without layers after one has failed.
constexpr int kBuildsAfterFailedLayer = 15;

} // namespace strata::core

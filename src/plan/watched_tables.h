// The tables whose old rows a time-range model's history comes from: its inputs, and those of the
// full models among them. A full model keeps no history, and so passes on any loss.
#pragma once

#include "model/model.h"

namespace strata {

struct WatchedTable {
    catalog::Input input; // of the model, or of a full model in between

    // The same with the time column and margins by which the model's intervals read it. The column
    // may be unproved, and is missing for a lookup table.
    catalog::Input timed = input;

    // The inputs by which its changes reach the model. The first is one of the model's own.
    std::vector<catalog::Input> ways{input};

    // Set if every interval depends on all its earlier rows, as in a running total: its column that
    // is compared with their time.
    AttrNumber whole_past = 0;

    // Whether the model's time comes from it, so that the model's rows show how far back it went.
    bool gives_time = true;

    // Whether it is a full model that takes its time from another of these tables.
    bool defers = false;
};

// To be called as the model's owner.
std::vector<WatchedTable> watched_tables(const Model& model);

// The rest may be called as anyone.

// Whether every interval depends on all the input's earlier rows, also through full models, unless
// set_input() says otherwise.
bool reads_whole_past(const Model& model, const catalog::Input& input);

// If so, what the last build knew of the input. This needs no query, and takes no lock.
const core::Holding* recorded_past(const Model& model, const catalog::Input& input);

// The error for a model that has lost some of that past, with the remedies.
pg::Report lost_past(const Model& model, Oid table);

} // namespace strata

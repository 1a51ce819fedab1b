// A model's query as its layers and the rest.
//
// Each of these is a full model, though only in memory, whose inputs are the tables that its own
// query reads. So keys, deltas and moving bounds serve it as they serve any model.
//
// To be used as the model's owner.
#pragma once

#include "catalog/layers.h"
#include "layers/cuts.h"
#include "model/model.h"

#include <deque>
#include <functional>
#include <optional>

namespace strata::layers {

struct Step {
    Model model; // of the layer's table; for the rest, of the user's own
    const Description& query;
    std::int64_t digest;

    bool reads(Oid table) const;

    // Whether it reads one of the user's own inputs, and not just layers.
    bool reads_source() const;
};

// The digest is that of the model's whole query.
Step make_step(const Model& model, std::int64_t digest, Oid table, const Description& query);

struct LayeredQuery {
    std::deque<Step> steps{}; // each after those that it reads, and so the rest last

    const Step& rest() const { return steps.back(); }
    std::vector<std::reference_wrapper<const Step>> layers() const {
        return {steps.begin(), steps.end() - 1};
    }
};

// What a candidate is known by in the catalog.
std::int64_t digest_of_candidate(const Candidate& candidate);

// Cuts the query as the record says, which must name some layers. Nothing if they no longer fit,
// or have been truncated since the snapshot.
std::optional<LayeredQuery> open_layers(const Model& model, const Description& query,
                                        const catalog::Layers& record);

// The same for whoever only looks, with the record that the active snapshot sees.
std::optional<LayeredQuery> find_filled_layers(const Model& model, const Description& query);

} // namespace strata::layers

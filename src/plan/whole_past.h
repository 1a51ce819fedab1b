// Models that depend on the whole past of an input, as a running total does.
//
// No interval of such a model can be built once the input has lost its oldest rows. Each build
// finds these inputs in the query, and records in the ledger how far back they go. So whoever only
// looks at the model needs no query, and takes no lock on its inputs.
#pragma once

#include "analysis/past.h"
#include "model/model.h"

namespace strata {

// The inputs whose whole past the query reads, also through full models, less those for which
// set_input() says otherwise. To be called as the model's owner.
std::vector<analysis::TimeSource> whole_past_inputs(const Model& model);

// Whether the input is one of those. To be called as anyone.
bool reads_whole_past(const Model& model, const catalog::Input& input);

// How far back the input's own query reads, if it is a full model and no margin is declared for it.
core::Span hidden_margin(const Model& model, const catalog::Input& input);

// What the last build recorded, if the input was one of those.
std::optional<core::Past> recorded_past(const Model& model, const catalog::Input& input);

// The error for a model that has lost some of that past, with the remedies.
pg::Report lost_past(const Model& model, Oid input);

} // namespace strata

// Sealed intervals stay sealed when a model comes to read other relations.
//
// A seal is normally derived from an input's frontier, and so would go with that input. But the
// relation that follows it, such as a copy, may well lack the same old rows and not say so.
#pragma once

#include "model/model.h"

namespace strata {

// Those of `inputs` that `others` lack, or read by another time column.
std::vector<catalog::Input> inputs_not_in(std::vector<catalog::Input> inputs,
                                          const std::vector<catalog::Input>& others);

// The built intervals that the frontiers of these inputs seal.
RangeSet sealed_by(const Model& model, const std::vector<catalog::Input>& inputs);

// Puts the `earlier` seals on record in the model's ledger, and leaves to the inputs that have
// `arrived` whatever their own frontiers seal.
void keep_seals(Model& model, const RangeSet& earlier, const std::vector<catalog::Input>& arrived);

// For a model with new inputs. A full one will take on their frontier, and pass it to its readers.
void keep_seals_of_readers(const Model& model);

// For a model that is about to lose its query, and perhaps its inputs.
void keep_all_seals(Oid relid);

} // namespace strata

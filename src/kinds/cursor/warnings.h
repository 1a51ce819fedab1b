// What a cursor model says when its source may give rows below the floor, where it does not look.
// These run as the model's owner.
#pragma once

#include "core/floor.h"
#include "model/model.h"
#include "pg/rows.h"

namespace strata {

// For a new query: warns of each way in which its rows can turn up out of the cursor's order.
void warn_of_late_rows(const Model& model, const Description& query);

// The overlap for a new model that is given none: some minutes for a time that the server does not
// stamp, since it is read from a clock a while before its transaction begins.
std::optional<std::string> default_overlap(const Model& model);

// A sign that the source may have started again from lower values.
struct Restart {
    std::string sign;    // as a sentence
    std::string through; // the highest value that it can have reached since
    bool is_certain = false;
};

// For a refresh that has read `fresh` from the floor on. Notes the cursor's sequence in the ledger.
std::optional<Restart> suspect_restart(Model& model, const core::CursorValue& floor,
                                       pg::Spool fresh);

} // namespace strata

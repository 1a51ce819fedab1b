// One relation taking the place of another: its name, its belongings and the views that read it.
//
// A reader who waits for the old relation looks its name up again, and finds the new one. A view
// has the old one's OID, so whoever reads a view must be made to wait before reading its rule.
#pragma once

#include <set>

#include "define/belongings.h"

namespace strata {

// Takes ACCESS EXCLUSIVE in a reader's order: the views on the relation, outermost first, then it.
void lock_with_views(Oid relid);

// Drops the old relation, which is locked that way. The successor has its owner and schema.
// `renames` are those of indexes_and_constraints(). Views in `doomed` are left selecting NULLs.
void take_place(Oid old, Oid successor, const std::vector<Belonging>& renames = {},
                const std::set<Oid>& doomed = {});

} // namespace strata

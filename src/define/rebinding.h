// Letting go of what a view reads, and binding the view again once that has changed.
//
// A view holds OIDs, column numbers and types, so PostgreSQL refuses to drop or retype what it
// reads. In between, the view selects only NULLs, and its query is kept as text. It stays the same
// relation, with its grants and its dependents. Both steps belong in one transaction.
#pragma once

#include "model/model.h"
#include "pg/dependencies.h"

namespace strata {

struct UnboundView {
    Oid view;
    std::string text; // as PostgreSQL prints it

    // Set if the view holds a model's query or one of its audits.
    Oid model = InvalidOid;

    // Whether the model's query, as it was typed, still meant what the view held.
    bool is_as_typed = false;

    pg::Objects columns{}; // that it read
};

// The views and materialized views that name the relation or its row type; or only that column.
std::vector<Oid> views_on(Oid relid, std::optional<int> column = std::nullopt);

// The model whose query or audit the view holds, or InvalidOid.
Oid model_of_view(Oid view);

// The model's query as it must be written now. Nothing if its own text still means that query.
std::optional<std::string> text_after_rename(const Model& model);

// A text that gives the model's present query and columns: its own, if that still does.
std::string text_in_force(const Model& model);

// Takes ACCESS EXCLUSIVE on the view, and the work lock of its model.
UnboundView unbind(Oid view);

// Refuses a user's view that would not give the same columns. A model in that case is widened if
// it can be; or else it needs a reshape, or loses the audit, and says so. `has_retyped` says that a
// column has got another type.
void rebind(const UnboundView& unbound, bool has_retyped);

} // namespace strata

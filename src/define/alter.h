// Changing a model's options and query.
#pragma once

#include "model/model.h"
#include "pg/session.h"

namespace strata {

struct Redefinition {
    bool has_query = false; // the wanted query is to be parsed, even if its text is the old one's
    bool forward_only = false;  // neither a new query nor the start of tracking makes anything owed
    bool asks_to_track = false; // the call says track => true
};

// Gives a locked model the wanted options and query. What is already so changes nothing.
void redefine(Model& model, catalog::Definition wanted, Redefinition how);

// Whether the columns that a query's text gives begin with the model's own.
bool has_room_for(const Model& model, const std::string& text, TupleDesc given);

// Refuses columns that do not begin with the model's own, and adds the further ones to its table.
void fit_columns(const Model& model, TupleDesc given);

// `edit` turns the model's definition into the wanted one.
void alter_model(Oid relid, Redefinition how, pg::FunctionRef<void(catalog::Definition&)> edit);

void set_upkeep(Oid relid, const std::string& upkeep);

// The manual's recipes pass a model its own text, from whatever connection. Names in that are
// looked up where they were found before, and only then in the caller's schemas. Its dates and
// other literals are read as they were then.
pg::Settings settings_for_text(const catalog::Definition& definition, const std::string& text);

} // namespace strata

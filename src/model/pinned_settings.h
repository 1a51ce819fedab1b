// The settings under which a model's query runs, so that its rows do not depend on the session that
// refreshes it.
//
// The built-in settings that change what a query gives, such as DateStyle, are pinned: they keep
// the values that they had when the query was defined. Any other that the query reads is shared: it
// has the value that the server or the database gives it. Only its name is stored.
#pragma once

#include <set>

#include "catalog/records.h"
#include "pg/session.h"

namespace strata {

// The first three write to the catalog, under the model's work lock.

// Stores this session's values.
void pin_settings(Oid model);

// The same, unless it has some. A model made by 0.1.0 has none until its first refresh.
void pin_missing_settings(Oid model);

// By name, with whether a policy reads it. A name that ends in kAnySetting stands for all custom
// settings that begin so: an extension's, or by itself any, for a name that is computed.
using SharedSettings = std::map<std::string, bool>;
constexpr const char* kAnySetting = "*";

// With those that the server or the database gives a value in the place of each kAnySetting.
std::set<std::string> names_of(const SharedSettings& settings);

void save_shared_settings(Oid model, const SharedSettings& settings);

// Whether a setting that a query reads is shared. The name is in lower case.
bool is_shared_setting(const std::string& name);

bool has_shared_settings(Oid model);

// The error for a model with a shared setting that the server and the database give no value.
std::optional<pg::Report> find_unset_setting(Oid model);

// All that this session has to set.
pg::Settings settings_for_query(const catalog::Definition& definition);

} // namespace strata

// Adding and dropping a model's audits. query/auditor.h describes how they are stored and run.
#pragma once

#include "model/model.h"

namespace strata {

void add_audit(Oid relid, const std::string& name, const std::string& query, bool blocking);
void drop_audit(Oid relid, const std::string& name);

// Defines an audit of a locked model from its text again, on behalf of the owner.
void renew_audit(Model& model, const catalog::Audit& audit);

} // namespace strata

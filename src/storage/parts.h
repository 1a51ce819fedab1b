// The relations that belong to a model: its partitions, its history, and the views that hold its
// query and audits. They share its owner and schema, and are no way around its privileges.
#pragma once

#include "model/model.h"

namespace strata {

std::vector<Oid> parts_of(const catalog::Definition& definition);

// The model that a table is, or is a partition or the history of; else InvalidOid.
Oid model_of_table(Oid table);

// Gives a part the model's owner and schema, takes away its grants, and shuts it to everyone
// else if the model has row security.
void sync_part(Oid part, Oid model);

void give_to_owner_of(Oid relid, Oid model);
void revoke_grants(Oid relid);
void require_same_owner(Oid model, Oid part);

} // namespace strata

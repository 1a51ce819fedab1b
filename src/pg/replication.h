// Who else follows this database's changes.
#pragma once

namespace strata::pg {

// Whether a logical replication slot decodes them, with or without a publication.
bool has_logical_slot();

// Whether a standby is streaming them.
bool has_standby();

} // namespace strata::pg

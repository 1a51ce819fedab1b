// Reading a model's past versions and the changes between them, as far as the current user's
// privileges and row security allow. publish/history_writer.h describes what is stored.
#pragma once

#include "model/model.h"
#include "pg/rows.h"

namespace strata {

std::optional<std::int64_t> oldest_version(const Model& model);

std::int64_t version_at(Oid relid, Instant time);

void read_as_of(Oid relid, std::int64_t version, pg::RowSink sink);

// Gives the sink the model's columns followed by the version and the diff, both bigint.
void read_changes(Oid relid, std::optional<std::int64_t> after_version, pg::RowSink sink);

} // namespace strata

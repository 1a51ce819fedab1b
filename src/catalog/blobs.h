// Strings of bytes in an unlogged table, cut into parts that fit in a page. So the table needs no
// TOAST table, which pg_read_all_data could read.
#pragma once

#include "pg/session.h"

namespace strata::catalog {

// A table of such strings, each known by a relation and a number.
class Blobs {
public:
    explicit constexpr Blobs(const char* table, const char* relation_column)
        : table_(table), relation_column_(relation_column) {}

    // Starts a string, or lengthens one that has so many parts. Does nothing if the transaction has
    // dropped the extension.
    void add(Oid relation, std::int64_t id, std::string_view bytes, int earlier_parts = 0) const;

    // The same in place of any earlier string, whose room is then used again without a vacuum. An
    // empty one is not stored. The caller must be the only writer.
    void replace(Oid relation, std::int64_t id, std::string_view bytes) const;

    // Nothing if there is none, as after a crash or a restore, or on a standby.
    std::optional<std::string> find(Oid relation, std::int64_t id, pg::SnapshotMode snapshot) const;

    // Looks at those whose numbers lie in [from, up_to].
    void erase_if(Oid relation, std::int64_t from, std::int64_t up_to, pg::SnapshotMode snapshot,
                  pg::FunctionRef<bool(std::int64_t)> is_unwanted) const;
    void erase_all(Oid relation) const;

private:
    const char* table_;
    const char* relation_column_;
};

// Captured rows by input and capture, and partial aggregates by model and interval.
constexpr Blobs kCaptures("catalog_captures", "input");
constexpr Blobs kPartials("catalog_partials", "model");

} // namespace strata::catalog

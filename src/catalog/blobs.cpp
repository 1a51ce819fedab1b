#include "catalog/blobs.h"

#include "catalog/table.h"

extern "C" {
#include <access/xlog.h>
}

namespace strata::catalog {
namespace {

constexpr std::size_t kBytesPerPart = 8'000;

Layout layout_of_blobs(const char* table, const char* relation_column, bool with_data) {
    Layout layout{
        table,
        3,
        {{relation_column, REGCLASSOID, false}, {"id", INT8OID, false}, {"part", INT4OID, false}}};
    if (with_data) {
        layout.columns.push_back({"data", TEXTOID, false});
    }
    return layout;
}

// An old snapshot keeps every version of a string that each refresh replaces. A backward scan meets
// the newest first, and can stop there if the string has one part, as most have.
Search parts_of(const Layout& keys, Search search) {
    Search last = search;
    last.backward = true;
    last.limit = 1;
    const std::vector<Row> rows = read_rows(keys, last);
    return !rows.empty() && std::get<std::int64_t>(rows[0][2]) == 0 ? last : search;
}

} // namespace

void Blobs::add(Oid relation, std::int64_t id, std::string_view bytes, int earlier_parts) const {
    const Layout layout = layout_of_blobs(table_, relation_column_, true);
    for (std::int64_t part = 0; part * kBytesPerPart < bytes.size(); ++part) {
        append_row(layout, {std::int64_t{relation}, id, earlier_parts + part,
                            std::string(bytes.substr(part * kBytesPerPart, kBytesPerPart))});
    }
}

void Blobs::replace(Oid relation, std::int64_t id, std::string_view bytes) const {
    std::vector<Row> parts;
    for (std::int64_t part = 0; part * kBytesPerPart < bytes.size(); ++part) {
        parts.push_back({std::int64_t{relation}, id, part,
                         std::string(bytes.substr(part * kBytesPerPart, kBytesPerPart))});
    }
    replace_rows(layout_of_blobs(table_, relation_column_, true),
                 parts_of(layout_of_blobs(table_, relation_column_, false),
                          {.relation = relation, .from = id, .up_to = id}),
                 parts);
}

std::optional<std::string> Blobs::find(Oid relation, std::int64_t id, SnapshotMode snapshot) const {
    if (pg::call([] { return RecoveryInProgress(); })) {
        return std::nullopt;
    }
    const std::vector<Row> rows =
        read_rows(layout_of_blobs(table_, relation_column_, true),
                  parts_of(layout_of_blobs(table_, relation_column_, false),
                           {.relation = relation, .snapshot = snapshot, .from = id, .up_to = id}));
    std::string bytes;
    bytes.reserve(rows.empty() ? 0 : rows.size() * std::get<std::string>(rows[0].back()).size());
    std::int64_t parts = 0;
    for (const Row& part : rows) {
        if (std::get<std::int64_t>(part[2]) != parts++) {
            return std::nullopt;
        }
        bytes += std::get<std::string>(part.back());
    }
    return bytes.empty() ? std::nullopt : std::optional(std::move(bytes));
}

void Blobs::erase_if(Oid relation, std::int64_t from, std::int64_t up_to, SnapshotMode snapshot,
                     pg::FunctionRef<bool(std::int64_t)> is_unwanted) const {
    erase_rows_if(layout_of_blobs(table_, relation_column_, false),
                  {.relation = relation,
                   .snapshot = snapshot,
                   .from = from,
                   .up_to = up_to,
                   .is_shared = true},
                  [&](const Row& part) { return is_unwanted(std::get<std::int64_t>(part[1])); });
}

void Blobs::erase_all(Oid relation) const {
    erase_if(relation, INT64_MIN, INT64_MAX, SnapshotMode::latest,
             [](std::int64_t) { return true; });
}

} // namespace strata::catalog

#include "catalog/blobs.h"

#include <map>

#include "catalog/table.h"

namespace strata::catalog {
namespace {

constexpr std::size_t kBytesPerPart = 8'000;

const Layout& layout_of_blobs(const char* table, const char* relation_column, bool with_data) {
    static auto* layouts = new std::map<std::pair<std::string_view, bool>, Layout>;
    const auto [place, is_new] = layouts->try_emplace({table, with_data}, Layout{table, 3});
    if (is_new) {
        place->second.columns = {{relation_column, REGCLASSOID, false},
                                 {"id", INT8OID, false},
                                 {"part", INT4OID, false},
                                 {"data", TEXTOID, false}};
        place->second.columns.resize(with_data ? 4 : 3);
    }
    return place->second;
}

// An old snapshot keeps every version of a string that each refresh replaces. A backward scan meets
// the newest first, and can stop there if the string has one part, as most have.
Search last_part(Search search) {
    search.backward = true;
    search.limit = 1;
    return search;
}

bool is_only_part(const std::vector<Row>& last) {
    return !last.empty() && std::get<std::int64_t>(last[0][2]) == 0;
}

Row part_of(Oid relation, std::int64_t id, std::int64_t part, std::string_view bytes) {
    Row row{std::int64_t{relation}, id, part, {}};
    row.back() = std::string(bytes.substr(0, kBytesPerPart));
    return row;
}

} // namespace

void Blobs::add(Oid relation, std::int64_t id, std::string_view bytes, int earlier_parts) const {
    for (std::int64_t part = 0; part * kBytesPerPart < bytes.size(); ++part) {
        append_row(layout_of_blobs(table_, relation_column_, true),
                   part_of(relation, id, earlier_parts + part, bytes.substr(part * kBytesPerPart)));
    }
}

void Blobs::replace(Oid relation, std::int64_t id, std::string_view bytes) const {
    std::vector<Row> parts;
    for (std::int64_t part = 0; part * kBytesPerPart < bytes.size(); ++part) {
        parts.push_back(part_of(relation, id, part, bytes.substr(part * kBytesPerPart)));
    }
    const Search all{.relation = relation, .from = id, .up_to = id};
    const bool has_one =
        is_only_part(read_rows(layout_of_blobs(table_, relation_column_, false), last_part(all)));
    replace_rows(layout_of_blobs(table_, relation_column_, true), has_one ? last_part(all) : all,
                 parts);
}

std::optional<std::string> Blobs::find(Oid relation, std::int64_t id, SnapshotMode snapshot) const {
    const Layout& layout = layout_of_blobs(table_, relation_column_, true);
    const Search all{.relation = relation, .snapshot = snapshot, .from = id, .up_to = id};
    std::vector<Row> rows = read_rows(layout, last_part(all));
    if (!rows.empty() && !is_only_part(rows)) {
        rows = read_rows(layout, all);
    }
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

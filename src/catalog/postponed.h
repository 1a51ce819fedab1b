// Rows from a dump that wait for a materialized view to be created. See ddl/restore.cpp.
#pragma once

#include "catalog/records.h"

namespace strata::catalog {

struct PostponedRow {
    static constexpr const char* kTable = "catalog_postponed";
    static constexpr int kKeyColumns = 2;

    std::string catalog{};
    std::string content{};
    std::string relation{};
    std::optional<std::int64_t> restored_by{};

    void each_column(auto&& visit) {
        visit("catalog", catalog);
        visit("content", content);
        visit("relation", relation);
        visit("restored_by", restored_by);
    }
};

Oid postponed_table();

bool has_postponed_rows();
void postpone(const PostponedRow& row);

// Removes them all. The caller holds the lock that lock_postponed_rows() takes.
std::vector<PostponedRow> take_postponed_rows();
void lock_postponed_rows();

} // namespace strata::catalog

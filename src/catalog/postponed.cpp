#include "catalog/postponed.h"

#include "catalog/table.h"
#include "pg/locks.h"

namespace strata::catalog {

Oid postponed_table() {
    return find_own_table(PostponedRow::kTable);
}

bool has_postponed_rows() {
    return load_one<PostponedRow>({}).has_value();
}

void postpone(const PostponedRow& row) {
    insert(row);
}

std::vector<PostponedRow> take_postponed_rows() {
    return take<PostponedRow>({});
}

void lock_postponed_rows() {
    pg::lock(postponed_table(), pg::ModelLock::work);
}

} // namespace strata::catalog

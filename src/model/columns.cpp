#include "model/columns.h"

#include "pg/rows.h"
#include "pg/text.h"

namespace strata {

TupleDesc Columns::addressed_row() const {
    return pg::extend_columns(row(), {{"ctid", TIDOID}});
}

bool Columns::fits(TupleDesc given) const {
    TupleDesc held = row();
    bool is_same = given->natts == held->natts;
    for (int i = 0; is_same && i < held->natts; ++i) {
        is_same = TupleDescAttr(given, i)->atttypid == TupleDescAttr(held, i)->atttypid;
    }
    return is_same;
}

std::string Columns::quoted(int position) const {
    return pg::quoted(name(position));
}

Oid Columns::type(std::int64_t position) const {
    return position < 1 || position > MaxHeapAttributeNumber
               ? InvalidOid
               : pg::column_type(table_, attribute(static_cast<int>(position)));
}

} // namespace strata

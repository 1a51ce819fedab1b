#include "model/columns.h"

#include "pg/rows.h"
#include "pg/text.h"

namespace strata {

TupleDesc Columns::addressed_row() const {
    return pg::extend_columns(row(), {{"ctid", TIDOID}});
}

bool Columns::fits(TupleDesc given) const {
    TupleDesc held = row();
    return given->natts == held->natts && pg::begins_with(given, held);
}

bool Columns::are_those_of(Oid table) const {
    TupleDesc given = pg::columns_of(table);
    TupleDesc held = row();
    bool is_same = fits(given);
    for (int i = 0; is_same && i < held->natts; ++i) {
        const auto* column = TupleDescAttr(given, i);
        is_same = column->attgenerated == '\0' &&
                  strcmp(NameStr(column->attname), NameStr(TupleDescAttr(held, i)->attname)) == 0;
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

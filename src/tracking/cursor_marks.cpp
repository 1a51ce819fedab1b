#include "tracking/cursor_marks.h"

#include <cmath>

#include "core/floor.h"
#include "model/access.h"
#include "pg/relation.h"

extern "C" {
#include <catalog/pg_rewrite.h>
#include <parser/parsetree.h>
#include <rewrite/rewriteSupport.h>
#include <utils/builtins.h>
#include <utils/syscache.h>
}

namespace strata::tracking {
namespace {

// Guarded. The table's column that a view's column copies, by the parser's own record of that. A
// writer must not wait for a view, so this takes no lock.
const TargetEntry* copied_by(Oid view, AttrNumber column) {
    HeapTuple rule =
        SearchSysCache2(RULERELNAME, ObjectIdGetDatum(view), CStringGetDatum(ViewSelectRuleName));
    if (!HeapTupleIsValid(rule)) {
        return nullptr;
    }
    bool is_null = false;
    const char* action = TextDatumGetCString(
        SysCacheGetAttr(RULERELNAME, rule, Anum_pg_rewrite_ev_action, &is_null));
    ReleaseSysCache(rule);
    const Query* query = linitial_node(Query, static_cast<List*>(stringToNode(action)));
    const TargetEntry* target = get_tle_by_resno(query->targetList, column);
    if (target == nullptr || target->resorigtbl == InvalidOid) {
        return nullptr;
    }
    return get_rel_relkind(target->resorigtbl) == RELKIND_VIEW
               ? copied_by(target->resorigtbl, target->resorigcol)
               : target;
}

// Guarded. An integer that is no greater than the value, and close to it.
std::int64_t integer_below(Datum value, Oid type) {
    switch (type) {
    case INT2OID:
        return DatumGetInt16(value);
    case INT4OID:
        return DatumGetInt32(value);
    case INT8OID:
        return DatumGetInt64(value);
    case NUMERICOID:
        break;
    default:
        return INT64_MIN; // the column has been retyped, and the model awaits a reshape
    }
    const double near = DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
    const double below = std::floor(std::nextafter(near, -HUGE_VAL));
    return below < 0x1p63 ? static_cast<std::int64_t>(std::max(below, -0x1p63)) : INT64_MAX;
}

} // namespace

CursorMarks::CursorMarks(const catalog::Definition& reader, const catalog::Input& input,
                         Oid table) {
    const TargetEntry* copied = pg::call([&] {
        return copied_by(reader.stored_query.value_or(InvalidOid),
                         static_cast<AttrNumber>(*reader.cursor_column));
    });
    gives_cursor_ = copied == nullptr || copied->resorigtbl == input.input;
    if (copied == nullptr || !gives_cursor_) {
        return;
    }
    catalog::Input by_cursor = input;
    by_cursor.time_column = pg::column_name(input.input, copied->resorigcol);
    if (may_learn_times(by_cursor) && pg::is_stored_column(table, *by_cursor.time_column)) {
        column_ = pg::call([&] { return get_attnum(table, by_cursor.time_column->c_str()); });
        type_ = pg::call([&] { return getBaseType(get_atttype(table, column_)); });
        time_type_ = pg::TimeEncoding::of(type_, std::nullopt);
    }
}

Range CursorMarks::of(TupleTableSlot* row) const {
    if (!gives_cursor_ || column_ == 0) {
        return gives_cursor_ ? core::mark_for(INT64_MIN) : kWhole;
    }
    return core::mark_for(pg::call([&] {
        bool is_null = false;
        const Datum value = slot_getattr(row, column_, &is_null);
        if (is_null) {
            return INT64_MAX;
        }
        return time_type_ ? pg::time_key(value, *time_type_) : integer_below(value, type_);
    }));
}

} // namespace strata::tracking

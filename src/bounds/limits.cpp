#include "bounds/limits.h"

#include "bounds/builtin.h"
#include "pg/time.h"

extern "C" {
#include <access/stratnum.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <utils/array.h>
#include <utils/fmgroids.h>
#include <utils/typcache.h>
}

namespace strata::bounds {
namespace {

// Guarded. Whether the value lies in a range and not between two: (width_bucket(value, ends) %
// 2)::bool. That is a binary search, where an OR of the ranges would try each of them for every
// row.
Expr* make_membership(Expr* value, Datum* ends, int count) {
    const Oid type = exprType(as_node(value));
    const TypeCacheEntry* layout = lookup_type_cache(type, 0);
    const ArrayType* array =
        construct_array(ends, count, type, layout->typlen, layout->typbyval, layout->typalign);
    const auto call = [](Oid function, Oid result, void* first, void* second) {
        List* arguments = lappend(NIL, first);
        return &makeFuncExpr(function, result,
                             second == nullptr ? arguments : lappend(arguments, second), InvalidOid,
                             InvalidOid, COERCE_EXPLICIT_CALL)
                    ->xpr;
    };
    Expr* passed = call(
        F_WIDTH_BUCKET_ANYCOMPATIBLE_ANYCOMPATIBLEARRAY, INT4OID, copyObjectImpl(value),
        makeConst(get_array_type(type), -1, InvalidOid, -1, PointerGetDatum(array), false, false));
    Const* two = makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(2), false, true);
    return call(F_BOOL_INT4, BOOLOID, call(F_MOD_INT4_INT4, INT4OID, passed, two), nullptr);
}

} // namespace

Node* make_limits(Node* value, const core::RangeSet& keys, Infinity infinity) {
    if (keys.empty()) {
        return pg::call([] { return makeBoolConst(false, false); });
    }
    // An integer of any width is compared with bigints, which its indexes and partitions allow.
    const Oid base = base_type_of(value);
    const std::optional<core::TimeType> type = pg::time_type_of(base);
    const Oid key_type = type ? base : INT8OID;
    const auto datum = [&](core::TimeKey key) {
        return type ? pg::time_datum(key, *type) : Int64GetDatum(key);
    };
    std::vector<Datum> ends;
    for (const core::Range range : keys.ranges()) {
        ends.push_back(datum(range.first));
        if (range.end != core::kDistantFuture) {
            ends.push_back(datum(range.end));
        }
    }
    const core::Range hull{keys.ranges().front().first, keys.ranges().back().end};
    return pg::call([&] {
        auto* plain = reinterpret_cast<Expr*>(value);
        if (exprType(value) != base) {
            plain = &makeRelabelType(plain, base, -1, InvalidOid, COERCE_IMPLICIT_CAST)->xpr;
        }
        List* limits = NIL;
        const auto compare = [&](int16 strategy, core::TimeKey key) {
            const Oid op =
                get_opfamily_member(lookup_type_cache(base, TYPECACHE_BTREE_OPFAMILY)->btree_opf,
                                    base, key_type, strategy);
            Const* limit =
                makeConst(key_type, -1, InvalidOid, get_typlen(key_type), datum(key), false, true);
            Expr* qual =
                make_opclause(op, BOOLOID, false, static_cast<Expr*>(copyObjectImpl(plain)),
                              &limit->xpr, InvalidOid, InvalidOid);
            set_opfuncid(castNode(OpExpr, qual));
            limits = lappend(limits, qual);
        };

        if (hull.first != core::kDistantPast) {
            compare(BTGreaterEqualStrategyNumber, hull.first);
        }
        if (hull.end != core::kDistantFuture || infinity == Infinity::excluded) {
            compare(BTLessStrategyNumber, hull.end);
        }
        if (keys.ranges().size() > 1) {
            if (base != key_type) {
                plain =
                    &makeFuncExpr(base == INT4OID ? F_INT8_INT4 : F_INT8_INT2, INT8OID,
                                  lappend(NIL, plain), InvalidOid, InvalidOid, COERCE_EXPLICIT_CAST)
                         ->xpr;
            }
            limits =
                lappend(limits, make_membership(plain, ends.data(), static_cast<int>(ends.size())));
        }
        return limits == NIL ? nullptr : as_node(make_ands_explicit(limits));
    });
}

Node* make_limits(Node* value, const TimeAxis& time_axis, const core::RangeSet& intervals) {
    core::RangeSet keys;
    for (const core::Range range : intervals.ranges()) {
        keys.add({time_axis.grid.key(range.first, time_axis.type),
                  time_axis.grid.key(range.end, time_axis.type)});
    }
    return make_limits(value, keys, Infinity::excluded);
}

} // namespace strata::bounds

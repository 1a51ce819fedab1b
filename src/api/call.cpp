#include "api/call.h"

#include "pg/columns.h"
#include "pg/lookalikes.h"
#include "pg/sql.h"

extern "C" {
#include <funcapi.h>
#include <utils/array.h>
#include <utils/syscache.h>
}

namespace strata::api {

Cell boolean(bool value) {
    return {BoolGetDatum(value), false};
}

Cell integer(std::int64_t value) {
    return {Int64GetDatum(value), false};
}

Cell relation(Oid value) {
    return {ObjectIdGetDatum(value), value == InvalidOid};
}

Cell text(std::string_view value) {
    return {pg::call([&] {
                return PointerGetDatum(
                    cstring_to_text_with_len(value.data(), static_cast<int>(value.size())));
            }),
            false};
}

Cell name(std::string_view value) {
    return {pg::Arg::parse(NAMEOID, std::string(value)).value, false};
}

Cell span(core::Span value) {
    return {pg::span_datum(value), false};
}

Cell period(core::Period value) {
    return {pg::period_datum(value), false};
}

Cell finite_time(core::Instant value) {
    return core::is_finite(value) ? integer(value) : Cell{};
}

Datum Call::run(FunctionCallInfo info, void (*body)(Call&)) {
    Call call(info);
    pg::entry([&] { body(call); });
    info->isnull = call.result_.is_null;
    return call.result_.value;
}

int Call::find(const char* argument) const {
    return pg::call([&] {
        if (names_ == nullptr) {
            char* modes = nullptr;
            HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(info_->flinfo->fn_oid));
            count_ = get_func_arg_info(tuple, &types_, &names_, &modes);
            ReleaseSysCache(tuple);
        }
        for (int i = 0; names_ != nullptr && i < std::min<int>(count_, info_->nargs); ++i) {
            if (strcmp(names_[i], argument) == 0) {
                return i;
            }
        }
        return -1;
    });
}

int Call::position_of(const char* argument) const {
    const int position = find(argument);
    pg::assume(position >= 0, "asked for a declared argument");
    return position;
}

void Call::refuse_null(const char* argument) {
    pg::raise({.code = ERRCODE_NULL_VALUE_NOT_ALLOWED,
               .message = fmt("argument \"{}\" must not be null", argument),
               .hint = "Give it a value, or leave it out if it has a default."});
}

void Call::read(int position, const char* /*argument*/, core::Span& value) const {
    value = pg::span_of(info_->args[position].value);
}

void Call::read(int position, const char* /*argument*/, std::string& value) const {
    value = pg::value_text(info_->args[position].value, types_[position]);

    // An editor puts this at the start of a file, and a deploy script passes the file as it is.
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    if (pg::may_hold_utf8() && value.starts_with(kByteOrderMark)) {
        value.erase(0, kByteOrderMark.size());
    }
}

void Call::read(int position, const char* argument, std::vector<std::string>& value) const {
    Oid type = InvalidOid;
    ArrayIterator elements = pg::call([&] {
        ArrayType* array = DatumGetArrayTypeP(info_->args[position].value);
        type = ARR_ELEMTYPE(array);
        return array_create_iterator(array, 0, nullptr);
    });
    Cell element;
    while (pg::call([&] { return array_iterate(elements, &element.value, &element.is_null); })) {
        if (element.is_null) {
            pg::raise({.code = ERRCODE_NULL_VALUE_NOT_ALLOWED,
                       .message = fmt("argument \"{}\" must not contain nulls", argument),
                       .hint = "Remove the null element."});
        }
        value.push_back(pg::value_text(element.value, type));
    }
}

Oid Call::relation_of_row_type() const {
    const Oid type = pg::call([&] { return get_fn_expr_argtype(info_->flinfo, 0); });
    const Oid relid = pg::call([&] { return get_typ_typrelid(type); });
    if (relid == InvalidOid) {
        pg::raise({.code = ERRCODE_WRONG_OBJECT_TYPE,
                   .message = fmt("type {} is not the row type of a model", pg::type_name(type)),
                   .hint = "Name the model by its type, as in NULL::daily_revenue."});
    }
    return relid;
}

void Call::begin_rows() {
    pg::call([&] {
        const bool scalar = get_call_result_type(info_, nullptr, nullptr) != TYPEFUNC_COMPOSITE;
        InitMaterializedSRF(info_, scalar ? MAT_SRF_USE_EXPECTED_DESC : 0);
        per_row_ = AllocSetContextCreate(CurrentMemoryContext, "row", ALLOCSET_SMALL_SIZES);
    });
}

TupleDesc Call::row_columns() const {
    return reinterpret_cast<ReturnSetInfo*>(info_->resultinfo)->setDesc;
}

void Call::add_row(pg::FunctionRef<std::vector<Cell>()> cells) const {
    const pg::Override<MemoryContext> memory(CurrentMemoryContext, per_row_);
    const std::vector<Cell> row = cells();
    pg::call([&] {
        const int count = row_columns()->natts;
        if (count > static_cast<int>(row.size())) {
            elog(ERROR, "function is declared with more columns than it returns");
        }
        auto* values = static_cast<Datum*>(palloc(sizeof(Datum) * count));
        auto* nulls = static_cast<bool*>(palloc(sizeof(bool) * count));
        for (int i = 0; i < count; ++i) {
            values[i] = row[i].value;
            nulls[i] = row[i].is_null;
        }
        add_row(values, nulls);
        MemoryContextReset(per_row_);
        CHECK_FOR_INTERRUPTS();
    });
}

void Call::add_row(Datum* values, bool* nulls) const {
    const auto* result = reinterpret_cast<ReturnSetInfo*>(info_->resultinfo);
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

} // namespace strata::api

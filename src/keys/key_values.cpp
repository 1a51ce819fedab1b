#include "keys/key_values.h"

#include "pg/images.h"
#include "shape/edits.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <utils/array.h>
}

namespace strata {
namespace {

// Guarded. Each column has two parameters: the array of its values, and whether NULL is among them.
Node* make_parameter(std::size_t number, Oid type, Oid collation) {
    Param* parameter = makeNode(Param);
    parameter->paramkind = PARAM_EXTERN;
    parameter->paramid = static_cast<int>(number);
    parameter->paramtype = type;
    parameter->paramtypmod = -1;
    parameter->paramcollid = collation;
    parameter->location = -1;
    return pg::as_node(parameter);
}

// Guarded. The type in which the output is compared: text for varchar, an enum for itself.
Oid compared_type(Node* output) {
    Oid left = InvalidOid;
    Oid right = InvalidOid;
    op_input_types(shape::default_equality(output), &left, &right);
    return IsPolymorphicType(left) ? getBaseType(exprType(output)) : left;
}

} // namespace

void KeyValues::add(std::size_t column, TupleTableSlot* row, int index) {
    if (row->tts_isnull[index]) {
        columns_[column].has_null = true;
        return;
    }
    image_.clear();
    pg::append_image(image_, row->tts_values[index], false,
                     pg::Storage::of(row->tts_tupleDescriptor, index));
    columns_[column].images.insert(image_);
}

void KeyValues::add(TupleTableSlot* row) {
    for (std::size_t n = 0; n < columns_.size(); ++n) {
        add(n, row, static_cast<int>(n));
    }
}

void KeyValues::add(TupleTableSlot* row, const std::vector<AttrNumber>& positions) {
    for (std::size_t n = 0; n < columns_.size(); ++n) {
        add(n, row, positions[n] - 1);
    }
}

void KeyValues::add(const KeyValues& other) {
    for (std::size_t n = 0; n < columns_.size(); ++n) {
        columns_[n].images.insert(other.columns_[n].images.begin(), other.columns_[n].images.end());
        columns_[n].has_null |= other.columns_[n].has_null;
    }
}

std::int64_t KeyValues::size() const {
    std::size_t most = 0;
    for (const Column& column : columns_) {
        most = std::max(most, column.images.size() + (column.has_null ? 1 : 0));
    }
    return static_cast<std::int64_t>(most);
}

std::vector<pg::Arg> KeyValues::as_args(const std::vector<Node*>& outputs) const {
    std::vector<pg::Arg> args;
    for (std::size_t n = 0; n < columns_.size(); ++n) {
        const Oid type = pg::call([&] { return compared_type(outputs[n]); });
        const Datum array = pg::call([&] {
            ArrayBuildState* values = initArrayResult(type, CurrentMemoryContext, false);
            for (const std::string& image : columns_[n].images) {
                const char* position = image.data();
                bool is_null = false;
                accumArrayResult(values, pg::read_image(position, is_null), false, type,
                                 CurrentMemoryContext);
            }
            return makeArrayResult(values, CurrentMemoryContext);
        });
        args.push_back({pg::call([&] { return get_array_type(type); }), array});
        args.push_back({BOOLOID, BoolGetDatum(columns_[n].has_null)});
    }
    return args;
}

// value = ANY ($values) OR ($has_null AND value IS NULL), which the planner then simplifies.
Node* key_condition(Node* value, Node* output, std::size_t column, NullKey null_key) {
    const Oid type = compared_type(output);
    Node* compared = applyRelabelType(shape::copy_of(value), type,
                                      exprType(value) == type ? exprTypmod(value) : -1,
                                      exprCollation(value), COERCE_IMPLICIT_CAST, -1, false);
    ScalarArrayOpExpr* is_listed = makeNode(ScalarArrayOpExpr);
    is_listed->opno = shape::default_equality(output);
    is_listed->opfuncid = get_opcode(is_listed->opno);
    is_listed->useOr = true;
    is_listed->inputcollid = exprCollation(output);
    is_listed->args =
        lappend(lappend(NIL, compared),
                make_parameter(2 * column + 1, get_array_type(type), exprCollation(output)));
    is_listed->location = -1;

    Node* is_null_key = make_parameter(2 * column + 2, BOOLOID, InvalidOid);
    if (null_key == NullKey::is_null_value) {
        NullTest* is_null = makeNode(NullTest);
        is_null->arg = reinterpret_cast<Expr*>(shape::copy_of(value));
        is_null->nulltesttype = IS_NULL;
        is_null->location = -1;
        is_null_key = make_and_qual(is_null_key, pg::as_node(is_null));
    }
    return pg::as_node(make_orclause(lappend(lappend(NIL, is_listed), is_null_key)));
}

} // namespace strata

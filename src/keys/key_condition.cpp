#include "keys/key_condition.h"

#include "pg/driving_rows.h"
#include "shape/edits.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <utils/array.h>
}

namespace strata {
namespace {

// Guarded.
Node* make_parameter(ParamKind kind, int number, Oid type, Oid collation) {
    Param* parameter = makeNode(Param);
    parameter->paramkind = kind;
    parameter->paramid = number;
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

// The array of the values other than NULL in a set of one column, and whether it has any.
std::optional<pg::Arg> array_of(const KeyValues& set) {
    const Oid type = TupleDescAttr(set.columns(), 0)->atttypid;
    ArrayBuildState* array =
        pg::call([&] { return initArrayResult(type, CurrentMemoryContext, false); });
    set.for_each([&](const Datum* value, const bool* is_null) {
        if (!*is_null) {
            accumArrayResult(array, *value, false, type, array->mcontext);
        }
    });
    if (array->nelems == 0) {
        return std::nullopt;
    }
    return pg::call([&] {
        return pg::Arg{get_array_type(type), makeArrayResult(array, CurrentMemoryContext)};
    });
}

} // namespace

TupleDesc key_columns(const Query* query, const std::vector<AttrNumber>& outputs) {
    return pg::call([&] {
        TupleDesc columns = CreateTemplateTupleDesc(static_cast<int>(outputs.size()));
        for (int index = 0; index < columns->natts; ++index) {
            const auto number = static_cast<AttrNumber>(index + 1);
            Node* output = shape::output_at(query, outputs[index]);
            TupleDescInitEntry(columns, number, psprintf("key%d", number), compared_type(output),
                               -1, 0);
            TupleDescInitEntryCollation(columns, number, exprCollation(output));
        }
        return columns;
    });
}

std::vector<KeyValues> testable_sets(const KeyValues& keys) {
    return keys.is_small_product() ? std::vector{keys} : keys.by_nulls();
}

KeyCondition::KeyCondition(const KeyValues& keys, pg::Statement& statement)
    : types_(keys.columns()), columns_(types_->natts) {
    keys.for_each([&](const Datum*, const bool* nulls) {
        for (std::size_t n = 0; n < columns_.size(); ++n) {
            columns_[n].has_null |= nulls[n];
        }
    });
    if (keys.is_small_product()) {
        for (std::size_t n = 0; n < columns_.size(); ++n) {
            if (const std::optional<pg::Arg> array = array_of(keys.only({n}))) {
                statement.args.push_back(*array);
                columns_[n].list = pg::call([&] {
                    return make_parameter(PARAM_EXTERN, static_cast<int>(statement.args.size()),
                                          array->type, TupleDescAttr(types_, n)->attcollation);
                });
            }
        }
        return;
    }
    std::vector<std::size_t> joined;
    for (std::size_t n = 0; n < columns_.size(); ++n) {
        if (!columns_[n].has_null) {
            joined.push_back(n);
            columns_[n].joined = static_cast<int>(joined.size());
        }
    }
    rows_ = pg::driving_rows(joined.size() == columns_.size() ? keys.as_spool()
                                                              : keys.only(joined).as_spool(),
                             statement);
}

// Guarded. For a joined column, this is its part of the IN's test.
Node* KeyCondition::on_column(int column, const KeyOperand& operand) const {
    const Column& keys = columns_[column];
    if (keys.has_null && operand.may_be_padded) {
        return makeBoolConst(true, false);
    }
    const Oid type = TupleDescAttr(types_, column)->atttypid;
    const Oid collation = TupleDescAttr(types_, column)->attcollation;
    Node* key = make_parameter(PARAM_SUBLINK, keys.joined, type, collation);
    const Oid equality = shape::default_equality(key);
    Node* value = applyRelabelType(shape::copy_of(operand.value), type,
                                   exprType(operand.value) == type ? exprTypmod(operand.value) : -1,
                                   exprCollation(operand.value), COERCE_IMPLICIT_CAST, -1, false);
    List* ways = NIL;
    if (keys.joined != 0) {
        Expr* is_equal = make_opclause(equality, BOOLOID, false, reinterpret_cast<Expr*>(value),
                                       reinterpret_cast<Expr*>(key), InvalidOid, collation);
        set_opfuncid(castNode(OpExpr, is_equal));
        ways = lappend(ways, is_equal);
    }
    if (keys.list != nullptr) {
        ScalarArrayOpExpr* is_listed = makeNode(ScalarArrayOpExpr);
        is_listed->opno = equality;
        is_listed->opfuncid = get_opcode(equality);
        is_listed->useOr = true;
        is_listed->inputcollid = collation;
        is_listed->args = lappend(lappend(NIL, value), shape::copy_of(keys.list));
        is_listed->location = -1;
        ways = lappend(ways, is_listed);
    }
    if (keys.has_null) {
        NullTest* is_null = makeNode(NullTest);
        is_null->arg = reinterpret_cast<Expr*>(shape::copy_of(operand.value));
        is_null->nulltesttype = IS_NULL;
        is_null->location = -1;
        ways = lappend(ways, is_null);
    }
    return list_length(ways) == 1 ? static_cast<Node*>(linitial(ways))
                                  : pg::as_node(make_orclause(ways));
}

Node* KeyCondition::on(const std::vector<KeyOperand>& operands) const {
    return pg::call([&] {
        List* conditions = NIL;
        List* tests = NIL;
        for (int n = 0; n < types_->natts; ++n) {
            List*& list = columns_[n].joined != 0 ? tests : conditions;
            list = lappend(list, on_column(n, operands[n]));
        }
        if (rows_ != nullptr) {
            SubLink* is_among = makeNode(SubLink);
            is_among->subLinkType = ANY_SUBLINK;
            is_among->testexpr = pg::as_node(make_ands_explicit(tests));
            is_among->subselect = pg::as_node(shape::copy_of(rows_));
            is_among->location = -1;
            conditions = lappend(conditions, is_among);
        }
        return pg::as_node(make_ands_explicit(conditions));
    });
}

} // namespace strata

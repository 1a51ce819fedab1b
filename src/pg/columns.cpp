#include "pg/columns.h"

#include "pg/nodes.h"
#include "pg/relation.h"
#include "pg/text.h"

extern "C" {
#include <optimizer/optimizer.h>
#include <rewrite/rewriteHandler.h>
#include <utils/ruleutils.h>
#include <utils/varlena.h>
}

namespace strata::pg {
namespace {

int position_of(TupleDesc columns, const char* name) {
    for (int i = 0; i < columns->natts; ++i) {
        const auto* column = TupleDescAttr(columns, i);
        if (!column->attisdropped && strcmp(NameStr(column->attname), name) == 0) {
            return i + 1;
        }
    }
    return 0;
}

} // namespace

TupleDesc columns_of(Oid relid) {
    TupleDesc columns = nullptr;
    with_relation(relid, AccessShareLock, [&](Relation relation) {
        columns = CreateTupleDescCopy(RelationGetDescr(relation));
    });
    return columns;
}

std::string column_name(TupleDesc columns, int position) {
    return NameStr(TupleDescAttr(columns, position - 1)->attname);
}

std::string column_name(Oid relid, int position) {
    return call([&] { return get_attname(relid, static_cast<AttrNumber>(position), false); });
}

Oid column_type(Oid relid, int position) {
    return call([&] { return get_atttype(relid, static_cast<AttrNumber>(position)); });
}

std::string column_type_sql(TupleDesc columns, int position) {
    const auto* column = TupleDescAttr(columns, position - 1);
    return call([&] {
        char* type = format_type_with_typemod(column->atttypid, column->atttypmod);
        if (column->attcollation == InvalidOid ||
            column->attcollation == get_typcollation(column->atttypid)) {
            return type;
        }
        return psprintf("%s COLLATE %s", type, generate_collation_name(column->attcollation));
    });
}

std::string type_name(Oid type) {
    return call([&] { return format_type_be(type); });
}

std::string column_list(TupleDesc columns, const std::string& prefix) {
    std::vector<std::string> names;
    for (int position = 1; position <= columns->natts; ++position) {
        if (!TupleDescAttr(columns, position - 1)->attisdropped) {
            names.push_back(prefix + quoted(column_name(columns, position)));
        }
    }
    return join(names, ", ");
}

int find_column(TupleDesc columns, const std::string& name, const std::string& of_what) {
    const int position = call([&] {
        List* parsed = NIL;
        const int exact = position_of(columns, name.c_str());
        if (exact != 0 || !SplitIdentifierString(pstrdup(name.c_str()), '.', &parsed) ||
            list_length(parsed) != 1) {
            return exact;
        }
        return position_of(columns, static_cast<char*>(linitial(parsed)));
    });
    if (position == 0) {
        raise({.code = ERRCODE_UNDEFINED_COLUMN,
               .message = fmt("column \"{}\" is not a column of {}", name, of_what),
               .hint = fmt("Name one of: {}.", column_list(columns))});
    }
    return position;
}

int position_named(TupleDesc columns, const std::string& name) {
    return position_of(columns, name.c_str());
}

bool is_stored_column(Oid relid, const std::string& name) {
    return call([&] {
        const AttrNumber number = get_attnum(relid, name.c_str());
        const char generated = number > 0 ? get_attgenerated(relid, number) : '\0';
        return number > 0 && (generated == '\0' || generated == ATTRIBUTE_GENERATED_STORED);
    });
}

std::set<AttrNumber> stored_bases_of(Oid relid, AttrNumber column) {
    if (column <= 0 || is_stored_column(relid, column_name(relid, column))) {
        return {std::max<AttrNumber>(column, 0)};
    }
    const List* used = NIL;
    with_relation(relid, AccessShareLock, [&](Relation relation) {
        used = pull_var_clause(build_column_default(relation, column), 0);
    });
    std::set<AttrNumber> bases;
    for (const Var* var : elements<Var>(used)) {
        bases.insert(std::max<AttrNumber>(var->varattno, 0));
    }
    return bases;
}

} // namespace strata::pg

#include "kinds/cursor/unique_key.h"

#include <set>

#include "pg/relation.h"
#include "pg/sql.h"

extern "C" {
#include <utils/typcache.h>
}

namespace strata {
namespace {

std::string column_at(TupleDesc columns, std::int64_t position) {
    return pg::quoted(pg::column_name(columns, static_cast<int>(position)));
}

// With the equality of the model's unique index, whatever "=" would find on the search path.
std::string same_value(TupleDesc columns, std::int64_t position) {
    const Oid type = TupleDescAttr(columns, position - 1)->atttypid;
    const std::string stored = "stored." + column_at(columns, position);
    const std::string fresh = "fresh." + column_at(columns, position);
    return pg::call([&] {
        StringInfoData clause;
        initStringInfo(&clause);
        generate_operator_clause(&clause, stored.c_str(), type,
                                 lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr, fresh.c_str(),
                                 type);
        return clause.data;
    });
}

[[noreturn]] void refuse_tie(const Model& model, TupleTableSlot* row) {
    TupleDesc columns = row->tts_tupleDescriptor;
    const auto describe = [&](std::int64_t position) {
        const auto i = static_cast<int>(position - 1);
        return fmt("{} = {}", column_at(columns, position),
                   row->tts_isnull[i]
                       ? "NULL"
                       : pg::value_text(row->tts_values[i], TupleDescAttr(columns, i)->atttypid));
    };
    std::vector<std::string> key;
    for (const std::int64_t position : model.definition.unique_key) {
        key.push_back(describe(position));
    }
    pg::raise(
        {.code = ERRCODE_CARDINALITY_VIOLATION,
         .message = fmt("the query of model \"{}\" gives two different rows with one key and one "
                        "cursor value",
                        model.name()),
         .detail = fmt("Both have {} and {}.", join(key, ", "),
                       describe(*model.definition.cursor_column)),
         .hint = "Neither is the newer. Choose one in the query, as with DISTINCT ON, or use a "
                 "finer cursor."});
}

} // namespace

void check_key_column(TupleDesc columns, int position) {
    const Oid type = TupleDescAttr(columns, position - 1)->atttypid;
    if (pg::call([&] { return lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr; }) == InvalidOid) {
        pg::raise({.code = ERRCODE_DATATYPE_MISMATCH,
                   .message = fmt("key column \"{}\" has type {}, which cannot be sorted",
                                  pg::column_name(columns, position), pg::type_name(type)),
                   .hint = "Cast it in the query to a type that can, such as text or jsonb."});
    }
}

pg::Spool newest_by_key(const Model& model, pg::Spool rows) {
    TupleDesc columns = rows.columns();
    std::vector<std::string> key;
    for (const std::int64_t position : model.definition.unique_key) {
        key.push_back(column_at(columns, position));
    }
    const std::string cursor = column_at(columns, *model.definition.cursor_column);
    const std::string whole = fmt("ROW({})", pg::column_list(columns));

    const pg::Spool newest(columns);
    const int is_newest = columns->natts;
    const int is_tie = is_newest + 1;
    pg::stream(
        {.text =
             fmt("SELECT *, lag({}) OVER k IS NULL, lag({}) OVER k = {} AND lag({}) OVER k *<> {} "
                 "FROM fresh WINDOW k AS (PARTITION BY {} ORDER BY {} DESC)",
                 cursor, cursor, cursor, whole, whole, join(key, ", "), cursor),
         .tables = {{"fresh", rows}}},
        [&](TupleTableSlot* row) {
            if (DatumGetBool(row->tts_values[is_newest])) {
                newest.put(row);
            } else if (DatumGetBool(row->tts_values[is_tie])) {
                refuse_tie(model, row);
            }
            return true;
        });
    return newest;
}

// IS NOT DISTINCT FROM can use neither an index nor a hash. So there is one join for each pattern
// of NULLs among the keys, which nearly always means one.
void read_stored_by_key(const Model& model, pg::Spool rows, pg::RowSink sink) {
    const std::vector<std::int64_t>& key = model.definition.unique_key;
    std::set<std::uint64_t> patterns;
    rows([&](TupleTableSlot* row) {
        std::uint64_t pattern = 0;
        for (std::size_t i = 0; i < key.size(); ++i) {
            pattern |= std::uint64_t{row->tts_isnull[key[i] - 1]} << i;
        }
        patterns.insert(pattern);
        return true;
    });

    for (const std::uint64_t pattern : patterns) {
        std::vector<std::string> conditions;
        for (std::size_t i = 0; i < key.size(); ++i) {
            const std::string column = column_at(rows.columns(), key[i]);
            conditions.push_back(
                (pattern >> i & 1) != 0
                    ? fmt("stored.{} IS NOT DISTINCT FROM NULL AND fresh.{} IS NOT DISTINCT FROM NULL",
                          column, column)
                    : same_value(rows.columns(), key[i]));
        }
        pg::without_forced_row_security([&] {
            pg::stream(
                {.text = fmt("SELECT stored.*, stored.ctid FROM ONLY {} AS stored JOIN fresh ON {}",
                             pg::sql_name(model.id()), join(conditions, " AND ")),
                 .tables = {{"fresh", rows}}},
                sink);
        });
    }
}

} // namespace strata

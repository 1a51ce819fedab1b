#include "define/widening.h"

#include "define/carried_rows.h"
#include "model/access.h"
#include "pg/relation.h"
#include "pg/storage.h"
#include "storage/partitions.h"

extern "C" {
#include <access/transam.h>
}

namespace strata {
namespace {

void freeze_table(Oid table) {
    const auto rows = [&](pg::RowSink sink) {
        pg::without_forced_row_security(
            [&] { pg::stream({.text = "TABLE " + pg::sql_name(table)}, sink); });
    };
    pg::exchange_storage(pg::build_staging_table(table, pg::Visibility::frozen, rows));
}

} // namespace

bool is_longer_varchar(const FormData_pg_attribute& from, const FormData_pg_attribute& to) {
    return from.atttypid == VARCHAROID && to.atttypid == VARCHAROID &&
           from.attcollation == to.attcollation &&
           (to.atttypmod == -1 || (from.atttypmod != -1 && to.atttypmod >= from.atttypmod));
}

bool are_longer_varchars(TupleDesc given, TupleDesc held) {
    for (int i = 0; i < held->natts; ++i) {
        if (pg::column_type_sql(held, i + 1) != pg::column_type_sql(given, i + 1) &&
            !is_longer_varchar(*TupleDescAttr(held, i), *TupleDescAttr(given, i))) {
            return false;
        }
    }
    return true;
}

bool are_wider(TupleDesc given, TupleDesc held) {
    bool differ = false;
    for (int i = 0; given->natts == held->natts && i < held->natts; ++i) {
        const auto& from = *TupleDescAttr(held, i);
        const auto& to = *TupleDescAttr(given, i);
        if (pg::column_type_sql(held, i + 1) == pg::column_type_sql(given, i + 1)) {
            continue;
        }
        if (std::max(from.atttypid, to.atttypid) >= FirstUnpinnedObjectId ||
            from.attcollation != to.attcollation || !keeps_values(from, to)) {
            return false;
        }
        differ = true;
    }
    return differ;
}

void widen_tables(const Model& model, TupleDesc given) {
    TupleDesc held = model.columns().row();
    std::vector<std::string> own;
    std::vector<std::string> in_history;
    for (int position = 1; position <= held->natts; ++position) {
        if (const std::string type = pg::column_type_sql(given, position);
            type != pg::column_type_sql(held, position)) {
            own.push_back(fmt("ALTER {} TYPE {}", model.columns().quoted(position), type));
            in_history.push_back(fmt("ALTER c{} TYPE {}", position, type));
        }
    }
    const auto files = [&] {
        std::vector<Oid> found;
        for (const Leaf& leaf : leaves_of(model)) {
            found.push_back(pg::class_row(leaf.table).relfilenode);
        }
        return found;
    };
    as_owner(model.definition, [&] {
        const std::vector<Oid> old_files = files();
        pg::execute_ddl(fmt("ALTER TABLE {} {}", pg::sql_name(model.id()), join(own, ", ")));
        if (const std::optional<Oid> history = model.definition.history_table) {
            pg::execute_ddl(
                fmt("ALTER TABLE {} {}", pg::sql_name(*history), join(in_history, ", ")));
        }

        // Older snapshots find no rows in a table that was rewritten, unless those are frozen.
        if (files() != old_files) {
            freeze_built(model, {});
            if (model.definition.history_table) {
                freeze_table(*model.definition.history_table);
            }
        }
    });
}

} // namespace strata

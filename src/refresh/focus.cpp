#include "refresh/focus.h"

#include "pg/sql.h"
#include "shape/edits.h"
#include "shape/expressions.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
}

namespace strata {
namespace {

AttrNumber column_tested_by(Node* equality) {
    return shape::columns_in(equality).front()->varattno;
}

} // namespace

Query* Focus::filter(Query* query, pg::FunctionRef<AttrNumber(AttrNumber)> place_of) const {
    Query* select = query;
    for (Node* equality : equalities_) {
        Node* test = pg::call([&] { return shape::copy_of(equality); });
        Var* column = shape::columns_in(test).front();
        const AttrNumber place = place_of(column->varattno);
        Node* output = place == 0 ? nullptr : shape::output_at(query, place);
        pg::call([&] {
            if (output == nullptr || exprType(output) != column->vartype ||
                exprCollation(output) != column->varcollid) {
                return;
            }
            *column = *makeVar(1, place, column->vartype, exprTypmod(output), column->varcollid, 0);
            select = select == query ? shape::select_all_from(query) : select;
            select->jointree->quals = make_and_qual(select->jointree->quals, test);
        });
    }
    return select;
}

Query* Focus::narrow(Query* query) const {
    return filter(query, [](AttrNumber column) { return column; });
}

Query* Focus::narrow(Query* query, const std::vector<int>& columns) const {
    return filter(query, [&](AttrNumber column) {
        return std::ranges::count(columns, column - 1) != 0 ? column : AttrNumber{0};
    });
}

KeyValues Focus::narrow(const KeyValues& keys, const std::vector<AttrNumber>& columns) const {
    const auto place_of = [&](AttrNumber column) {
        const auto found = std::ranges::find(columns, column);
        return static_cast<AttrNumber>(found == columns.end() ? 0 : 1 + (found - columns.begin()));
    };
    if (std::ranges::none_of(equalities_, place_of, column_tested_by)) {
        return keys;
    }
    const pg::Statement all{.text = "SELECT * FROM reached",
                            .tables = {{"reached", keys.as_spool()}},
                            .snapshot = pg::SnapshotMode::statement};
    KeyValues wanted(keys.columns());
    pg::stream(filter(pg::prepare(all), place_of), all, [&](TupleTableSlot* row) {
        wanted.add(row->tts_values, row->tts_isnull);
        return true;
    });
    return wanted;
}

} // namespace strata

#include "refresh/stored_rows.h"

#include "pg/columns.h"
#include "pg/relation.h"
#include "pg/subqueries.h"

extern "C" {
#include <nodes/makefuncs.h>
}

namespace strata {
namespace {

// So many rows are read sooner than a join is planned.
constexpr double kFewStoredRows = 200;

// An index cannot serve IS NOT DISTINCT FROM, so each pattern of NULLs takes a query of its own.
constexpr std::size_t kMostPatterns = 16;

using Patterns = std::map<std::string, pg::Spool>; // by a letter for each column: 'n' for NULL

Patterns by_nulls(pg::Spool rows, const std::vector<int>& columns) {
    Patterns patterns;
    std::string pattern(columns.size(), ' ');
    rows([&](TupleTableSlot* row) {
        for (std::size_t n = 0; n < columns.size(); ++n) {
            pattern[n] = row->tts_isnull[columns[n]] ? 'n' : 'v';
        }
        patterns.try_emplace(pattern, rows.columns()).first->second.put(row);
        return patterns.size() <= kMostPatterns;
    });
    return patterns;
}

std::string condition_for(const std::string& pattern, const std::vector<int>& columns,
                          TupleDesc stored, TupleDesc wanted) {
    std::vector<std::string> tests;
    std::vector<std::string> equalities;
    for (std::size_t n = 0; n < columns.size(); ++n) {
        const std::string column = "stored." + pg::quoted(pg::column_name(stored, columns[n] + 1));
        if (pattern[n] == 'n') {
            tests.push_back(column + " IS NULL");
        } else {
            equalities.push_back(
                fmt("{} {} wanted.{}", column,
                    *pg::equality_operator(TupleDescAttr(stored, columns[n])->atttypid),
                    pg::quoted(pg::column_name(wanted, columns[n] + 1))));
        }
    }
    if (!equalities.empty()) {
        tests.push_back(fmt("EXISTS (SELECT FROM wanted WHERE {})", join(equalities, " AND ")));
    }
    return join(tests, " AND ");
}

} // namespace

void read_stored_like(const KeyedQuery& query, const RangeSet& intervals, pg::Spool wanted,
                      std::vector<int> columns, pg::RowSink sink) {
    const Model& model = query.model();
    TupleDesc stored = model.columns().row();
    const bool are_few =
        query.stored_rows(intervals) < kFewStoredRows &&
        std::ranges::all_of(query.leaves(), [&](const Leaf& leaf) {
            return (intervals & leaf.intervals).empty() || pg::estimated_rows(leaf.table) > 0;
        });
    std::erase_if(columns, [&](int column) {
        const Oid type = TupleDescAttr(stored, column)->atttypid;
        return are_few || !pg::equality_operator(type) ||
               pg::call([&] { return type_is_rowtype(type); });
    });
    const Patterns patterns = columns.empty() ? Patterns() : by_nulls(wanted, columns);
    for (const Leaf& leaf : query.leaves()) {
        if ((intervals & leaf.intervals).empty()) {
            continue;
        }
        if (columns.empty() || patterns.size() > kMostPatterns) {
            read_stored(model, leaf, intervals, SnapshotMode::statement, sink);
            continue;
        }
        for (const auto& [pattern, rows] : patterns) {
            const pg::Statement like{
                .text = fmt("SELECT FROM {} AS stored WHERE {}", own_rows_of(leaf.table),
                            condition_for(pattern, columns, stored, wanted.columns())),
                .tables = {{"wanted", rows}},
                .snapshot = SnapshotMode::statement};
            const auto add_condition = [&](Query* select) {
                const Query* filter = pg::prepare(like);
                select->hasSubLinks |= filter->hasSubLinks;
                select->jointree->quals = pg::call([&] {
                    return make_and_qual(select->jointree->quals, filter->jointree->quals);
                });
            };
            read_stored_if(model, leaf, intervals, like, add_condition, sink);
        }
    }
}

} // namespace strata

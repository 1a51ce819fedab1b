#include "read/ties.h"

#include "core/ranges.h"
#include "pg/diff.h"
#include "pg/guard.h"
#include "pg/nodes.h"
#include "shape/expressions.h"
#include "shape/stages.h"

extern "C" {
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <utils/datum.h>
}

#include <numeric>

namespace strata {
namespace {

// The subquery whose columns the query only hands on, or null. `columns` follows them down.
Query* only_subquery_of(const Query* query, std::vector<int>& columns) {
    const List* from = query->jointree->fromlist;
    if (!shape::stages_of(query).empty() || query->jointree->quals != nullptr ||
        list_length(from) != 1 || !IsA(linitial(from), RangeTblRef)) {
        return nullptr;
    }
    for (int& column : columns) {
        Node* output = shape::output_at(query, static_cast<AttrNumber>(column + 1));
        if (!IsA(output, Var) || castNode(Var, output)->varattno <= 0) {
            return nullptr;
        }
        column = castNode(Var, output)->varattno - 1;
    }
    return shape::entry_at(query, linitial_node(RangeTblRef, from)->rtindex)->subquery;
}

std::optional<std::int64_t> constant_count(Node* expression, std::int64_t if_none) {
    const Const* value = expression == nullptr ? nullptr : shape::fold(expression);
    if (value != nullptr && !value->constisnull) {
        return std::min(DatumGetInt64(value->constvalue), INT64_MAX / 2);
    }
    return expression == nullptr || value != nullptr ? std::optional(if_none) : std::nullopt;
}

// Tells where rows that sort alike end.
class Peers {
public:
    explicit Peers(const Query* query) : memory_(CurrentMemoryContext) {
        for (SortGroupClause* clause : pg::elements<SortGroupClause>(query->sortClause)) {
            Key& key = keys_.emplace_back();
            pg::call([&] {
                const TargetEntry* target = get_sortgroupclause_tle(clause, query->targetList);
                key.column = target->resno - 1;
                key.collation = exprCollation(pg::as_node(target->expr));
                fmgr_info(get_opcode(clause->eqop), &key.equals);
            });
        }
    }

    // A guarded body. Whether the row sorts otherwise than the one before.
    bool differs(TupleTableSlot* row) {
        const bool is_peer = std::ranges::all_of(keys_, [&](Key& key) {
            const bool is_null = row->tts_isnull[key.column];
            return is_null || key.is_null
                       ? is_null == key.is_null
                       : DatumGetBool(FunctionCall2Coll(&key.equals, key.collation, key.value,
                                                        row->tts_values[key.column]));
        });
        MemoryContext outer = MemoryContextSwitchTo(memory_);
        for (std::size_t n = 0; !is_peer && n < keys_.size(); ++n) {
            Key& key = keys_[n];
            const auto* column = TupleDescAttr(row->tts_tupleDescriptor, key.column);
            key.is_null = row->tts_isnull[key.column];
            key.value = key.is_null ? 0
                                    : datumCopy(row->tts_values[key.column], column->attbyval,
                                                column->attlen);
        }
        MemoryContextSwitchTo(outer);
        return !is_peer;
    }

private:
    struct Key {
        int column = 0;
        Oid collation = InvalidOid;
        FmgrInfo equals{};
        Datum value = 0;
        bool is_null = true;
    };

    MemoryContext memory_;
    std::vector<Key> keys_;
};

pg::Spool rows_at(pg::Spool rows, core::Range positions) {
    const pg::Spool chosen(rows.columns());
    std::int64_t position = 0;
    rows([&](TupleTableSlot* row) {
        if (positions.contains(position++)) {
            chosen.put(row);
        }
        return position < positions.end;
    });
    return chosen;
}

pg::Spool without(pg::Spool rows, pg::Spool others) {
    const pg::Spool left(rows.columns());
    left.fill([&](pg::RowSink keep) {
        pg::diff(others, rows, rows.columns(), keep, [](TupleTableSlot*) { return false; });
    });
    return left;
}

} // namespace

std::optional<pg::Spool> nearest_result(Query* query, const pg::Statement& statement,
                                        pg::Spool stored) {
    std::vector<int> columns(stored.columns()->natts);
    std::iota(columns.begin(), columns.end(), 0);
    while (query != nullptr && query->limitCount == nullptr && query->limitOffset == nullptr) {
        query = only_subquery_of(query, columns);
    }
    if (query == nullptr || query->limitOption == LIMIT_OPTION_WITH_TIES) {
        return std::nullopt;
    }
    const std::optional<std::int64_t> offset = constant_count(query->limitOffset, 0);
    const std::optional<std::int64_t> count = constant_count(query->limitCount, INT64_MAX / 2);
    if (!offset || !count) {
        return std::nullopt;
    }
    const core::Range taken{*offset, *offset + *count};
    query->limitCount = query->limitOffset = nullptr;
    for (TargetEntry* target : pg::elements<TargetEntry>(query->targetList)) {
        target->resjunk = false;
    }

    // The positions of the peers of the first row that is taken, and of the last.
    core::Range first_peers{0, INT64_MAX};
    std::int64_t last_peers = 0;
    const pg::Spool sorted(stored.columns());
    Peers peers(query);
    std::vector<Datum> values(columns.size());
    const auto nulls = std::make_unique<bool[]>(columns.size());
    pg::stream(query, statement, [&](TupleTableSlot* row) {
        if (const std::int64_t position = sorted.rows(); peers.differs(row)) {
            if (position >= taken.end) {
                return false;
            }
            last_peers = position;
            first_peers = position <= taken.first
                              ? core::Range{position, INT64_MAX}
                              : core::Range{first_peers.first, std::min(first_peers.end, position)};
        }
        for (std::size_t n = 0; n < columns.size(); ++n) {
            values[n] = row->tts_values[columns[n]];
            nulls[n] = row->tts_isnull[columns[n]];
        }
        sorted.put(values.data(), nulls.get());
        return true;
    });

    // The rows between the two sets of peers are certain, so they have the first claim.
    first_peers.end = std::min(first_peers.end, sorted.rows());
    last_peers = std::max(last_peers, first_peers.end);
    const pg::Spool result = rows_at(sorted, {first_peers.end, last_peers});
    for (const core::Range positions : {first_peers, core::Range{last_peers, sorted.rows()}}) {
        const pg::Spool candidates = rows_at(sorted, positions);
        const pg::Spool unstored = without(candidates, without(stored, result));
        std::int64_t wanted = core::overlap(positions, taken).size();
        for (const pg::Spool choice : {without(candidates, unstored), unstored}) {
            choice([&](TupleTableSlot* row) {
                if (wanted > 0) {
                    result.put(row);
                }
                return --wanted > 0;
            });
        }
    }
    return result;
}

} // namespace strata

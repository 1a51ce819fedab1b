// The descriptions of the queries that a query has been cut into.
//
// A backend keeps them for as long as the description of that query, so that most builds need not
// cut it again.
#pragma once

#include "shape/description.h"

#include <map>
#include <memory>

namespace strata::layers {

class CutQueries {
public:
    // Those of the last cut, if that was finished with just these tables. Otherwise null.
    static const CutQueries* find(const shape::Description& whole,
                                  const std::vector<std::int64_t>& tables);

    // Begins a new cut. The earlier one lasts until the transaction ends.
    static CutQueries& begin(const shape::Description& whole);

    // Keeps a copy of the query that gives the table's rows.
    const shape::Description& add(Oid table, const Query* query);
    void finish(const std::vector<std::int64_t>& tables) { tables_ = tables; }

    const shape::Description& of(Oid table) const { return *by_table_.at(table); }

private:
    MemoryContext memory_ = CurrentMemoryContext;
    std::map<Oid, std::unique_ptr<shape::Description>> by_table_;
    std::vector<std::int64_t> tables_;
};

} // namespace strata::layers

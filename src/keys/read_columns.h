// The columns of its inputs that a query's result depends on.
#pragma once

#include <set>

#include "keys/lineage.h"

namespace strata {

// By input. Column 0 stands for all of them: the query reads a whole row or a system column.
using ReadColumns = std::map<Oid, std::set<AttrNumber>>;

// A column that a view or a subquery selects, and that nothing above it uses, is not read.
ReadColumns find_read_columns(const Lineage& lineage);

} // namespace strata

// Letting other rows stand in for a table's, in every statement that stream() runs for some work.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

struct Statement;

// Alters a tree that is about to be planned, and gives its statement the spools that it then reads.
using StandIns = FunctionRef<void(Query*, Statement&)>;

// They replace those of any such body around this one. Null is for none.
void with_stand_ins(const StandIns* stand_ins, Body body);

const StandIns* current_stand_ins();

} // namespace strata::pg
